// The ways to a gateway. Each ends by handing on a draft.
import { useState } from "preact/hooks";
import type { ModelDraft, SetupWays } from "../protocol";
import { Field } from "../ui";
import { useChore } from "./chore";
import { Check, Form, VERBATIM } from "./parts";

interface WayProps {
  ways: SetupWays;
  onBack: () => void;
  onDraft: (draft: ModelDraft) => Promise<void>;
}

const ASKING = "Asking for its models…";
export const KEY_HINT = "It goes into the system's keychain, or a file that only you can read. It is never shown again.";
export const FETCH_SERVER = "Fetch llama-server, which runs it: the official release from github.com/ggml-org/llama.cpp";

function Key({ ways, onBack, onDraft }: WayProps) {
  return (
    <Form action="Continue" doing={ASKING} back="Back" onBack={onBack} onSubmit={(value) => onDraft({ gateway: value("gateway"), key: value("key") })}>
      <Field label="Provider">
        <select name="gateway">{ways.taking_keys.map((name) => <option key={name}>{name}</option>)}</select>
      </Field>
      <Field label="API key" hint={KEY_HINT}>
        <input name="key" type="password" required {...VERBATIM} />
      </Field>
    </Form>
  );
}

function Address({ ways, onBack, onDraft }: WayProps) {
  return (
    <Form action="Continue" doing={ASKING} back="Back" onBack={onBack} onSubmit={(value) => onDraft({ gateway: value("name"), base_url: value("address"), key: value("key") })}>
      <Field label="Address">
        <input name="address" inputMode="url" placeholder="http://127.0.0.1:8080/v1" required {...VERBATIM} />
      </Field>
      <Field label="A name for this gateway">
        <input name="name" defaultValue={ways.free_name} required {...VERBATIM} />
      </Field>
      <Field label="API key, if it needs one" hint={KEY_HINT}>
        <input name="key" type="password" {...VERBATIM} />
      </Field>
    </Form>
  );
}

function Download({ ways, onBack, onDraft }: WayProps) {
  const { run, progress } = useChore();
  const [name, setName] = useState((ways.downloads.find((one) => one.best) ?? ways.downloads[0])?.name ?? "");
  async function download(link: string, server: boolean) {
    await onDraft({ gateway: "local", model: await run("/api/setup/download", { model: name || link, server }) });
  }
  return (
    <Form action="Download" doing="Going back keeps what has arrived." back="Back" onBack={onBack} onSubmit={(value) => download(value("link"), !!value("server"))}>
      <Field label="Model" hint={`This computer has ${ways.memory} of memory. ${ways.fits ? "These fit." : "That is short even for the smallest model."}`}>
        <select value={name} onChange={(event) => setName(event.currentTarget.value)}>
          {ways.downloads.map((one) => <option key={one.name} value={one.name}>{`${one.name}, ${one.size}${one.best ? " (best here)" : ""}`}</option>)}
          <option value="">Another, by its Hugging Face link</option>
        </select>
      </Field>
      {!name && (
        <Field label="Link, or OWNER/REPO:QUANT">
          <input name="link" required {...VERBATIM} />
        </Field>
      )}
      {!ways.has_server && <Check name="server" checked>{FETCH_SERVER}</Check>}
      {progress}
    </Form>
  );
}

function ChatGpt({ onBack, onDraft }: WayProps) {
  const { run, progress } = useChore();
  return (
    <Form action="Sign in" doing="Waiting…" back="Back" onBack={onBack} onSubmit={() => run("/api/setup/chatgpt").then(() => onDraft({ gateway: "chatgpt" }))}>
      <p>You sign in at OpenAI, in a browser on this computer. Talos then draws on your Plus or Pro plan, within its limits.</p>
      {progress}
    </Form>
  );
}

function Claude({ ways, onBack, onDraft }: WayProps) {
  return (
    <Form action="Use it on these conditions" doing={ASKING} back="Back" onBack={onBack} onSubmit={() => onDraft({ gateway: "claude-code" })}>
      {ways.conditions.map((text) => <p key={text}>{text}</p>)}
    </Form>
  );
}

export const WAYS = [
  { title: "Paste an API key", about: "Anthropic, OpenAI, OpenRouter, DeepSeek or Gemini", Ask: Key },
  { title: "Download a model", about: "Runs on this computer. Free, with no key", Ask: Download },
  { title: "Continue with ChatGPT", about: "With a Plus or Pro plan", Ask: ChatGpt },
  { title: "Give a server's address", about: "Any that is OpenAI-compatible", Ask: Address },
  { title: "Use your own claude program", about: "With a Claude plan. Conditions apply", Ask: Claude },
];
