// What waits for the user's answer. A card never takes the focus, and no single key answers it from elsewhere.
import { useEffect, useId, useRef, useState } from "preact/hooks";
import type { Answer, CardRaised, Rule } from "../protocol";
import { Diff } from "../text/Diff";
import { CommandLine, Scripts } from "../text/Output";
import { dollars } from "../text/payments";
import { Sentence, Spelled } from "../text/Spelled";
import { count } from "../text/words";
import { host } from "../transport";
import { Button, focusHasLeft, Icon } from "../ui";
import type { Conversation } from "./conversation";

const DEAF_MS = 600; // After cards come or go, a click that was meant for something else does nothing.
const CARDS_AT_ONCE = 10;

function wordsOf({ kind, scope, verdict = "allow", folder, exact }: Rule): string {
  const subject =
    kind === "run"
      ? `\`${scope}\`${exact ? " exactly" : ""}`
      : kind === "use"
        ? scope
        : `${kind.replace(/e$/, "")}ing in ${scope}`;
  const more: Record<string, string> = {
    network: " with the network",
    folder: ` with ${folder}`,
    unconfined: " outside the sandbox",
  };
  return subject + (more[verdict] ?? "");
}

function Proposal({ card }: { card: CardRaised }) {
  const effects = card.effects ?? [];
  const uses = effects.filter((effect) => effect.kind === "use").filter((use) => !use.each_time && !card.diff);
  const details = new Set(uses.map((use) => use.detail ?? "").filter((detail) => !card.words.includes(detail)));
  return (
    <>
      {effects.map((effect) => {
        if (effect.kind === "pay" && !card.words.includes(effect.address))
          return (
            <p class="muted small">
              To the address{" "}
              <code>
                <Spelled text={effect.address} exact />
              </code>
            </p>
          );
        if (effect.kind !== "run") return null;
        const lines = effect.command.split("\n").length;
        return (
          <div class="panel">
            <CommandLine command={effect.command} />
            <p class="panel-foot">
              <Spelled text={`${lines > 3 ? `${count(lines, "line")}, run ` : ""}in ${effect.cwd}`} exact />
            </p>
          </div>
        );
      })}
      <Scripts effects={effects} />
      {[...details].map((detail) => (
        <div class="panel">
          <pre class="output">
            <Spelled text={detail} exact />
          </pre>
        </div>
      ))}
      {card.diff && <Diff diff={card.diff} whole />}
      {card.reason && (
        <p class="muted small">
          <Sentence text={`Asking because ${card.reason}.`} />
        </p>
      )}
      {card.caution && (
        <p class="warn small">
          <Sentence text={card.caution} />
        </p>
      )}
      {!!card.always?.length && (
        <p class="muted small">
          <Sentence text={`Always would allow ${card.always.map(wordsOf).join(", ")}.`} />
        </p>
      )}
    </>
  );
}

function Card({ card, chat, ready, place }: { card: CardRaised; chat: Conversation; ready: boolean; place: string }) {
  const [words, setWords] = useState("");
  const [sending, setSending] = useState(false);
  const id = useId();
  const box = useRef<HTMLDivElement>(null);
  const question = !!card.options;
  const changesFiles = card.effects?.some(({ kind }) => kind === "write" || kind === "delete");
  const payment = card.effects?.find((effect) => effect.kind === "pay");
  const deaf = !ready || sending;

  async function answer(choice: Answer["choice"], text = "") {
    if (deaf) return;
    setSending(true);
    const told = await chat.ask({ type: "answer", card: card.card ?? "", choice, text });
    if (told && !focusHasLeft(box.current)) chat.draft.insert({});
    setSending(false);
  }

  function submit(event: Event) {
    event.preventDefault();
    if (words.trim()) void answer(question ? "once" : "deny", words.trim());
  }

  const choice = (label: string, onClick: () => void, kind = "") => (
    <Button kind={kind} aria-disabled={deaf} onClick={onClick}>
      <Spelled text={label} />
    </Button>
  );
  return (
    <div ref={box} class="card" role="group" aria-labelledby={id} tabIndex={-1}>
      <p class="row card-kind">
        <Icon name={payment ? "wallet" : "shield"} />
        <span class="grow">{question ? "Talos has a question" : "Waiting for approval"}</span>
        {place}
      </p>
      <h2 id={id} class="verbatim">
        <Spelled text={card.words} exact={!question} />
      </h2>
      <Proposal card={card} />
      <div class="choices">
        {card.options?.map((option) => choice(option, () => answer("once", option)))}
        {!question && choice(payment ? `Pay ${dollars(payment.millionths)}` : "Allow once", () => answer("once"), "primary")}
        {!question && !!card.always?.length && choice("Always", () => answer("always"))}
        {question ? choice("Skip", () => answer("deny"), "quiet") : choice("Deny", () => answer("deny", words.trim()))}
        {changesFiles && host.review && (
          <Button kind="quiet" onClick={() => host.review?.(chat.session, card)}>
            Review in the editor
          </Button>
        )}
        <form class="row" onSubmit={submit}>
          <input
            aria-label={question ? "Your own answer" : "Deny, and say why"}
            placeholder={question ? "Your own answer…" : "Deny, and say why…"}
            value={words}
            onInput={(event) => setWords(event.currentTarget.value)}
          />
          {words.trim() && (
            <Button type="submit" aria-disabled={deaf}>
              {question ? "Answer" : "Send"}
            </Button>
          )}
        </form>
      </div>
    </div>
  );
}

export function Cards({ chat }: { chat: Conversation }) {
  const { cards } = chat;
  const shown = cards.slice(0, CARDS_AT_ONCE);
  const ids = shown.map((card) => card.card).join();
  const [settled, setSettled] = useState("");
  useEffect(() => {
    const timer = setTimeout(() => setSettled(ids), DEAF_MS);
    return () => clearTimeout(timer);
  }, [ids]);
  return (
    <>
      {shown.map((card, at) => (
        <Card
          key={card.card}
          card={card}
          chat={chat}
          ready={settled === ids}
          place={cards.length > 1 ? `${at + 1} of ${cards.length}` : ""}
        />
      ))}
    </>
  );
}
