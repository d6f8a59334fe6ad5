import { useLayoutEffect, useReducer } from "preact/hooks";

/** State that lives outside the components that show it. */
export class Watched {
  private readonly watchers = new Set<() => void>();

  watch(watcher: () => void): () => void {
    this.watchers.add(watcher);
    return () => void this.watchers.delete(watcher);
  }

  protected changed(): void {
    this.watchers.forEach((watcher) => watcher());
  }
}

export function useRedraw(): () => void {
  return useReducer((turn: number) => turn + 1, 0)[1] as () => void;
}

/** Waits for what was just changed to be in the page. Unlike a timer, it lets no key or click in between. */
export function afterRender(work: () => void): void {
  queueMicrotask(work); // Preact renders in a microtask, which is queued already.
}

export function useWatched(watched: Watched): void {
  const redraw = useRedraw();
  useLayoutEffect(() => watched.watch(redraw), [watched]);
}
