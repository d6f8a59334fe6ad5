// A real field, so that pasting, input methods and a phone's keyboard all work. It keeps nothing.
import type { RefObject } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { Button, isComposing } from "../ui";
import { modifiersOf, type Ask } from "./remote";

const NAMED = /^(Backspace|Tab|Enter|Page(Up|Down)|End|Home|Arrow\w+|Delete)$/;
const EDITING = /^[acxyz]$/i; // With Control. The other shortcuts stay this window's.

interface Props {
  ask: Ask;
  field: RefObject<HTMLTextAreaElement | null>;
  leave(): void;
}

export function Keys({ ask, field, leave }: Props) {
  const press = (key: string) => void ask({ type: "browserkey", key });

  function flush() {
    const text = field.current?.value;
    if (!text) return;
    field.current!.value = "";
    if (text === "\n") press("Enter");
    else if (text.length === 1) press(text);
    else void ask({ type: "browsertext", text });
  }

  // A phone holds a word back until it ends. It has to arrive before a tap moves the page's focus.
  useLayoutEffect(() => {
    const element = field.current!;
    const early = (event: Event) => event.target !== element && flush();
    document.addEventListener("pointerdown", early, true);
    element.addEventListener("compositionend", flush);
    return () => document.removeEventListener("pointerdown", early, true);
  }, []);

  function keyDown(event: KeyboardEvent) {
    if (isComposing(event)) return;
    const { key } = event;
    const modifiers = modifiersOf(event);
    const shortcut = modifiers.includes("Control") && !event.altKey && EDITING.test(key);
    if (key !== "Escape" && !shortcut && !NAMED.test(key)) return;
    event.preventDefault();
    if (key === "Escape") leave();
    else void ask({ type: "browserkey", key, modifiers });
  }

  function beforeInput(event: InputEvent) {
    if (event.inputType === "deleteContentBackward" && !field.current?.value) press("Backspace");
  }

  const keep = (event: Event) => event.preventDefault();
  return (
    <div class="row">
      <textarea
        ref={field}
        class="grow keys"
        rows={1}
        aria-label="Type into the page"
        aria-describedby="browser-hint"
        placeholder="Type into the page…"
        autocomplete="off"
        autocapitalize="off"
        autocorrect="off"
        spellcheck={false}
        onKeyDown={keyDown}
        onBeforeInput={beforeInput}
        onInput={(event) => event.isComposing || flush()}
      />
      <Button aria-label="Press Tab in the page" onMouseDown={keep} onClick={() => press("Tab")}>Tab</Button>
      <Button aria-label="Press Esc in the page" onMouseDown={keep} onClick={() => press("Escape")}>Esc</Button>
    </div>
  );
}
