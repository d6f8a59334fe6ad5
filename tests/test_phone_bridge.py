"""`talos phone`, what happens without the bridge, and the gate on the phone."""

import json
import os
import tomllib

import pytest
from support.apps.base import paired
from support.apps.telegram import Telegram
from support.phone import ADDRESS, WORKSPACE
from support.server import sh, use

pytestmark = [pytest.mark.phone, pytest.mark.peer]
DOWN = "TALOS is not connected to this phone. Turn on wireless debugging, then reconnect in Settings → Phone control"


def decision(user, command, mode="ask"):
    ran = user.talos(
        "gate", "check", "--on", "phone", "--mode", mode, "--json", "shell", json.dumps({"command": command})
    )
    return ran["decision"]


def test_the_main_job_with_undo(user, phone):
    (phone.workspace / "a.txt").write_text("one\n")
    edit = use("edit", path="a.txt", old_string="one", new_string="two")
    model = user.model(
        use("read", path="a.txt"), edit, sh("cp a.txt b.txt; pwd; exit 3"), use("search", pattern="tw"), "Done."
    )
    ran = user.run("--on", "phone")
    assert (ran["changed"], ran["commands"][0]["exit"]) == (["a.txt", "b.txt"], 3), ran
    assert model.results()[2:] == [f"{WORKSPACE}\n[exit 3]", "a.txt\n1\ttwo\nb.txt\n1\ttwo"]
    assert "Android" in model.requests[0]["messages"][0]["content"]
    assert user.run("--on", "phone", "--continue")["session"] == ran["session"]
    assert user.run("--on", "phone", "--continue", prompt="/rewind 1 files").status == 0
    assert {path.name: path.read_text() for path in phone.workspace.glob("*.txt")} == {"a.txt": "one\n"}


def test_with_the_bridge_down_nothing_runs_anywhere_and_connect_brings_it_back(user, phone):
    model = user.model("Hello.", sh("echo ran > here"), "Done.")
    session = user.run("--on", "phone")["session"]
    assert f"Connected to {ADDRESS}" in user.talos("phone", "status").out
    phone.disconnect()
    calls = (("phone", "status"), ("-p", "Go.", "--on", "phone"), ("-p", "Go.", "--resume", session), ("undo", session))
    for ran in (user.talos(*words) for words in (*calls, ("phone", "connect", ADDRESS))):
        assert (ran.status, DOWN in ran.err) == (1, True), ran
    assert (len(model.requests), len(list(user.data.glob("sessions/*.jsonl")))) == (1, 1)
    phone.listen()
    assert user.talos("phone", "connect", "5600", "--json")["state"] == "ready"
    assert tomllib.loads((user.data / "config.toml").read_text())["phone"] == {"device": ADDRESS}
    phone.drop()
    assert user.run("--resume", session)["changed"] == ["here"]  # The address that it knows is tried by itself.
    assert ((phone.workspace / "here").exists(), user.has("here")) == (True, False)


def test_the_report_names_the_undo_that_works(user, phone):
    user.model(use("write", path="new.txt", content="x"), "Done.")
    report = user.talos("-p", "Go.", "--on", "phone", "--mode", "accept-edits").err
    command = report.partition("(`talos ")[2].partition("`")[0]
    assert f"Run `talos {command}` again" in user.talos(*command.split()).out
    assert not (phone.workspace / "new.txt").exists()


def test_export_creates_a_file_on_the_phone_and_replaces_nothing(user, phone):
    def export(name):
        return user.talos("-p", f"/export {name}", "--continue", "--on", "phone")

    user.model("Done.")
    user.run("--on", "phone", prompt="first-words")
    (phone.workspace / "link").symlink_to("nowhere")
    os.mkfifo(phone.workspace / "pipe")
    before = set(os.listdir(phone.workspace))
    assert "Saved to" in export("talk.md").out
    made = phone.workspace / "talk.md"
    assert "first-words" in made.read_text()
    made.write_text("Mine.")
    for name in ("talk.md", "link", "pipe"):
        assert "File exists" in export(name).err
    assert "No such file" in export("no/talk.md").err
    assert (made.read_text(), set(os.listdir(phone.workspace)) - before) == ("Mine.", {"talk.md"})


def test_a_file_from_a_chat_is_only_attached_to_a_phone_session(user, phone):
    app, model = user.keep(Telegram()), user.model("First.", "Read it.")
    session = user.run("--on", "phone")["session"]
    paired(user, app)
    app.say(app.OWNER, f"/resume {session}")
    app.say(app.OWNER, files=[("notes.txt", b"noted-words")])
    app.sees("Read it.")
    assert ("noted-words" in (asked := json.dumps(model.requests[-1])), "talos-inbox" in asked) == (True, False)


def test_another_phone_is_never_taken_for_the_chosen_one(user, phone):
    user.settings('[phone]\ndevice = "some-serial"\n')
    assert DOWN in user.talos("phone", "status").err


def test_a_shell_that_does_not_start_has_its_own_message(user, phone):
    phone.break_shell()
    ran = user.talos("phone", "status")
    assert (ran.status, ran.err) == (
        1,
        "talos: Code couldn't start its terminal on this phone. Close and reopen Talos.\n",
    )


def test_a_session_of_this_computer_does_not_move(user, phone):
    user.model("Hello.")
    assert "works on this computer" in user.run("--on", "phone", "--resume", user.run()["session"])["error"]


def test_pairing_names_what_is_wrong_and_keeps_the_code_out_of_arguments(user, phone):
    assert "six digits" in user.talos("phone", "pair", "5601", "12345x").err
    assert "cannot tell where" in user.talos("phone", "pair", "123456").err
    assert "is not an address" in user.talos("phone", "pair", "a b;c:1", "123456").err
    assert "Pairing failed" in user.talos("phone", "pair", "5601", "123456").err
    # Only a real phone can pair, so here a script answers that one call as adb does, and lists the phone's new port.
    real = (user.programs / "adb").rename(user.programs / "real-adb")
    script = f"""#!/bin/sh
        case "$*" in
        "pair 127.0.0.1:5601") read code; [ "$code" = 123456 ] && echo Successfully paired;;
        "mdns services") printf 'adb-1\\t_adb-tls-connect._tcp\\t%s\\n' other.invalid:1 {ADDRESS};;
        *) exec {real} "$@";;
        esac"""
    (user.programs / "adb").write_text(script)
    (user.programs / "adb").chmod(0o755)
    phone.drop()
    assert f"Connected to {ADDRESS}" in user.talos("phone", "pair", "123456", "5601").out


def test_the_gate_goes_by_the_phones_files_and_the_judge_allows_nothing(user, phone):
    (phone.workspace / "out").symlink_to("/system")
    (phone.workspace / "plain").write_text("x")
    for words in ("touch", "pm"):
        assert user.talos("gate", "allow", "--on", "phone", words).status == 0
    expected = {
        ("cat plain", "ask"): "allow",
        ("cat out/toybox", "ask"): "ask",
        ("cat o*/toybox", "ask"): "ask",
        ("grep -r x .", "ask"): "ask",
        ("echo x > new", "accept-edits"): "allow",
        ("echo x > out/new", "accept-edits"): "ask",
        ("touch new", "ask"): "allow",
        ("cd out && touch new", "ask"): "ask",
        ("mkdir new", "auto"): "ask",
        ("mkdir new", "accept-edits"): "ask",
        ("mkdir input", "bypass"): "allow",
        ("pm list packages", "ask"): "ask",
        ("/system/bin/am start x", "bypass"): "ask",
        ("toybox timeout 5 sh -c 'settings put a b c'", "bypass"): "ask",
        ("echo 1 1 | xargs input tap", "bypass"): "ask",
        ("$(echo cGo | base64 -d) x", "bypass"): "ask",
        ("rm -rf /sdcard", "bypass"): "deny",
    }
    assert {key: decision(user, *key) for key in expected} == expected


def test_without_adb_it_says_what_to_install(user):
    user.settings('[phone]\nadb = "no-such-adb"\n')
    ran = user.talos("phone", "status")
    assert (ran.status, DOWN in ran.err, "install the program no-such-adb" in ran.err) == (1, True, True)


def test_mkshs_arithmetic_runs_no_command_unasked(user, phone):
    lines = ["test 'a[$(touch 1)]' -eq 1", "exit 'a[$(touch 2)]'", "x='a[$(touch 3)]'; [ -t x ]", "test 1 -lt 2"]
    user.model(*map(sh, lines), "Done.")
    ran = user.run("--on", "phone", "--mode", "plan")
    assert [path.name for path in phone.workspace.glob("[0-9]")] == []
    assert [one["command"] for one in ran["commands"]] == lines[3:]


def test_what_always_asks_is_seen_behind_androids_launchers_and_mkshs_ways(user, phone):
    asking = [
        "logwrapper pm list", "nc -l -p 1 am start", "sh /system/bin/pm list", "sh < /system/bin/pm",
        "ln -s /system/bin/pm x; ./x", "alias x=pm\nx", "set -A x pm; $x", "xargs -I{} {} list < f",
        "toybox $(cat f)", "shift 'a[$(pm)]'", "typeset -i x; x=$(cat f)",
    ]  # fmt: skip
    assert [line for line in asking if decision(user, line, "bypass") != "ask"] == []
    assert [line for line in ("echo */*", "cat {a..c}", "cat $EXECSHELL") if decision(user, line) != "ask"] == []
    assert decision(user, "[ -f a ] && echo *.txt; exit 1") == "allow"


def test_tools_that_would_act_on_this_computer_are_not_there(user, phone):
    calls = [use("schedule", prompt="Go.", at="in 20m"), use("browser", action="tabs"), use("computer", action="look")]
    model = user.model(*calls, "Done.")
    user.run("--on", "phone")
    assert ["works on the phone" in result for result in model.results()] == [True] * 3, model.results()


def test_a_tools_hook_runs_on_this_computer(user, phone):
    seen = user.folder / "seen"
    model = user.model(sh("echo hi"), "Done.", top=f'[[hooks]]\nevent = "before_tool"\ncommand = "pwd > {seen}"\n')
    user.run("--on", "phone")
    assert "hi" in model.results()[0], model.results()
    assert seen.read_text().endswith("no-project\n")


def test_a_rules_path_is_followed_on_the_phone(user, phone):
    (phone.workspace / "photos").mkdir()
    (phone.workspace / "card").symlink_to("photos")  # As /sdcard is a link.
    assert user.talos("gate", "deny", "--on", "phone", "--read", "card").status == 0
    assert decision(user, "cat card/a.jpg", "bypass") == "deny"


def test_continue_keeps_to_its_machine_where_both_have_the_same_path(user, phone):
    user.model("Hello.", "Hello.")
    here = user.run()["session"]
    header, _, rest = user.journal().read_text().partition("\n")
    twin = json.loads(header) | {"id": "twin", "on": "phone"}
    user.journal().with_name("twin.jsonl").write_text(f"{json.dumps(twin)}\n{rest}")
    assert user.run("--continue")["session"] == here
