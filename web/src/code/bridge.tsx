// Whether commands can reach the phone, and the way out if they cannot.
import { useEffect, useState } from "preact/hooks";
import { entrance } from "../lasting";
import type { PhonePage, PhoneStatus } from "../protocol";
import { Sentence } from "../text/Spelled";
import { messageOf, request } from "../transport";
import { Icon, Problem } from "../ui";

const RECHECK_MS = { ready: 15_000, otherwise: 3000 };

interface Bridge {
  status?: PhoneStatus;
  problem?: string; // Why Talos could not look.
}

/** Checks at once, whenever `occasion` changes or the app comes back to the front, and now and then. */
export function useBridge(occasion?: unknown): Bridge {
  const [bridge, setBridge] = useState<Bridge>({});
  useEffect(() => {
    let [timer, turn] = [0, 0];
    async function check() {
      clearTimeout(timer);
      if (document.hidden) return;
      const mine = ++turn;
      const found: Bridge = await request<PhonePage>("GET", "/api/phone").catch((error) => ({
        problem: entrance.away ? "" : messageOf(error),
      }));
      if (mine !== turn) return;
      setBridge(found);
      timer = setTimeout(check, RECHECK_MS[found.status?.state === "ready" ? "ready" : "otherwise"]);
    }
    void check();
    document.addEventListener("visibilitychange", check);
    return () => {
      turn++;
      clearTimeout(timer);
      document.removeEventListener("visibilitychange", check);
    };
  }, [occasion]);
  return bridge;
}

export function BridgeTrouble({ bridge: { status, problem }, linked = true }: { bridge: Bridge; linked?: boolean }) {
  if (!status || status.state === "ready") return <Problem text={problem} />;
  // The whole error starts with the message and the way out, a sentence each.
  const cause = status.detail?.split(". ").slice(2).join(". ");
  return (
    <div class="bridge-trouble" role="alert">
      <p class="row">
        <Icon name="warning" />
        <b>{status.message}</b>
      </p>
      <p>
        <Sentence text={status.way_out ?? ""} />
      </p>
      {cause && (
        <p class="muted small">
          <Sentence text={cause} />
        </p>
      )}
      {linked && (
        <a class="button" href="#/settings/phone">
          Open Phone control
        </a>
      )}
    </div>
  );
}
