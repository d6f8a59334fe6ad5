import { useState } from "preact/hooks";
import { BridgeTrouble, useBridge } from "../code/bridge";
import { request } from "../transport";
import { Field } from "../ui";
import { Form, Row, Section, type Values, VERBATIM, Waiting } from "./parts";

export function Phone() {
  const [tries, setTries] = useState(0);
  const bridge = useBridge(tries);
  const { status, problem } = bridge;
  const send = (what: string, body: object) =>
    request("POST", `/api/phone/${what}`, body).finally(() => setTries((before) => before + 1));
  const connect = (value: Values) => send("connect", { address: value("address") });
  const pair = (value: Values) => send("pair", { code: value("code"), address: value("address") });
  return (
    <>
      <div role="status">
        {!status && problem === undefined && <Waiting text="Checking the phone…" />}
        {status?.state === "ready" && (
          <ul class="list">
            <Row title={status.device} badge={["good", "Connected"]} lines={[`Sessions work in ${status.workspace}`]}>
              <a class="button" href="#/code">Open Code</a>
            </Row>
          </ul>
        )}
      </div>
      <BridgeTrouble bridge={bridge} linked={false} />
      <Section title="Reconnect">
        <p class="muted small">Android turns wireless debugging off when the phone restarts or leaves the Wi-Fi. Turn it on again, then reconnect. You need not pair again.</p>
        <Form action="Reconnect" doing="Looking for the phone…" onSubmit={connect}>
          <Field label="Address" hint={`“IP address & Port” under Wireless debugging. Leave it empty, and Talos looks for it.`}>
            <input name="address" placeholder="Optional" {...VERBATIM} />
          </Field>
        </Form>
      </Section>
      <Section title="Pair, the first time">
        <ol class="phone-steps">
          <li>Join a Wi-Fi network. You need Android 11 or later.</li>
          <li>In Android's settings, open <b>About phone</b> and tap <b>Build number</b> seven times.</li>
          <li>Open <b>System → Developer options → Wireless debugging</b>, and turn it on.</li>
          <li>Put Android's settings and Talos side by side in split screen. The code is good only while it shows.</li>
          <li>Tap <b>Pair device with pairing code</b>, and type the code here.</li>
        </ol>
        <Form action="Pair" doing="Pairing…" onSubmit={pair}>
          <Field label="Pairing code">
            <input name="code" inputMode="numeric" placeholder="Six digits" required {...VERBATIM} />
          </Field>
          <Field label="Pairing address" hint={"It is shown under the code. The port alone will do. Give it if Talos cannot find it."}>
            <input name="address" placeholder="Optional" {...VERBATIM} />
          </Field>
        </Form>
      </Section>
    </>
  );
}
