"""Real language servers report what an edit broke, and a stand-in has the faults."""

import asyncio
import json
import os
import shutil
import socket
import sys
from pathlib import Path

import pytest
from support.live import live
from support.server import sh, use
from support.user import READ, eventually

from talos._base.waiting import within
from talos._extend.language.problems import errors_in, introduced
from talos._home.folder import Home
from talos._machine.sandbox.choice import choose
from talos._protocol import commands

KINDS = ["landlock", pytest.param("bubblewrap", marks=pytest.mark.peer)]
STAND_IN = Path(__file__).parent / "support/language_server.py"
BREAK = use("edit", path="calc.py", old_string="a - b", new_string="a - c")


def write(path, content):
    return use("write", path=path, content=content)


def edit(path, old, new):
    return use("edit", path=path, old_string=old, new_string=new)


def results(user, *calls, settings="", mode="bypass", **model):
    model = user.model(*calls, "Done.", top=settings, **model)
    ran = user.run(mode=mode)
    assert ran.status == 0, ran
    return model.results()


def notices(user):
    events = map(json.loads, user.journal().read_text().splitlines())
    return [text for event in events if (text := event.get("text", "")).startswith("The language server")]


def sandbox(user, kind):
    if kind != "off" and not choose(kind, Home(str(user.data))):
        pytest.skip(f"{kind} does not work here")
    return f'[sandbox]\nkind = "{kind}"\n'


def with_ty(user):
    (user.programs / "ty").symlink_to(Path(sys.executable).with_name("ty"))
    return "[language_servers.ty]\ntimeout = 60\n"


def stand_in(user, *words, more="timeout = 30"):
    command = ["python3", shutil.copy(STAND_IN, user.programs), *words]
    return f'[language_servers.fake]\ncommand = {json.dumps(command)}\nfiles = ["*.x"]\n{more}\n'


def on_path(user, name, folder=None):
    program = (folder or user.programs) / name
    program.parent.mkdir(exist_ok=True)
    program.write_text(f"#!{user.programs}/python3\n{STAND_IN.read_text().replace('sys.argv[1:]', 'False')}")
    program.chmod(0o755)
    return program


@pytest.mark.parametrize("kind", ["off", *KINDS])
def test_ty_is_found_and_reports_the_error_that_an_edit_introduced(user, kind):
    with_ty(user)
    told = results(user, READ, BREAK, edit("calc.py", "- c", "+ b"), settings=sandbox(user, kind), mode="accept-edits")
    assert told[1].startswith("Edited calc.py at line 2.\nty reports 1 new error:\ncalc.py:2:16: ")
    assert "`c`" in told[1]
    assert told[2] == "Edited calc.py at line 2."
    assert not user.processes()


def test_old_errors_are_not_repeated_and_columns_count_characters(user):
    name = "a b/naïve #1%.py"
    user.put(name, "\ufeffx = 1\r\nprint(old)\r\n".encode("utf-16-le"))
    calls = use("read", path=name), edit(name, "x = 1", "\n\nx = 2"), edit(name, "x = 2", "x = '😀😀' + new")
    told = results(user, *calls, settings=with_ty(user))
    assert "error" not in told[1]
    assert f"ty reports 1 new error:\n{name}:3:12: " in told[2]


def test_ty_sees_what_commands_changed_and_what_an_edit_breaks_elsewhere(user):
    told = results(
        user,
        write("one.py", "from calc import add\n"),
        sh("echo 'def sub(): ...' >> calc.py; echo 'y = 1' > made.py"),
        write("two.py", "from calc import sub\nfrom made import y\n"),
        READ,
        edit("calc.py", "def sub", "def minus"),
        sh("echo 'from gone import z' > one.py"),
        edit("calc.py", "a - b", "a + b"),
        settings=with_ty(user),
    )
    assert told[2] == "Created two.py (2 lines)."
    assert "ty reports 1 new error:\ntwo.py:1:18: " in told[4]
    assert told[6] == "Edited calc.py at line 2."


@pytest.mark.peer
@pytest.mark.parametrize("kind", ["landlock", "bubblewrap"])
@pytest.mark.parametrize(
    ("name", "program", "file", "text"),
    [
        ("pyright", "pyright-langserver", "a.py", "print(old)\nprint(1)\n"),
        ("pylsp", "pylsp", "a.py", "print(old)\nprint(1)\n"),
        ("typescript-language-server", "typescript-language-server", "a.ts", "isNaN(old);\nisNaN(1);\n"),
    ],
)
def test_other_real_servers(user, kind, name, program, file, text):
    if not (found := shutil.which(program)):
        pytest.skip(f"needs {program}")
    (user.programs / program).symlink_to(found)
    (user.programs / "node").symlink_to(shutil.which("node"))
    user.put(file, text)
    calls = use("read", path=file), edit(file, "(1)", "(fresh)"), edit(file, "(fresh)", "(2)")
    settings = f"{sandbox(user, kind)}[language_servers.{name}]\ntimeout = 60"
    told = results(user, *calls, settings=settings, mode="accept-edits")
    assert f"{name} reports 1 new error:\n{file}:2:7: " in told[1]
    assert told[2] == f"Edited {file} at line 2."


def test_pushed_errors_are_new_ones_only_and_bounded(user):
    user.put("ü x.x", "BAD_old\nfine\n")
    many = "".join(f"BAD{number}\n" for number in range(25))
    calls = use("read", path="ü x.x"), edit("ü x.x", "BAD_old", "MEH\n😀 BAD_new\nBAD_old"), edit("ü x.x", "fine", many)
    told = results(user, *calls, settings=stand_in(user))
    assert told[1].splitlines()[1:] == ["fake reports 1 new error:", "ü x.x:2:3: BAD_new"]
    assert "25 new errors" in told[2]
    assert told[2].endswith("BAD9\n[and 15 more]")


def test_the_server_hears_of_files_that_commands_changed(user):
    calls = write("a.x", "ok"), sh("rm calc.py; echo >> test_calc.py; touch new"), edit("a.x", "ok", "BAD")
    told = results(user, *calls, settings=stand_in(user, "watch"))
    assert told[2].endswith("BAD a.x=2 calc.py=3 new=1 test_calc.py=2")


@pytest.mark.parametrize(
    ("old", "new", "lines"),
    [
        ("a\nBAD\n", "x\ny\na\nBAD\n", []),
        ("a\nBAD\nb\nc\n", "a\nb\nc\n  BAD\n", []),
        ("a\nf(BAD)\n", "a\ng(1,\n  BAD)\n", []),
        ("a\nBAD\n", "BAD\na\nBAD\n", [0]),
        ("f(BAD)\na\nb\nc\n", "f()\na\nb\ng(BAD)\n", [3]),
    ],
)
def test_an_error_is_followed_through_the_edit(old, new, lines):
    def errors(text):
        at = [number for number, line in enumerate(text.split("\n")) if "BAD" in line]
        return errors_in([{"range": {"start": {"line": n, "character": 0}}, "message": f"line {n}"} for n in at], text)

    assert [one.line for one in introduced(errors(old), old, errors(new), new)] == lines


@pytest.mark.parametrize(
    ("fault", "timeout", "words"),
    [
        ("mute", 0.3, "did not answer within 0.3 s"),
        ("babble", 30, "does not speak"),
        ("nonsense", 30, "does not speak"),
        ("flood", 30, "without end"),
    ],
)
def test_a_faulty_server_is_named_once_and_fails_no_edit(user, fault, timeout, words):
    calls = (write(f"{number}.x", "BAD") for number in range(4))
    told = results(user, *calls, settings=stand_in(user, fault, more=f"timeout = {timeout}"))
    assert told == [f"Created {number}.x (1 line)." for number in range(4)]
    (notice,) = notices(user)
    assert words in notice
    assert not user.processes()


def test_a_crashed_server_starts_again_but_not_for_ever(user):
    texts = ["CRASH", "BAD", "CRASH", "CRASH", "CRASH", "BAD"]
    told = results(user, *(write(f"{n}.x", text) for n, text in enumerate(texts)), settings=stand_in(user))
    assert ["new error" in one for one in told] == [False, True, False, False, False, False]
    (notice,) = notices(user)
    assert "fake ended with exit 1 (fatal error: out of cheese)" in notice


async def call(session, step):
    return (await (await session.tools.prepare(step.name, step.arguments)).run()).text


def test_a_slow_start_holds_up_one_edit_whose_errors_come_later(as_user):
    as_user.model(top=stand_in(as_user, "late", more="timeout = 1.5"))

    async def go():
        async with live(mode="bypass") as session, asyncio.timeout(60):
            assert await call(session, write("a.x", "BAD 0")) == "Created a.x (1 line)."
            await within(call(session, edit("a.x", "0", "1")), 1.4)
            as_user.put("go", "")
            number = 1
            while "a.x:1:1: BAD" not in await call(session, edit("a.x", str(number), str(number := number + 1))):
                await asyncio.sleep(0.1)

    asyncio.run(go())


@pytest.mark.parametrize("kind", ["off", *KINDS])
def test_no_server_outlives_a_killed_session(user, kind):
    settings = sandbox(user, kind) + stand_in(user, "late", more="timeout = 100")
    user.model(write("a.x", "BAD"), top=settings)
    talos = user.start("-p", "Do it.", "--mode", "accept-edits")
    eventually(lambda: user.running("late"))
    talos.kill()
    eventually(lambda: not user.processes())


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield str(listener.getsockname()[1])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("mode", "more", "reached"),
    [
        ("accept-edits", "", ""),
        ("accept-edits", "sandbox = false", " project data network token"),
        ("bypass", "", " project data network token"),
        ("bypass", "sandbox = true", ""),
    ],
)
def test_what_a_server_can_reach(user, port, kind, mode, more, reached):
    user.env |= {"OTHER_TOKEN": "made-up-token", "TEST_MODEL_KEY": "made-up-key-0123456789"}
    settings = sandbox(user, kind) + stand_in(user, "probe", port, more=f"timeout = 30\n{more}")
    (told,) = results(user, write("a.x", "BAD"), settings=settings, mode=mode, gateway='api_key_env = "TEST_MODEL_KEY"')
    assert told.endswith(f"a.x:1:1: BAD{reached}")


def test_leaving_bypass_confines_a_running_server_and_the_users_git_changes_stay(as_user, port):
    as_user.model(top=sandbox(as_user, "landlock") + stand_in(as_user, "probe", port))

    async def go():
        async with live(mode="bypass") as session:
            assert (await call(session, write("a.x", "BAD"))).endswith("network")
            await session.send(commands.Switch(mode="ask"))
            assert (await call(session, write("b.x", "BAD"))).endswith("BAD")
            as_user.put(".git/hooks/pre-commit", "true")

    asyncio.run(go())
    assert as_user.has(".git/hooks/pre-commit")


def test_without_a_sandbox_a_server_that_runs_project_code_must_be_named(user):
    on_path(user, "gopls")
    off = sandbox(user, "off")
    assert results(user, write("a.go", "BAD"), settings=off, mode="accept-edits") == ["Created a.go (1 line)."]
    assert "add [language_servers.gopls]" in notices(user)[0]
    named = f"{off}[language_servers.gopls]\ntimeout = 30\n"
    assert "new error" in results(user, write("b.go", "BAD"), settings=named, mode="accept-edits")[0]
    assert "error" not in results(user, write("c.go", "BAD"), settings=f"{named}sandbox = true")[0]
    assert "only in a sandbox" in notices(user)[0]


def test_a_program_in_the_project_or_on_a_relative_path_is_never_found(user):
    planted = on_path(user, "zls", user.project / "bin")
    on_path(user, "zls", user.folder / "beside")
    (user.programs / "zls").symlink_to(planted)
    user.env["PATH"] = os.pathsep.join(["bin", "../beside", str(planted.parent), user.env["PATH"]])
    assert results(user, write("a.zig", "BAD")) == ["Created a.zig (1 line)."]
    chosen = '[language_servers.zls]\ncommand = "bin/zls"\ntimeout = 30'
    assert "new error" in results(user, write("b.zig", "BAD"), settings=chosen)[0]


@pytest.mark.parametrize("settings", ["tools.find_language_servers = false", "language_servers.zls.enabled = false"])
def test_servers_can_be_switched_off(user, settings):
    on_path(user, "zls")
    assert results(user, write("a.zig", "BAD"), settings=settings) == ["Created a.zig (1 line)."]


def test_without_a_matching_server_no_client_is_loaded(user):
    user.env["PYTHONVERBOSE"] = "1"
    user.model(READ, "Done.", write("a.txt", "x"), "Done.")
    assert "_extend.language" not in user.run().err
    loaded = user.run().err
    assert "_extend.language.choosing" in loaded
    assert "_extend.language.starting" not in loaded
