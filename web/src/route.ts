// Routes live in the hash: `#/` for a new session, `#/session/ID`, and `#/settings/...`.
// For the phone they are `#/code` for the list, `#/code/new` and `#/code/ID`.
import { useEffect, useLayoutEffect, useState } from "preact/hooks";

const current = () => location.hash.replace(/^#\/?/, "").split("/").filter(Boolean);

/** The parts of the hash, such as `["settings", "rules"]`. */
export function useRoute(): string[] {
  const [parts, setParts] = useState(current);
  useLayoutEffect(() => {
    const changed = () => setParts(current());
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
  dispatchEvent(new Event("hashchange")); // The browser's own comes later, and keys would go to the old page until then.
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = title ? `${title} · Talos` : "Talos";
  }, [title]);
}
