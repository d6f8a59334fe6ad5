import { useState } from "preact/hooks";
import type { WalletPolicy } from "../../protocol";
import { Copy } from "../../text/Copy";
import { Spelled } from "../../text/Spelled";
import { Button, Dialog, Field, Problem } from "../../ui";
import { Adder, Remove, Row, Rows, Section, usePage, VERBATIM, Waiting } from "../parts";
import { Toggle } from "./Policy";
import { PATH, type Saving } from "./shared";

const FAMILIES = { evm: "Ethereum and other EVM chains", solana: "Solana" };
type Family = keyof typeof FAMILIES;

export function Addresses({ addresses }: { addresses: Record<string, string> }) {
  const [shown, setShown] = useState<Family>();
  return (
    <Section title="Addresses">
      <Rows>
        {(Object.keys(FAMILIES) as Family[]).map((family) => (
          <li key={family} class="settings-row">
            <div class="grow">
              <p class="settings-name">{FAMILIES[family]}</p>
              <code class="muted">{addresses[family]}</code>
            </div>
            <div class="row">
              <Copy text={addresses[family]!} label={`Copy the address for ${FAMILIES[family]}`} />
              <Button aria-label={`QR code for ${FAMILIES[family]}`} onClick={() => setShown(family)}>QR code</Button>
            </div>
          </li>
        ))}
      </Rows>
      <p class="muted small">Keep only as much here as you would let the agent spend. To send money out, use <code>talos wallet send</code> in a terminal.</p>
      {shown && (
        <Dialog title={FAMILIES[shown]} onClose={() => setShown(undefined)}>
          <div class="stack wallet-receive">
            <QrCode family={shown} />
            <code>{addresses[shown]}</code>
          </div>
        </Dialog>
      )}
    </Section>
  );
}

function QrCode({ family }: { family: Family }) {
  const { data: rows, problem } = usePage<number[][]>(`${PATH}/qr/${family}`);
  if (!rows) return problem ? <Problem text={problem} /> : <Waiting text="Loading…" />;
  const squares = rows.flatMap((row, y) => row.map((dark, x) => (dark ? `M${x} ${y}h1v1h-1z` : "")));
  return (
    <svg role="img" aria-label="QR code of the address" viewBox={`0 0 ${rows.length} ${rows.length}`}>
      <path d={squares.join("")} />
    </svg>
  );
}

export function SavedAddresses({ policy, page }: { policy: WalletPolicy; page: Saving }) {
  const adder = (
    <Adder label="Save an address" action="Save" onSubmit={(value) => page.send("POST", `${PATH}/addresses`, { name: value("name"), address: value("address") })}>
      <Field label="Name"><input name="name" required autofocus {...VERBATIM} /></Field>
      <Field label="Address" hint="On an EVM chain or on Solana."><input name="address" required {...VERBATIM} /></Field>
    </Adder>
  );
  return (
    <Section title="Saved addresses" action={adder}>
      <ul class="list">
        <Toggle name="saved_addresses_only" title="Saved addresses only" about="The agent can pay no other address." policy={policy} page={page} />
        {Object.entries(policy.addresses).map(([name, address]) => (
          <Row key={name} title={<><Spelled text={name} /><code class="muted wallet-saved"><Spelled text={address} exact /></code></>}>
            <Remove name={name} onConfirm={() => page.send("POST", `${PATH}/addresses/remove`, { name, address })}>
              Talos will no longer know this address by a name.
            </Remove>
          </Row>
        ))}
      </ul>
    </Section>
  );
}
