// The session's mode and model.
import { useEffect, useState } from "preact/hooks";
import type { Effort, Mode, Switch } from "../protocol";
import { Spelled } from "../text/Spelled";
import { capitalized } from "../text/words";
import { request } from "../transport";
import { Button, Dialog, Field, Icon, isTouchScreen, Problem, useAttempt } from "../ui";
import type { Conversation } from "./conversation";

const MODES: Record<Mode, [string, string]> = {
  ask: ["Ask", "Asks before each change and command."],
  "accept-edits": ["Accept edits", "Edits the project, and runs commands in a sandbox where there is one."],
  auto: ["Auto", "Edits the project. A judge decides on commands, and asks you when in doubt."],
  plan: ["Plan", "Only looks, and makes a plan."],
  bypass: ["Bypass", "Does anything without asking, and with no sandbox. Meant for disposable machines."],
};
const ON_THE_PHONE: Partial<Record<Mode, string>> = {
  "accept-edits": "Edits the workspace. Asks before commands that do more than read.",
  auto: "The same as Accept edits, since the judge allows no command on the phone.",
};
const EFFORTS: Effort[] = ["default", "off", "low", "medium", "high", "xhigh", "max"];
const MODELS_SHOWN = 100;

function useSwitch(chat: Conversation) {
  const [open, setOpen] = useState(false);
  const { attempt, problem } = useAttempt();
  const change = (wishes: { model?: string; mode?: Mode; effort?: Switch["effort"] }, stay = false) =>
    attempt(async () => {
      const told = chat.session ? await chat.send({ type: "switch", ...wishes }) : chat.wish(wishes);
      if (told?.failure) throw new Error(told.text);
      if (!stay) setOpen(false);
    });
  return { open, setOpen, change, problem };
}

export function ModeChooser({ chat, mode }: { chat: Conversation; mode: Mode }) {
  const { open, setOpen, change, problem } = useSwitch(chat);
  return (
    <>
      <Button
        kind={`quiet ${mode === "bypass" ? "danger" : ""}`}
        icon="shield"
        aria-label={`Mode: ${MODES[mode][0]}`}
        onClick={() => setOpen(true)}
      >
        {MODES[mode][0]}
      </Button>
      {open && (
        <Dialog title="What may Talos do by itself?" onClose={() => setOpen(false)}>
          {Object.entries(MODES).map(([name, [title, words]]) => (
            <button
              class="option"
              aria-current={name === mode}
              autofocus={name === mode}
              onClick={() => change({ mode: name as Mode })}
            >
              <span class="grow">
                <b class={name === "bypass" ? "bad" : ""}>{title}</b>
                <small>{(chat.on && ON_THE_PHONE[name as Mode]) || words}</small>
              </span>
              {name === mode && <Icon name="check" />}
            </button>
          ))}
          <Problem text={problem} />
        </Dialog>
      )}
    </>
  );
}

export function ModelChooser({ chat, model }: { chat: Conversation; model: string }) {
  const { open, setOpen, change, problem } = useSwitch(chat);
  const [known, setKnown] = useState<string[]>([]);
  const [typed, setTyped] = useState("");
  const name = typed.trim();
  useEffect(() => {
    if (open) request<string[]>("GET", "/api/models").then(setKnown, () => {}); // Any name can still be typed.
  }, [open]);
  const matching = [...new Set([model, ...known])].filter(
    (one) => one && one.toLowerCase().includes(name.toLowerCase()),
  );
  function show() {
    setTyped(""); // Not in an effect, which runs after the field is shown and would wipe the first keys.
    setOpen(true);
  }
  function submit(event: Event) {
    event.preventDefault();
    if (name) void change({ model: name });
  }
  return (
    <>
      <Button kind="quiet model" aria-label={`Model: ${model || "none"}`} onClick={show}>
        <span class="clip">
          <Spelled text={model || "Model"} />
        </span>
      </Button>
      {open && (
        <Dialog title="Model" onClose={() => setOpen(false)}>
          <div class="stack">
            <form class="row" onSubmit={submit}>
              <input
                autofocus={!isTouchScreen()} // A keyboard would cover the list.
                aria-label="Model name"
                placeholder="Search, or type gateway/model"
                autocapitalize="off"
                spellcheck={false}
                value={typed}
                onInput={(event) => setTyped(event.currentTarget.value)}
              />
              <Button type="submit" disabled={!name}>
                Use
              </Button>
            </form>
            <Problem text={problem} />
            <div class="options">
              {matching.slice(0, MODELS_SHOWN).map((one) => (
                <button key={one} class="option" aria-current={one === model} onClick={() => change({ model: one })}>
                  <span class="grow clip">
                    <Spelled text={one} />
                  </span>
                  {one === model && <Icon name="check" />}
                </button>
              ))}
            </div>
            {chat.glance && (
              <Field label="How hard it thinks">
                <select
                  value={chat.glance.effort}
                  onChange={(event) => change({ effort: event.currentTarget.value as Effort }, true)}
                >
                  {EFFORTS.map((effort) => (
                    <option value={effort}>{capitalized(effort)}</option>
                  ))}
                </select>
              </Field>
            )}
          </div>
        </Dialog>
      )}
    </>
  );
}
