"""What a release has stored must open whole in every later one. Add samples; never change one."""

import base64
import contextlib
import hashlib
import json
import shlex
import shutil
import sqlite3
import subprocess
from pathlib import Path
from typing import get_args

import pytest
from support.cloud import TALOS_CLOUD
from support.server import Server, sh
from support.user import BUGGY
from support.window import Window

from talos._base.errors import TalosError
from talos._protocol.events import Event
from talos_cloud._runner import disk

SAMPLES = Path(__file__).with_name("formats")
EVENTS = {kind.__struct_config__.tag: kind for kind in get_args(Event)}


def sample(user, name):
    return (SAMPLES / name).read_text().replace("/sample/", f"{user.folder}/")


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


def test_every_event_has_a_sample_that_is_read_field_for_field(user):
    seen = set()
    for path in SAMPLES.glob("session-*.jsonl"):
        user.put(user.data / "sessions/sample.jsonl", text := sample(user, path.name))
        stored = list(map(json.loads, text.splitlines()))
        assert user.talos("sessions", "show", "sample", "--json")["events"] == stored
        seen |= {event.get("event", event)["type"] for event in stored} | {event["type"] for event in stored}
    assert seen == EVENTS.keys()


def test_the_page_names_every_field_of_every_event():
    page = (Path(__file__).parents[1] / "docs/formats.md").read_text()
    rows = {line.split("`")[1]: line for line in page.splitlines() if line.startswith("| `")}
    for tag, kind in EVENTS.items():
        fields = set(kind.__struct_fields__) - {"seq", "at", "helper"}
        assert {field for field in fields if f"`{field}`" not in rows[tag]} == set(), tag


def test_checkpoints_and_blobs_of_format_1(user):
    user.put(user.data / "sessions/sample.jsonl", sample(user, "undo-1/session.jsonl"))
    store = user.data / "checkpoints" / hashlib.sha256(bytes(user.project)).hexdigest()[:16]
    shutil.copytree(SAMPLES / "undo-1/objects", store / "objects")
    shutil.copytree(SAMPLES / "undo-1/blobs", user.data / "blobs/sample")
    user.put("calc.py", BUGGY.replace("a - b", "a + b"))
    user.put("new.txt", "new\n")
    assert user.talos("undo", "sample").status == 0
    assert (user.get("calc.py"), user.get("secret.txt"), user.has("new.txt")) == (BUGGY.encode(), b"Kept.\n", False)
    assert (user.project / "secret.txt").stat().st_mode & 0o777 == 0o600
    model, (picture,) = user.model("Back."), (SAMPLES / "undo-1/blobs").iterdir()
    user.run("--resume", "sample")
    assert base64.b64encode(picture.read_bytes()).decode() in model.shown()


def test_keys_of_format_1(user):
    user.put(user.data / "keys.json", sample(user, "keys-1.json"))
    model = user.model("Hello.")
    assert (user.run().status, model.headers[0]["authorization"]) == (0, "Bearer sample-key-0123456789abcdef")


def test_a_chatgpt_account_of_format_1(user):
    posted = []

    def serve(exchange):
        posted.append(exchange.raw.decode())
        exchange.answer(200, {"issuer": service.url, "revocation_endpoint": f"{service.url}/revoke"})

    user.env["TALOS_CHATGPT_AUTH_URL"] = (service := user.keep(Server(serve))).url
    text = sample(user, "account-1.json").replace("http://127.0.0.1:1111", service.url)
    path = user.put(user.data / "accounts/chatgpt.json", text)
    assert user.talos("models", "logout").status == 0
    assert "sample-refresh-token" in posted[-1]
    assert json.loads(path.read_text()) == json.loads(text) | {"access_token": "", "refresh_token": "", "expires_at": 0}


# Newer formats

# Only the version can be relied on, so nothing else is as it is today.
NEWER = b'{"format": 2, "all else": ["differs"]}\n'
SETTINGS = '[chat.telegram]\ntoken_env = "BOT"\napi_url = "http://{nowhere}"\nfolder = "~"'
COMMANDS = {
    "sessions/later.jsonl": [
        "-p Go --resume later",
        "--bg Go --resume later",
        "undo later",
        "approve later",
        "sessions show later",
        "sessions export later",
        "sessions rename later Title",
        "sessions delete later",
        "workflow resume later",
    ],
    "keys.json": ["-p Go"],
    "rules.json": ["-p Go", "gate list", "gate allow make", "gate remove 1", 'gate check read \'{"path": "a"}\''],
    "wallet/wallet.json": ["wallet", "wallet address"],
    "wallet/policy.json": ["wallet policy", "wallet policy set daily 1", "wallet pause", "wallet addresses list"],
    "wallet/ledger.jsonl": ["wallet", "wallet ledger"],
    "schedules.json": ["schedule list", "schedule add Go --cron '0 9 * * *'", "schedule remove a", "schedule run a"],
    "chat/state.json": ["serve"],
    "chat/telegram.json": ["serve", "serve status", "serve unpair telegram"],
    "accounts/chatgpt.json": ["-p Go --model chatgpt/m", "models login --no-browser", "models logout"],
    "skills.json": ["skills list", "skills off one", "skills remove one"],
    "skill-watch-0.json": ["skills list"],
    "plugins/one/installed.json": ["plugins show one", "plugins off one", "plugins update one", "plugins remove one"],
    "window.json": ["gui --keep --no-open"],
}


@pytest.mark.parametrize("name", COMMANDS)
def test_a_newer_format_is_refused_and_left_as_it_is(user, name):
    nowhere = user.env["OLLAMA_HOST"]
    user.model(sh("true"), "Done.", gateway=SETTINGS.format(nowhere=nowhere))
    user.env |= {"BOT": "1:made-up", "TALOS_CHATGPT_AUTH_URL": f"http://{nowhere}"}
    user.put(user.data / "skills/one/SKILL.md", "---\nname: one\ndescription: One.\n---\nDo it.\n")
    user.put(user.data / "wallet/wallet.json", sample(user, "wallet-1/wallet.json"))
    path = user.put(user.data / name, NEWER)
    for command in COMMANDS[name]:
        ran = user.talos(*shlex.split(command))
        assert str(path) in ran.err, (command, ran)
        assert "newer Talos" in ran.err or "has format 2" in ran.err, (command, ran)
        assert (ran.status != 0, path.read_bytes()) == (True, NEWER), (command, ran)


def test_the_window_and_the_doctor_leave_newer_formats_as_they_are(user):
    user.model("Done.")
    paths = [user.put(user.data / name, NEWER) for name in COMMANDS if name != "keys.json"]
    user.talos("doctor")
    window = Window(user)
    assert window.call("GET", "/api/sessions")[1][0]["title"] == "(needs a newer Talos)"
    for page in ("rules", "wallet", "schedules", "skills", "plugins"):
        told = json.dumps(window.call("GET", f"/api/settings/{page}")[1])
        assert "newer Talos" in told or "has format 2" in told, (page, told)
    assert {path.read_bytes() for path in paths} == {NEWER}


def test_a_damaged_pairing_can_still_be_undone(user):
    path = user.put(user.data / "chat/telegram.json", "{")
    assert (user.talos("serve", "unpair", "telegram").status, path.exists()) == (0, False)


def test_a_newer_database_is_refused_and_left_as_it_is(user):
    with contextlib.closing(sqlite3.connect(path := user.folder / "cloud.db")) as database:
        database.executescript(f"PRAGMA journal_mode = WAL; {sample(user, 'cloud-3.sql')}")
        database.executescript("UPDATE alembic_version SET version_num = '9999'")
    user.put(user.folder / "cloud.toml", "")
    before, how = path.read_bytes(), {"env": user.env, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    for command in (["serve", "--port", "0"], ["audit"]):
        ran = user.finish(subprocess.Popen([TALOS_CLOUD, *command, "--data", user.folder], **how))
        assert (ran.status, "revision 9999" in ran.err, path.read_bytes() == before) == (2, True, True), ran


def test_a_runners_memo_of_format_1_opens_and_a_newer_one_is_refused(user, monkeypatch):
    for name in ("WORK", "HOME", "FILES", "OWN"):
        monkeypatch.setattr(disk, name, str(user.folder))
    monkeypatch.setattr(disk, "_MEMO", str(path := user.folder / "memo.json"))
    stored = json.loads(sample(user, "memo-1.json"))
    for given in (stored, {name: value for name, value in stored.items() if name != "format"}):
        path.write_text(json.dumps(given))
        assert disk.Memo.load() == disk.Memo(**stored)
    path.write_text(newer := '{"format": 2, "names": {}}')
    with pytest.raises(TalosError, match=r"has format 2.*newer image"):
        disk.Memo.load()
    assert path.read_text() == newer
