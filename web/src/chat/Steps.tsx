// Tool calls: one by one, and folded into runs.
import { useState } from "preact/hooks";
import { Diff, DiffCounts } from "../text/Diff";
import { Markdown } from "../text/Markdown";
import { Output, Scripts } from "../text/Output";
import { Sentence, Spelled } from "../text/Spelled";
import { capitalized, count } from "../text/words";
import { Button, Icon, type IconName } from "../ui";
import { Fold } from "./Fold";
import { Pictures } from "./Pictures";
import type { ItemOf, Step } from "./timeline";

const STEPS_AT_ONCE = 30;
const ICONS: Record<string, IconName> = {
  read: "file",
  search: "search",
  edit: "edit",
  write: "edit",
  apply: "edit",
  delete: "trash",
  shell: "terminal",
  jobs: "terminal",
  fetch: "globe",
  web_search: "globe",
  browser: "globe",
  computer: "pointer",
  helper: "helper",
  workflow: "helper",
  wallet: "wallet",
};
const ENDINGS = { failed: "Failed", refused: "Refused", interrupted: "Interrupted" };

interface Place {
  session: string;
  live: boolean; // Its run is still going.
}

const toolOf = (step: Step) => (step.started ?? step.ended)?.tool ?? "";
const diffOf = (step: Step) => (step.ended?.outcome === "ok" && step.started?.diff) || "";
const wentWrong = (step: Step) => !!step.ended && step.ended.outcome !== "ok";

function OneStep({ step, session, live }: Place & { step: Step }) {
  const { started, ended, card, leave } = step;
  const effects = (started ?? card)?.effects ?? [];
  const commands = effects.flatMap((effect) => (effect.kind === "run" ? [effect.command] : []));
  const diff = diffOf(step);
  const output = !ended || ended.reason || (ended.tool === "read" && ended.pictures?.length) ? "" : ended.text;
  const head = (
    <>
      {!ended && live ? <span class="spinner" /> : <Icon name={ICONS[toolOf(step)] ?? "settings"} />}
      <span class="clip">
        <Sentence text={started?.words || ended?.words || card?.words || toolOf(step)} />
      </span>
      {ended && ended.outcome !== "ok" && (
        <span class="badge bad">{leave === "Denied" ? leave : ENDINGS[ended.outcome]}</span>
      )}
    </>
  );
  const facts = [started && (leave ?? capitalized(started.reason)), started?.confinement && "in the sandbox"].filter(
    Boolean,
  );
  return (
    <Fold memory={step} usually={!!(diff || commands.length || ended?.pictures?.length)} head={head}>
      {() => (
        <>
          <Scripts effects={effects} />
          {diff && <Diff diff={diff} />}
          {(!diff || commands.length > 0) && <Output commands={commands} text={output} />}
          {ended?.reason && (
            <p class="muted small">
              <Sentence text={`Refused, because ${ended.reason}`} />
            </p>
          )}
          <Pictures session={session} pictures={ended?.pictures} />
          {facts.length > 0 && (
            <p class="muted small">
              <Sentence text={facts.join(" · ")} />
            </p>
          )}
        </>
      )}
    </Fold>
  );
}

function StepList({ steps, ...place }: Place & { steps: Step[] }) {
  const [most, setMost] = useState(STEPS_AT_ONCE);
  const hidden = Math.max(steps.length - most, 0);
  return (
    <div class="steps">
      {hidden > 0 && (
        <Button kind="quiet" onClick={() => setMost(most * 2)}>
          Show earlier steps ({hidden})
        </Button>
      )}
      {steps.slice(hidden).map((step, at) => (
        <OneStep key={hidden + at} step={step} {...place} />
      ))}
    </div>
  );
}

function summaryOf(steps: Step[]): string {
  const begun = steps.filter((step) => step.started);
  const of = (...tools: string[]) => begun.filter((step) => tools.includes(toolOf(step))).length;
  const parts: [number, string, string, string?][] = [
    [of("read"), "read", "file"],
    [of("search", "web_search"), "made", "search", "searches"],
    [of("edit", "write", "delete", "apply"), "made", "change"],
    [of("shell"), "ran", "command"],
    [of("fetch"), "fetched", "page"],
    [of("browser"), "took", "browser step"],
  ];
  const others = begun.length - parts.reduce((sum, [number]) => sum + number, 0);
  parts.push([others, "made", others < begun.length ? "other call" : "call"]);
  const words = parts
    .filter(([number]) => number)
    .map(([number, verb, ...noun]) => `${verb} ${count(number, ...noun)}`);
  return capitalized(words.join(", ")) || count(steps.length, "call");
}

export function Steps({ item, ...place }: Place & { item: ItemOf<"steps"> }) {
  const { steps } = item;
  if (steps.length === 1) return <StepList steps={steps} {...place} />;
  const failures = steps.filter((step) => step.started && wentWrong(step)).length;
  const unrun = steps.filter((step) => !step.started).length;
  const head = (
    <>
      <Icon name="list" />
      <span class="clip">{summaryOf(steps)}</span>
      <DiffCounts diffs={steps.map(diffOf).filter(Boolean)} />
      {failures > 0 && <span class="badge bad">{failures} failed</span>}
      {unrun > 0 && <span class="badge warn">{unrun} not run</span>}
    </>
  );
  const usually = place.live || steps.some((step) => step.open || step.ended?.pictures?.length);
  return (
    <Fold memory={item} usually={usually} head={head}>
      {() => <StepList steps={steps} {...place} />}
    </Fold>
  );
}

export function HelperWork({ item, session, live }: Place & { item: ItemOf<"helper"> }) {
  const { started, ended } = item;
  const head = (
    <>
      {!ended && live ? <span class="spinner" /> : <Icon name="helper" />}
      <span class="clip">
        <Spelled text={`${capitalized(started.role ?? "helper")} ${started.number}: ${started.name}`} />
      </span>
      {ended && ended.status !== "done" && (
        <span class="badge bad">{ended.status === "error" ? "Failed" : "Stopped"}</span>
      )}
    </>
  );
  return (
    <Fold memory={item} head={head}>
      {() => (
        <>
          <p class="muted verbatim">
            <Spelled text={item.task} />
          </p>
          {item.told.map((text) => (
            <p class="muted verbatim">
              <Spelled text={`You told it: ${text}`} />
            </p>
          ))}
          <StepList steps={item.steps} session={session} live={live && !ended} />
          {ended && <Markdown text={ended.error || ended.answer || ""} />}
        </>
      )}
    </Fold>
  );
}
