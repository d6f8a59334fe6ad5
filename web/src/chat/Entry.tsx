// One item of the transcript.
import { useMemo, useState } from "preact/hooks";
import { Diff } from "../text/Diff";
import { Markdown } from "../text/Markdown";
import { Output } from "../text/Output";
import { Outside } from "../text/Outside";
import { dollars, PaymentState } from "../text/payments";
import { Sentence, Spelled } from "../text/Spelled";
import { Button, Icon, IconButton } from "../ui";
import type { Conversation } from "./conversation";
import { Fold } from "./Fold";
import { Pictures } from "./Pictures";
import { Report } from "./Report";
import { Rewind } from "./Rewind";
import { HelperWork, Steps } from "./Steps";
import type { Item, ItemOf } from "./timeline";

const BRIEF_PROMPT = /^(?:[^\n]{0,300}\n?){0,12}/;

function Prompt({ item, chat }: { item: ItemOf<"user">; chat: Conversation }) {
  const [whole, setWhole] = useState(false);
  const [rewinding, setRewinding] = useState(false);
  const shown = whole ? item.text : item.text.match(BRIEF_PROMPT)![0];
  return (
    <>
      {item.prompt && (
        <IconButton icon="undo" label="Rewind to before this prompt" onClick={() => setRewinding(true)} />
      )}
      <div class="bubble">
        <h2 class="unseen">You said</h2>
        <p class="verbatim" dir="auto">
          <Spelled text={shown.replaceAll("\r\n", "\n")} />
        </p>
        {shown !== item.text && (
          <Button kind="quiet" onClick={() => setWhole(true)}>
            Show all
          </Button>
        )}
        {item.files?.map((name) => (
          <p class="row muted small">
            <Icon name="file" />
            <span class="clip">
              <Spelled text={name} />
            </span>
          </p>
        ))}
        <Pictures session={chat.session} pictures={item.pictures} />
      </div>
      {rewinding && <Rewind chat={chat} prompt={item.prompt!} onClose={() => setRewinding(false)} />}
    </>
  );
}

export function Reply({ reply }: { reply: { text: string; reasoning: string; open?: boolean } }) {
  return (
    <>
      <span class="unseen">Talos said</span>
      {reply.reasoning && (
        <Fold memory={reply} head="Reasoning">
          {() => (
            <div class="muted">
              <Markdown text={reply.reasoning} />
            </div>
          )}
        </Fold>
      )}
      <Markdown text={reply.text} />
    </>
  );
}

function Compaction({ item }: { item: ItemOf<"compacted"> }) {
  const { before, after, opening, summary } = item.event;
  const how = opening ? "summed up its earlier part" : "dropped old tool output";
  const words = `Compacted the conversation: ${how}, from about ${before.toLocaleString("en")} to ${after.toLocaleString("en")} tokens.`;
  if (!summary) return <p class="muted small">{words}</p>;
  return (
    <Fold memory={item} head={<span>{words}</span>}>
      {() => <Markdown text={summary} />}
    </Fold>
  );
}

function Payment({ item }: { item: ItemOf<"paid"> }) {
  const { millionths, payee, state, link } = item.event;
  return (
    <p class="note payment">
      <Icon name="wallet" />
      <span class="verbatim">
        <Spelled text={`${dollars(millionths)} to ${payee}`} exact /> <PaymentState state={state} />{" "}
        <Outside href={link}>Transaction</Outside>
      </span>
    </p>
  );
}

function content(item: Item, chat: Conversation, current: boolean) {
  switch (item.kind) {
    case "user":
      return <Prompt item={item} chat={chat} />;
    case "reply":
      return <Reply reply={item} />;
    case "steps":
      return <Steps item={item} session={chat.session} live={current} />;
    case "helper":
      return <HelperWork item={item} session={chat.session} live={current} />;
    case "report":
      return <Report item={item} chat={chat} newest={current} />;
    case "paid":
      return <Payment item={item} />;
    case "compacted":
      return <Compaction item={item} />;
    case "ran":
      return <Output commands={[item.command]} text={item.output} />;
    case "asked":
      return (
        <>
          <p class="verbatim">
            <Spelled text={item.question} />
          </p>
          <p class="bubble verbatim">
            <Spelled text={item.answer} />
          </p>
        </>
      );
    case "told":
      return item.told.diff ? (
        <Diff diff={item.told.text ?? ""} />
      ) : (
        <div class="panel">
          <div class="panel-head">
            <code class="clip">
              <Spelled text={item.command} />
            </code>
          </div>
          <pre class="output">
            <Spelled text={item.told.text ?? ""} />
          </pre>
        </div>
      );
    case "note":
      return (
        <p class={`note ${item.tone ?? "muted"}`}>
          {item.tone && <Icon name="warning" />}
          <span class="verbatim">
            <Sentence text={item.text} />
          </span>
        </p>
      );
  }
}

/** Whether it is part of what is going on, or is the report that can still be acted on. */
function isCurrent(item: Item, chat: Conversation): boolean {
  if (item.kind === "report") return !chat.busy && item === chat.timeline.lastReport;
  if (item.kind === "helper") return !!chat.glance?.helpers?.some((one) => one.number === item.started.number);
  if (item.kind !== "steps" || !chat.busy) return false;
  return item === chat.timeline.items.at(-1) || (!!chat.began && item.steps.some((step) => !step.ended));
}

export function Entry({ item, chat }: { item: Item; chat: Conversation }) {
  const current = isCurrent(item, chat);
  return useMemo(
    () => <div class={`entry entry-${item.kind}`}>{content(item, chat, current)}</div>,
    [item, item.version, current, current && chat.glance?.mode],
  );
}
