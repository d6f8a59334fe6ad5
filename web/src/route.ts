// Routes live in the hash: `#/` for a new session, `#/session/ID`, and `#/settings/...`.
// For the phone they are `#/code` for the list, `#/code/new` and `#/code/ID`.
import { useEffect, useState } from "preact/hooks";

const current = () => location.hash.replace(/^#\/?/, "").split("/").filter(Boolean);

/** The parts of the hash, such as `["settings", "rules"]`. */
export function useRoute(): string[] {
  const [parts, setParts] = useState(current);
  useEffect(() => {
    const changed = () => setParts(current());
    changed();
    addEventListener("hashchange", changed);
    return () => removeEventListener("hashchange", changed);
  }, []);
  return parts;
}

/** With no session, it is the route to a new one. */
export function routeTo(session: string, on?: string): string {
  if (on) return `/code/${session || "new"}`;
  return session ? `/session/${session}` : "/";
}

export function go(path: string): void {
  location.hash = path;
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = title ? `${title} · Talos` : "Talos";
  }, [title]);
}
