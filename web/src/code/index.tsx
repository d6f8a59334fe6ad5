// Code: the sessions that work on the phone.
import "./code.css";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { useTitle } from "../route";
import { SessionList } from "../sessions/list";
import { Sessions } from "../sessions/Sessions";
import { Spelled } from "../text/Spelled";
import { Icon } from "../ui";
import { BridgeTrouble, useBridge } from "./bridge";

export function Code({ menu }: { menu: ComponentChildren }) {
  const [list] = useState(() => new SessionList("phone"));
  const bridge = useBridge();
  const { status, problem } = bridge;
  useTitle("Code");
  return (
    <>
      <header class="top">
        {menu}
        <div class="grow">
          <h1>Code</h1>
          <p class="clip muted small" role="status">
            {status?.state === "ready" && <Spelled text={`Connected · ${status.workspace}`} />}
            {!status && problem === undefined && "Checking the phone…"}
          </p>
        </div>
        <a class="button primary" href="#/code/new">
          <Icon name="plus" />
          New session
        </a>
      </header>
      <div class="page">
        <div class="column code-list">
          <BridgeTrouble bridge={bridge} />
          <Sessions list={list} session="" none="No sessions yet. They run commands and change files on the phone." />
        </div>
      </div>
    </>
  );
}
