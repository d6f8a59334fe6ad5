import "./browser.css";
import { useCallback, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { BrowserFrame, Command, Told } from "../protocol";
import { Spelled } from "../text/Spelled";
import { Button, Icon, IconButton, isTouchScreen, Problem } from "../ui";
import { Keys } from "./Keys";
import { PageDialog } from "./PageDialog";
import type { Ask } from "./remote";
import { Stage, type Mode } from "./Stage";

interface BrowserPaneProps {
  /** Never rejects: a failure, or a lost connection, is a `Told` with `failure` set. */
  send(command: Command): Promise<Told>;
  /** Gives the function that ends the subscription. The last `browserwatch` is sent again after a reconnection. */
  subscribe(listener: (frame: BrowserFrame) => void): () => void;
  /** Adds to the composer's draft. */
  insert(text: string): void;
  close(): void;
}

const STEPS: Record<string, 1 | -1> = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 };

function stateOf(frame: BrowserFrame, mode: Mode): string {
  if (frame.control === "other") return "Another window has control";
  if (mode === "watching") return "Talos has control";
  return (mode === "pointing" ? "Pick an element" : "You have control") + (frame.waiting ? ". Talos is waiting" : "");
}

/** The site stands out, and a name and password before it, which could pass for one, are left out. */
function Address({ url }: { url: string }) {
  const [, scheme = "", site = "", rest = url] = url.match(/^(https?:\/\/)(?:[^/?#]*@)?([^/?#]*)(.*)$/) ?? [];
  return (
    <p class="address grow small" title={url}>
      {scheme === "http://" && <span>{scheme}</span>}
      <b><bdi>{site}</bdi></b>
      <span class="clip"><Spelled text={rest} /></span>
    </p>
  );
}

/** Fills a column beside the chat, or the whole screen on a phone. */
export function BrowserPane({ send, subscribe, insert, close }: BrowserPaneProps) {
  const [frame, setFrame] = useState<BrowserFrame>();
  const [pointingFrom, setPointingFrom] = useState<Mode>();
  const [zoomed, setZoomed] = useState(false);
  const [element, setElement] = useState("");
  const [problem, setProblem] = useState("");
  const pane = useRef<HTMLElement>(null);
  const stage = useRef<HTMLDivElement>(null);
  const field = useRef<HTMLTextAreaElement>(null);
  const mode: Mode = frame?.control !== "you" ? "watching" : pointingFrom ? "pointing" : "driving";
  const focusOn = (selector: string) => pane.current?.querySelector<HTMLElement>(selector)?.focus();
  const coversChat = () => !document.querySelector<HTMLElement>(".chat")?.offsetParent;

  const ask = useCallback<Ask>(async (command) => {
    const told = await send(command);
    if (told.text && !told.failure) setElement(told.text);
    // The mouse passes over pages that are just changing, which is no news.
    const passing = command.type === "browserpoint" || (command.type === "browsermouse" && command.action !== "down");
    if (!passing) setProblem(told.failure ? (told.text ?? "That failed.") : "");
    return told.failure ? null : (told.text ?? "");
  }, [send]);

  useLayoutEffect(() => {
    const end = subscribe(setFrame);
    void ask({ type: "browserwatch" });
    if (coversChat()) pane.current?.focus();
    return () => (end(), void send({ type: "browserwatch", on: false }));
  }, [send, subscribe]);

  useLayoutEffect(() => {
    setElement("");
    // If control is lost in mid-word, the rest of a password must land nowhere.
    if (mode === "pointing" || (mode === "watching" && document.activeElement === document.body)) stage.current?.focus();
    // On a phone that would raise the keyboard over the page.
    if (mode === "driving" && pane.current?.contains(document.activeElement) && !isTouchScreen()) field.current?.focus();
  }, [mode]);

  useLayoutEffect(() => {
    if (frame?.dialog && document.activeElement === field.current) focusOn(".page-dialog :is(input, button)");
  }, [frame?.dialog]);

  async function control(on: boolean) {
    if (on) setPointingFrom(undefined);
    await ask({ type: "browsercontrol", on });
  }

  // The page holds still while the user points.
  function startPointing() {
    setPointingFrom(mode);
    void ask({ type: "browsercontrol" });
  }

  async function stopPointing(chosen?: string | null) {
    if (pointingFrom === "watching") await control(false);
    setPointingFrom(undefined);
    if (!chosen) return focusOn(".point");
    if (coversChat()) close();
    insert(`(in the browser: ${chosen}) `);
  }

  async function pressed(at: { x: number; y: number }, byTouch: boolean) {
    if (mode === "driving") return void (byTouch || field.current?.focus());
    const chosen = await ask({ type: "browserpoint", ...at });
    if (chosen && !byTouch) await stopPointing(chosen); // A finger has no hover, so it sees the outline first.
  }

  function pointByKey(event: KeyboardEvent) {
    const by = STEPS[event.key];
    if (mode !== "pointing" || !(by || event.key === "Enter")) return;
    event.preventDefault();
    if (by) void ask({ type: "browserstep", by });
    else if (element) void stopPointing(element);
  }

  function answer(accept: boolean, text?: string) {
    void ask({ type: "browserdialog", accept, text: text === frame?.answer ? undefined : text });
    (field.current ?? stage.current)?.focus();
  }

  return (
    <section
      ref={pane}
      class={`browser ${mode}`}
      aria-label="The agent's browser"
      tabIndex={-1}
      onKeyDown={(event) => event.key === "Escape" && mode === "pointing" && void stopPointing()}
    >
      <header class="row">
        {mode === "driving" && (
          <>
            <IconButton icon="back" label="Back" onClick={() => ask({ type: "browsergo", where: "back" })} />
            <IconButton icon="reload" label="Reload" onClick={() => ask({ type: "browsergo", where: "reload" })} />
          </>
        )}
        {frame?.url ? <Address url={frame.url} /> : <h2 class="grow">Browser</h2>}
        {frame?.url && <IconButton icon="enlarge" label="Actual size" aria-pressed={zoomed} onClick={() => setZoomed(!zoomed)} />}
        <IconButton icon="close" label="Close the browser pane" onClick={close} />
      </header>
      {frame && (frame.url || mode !== "watching") && (
        <div class="who row">
          <p class="grow" role="status">{stateOf(frame, mode)}</p>
          <Button class="button point" icon="pointer" aria-pressed={mode === "pointing"} onClick={() => (mode === "pointing" ? stopPointing() : startPointing())}>
            Point
          </Button>
          <Button class={`button hold ${mode === "driving" ? "primary" : ""}`} onClick={() => control(mode !== "driving")}>
            {mode === "driving" ? "Hand back" : "Take over"}
          </Button>
        </div>
      )}
      <div class="view">
        {frame?.url ? (
          <Stage {...{ frame, mode, zoomed, ask, stage }} onKeyDown={pointByKey} onPress={pressed} />
        ) : (
          <p class="empty muted"><Icon name="globe" />No page is open. It shows here once Talos opens one.</p>
        )}
        {frame?.dialog && <PageDialog key={frame.dialog} frame={frame} answer={answer} />}
      </div>
      <footer class="stack" hidden={mode === "watching" && !problem}>
        <Problem text={problem} />
        {frame?.notice && <p class="page-notice small" role="alert"><Spelled text={frame.notice} /></p>}
        {mode === "driving" && (
          <>
            <Keys ask={ask} field={field} leave={() => focusOn(".hold")} />
            <p id="browser-hint" class="muted small">
              What you type is hidden from the model.<span class="by-keys"> Esc leaves the field.</span>
            </p>
          </>
        )}
        {mode === "pointing" && (
          <>
            <div class="row">
              <IconButton kind="" icon="up" label="Previous element" onClick={() => ask({ type: "browserstep", by: -1 })} />
              <IconButton kind="" icon="down" label="Next element" onClick={() => ask({ type: "browserstep", by: 1 })} />
              <code class="grow clip">{element}</code>
              <Button kind="primary" disabled={!element} onClick={() => stopPointing(element)}>Add to message</Button>
            </div>
            <p class="muted small">
              Choose an element on the page.<span class="by-keys"> Or use the arrow keys and Enter. Escape cancels.</span>
            </p>
          </>
        )}
      </footer>
      <p class="unseen" aria-live="polite">{element}</p>
    </section>
  );
}
