import { useEffect, useLayoutEffect } from "preact/hooks";
import { Spelled } from "../text/Spelled";
import { Button } from "../ui";
import { afterRender, useRedraw } from "../watched";
import { Cards } from "./Cards";
import type { Conversation } from "./conversation";
import { Entry, Reply } from "./Entry";
import { useScrolling } from "./scrolling";

function Activity({ chat }: { chat: Conversation }) {
  const redraw = useRedraw();
  useEffect(() => {
    const timer = setInterval(redraw, 1000);
    return () => clearInterval(timer);
  }, []);
  const seconds = chat.began && Math.max(0, Math.floor(Date.now() / 1000 - chat.began));
  return (
    <p class="row muted activity">
      <span class="spinner" />
      <span class="clip">
        <Spelled text={chat.streamed.text ? "Writing" : chat.activity || "Working"} />
      </span>
      {seconds > 1 && <span class="small">{seconds < 120 ? `${seconds} s` : `${Math.floor(seconds / 60)} min`}</span>}
    </p>
  );
}

export function Transcript({ chat }: { chat: Conversation }) {
  const { scroller, start, end, following, onScroll, onClick, toEnd } = useScrolling(chat);
  const { timeline, streamed, cards } = chat;

  function toCard() {
    toEnd();
    afterRender(() => scroller.current?.querySelector<HTMLElement>(".card")?.focus());
  }

  useLayoutEffect(() => {
    const pressed = (event: KeyboardEvent) => event.key === "." && (event.ctrlKey || event.metaKey) && toCard();
    addEventListener("keydown", pressed);
    return () => removeEventListener("keydown", pressed);
  }, [timeline]);

  return (
    <div class="transcript">
      <div
        class="scroller"
        ref={scroller}
        onScroll={onScroll}
        onClick={onClick}
        role="region"
        aria-label="Conversation"
        tabIndex={0}
      >
        <div class="column">
          {(chat.earlier > 0 || start > timeline.first) && <p class="muted small earlier">Loading earlier messages…</p>}
          {timeline.items.slice(start - timeline.first, end - timeline.first).map((item, at) => (
            <Entry key={start + at} item={item} chat={chat} />
          ))}
          <div class="now" hidden={end < timeline.end}>
            {(streamed.text || streamed.reasoning) && (
              <div class="entry-reply">
                <Reply reply={streamed} />
              </div>
            )}
            <Cards chat={chat} />
            {chat.busy && !cards.length && chat.link.state === "open" && <Activity chat={chat} />}
          </div>
        </div>
      </div>
      {!following && (
        <Button kind={`to-end ${cards.length ? "primary" : ""}`} icon="down" onClick={cards.length ? toCard : toEnd}>
          {cards.length ? "Talos needs your answer" : "Latest"}
        </Button>
      )}
    </div>
  );
}
