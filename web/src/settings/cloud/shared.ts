import { useEffect, useRef } from "preact/hooks";

export const PATH = "/api/settings/cloud";
export const pathOf = (part: string, id: string) => `${PATH}/${part}?id=${encodeURIComponent(id)}`;
/** No other id goes into a command, which will be pasted into a shell. */
export const isWord = (id: string) => /^\w[\w-]*$/.test(id);

/** One turn at a time, however slow the server, and none while the window is out of sight. `work` must not throw. */
export function useRepeated(work: () => Promise<unknown>, ms: number, first = ms) {
  const newest = useRef(work);
  newest.current = work;
  useEffect(() => {
    let gone = false;
    let timer = setTimeout(turn, first);
    async function turn() {
      if (!document.hidden) await newest.current();
      if (!gone) timer = setTimeout(turn, ms);
    }
    return () => {
      gone = true;
      clearTimeout(timer);
    };
  }, []);
}
