import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { Away } from "./Away";
import { Chat } from "./chat/Chat";
import { Conversation } from "./chat/conversation";
import { Code } from "./code";
import type { SetupNeed } from "./protocol";
import { go, routeTo, useRoute, useTitle } from "./route";
import { SessionList } from "./sessions/list";
import { Sidebar } from "./sessions/Sidebar";
import { FirstRun, Settings } from "./settings";
import { host, request } from "./transport";
import { Button, IconButton } from "./ui";
import { afterRender, useRedraw } from "./watched";

const RECHECK_MS = 2000;
const WIDE = "(min-width: 801px)";
const READY: SetupNeed = { needed: false };

/** The open session stays connected behind the settings, and a new one stays the same when it gets its name. */
function useConversation(session: string | null, on: Conversation["on"]): Conversation {
  const current = useRef<Conversation | null>(null);
  const inSight = useRef(true);
  inSight.current = session !== null;
  const chat = useMemo(() => {
    const old = current.current;
    if (old && (session === null || (session === old.session && (session || on === old.on)))) return old;
    const fresh = new Conversation(session ?? "", on);
    if (old?.glance && !old.on && !on) fresh.wishes = { cwd: old.glance.cwd };
    fresh.onStarted = () => current.current === fresh && inSight.current && go(routeTo(fresh.session, fresh.on));
    return (current.current = fresh);
  }, [session, on]);

  useLayoutEffect(() => host.onInsert?.((what) => current.current?.draft.insert(what)), []);
  useLayoutEffect(() => {
    let told = "";
    function tell() {
      const now = [chat.session, ...chat.cards.map((card) => card.card)].join() + ".";
      if (now !== told) host.cardsWaiting?.(chat.session, chat.cards);
      told = now;
    }
    tell();
    const stop = chat.watch(tell);
    return () => {
      stop();
      chat.link.closeWhenAnswered();
    };
  }, [chat]);
  return chat;
}

function Titled({ title }: { title: string }) {
  useTitle(title);
  return null;
}

function Shell({ badSettings }: { badSettings: string }) {
  const [first, ...path] = useRoute();
  const page = first === "settings" ? first : first === "code" && !path.length ? first : "chat";
  const named = first === "session" || (first === "code" && path[0] !== "new") ? (path[0] ?? "") : "";
  const chat = useConversation(page === "chat" ? named : null, first === "code" ? "phone" : "");
  const redraw = useRedraw();
  useLayoutEffect(() => chat.watch(() => chat.missing && redraw()), [chat]);
  const [list] = useState(() => new SessionList());
  const [listing, setListing] = useState(false);

  function showList(shown: boolean) {
    setListing(shown);
    if (shown !== listing)
      afterRender(() => document.querySelector<HTMLElement>(shown ? ".sidebar a" : ".top .narrow")?.focus());
  }

  function backToList() {
    go(chat.on ? "/code" : "/");
    if (!chat.on && !matchMedia(WIDE).matches) showList(true);
  }

  useEffect(() => {
    const wide = matchMedia(WIDE);
    wide.onchange = () => setListing(false);
    return () => void (wide.onchange = null);
  }, []);

  const menu = (
    <IconButton
      icon="menu"
      kind="quiet narrow"
      label="Sessions"
      aria-expanded={listing}
      onClick={() => showList(true)}
    />
  );
  return (
    <div class={`shell ${listing ? "listing" : ""}`}>
      <Sidebar
        list={list}
        session={page === "chat" ? chat.session : ""}
        page={page}
        onLeave={() => showList(false)}
      />
      <div class="veil" onClick={() => showList(false)} />
      <main inert={listing}>
        <Away />
        {page === "settings" ? (
          <>
            <Titled title="Settings" />
            <div class="top narrow">
              {menu}
              <b>Talos</b>
            </div>
            <div class="page">
              <Settings path={path} />
            </div>
          </>
        ) : page === "code" ? (
          <Code menu={menu} />
        ) : chat.missing ? (
          <div class="vacant">
            <Titled title="Session not found" />
            <h1>Session not found</h1>
            <p class="muted">It may have been deleted.</p>
            <Button kind="primary" icon="back" onClick={backToList}>
              Back to the list
            </Button>
          </div>
        ) : (
          <Chat key={chat} chat={chat} list={list} menu={menu} badSettings={badSettings} />
        )}
      </main>
    </div>
  );
}

export function App() {
  // A session need not wait for the answer.
  const [setup, setSetup] = useState<SetupNeed | null>(location.hash.startsWith("#/session/") ? READY : null);
  const check = () => void request<SetupNeed>("GET", "/api/setup").then(setSetup, () => setSetup(READY));
  useEffect(check, []);
  useEffect(() => {
    const timer = setup?.problem ? setTimeout(check, RECHECK_MS) : undefined;
    return () => clearTimeout(timer);
  }, [setup]);
  if (!setup?.needed) return setup && <Shell badSettings={setup.problem ?? ""} />;
  return (
    <main class="page">
      <Titled title="Welcome" />
      <FirstRun onDone={() => setSetup(READY)} />
    </main>
  );
}
