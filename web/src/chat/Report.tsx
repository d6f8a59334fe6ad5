import { Outside } from "../text/Outside";
import { Sentence } from "../text/Spelled";
import { Button, Icon } from "../ui";
import type { Conversation } from "./conversation";
import type { ItemOf } from "./timeline";

const TONES: Record<string, string> = { passed: "good", failed: "bad" };
const TITLES = {
  done: "Done",
  error: "Concluded with an error",
  interrupted: "Interrupted",
  limit: "Stopped at a limit",
};

/** The line ends in its transaction's link, where the chain has an explorer. */
function PaidLine({ line }: { line: string }) {
  const [words = "", link] = line.split(/ {2}(?=https?:\/\/\S+$)/);
  return (
    <>
      <Sentence text={words} /> <Outside href={link}>Transaction</Outside>
    </>
  );
}

export function Report({ item, chat, newest }: { item: ItemOf<"report">; chat: Conversation; newest: boolean }) {
  const { status, error, verified, rows = {} } = item.report;
  const { Used: used = [], ...facts } = rows;
  const dropped = chat.on && error?.match(/^TALOS is not connected to this phone\. /)?.[0];
  const kept = `${dropped || ""}What was done is kept.`;
  const words = status === "interrupted" ? kept : error?.replace("with --continue", "with a prompt");
  const plan = newest && status === "done" && chat.glance?.mode === "plan";
  // A retry would hand a workflow's script to the model as a prompt.
  const retry = status === "error" && !error?.includes("talos workflow resume");
  const spending = <span class="muted small">{used.join(" ")}</span>;
  if (status === "done" && !Object.keys(facts).length && !plan) return spending;
  const tone =
    status === "error" ? "bad" : status !== "done" ? "warn" : rows.Checked ? (TONES[verified] ?? "warn") : "good";
  const button = (words: string, command: string, kind = "") => (
    <Button kind={kind} onClick={() => chat.slash(command)}>
      {words}
    </Button>
  );
  return (
    <div class="report" role="group" aria-label="Report">
      <div class="report-head">
        <span class={`row ${tone}`}>
          <Icon name={tone === "good" ? "check" : "warning"} />
          <b>{TITLES[status]}</b>
        </span>
        {spending}
      </div>
      {words && (
        <p class="verbatim">
          <Sentence text={words} />
        </p>
      )}
      {Object.keys(facts).length > 0 && (
        <dl>
          {Object.entries(facts).map(([label, lines]) => (
            <>
              <dt>{label}</dt>
              <dd class={label === "Checked" ? (TONES[verified] ?? "warn") : ""}>
                {lines.map((line) => (
                  <p>{label === "Paid" ? <PaidLine line={line} /> : <Sentence text={line} />}</p>
                ))}
              </dd>
            </>
          ))}
        </dl>
      )}
      {newest && (item.changed || plan || retry) && (
        <div class="choices">
          {plan && button("Carry out this plan", "/accept", "primary")}
          {retry && button("Try again", "/retry")}
          {item.changed && button("Show the changes", "/diff last")}
          {item.changed && button("Undo", "/undo")}
        </div>
      )}
    </div>
  );
}
