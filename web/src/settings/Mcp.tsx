import { useEffect, useState } from "preact/hooks";
import type { ServerRow, ServersPage } from "../protocol";
import { count } from "../text/words";
import { request } from "../transport";
import { Button, Field, Problem } from "../ui";
import { useChore } from "./chore";
import { Adder, FormDialog, Outcome, Remove, Row, Rows, Section, usePage, VERBATIM } from "./parts";

const PATH = "/api/settings/mcp";
const pathOf = (name: string) => `${PATH}/${encodeURIComponent(name)}`;
const STATES: Record<string, [string, string]> = {
  ready: ["good", "Ready"], connecting: ["", "Trying…"], disabled: ["", "Off"], failed: ["bad", "Failed"], "needs-login": ["warn", "Needs a sign-in"],
};

export function Mcp() {
  const page = usePage<ServersPage>(PATH);
  const [tried, setTried] = useState<ServersPage>();
  const [signingIn, setSigningIn] = useState("");
  // The list shows at once. Starting each server to ask for its tools takes longer.
  useEffect(() => {
    let wanted = true;
    setTried(undefined);
    if (page.data?.servers.length) page.attempt(() => request<ServersPage>("GET", `${PATH}?try=1`).then((found) => wanted && setTried(found)));
    return () => void (wanted = false);
  }, [page.data]);
  const data = tried ?? page.data;
  const tokens = data?.servers.reduce((sum, one) => sum + one.tokens, 0) ?? 0;
  const adder = (
    <Adder label="Add a server" action="Add" onSubmit={(value) => page.send("POST", PATH, { name: value("name"), target: value("target"), pairs: value("pairs") })}>
      <Field label="Name">
        <input name="name" placeholder="github" required autofocus {...VERBATIM} />
      </Field>
      <Field label="Command, address or JSON" hint="A command runs with all your rights, as soon as you add it.">
        <textarea name="target" rows={2} placeholder="npx -y some-server" required {...VERBATIM} />
      </Field>
      <Field label="Variables or headers" hint="One a line: KEY=VALUE for a command, Name: value for an address. They are not shown again.">
        <textarea name="pairs" rows={2} {...VERBATIM} />
      </Field>
    </Adder>
  );
  return (
    <>
      {data && (
        <Section title="Servers" action={adder}>
          <Problem text={data.problem} />
          <Rows empty="No MCP server is set up.">
            {data.servers.map((one) => (
              <Row key={one.name} title={one.name} badge={STATES[one.state]} lines={linesOf(one)} warning={one.state === "failed" ? `It ${one.problem}` : ""}>
                {one.state === "needs-login" && <Button aria-label={`Sign in to ${one.name}`} onClick={() => setSigningIn(one.name)}>Sign in</Button>}
                {one.state === "failed" && <Button aria-label={`Try again: ${one.name}`} onClick={() => page.tell("")}>Try again</Button>}
                {one.state === "ready" && one.remote && (
                  <Button kind="quiet" aria-label={`Sign out of ${one.name}`} onClick={() => page.change("DELETE", `${pathOf(one.name)}/sign-in`)}>Sign out</Button>
                )}
                {one.own && <Remove name={one.name} onConfirm={() => page.send("DELETE", pathOf(one.name))}>Its entry is removed, with any keys in it and its sign-in.</Remove>}
              </Row>
            ))}
          </Rows>
          {tokens > 0 && (
            <p class="muted small">
              Together about {count(tokens, "token")}, of a budget of {data.budget.toLocaleString("en")}.{" "}
              {tokens > data.budget ? "That is over it, so the model loads these tools on demand." : "They go with each request."}
            </p>
          )}
        </Section>
      )}
      {signingIn && <SignIn name={signingIn} onClose={() => setSigningIn("")} onDone={page.tell} />}
      <Outcome page={page} />
    </>
  );
}

function linesOf({ own, target, state, tools, tokens }: ServerRow) {
  const cost = state === "ready" ? ` · ${count(tools.length, "tool")} · about ${count(tokens, "token")}` : "";
  return [(own ? target : "From a plugin") + cost, tools.slice(0, 12).join(", ") + (tools.length > 12 ? ` and ${tools.length - 12} more` : "")];
}

function SignIn({ name, onClose, onDone }: { name: string; onClose: () => void; onDone: (text: string) => Promise<void> }) {
  const { run, progress } = useChore();
  return (
    <FormDialog title={`Sign in to ${name}`} action="Open the browser" doing="Waiting…" onClose={onClose} onSubmit={() => run(`${pathOf(name)}/sign-in`).then(onDone)}>
      <p>You sign in on the server's own page, in a browser on this computer.</p>
      {progress}
    </FormDialog>
  );
}
