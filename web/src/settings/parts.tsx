// What the settings pages are built from.
import type { ComponentChildren } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Said } from "../protocol";
import { messageOf, request } from "../transport";
import { Button, Confirm, Dialog, IconButton, Problem, useAttempt, useGone } from "../ui";

export interface PageProps {
  /** The query that names the chosen project. */
  project: string;
}

/** Loads `path`, and again after each change. An answer that is overtaken is dropped. */
export function usePage<T>(path: string) {
  const [loaded, setLoaded] = useState<{ path: string; data?: T; failure?: string }>();
  const [said, setSaid] = useState("");
  const { attempt, problem, busy } = useAttempt();
  const newest = useRef(0);
  async function reload() {
    const turn = ++newest.current;
    const outcome = await request<T>("GET", path).then((data) => ({ data }), (error) => ({ failure: messageOf(error) }));
    if (turn === newest.current) setLoaded({ path, ...outcome });
  }
  useEffect(() => void reload(), [path]);
  // A short confirmation goes by itself. A warning or a report stays.
  useEffect(() => {
    const timer = said.length < 70 ? setTimeout(() => setSaid(""), 8000) : undefined;
    return () => clearTimeout(timer);
  }, [said]);
  async function tell(text: string) {
    await reload();
    setSaid(text);
  }
  /** For a dialog, which shows the error itself. */
  async function send(method: string, to: string, body?: unknown) {
    setSaid("");
    await tell((await request<Said>(method, to, body)).text);
  }
  const change = (method: string, to: string, body?: unknown) => attempt(() => send(method, to, body));
  const now = loaded?.path === path ? loaded : undefined;
  return { data: now?.data, loading: !now, problem: now?.failure || problem, said, busy, reload, tell, send, change, attempt };
}

/** How the last change went. It stays in sight on a long page. */
export function Outcome({ page }: { page: { loading: boolean; problem: string; said: string } }) {
  return (
    <div class="settings-outcome">
      <Problem text={page.problem} />
      <div role="status">
        {page.loading ? <Waiting text="Loading…" /> : page.said && !page.problem && <p class="settings-said">{page.said}</p>}
      </div>
    </div>
  );
}

export function Waiting({ text }: { text: string }) {
  return (
    <p class="row muted small">
      <span class="spinner" /> {text}
    </p>
  );
}

export function Section({ title, action, children }: { title: string; action?: ComponentChildren; children: ComponentChildren }) {
  return (
    <section class="settings-section">
      <header class="row">
        <h2 class="grow">{title}</h2>
        {action}
      </header>
      {children}
    </section>
  );
}

export function Rows({ empty, children }: { empty?: string; children: ComponentChildren[] }) {
  return children.length ? <ul class="list">{children}</ul> : <p class="settings-empty">{empty}</p>;
}

interface RowProps {
  title: ComponentChildren;
  badge?: [tone: string, text: string] | false;
  lines?: (string | false | null | undefined)[];
  warning?: string;
  children?: ComponentChildren;
}

export function Row({ title, badge, lines = [], warning, children }: RowProps) {
  return (
    <li class="settings-row">
      <div class="grow">
        <p class="settings-name">
          {title} {badge && <span class={`badge ${badge[0]}`}>{badge[1]}</span>}
        </p>
        {lines.map((line) => line && <p class="muted small">{line}</p>)}
        {warning && <p class="settings-warning small">{warning}</p>}
      </div>
      <div class="row">{children}</div>
    </li>
  );
}

/** It shows what is saved, so it moves only once the change has been made. */
export function Switch({ label, on, onChange }: { label: string; on: boolean; onChange: (on: boolean) => unknown }) {
  return <button type="button" role="switch" class="settings-switch" aria-label={label} aria-checked={on} onClick={() => onChange(!on)} />;
}

export function Check({ name, children, checked }: { name: string; checked?: boolean; children: ComponentChildren }) {
  return (
    <label class="settings-check">
      <input type="checkbox" name={name} defaultChecked={checked} /> <span>{children}</span>
    </label>
  );
}

export function Remove({ name, onConfirm, children }: { name: string; onConfirm: () => Promise<unknown>; children: ComponentChildren }) {
  const [asking, setAsking] = useState(false);
  return (
    <>
      <IconButton icon="trash" label={`Remove ${name}`} onClick={() => setAsking(true)} />
      {asking && (
        <Confirm title={`Remove ${name}?`} action="Remove" onConfirm={onConfirm} onClose={() => setAsking(false)}>
          {children}
        </Confirm>
      )}
    </>
  );
}

/** A field's text by its name. A box that is not ticked gives "". */
export type Values = (name: string) => string;
export const VERBATIM = { autocomplete: "off", autocapitalize: "off", spellcheck: false } as const;

interface FormProps {
  action: string;
  /** What is shown while it works. */
  doing?: string;
  back?: string;
  onBack?: () => void;
  onSubmit: (value: Values) => Promise<unknown>;
  children?: ComponentChildren;
}

/** What was typed stays if it is refused. */
export function Form({ action, doing, back = "Cancel", onBack, onSubmit, children }: FormProps) {
  const { attempt, problem, busy } = useAttempt();
  function submit(event: Event) {
    event.preventDefault();
    const data = new FormData(event.currentTarget as HTMLFormElement);
    if (!busy) attempt(() => onSubmit((name) => String(data.get(name) ?? "").trim()));
  }
  return (
    <form class="stack" onSubmit={submit}>
      {children}
      <Problem text={problem} />
      <div class="actions">
        <div class="grow settings-doing" role="status">{busy && doing && <Waiting text={doing} />}</div>
        {onBack && <Button onClick={onBack}>{back}</Button>}
        <Button type="submit" kind="primary" aria-disabled={busy}>{action}</Button>
      </div>
    </form>
  );
}

/** It closes once `onSubmit` has worked. */
export function FormDialog({ title, wide, onClose, onSubmit, ...form }: FormProps & { title: string; wide?: boolean; onClose: () => void }) {
  const gone = useGone(); // If it was cancelled meanwhile, `onClose` would close the next one.
  return (
    <Dialog title={title} wide={wide} onClose={onClose}>
      <Form {...form} onBack={onClose} onSubmit={(value) => onSubmit(value).then(() => gone() || onClose())} />
    </Dialog>
  );
}

export function Adder({ label, ...dialog }: FormProps & { label: string }) {
  const [open, setOpen] = useState(false);
  return (
    <>
      <Button icon="plus" onClick={() => setOpen(true)}>{label}</Button>
      {open && <FormDialog title={label} onClose={() => setOpen(false)} {...dialog} />}
    </>
  );
}

export function save(name: string, data: Blob) {
  const link = Object.assign(document.createElement("a"), { download: name, href: URL.createObjectURL(data) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
