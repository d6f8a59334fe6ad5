import { useState } from "preact/hooks";
import type { WalletChain, WalletPage, WalletPolicy } from "../../protocol";
import { Field, IconButton } from "../../ui";
import { FormDialog, Row, Section, Switch, VERBATIM } from "../parts";
import { PATH, type Saving } from "./shared";

interface Props {
  policy: WalletPolicy;
  page: Saving;
}
type KeyOf<Value> = { [Key in keyof WalletPolicy]: WalletPolicy[Key] extends Value ? Key : never }[keyof WalletPolicy];
type Setting<Value> = Props & { name: KeyOf<Value>; title: string; about: string };

const POLICY = `${PATH}/policy`;
const MODES = {
  off: ["Off", "The agent pays for nothing."],
  ask: ["Ask", "Each payment waits for your yes."],
  auto: ["Auto", "Small payments are made without asking."],
};

export function Toggle({ name, title, about, policy, page }: Setting<boolean>) {
  return (
    <Row title={title} lines={[about]}>
      <Switch label={title} on={policy[name]} onChange={(on) => page.change("PUT", POLICY, { key: name, text: String(on) })} />
    </Row>
  );
}

/** A value is saved only from a dialog, so that half a number never becomes a limit. */
function Edit({ name, title, field, hint, value, list, page }: { name: string; title: string; field: string; hint?: string; value: string; list?: boolean; page: Saving }) {
  const [open, setOpen] = useState(false);
  const common = { name: "text", defaultValue: value, autofocus: true, ...VERBATIM };
  return (
    <>
      <IconButton icon="edit" label={`Change: ${title}`} onClick={() => setOpen(true)} />
      {open && (
        <FormDialog title={title} action="Save" onClose={() => setOpen(false)} onSubmit={(typed) => page.send("PUT", POLICY, { key: name, text: typed("text") })}>
          <Field label={field} hint={hint}>{list ? <textarea rows={5} {...common} /> : <input inputMode="decimal" required {...common} />}</Field>
        </FormDialog>
      )}
    </>
  );
}

function Amount({ name, title, about, policy, page }: Setting<string>) {
  return (
    <Row title={title} lines={[about]}>
      <span class="wallet-amounts">${policy[name]}</span>
      <Edit name={name} title={title} field="US dollars" value={policy[name]} page={page} />
    </Row>
  );
}

export function Limits({ used, ...props }: Props & { used: WalletPage["used"] }) {
  const { policy, page } = props;
  const usage = (period: string, words: string) => (used ? `$${used[period]} used ${words}.` : "What is used is not known.");
  return (
    <Section title="Paying">
      <ul class="list">
        <Row title="Mode" lines={[MODES[policy.mode][1]]} badge={policy.paused && ["warn", "Paused"]}>
          <select aria-label="Mode" value={policy.mode} onChange={(event) => page.change("PUT", POLICY, { key: "mode", text: event.currentTarget.value })}>
            {Object.entries(MODES).map(([value, [label]]) => <option key={value} value={value}>{label}</option>)}
          </select>
        </Row>
        <Toggle name="paused" title="Pause" about="Stops the agent's payments in every session." {...props} />
        <Amount name="auto_limit" title="Without asking" about="The most for one payment in Auto." {...props} />
        <Amount name="per_call" title="Cap for one payment" about="Each cap holds even after your yes." {...props} />
        <Amount name="daily" title="Daily cap" about={usage("day", "today")} {...props} />
        <Amount name="monthly" title="Monthly cap" about={usage("month", "this month")} {...props} />
      </ul>
    </Section>
  );
}

export function Sites({ policy, page }: Props) {
  const sites = (name: "allow_sites" | "block_sites", title: string, empty: string, some: string) => (
    <Row title={title} lines={[policy[name].length ? `${some} ${policy[name].join(", ")}` : empty]}>
      <Edit list name={name} title={title} field="Sites, one to a line" hint="example.com covers its subdomains too." value={policy[name].join("\n")} page={page} />
    </Row>
  );
  return (
    <Section title="Sites">
      <ul class="list">
        {sites("allow_sites", "Allowed sites", "Any site that is not blocked.", "Only")}
        {sites("block_sites", "Blocked sites", "None.", "Never")}
      </ul>
    </Section>
  );
}

export function Networks({ chains, ...props }: Props & { chains: WalletChain[] }) {
  const preferred = props.policy.preferred_networks.map((id) => chains.find((chain) => chain.id === id)?.name ?? id);
  const payable = chains.filter((chain) => chain.on && chain.payable.length).map((chain) => chain.name);
  return (
    <Section title="Networks">
      <ul class="list">
        <Row title="Preferred networks" lines={[preferred.join(", then ") || "None. Talos takes the seller's first offer that it can pay."]}>
          <Edit list name="preferred_networks" title="Preferred networks" field="Networks, one to a line, the best first"
            hint={payable.length ? `Talos can pay on ${payable.join(", ")}.` : ""} value={preferred.join("\n")} page={props.page} />
        </Row>
        <Toggle name="testnets" title="Testnets" about="Also use the networks whose money is only for trying things." {...props} />
      </ul>
    </Section>
  );
}
