import { price } from "../../libs/price";

type Request = { pathParameters?: { count?: string } };

export async function handler({ pathParameters }: Request) {
  const count = Number(pathParameters?.count);
  if (!Number.isInteger(count) || count < 1) {
    return { statusCode: 400, body: JSON.stringify({ error: "count must be a whole number above 0" }) };
  }
  return { statusCode: 200, body: JSON.stringify({ cents: price(count) }) };
}
