const CENTS_EACH = 250;

export function price(count: number): number {
  return count * CENTS_EACH;
}
