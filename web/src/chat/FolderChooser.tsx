// Where a new session works.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Folder } from "../protocol";
import { Spelled } from "../text/Spelled";
import { lastPart } from "../text/words";
import { request } from "../transport";
import { Button, Dialog, Icon, IconButton, Problem, useAttempt } from "../ui";

interface FolderProps {
  cwd: string;
  recent: string[];
  onChoose: (path: string) => void;
}

function FolderDialog({ cwd, recent, onChoose, onClose }: FolderProps & { onClose: () => void }) {
  const [folder, setFolder] = useState<Folder>({ path: cwd, folders: [] });
  const [typed, setTyped] = useState(cwd);
  const { attempt, problem } = useAttempt();
  const newest = useRef(0);
  const look = (path: string, choose = false) =>
    attempt(async () => {
      const turn = ++newest.current;
      setTyped(path); // "Work here" may be pressed before the answer comes.
      const found = await request<Folder>("GET", `/api/folders?path=${encodeURIComponent(path)}`);
      if (turn !== newest.current) return;
      setFolder(found);
      setTyped((now) => (now === path ? found.path : now));
      if (!choose) return;
      onChoose(found.path);
      onClose();
    });
  useLayoutEffect(() => void look(cwd), []);
  function submit(event: Event) {
    event.preventDefault();
    void look(typed, true);
  }
  const option = (label: string, onClick: () => void) => (
    <button type="button" class="option" onClick={onClick}>
      <Icon name="folder" />
      <span class="clip">
        <Spelled text={label} />
      </span>
    </button>
  );
  const others = recent.filter((path) => path !== cwd).slice(0, 4);
  return (
    <Dialog title="Where should Talos work?" onClose={onClose}>
      <form class="stack" onSubmit={submit}>
        <div class="row">
          <IconButton icon="up" kind="" label="Go up one folder" onClick={() => look(`${folder.path}/..`)} />
          <input
            autofocus
            aria-label="Folder"
            autocapitalize="off"
            spellcheck={false}
            value={typed}
            onInput={(event) => setTyped(event.currentTarget.value)}
          />
        </div>
        <Problem text={problem} />
        <div class="options">
          {folder.folders.map((name) => option(name, () => look(`${folder.path}/${name}`)))}
          {!folder.folders.length && <p class="muted small">There are no folders in this one.</p>}
        </div>
        {others.length > 0 && (
          <div>
            <h3 class="muted small">Recent</h3>
            {others.map((path) => option(path, () => look(path, true)))}
          </div>
        )}
        <div class="actions">
          <Button kind="primary" type="submit">
            Work here
          </Button>
        </div>
      </form>
    </Dialog>
  );
}

export function FolderChooser(props: FolderProps) {
  const [open, setOpen] = useState(false);
  return (
    <>
      <Button
        icon="folder"
        kind="folder"
        title={props.cwd}
        aria-label={`Folder: ${props.cwd}`}
        onClick={() => setOpen(true)}
      >
        <span class="clip">
          <Spelled text={lastPart(props.cwd)} />
        </span>
      </Button>
      {open && <FolderDialog {...props} onClose={() => setOpen(false)} />}
    </>
  );
}
