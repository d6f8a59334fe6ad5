// What the window of `talos gui --keep` shows while it has no server.
import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { AWAY, entrance } from "./lasting";
import { Sentence } from "./text/Spelled";
import { useWatched } from "./watched";

const RETRY_MS = 1000;

export function Away() {
  useWatched(entrance);
  return (
    <div role="status" class="away">
      {entrance.away && (
        <p class="banner">
          <span class="spinner" />
          <span>
            <Sentence text={AWAY[entrance.away]} />
          </span>
        </p>
      )}
    </div>
  );
}

/** Holds the app back until it has met the server once. */
export function OnceEntered({ children }: { children: ComponentChildren }) {
  const [entered, setEntered] = useState(false);
  useWatched(entrance);
  useEffect(() => {
    const knock = () => void (document.hidden || entrance.secret().then(() => setEntered(true), () => {}));
    const timer = setInterval(knock, RETRY_MS);
    knock();
    return () => clearInterval(timer);
  }, []);
  if (entered) return <>{children}</>;
  return (
    <main class="vacant">
      {entrance.away && <h1>Talos</h1>}
      <Away />
    </main>
  );
}
