import { useState } from "preact/hooks";
import type { Chore } from "../protocol";
import { Outside } from "../text/Outside";
import { request } from "../transport";
import { useGone } from "../ui";

/** Follows a download or a sign-in to its end, and stops it if the component goes first. */
export function useChore() {
  const [chore, setChore] = useState<Chore>();
  const gone = useGone();
  async function run(path: string, body: unknown = {}): Promise<string> {
    let now = await request<Chore>("POST", path, body);
    try {
      while (!now.error && typeof now.result !== "string") {
        setChore(now);
        await new Promise((wake) => setTimeout(wake, 300));
        now = await request<Chore>(gone() ? "DELETE" : "GET", `/api/settings/chores/${now.id}`);
      }
    } finally {
      setChore(undefined);
    }
    if (now.error || gone()) throw new Error(now.error ?? "Stopped.");
    return now.result ?? "";
  }
  const progress = chore?.text && (
    <div class="settings-chore small">
      <p role="status">
        {chore.text} <Outside href={chore.address}>Open the sign-in page</Outside>
      </p>
      {!!chore.total && <progress aria-label="Download" value={chore.done ?? 0} max={chore.total} />}
    </div>
  );
  return { run, progress };
}
