import { useState } from "preact/hooks";
import type { SchedulesPage } from "../protocol";
import { Button, Field } from "../ui";
import { Adder, Outcome, Remove, Row, Rows, Section, usePage, type Values, VERBATIM } from "./parts";

const PATH = "/api/settings/schedules";
const BADGES: Record<string, [tone: string, text: string]> = {
  running: ["good", "Running"],
  waiting: ["warn", "Waiting for you"],
  interrupted: ["warn", "Interrupted"],
  error: ["bad", "Failed"],
  failed: ["bad", "Failed"],
  wrong: ["bad", "Cannot run"],
};

export function Schedules() {
  const page = usePage<SchedulesPage>(PATH);
  const add = (value: Values) =>
    page.send("POST", PATH, {
      ...Object.fromEntries(["prompt", "cron", "at", "zone", "folder", "mode", "chat"].map((name) => [name, value(name)])),
      budget: value("budget") ? Number(value("budget")) : null,
    });
  const data = page.data;
  return (
    <>
      {data && (
        <Section title="Your schedules" action={<Adder label="Add a schedule" action="Add" onSubmit={add}><Fields page={data} /></Adder>}>
          {!data.served && (
            <p class="settings-warning small">
              Nothing runs by itself until <code>talos serve</code> is running. <code>talos serve install</code> keeps it so.
            </p>
          )}
          <Rows empty="There is no schedule yet.">
            {data.rows.map((row) => (
              <Row key={row.id} title={row.prompt.length > 200 ? `${row.prompt.slice(0, 200)}…` : row.prompt} badge={BADGES[row.state] ?? false}
                warning={row.problem} lines={row.state === "wrong" ? [] : [`When: ${row.when}`, row.next ? `Next: ${row.next}` : "It has run, and will not again.", row.terms]}>
                {row.session && row.state !== "deleted" && <a href={`#/session/${encodeURIComponent(row.session)}`}>Last run</a>}
                <Button aria-label={`Run now: ${row.id}`} onClick={() => page.change("POST", `${PATH}/${encodeURIComponent(row.id)}/run`)}>Run now</Button>
                <Remove name={`the schedule ${row.id}`} onConfirm={() => page.send("DELETE", `${PATH}/${encodeURIComponent(row.id)}`)}>
                  It will not run again. Its sessions stay.
                </Remove>
              </Row>
            ))}
          </Rows>
        </Section>
      )}
      <Outcome page={page} />
    </>
  );
}

function Fields({ page }: { page: SchedulesPage }) {
  const [kind, setKind] = useState("cron");
  return (
    <>
      <Field label="Prompt">
        <textarea name="prompt" rows={3} required autofocus />
      </Field>
      <div class="settings-pair">
        <Field label="How often">
          <select value={kind} onChange={(event) => setKind(event.currentTarget.value)}>
            <option value="cron">Repeat</option>
            <option value="at">Once</option>
          </select>
        </Field>
        <Field label={kind === "cron" ? "Cron line" : "Time"}>
          {kind === "cron"
            ? <input key="cron" name="cron" placeholder="0 9 * * mon-fri" required {...VERBATIM} />
            : <input key="at" name="at" type="datetime-local" required />}
        </Field>
      </div>
      <div class="settings-pair">
        <Field label="Time zone">
          <input name="zone" defaultValue={page.zone} required {...VERBATIM} />
        </Field>
        <Field label="Reports to">
          <select name="chat">
            <option value="">{page.chats.length ? "The first paired app" : "No chat app is set up"}</option>
            {page.chats.map((app) => <option key={app}>{app}</option>)}
          </select>
        </Field>
      </div>
      <Field label="Folder">
        <input name="folder" defaultValue={page.folder} required {...VERBATIM} />
      </Field>
      <div class="settings-pair">
        <Field label="Mode">
          <select name="mode">
            {["ask", "accept-edits", "auto", "plan", "bypass"].map((mode) => <option key={mode}>{mode}</option>)}
          </select>
        </Field>
        <Field label="Dollars for each run">
          <input name="budget" type="number" min="0" step="any" defaultValue="1" placeholder="No limit" />
        </Field>
      </div>
    </>
  );
}
