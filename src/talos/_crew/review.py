"""A tester and a reviewer, each with a fresh context, hold the result against what the user asked for."""

import asyncio
import itertools
import json

from talos._agent.report import worked_since
from talos._agent.sizes import cut_middle
from talos._agent.tracker import BY_PRODUCT
from talos._base.paths import relative
from talos._base.words import shorten, some
from talos._crew.agent import Agent
from talos._crew.helper import Assignment, Outcome
from talos._crew.reporting import diff_for_a_model
from talos._protocol import events as e
from talos._protocol.state import changes_since, last_run

HAND_BACKS = 2
_MOST_FINDINGS = 12
_SCHEMA = {
    "type": "object",
    "properties": {"findings": {"type": "array", "items": {"type": "string"}}},
    "required": ["findings"],
}
_DUTIES = {
    "tester": "You are the tester. Run the project's tests, and try the result as its user would, edge cases too. "
    "Change none of the project's files. Report what you saw fail, with the command and its output.",
    "reviewer": "You are the reviewer. Read the diff, and the code around it. Report what is missing, "
    "bugs, weakened tests, changes that nobody asked for, and claims in the answer that the diff does not bear out.",
}
_WHAT_TO_DO = "Mend what is right, and say why where they are wrong. Then give your whole answer again."
_RULE = "Each finding is one or two sentences and says where. Leave out matters of taste. If all is well, give none."


class Review:
    """For one run of the session's own agent."""

    def __init__(self, agent: Agent) -> None:
        self._agent, self._journal = agent, agent.journal
        started = last_run(agent.journal.events)[0]
        assert isinstance(started, e.RunStarted)
        self._started = started

    async def objection(self, answer: str) -> str | None:
        """What goes back into the loop."""
        journal, run = self._journal, last_run(self._journal.events)
        rounds = [event for event in run if isinstance(event, e.Reviewed)]
        net = (await self._agent.shift.tracker.settle()).changes
        if self._started.review == "changes" and not net.files and not rounds:
            return None
        if rounds and not worked_since(rounds[-1], run):  # Nothing is new, so what was found stays open.
            return None
        changes = changes_since(
            itertools.chain(journal.events, [e.RunEnded("done", net=net, seq=self._started.seq)]),
            0 if self._started.review == "first" else self._started.seq,
        )
        material = self._material(answer, changes, rounds[-1].findings if rounds else ())
        roles = ("tester", "reviewer") if "shell" in self._agent.workspace.enabled else ("reviewer",)
        work = (self._ask(role, f"review {self._started.seq} {len(rounds)} {role}", material) for role in roles)
        results = await asyncio.gather(*work, return_exceptions=True)
        findings, gaps = list[str](), ["No tester ran, since the shell tool is disabled."] * (len(roles) == 1)
        for role, result in zip(roles, results, strict=True):
            if isinstance(result, BaseException):
                gaps.append(f"The {role} was stopped.")
            else:
                findings += [f"the {role}: {shorten(text, 600)}" for text in _findings(result)]
                gaps += _gaps(result)
        if altered := await self._altered_since(net):
            findings.append(f"the tester: while it ran, {altered} changed. Make sure that this did no harm.")
        journal.record(e.Reviewed(tuple(findings), tuple(gaps)))
        if error := next((result for result in results if isinstance(result, BaseException)), None):
            raise error
        if not findings or len(rounds) >= HAND_BACKS:
            return None
        listed = "\n".join(f"- From {finding}" for finding in findings)
        return f"Your work was checked:\n{listed}\n{_WHAT_TO_DO}"

    async def _altered_since(self, net: e.Changes) -> str:
        """Nothing but its instructions keeps the tester's commands from the files. New ones are its scratch work."""
        now, root = (await self._agent.shift.tracker.settle()).changes, self._agent.guards.places.root
        paths = {one.path for one in {*net.files} - {*now.files}}
        paths |= {one.path for one in {*now.files} - {*net.files} if one.before}
        return some(sorted(relative(path, root) for path in paths if not BY_PRODUCT.search(f"/{relative(path, root)}")))

    async def _ask(self, role: str, call: str, material: str) -> Outcome:
        task = f"{_DUTIES[role]} {_RULE}\n\n{material}"
        assignment = Assignment(call, task, role, "tester" if role == "tester" else "reviewer", schema=_SCHEMA)
        return await self._agent.commons.crew().engage(self._agent, assignment)

    def _material(self, answer: str, changes: e.Changes, earlier: tuple[str, ...]) -> str:
        agent, room = self._agent, self._agent.window() * 2 // 3  # In characters, so each part takes a sixth at most.
        diff = diff_for_a_model(agent, changes.files, agent.guards.places.root) or "No file has changed."
        parts = {
            "users_messages": cut_middle("\n---\n".join(self._journal.state.words), room),
            "agents_answer": cut_middle(answer, room // 4),
            "earlier_findings": "\n".join(earlier),
            "diff": cut_middle(diff, room * 2, "; read the files for the rest"),
        }
        return "\n".join(f"<{name}>\n{text}\n</{name}>" for name, text in parts.items() if text)


def _findings(outcome: Outcome) -> list[str]:
    found = json.loads(outcome.ended.answer)["findings"] if outcome.ended.status == "done" else []
    return [text for text in found if text.strip()][:_MOST_FINDINGS]


def _gaps(outcome: Outcome) -> list[str]:
    """No finding is no news from someone who could not look."""
    role, ended, events = outcome.started.role, outcome.ended, outcome.journal.events
    if ended.status != "done":
        return [f"The {role} did not finish. {ended.error}"]
    if role == "tester" and any(isinstance(one, e.CallEnded) and one.reason for one in events):
        return ["Some of the tester's calls were refused."]
    if role == "tester" and not any(isinstance(one, e.CommandEnded) for one in events):
        return ["The tester ran no command."]
    return []
