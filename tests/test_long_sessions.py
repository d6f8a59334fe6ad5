"""The short form of bench/flat.py."""

import contextlib
import os

from support.crew import Cast
from support.server import sh, use
from support.user import READ, eventually


def test_steps_leave_no_descriptor_or_process_behind(user):
    def holdings():
        with contextlib.suppress(FileNotFoundError):  # One has just ended.
            return [len(os.listdir(f"/proc/{pid}/fd")) for pid in user.processes()]

    def early(_):
        first.extend(eventually(holdings))
        return work

    def late(_):
        eventually(lambda: (now := holdings()) and len(now) <= len(first) and sum(now) <= sum(first))
        return "Done."

    first = []
    work = [
        sh("seq 9000 | tee numbers"),
        use("write", path="notes", content="Words."),
        use("search", pattern="add"),
        use("helper", task="Alpha"),
    ]
    Cast(user, lead=[work, work, early, *[work] * 15, late], Alpha=[[READ, sh("echo")], "Seen."])
    assert user.run()["answer"] == "Done."
