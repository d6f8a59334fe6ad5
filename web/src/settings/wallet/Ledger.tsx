import { useState } from "preact/hooks";
import type { LedgerPage, LedgerRow, Said } from "../../protocol";
import { Outside } from "../../text/Outside";
import { meaningOf, PaymentState } from "../../text/payments";
import { Spelled, spelled } from "../../text/Spelled";
import { request } from "../../transport";
import { Button, Problem } from "../../ui";
import { Rows, save, Section, usePage, Waiting } from "../parts";
import { PATH } from "./shared";

const TIME = new Intl.DateTimeFormat("en", { dateStyle: "medium", timeStyle: "short" });

/** `known` are the problems that the page shows already. */
export function Ledger({ known, onSettled }: { known: string[]; onSettled: (said: string) => Promise<void> }) {
  const [{ session, skip }, setView] = useState({ session: "", skip: 0 });
  const query = `session=${encodeURIComponent(session)}`;
  const page = usePage<LedgerPage>(`${PATH}/ledger?${query}&skip=${skip}`);
  // The controls stay, with the focus, while the next rows load.
  const [data, setData] = useState<LedgerPage>();
  if (page.data && page.data !== data) setData(page.data);
  const download = () => page.attempt(async () => save("talos-ledger.csv", new Blob([await request<string>("GET", `${PATH}/ledger.csv?${query}`)], { type: "text/csv" })));
  const settle = () => page.busy || page.attempt(async () => {
    const { text } = await request<Said>("POST", `${PATH}/settle`);
    await Promise.all([page.tell(""), onSettled(text)]);
  });
  const turn = (label: string, to: number) => {
    const possible = to >= 0 && to < (data?.total ?? 0);
    return <Button aria-disabled={!possible} onClick={() => possible && setView({ session, skip: to })}>{label}</Button>;
  };
  return (
    <Section title="Ledger" action={!!data?.total && <Button icon="down" onClick={download}>Download CSV</Button>}>
      {!known.includes(page.problem) && <Problem text={page.problem} />}
      {!data && page.loading && <Waiting text="Loading…" />}
      {data && (
        <>
          {data.sessions.length > 0 && (
            <select aria-label="Session" value={session} onChange={(event) => setView({ session: event.currentTarget.value, skip: 0 })}>
              <option value="">All sessions</option>
              {data.sessions.map(([id, title]) => <option key={id} value={id}>{spelled(title)}</option>)}
            </select>
          )}
          {data.unconfirmed > 0 && (
            <div class="row">
              <p class="grow muted small">{data.unconfirmed.toLocaleString("en")} not confirmed yet.</p>
              <Button aria-disabled={page.busy} onClick={settle}>Ask the chains</Button>
            </div>
          )}
          <Rows empty="No payments yet.">{data.rows.map((row) => <Payment key={row.id} row={row} />)}</Rows>
          {data.total > data.size && (
            <div class="row">
              <p class="grow muted small" role="status">{skip + 1} to {Math.min(skip + data.size, data.total)} of {data.total.toLocaleString("en")}</p>
              {turn("Newer", skip - data.size)}
              {turn("Older", skip + data.size)}
            </div>
          )}
        </>
      )}
    </Section>
  );
}

function Payment({ row }: { row: LedgerRow }) {
  const meaning = meaningOf(row.state);
  const when = new Date(row.at * 1000);
  return (
    <li class="wallet-payment">
      <div class="grow">
        <p class="settings-name"><Spelled text={row.payee} exact /> <PaymentState state={row.state} /></p>
        <p class="muted small">
          {[isNaN(+when) ? "" : TIME.format(when), spelled(`${row.amount} on ${row.network}`), row.by_person && "sent by you"].filter(Boolean).join(" · ")}
        </p>
        {meaning && <p class="muted small">{meaning}</p>}
        <p class="small wallet-links">
          {row.session && <a href={`#/session/${encodeURIComponent(row.session)}`}>Session</a>}
          {row.link ? <Outside href={row.link}>Transaction</Outside> : row.transaction && <code class="muted"><Spelled text={row.transaction} exact /></code>}
        </p>
      </div>
      {row.dollars && <span class="wallet-amounts">${row.dollars}</span>}
    </li>
  );
}
