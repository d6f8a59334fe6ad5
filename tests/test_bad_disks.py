"""A full disk, a read-only data folder, a deleted working folder and a damaged cache."""

import asyncio
import json
import shutil

import pytest
from support.disk import Disk
from support.mcp_server import Mock, configure
from support.seller import GOODS, Seller, fund
from support.server import sh, use
from support.user import BUGGY, FIX, READ, eventually, files_in
from support.window import Window
from test_plugins import TOOL, install
from test_window_server import linked

LONG = "Go on. " * 1000  # More than the last block of a file can have to spare.
CAUSES = {"full": "No space left on device", "read-only": "Read-only file system", "forbidden": "Permission denied"}


def contents(folder):
    return {path: data for path, data in files_in(folder).items() if path.name != "filler"}


def told(window, query, text="Hello."):
    """What a page hears when it sends a prompt."""

    async def send():
        async with linked(window, query) as page:
            await page.send("prompt", text=text)
            return await page.until("told", number=1)

    return asyncio.run(send())


@pytest.mark.peer
@pytest.mark.parametrize("fault", CAUSES)
def test_a_data_folder_that_takes_nothing_is_named_stays_readable_and_loses_nothing(user, fault):
    model = user.model(READ, FIX, "Fixed.", gateway=fund(user))
    session, disk = user.run()["session"], Disk(user, user.data)
    if fault == "forbidden":
        user.through += ["setpriv", "--bounding-set=-dac_override"]  # As for anyone but root.
    window, before, asked = Window(user), contents(disk.path), len(model.requests)
    {"full": disk.fill, "read-only": disk.make_read_only, "forbidden": disk.forbid}[fault]()
    for words in (
        ("-p", LONG),
        ("-p", LONG, "--continue"),
        ("--bg", LONG),
        ("wallet", "policy", "set", "daily", "3"),
        ("config", "set", "mode", "plan"),
    ):
        ran = user.talos(*words)
        assert (ran.status, CAUSES[fault] in ran.err, "try again" in ran.err) == (1, True, True), ran
    for query in ("", f"session={session}"):
        assert CAUSES[fault] in told(window, query, LONG)["text"]
    eventually(lambda: user.processes() == [window.process.pid])
    assert len(model.requests) == asked
    listed = json.loads(user.talos("sessions", "list", "--json").out)
    assert [row["id"] for row in listed] == [row["id"] for row in window.call("GET", "/api/sessions")[1]] == [session]
    assert "Fixed." in user.talos("sessions", "show", session).out
    assert user.talos("wallet", "ledger", "--json").out == "[]\n"
    assert all(path.read_bytes().startswith(data) for path, data in before.items())
    disk.mend()
    assert (user.talos("undo").status, user.get("calc.py").decode()) == (0, BUGGY)
    assert (user.run("--continue")["session"], "Fixed." in model.shown()) == (session, True)


@pytest.mark.peer
def test_a_session_can_be_deleted_to_make_room(user):
    user.model(READ, FIX, sh("seq 9000"), "Fixed.")
    session, disk = user.run()["session"], Disk(user, user.data)
    assert session in user.talos("sessions", "search", "fixed").out
    disk.fill()
    ran = user.talos("sessions", "delete", session)
    assert (ran.status, list(disk.path.glob("sessions/*"))) == (0, []), ran


@pytest.mark.peer
def test_a_full_disk_under_the_ledger_pays_nothing_unrecorded_and_keeps_what_was_bought(user):
    seller = user.keep(Seller())
    first, second = (use("fetch", url=f"{seller.url}/5?{item}") for item in "ab")
    model = user.model(first, "Done.", second, "Done.", gateway=fund(user, mode="auto"))
    disk = Disk(user, user.data / "wallet")
    disk.fill()
    assert "No space left on device" in user.run()["refused"][0]["reason"]
    assert not seller.paid
    disk.mend()

    def fill_and_deliver(http):
        with open(disk.path / "ledger.jsonl", "ab") as ledger:  # Blank lines, to the end of its block.
            ledger.write(b"\n" * (-ledger.tell() % disk.block))
        disk.fill()
        Seller.deliver(seller, http)

    seller.deliver = fill_and_deliver
    assert "No space left on device" in user.run().err
    assert GOODS in model.results()[0]
    (row,) = json.loads(user.talos("wallet", "ledger", "--json").out)
    assert (row["state"], len(seller.paid)) == ("unknown", 1)


@pytest.mark.peer
def test_a_full_disk_under_the_project_leaves_its_files_whole(user):
    disk = Disk(user, user.project)
    before = contents(disk.path)
    disk.fill()
    results = user.results_of(READ, FIX, use("write", path="new", content="x"))
    assert all("No space left on device" in result for result in results[1:])
    assert contents(disk.path) == before


def test_a_run_whose_folder_is_deleted_stops_and_goes_on_once_it_is_back(user):
    copy = shutil.copytree(user.project, user.folder / "copy")
    write = use("write", path="new.txt", content="x")
    model = user.model(sh("touch made"), lambda _: (shutil.rmtree(user.project), write)[1], "Back.")
    ran = user.run()
    assert (ran.status, f"{user.project} is gone" in ran["error"], user.project.exists()) == (1, True, False)
    user.cwd = user.home
    for flag in ("-p", "--bg"):
        refused = user.talos(flag, "Go.", "--resume", ran["session"])
        assert (refused.status, f"{user.project}, which is gone" in refused.err) == (2, True)
    eventually(lambda: not user.processes())
    copy.rename(user.project)
    assert user.run("--resume", ran["session"])["answer"] == "Back."
    assert "did not run" in model.results()[1]


def test_from_a_deleted_folder_nothing_new_starts_and_old_sessions_still_work(user):
    user.model(READ, FIX, "Fixed.")
    session = user.run()["session"]
    user.through = ["sh", "-c", 'mkdir "$0" && cd "$0" && rmdir "$0" && exec "$@"', user.folder / "gone"]
    for words in (("-p", "Go."), ("-p", "Go.", "--continue"), ("--bg", "Go."), ("gui", "--no-open")):
        ran = user.talos(*words)
        assert (ran.status, "The current folder no longer exists" in ran.err) == (2, True)
    assert [row["id"] for row in json.loads(user.talos("sessions", "list", "--json").out)] == [session]
    assert (user.talos("undo", session).status, user.get("calc.py").decode()) == (0, BUGGY)
    assert user.run("--resume", session).status == 0


def test_a_window_whose_folder_is_deleted_says_so_and_serves_other_sessions(user):
    user.model("Hello.")
    session = user.run()["session"]
    user.cwd = user.folder / "gone"
    user.cwd.mkdir()
    window = Window(user)
    user.cwd.rmdir()
    assert f"There is no folder {user.cwd}" in told(window, "")["text"]
    assert "failure" not in told(window, f"session={session}")
    eventually(lambda: [row["id"] for row in window.call("GET", "/api/sessions")[1]] == [session])


def test_a_damaged_cache_changes_nothing_and_is_rebuilt(user):
    configure(user, t=Mock(user))
    install(user, TOOL)
    user.put(".mcp.json", "{}")
    for name, text in {"commands/hi.md": "Hi.", "skills/s/SKILL.md": "---\ndescription: D\n---\nSkilful."}.items():
        (user.data / name).parent.mkdir(parents=True)
        (user.data / name).write_text(text)
    calls = [use("skill", name="s"), use("mcp__t__look", text="a"), use("plugin__demo__hello")]
    model = user.model(lambda request: "Done." if len(request["messages"]) > 2 else calls)
    cache, sessions = user.data / "cache", []

    def work():
        sessions.insert(0, user.run()["session"])
        found = json.loads(user.talos("sessions", "search", "do it", "--json").out)
        assert [row["id"] for row in found] == sessions
        return [result.partition("\n\n[Talos]")[0] for result in model.results()], set(contents(cache))

    results, files = work()
    assert {"commands", "mcp", "models", "passed-over", "skills"} <= {path.parent.name for path in files}

    def file_for_folder(folder):
        shutil.rmtree(folder)
        folder.write_text("A file.")

    for places, damage in (
        (files, lambda path: path.write_bytes(bytes(range(255, -1, -1)) * 40)),
        (files, lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])),
        (files, lambda path: path.write_text('{"until": [], "other": "JSON"}')),
        (files, lambda path: (path.unlink(), (path / "inner").mkdir(parents=True))),
        ({path.parent for path in files} - {cache}, file_for_folder),
        ([cache], file_for_folder),
    ):
        for path in places:
            damage(path)
        again, rebuilt = work()
        assert (again, rebuilt >= files) == (results, True)
