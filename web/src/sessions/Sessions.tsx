// A list of sessions by day, which keeps itself fresh.
import { useEffect, useState } from "preact/hooks";
import { entrance } from "../lasting";
import type { Listed } from "../protocol";
import { go, routeTo } from "../route";
import { Sentence, Spelled, spelled } from "../text/Spelled";
import { lastPart } from "../text/words";
import { request } from "../transport";
import { Button, Confirm, Dialog, Field, IconButton, Problem, useAttempt } from "../ui";
import { useWatched } from "../watched";
import type { SessionList } from "./list";

const REFRESH_MS = 2000;
const GROUPS = ["Today", "Yesterday", "Last 7 days", "Last 30 days", "Older"];
const LABELS = {
  running: ["Running", "good"],
  waiting: ["Waiting for approval", "warn"],
  interrupted: ["Interrupted", "muted"],
  error: ["Concluded with an error", "bad"],
};

function Manage({ row, isOpen, onClose }: { row: Listed; isOpen: boolean; onClose: () => void }) {
  const [title, setTitle] = useState(row.title);
  const [deleting, setDeleting] = useState(false);
  const { attempt, problem, busy } = useAttempt();
  const path = `/api/sessions/${row.id}`;
  async function rename(event: Event) {
    event.preventDefault();
    if (await attempt(() => request("PATCH", path, { title }))) onClose();
  }
  async function remove() {
    await request("DELETE", path);
    if (isOpen) go(row.on ? "/code" : "/");
  }
  if (deleting) {
    return (
      <Confirm title="Delete this session?" action="Delete" onConfirm={remove} onClose={onClose}>
        “<Spelled text={row.title} />” goes for good, and its changes can no longer be undone. Your files stay as they
        are.
      </Confirm>
    );
  }
  return (
    <Dialog title="Session" onClose={onClose}>
      <form class="stack" onSubmit={rename}>
        <Field label="Title">
          <input
            autofocus
            value={title}
            onFocus={(event) => event.currentTarget.select()}
            onInput={(event) => setTitle(event.currentTarget.value)}
          />
        </Field>
        <p class="muted small">
          To go on in a terminal:
          <br />
          <code>talos attach {row.id}</code>
        </p>
        <Problem text={problem} />
        <div class="actions">
          <Button kind="danger" icon="trash" onClick={() => setDeleting(true)}>
            Delete
          </Button>
          <span class="grow" />
          <Button kind="primary" type="submit" disabled={busy}>
            Rename
          </Button>
        </div>
      </form>
    </Dialog>
  );
}

interface RowProps {
  row: Listed;
  detail: string;
  isOpen: boolean;
  onManage: () => void;
}

function Row({ row, detail, isOpen, onManage }: RowProps) {
  const label = row.state === "idle" ? null : LABELS[row.state];
  return (
    <li class="session">
      <a href={`#${routeTo(row.id, row.on)}`} aria-current={isOpen && "page"}>
        <span class="clip">
          <Spelled text={row.title} />
        </span>
        <small>
          {label && <span class={`state ${label[1]}`}>{label[0]}</span>}
          <span class="clip">
            <Spelled text={detail} />
          </span>
        </small>
      </a>
      <IconButton icon="more" label={`Rename or delete ${spelled(row.title)}`} onClick={onManage} />
    </li>
  );
}

export function Sessions({ list, session, none }: { list: SessionList; session: string; none: string }) {
  useWatched(list);
  const [managed, manage] = useState<Listed>();
  useEffect(() => {
    const refresh = () => document.hidden || list.refresh();
    const timer = setInterval(refresh, REFRESH_MS);
    void list.refresh();
    document.addEventListener("visibilitychange", refresh);
    return () => {
      clearInterval(timer);
      document.removeEventListener("visibilitychange", refresh);
    };
  }, []);

  function managedNoMore() {
    manage(undefined);
    void list.refresh();
  }

  return (
    <>
      <div class="sessions">
        {list.problem && !entrance.away && (
          <p class="problem">
            <Sentence text={list.problem} />
          </p>
        )}
        <p class="muted small" role="status">
          {list.rows?.length === 0 && (list.search ? "No session matches." : none)}
        </p>
        {GROUPS.map((group) => {
          const rows = list.rows?.filter((row) => row.group === group) ?? [];
          return (
            rows.length > 0 && (
              <div key={group}>
                <h2>{group}</h2>
                <ul class="plain">
                  {rows.map((row) => (
                    <Row
                      key={row.id}
                      row={row}
                      detail={list.on ? row.model : row.on ? "On the phone" : row.cwd && lastPart(row.cwd)}
                      isOpen={row.id === session}
                      onManage={() => manage(row)}
                    />
                  ))}
                </ul>
              </div>
            )
          );
        })}
        {list.hasMore && (
          <Button kind="quiet" onClick={() => list.showMore()}>
            Show more
          </Button>
        )}
      </div>
      {managed && <Manage row={managed} isOpen={managed.id === session} onClose={managedNoMore} />}
    </>
  );
}
