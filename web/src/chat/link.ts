// One session's socket, which comes back by itself.
import type { Command, News, Page, Told } from "../protocol";
import { socket, type Socket } from "../transport";

type LinkState = "unopened" | "opening" | "open" | "dropped" | "ended";
const DO_NOT_RETURN = 4000;
const LONGEST_PAUSE_MS = 3000;

interface Owner {
  /** Where to connect now. Empty if there is nothing to come back to. */
  query(returning: boolean): string;
  take(message: News | Page): void;
  linkChanged(): void;
}

const failed = (text: string): Told => ({ type: "told", text, failure: 1 });

export class Link {
  state: LinkState = "unopened";
  private socket?: Socket;
  private readonly unanswered = new Map<number, (told: Told) => void>();
  private unsent: string[] = [];
  private numbers = 0;
  private failures = 0;
  private leaving = false;
  private retry?: number;
  private watch?: Command;

  constructor(private readonly owner: Owner) {}

  open(): void {
    clearTimeout(this.retry);
    const opened = (this.socket = socket(`/api/link?${this.owner.query(false)}`));
    if (this.state !== "dropped") this.become("opening");
    opened.onopen = () => {
      const returned = this.state === "dropped";
      this.failures = 0;
      this.become("open");
      this.unsent.splice(0).forEach((text) => opened.send(text));
      if (returned && this.watch) void this.send(this.watch);
    };
    opened.onmessage = (text) => {
      const message = JSON.parse(text) as News | Page;
      if (message.type !== "told" || !message.number) return this.owner.take(message);
      this.unanswered.get(message.number)?.(message);
      this.unanswered.delete(message.number);
      if (this.leaving) this.closeWhenAnswered();
    };
    opened.onclose = (code) => this.lost(code);
  }

  /** Nothing is ever sent twice, or kept back for later: the user may no longer mean it by then. */
  send(command: Command): Promise<Told> {
    if (command.type === "browserwatch") this.watch = command;
    if (this.state === "dropped" || this.state === "ended") {
      return Promise.resolve(failed("That was not sent, since Talos is not connected."));
    }
    if (this.state === "unopened") this.open();
    const text = JSON.stringify({ number: ++this.numbers, command });
    if (this.state === "open") this.socket?.send(text);
    else this.unsent.push(text);
    return new Promise((resolve) => this.unanswered.set(this.numbers, resolve));
  }

  /** A prompt that was sent just before the user went elsewhere still gets its answer. */
  closeWhenAnswered(): void {
    this.leaving = true;
    if (!this.unanswered.size) this.close();
  }

  close(state: LinkState = "ended"): void {
    clearTimeout(this.retry);
    if (this.socket) {
      this.socket.onopen = this.socket.onmessage = this.socket.onclose = undefined;
      this.socket.close();
    }
    const told = failed(
      this.state === "open"
        ? "The connection dropped before Talos answered. See whether that arrived before you send it again."
        : "That was not sent. Check that `talos gui` still runs, and that the folder exists.",
    );
    this.unanswered.forEach((resolve) => resolve(told));
    this.unanswered.clear();
    this.unsent = [];
    this.become(state);
  }

  private lost(code: number): void {
    this.socket = undefined;
    if (!this.owner.query(true)) return this.close("unopened");
    if (code === DO_NOT_RETURN || this.leaving) return this.close();
    this.close("dropped");
    this.retry = setTimeout(() => this.open(), Math.min(200 * 2 ** this.failures++, LONGEST_PAUSE_MS));
  }

  private become(state: LinkState): void {
    this.state = state;
    this.owner.linkChanged();
  }
}
