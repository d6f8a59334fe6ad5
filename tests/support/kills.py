"""Kills one session's real process again and again, and holds its files against what was seen from outside."""

import collections
import contextlib
import glob
import itertools
import json
import os
import random
import signal
import socket
import struct
import time

from support.seller import Seller, fund
from support.workload import MARK, Workload

# Half of the kills follow one of these events, which lead into the short stretches that matter most.
_AIMS = {
    "plain": ("command_started", "files_changing"),
    "compaction": ("replied",),
    "helpers": ("helper_started", "run_ended", "worktree_settled"),
    "payments": ("paid", "paying"),
}
# Faults to plant in Talos, to show that the checks find them.
PLANTS = {
    "late-write": """
from talos._store.journal import Journal
store, held = Journal._store, []
def late(self, line, durable):
    held.append(line)
    while len(held) > (not durable):
        store(self, held.pop(0), durable)
Journal._store = late
""",
    "rerun": """
from talos._agent.loose_ends import LooseEnds
LooseEnds._may_start_again, LooseEnds.close = lambda *_: True, lambda *_, **__: None
""",
    "no-doubt": """
from talos._wallet.ledger import Book
Book.in_doubt = lambda *_: None
""",
    "no-result": """
from talos._agent.history import History
close = History._close_turn
def careless(self):
    self._calls = [one for one in self._calls if "Interrupted" not in getattr(self._results.get(one.id), "text", "")]
    close(self)
History._close_turn = careless
""",
}


class Ordeal:
    """The seed fixes the choices. Where exactly a kill lands is up to the scheduler."""

    def __init__(self, user, kind, seed, plant=None):
        self.user, self.kind, self.chance = user, kind, random.Random(f"{kind} {seed}")
        self.seller = user.keep(Seller()) if kind == "payments" else None
        self.model = user.keep(Workload(user, kind, random.Random(seed), self.seller))
        gateway = f'[gateways.test]\nbase_url = "{self.model.url}/v1"\ncontext_window = 16000\n'
        user.settings(f'model = "test/m"\n{gateway}{fund(user, mode="auto") if self.seller else ""}')
        user.env["TALOS_WARM"] = "on"
        if plant:
            (user.programs / "sitecustomize.py").write_text(PLANTS[plant])
            user.env["PYTHONPATH"] = str(user.programs)
        self.tally, self.work = collections.Counter(), {}  # Where the kills landed, and what was done around them.
        self._numbers = itertools.count(1)
        self._shown, self._accepted, self._stored = [], [], b""

    def run(self, kills):
        """Raises AssertionError at the first thing that is wrong."""
        while self.tally["kills"] < kills:
            self.model.steps["lead"], summaries = 6, self.model.summaries
            before = len(self._records())
            in_background = self.chance.random() < 0.3
            try:
                killed = self._background() if in_background else self._headless()
            finally:  # What these find says more than a session that fails to go on.
                self._check()
            if killed:
                self.tally.update(["kills", *["in a background session"] * in_background])
                self.tally.update(_under_way(self._records()[before:], self.model.summaries - summaries))
        self.model.steps["lead"] = 0
        self.model.may_answer.set()
        ran = self.user.run(*self._resume())
        assert (ran.status, ran["answer"]) == (0, "Done."), f"the session does not go on: {ran}"
        self._check()
        self._check_the_end()

    def _words(self):
        return f"Words {next(self._numbers)}."

    def _resume(self):
        return ["--continue"] * bool(self._stored)

    def _headless(self):
        ours, theirs = socket.socketpair()
        with ours, theirs:
            ours.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
            self.model.may_answer.set()
            words = ("-p", self._words(), "--mode", "bypass", "--output", "stream-json", *self._resume())
            process = self.user.start(*words, stdout=theirs)
            theirs.close()
            lines = list(self._until_killed(ours))
        ran = self.user.finish(process)
        assert ran.status in (0, -signal.SIGKILL), f"the session does not go on: {ran.err}"
        return ran.status and lines[-1]["type"] != "result"

    def _background(self):
        """Joins as a screen does, steers and answers cards."""
        self.model.may_answer.clear()
        words, mode = self._words(), self.chance.choice(["ask", "bypass"])
        ran = self.user.talos("--bg", words, "--mode", mode, *self._resume())
        # What a kill left of a run with helpers or a card goes on first, and then the prompt is turned down.
        assert ran.status == 0 or "A run is under way" in ran.err, f"the session does not go on: {ran.err}"
        self._accepted += [words] * (ran.status == 0)
        sent, cards, joined, ended = {}, {}, False, False

        def send(**command):
            sent[number := next(self._numbers)] = command.get("text")
            with contextlib.suppress(ConnectionError):
                link.sendall(json.dumps({"number": number, "command": command}).encode() + b"\n")

        folder = os.open(self.user.data / "run", os.O_RDONLY)
        with socket.socket(socket.AF_UNIX) as link:
            link.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
            link.connect(f"/proc/self/fd/{folder}/{self.user.journal().stem}.sock")
            os.close(folder)
            self.model.may_answer.set()
            for news in self._until_killed(link, replays=True):
                event = news.get("event", news)
                if news["type"] == "glance":
                    joined = True
                    if not news.get("busy") and not ended:
                        ended = True
                        link.shutdown(socket.SHUT_WR)
                elif news["type"] == "told" and sent[news["number"]] and not news.get("failure"):
                    self._accepted.append(sent[news["number"]])
                elif event["type"] == "card_raised":
                    cards[event["card"]] = "deny" if "second payment" in json.dumps(event) else "once"
                elif event["type"] == "card_answered":
                    cards.pop(event["card"], None)
                elif joined and news["type"] == "call_started" and self.chance.random() < 0.3:
                    send(type="steer", text=self._words())
                while joined and cards:
                    card, choice = cards.popitem()
                    send(type="answer", card=card, choice=choice)
        return not ended

    def _until_killed(self, link, replays=False):
        """Gives all that the process says. It is killed a random time after a random one of its events."""
        chance = self.chance
        aims = _AIMS[self.kind] if chance.random() < 0.5 else None
        left = chance.randint(1, 4 if aims else 70 if self.kind == "helpers" else 35)
        if chance.random() < 0.1:  # While it clears up after the last kill.
            aims, left = None, 1
        pause = 0 if chance.random() < 0.3 else 10 ** chance.uniform(-4, -1.7)
        for pid, news in _lines(link):
            replays &= news["type"] != "glance"
            if "seq" in news:
                self._shown.append(news)
                left -= not replays and (not aims or _name(news) in aims)
                if left == 0:
                    left = -1
                    if aims and self.kind == "compaction":  # No event tells that one has begun.
                        self.model.summing_up.clear()
                        self.model.summing_up.wait(0.2)
                    time.sleep(pause)
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)
            yield news

    def _records(self):
        data = b"".join(path.read_bytes() for path in self.user.data.glob("sessions/*.jsonl"))
        assert data.startswith(self._stored), "the journal was rewritten"
        self._stored = data[: data.rfind(b"\n") + 1]
        return [json.loads(line) for line in self._stored.splitlines()]

    def _check(self):
        ran = MARK.findall(self.model.commands.read_text())
        paid = self.seller.paid[:] if self.seller else []
        records = self._records()
        assert [one["seq"] for one in records] == list(range(1, len(records) + 1)), "the journal has a gap"
        for news in self._shown:
            assert news in records[news["seq"] - 1 : news["seq"]], f"shown, but not in the journal: {news}"
        self._shown.clear()
        for words in self._accepted:
            assert words.encode() in self._stored, f"accepted, but not in the journal: {words}"
        assert not self.model.invalid, f"an invalid history was sent: {self.model.invalid}"
        events = [one.get("event", one) for one in records]
        started = MARK.findall(" ".join(one["command"] for one in events if one["type"] == "command_started"))
        assert not _repeated(ran), f"ran twice: {_repeated(ran)}"
        assert set(ran) <= set(started), f"ran unrecorded: {set(ran) - set(started)}"
        edited = set()
        for notes in glob.glob(f"{self.user.project}*/**/notes-?.txt", recursive=True):
            with contextlib.suppress(FileNotFoundError), open(notes) as file:  # Git may be removing a worktree.
                edited.update(marks := MARK.findall(file.read()))
                assert not _repeated(marks), f"edited twice: {_repeated(marks)}"
        calls = {
            call["id"]: call for one in events if one["type"] == "replied" for call in one["reply"].get("calls", ())
        }
        done = (calls[one["call"]] for one in events if one["type"] == "call_ended" and one["outcome"] == "ok")
        lost = set(MARK.findall(" ".join(call["arguments"] for call in done))) - edited - set(ran)
        assert not lost, f"reported as done, but not there: {lost}"
        if self.seller:
            self._check_payments(paid, events)
        compactions = sum(one["type"] == "compacted" for one in events)
        self.work.update(commands=len(ran), edits=len(edited), payments=len(paid), compactions=compactions)
        self.work.update(events=len(events), helpers=sum(one["type"] == "helper_started" for one in events))

    def _check_payments(self, paid, events):
        bought = [http.path for http in self.seller.requests if "PAYMENT-SIGNATURE" in http.headers]
        assert not _repeated(bought), f"paid twice: {_repeated(bought)}"
        assert not self.seller.failures, f"the seller objects: {self.seller.failures}"
        ledger = self.user.data / "wallet/ledger.jsonl"
        lines = ledger.read_bytes().split(b"\n")[1:-1] if ledger.exists() else []
        rows = {row["id"]: row for row in map(json.loads, lines)}.values()
        counted = {row["proof"]["nonce"]: row["id"] for row in rows if row["state"] in ("unknown", "paid")}
        told = {one["payment"] for one in events if one["type"] == "paid"}
        for signature in paid:
            assert signature["nonce"] in counted, f"signed, but not in the ledger: {signature}"
            assert counted[signature["nonce"]] in told, f"signed, but not in the journal: {signature}"

    def _check_the_end(self):
        records = self._records()
        words = {one.get("prompt") or one["text"] for one in records if one["type"] in ("run_started", "steered")}
        # A follow-up that was queued starts after the last answer, and is cut short as `-p` ends.
        words -= {one["prompt"] for one in records if one.get("queued")}
        assert words - {"Do it."} <= self.model.heard, f"the model never got: {words - self.model.heard}"
        listed = json.loads(self.user.talos("sessions", "list", "--json").out)
        assert [row["id"] for row in listed] == [self.user.journal().stem], f"the list is wrong: {listed}"
        assert not list(self.user.project.glob(".talos-*")), "a temporary file is left in the project"
        assert not list(self.user.data.glob("logs/crash-*")), "Talos hit a bug of its own"


def _lines(link):
    """Each with the id of the process that wrote it, since the one that was started may only stand in for it."""
    rest = b""
    link.settimeout(90)
    with contextlib.suppress(ConnectionResetError):
        while (received := link.recvmsg(1 << 16, socket.CMSG_SPACE(12)))[0]:
            pid = struct.unpack("3i", received[1][0][2])[0]
            assert pid > 0
            *lines, rest = (rest + received[0]).split(b"\n")
            yield from ((pid, json.loads(line)) for line in lines)


def _name(record):
    event = record.get("event", record)
    pays = event["type"] == "call_started" and event["words"].startswith("Pay ")
    return "paying" if pays else event["type"]


def _repeated(values):
    return [value for value, times in collections.Counter(values).items() if times > 1]


def _under_way(records, summaries):
    """What the process that wrote these records was doing when it died."""
    events = [one.get("event", one) | {"name": _name(one)} for one in records]
    count = collections.Counter(one["name"] for one in events)
    ended = {one["call"] for one in events if one["type"] == "call_ended"}
    calls = {
        one["name"] if one["name"] == "paying" else one["tool"]
        for one in events
        if "tool" in one and one["call"] not in ended
    }
    doing = {
        "in a command": "shell" in calls,
        "in an edit": "edit" in calls,
        "in a payment": "paying" in calls,
        "with helpers at work": "helper" in calls,
        "in a compaction": summaries > sum(bool(one.get("opening")) for one in events if one["type"] == "compacted"),
        "waiting for a reply": count["requested"] > count["replied"],
        "with a card waiting": count["card_raised"] > count["card_answered"],
        "before its first request": not count["requested"],
    }
    return [name for name, true in doing.items() if true] or ["between steps"]
