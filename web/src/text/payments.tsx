// How a payment reads, in a session and in the ledger.
const STATES: Record<string, [tone: string, name: string, meaning?: string]> = {
  paid: ["good", "Paid"],
  unknown: ["warn", "Not confirmed", "It counts as spent until the chain confirms it or it expires."],
  expired: ["", "Not paid", "It expired, and no money moved."],
  released: ["", "Not paid", "It was never sent."],
  failed: ["bad", "Failed", "The amount did not move."],
};

export const meaningOf = (state: string) => STATES[state]?.[2];

export function PaymentState({ state }: { state: string }) {
  const [tone, name] = STATES[state] ?? ["", state];
  return <span class={`badge ${tone}`}>{name}</span>;
}

/** By its digits, so that nothing is rounded. */
export function dollars(millionths: number): string {
  const digits = String(millionths).padStart(7, "0");
  return `$${digits.slice(0, -6)}.${digits.slice(-6).replace(/0{1,4}$/, "")}`;
}
