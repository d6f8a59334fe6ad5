// How the window of `talos gui --keep` gets into each new server. See _window/access.py for the other side.
import type { Greeting, LastingSecret } from "./protocol";
import { Watched } from "./watched";

export const isLasting = !!document.querySelector("link[rel=manifest]");
export const AWAY = {
  down: "Talos is not running. Start it with `talos gui --keep`, in Termux on a phone. This page reconnects by itself.",
  stranger:
    "What answers here is not the Talos that this app knows. Run `talos gui --keep`, and open the address that it prints.",
};
const PATIENCE_MS = 5000;

const bytes = (text: string) => new TextEncoder().encode(text);
const hex = (data: Uint8Array) => [...data].map((byte) => byte.toString(16).padStart(2, "0")).join("");
const sign = async (key: CryptoKey, text: string) =>
  hex(new Uint8Array(await crypto.subtle.sign("HMAC", key, bytes(text))));

const outcome = <T>(request: IDBRequest<T>) =>
  new Promise<T>((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

async function stored<T>(use: (store: IDBObjectStore) => IDBRequest<T>): Promise<T> {
  const opening = indexedDB.open("talos");
  opening.onupgradeneeded = () => opening.result.createObjectStore("keys");
  const database = await outcome(opening);
  return outcome(use(database.transaction("keys", "readwrite").objectStore("keys"))).finally(() => database.close());
}

/** Rejects if nothing answers. Gives nothing if the answer is of no use. */
async function ask<T>(path: string): Promise<T | undefined> {
  const response = await fetch(path, { signal: AbortSignal.timeout(PATIENCE_MS) });
  return response.ok ? response.json().catch(() => undefined) : undefined;
}

class Entrance extends Watched {
  away: keyof typeof AWAY | "" = "";
  private key?: CryptoKey;
  private entering?: Promise<string>;
  private invitation = new URLSearchParams(location.search).get("secret");

  /** The secret of the server that runs now. */
  secret(): Promise<string> {
    return (this.entering ??= this.enter()
      .catch(() => null)
      .then((secret) => {
        const away = secret ? "" : secret === null ? "down" : "stranger";
        if (away !== this.away) {
          this.away = away;
          this.changed();
        }
        if (!away) return secret!;
        this.lost();
        throw new Error(AWAY[away]);
      }));
  }

  /** Whatever has the port next must prove itself before it is sent anything. */
  lost(): void {
    this.entering = undefined;
  }

  private async enter(): Promise<string> {
    if (this.invitation) await this.accept(this.invitation);
    this.key ??= await stored<CryptoKey | undefined>((store) => store.get("key")).catch(() => undefined);
    const challenge = hex(crypto.getRandomValues(new Uint8Array(16)));
    const greeting = await ask<Greeting>(`/hello?challenge=${challenge}`);
    if (!this.key || !greeting || greeting.proof !== (await sign(this.key, `server ${greeting.run} ${challenge}`)))
      return "";
    return sign(this.key, `window ${greeting.run}`);
  }

  /** The printed address is traded for the lasting secret, as a key that scripts can use but not read. */
  private async accept(invitation: string): Promise<void> {
    const given = await ask<LastingSecret>(`/api/lasting?secret=${encodeURIComponent(invitation)}`);
    if (given?.secret) {
      const kind = { name: "HMAC", hash: "SHA-256" };
      this.key = await crypto.subtle.importKey("raw", bytes(given.secret), kind, false, ["sign"]);
      await stored((store) => store.put(this.key, "key")).catch(() => {}); // It then lasts as long as the page.
    }
    this.invitation = null;
    history.replaceState(null, "", `/${location.hash}`);
  }
}

export const entrance = new Entrance();

interface TrustedTypes {
  createPolicy(name: string, rules: { createScriptURL(): string }): { createScriptURL(text: string): string };
}

export function keepForLater(): void {
  const rules = { createScriptURL: () => "/worker.js" };
  const policy = (window as { trustedTypes?: TrustedTypes }).trustedTypes?.createPolicy("worker", rules) ?? rules;
  navigator.serviceWorker?.register(policy.createScriptURL("")).catch(() => {});
}
