"""What is the same for every chat app, and what only one of them does."""

import fcntl
import itertools
import json
import plistlib
import random
import shutil
import signal
import sys
import threading
import time
from pathlib import Path

import pytest
from support import background
from support.apps.base import Serve, configure, paired
from support.apps.discord import Discord
from support.apps.slack import Slack
from support.apps.telegram import Telegram
from support.crew import Cast, results
from support.server import sh, use
from support.user import TALOS, eventually, kill_all
from test_chat_apps import COUNT, echo, prompts

from talos._chat import pairing
from talos._chat.apps.discord_text import rendered
from talos._chat.seam import Block, Place, Said
from talos._chat.splitting import blocks_of, split
from talos._cli import service
from talos._home.folder import Home

SAMPLES = Path(__file__).parent / "formats" / "chat-1"


@pytest.fixture
def app(user):
    return user.keep(Telegram())


def guess(text, sender="1", private=True):
    return Said("", sender, Place("telegram", sender), text, private)


def test_a_code_expires_resists_guessing_and_works_only_in_private(tmp_path, monkeypatch):
    bot = pairing.Pairing(Home(str(tmp_path)), "telegram")
    code = bot.new_code()
    assert not any(bot.claims(guess(text)) for text in ("", code[:-1], *["wrong"] * 9, code))
    assert (bot.claims(guess(code, "2", private=False)), bot.claims(guess(f"Pairing code: {code}", "2"))) == (
        False,
        True,
    )
    assert not any(bot.claims(guess("wrong", str(number))) for number in range(3, 100))
    assert (bot.claims(guess(code, "200")), bot.needs_code(), bot.is_owner("")) == (False, True, False)
    code, later = bot.new_code(), time.time() + pairing.CODE_SECONDS + 1
    monkeypatch.setattr(time, "time", lambda: later)
    assert (bot.claims(guess(code)), bot.needs_code()) == (False, True)


def test_any_text_is_split_in_order_and_nothing_is_lost():
    chance, atoms = random.Random(12), ["word", " ", "\n", "\n\n", "👩‍👩‍👧", "🇩🇪", "é", "*", "x" * 150, "\n```\n", "`"]

    def fits(blocks):
        return len(rendered(blocks)) <= 100

    for _ in range(200):
        blocks = blocks_of("".join(chance.choices(atoms, k=chance.randrange(150))))
        messages = split(blocks, fits)
        pieces = [piece for message in messages for piece in message]
        assert all(map(fits, messages))
        assert "".join("".join(one.text for one in pieces).split()) == "".join(
            "".join(one.text for one in blocks).split()
        )
        assert all(one in pieces for one in blocks if fits([one]))
        assert all(piece.text.count("👩") == 2 * piece.text.count("👧") for piece in pieces)
        assert all(piece.text.count("🇩") == piece.text.count("🇪") for piece in pieces)


def test_marks_that_are_not_markup_stay():
    text = "Edit __init__.py, then *.py and src/*/x/* with 2*3*4."
    assert rendered([Block("markdown", text)]).replace("\\", "") == text


@pytest.mark.parametrize("kind", [Telegram, Slack])
def test_markup_that_is_refused_is_sent_as_plain_text(user, kind):
    app = user.keep(kind())
    user.model("Some **bold** words.")
    paired(user, app)
    app.refuses_markup = True
    app.say(app.OWNER, "Go.")
    app.sees("words.")


def test_the_card_of_a_session_that_nobody_watches_is_forwarded(user, app):
    Cast(user, lead=[COUNT, "Finished."])
    paired(user, app)
    session, _ = background.start(user)
    card = app.card()
    assert session in card.text
    app.press(app.OWNER, card.buttons["Allow"])
    assert session in app.sees("Finished.").text
    assert user.get("count") == b"once\n"


def test_a_card_that_is_answered_elsewhere_loses_its_buttons_and_forwarding_can_be_off(user, app):
    Cast(user, lead=[COUNT, "Finished."])
    paired(user, app, more="forward_cards = false")
    other, reaches = background.start(user)
    reaches("waiting")
    app.say(app.OWNER, "Go.")
    card = app.card()
    app.say(app.OWNER, "Also this.")
    app.sees("once the waiting card is answered")
    ours = next(row["id"] for row in json.loads(user.talos("sessions", "list", "--json").out) if row["id"] != other)
    user.talos("deny", ours)
    assert not app.sees("Denied.").buttons
    app.press(app.OWNER, card.buttons["Allow"])
    app.sees("Finished.")
    assert (user.has("count"), other in app.text()) == (False, False)


@pytest.mark.phone
@pytest.mark.peer
def test_a_file_that_cannot_reach_a_run_on_the_phone_is_refused(user, app, phone):
    Cast(user, lead=[COUNT, "Finished."])
    paired(user, app, more="forward_cards = false")
    session, reaches = background.start(user, "--on", "phone")
    reaches("waiting")
    app.say(app.OWNER, f"/resume {session}")
    app.card()
    app.say(app.OWNER, "Use this.", files=[("notes.txt", b"noted-words")])
    app.sees("only with a new prompt")


def test_a_chat_starts_in_ask_whatever_the_settings_say_and_keeps_its_own_choice(user, app):
    user.model(COUNT, COUNT, "Finished.", top='mode = "bypass"')
    paired(user, app)
    app.say(app.OWNER, "Go.")
    app.card()
    app.say(app.OWNER, "/stop")
    app.sees("No longer waiting.")
    app.say(app.OWNER, "/mode@test_bot bypass")
    app.sees("bypass")
    eventually(lambda: len(user.processes()) == 1)
    app.say(app.OWNER, "Again.")
    app.sees("Finished.")
    assert user.get("count") == b"once\n"


def test_a_huge_diff_and_a_huge_answer_come_as_files(user, app):
    content = "".join(f"line {number} of the file{'.' * 60}\n" for number in range(1900))
    user.model(use("write", path="big.txt", content=content), content)
    paired(user, app)
    app.say(app.OWNER, "Go.")
    app.press(app.OWNER, app.card().buttons["Deny"])
    app.sees("only the start")
    assert [b"line 1899 of the file" in one.data for one in app.uploads] == [True, True]


def test_sending_a_file_passes_the_gate_as_a_read_does(user, app):
    user.put(".env", "A=1\n")
    user.put("notes.txt", f"The token is {app.tokens[0]}.")
    sends = [use("send_file", path=path) for path in (str(user.data / "config.toml"), "notes.txt", ".env")]
    model = user.model(*sends, "Finished.")
    paired(user, app)
    app.say(app.OWNER, "Go.")
    card = app.card()
    assert "may hold secrets" in card.text
    app.press(app.OWNER, card.buttons["Deny"])
    app.sees("Finished.")
    assert ([one[:7] for one in model.results()], app.uploads) == (["Refused"] * 3, [])


@pytest.mark.parametrize("kind", [Telegram, Discord, Slack])
def test_forwarded_words_are_no_command_and_taint_the_session(user, kind):
    app, model = user.keep(kind()), user.model("Read it.")
    paired(user, app)
    app.say(app.OWNER, forwarded="/mode bypass")
    app.sees("Read it.")
    assert "someone else's words" in json.dumps(model.requests[0])
    assert ('"type":"tainted"' in (journal := user.journal().read_text()), '"mode":"bypass"' in journal) == (
        True,
        False,
    )


@pytest.mark.parametrize("kind", [Telegram, Discord, Slack])
def test_talk_in_a_group_that_is_not_for_the_bot_stays_there(user, kind):
    app, model = user.keep(kind()), user.model(echo)
    paired(user, app)
    for words, where, mention in (("a", "group", False), ("b", "thread", False), ("c", "thread", True)):
        app.say(app.OWNER, f"say-{words}", where=where, mention=mention)
    app.sees("Got say-c.", where="thread")
    app.say(app.OWNER, "say-d", where="thread", mention=False)
    app.sees("Got say-c say-d.", where="thread")
    assert len(model.requests) == 2


def test_a_reply_to_the_bot_is_for_it_on_telegram(user, app):
    user.model(echo)
    paired(user, app)
    app.say(app.OWNER, "say-a", where="group", mention="reply")
    app.sees("Got say-a.", where="group")


def test_a_mention_of_the_bots_role_is_for_it_on_discord_also_while_it_is_away(user):
    app, _ = user.keep(Discord()), user.model(echo)
    serve = paired(user, app)
    app.say(app.OWNER, "say-a", where="group", mention="role")
    app.sees("Got say-a.", where="group")
    serve.stop()
    app.say(app.OWNER, "/cost", where="group", mention="role")
    Serve(user)
    app.sees("tokens", where="group")


def test_a_new_telegram_bots_messages_are_not_taken_for_the_old_ones(user, app):
    user.model(echo)
    serve = paired(user, app)
    app.ids = itertools.count(5000)
    app.say(app.OWNER, "say-a")
    app.sees("Got say-a.")
    serve.stop()
    app.tokens, app.ids = ("654321:another-made-up-token",), itertools.count(5000)  # Each bot numbers its own.
    app.settings(user.env)
    app.say(app.OWNER, "say-b")
    Serve(user)
    app.sees("Got say-a say-b.")


@pytest.mark.parametrize("kind", [Telegram, Discord])
def test_a_card_that_did_not_arrive_whole_cannot_be_allowed(user, kind):
    app, _ = user.keep(kind()), user.model(sh(f"echo {'x' * 30_000} >> count"), "Finished.")
    paired(user, app)
    app.refuses_files = True
    app.say(app.OWNER, "Go.")
    card = app.card("Deny")
    assert (list(card.buttons), "talos attach" in card.text) == (["Deny"], True)
    app.press(app.OWNER, card.buttons["Deny"])
    app.sees("Finished.")


def test_a_command_that_is_cut_between_messages_comes_whole_as_a_file(user, app):
    user.model(sh(command := f"echo {'x' * 5000} >> count"))
    paired(user, app)
    app.say(app.OWNER, "Go.")
    app.card()
    assert [command in one.data.decode() for one in app.uploads] == [True]


def test_odd_labels_and_an_endless_language_still_arrive(user):
    question = use("ask_user", question="Which?", options=[" " * 500 + "Red", "a\u202eb"])
    app, _ = user.keep(Discord()), user.model(question, f"```{'a' * 2100}\nprint(1)\n```")
    paired(user, app)
    app.say(app.OWNER, "Go.")
    card = app.card("No answer")
    assert list(card.buttons) == ["Red", "a\\u202eb", "No answer"]
    app.press(app.OWNER, card.buttons["Red"])
    assert app.sees("print(1)").code == ["print(1)"]


@pytest.mark.parametrize("kind", [Telegram, Slack])
def test_a_file_whose_name_is_not_utf8_is_sent(user, kind):
    app, _ = user.keep(kind()), user.model(use("send_file", path="link"), "Finished.")
    try:
        user.put("caf\udce9.txt", "Words.")
    except OSError:
        pytest.skip("this file system takes no such name")
    (user.project / "link").symlink_to("caf\udce9.txt")
    paired(user, app)
    app.say(app.OWNER, "Go.")
    app.sees("Finished.")
    assert [one.data for one in app.uploads] == [b"Words."]


def test_a_letter_or_a_run_that_breaks_talos_does_not_stop_serve_at_every_start(user, app):
    user.model(echo)
    serve = paired(user, app)
    app.say(app.OWNER, "say-a")
    app.sees("Got say-a.")
    serve.stop()
    state = json.loads((path := user.data / "chat/state.json").read_text())
    place = {"app": "telegram", "chat": app.OWNER}
    letter = {"id": "1", "place": place | {"thread": "no number"}, "blocks": [{"kind": "plain", "text": "Words."}]}
    path.write_text(json.dumps(state | {"outbox": [letter], "watches": {"a\0b": {"place": place, "seq": 0}}}))
    serve = Serve(user)
    app.say(app.OWNER, "say-b")
    app.sees("Got say-a say-b.")
    assert ("A message was not sent" in serve.output, "cannot be followed" in app.text()) == (True, True)


@pytest.mark.parametrize("text", ["Some **bold** words.\n" * 20_000, "**a ~~b " * 20_000], ids=["prose", "open marks"])
def test_a_huge_answer_is_split_well_within_an_apps_deadline(text):
    blocks, began = blocks_of(text), time.process_time()
    assert len(split(blocks, lambda some: len(rendered(some)) <= 4000, most=25)) == 26
    assert time.process_time() - began < 3


def test_stop_also_holds_back_a_message_that_has_not_reached_the_session(user, app):
    model = user.model(echo)
    serve = paired(user, app)
    serve.stop()
    for words in ("say-a", "/stop", "say-b"):
        app.say(app.OWNER, words)
    Serve(user)
    app.sees("say-b.")
    assert [prompts(request) for request in model.requests] == [["say-b"]]
    assert "Dropped 1 message" in app.text()


def test_a_slack_thread_that_began_while_the_bot_was_away_is_read_whole(user):
    app, model = user.keep(Slack()), user.model(echo)
    serve = paired(user, app)
    app.say(app.OWNER, "say-a", where="group")
    app.sees("Got say-a.", where="group")
    serve.stop()
    app.say(app.OWNER, "say-b", where="group")
    app.say(app.OWNER, "say-c", where="group", mention=False)
    app.history[-1]["thread_ts"] = app.history[-2]["ts"]
    Serve(user)
    eventually(lambda: ["say-b", "say-c"] in map(prompts, model.requests), 60)


def test_slacks_own_slash_command_reaches_the_session(user):
    app, _ = user.keep(Slack()), user.model("Unused.")
    paired(user, app)
    typed = {"user_id": app.OWNER, "channel_id": f"D{app.OWNER}", "text": "help", "trigger_id": "1"}
    number = app.envelope("slash_commands", typed)
    app.sees("/compact")
    eventually(lambda: number in app.acknowledged)


def test_discord_names_the_missing_intent(user):
    app, _ = user.keep(Discord()), user.model("Unused.")
    app.allows_content = False
    configure(user, app)
    assert "Message Content Intent" in user.talos("serve").err


def test_an_answer_that_came_while_serve_was_down_is_delivered_and_a_dead_run_is_named(user, app):
    released = threading.Event()
    model = user.model(lambda _: released.wait(60) and "Late answer.", sh("sleep 60"))
    serve = paired(user, app)
    app.say(app.OWNER, "/mode bypass")
    app.say(app.OWNER, "Go.")
    eventually(lambda: model.requests, 60)
    serve.stop(signal.SIGKILL)
    released.set()
    eventually(lambda: not user.processes())
    serve = Serve(user)
    app.sees("Late answer.")
    app.say(app.OWNER, "More.")
    app.sees("sleep 60")
    kill_all(set(user.processes()) - {serve.process.pid})
    app.sees("Talos stopped in the middle of this run.")
    assert app.text().count("Late answer.") == 1


def test_a_message_that_is_taken_up_again_after_a_crash_runs_once(user, app):
    model = user.model(echo)
    serve = paired(user, app)
    app.say(app.OWNER, "say-a")
    app.sees("Got say-a.")
    serve.stop()
    state = json.loads((path := user.data / "chat/state.json").read_text())
    again = {"type": "said", "id": state["seen"]["telegram"][-1], "sender": app.OWNER, "text": "say-a", "private": True}
    path.write_text(json.dumps(state | {"inbox": [again | {"place": {"app": "telegram", "chat": app.OWNER}}]}))
    Serve(user)
    app.say(app.OWNER, "say-b")
    app.sees("Got say-a say-b.")
    assert [prompts(request) for request in model.requests] == [["say-a"], ["say-a", "say-b"]]


def test_a_stored_token_works_commands_do_not_get_one_and_unpairing_starts_afresh(user, app):
    user.model(sh("env; cat token"), lambda request: f"Saw {app.tokens[0] in results(request)[0]}.", echo)
    user.put("token", app.tokens[0])
    assert user.talos("serve", "token", "telegram", stdin=f"\ufeff{app.tokens[0]}\r\n".encode()).status == 0
    app.settings = lambda env: f'api_url = "{app.url}"'
    serve = paired(user, app)
    app.say(app.OWNER, "say-a")
    app.press(app.OWNER, app.card().buttons["Allow"])
    app.sees("Saw False.")
    assert "already running" in user.talos("serve").err
    assert "owned by the user 11" in user.talos("serve", "status").out
    user.talos("serve", "unpair", "telegram")
    code = serve.code(2)
    assert code in user.talos("serve", "status").out
    app.say(app.STRANGER, code)
    app.say(app.STRANGER, "say-b")
    eventually(lambda: any("Got say-b." in one.text for one in app.shown(to=app.STRANGER)), 60)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ('[chat.telegramm]\nfolder = "~"', "Did you mean telegram?"),
        ('[chat.telegram]\nfolder = "~"\ntoken_env = "NONE"', "the variable NONE is not set"),
        ('[chat.slack]\nfolder = "~"\ntoken_env = "BOT"', "has no app_token"),
        ('[chat.telegram]\ntoken_env = "BOT"', "it needs the folder"),
        ('[chat.telegram]\ntoken_env = "BOT"\nfolder = "~/none"', "~/none is not a folder"),
    ],
)
def test_wrong_settings_name_their_line(user, table, cause):
    user.env["BOT"] = "1:a"
    user.settings(f'{table}\napi_url = "http://{user.env["OLLAMA_HOST"]}"\n')
    ran = user.talos("serve")
    assert (ran.status, cause in ran.err, ", line " in ran.err) == (2, True, True), ran


def test_the_samples_open_whole_and_a_newer_format_is_left_alone(user, app):
    model = user.model(echo)
    configure(user, app)
    shutil.copytree(SAMPLES, user.data / "chat")
    serve = Serve(user)
    app.sees("Got say-waiting.")
    assert (app.shown()[0].text, app.uploads[0].data) == ("An earlier answer.\n\nprint(1)", b"All of it.")
    assert "Plan" in json.dumps(model.requests[0])
    serve.stop()
    (path := user.data / "chat/state.json").write_text('{"format": 2}')
    assert ("Update Talos" in user.talos("serve").err, path.read_text()) == (True, '{"format": 2}')


def test_a_message_waits_for_a_session_that_another_process_still_has(user, app):
    user.model(echo)
    serve = paired(user, app)
    app.say(app.OWNER, "say-a")
    app.sees("Got say-a.")
    eventually(lambda: user.processes() == [serve.process.pid])
    with user.journal().open() as journal:
        fcntl.flock(journal, fcntl.LOCK_EX)
        app.say(app.OWNER, "say-b")
        first = eventually(lambda: set(user.processes()) - {serve.process.pid})
        eventually(lambda: not first & set(user.processes()))
    app.sees("Got say-a say-b.")


def systemctl(user, service):
    script = f'echo "$@" >> {user.home}/calls\nif [ "$2" = enable ]; then {service} >/dev/null 2>&1 & fi\n'
    user.put(user.programs / "systemctl", f"#!/bin/sh\n{script}").chmod(0o755)


def test_install_says_so_if_the_service_does_not_stay_up(user):
    brief = "import fcntl, sys, time; fcntl.flock(lock := open(sys.argv[1]), fcntl.LOCK_EX); time.sleep(0.5)"
    systemctl(user, f"{sys.executable} -c '{brief}' {user.data}/run/serve.lock")
    ran = user.talos("serve", "install")
    assert (ran.status, ran.out, "does not stay up" in ran.err) == (1, "", True)


def test_install_writes_a_unit_without_secrets_and_uninstall_removes_it(user):
    systemctl(user, f"{TALOS} serve")
    user.env |= {"OPENAI_API_KEY": "made-up-key-1234", "PATH": user.env["PATH"] + ':/o"d d/100%'}
    ran, unit = user.talos("serve", "install"), user.home / ".config/systemd/user/talos.service"
    assert ("OPENAI_API_KEY" in ran.out, "made-up" in unit.read_text()) == (True, False)
    assert "It is running." in ran.out
    assert ':/o\\"d d/100%%"\n' in unit.read_text()
    assert (user.home / "calls").read_text().splitlines()[-2:] == [
        "--user daemon-reload",
        "--user enable --now talos.service",
    ]
    assert (user.talos("serve", "uninstall").status, unit.exists()) == (0, False)
    unit.write_text("[Unit]\n")
    assert "not Talos's own" in user.talos("serve", "install").err


def test_the_launchd_job_runs_serve(tmp_path):
    job = plistlib.loads(service.launchd("talos", {"PATH": "/a<b"}, Home(str(tmp_path))).text)
    assert (job["ProgramArguments"][-2:], job["EnvironmentVariables"]) == (["talos", "serve"], {"PATH": "/a<b"})
