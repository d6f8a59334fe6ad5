"""The VS Code extension: the files that its diff view is given, and the extension itself in real code-server."""

import json
import os
import signal
import threading

import pytest
from support.background import start
from support.code_server import QUIET, Editor, needed, packaged
from support.crew import Cast
from support.server import sh, use
from support.user import BUGGY, FIX, READ, TALOS, eventually, the_one
from support.window import Window

FIXED = BUGGY.replace("a - b", "a + b")
LONG = "".join(f"line {number}\n" for number in range(3000))


def events(user, kind):
    return [one for one in map(json.loads, user.journal().read_text().splitlines()) if one["type"] == kind]


def waiting_card(user, mode="ask"):
    """Runs until a card waits. Gives a way to ask for its files."""
    session, reaches = start(user, "--mode", mode)
    reaches("waiting")
    window, card = Window(user), events(user, "card_raised")[-1]["card"]
    return lambda card=card: window.call("GET", f"/api/sessions/{session}/cards/{card}/files")


def sides(asked):
    return [
        (one["path"].split("/project/")[1], one["problem"] or (one["before"], one["after"]))
        for one in asked()[1]["files"]
    ]


@pytest.mark.parametrize(
    ("saved", "call", "before", "after"),
    [
        (
            "a\r\nb\r\nc".encode("utf-16"),
            use("edit", path="f", old_string="b", new_string="é\ny"),
            "a\r\nb\r\nc",
            "a\r\né\r\ny\r\nc",
        ),
        (b"a\r\n", use("write", path="f", content="a\nb"), "a\r\n", "a\r\nb"),
        (None, use("write", path="f", content=""), None, ""),
        (
            LONG,
            use("edit", path="f", old_string="line", new_string="row", replace_all=True),
            LONG,
            LONG.replace("line", "row"),
        ),
    ],
    ids=["UTF-16 and CRLF", "no last line end", "new and empty", "past the end of the card's diff"],
)
def test_a_card_gives_the_whole_file_before_and_after(user, saved, call, before, after):
    if saved:
        user.put("f", saved)
    user.model(use("read", path="f"), call)
    assert sides(waiting_card(user)) == [("f", (before, after))]


def test_each_file_of_a_deleted_folder_is_given_or_explained(user):
    user.put("old/deep/a", "a\n")
    user.put("old/b", b"\0\1\2")
    (user.project / "old/c").symlink_to("../calc.py")
    user.model(use("delete", path="old"))
    expected = {"old/deep/a": ("a\n", None), "old/b": "It is not text.", "old/c": "It is not an ordinary file."}
    assert dict(sides(waiting_card(user))) == expected


def test_nothing_is_given_once_the_file_has_changed_or_for_another_card(user):
    user.model(READ, FIX)
    asked = waiting_card(user)
    assert sides(asked) == [("calc.py", (BUGGY, FIXED))]
    user.put("calc.py", BUGGY.rstrip())  # The card's diff would be the same.
    assert "has changed since" in sides(asked)[0][1]
    assert asked("0000") == (400, {"error": "This card no longer waits for an answer."})


def test_a_call_that_a_hook_has_changed_is_not_guessed_at(user):
    said = json.dumps({"hookSpecificOutput": {"updatedInput": {"path": "f", "content": "a"}}})
    hook = f'[[hooks]]\nevent = "before_tool"\ncommand = {json.dumps(f"echo {said!r}")}\n'
    user.model(use("write", path="f", content="a\n"), gateway=hook)
    assert "A hook changed the call" in sides(waiting_card(user))[0][1]


def test_a_mask_is_not_shown_where_a_key_would_be_written(user):
    user.model(use("write", path="f", content=f"ghp_{'a1' * 18}\n"))
    assert "cannot work out" in sides(waiting_card(user))[0][1]


def test_a_helpers_work_is_given_unless_it_has_to_be_merged(user):
    user.put("long", LONG)
    user.commit()

    def meddle(_):
        user.put("long", LONG + "mine\n")
        return use("more", tool="apply", arguments={"helper": 1})

    asks = json.dumps({"hookSpecificOutput": {"permissionDecision": "ask"}})
    Cast(
        user,
        gateway=f'[[hooks]]\nevent = "before_tool"\nmatch = "apply"\ncommand = {json.dumps(f"echo {asks!r}")}\n',
        lead=[use("helper", task="alpha", worktree=True), meddle],
        alpha=[READ, FIX, sh("printf new > new; rm test_calc.py; sed -i 1d long"), "Mended."],
    )
    found = dict(sides(waiting_card(user, "bypass")))
    assert (found["calc.py"], found["new"], found["test_calc.py"][1]) == ((BUGGY, FIXED), (None, "new"), None)
    assert "cannot work out" in found["long"]


@pytest.fixture(scope="module")
def vsix(tmp_path_factory):
    return packaged(tmp_path_factory.mktemp("vsix"))


@pytest.fixture
def editor(user, vsix):
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=needed("chromium"), args=QUIET)
        editor = Editor(user, browser, vsix)
        yield editor
        editor.shot("end")
        editor.close()
        browser.close()


@pytest.mark.peer
@pytest.mark.timeout(600)
def test_a_turn_from_a_selection_to_cards_reviewed_in_the_diff_view(user, editor):
    hidden, new = threading.Event(), use("write", path="notes.txt", content="one\r\ntwo\r\n")
    model = user.model(
        READ,
        FIX,
        lambda _: (hidden.wait(120), new)[1],
        use("delete", path="test_calc.py"),
        "All done.",
        top='mode = "ask"',
    )
    page, chat = editor.page, editor.chat
    editor.start()
    editor.open("calc.py")
    page.keyboard.press("Control+End")
    page.keyboard.type("# see @test_calc.py ")
    page.keyboard.press("Shift+ArrowUp")
    page.keyboard.press("Shift+Home")
    editor.command("Talos: Send Selection to Talos")
    chat.get_by_text("calc.py:2-3").wait_for()
    editor.say("Fix this.")

    chat.get_by_role("button", name="Review in the editor").click()
    told = json.dumps(model.requests[0])
    assert "calc.py:2-3, with unsaved changes" in told
    assert ("return a - b" in told, "# see @test_calc.py" in told, "unittest" in told) == (True, True, False)
    eventually(lambda: (editor.side("original"), editor.side("modified")) == (BUGGY.split("\n"), FIXED.split("\n")))
    editor.shot("review")
    for allow in (chat.get_by_role("button", name="Allow once"), page.get_by_role("button", name="Allow This Change")):
        allow.click()
        page.locator(".monaco-dialog-box").get_by_text("There are unsaved changes in calc.py.").wait_for()
        editor.shot("unsaved")
        editor.press(".monaco-dialog-box", "Cancel")
    chat.get_by_text("Not allowed yet").first.wait_for()
    assert events(user, "card_answered") == []
    editor.press(".editor-actions", "Allow This Change")
    editor.press(".monaco-dialog-box", "Allow Anyway")
    editor.tab("calc.py (proposed)").wait_for(state="detached")
    eventually(lambda: user.get("calc.py").decode() == FIXED)

    editor.explore()
    hidden.set()
    page.locator(".notifications-toasts").get_by_text("Talos waits for you: Create notes.txt").wait_for()
    editor.shot("notified")
    editor.press(".notifications-toasts", "Review")
    editor.tab("notes.txt (new file)").wait_for()
    eventually(lambda: editor.side("modified") == ["one", "two", ""])
    editor.icon.click()
    chat.get_by_role("button", name="Allow once").click()
    editor.tab("notes.txt (new file)").wait_for(state="detached")

    chat.get_by_role("heading", name="Delete the file test_calc.py").wait_for()
    editor.press(".sidebar", "Review the Waiting Edit")
    editor.tab("test_calc.py (to be deleted)").wait_for()
    (badge := editor.icon.locator(".badge-content", has_text="1")).wait_for()
    editor.shot("deletion")
    editor.press(".statusbar", "Deny")
    chat.get_by_text("All done.").first.wait_for()
    badge.wait_for(state="hidden")
    assert [one["choice"] for one in events(user, "card_answered")] == ["once", "once", "deny"]
    assert (user.get("notes.txt"), user.has("test_calc.py")) == (b"one\r\ntwo\r\n", True)

    editor.command("Preferences: Toggle between Light/Dark Themes")
    chat.locator("html[data-theme=dark]").wait_for()
    editor.shot("dark")
    before = the_one(lambda: editor.running("gui"))
    chat.locator("body").evaluate("(body) => body.classList.add('old')")
    editor.command("Talos: Restart")
    eventually(lambda: (now := editor.running("gui")) and before not in now)
    chat.locator("body:not(.old)").get_by_text("All done.").first.wait_for()
    ask = "(_, path) => talosHost.request('GET', path).catch((error) => error.message)"
    assert chat.locator("body").evaluate(ask, "/api/../") == "That is not one of Talos's routes."


@pytest.mark.peer
@pytest.mark.timeout(600)
def test_the_diff_view_says_what_it_does_not_show_and_what_a_yes_covers(user, editor):
    user.put("old/a.txt", "a\n")
    user.put("old/b.bin", b"\0\1\2")
    hidden, name = threading.Event(), "[go](command:talos.allow)"
    indent = use("edit", path="calc.py", old_string="    return", new_string="  return")
    model = user.model(
        READ, indent, use("delete", path="old"), lambda _: (hidden.wait(120), use("write", path=name, content=""))[1]
    )
    page, chat = editor.page, editor.chat
    editor.start()
    editor.open("test_calc.py")
    editor.command("Talos: Send File to Talos")
    chat.get_by_role("button", name="Remove test_calc.py").wait_for()
    editor.say("Tidy up.")
    chat.get_by_role("button", name="Review in the editor").click()
    assert "import unittest" in json.dumps(model.requests[0])
    editor.tab("calc.py (white space changes)").wait_for()
    editor.press(".editor-actions", "Deny This Change")

    chat.get_by_role("heading", name="Delete the folder old").wait_for()
    editor.command("Talos: Review the Waiting Edit")
    page.locator(".quick-input-list").get_by_text("cannot be shown").wait_for()
    editor.shot("several")
    editor.press(".quick-input-widget", "OK")
    editor.tab("old/a.txt (to be deleted)").wait_for()
    editor.tab("b.bin.diff").click()
    page.locator(".view-lines").get_by_text("It is not text.").wait_for()
    editor.shot("unshown")
    editor.explore()
    editor.press(".statusbar", "Allow")
    page.locator(".monaco-dialog-box").get_by_text("Allow the changes to all 2 files?").wait_for()
    editor.press(".monaco-dialog-box", "Allow")
    eventually(lambda: not user.has("old"))
    eventually(lambda: editor.tab("").count() == 1)

    hidden.set()
    (told := page.locator(".notification-list-item-message", has_text="Talos waits for you: Create")).wait_for()
    assert (told.locator("a").count(), user.get("calc.py").decode()) == (0, BUGGY)


@pytest.mark.peer
@pytest.mark.timeout(600)
def test_a_project_cannot_choose_the_program_and_talos_ends_with_the_editor(user, editor):
    planted = user.put("bin/talos", f"#!/bin/sh\ntouch {user.folder}/ran\n")
    planted.chmod(0o755)
    user.put(".vscode/settings.json", json.dumps({"talos.program": str(planted)}))
    user.env["PATH"] = f"bin:{planted.parent}:{user.env['PATH']}"
    (user.programs / "talos").unlink()
    user.model()
    editor.start()
    editor.command("Talos: Open the Chat")
    editor.chat.get_by_text("The only Talos on PATH is inside this workspace").wait_for()
    planted.unlink()
    editor.chat.get_by_role("link", name="Start Talos").click()
    editor.chat.get_by_text("Talos was not found on PATH").wait_for()

    (user.programs / "talos").symlink_to(TALOS)
    editor.chat.get_by_role("link", name="Start Talos").click()
    editor.chat.locator("#app > *").first.wait_for()
    server = the_one(lambda: editor.running("gui", "--no-open"))
    os.kill(server, signal.SIGKILL)
    editor.chat.get_by_text("Talos has stopped (SIGKILL)").wait_for()
    editor.chat.get_by_role("link", name="Start Talos").click()
    editor.chat.locator("#app > *").first.wait_for()

    host = the_one(lambda: editor.running("--type=extensionHost"))
    os.kill(host, signal.SIGKILL)
    eventually(lambda: not editor.running("gui", "--no-open"))
    assert not (user.folder / "ran").exists()


@pytest.mark.peer
@pytest.mark.timeout(600)
def test_nothing_starts_until_the_workspace_is_trusted(user, editor):
    user.model()
    editor.start(trusted=False)
    editor.page.locator(".statusbar").get_by_text("Restricted Mode").click()
    trust = editor.page.get_by_role("button", name="Trust", exact=True)
    trust.wait_for()
    assert (editor.icon.count(), editor.running("gui")) == (0, [])
    trust.click()
    editor.icon.wait_for()
    editor.press(".monaco-modal-editor-block", "Close Modal Editor")
    editor.icon.click()
    editor.chat.locator("#app > *").first.wait_for()
    assert len(editor.running("gui")) == 1
