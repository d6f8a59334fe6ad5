import { useState } from "preact/hooks";
import type { CloudOffer, CloudWish } from "../../protocol";
import { Spelled, spelled } from "../../text/Spelled";
import { request } from "../../transport";
import { Dialog, Field, useGone } from "../../ui";
import { Form, type Values, VERBATIM } from "../parts";
import { PATH } from "./shared";

type Kind = CloudWish["kind"];
const HINTS: Record<Kind, string> = {
  task: "An agent works on your prompt, in Bypass mode, and ends with a patch or a pull request.",
  service: "Keeps a command running until you stop it.",
  app: "Serves a command at a public address. It must listen on $PORT, and sleeps between visits.",
};

/** A form, then the offer. What was typed is still there after Back. */
export function Starter({ folder, send, onClose }: { folder: string; send: (path: string) => Promise<unknown>; onClose: () => void }) {
  const [shown, setShown] = useState<{ wish: CloudWish; offer: CloudOffer }>();
  const [typed, setTyped] = useState<CloudWish>({ kind: "task", text: "", folder });
  const gone = useGone();
  async function review(value: Values) {
    const wish: CloudWish = {
      kind: value("kind") as Kind, text: value("text"), setup: value("setup"), name: value("name"),
      folder: value("folder") || folder, repository: value("repository"),
    };
    const offer = await request<CloudOffer>("POST", `${PATH}/offers`, wish);
    setTyped(wish);
    setShown({ wish, offer });
  }
  return shown ? (
    <Dialog key="offer" title={`Start this ${shown.wish.kind}?`} wide onClose={onClose}>
      <Form action="Start" doing="Sending…" back="Back" onBack={() => setShown(undefined)}
        onSubmit={() => send(`${PATH}/offers/${shown.offer.id}`).then(() => gone() || onClose())}>
        <Terms {...shown} />
      </Form>
    </Dialog>
  ) : (
    <Dialog key="form" title="Start in the cloud" onClose={onClose}>
      <Form action="Review" doing="Preparing…" onBack={onClose} onSubmit={review}>
        <Fields typed={typed} />
      </Form>
    </Dialog>
  );
}

function Fields({ typed }: { typed: CloudWish }) {
  const [kind, setKind] = useState(typed.kind);
  const [source, setSource] = useState(typed.repository ? "repository" : "folder");
  const task = kind === "task";
  return (
    <>
      <Field label="Kind" hint={HINTS[kind]}>
        <select name="kind" value={kind} onChange={(event) => setKind(event.currentTarget.value as Kind)}>
          <option value="task">Task</option>
          <option value="service">Service</option>
          <option value="app">App</option>
        </select>
      </Field>
      <Field label={task ? "Prompt" : "Command"}>
        <textarea name="text" rows={3} defaultValue={typed.text} required autofocus {...VERBATIM} />
      </Field>
      {task ? (
        <Field key="source" label="Works on">
          <select value={source} onChange={(event) => setSource(event.currentTarget.value)}>
            <option value="folder">An upload of a folder</option>
            <option value="repository">A clone of a repository</option>
          </select>
        </Field>
      ) : (
        <Field key="setup" label="Set-up" hint="Optional. It runs once after the upload.">
          <input name="setup" defaultValue={typed.setup} placeholder="npm ci" {...VERBATIM} />
        </Field>
      )}
      {task && source === "repository" ? (
        <Field key="repository" label="Repository">
          <input name="repository" defaultValue={typed.repository} placeholder="https://… or OWNER/NAME" required {...VERBATIM} />
        </Field>
      ) : (
        <Field key="folder" label="Folder">
          <input name="folder" defaultValue={typed.folder} required {...VERBATIM} />
        </Field>
      )}
      <Field label="Name">
        <input name="name" defaultValue={typed.name} placeholder={task ? "The prompt's first line" : "The folder's name"} {...VERBATIM} />
      </Field>
    </>
  );
}

function Terms({ wish, offer }: { wish: CloudWish; offer: CloudOffer }) {
  const facts = { Name: offer.name, From: offer.folder, Model: offer.model, "Set-up": wish.setup, [wish.kind === "task" ? "Prompt" : "Command"]: wish.text };
  const lines = Object.entries(facts).filter(([, text]) => text).map(([label, text]) => `${label}: ${text}`);
  return (
    <>
      <p class="muted small">{HINTS[wish.kind]}</p>
      {[lines.join("\n"), offer.inputs].map((text) => (
        <div class="panel"><pre class="output"><Spelled text={text} exact /></pre></div>
      ))}
      {offer.replaces && <p class="settings-warning small">It takes the place of your {wish.kind} of that name.</p>}
      <p class="settings-name">It costs {spelled(offer.price)}.</p>
    </>
  );
}
