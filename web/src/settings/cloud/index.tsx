// Whatever the server says is a stranger's text.
import "./cloud.css";
import { useState } from "preact/hooks";
import type { CloudAccount, CloudPage, CloudRow } from "../../protocol";
import { Copy } from "../../text/Copy";
import { isWebAddress, Outside } from "../../text/Outside";
import { Spelled, spelled } from "../../text/Spelled";
import { capitalized } from "../../text/words";
import { Button, Confirm, Dialog, IconButton, Problem } from "../../ui";
import { Outcome, Row, Rows, Section, usePage } from "../parts";
import { Log, Patch } from "./Results";
import { isWord, PATH, pathOf, useRepeated } from "./shared";
import { Starter } from "./Starter";

type View = "log" | "report" | "patch" | "delete";
const FRESH_MS = 2000;
const TONES: Record<string, string> = { running: "good", done: "good", waiting: "warn", restarting: "warn", failed: "bad" };
const OVER = ["done", "failed", "stopped"];
const money = (usd: string) => spelled(`$${usd.replace(/(\.\d\d+?)0+$/, "$1")}`);

export function Cloud() {
  const page = usePage<CloudPage>(PATH);
  useRepeated(async () => page.loading || page.reload(), FRESH_MS);
  // The dialogs are not in the list, so that they outlast a moment in which the server is down.
  const [open, setOpen] = useState<{ view: View; row: CloudRow }>();
  const [starting, setStarting] = useState<{ folder: string }>();
  const data = page.data;
  const close = () => setOpen((now) => (now === open ? undefined : now));
  const name = spelled(open?.row.name ?? "");
  return (
    <>
      {data?.signed_out && <p class="settings-empty">{data.signed_out}</p>}
      {data?.account && <Account account={data.account} />}
      <Problem text={data?.problem && spelled(data.problem)} />
      {data?.rows && (
        <Section title="Tasks, services and apps" action={<Button icon="plus" onClick={() => setStarting({ folder: data.folder })}>Start one</Button>}>
          <Rows empty="You have nothing in the cloud.">
            {data.rows.map((row) => (
              <Workload key={row.id} row={row} show={(view) => setOpen({ view, row })} ask={(action) => page.change("POST", pathOf(action, row.id))} />
            ))}
          </Rows>
        </Section>
      )}
      {starting && <Starter folder={starting.folder} send={(path) => page.send("POST", path)} onClose={() => setStarting(undefined)} />}
      {open?.view === "delete" ? (
        <Confirm title={`Delete ${name}?`} action="Delete" onConfirm={() => page.send("POST", pathOf("delete", open.row.id))} onClose={close}>
          It stops, and its files on the server go with it, as do its log and any patch. This cannot be undone.
        </Confirm>
      ) : open && (
        <Dialog title={`${capitalized(open.view)} of ${name}`} wide onClose={close}>
          {open.view === "log" && <Log id={open.row.id} />}
          {open.view === "patch" && <Patch id={open.row.id} />}
          {open.view === "report" && <p class="verbatim cloud-text" tabIndex={0}><Spelled text={open.row.report} /></p>}
        </Dialog>
      )}
      <Outcome page={page} />
    </>
  );
}

function Account({ account }: { account: CloudAccount }) {
  return (
    <ul class="list">
      <Row title={`${money(account.usd)} of credit`} lines={[spelled(`${capitalized(account.plan)} plan · ${account.email}`)]}>
        <Outside href={account.page}>Usage page</Outside>
      </Row>
    </ul>
  );
}

function Workload({ row, show, ask }: { row: CloudRow; show: (view: View) => void; ask: (action: string) => unknown }) {
  const over = OVER.includes(row.state);
  const price = `${money(row.usd_an_hour)} an hour`;
  const attach = row.kind === "task" && !over && row.state !== "stopping" && isWord(row.id) && `talos attach ${row.id}`;
  return (
    <li class="settings-row cloud-row" aria-label={spelled(row.name)}>
      <div class="grow">
        <p class="settings-name">
          <Spelled text={row.name} /> <span class={`badge ${TONES[row.state] ?? ""}`}>{row.state === "waiting" ? "Waiting for you" : capitalized(row.state)}</span>
        </p>
        <p class="muted small">
          {capitalized(row.kind)} · {money(row.usd)} so far · {price} awake, at {row.memory_mb.toLocaleString("en")} MB
        </p>
        {row.note && <p class="settings-warning small"><Spelled text={row.note} /></p>}
        <Address label="Address" address={row.address} />
        <Address label="Pull request" address={row.pull_request} />
        {attach && (
          <p class="row small">
            <code>{attach}</code>
            <Copy text={attach} label="Copy the command" />
          </p>
        )}
      </div>
      <div class="row">
        <Button onClick={() => show("log")}>Log</Button>
        {row.report && <Button onClick={() => show("report")}>Report</Button>}
        {row.has_patch && <Button onClick={() => show("patch")}>Patch</Button>}
        {over ? <Button key="start" onClick={() => ask("start")}>Start ({price})</Button>
          : <Button key="stop" disabled={row.state === "stopping"} onClick={() => ask("stop")}>Stop</Button>}
        <IconButton icon="trash" label="Delete" onClick={() => show("delete")} />
      </div>
    </li>
  );
}

function Address({ label, address }: { label: string; address: string | null }) {
  if (!address) return null;
  const text = <Spelled text={address} exact />;
  return <p class="muted small">{label}: {isWebAddress(address) ? <Outside href={address}>{text}</Outside> : text}</p>;
}
