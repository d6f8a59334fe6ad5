"""What a release has stored must open whole in every later one. Add samples; never change one."""

import json
from pathlib import Path

from support.server import sh


def sample(user, name):
    return (Path(__file__).with_name("formats") / name).read_text().replace("/sample/", f"{user.folder}/")


def test_a_session_of_format_1(user):
    user.put(user.data / "sessions/sample.jsonl", sample(user, "session-1.jsonl"))
    (row,) = json.loads(user.talos("sessions", "list", "--json").out)
    assert (row["title"], row["state"], row["model"]) == ("A sample", "idle", "a/m")
    model = user.model("Back.")
    ran = user.run("--resume", "sample", "--model", "test/m")
    assert (ran["answer"], "damaged" in ran.err, model.requests[0]["reasoning_effort"]) == ("Back.", False, "high")
    assert all(words in model.shown() for words in ("First words.", "A summary.", "Mend it", "Rule of the folder."))
    assert "Forgotten words." not in model.shown()


def test_a_session_of_format_1_with_helpers_and_a_workflow(user):
    user.put(user.data / "sessions/sample.jsonl", sample(user, "session-1-crew.jsonl"))
    (row,) = json.loads(user.talos("workflow", "list", "--json").out)
    assert (row["id"], row["state"], row["answers"], row["failures"]) == ("sample", "paused", 2, 1)
    model = user.model("New.")
    ran = user.talos("workflow", "resume", "sample")
    assert (json.loads(ran.out), "damaged" in ran.err) == ([{"n": 1}, "Mended.", "lived with", *["New."] * 3], False)
    assert len(model.requests) == 3


def test_rules_of_format_1(user):
    user.put(user.data / "rules.json", sample(user, "rules-1.json"))
    assert ["Refused" in one for one in user.results_of(sh("make"), sh("git push"), mode="ask")] == [False, True]


def test_a_session_of_format_1_on_a_phone_with_a_chat_and_a_payment(user):
    user.put(user.data / "sessions/sample.jsonl", text := sample(user, "session-1-outside.jsonl"))
    shown = user.talos("sessions", "show", "sample", "--json")
    assert (shown["on"], shown["state"], len(shown["events"])) == ("phone", "idle", text.count("\n"))
    assert {"heard", "paid", "file_shared"} <= {event["type"] for event in shown["events"]}
    assert "Payment: \\$0.05 to 127.0.0.1" in user.talos("sessions", "export", "sample").out
