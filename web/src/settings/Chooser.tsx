// From a way, to a model, to its answer. Nothing is saved before the last step.
import type { ComponentChildren } from "preact";
import { useEffect, useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { ModelDraft, ModelMenu, ModelTrial, SetupWays } from "../protocol";
import { capitalized, count } from "../text/words";
import { request } from "../transport";
import { Field, Icon, Problem, useAttempt } from "../ui";
import { useChore } from "./chore";
import { Check, Form, type Values, VERBATIM, Waiting } from "./parts";
import { FETCH_SERVER, WAYS } from "./ways";

interface Props {
  ways: SetupWays;
  /** Skips the question of the way. */
  gateway?: string;
  action: string;
  onSave: (draft: ModelDraft, value: Values) => Promise<unknown>;
  /** Further fields for the last step. */
  children?: ComponentChildren;
}

export function Chooser({ ways, gateway, action, onSave, children }: Props) {
  const [way, setWay] = useState<(typeof WAYS)[number]>();
  const [picking, setPicking] = useState<{ draft: ModelDraft; menu: ModelMenu }>();
  const [tried, setTried] = useState<{ draft: ModelDraft; trial: ModelTrial }>();
  const { attempt, problem, busy } = useAttempt();
  // An answer to a step that the user has gone back from is dropped.
  const backs = useRef(0);
  const backsBefore = backs.current;
  const wanted = () => backs.current === backsBefore;
  const back = (forget: (step: undefined) => void) => () => (backs.current++, forget(undefined));
  async function onDraft(draft: ModelDraft) {
    const menu = await request<ModelMenu>("POST", "/api/setup/menu", draft);
    if (wanted()) setPicking({ draft, menu });
  }
  useEffect(() => void (gateway && attempt(() => onDraft({ gateway }))), []);

  const title = tried ? "It works" : picking ? `Choose a model at ${picking.draft.gateway}` : (way?.title ?? "Which model should Talos use?");
  const heading = useRef<HTMLHeadingElement>(null);
  useLayoutEffect(() => heading.current?.focus(), [title]);

  const choice = (name: string, about: string, onClick: () => unknown) => (
    <li key={name}>
      <button type="button" class="settings-way" onClick={() => busy || onClick()}>
        <span class="grow">
          <strong>{name}</strong> <span class="muted small">{about}</span>
        </span>
        <Icon name="chevron" />
      </button>
    </li>
  );
  return (
    <div class="stack">
      <h2 ref={heading} tabIndex={-1} class="settings-step">{title}</h2>
      {!way && !picking && (
        <>
          <ul class="list settings-ways">
            {Object.entries(ways.found).map(([name, why]) => choice(`Use ${name}`, capitalized(why), () => attempt(() => onDraft({ gateway: name }))))}
            {!gateway && WAYS.map((one) => choice(one.title, one.about, () => setWay(one)))}
          </ul>
          {busy && <Waiting text="Asking for its models…" />}
          <Problem text={problem} />
        </>
      )}
      {/* An earlier step is only hidden, so that going back finds what was typed. */}
      {way && <div hidden={!!picking}><way.Ask ways={ways} onBack={back(setWay)} onDraft={onDraft} /></div>}
      {picking && <div hidden={!!tried}><Picking {...picking} onBack={back(setPicking)} onTried={(draft, trial) => wanted() && setTried({ draft, trial })} /></div>}
      {tried && (
        <Form action={action} back="Back" onBack={() => setTried(undefined)} onSubmit={(value) => onSave(tried.draft, value)}>
          <div class="settings-trial">
            <p>“{tried.trial.reply}”</p>
            <p class="muted small">{tried.draft.gateway}/{tried.draft.model} · {tried.trial.cost}</p>
          </div>
          {children}
        </Form>
      )}
    </div>
  );
}

interface PickingProps {
  draft: ModelDraft;
  menu: ModelMenu;
  onBack: () => void;
  onTried: (draft: ModelDraft, trial: ModelTrial) => void;
}

function Picking({ draft, menu, onBack, onTried }: PickingProps) {
  const { run, progress } = useChore();
  async function tryIt(value: Values) {
    if (value("server")) await run("/api/setup/download", { server: true });
    const whole = { ...draft, model: value("model") };
    onTried(whole, await request("POST", "/api/setup/trial", whole));
  }
  return (
    <Form action="Try it" doing="Waiting for its answer…" back="Back" onBack={onBack} onSubmit={tryIt}>
      <ModelField models={menu.models} value={draft.model || menu.default} />
      <p class="muted small">
        {menu.models.length ? `It lists ${count(menu.models.length, "model")} that Talos can use.` : `It lists no model that Talos can use. ${menu.problem}`}{" "}
        Talos tries your choice with one short request.
      </p>
      {menu.needs_server && <Check name="server" checked>{FETCH_SERVER}</Check>}
      {progress}
    </Form>
  );
}

/** A list, and a field for a name that is not on it. */
export function ModelField({ models, value }: { models: string[]; value: string }) {
  const [chosen, setChosen] = useState(models.includes(value) ? value : "");
  const id = useId();
  return (
    <>
      {models.length > 0 && (
        <div class="field">
          <label for={id}>Model</label>
          <select id={id} name={chosen && "model"} value={chosen} onChange={(event) => setChosen(event.currentTarget.value)}>
            {models.map((name) => <option key={name}>{name}</option>)}
            <option value="">Another…</option>
          </select>
        </div>
      )}
      {!chosen && (
        <Field label="The model's name">
          <input name="model" defaultValue={value} required {...VERBATIM} />
        </Field>
      )}
    </>
  );
}
