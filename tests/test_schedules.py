"""Prompts that run by themselves."""

import json
import shutil
import signal
import time
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
import test_window
from playwright.sync_api import expect
from support import background
from support.apps.base import Serve, paired
from support.apps.telegram import Telegram
from support.crew import Cast
from support.server import sh, use
from support.user import eventually
from test_window import click, scan
from test_window_settings import Settings

from talos._base.errors import UsageError
from talos._home.folder import Home
from talos._store import timing
from talos._store.schedule import Go, Wanted
from talos._store.schedules import Schedules

browser, page = test_window.browser, test_window.page
PRICED = "price = { input = 1, output = 1 }\n"
COUNT = sh("echo once >> count")
YORK = ZoneInfo("America/New_York")
SAMPLE = Path(__file__).parent / "formats" / "schedules-1.json"


def add(user, *flags, prompt="Count."):
    ran = user.talos("schedule", "add", prompt, *flags)
    assert ran.status == 0, ran
    return ran.out.split()[1].rstrip(".")


def rows(user):
    return json.loads(user.talos("schedule", "list", "--json").out)


def store(user):
    return Schedules(Home(str(user.data)))


def miss(user, seconds=3 * 86_400):
    """As if the computer had been off for so long."""
    with store(user).changing() as schedules:
        for one in schedules:
            one.since -= seconds


def at(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.mark.parametrize(
    ("cron", "start", "expected"),
    [
        ("0 9 * * *", "2027-03-13T08:00-05:00", ["03-13 09:00 EST", "03-14 09:00 EDT", "03-15 09:00 EDT"]),
        ("30 2 * * *", "2027-03-13T03:00-05:00", ["03-14 03:00 EDT", "03-15 02:30 EDT"]),
        ("30 1 * * *", "2027-11-07T00:00-04:00", ["11-07 01:30 EDT", "11-08 01:30 EST"]),
        ("30 1 * * *", "2027-11-07T01:10-05:00", ["11-08 01:30 EST"]),
        ("0 * * * *", "2027-11-07T00:30-04:00", ["11-07 01:00 EDT", "11-07 01:00 EST", "11-07 02:00 EST"]),
        ("0 0 29 feb *", "2027-01-01T00:00-05:00", ["02-29 00:00 EST"]),
    ],
)
def test_cron_is_right_across_daylight_saving(cron, start, expected):
    moment, found = at(start), []
    for _ in expected:
        found.append(timing.shown(moment := timing.cron_after(cron, YORK, moment), YORK)[9:])
    assert found == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("9:00", "03-14 09:00 EDT"),
        ("23:00", "03-13 23:00 EST"),
        ("Tomorrow 23:00", "03-14 23:00 EDT"),
        ("in 2 hours", "03-13 14:00 EST"),
        ("2027-03-14 02:30", "03-14 03:30 EDT"),
        ("2027-11-07T01:30", "11-07 01:30 EDT"),
        ("2027-04-01T12:00Z", "04-01 08:00 EDT"),
    ],
)
def test_a_single_time(text, expected):
    assert timing.shown(timing.moment_of(text, YORK, at("2027-03-13T12:00-05:00")), YORK)[9:] == expected


def test_a_wrong_schedule_is_named_and_nothing_is_stored(user):
    for flags, cause in {
        (): "Say when",
        ("--cron", "61 * * * *"): "bad minute",
        ("--cron", "* * * * * *"): "five fields",
        ("--cron", "0 0 31 2 *"): "is no cron line",
        ("--at", "01/02/2027"): "is not a time",
        ("--at", "25:00"): "is not a time",
        ("--at", "2020-01-01 09:00"): "has passed",
        ("--at", "9:00", "--zone", "../etc"): "no time zone",
        ("--at", "9:00", "--folder", "nowhere"): "not a folder",
        ("--at", "9:00", "--chat", "slack"): "no [chat.slack]",
    }.items():
        ran = user.talos("schedule", "add", "Count.", *flags)
        assert (ran.status, cause in ran.err) == (2, True), ran
    assert rows(user) == []


def test_it_is_listed_in_the_users_zone_run_by_hand_and_removed(user):
    user.env["TZ"] = "Asia/Tokyo"
    user.model(COUNT, "Counted.", gateway=PRICED)
    name = add(user, "--cron", "@daily", "--mode", "bypass", "--budget", "0.5")
    listed = user.talos("schedule", "list")
    assert all(part in listed.out for part in ("0 0 * * * (Asia/Tokyo)", "00:00 JST", "mode bypass, up to $0.5"))
    assert "talos serve" in listed.err
    session = user.talos("schedule", "run", name).out.strip()
    eventually(lambda: rows(user)[0]["state"] == "idle")
    assert (user.get("count"), rows(user)[0]["session"]) == (b"once\n", session)
    assert '"budget":0.5' in user.journal().read_text()
    assert user.talos("schedule", "remove", name).status == 0
    assert "no schedule" in user.talos("schedule", "run", name).err


def test_after_downtime_a_job_runs_once_and_reports_to_the_chat_with_its_card(user):
    app = user.keep(Telegram())
    Cast(user, PRICED, lead=[COUNT, "Counted."])
    paired(user, app).stop()
    name = add(user, "--cron", f"{(time.localtime().tm_min + 30) % 60} * * * *")
    miss(user)
    serve = Serve(user)
    card = app.card()
    assert f"Schedule {name}: Count." in card.text
    assert "still waiting" in user.talos("schedule", "run", name).err
    serve.stop(signal.SIGKILL)
    Serve(user)
    app.press(app.OWNER, card.buttons["Allow"])
    assert f"Schedule {name}" in app.sees("Counted.").text
    assert (user.get("count"), len(list(user.data.glob("sessions/*.jsonl")))) == (b"once\n", 1)
    assert store(user).all()[0].due > time.time()


def test_runs_do_not_overlap_and_a_one_off_runs_once(user):
    Cast(user, PRICED, Count=[COUNT, "Counted."], Single=["Done."])
    add(user, "--cron", "0 0 1 1 *")
    miss(user, 400 * 86_400)
    Serve(user)
    first = eventually(lambda: (row := rows(user)[0])["state"] == "waiting" and row["session"], 60)
    miss(user, 400 * 86_400)
    add(user, "--at", "in 1s", prompt="Single.")
    eventually(lambda: rows(user)[1]["state"] == "idle", 60)
    assert (rows(user)[0]["session"], rows(user)[1]["next"]) == (first, None)
    user.talos("approve", first)
    eventually(lambda: rows(user)[0]["session"] not in (first, None), 60)
    assert user.get("count") == b"once\n"


@pytest.mark.parametrize("prompt_arrived", [False, True])
def test_a_start_that_a_crash_cut_short_is_finished_and_not_repeated(user, prompt_arrived):
    cast = Cast(user, PRICED, lead=["Counted."])
    name = add(user, "--cron", "0 0 1 1 *")
    if prompt_arrived:
        user.talos("schedule", "run", name)
        eventually(lambda: not user.processes())
    with store(user).changing() as [schedule]:
        schedule.last = schedule.last or Go("key", time.time())
        schedule.last.begun = False
    serve = Serve(user)
    eventually(lambda: "Session" in serve.output and rows(user)[0]["state"] == "idle", 60)
    assert len(cast.model.requests) == 1


def test_a_run_that_cannot_start_says_why_in_the_chat(user):
    app = user.keep(Telegram())
    model = user.model("Unused.")
    paired(user, app)
    add(user, "--at", "in 1s")
    app.sees("no budget can be kept")
    assert (rows(user)[0]["state"], model.requests) == ("failed", [])


def test_the_tool_always_asks_and_cannot_choose_bypass(user):
    wanted = {"prompt": "Check the build.", "cron": "0 9 * * 1"}
    user.model(use("schedule", **wanted), use("schedule", **wanted, mode="bypass"), sh("talos schedule run x"), "Done.")
    assert (len(user.run()["refused"]), rows(user)) == (2, [])
    model = user.model(use("schedule", **wanted), use("schedule", action="list"), "Done.")
    session, reaches = background.start(user, "--mode", "bypass")
    reaches("waiting")
    card = user.talos("approve", session).out
    reaches("idle")
    assert all(
        part in card for part in ("0 9 * * 1", "Check the build.", "up to $1 a run, on test/m", str(user.project))
    )
    assert rows(user)[0]["id"] in model.results()[1]


def test_the_sample_opens_whole_and_a_newer_or_wrong_file_is_left_alone(user):
    path = shutil.copy(SAMPLE, user.data / "schedules.json")
    first, second = rows(user)
    assert (first["prompt"], first["next"], first["state"]) == (
        "Check the build.",
        "Mon 2027-01-04 09:00 CET",
        "deleted",
    )
    assert (second["next"], "no budget, on work/m, reporting to slack" in second["terms"]) == (None, True)
    for old, new, cause in (('"format": 1', '"format": 2', "Update Talos"), ('"schedules"', '"jobs"', "`jobs`")):
        path.write_text(text := SAMPLE.read_text().replace(old, new))
        with pytest.raises(UsageError, match=cause):
            store(user).remove(first["id"])
        assert path.read_text() == text


@pytest.mark.peer
def test_the_window_adds_runs_and_removes_one(user, page):
    user.model("Counted.", gateway=PRICED)
    page.goto(Settings(user).address + "#/settings/schedules")
    click(page, "Add a schedule")
    page.get_by_label("Prompt").fill("<b>Count.</b>")
    page.get_by_label("Cron line").fill("0 99 * * *")
    click(page, "Add")
    expect(page.get_by_role("dialog")).to_contain_text("bad hour")
    scan(page)
    page.get_by_label("Cron line").fill("0 9 * * *")
    click(page, "Add")
    expect(page.get_by_role("listitem").filter(has_text="<b>Count.</b>")).to_contain_text("09:00")
    click(page, f"Run now: {rows(user)[0]['id']}")
    expect(page.get_by_role("link", name="Last run")).to_be_visible()
    scan(page)
    click(page, f"Remove the schedule {rows(user)[0]['id']}")
    click(page, "Remove")
    expect(page.get_by_text("There is no schedule yet.")).to_be_visible()


@pytest.mark.parametrize(
    ("tz", "expected"),
    [
        (":Asia/Tokyo", "(Asia/Tokyo)"),
        ("EST5EDT", "(EST5EDT)"),
        (":/usr/share/zoneinfo/Asia/Tokyo", "(Asia/Tokyo)"),
        ("UTC0", "UTC)"),
        ("JST-9", "(Etc/GMT-9)"),
        ("CET-1CEST,M3.5.0,M10.5.0/3", "has no name"),
        ("IST-5:30", "has no name"),
    ],
)
def test_no_form_of_tz_is_taken_for_another_zone(user, tz, expected):
    user.env["TZ"] = tz
    ran = user.talos("schedule", "add", "Count.", "--cron", "@daily")
    assert expected in (ran.err if ran.status else rows(user)[0]["when"])


def test_a_clock_that_was_far_ahead_does_not_hold_a_schedule_back(user):
    add(user, "--cron", "0 0 1 1 *")
    miss(user, -3000 * 86_400)
    Serve(user)
    eventually(lambda: store(user).all()[0].due < time.time() + 367 * 86_400)
    assert rows(user)[0]["state"] == "new"


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"zone": "Mars/Olympus"}, "no time zone"),
        ({"cron": "0 99 * * *"}, "bad hour"),
        ({"at": 1798444800}, "either `cron` or `at`"),
        ({"since": 1798444800000}, "$.since"),
        ({"mode": "Auto"}, "$.mode"),
    ],
)
def test_a_wrong_schedule_is_named_and_kept_and_the_others_run(user, wrong, cause):
    user.model("Counted.", gateway=PRICED)
    name, _ = add(user, "--cron", "@daily"), add(user, "--at", "in 1s")
    stored = json.loads((path := user.data / "schedules.json").read_text())
    stored["schedules"][0] |= wrong
    path.write_text(json.dumps(stored))
    serve = Serve(user)
    eventually(lambda: "Session" in serve.output)
    assert serve.output.count(f"Schedule {name}: It cannot run.") == 1
    assert cause in next(row for row in rows(user) if row["id"] == name)["problem"]
    assert cause in user.talos("schedule", "run", name).err
    assert stored["schedules"][0] in json.loads(path.read_text())["schedules"]
    assert (user.talos("schedule", "remove", name).status, len(rows(user))) == (0, 1)


def test_a_copied_entry_is_not_passed_over_in_silence(user):
    stored = json.loads(SAMPLE.read_text())
    stored["schedules"][1]["id"] = stored["schedules"][0]["id"]
    (user.data / "schedules.json").write_text(json.dumps(stored))
    assert "same id" in rows(user)[1]["problem"]


def test_an_error_of_the_system_in_one_start_stops_no_other(user):
    user.model("Counted.", gateway=PRICED)
    (user.data / "run" / f"schedule-{add(user, '--at', 'in 1s')}.lock").mkdir()
    add(user, "--at", "in 3s")
    serve = Serve(user)
    eventually(lambda: "Session" in serve.output)
    assert (serve.output.count("Is a directory"), serve.process.poll()) == (1, None)


def test_a_run_is_reported_once_while_the_file_cannot_be_saved(user):
    shutil.copy(SAMPLE, user.data / "schedules.json")
    with store(user).changing() as schedules:
        del schedules[0]
    (lock := user.data / ".schedules.json.lock").unlink()
    lock.mkdir()
    serve = Serve(user)
    eventually(lambda: "Cannot save" in serve.output)
    lock.rmdir()
    eventually(lambda: store(user).all()[0].last.told)
    serve.stop()
    assert serve.output.count("It could not start.") == 1


def test_it_does_not_follow_a_link_that_took_its_folders_place(user):
    model = user.model("Unused.", gateway=PRICED)
    (folder := user.project / "part").mkdir()
    name = add(user, "--cron", "@daily", "--folder", "part")
    folder.rmdir()
    folder.symlink_to(user.home)
    assert ("now leads to" in user.talos("schedule", "run", name).err, model.requests) == (True, [])


def test_times_that_pass_while_its_card_waits_are_not_made_up(user):
    schedule = Wanted(prompt="Count.", cron="@daily", folder=str(user.project)).checked()
    schedule.since -= 3 * 86_400
    store(user).add(schedule)
    assert store(user).all()[0].due > time.time() - 60


def test_the_budget_holds_when_the_session_is_killed_at_a_card(user):
    model = user.model(COUNT, COUNT, "Counted.", gateway=PRICED)
    session = user.talos("schedule", "run", add(user, "--cron", "@daily", "--budget", "0.000001")).out.strip()
    eventually(lambda: rows(user)[0]["state"] == "waiting")
    background.crash(user)
    user.talos("approve", session)
    eventually(lambda: "Stopped at the budget" in user.journal().read_text())
    assert (user.get("count"), len(model.requests)) == (b"once\n", 1)


def test_install_says_that_a_running_serve_keeps_the_service_waiting(user):
    (user.programs / "systemctl").write_text("#!/bin/sh\n")
    (user.programs / "systemctl").chmod(0o755)
    assert "Another" not in user.talos("serve", "install").out
    serve = Serve(user)
    eventually(lambda: serve.output)
    assert "Another `talos serve` is running" in user.talos("serve", "install").out
