"""A model that makes up work at random. Each piece of it leaves a mark of its own outside Talos."""

import itertools
import json
import re
import threading

from support.chat import DONE, Chat, chunk
from support.crew import opening
from support.server import Raw, sh, use

DESKS = 3  # Helpers at once. Each edits a file of its own.
MARK = re.compile(r"mark-\d+\b")
_STEPS = {
    "plain": ("command", "edit"),
    "compaction": ("command", "edit", "essay", "essay", "essay", "flood"),
    "helpers": ("command", "edit", "helpers", "helpers"),
    "payments": ("command", "purchase", "purchase", "purchase", "helpers"),
}
KINDS = tuple(_STEPS)


class Workload(Chat):
    """It never gives a command or an edit twice. A purchase that was cut short, it does try again."""

    pause = 0.02  # In a summary, so that kills land there too.

    def __init__(self, user, kind, chance, seller=None):
        self.kind, self.chance, self.seller = kind, chance, seller
        self.commands = user.folder / "commands"
        self.commands.touch()
        self.steps = {"lead": 0}  # How many each agent has left.
        self.heard, self.summaries = set(), 0
        self.may_answer, self.summing_up = threading.Event(), threading.Event()
        self._numbers = itertools.count(1)
        for desk in range(DESKS + 1):
            user.put(f"notes-{desk}.txt", "END\n")
        super().__init__()

    def pick(self, request, exchange):
        said = "\n".join(one["content"] for one in request["messages"] if one["role"] == "user")
        self.heard.update(re.findall(r"Words \d+\.", said))
        if not request.get("tools"):
            self.summaries += 1
            self.summing_up.set()
            return Raw([chunk(content="Notes."), self.pause, chunk("stop"), DONE])
        reply = self._reply(request)
        return lambda _: (self.may_answer.wait(60), reply)[1]

    def _reply(self, request):
        task = re.search(r"Task \d+ at desk (\d)", opening(request))
        agent, desk = (task[0], task[1]) if task else ("lead", 0)
        if url := _cut_short(request):
            return use("fetch", url=url)
        self.steps[agent] = self.steps.get(agent, 3) - 1
        if self.steps[agent] < 0:
            return "Done."
        step = self.chance.choice([one for one in _STEPS[self.kind] if not (task and one == "helpers")])
        number = next(self._numbers)
        command = f"echo mark-{number} >> {self.commands}"
        match step:
            case "command":
                return [sh(f"{command}; sleep 0.005"), sh(f"echo mark-{next(self._numbers)} >> {self.commands}")]
            case "edit":
                path = f"notes-{desk}.txt"
                return [
                    use("read", path=path),
                    use("edit", path=path, old_string="END", new_string=f"mark-{number}\nEND"),
                ]
            case "essay":
                return ["Many words. " * 3500, sh(command)]
            case "flood":
                return sh(f"{command}; seq 2500")
            case "purchase":
                return use("fetch", url=f"{self.seller.url}/1000?item={number}")
        desks = range(1, self.chance.randint(1, DESKS) + 1)
        return [use("helper", task=f"Task {number} at desk {at}", worktree=self.chance.random() < 0.25) for at in desks]


def _cut_short(request):
    calls = {call["id"]: call["function"] for one in request["messages"] for call in one.get("tool_calls", ())}
    newest = {
        json.loads(call["arguments"])["url"]: one["content"]
        for one in request["messages"]
        if one["role"] == "tool" and (call := calls[one["tool_call_id"]])["name"] == "fetch"
    }
    return next((url for url, result in newest.items() if result.startswith("Interrupted")), None)
