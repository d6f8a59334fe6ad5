// Turns a session's news into what the transcript shows.
import type * as p from "../protocol";
import { count, lastPart } from "../text/words";

export interface Step {
  started?: p.CallStarted;
  ended?: p.CallEnded;
  card?: p.CardRaised;
  leave?: string; // How the user answered it.
  open?: boolean; // Set once the user has chosen.
}

interface Helping {
  kind: "helper";
  started: p.HelperStarted;
  task: string;
  steps: Step[];
  told: string[];
  ended?: p.RunEnded;
}

type Content =
  | { kind: "user"; text: string; pictures?: p.Picture[]; files?: string[]; prompt?: number } // Words in mid-run have no number.
  | { kind: "reply"; text: string; reasoning: string }
  | { kind: "steps"; steps: Step[] }
  | { kind: "asked"; question: string; answer: string }
  | { kind: "ran"; command: string; output: string }
  | { kind: "told"; command: string; told: p.Told }
  | { kind: "note"; text: string; tone?: "warn" }
  | { kind: "paid"; event: p.Paid }
  | { kind: "compacted"; event: p.Compacted }
  | { kind: "report"; report: p.Reported; changed: boolean }
  | Helping;
export type Item = Content & { version: number; open?: boolean };
export type ItemOf<Kind> = Extract<Item, { kind: Kind }>;

const SHOWN_OTHERWISE = ["todo", "ask_user", "helper"];
const WORKFLOW_BEGINS = /^Workflow \S+ (starts|goes on)/; // The one notice that is no warning.
const LEAVES = { once: "Allowed once", always: "Always allowed", deny: "Denied" };
const keyOf = (event: { helper?: number; call?: string }) => `${event.helper ?? 0} ${event.call}`;

export class Timeline {
  items: Item[] = [];
  first = 0; // The place of `items[0]`. Earlier pages make it negative, so that no item's place ever changes.
  lastReport?: ItemOf<"report">;
  private readonly running = new Map<string, [Item, Step]>();
  private readonly helpers = new Map<number, ItemOf<"helper">>();
  private readonly cards = new Map<string, p.CardRaised>();
  private readonly unshown = new Map<string, Step>(); // What is known of a call before it shows.
  private readonly payments = new Map<string, ItemOf<"paid">>();
  private changedFiles = false;

  /** `prompts` is how many came before these. */
  constructor(private prompts = 0) {}

  get end(): number {
    return this.first + this.items.length;
  }

  prepend(page: p.Page): void {
    const earlier = new Timeline(page.prompts);
    page.news.forEach((news) => earlier.take(news));
    this.items = [...earlier.items, ...this.items];
    this.first -= earlier.items.length;
  }

  add<Kind extends Content>(content: Kind): Kind & Item {
    const item = { ...content, version: 0 } as Kind & Item;
    this.items.push(item);
    return item;
  }

  take(news: p.News): unknown {
    switch (news.type) {
      case "run_started":
        this.lastReport = undefined;
        return this.add({ kind: "user", text: news.prompt, pictures: news.pictures, prompt: ++this.prompts });
      case "steered":
        return this.add({ kind: "user", text: news.text });
      case "noted":
        return this.attached(/^The user attached (.*):$/m.exec(news.text.split("\n", 1)[0]!)?.[1]);
      case "workflow_logged":
        return this.add({ kind: "note", text: news.text });
      case "replied": {
        const { text = "", reasoning = "", calls } = news.reply;
        // Thinking alone does not break up a run of calls.
        return (text.trim() || (reasoning && !calls?.length)) && this.add({ kind: "reply", text, reasoning });
      }
      case "call_started":
      case "call_ended":
        return this.call(news);
      case "card_raised":
        if (!news.options) this.unshown.set(keyOf(news), { card: news });
        return this.cards.set(news.card ?? "", news);
      case "card_answered":
        return this.answered(news);
      case "helper_started":
        return this.helpers.set(
          news.number,
          this.add({ kind: "helper", started: news, task: "", steps: [], told: [] }),
        );
      case "helped":
        return this.helped(news.event, this.helpers.get(news.helper ?? 0));
      case "reviewed":
        return news.findings?.forEach((finding) =>
          this.add({ kind: "note", text: `Found by ${finding}`, tone: "warn" }),
        );
      case "paid":
        return this.paid(news);
      case "user_ran":
        return this.add({ kind: "ran", command: news.command, output: news.output });
      case "compacted":
        return news.helper || this.add({ kind: "compacted", event: news });
      case "notice":
        if (WORKFLOW_BEGINS.test(news.text)) return this.add({ kind: "note", text: news.text });
        return news.lasting || this.add({ kind: "note", text: news.text, tone: "warn" });
      case "undo_started":
        return this.undone(news);
      case "run_ended":
        this.changedFiles = !!news.net?.files?.length;
        this.unshown.clear();
        return this.running.clear();
      case "reported":
        return (this.lastReport = this.add({ kind: "report", report: news, changed: this.changedFiles }));
    }
  }

  private attached(name?: string): void {
    const prompt = this.items.at(-1);
    if (!name || prompt?.kind !== "user") return;
    prompt.files = [...(prompt.files ?? []), name];
    prompt.version++;
  }

  private call(event: p.CallStarted | p.CallEnded, helper?: ItemOf<"helper">): void {
    const key = keyOf(event);
    const known = this.running.get(key);
    const before = this.unshown.get(key);
    this.unshown.delete(key);
    if (SHOWN_OTHERWISE.includes(event.tool)) {
      if (event.type === "call_started") return void this.unshown.set(key, { ...before, started: event });
      if (event.outcome === "ok" || event.outcome === "interrupted") return;
    }
    const last = this.items.at(-1);
    const holder = helper ?? (last?.kind === "steps" ? last : undefined);
    const [item, step]: [Item, Step] = known ?? [holder ?? this.add({ kind: "steps", steps: [] }), {}];
    if (!known && "steps" in item) item.steps.push(step);
    Object.assign(step, before);
    item.version++;
    if (event.type === "call_started") {
      // A payment has a line of its own, and what its card said was left is soon out of date.
      const pays = step.started && event.effects?.some(({ kind }) => kind === "pay");
      step.started = pays ? { ...event, words: step.started!.words } : event;
      this.running.set(key, [item, step]);
    } else {
      step.ended = event;
      this.running.delete(key);
    }
  }

  private answered({ card: id, choice, text }: p.CardAnswered): void {
    const card = this.cards.get(id);
    this.cards.delete(id);
    if (card?.options) this.add({ kind: "asked", question: card.words, answer: text || "No answer" });
    else if (card && choice !== "withdrawn") {
      this.unshown.set(keyOf(card), { card, leave: LEAVES[choice] });
    }
  }

  private paid(event: p.Paid): void {
    const item = this.payments.get(event.payment) ?? this.add({ kind: "paid", event });
    this.payments.set(event.payment, Object.assign(item, { event, version: item.version + 1 }));
  }

  private helped(event: p.Event, helper?: ItemOf<"helper">): void {
    if (event.type === "paid") return this.paid(event); // Money is never folded away.
    if (!helper) return;
    if (event.type === "run_started") helper.task = event.prompt;
    else if (event.type === "steered") helper.told.push(event.text);
    else if (event.type === "run_ended") helper.ended = event;
    else if (event.type === "call_started" || event.type === "call_ended") this.call(event, helper);
    helper.version++;
  }

  private undone({ net, redo }: p.UndoStarted): void {
    const files = net.files ?? [];
    const what = files.length === 1 ? lastPart(files[0]!.path) : count(files.length, "file");
    this.lastReport = undefined;
    this.add({ kind: "note", text: redo ? `Applied the changes to ${what}.` : `Undid the changes to ${what}.` });
  }
}
