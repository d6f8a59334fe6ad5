import { useState } from "preact/hooks";
import { Button, Dialog, Problem, useAttempt } from "../ui";
import type { Conversation } from "./conversation";

const WAYS = {
  both: "The conversation and the files",
  conversation: "Only the conversation",
  files: "Only the files",
};

export function Rewind({ chat, prompt, onClose }: { chat: Conversation; prompt: number; onClose: () => void }) {
  const [way, setWay] = useState("both");
  const { attempt, problem, busy } = useAttempt();
  async function rewind(event: Event) {
    event.preventDefault();
    await attempt(async () => {
      if (!(await chat.slash(`/rewind ${prompt} ${way}`))) throw new Error(chat.problem);
      onClose();
    });
  }
  return (
    <Dialog title="Go back to before this prompt" onClose={onClose}>
      <form class="stack" onSubmit={rewind}>
        <fieldset class="stack">
          <legend class="unseen">What goes back</legend>
          {Object.entries(WAYS).map(([name, words]) => (
            <label class="row">
              <input
                type="radio"
                name="way"
                checked={way === name}
                autofocus={name === "both"}
                onChange={() => setWay(name)}
              />
              {words}
            </label>
          ))}
        </fieldset>
        <p class="muted small">
          Later messages leave the conversation for good. /undo takes back what this does to files.
        </p>
        <Problem text={problem} />
        <div class="actions">
          <Button onClick={onClose}>Cancel</Button>
          <Button kind="primary" type="submit" disabled={busy}>
            Rewind
          </Button>
        </div>
      </form>
    </Dialog>
  );
}
