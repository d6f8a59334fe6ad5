import { useState } from "preact/hooks";
import type { WalletChain, WalletHolding } from "../../protocol";
import { spelled } from "../../text/Spelled";
import { messageOf, request } from "../../transport";
import { Button } from "../../ui";
import { Row, Rows, Section } from "../parts";
import { PATH } from "./shared";

const AT_ONCE = 4; // A browser has six connections to a server, and dead nodes must not hold them all.

export function Balances({ chains }: { chains: WalletChain[] }) {
  const [held, setHeld] = useState<Record<string, WalletHolding[]>>();
  const [busy, setBusy] = useState(false);
  const on = chains.filter((chain) => chain.on);
  async function load() {
    if (busy) return;
    const waiting = [...on];
    async function work() {
      for (let chain; (chain = waiting.shift()); ) {
        const { id } = chain;
        const holdings = await request<WalletHolding[]>("GET", `${PATH}/balances?network=${encodeURIComponent(id)}`)
          .catch((error) => [{ token: "", amount: null, problem: messageOf(error) }]);
        setHeld((before) => ({ ...before, [id]: holdings }));
      }
    }
    setBusy(true);
    setHeld({});
    await Promise.all(Array.from({ length: AT_ONCE }, work));
    setBusy(false);
  }
  return (
    <Section title="Balances" action={<Button aria-disabled={busy} onClick={load}>{held ? "Refresh" : "Show balances"}</Button>}>
      {held ? (
        <Rows empty="Every chain is switched off.">{on.map((chain) => <OneChain key={chain.id} chain={chain} holdings={held[chain.id]} busy={busy} />)}</Rows>
      ) : (
        <p class="muted small">Showing them asks each chain's node, which then sees your address.</p>
      )}
    </Section>
  );
}

function OneChain({ chain, holdings, busy }: { chain: WalletChain; holdings?: WalletHolding[]; busy: boolean }) {
  const problem = holdings?.find((one) => one.problem)?.problem;
  return (
    <Row title={chain.name} badge={chain.testnet && ["", "Testnet"]} warning={problem && spelled(problem)}
      lines={[chain.note]}>
      {holdings ? (
        <div class="wallet-amounts">
          {holdings.map((one) => one.amount !== null && <p class={one.amount === "0" ? "muted" : ""}>{one.amount} {one.token}</p>)}
        </div>
      ) : busy && <span class="spinner" role="img" aria-label="Loading" />}
    </Row>
  );
}
