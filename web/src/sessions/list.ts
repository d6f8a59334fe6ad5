import type { Listed } from "../protocol";
import { messageOf, request } from "../transport";
import { Watched } from "../watched";

const AT_FIRST = 50;

export class SessionList extends Watched {
  rows?: Listed[];
  search = "";
  problem = "";
  readonly known = new Map<string, Listed>(); // Also those that a search leaves out.
  private limit = AT_FIRST;
  private asked = 0;
  private shown = 0;

  /** With `on`, only the sessions that work there. */
  constructor(readonly on = "") {
    super();
  }

  get hasMore(): boolean {
    return this.rows?.length === this.limit;
  }

  get folders(): string[] {
    return [...new Set([...this.known.values()].map((row) => (row.on ? "" : row.cwd)).filter(Boolean))];
  }

  find(search: string): void {
    [this.search, this.limit] = [search, AT_FIRST];
    this.changed();
    setTimeout(() => this.search === search && this.refresh(), 120);
  }

  showMore(): void {
    this.limit *= 2;
    void this.refresh();
  }

  async refresh(): Promise<void> {
    const turn = ++this.asked;
    const before = JSON.stringify([this.rows, this.problem]);
    try {
      const rows = await request<Listed[]>(
        "GET",
        `/api/sessions?on=${this.on}&limit=${this.limit}&search=${encodeURIComponent(this.search)}`,
      );
      if (turn < this.shown) return;
      [this.rows, this.problem, this.shown] = [rows, "", turn];
      rows.forEach((row) => this.known.set(row.id, row));
    } catch (error) {
      this.problem = messageOf(error);
    }
    if (JSON.stringify([this.rows, this.problem]) !== before) this.changed();
  }
}
