import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { BrowserPane } from "../browser";
import { BridgeTrouble, useBridge } from "../code/bridge";
import { entrance } from "../lasting";
import type { Glance, Start } from "../protocol";
import { go, useTitle } from "../route";
import type { SessionList } from "../sessions/list";
import { Sentence, Spelled, spelled } from "../text/Spelled";
import { lastPart } from "../text/words";
import { messageOf, request } from "../transport";
import { Button, IconButton } from "../ui";
import { useWatched } from "../watched";
import { FolderChooser } from "./FolderChooser";
import { Composer } from "./Composer";
import type { Conversation } from "./conversation";
import { Transcript } from "./Transcript";
import { Tray } from "./Tray";

function Facts({ glance }: { glance: Glance }) {
  const context = glance.window > 0 && `${Math.round((100 * glance.tokens) / glance.window)}% context`;
  const facts = [glance.on ? "On the phone" : lastPart(glance.cwd), context, glance.price, glance.viewers > 1 && `${glance.viewers} viewers`];
  return (
    <p class="clip muted small" title={glance.cwd}>
      <Spelled text={facts.filter(Boolean).join(" · ")} />
    </p>
  );
}

interface TroublesProps {
  chat: Conversation;
  badSettings: string;
  said?: string; // What is on the screen already.
}

/** A drop ends the run or fails the prompt, and either is a reason to look again. */
function PhoneTroubles({ chat, badSettings }: TroublesProps) {
  const bridge = useBridge(`${chat.busy} ${chat.problem}`);
  const said = bridge.status?.message;
  useEffect(() => () => void (said && chat.problem.startsWith(said) && chat.complain("")), [said]);
  return (
    <>
      {!badSettings && <BridgeTrouble bridge={bridge} />}
      <Troubles chat={chat} badSettings={badSettings} said={said} />
    </>
  );
}

function Troubles({ chat, badSettings, said }: TroublesProps) {
  const { state } = chat.link;
  useWatched(entrance);
  return (
    <>
      <div role="status">
        {state === "dropped" && !entrance.away && (
          <p class="banner">
            <span class="spinner" />
            The connection dropped. Reconnecting… The session goes on meanwhile.
          </p>
        )}
        {state === "ended" && !chat.problem && <p class="banner">This session is closed. Reload to try again.</p>}
      </div>
      {badSettings && (
        <p class="problem" role="alert">
          <Sentence text={badSettings} />
        </p>
      )}
      {chat.problem && chat.problem !== badSettings && !(said && chat.problem.startsWith(said)) && (
        <div class="problem row">
          <p class="grow" role="alert">
            <Sentence text={chat.problem} />
          </p>
          <IconButton icon="close" label="Dismiss" onClick={() => chat.complain("")} />
        </div>
      )}
    </>
  );
}

interface ChatProps {
  chat: Conversation;
  list: SessionList;
  menu: ComponentChildren;
  badSettings: string; // What is wrong with config.toml.
}

export function Chat({ chat, list, menu, badSettings }: ChatProps) {
  useWatched(chat);
  useWatched(list);
  const [start, setStart] = useState<Start>();
  const [browsing, setBrowsing] = useState(false);
  const { session, glance, cards } = chat;
  const Notices = chat.on ? PhoneTroubles : Troubles;
  const row = list.known.get(session);
  const title = glance?.title || row?.title || (session ? "Session" : "New session");
  useTitle(spelled((cards.length ? "● " : "") + title));
  useEffect(() => {
    if (badSettings) return () => void (chat.problem === badSettings && chat.complain(""));
    if (!session) request<Start>("GET", "/api/start").then(setStart, (error) => chat.complain(messageOf(error)));
  }, [badSettings]);
  useEffect(() => void list.refresh(), [session, chat.busy, cards.length, glance?.title]);

  function closeBrowser() {
    setBrowsing(false);
    chat.draft.insert({}); // The focus goes to the composer, which the same render shows again.
  }

  return (
    <>
      {browsing && cards.length > 0 && (
        <Button kind="primary back-to-card" onClick={closeBrowser}>
          Talos needs your answer
        </Button>
      )}
      <div class={`work ${browsing ? "browsing" : ""}`}>
        <div class={`chat ${session ? "" : "fresh"}`}>
          <header class="top">
            {chat.on ? <IconButton icon="back" label="Back to the list" onClick={() => go("/code")} /> : menu}
            <div class="grow">
              <h1 class={session ? "clip" : "unseen"}>
                <Spelled text={title} />
              </h1>
              {glance && <Facts glance={glance} />}
            </div>
            {chat.browsed && (
              <Button kind="quiet" icon="globe" aria-pressed={browsing} onClick={() => setBrowsing(!browsing)}>
                Browser
              </Button>
            )}
          </header>
          {session ? (
            <Transcript chat={chat} />
          ) : (
            <div class="welcome">
              <h2>What should Talos do?</h2>
              <div class="row muted">
                {chat.on ? "Working on the phone" : start && "Working in"}
                {start && !chat.on && (
                  <FolderChooser
                    cwd={chat.wishes.cwd ?? start.cwd}
                    recent={list.folders}
                    onChoose={(cwd) => chat.wish({ cwd })}
                  />
                )}
              </div>
            </div>
          )}
          <div class="column bottom">
            <Notices chat={chat} badSettings={badSettings} />
            {glance && <Tray chat={chat} glance={glance} />}
            <Composer chat={chat} start={start} />
          </div>
          <p class="unseen" aria-live="polite">
            {chat.announcement}
          </p>
          <p class="unseen" aria-live="polite">
            {chat.ending}
          </p>
        </div>
        {browsing && (
          <div class="beside">
            <BrowserPane
              send={chat.send}
              subscribe={chat.watchBrowser}
              insert={(text) => chat.draft.insert({ text })}
              close={closeBrowser}
            />
          </div>
        )}
      </div>
    </>
  );
}
