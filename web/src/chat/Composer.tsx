import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { File as Attachment, Start } from "../protocol";
import { Spelled } from "../text/Spelled";
import { messageOf } from "../transport";
import { Button, Icon, IconButton, isComposing, isTouchScreen } from "../ui";
import { useWatched } from "../watched";
import { ModeChooser, ModelChooser } from "./Choosers";
import type { Conversation } from "./conversation";

function Chip({ file, onRemove }: { file: Attachment; onRemove: () => void }) {
  const kind = /\.(png|jpe?g|gif|webp)$/i.exec(file.name)?.[1];
  return (
    <li class="chip">
      {kind ? <img src={`data:image/${kind};base64,${file.data}`} alt="" /> : <Icon name="file" />}
      <span class="clip">
        <Spelled text={file.name} />
      </span>
      <IconButton icon="close" label={`Remove ${file.name}`} onClick={onRemove} />
    </li>
  );
}

/** Files may be dropped anywhere in the window. Says whether some are being held over it. */
function useDropping(attach: (files?: FileList | null) => void): boolean {
  const [over, setOver] = useState(false);
  useLayoutEffect(() => {
    function dragged(event: DragEvent) {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      setOver(event.type === "dragover");
      if (event.type === "drop") attach(event.dataTransfer.files);
    }
    const names = ["dragover", "dragleave", "drop"] as const;
    names.forEach((name) => addEventListener(name, dragged));
    return () => names.forEach((name) => removeEventListener(name, dragged));
  }, []);
  return over;
}

export function Composer({ chat, start }: { chat: Conversation; start?: Start }) {
  const { draft, busy, glance } = chat;
  useWatched(draft);
  const box = useRef<HTMLTextAreaElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  const [marked, mark] = useState(0);
  const [dismissed, dismiss] = useState("");
  const attach = (files?: FileList | null) =>
    draft.attach([...(files ?? [])]).catch((error) => chat.complain(messageOf(error)));
  const dropping = useDropping(attach);

  const typing = /^\/\S*$/.test(draft.text) && draft.text !== dismissed;
  const commands = typing ? Object.entries({ ...start?.commands, ...chat.commands }) : [];
  const offers = commands.filter(([name]) => `/${name}`.startsWith(draft.text));
  const offer = offers[marked]?.[0];
  const written = !!draft.text.trim() || draft.files.length > 0;
  const hint = chat.cards.length
    ? "Talos waits for your answer above"
    : busy
      ? "Steer Talos as it works…"
      : "Ask Talos, or type / for commands";
  const mode = glance?.mode ?? chat.wishes.mode ?? start?.mode;

  useLayoutEffect(() => {
    if (!isTouchScreen()) box.current?.focus();
  }, [draft.calls]);
  useLayoutEffect(() => mark(Math.max(0, offers.findIndex(([name]) => `/${name}` === draft.text))), [draft.text]);
  useLayoutEffect(() => void document.getElementById("offer")?.scrollIntoView({ block: "nearest" }), [offer]);

  function complete(name: string) {
    draft.write(`/${name} `);
    box.current?.focus();
  }

  function pressed(event: KeyboardEvent) {
    const { key, shiftKey } = event;
    if (isComposing(event)) return;
    if (offer && (key === "ArrowDown" || key === "ArrowUp")) {
      mark((marked + (key === "ArrowDown" ? 1 : offers.length - 1)) % offers.length);
    } else if (offer && !shiftKey && (key === "Tab" || (key === "Enter" && draft.text !== `/${offer}`)))
      complete(offer);
    else if (offer && key === "Escape") dismiss(draft.text);
    else if (key === "Escape" && busy) void chat.ask({ type: "interrupt" });
    else if (key === "Enter" && !shiftKey && (!isTouchScreen() || event.ctrlKey || event.metaKey)) chat.submit(event.altKey);
    else return;
    event.preventDefault();
  }

  function pasted(event: ClipboardEvent) {
    const data = event.clipboardData;
    // An office program offers a picture of its text too.
    if (!data?.files.length || (data.types.includes("text/html") && data.getData("text/plain"))) return;
    event.preventDefault();
    void attach(data.files);
  }

  return (
    <div class={`composer ${dropping ? "dropping" : ""}`}>
      {offers.length > 0 && (
        <ul id="offers" class="plain offers" role="listbox" aria-label="Commands" tabIndex={0}>
          {offers.map(([name, summary]) => (
            <li
              key={name}
              id={name === offer ? "offer" : undefined}
              role="option"
              aria-selected={name === offer}
              onClick={() => complete(name)}
            >
              <code>/{name}</code>
              <span class="clip muted">
                <Spelled text={summary.replaceAll("`", "")} />
              </span>
            </li>
          ))}
        </ul>
      )}
      {draft.files.length > 0 && (
        <ul class="plain chips" aria-label="Attached">
          {draft.files.map((file) => (
            <Chip file={file} onRemove={() => draft.remove(file)} />
          ))}
        </ul>
      )}
      <div class="growing" data-text={draft.text.slice(0, 4000)}>
        <textarea
          id="message"
          ref={box}
          rows={1}
          dir="auto"
          aria-label="Message"
          aria-autocomplete="list"
          aria-controls={offer && "offers"}
          aria-activedescendant={offer && "offer"}
          placeholder={dropping ? "Drop to attach" : hint}
          value={draft.text}
          onInput={(event) => draft.write(event.currentTarget.value)}
          onKeyDown={pressed}
          onPaste={pasted}
        />
      </div>
      <div class="composer-bar">
        <input
          ref={picker}
          type="file"
          multiple
          hidden
          onChange={({ currentTarget: input }) => attach(input.files).then(() => (input.value = ""))}
        />
        <IconButton icon="plus" label="Attach files" onClick={() => picker.current?.click()} />
        {mode && <ModeChooser chat={chat} mode={mode} />}
        <ModelChooser chat={chat} model={glance?.model ?? chat.wishes.model ?? start?.model ?? ""} />
        <span class="grow" />
        {busy && written && (
          <Button kind="quiet" title="Send when the run is done (Alt+Enter)" onClick={() => chat.submit(true)}>
            Queue
          </Button>
        )}
        {busy && <IconButton icon="stop" kind="" label="Stop" onClick={() => chat.ask({ type: "interrupt" })} />}
        {(written || !busy) && (
          <IconButton
            icon="up"
            kind="primary"
            label={busy ? "Steer" : "Send"}
            aria-disabled={!written}
            onClick={() => chat.submit()}
          />
        )}
      </div>
    </div>
  );
}
