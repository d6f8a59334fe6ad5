// A field of one line in the tray.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { focusHasLeft, IconButton } from "../ui";

interface LineProps {
  label: string;
  start?: string;
  onSubmit: (text: string) => Promise<unknown>;
  onLeave?: () => void; // With this, it stands in for a row and takes the focus.
}

export function Line({ label, start = "", onSubmit, onLeave }: LineProps) {
  const [text, setText] = useState(start);
  const input = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => onLeave && input.current?.focus(), []);
  function leave() {
    input.current?.closest<HTMLElement>(".tray-body")?.focus();
    onLeave?.();
  }
  async function submit(event: Event) {
    event.preventDefault();
    if (!text.trim() || !(await onSubmit(text.trim()))) return;
    const now = input.current?.value ?? text; // More may have been typed while the answer came.
    const unsent = now.startsWith(text) ? now.slice(text.length) : now;
    setText(unsent);
    if (unsent || !onLeave) return;
    if (focusHasLeft(input.current?.form ?? null)) onLeave();
    else leave();
  }
  return (
    <form class="row grow" onSubmit={submit} onKeyDown={(event) => event.key === "Escape" && leave()}>
      <input
        ref={input}
        aria-label={label}
        placeholder={label}
        value={text}
        onInput={(event) => setText(event.currentTarget.value)}
      />
      {text.trim() && <IconButton icon="check" label="Confirm" type="submit" />}
      {onLeave && <IconButton icon="close" label="Cancel" onClick={leave} />}
    </form>
  );
}
