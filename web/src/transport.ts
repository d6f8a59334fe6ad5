// With lasting.ts, the only place that touches the network.
// A host, such as an editor, replaces it by setting `window.talosHost`.
import { entrance, isLasting } from "./lasting";
import type { CardRaised } from "./protocol";

export interface Socket {
  send(text: string): void;
  close(): void;
  // The app sets these as soon as it has the socket.
  onopen?: () => void;
  onmessage?: (text: string) => void;
  onclose?: (code: number) => void;
}

/** Paths start with `/api/`, and hold no secret. */
export interface Transport {
  /** Gives the JSON of the answer. Rejects with an Error whose message is one line for the user. */
  request(method: string, path: string, body?: unknown): Promise<unknown>;
  socket(path: string): Socket;
  /** Gives an address for an `<img>`. */
  picture(path: string): Promise<string>;
}

export interface Insertion {
  text?: string;
  files?: { name: string; data: string }[]; // Base64.
}

export interface Host extends Transport {
  /** Called once, with a function that adds to the composer's draft. */
  onInsert?(insert: (what: Insertion) => void): void;
  /** Called whenever the cards that wait in the open session change. `session` is empty if none is open. */
  cardsWaiting?(session: string, cards: CardRaised[]): void;
  /** With this, a card that writes or deletes files offers "Review in the editor". */
  review?(session: string, card: CardRaised): void;
}

declare global {
  interface Window {
    talosHost?: Host;
  }
}

const UNREACHED = 1006;

async function withSecret(path: string): Promise<string> {
  const address = new URL(path, location.origin);
  const secret = isLasting ? await entrance.secret() : new URLSearchParams(location.search).get("secret");
  address.searchParams.set("secret", secret ?? "");
  return address.href;
}

const direct: Transport = {
  async request(method, path, body) {
    const sent =
      body === undefined ? {} : { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
    const once = async () => fetch(await withSecret(path), { method, ...sent }).catch(() => null);
    let response = await once();
    if (isLasting && (!response || response.status === 401)) {
      entrance.lost();
      await entrance.secret();
      // Talos has been restarted. What may have reached the old server is not done twice.
      if (response || method === "GET") response = await once();
    }
    if (!response) throw new Error("Talos does not answer. If it has stopped, run `talos gui` again.");
    const isJson = response.headers.get("Content-Type")?.startsWith("application/json");
    const value = isJson ? await response.json() : { error: await response.text() };
    if (!response.ok) throw new Error(value.error || response.statusText);
    return value;
  },

  socket(path) {
    let real: WebSocket | undefined;
    const socket: Socket = { send: (text) => real?.send(text), close: () => void made.then(() => real?.close()) };
    if (isLasting) entrance.lost(); // The server may have gone while nothing was asked of it.
    const made = withSecret(path).then(
      (address) => {
        real = new WebSocket(address.replace(/^http/, "ws"));
        real.onopen = () => socket.onopen?.();
        real.onmessage = (event) => socket.onmessage?.(event.data);
        real.onclose = (event) => socket.onclose?.(event.code);
      },
      () => socket.onclose?.(UNREACHED),
    );
    return socket;
  },

  picture: withSecret,
};

export const host: Host = window.talosHost ?? direct;

export const request = <T = unknown>(method: string, path: string, body?: unknown) =>
  host.request(method, path, body) as Promise<T>;
export const socket = (path: string) => host.socket(path);
export const picture = (path: string) => host.picture(path);

export const messageOf = (error: unknown) => (error instanceof Error ? error.message : String(error));
