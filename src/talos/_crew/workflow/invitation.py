"""All that a session loads of workflows before one is used."""

from talos._base import patterns
from talos._protocol import events as e

_MENTION = patterns.pattern(r"(?<![\w@/.-])@crew(?![\w/@-]|\.\w)")
_NOTE = """\
The user wrote @crew, so for this message you may run a workflow: \
more(tool="workflow", arguments={"script": "..."}). The user reads the whole script and approves it first.
It is JavaScript with top-level await and return, and has no files, network, clock, randomness, timers, import or \
export.
- agent(prompt, {schema, model, worktree}) starts an agent that has your tools and sees only its prompt. The promise \
gives its answer: text, or with a JSON Schema the parsed value. It rejects if the agent fails. With worktree: true the \
agent edits a copy, and its changes are applied when it ends; a conflict rejects.
- log(...) shows the user a line. What the script returns comes back to you.
Use Promise.all to run agents side by side, 1,000 at most in all. If you send an edited script, a call with the same \
prompt and options gets its earlier answer at no cost; add "resume": 0 to ask them all afresh."""


def without_mention(text: str) -> str:
    return _MENTION.sub("", text)


def invitation(text: str, disabled: bool) -> list[e.Event]:
    """Only the user's own typing invites, and not what was piped in."""
    if not _MENTION.search(text.partition("\n<stdin>\n")[0]):
        return []
    if disabled:
        return [e.Notice("@crew does nothing, since tools.disabled has helper or workflow.")]
    return [e.WorkflowInvited(), e.Noted(_NOTE)]
