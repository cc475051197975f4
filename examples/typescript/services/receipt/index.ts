import { price } from "../../libs/price";

type Paid = { detail: { order: string; count: number } };

export async function handler({ detail }: Paid) {
  console.log(`order ${detail.order} paid ${price(detail.count)} cents`);
}
