// What every screen is built from. The classes are in style/base.css.
import type { ButtonHTMLAttributes, ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../transport";
import { afterRender } from "../watched";
import { Icon, type IconName } from "./Icon";

export { Icon, type IconName };

type ButtonProps = ButtonHTMLAttributes<HTMLButtonElement> & { kind?: string; icon?: IconName };

/** `kind` is any of "primary", "quiet" and "danger". */
export function Button({ kind = "", icon, children, ...rest }: ButtonProps) {
  return (
    <button type="button" class={`button ${kind}`} {...rest}>
      {icon && <Icon name={icon} />}
      {children}
    </button>
  );
}

export function IconButton({ label, kind = "quiet", ...rest }: ButtonProps & { label: string; icon: IconName }) {
  return <Button kind={`square ${kind}`} aria-label={label} title={label} {...rest} />;
}

export function Field({ label, hint, children }: { label: string; hint?: string; children: ComponentChildren }) {
  return (
    <label class="field">
      <span>{label}</span>
      {children}
      {hint && <small>{hint}</small>}
    </label>
  );
}

export function Problem({ text }: { text?: string | null }) {
  return text ? (
    <p class="problem" role="alert">
      {text}
    </p>
  ) : null;
}

interface DialogProps {
  title: string;
  onClose: () => void;
  wide?: boolean;
  children: ComponentChildren;
}

let opener: HTMLElement | null = null; // A dialog that replaces another keeps that one's.

/** What opened the dialog may have gone with what was deleted. */
function giveFocusBack() {
  for (const place of [opener, document.querySelector<HTMLElement>("#message")]) {
    if (document.activeElement === document.body) place?.focus();
  }
}

/** Modal for as long as it is rendered. Focus goes to its `autofocus` element, and back afterwards. */
export function Dialog({ title, onClose, wide, children }: DialogProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => {
    const active = document.activeElement as HTMLElement;
    if (active !== document.body && !active.closest("dialog")) opener = active;
    dialog.current?.showModal();
    return () => afterRender(giveFocusBack);
  }, []);
  return (
    <dialog ref={dialog} class={wide ? "wide" : ""} aria-labelledby={id} onClose={onClose}>
      <header>
        <h2 id={id}>{title}</h2>
        <IconButton icon="close" label="Close" onClick={onClose} />
      </header>
      {children}
    </dialog>
  );
}

/** There, taking the focus would bring up the keyboard, and Enter is the only way to a new line. */
export const isTouchScreen = () => matchMedia("(pointer: coarse)").matches;

/** The key belongs to an input method. Only its code tells that of Safari's Enter, which ends a composition. */
export const isComposing = (event: KeyboardEvent) => event.isComposing || event.keyCode === 229;

/** For an answer that comes late, by when the user may be typing somewhere else. */
export function focusHasLeft(element: Element | null): boolean {
  return document.activeElement !== document.body && !element?.contains(document.activeElement);
}

/** Says whether the component has left the page. */
export function useGone(): () => boolean {
  const gone = useRef(false);
  useLayoutEffect(() => () => void (gone.current = true), []);
  return () => gone.current;
}

/** Runs what a button asks for, and keeps its error for a `Problem`. `attempt` says whether it worked. */
export function useAttempt() {
  const [problem, setProblem] = useState("");
  const [busy, setBusy] = useState(false);
  async function attempt(work: () => Promise<unknown>): Promise<boolean> {
    setProblem("");
    setBusy(true);
    try {
      await work();
      return true;
    } catch (error) {
      setProblem(messageOf(error));
      return false;
    } finally {
      setBusy(false);
    }
  }
  return { attempt, problem, busy };
}

type ConfirmProps = DialogProps & { action: string; onConfirm: () => Promise<unknown> };

/** For what cannot be taken back. It stays open, with the error, if `onConfirm` fails. */
export function Confirm({ action, onConfirm, children, ...dialog }: ConfirmProps) {
  const { attempt, problem, busy } = useAttempt();
  return (
    <Dialog {...dialog}>
      <div class="stack">
        <div>{children}</div>
        <Problem text={problem} />
        <div class="actions">
          <Button autofocus onClick={dialog.onClose}>
            Cancel
          </Button>
          <Button
            kind="primary danger"
            disabled={busy}
            onClick={async () => (await attempt(onConfirm)) && dialog.onClose()}
          >
            {action}
          </Button>
        </div>
      </div>
    </Dialog>
  );
}
