import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { CloudDiff, CloudLog } from "../../protocol";
import { Diff } from "../../text/Diff";
import { Spelled } from "../../text/Spelled";
import { messageOf, request } from "../../transport";
import { Button, Problem } from "../../ui";
import { save, usePage, Waiting } from "../parts";
import { isWord, pathOf, useRepeated } from "./shared";

const FOLLOW_MS = 1000;
const MOST_CHARACTERS = 200_000;
const AT_END_PX = 40;

export function Log({ id }: { id: string }) {
  const [log, setLog] = useState<CloudLog & { cut: boolean }>();
  const [problem, setProblem] = useState("");
  const box = useRef<HTMLPreElement>(null);
  const following = useRef(true);
  async function more() {
    try {
      const { text, after } = await request<CloudLog>("GET", `${pathOf("log", id)}&after=${log?.after ?? 0}`);
      const whole = (log?.text ?? "") + text;
      if (text || !log) setLog({ text: whole.slice(-MOST_CHARACTERS), after, cut: !!log?.cut || whole.length > MOST_CHARACTERS });
      setProblem("");
    } catch (error) {
      setProblem(messageOf(error));
    }
  }
  useRepeated(more, FOLLOW_MS, 0);
  useLayoutEffect(() => {
    if (following.current) box.current?.scrollTo(0, box.current.scrollHeight);
  }, [log]);
  function onScroll() {
    const { scrollHeight, scrollTop, clientHeight } = box.current!;
    following.current = scrollHeight - scrollTop - clientHeight < AT_END_PX;
  }
  return (
    <div class="stack">
      {log?.cut && <p class="muted small">This is its end. <code>talos cloud logs</code> prints more.</p>}
      {log ? (
        <div class="panel">
          <pre ref={box} class="output cloud-text" tabIndex={0} onScroll={onScroll}><Spelled text={log.text || "Nothing yet."} /></pre>
        </div>
      ) : !problem && <Waiting text="Loading…" />}
      <Problem text={problem} />
    </div>
  );
}

export function Patch({ id }: { id: string }) {
  const page = usePage<CloudDiff>(pathOf("diff", id));
  async function download() {
    const bytes = Uint8Array.from(atob(await request<string>("GET", pathOf("patch", id))), (one) => one.charCodeAt(0));
    save(`${id.replace(/[^\w-]/g, "_")}.patch`, new Blob([bytes], { type: "text/x-diff" }));
  }
  return (
    <div class="stack">
      <div class="row">
        <p class="grow muted small">To use it, run <code>talos cloud patch {isWord(id) ? id : "ID"} --apply</code> in the folder.</p>
        <Button onClick={() => page.attempt(download)}>Download</Button>
      </div>
      <Problem text={page.problem} />
      {page.loading && <Waiting text="Loading…" />}
      {page.data?.cut && <p class="settings-warning small">Only its start is shown here. Read all of it before you apply it.</p>}
      {page.data && <Diff diff={page.data.diff} />}
    </div>
  );
}
