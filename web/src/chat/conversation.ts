// The open session: what is known of it, and what can be asked of it.
import type * as p from "../protocol";
import { go, routeTo } from "../route";
import { messageOf, request } from "../transport";
import { Watched } from "../watched";
import { Draft } from "./draft";
import { Link } from "./link";
import { Timeline } from "./timeline";

const FRAME_MS = 30;

export class Conversation extends Watched {
  readonly link = new Link(this);
  readonly draft: Draft;
  timeline = new Timeline();
  glance?: p.Glance;
  wishes: { cwd?: string; model?: string; mode?: p.Mode } = {}; // Until there is a session.
  commands: Record<string, string> = {};
  cards: p.CardRaised[] = [];
  streamed = { text: "", reasoning: "" };
  activity = "";
  began = 0;
  browsed = false;
  earlier = 0;
  problem = "";
  announcement = ""; // For a screen reader.
  ending = ""; // Likewise. It comes right after the reply, which it must not cut off.
  turns = 0; // Goes up with each thing that the user sends, to bring the end into view.
  onStarted?: () => void;
  private seq = 0;
  private asking = false;
  private loading = false;
  private frame?: number;
  private readonly browserWatchers = new Set<(frame: p.BrowserFrame) => void>();

  constructor(
    public session: string,
    public on: p.Listed["on"],
  ) {
    super();
    this.draft = Draft.of(session);
    if (session) this.link.open();
  }

  get busy(): boolean {
    return this.glance?.busy ?? false;
  }

  get missing(): boolean {
    return !!this.session && this.link.state === "ended" && this.problem.startsWith("Session not found");
  }

  query(returning: boolean): string {
    if (this.session) return `session=${encodeURIComponent(this.session)}&since=${this.seq}`;
    return returning ? "" : new URLSearchParams({ ...this.wishes, on: this.on }).toString();
  }

  linkChanged(): void {
    this.changed();
  }

  wish(wishes: Conversation["wishes"]): void {
    this.wishes = { ...this.wishes, ...wishes };
    this.changed();
  }

  complain(problem: string): void {
    this.problem = problem;
    this.changed();
  }

  readonly send = (command: p.Command) => this.link.send(command);

  readonly watchBrowser = (watcher: (frame: p.BrowserFrame) => void) => {
    this.browserWatchers.add(watcher);
    return () => void this.browserWatchers.delete(watcher);
  };

  /** Gives null if it failed, and the user has been told why. */
  async ask(command: p.Command): Promise<p.Told | null> {
    this.complain("");
    const told = await this.link.send(command);
    if (!told.failure) return told;
    if (!this.session) this.link.close("unopened"); // The next try may have other wishes.
    this.complain(told.text ?? "That failed.");
    return null;
  }

  /** `quietly` is for a button whose effect shows by itself. */
  async slash(text: string, quietly = false): Promise<boolean> {
    const told = await this.ask({ type: "slash", text });
    if (!told) return false;
    // A compaction has an entry of its own.
    if (told.text && !quietly && !told.text.startsWith("Compacted from")) {
      this.timeline.add({ kind: "told", command: text, told });
      this.announcement = told.diff ? "The changes are shown." : told.text;
      this.turns++;
    }
    if (told.draft) this.draft.insert({ text: told.draft });
    if (typeof told.session === "string") go(routeTo(told.session, this.on));
    this.changed();
    return true;
  }

  /** Sends the draft as what it is. During a run, `later` queues it. */
  submit(later = false): void {
    const { text, files } = this.draft;
    const isSlash = /^\/[\w:-]+(\s|$)/.test(text.trim());
    const isShell = /^!\s*\S/.test(text.trim());
    if (!text.trim() && !files.length) return;
    if (this.busy && files.length && !isSlash) {
      return this.complain("Files can only go with a new prompt. Wait for the run to end, or stop it.");
    }
    this.turns++;
    void this.draft.hand(!isSlash && !isShell, async (text, files) => {
      if (isSlash) return this.slash(text);
      if (isShell) return !!(await this.ask({ type: "shell", command: text.slice(1).trim() }));
      if (this.busy) return !!(await this.ask({ type: later ? "queue" : "steer", text }));
      return !!(await this.ask({ type: "prompt", text: text || "See what I attached.", files }));
    });
  }

  async loadEarlier(): Promise<void> {
    if (this.loading || !this.earlier) return;
    const timeline = this.timeline;
    this.loading = true;
    try {
      const page = await request<p.Page>("GET", `/api/sessions/${this.session}/page?before=${this.earlier}`);
      if (timeline === this.timeline) {
        timeline.prepend(page);
        this.earlier = page.earlier;
      }
      this.changed();
    } catch (error) {
      if (this.problem !== messageOf(error)) this.complain(messageOf(error));
    } finally {
      this.loading = false;
    }
  }

  take(message: p.News | p.Page): void {
    switch (message.type) {
      case "browserframe":
        return this.browserWatchers.forEach((watcher) => watcher(message));
      case "delta":
        this.stream(message);
        break;
      case "page":
        this.turnTo(message);
        break;
      case "glance":
        this.see(message);
        break;
      case "told":
        if (message.failure) this.problem = message.text ?? "";
        break;
      default:
        this.follow(message);
        this.announcement = announced(message) || this.announcement;
        if (message.type === "run_started") this.announcement = this.ending = "";
        if (message.type === "reported")
          this.ending = `${message.error ?? "Talos has finished."} ${message.rows?.Checked ?? ""}`;
    }
    this.frame ??= setTimeout(
      () => {
        this.frame = undefined;
        this.changed();
      },
      message.type === "delta" ? FRAME_MS : 0,
    );
  }

  private turnTo(page: p.Page): void {
    if (page.reset) [this.timeline, this.earlier] = [new Timeline(page.prompts), page.earlier];
    this.stream({ type: "delta", kind: "restart" }); // A reply under way is sent again from its start.
    page.news.forEach((news) => this.follow(news));
    [this.cards, this.seq, this.browsed] = [page.cards, page.seq, page.browsed];
  }

  private see(glance: p.Glance): void {
    this.glance = glance;
    this.on = glance.on ?? "";
    this.commands = glance.commands ?? this.commands;
    if (!this.session) {
      this.draft.moveTo((this.session = glance.session));
      this.onStarted?.();
    }
  }

  private stream({ kind, text = "" }: p.Delta): void {
    if (kind === "restart") this.streamed = { text: "", reasoning: "" };
    else if (this.asking) this.streamed[kind] += text;
  }

  private follow(news: p.News): void {
    this.timeline.take(news);
    if ("seq" in news) this.seq = Math.max(this.seq, news.seq ?? 0);
    const event = news.type === "helped" ? news.event : news;
    if (event.type === "call_started" && event.tool === "browser") this.browsed = true;
    if (news.type === "requested" || news.type === "replied" || news.type === "run_ended") {
      this.stream({ type: "delta", kind: "restart" });
      this.asking = news.type === "requested";
      this.activity = this.asking ? "Thinking" : "";
    }
    if (news.type === "run_started") this.began = news.at ?? 0;
    if (news.type === "command_started" && !news.helper) this.activity ||= `Running ${news.command}`;
    if (news.type === "workflow_started") this.activity = "Running the workflow";
    if (news.type === "card_raised") this.cards = [...this.cards, news];
    if (news.type === "card_answered") this.cards = this.cards.filter((card) => card.card !== news.card);
    if (news.type === "run_ended") [this.cards, this.began] = [[], 0];
  }
}

function announced(news: p.News): string {
  if (news.type === "replied") return news.reply.text?.slice(0, 1000) ?? "";
  if (news.type === "card_raised")
    return `Talos needs your answer: ${news.words}. Press Control and the period key to go there.`;
  return news.type === "notice" && !news.lasting ? news.text : "";
}
