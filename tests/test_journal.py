"""The session file: crashes, cuts, full disks and other processes."""

import asyncio
import json
import os
import random
import resource
import subprocess

import pytest
from support.chat import DONE, chunk
from support.live import live
from support.server import Raw, sh, use
from support.user import FIX, READ, RUN_TESTS, TALOS, eventually

from talos._protocol import commands, events
from talos._store.journal import Journal


def whole_run(user):
    plan = use("todo", items=[{"text": "Fix é\u2028"}])
    user.model([plan, READ, use("search", pattern="add")], FIX, [sh("echo once >> count"), RUN_TESTS], "Fixed.")
    return user.run(prompt="First words.")["session"], user.journal()


def test_cut_at_every_byte_it_opens_with_all_whole_records_and_takes_more(user):
    _, path = whole_run(user)
    lines = path.read_bytes().splitlines(keepends=True)
    data = b"".join(line for line in lines if len(line) < 400)[:3000]
    for cut in range(len(data) + 1):
        path.write_bytes(data[:cut])
        whole = data[: cut + 1].count(b"\n")
        journal = Journal(str(path))
        assert (len(journal.events), journal.damaged, path.read_bytes()) == (whole, [], data[:cut])
        journal.record(events.Notice("more"))
        journal.close()
        records = [json.loads(line) for line in path.read_bytes().splitlines()]
        assert (len(records), records[-1]["text"]) == (whole + 1, "more")


@pytest.mark.parametrize("seed", range(2))
def test_cut_anywhere_the_session_goes_on_and_runs_nothing_again(as_user, seed):
    session, path = whole_run(as_user)
    data, rng = path.read_bytes(), random.Random(seed)
    ends = [index for index, byte in enumerate(data) if byte == 10]
    model = as_user.model("Back.")  # It refuses a history that a provider would refuse.

    async def resume():
        async with live(session, "bypass", attended=False) as opened:
            await opened.send(commands.Prompt("Second words."))
            return await opened.finished()

    for cut in [0, *(end + 1 - rng.choice([0, 1, rng.randrange(40)]) for end in ends)]:
        path.write_bytes(data[:cut])
        assert asyncio.run(resume()).answer == "Back."
        assert ("First words." in model.shown()) == (b'"run_started"' in data[: cut + 1].rpartition(b"\n")[0])
        assert json.loads(path.read_bytes().partition(b"\n")[0])["format"] == 1
    assert as_user.get("count") == b"once\n"


def test_any_one_damaged_line_is_named_and_the_history_stays_valid(as_user):
    session, path = whole_run(as_user)
    lines = path.read_bytes().split(b"\n")
    as_user.model("Back.")

    async def resume():
        async with live(session, "bypass", attended=False) as opened:
            await opened.send(commands.Prompt("Again."))
            report = await opened.finished()
            return report.answer, [one.text for one in opened.journal.events if isinstance(one, events.Notice)]

    for index in range(len(lines) - 1):
        path.write_bytes(b"\n".join([*lines[:index], b"\0\0\xff", *lines[index + 1 :]]))
        answer, notices = asyncio.run(resume())
        assert answer == "Back."
        assert f"damaged at line {index + 1}." in "".join(notices)


def test_a_killed_command_is_reported_and_not_run_again(user):
    model = user.model(sh("echo once >> count; sleep 600"), "Back.")
    process = user.start("-p", "Go", "--mode", "bypass")
    eventually(lambda: user.has("count") and user.get("count"))
    busy = user.run("--continue")
    assert (busy.status, "in use" in busy["error"]) == (1, True)
    process.kill()
    process.wait()
    ran = user.run("--continue")
    assert (ran["answer"], ran["commands"], user.get("count")) == ("Back.", [], b"once\n")
    assert "may have run" in model.results()[0]
    assert "may have run" in ran.err


def test_whenever_the_journal_cannot_grow_nothing_unrecorded_runs(user):
    script = [sh(f"touch made-{number}") for number in range(3)]
    user.model(*script, "Done.")
    (user.project / "test_calc.py").unlink()
    user.run()
    size = user.journal().stat().st_size
    for limit in [60, 1500, *random.Random(1).sample(range(size - 3000, size - 20), 8)]:
        for path in [*user.project.glob("made-*"), *user.data.glob("sessions/*")]:
            path.unlink()
        user.model(*script, "Done.")
        ran = user.run(preexec_fn=lambda limit=limit: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
        assert (ran.status, "Cannot write the session file" in ran["error"]) == (1, True)
        if limit < 2000:  # Not even the prompt fits, so there is no session to keep.
            assert not [*user.data.glob("sessions/*"), *user.project.glob("made-*")]
            continue
        records = [json.loads(line) for line in user.journal().read_text().splitlines()]
        recorded = [one["command"] for one in records if one["type"] == "command_started"]
        assert sorted(f"touch {path.name}" for path in user.project.glob("made-*")) == recorded
        user.model("Back.")
        assert user.run("--resume", user.journal().stem)["answer"] == "Back."


@pytest.mark.peer
def test_a_really_full_disk(user):
    disk = user.folder / "disk"
    disk.mkdir()
    user.model(sh(f"cat /dev/zero > {disk}/filler; seq 3000"), sh("touch after"), "Done.")
    script = f"""mount -t tmpfs -o size=1m none {disk} && cp -r ~/.talos {disk} && export TALOS_HOME={disk}/.talos
        "$0" -p Go --mode bypass; echo "first $?"; rm {disk}/filler; ls; "$0" -p Again --continue; echo "second $?" """
    words = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, TALOS]
    done = subprocess.run(
        words, cwd=user.project, env=user.env, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert "No space left on device" in done.stderr
    assert "Traceback" not in done.stderr
    assert done.stdout.split("\n") == ["first 1", "calc.py", "test_calc.py", "Done.", "second 0", ""]


def test_odd_characters_survive(user):
    halves = [
        b'data: {"choices": [{"delta": {"content": "\\ud83d"}}]}\n\n',
        b'data: {"choices": [{"delta": {"content": "\\ude42 \\ud800"}}]}\n\n',
    ]
    model = user.model(sh(r"printf 'a\342\200\250b\342\200\251'; touch $'\377'"), Raw([*halves, chunk("stop"), DONE]))
    ran = user.run(prompt=os.fsdecode(b"caf\xe9"))
    assert (ran["answer"], ran["changed"]) == ("🙂 \ufffd", ["\udcff"])
    assert not any(character in user.journal().read_text() for character in "\u2028\u2029")
    assert user.run("--continue").status == 0
    assert model.results()[0].startswith("a\u2028b")


def test_continue_takes_this_folders_newest_among_thousands_without_reading_them(user):
    user.model("Hello.")
    _, newest = user.run()["session"], user.run()["session"]
    for number in range(3000):
        with open(user.data / f"sessions/other-{number}.jsonl", "w") as file:
            file.write(
                json.dumps({"type": "session_started", "format": 1, "id": "x", "cwd": "/x", "root": "/x"}) + "\n"
            )
            file.truncate(2_000_000_000 if number < 3 else None)  # Sparse, and too large for the cap below.
    capped = user.run("--continue", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (1 << 30,) * 2))
    assert capped["session"] == newest


def test_resume_keeps_the_sessions_model_and_folder_but_not_its_mode(user):
    model = user.model("Hello.", use("write", path="a", content=""), READ, "Done.")
    session = user.run("--model", "test/other/name")["session"]
    user.cwd = user.home
    ran = user.talos("-p", "Go", "--resume", session[:-2], "--output", "json")
    assert (model.requests[-1]["model"], len(ran["refused"])) == ("other/name", 1)
    assert "a - b" in model.results()[1]


def test_a_newer_format_is_refused_and_left_alone(user):
    user.model("Hello.")
    session = user.run()["session"]
    newer = user.journal().read_bytes().replace(b'"format":1', b'"format":2') + b"{torn"
    user.journal().write_bytes(newer)
    ran = user.run("--resume", session)
    assert (ran.status, "Update Talos" in ran["error"], user.journal().read_bytes()) == (2, True, newer)


def test_it_is_flushed_before_each_command_but_one_that_only_reads(as_user, monkeypatch):
    def fsync(descriptor):
        if os.readlink(f"/proc/self/fd/{descriptor}").endswith(".jsonl") and (data := as_user.journal().read_bytes()):
            flushed.append(json.loads(data.splitlines()[-1]).get("command"))

    async def drive():
        async with live(mode="bypass") as session:
            await session.send(commands.Prompt("Go", check="ls"))
            await session.finished()

    flushed = []
    monkeypatch.setattr(os, "fsync", fsync)
    as_user.model(sh("cat calc.py"), sh("ls > list"), sh("./unknown"), sh("ls"), "Done.")
    asyncio.run(drive())
    assert list(filter(None, flushed)) == ["ls > list", "./unknown", "ls"]  # The last is the check, which no gate saw.
