"""One suite for all three chat apps: the real `talos serve` and each app's real library, against a stand-in."""

import importlib
import io
import json
import re
import signal

import pytest
from PIL import Image
from support.apps.base import Serve, configure, paired
from support.background import crash
from support.crew import results
from support.server import sh, use
from support.user import FIX, READ, eventually

pytestmark = pytest.mark.timeout(240)
COUNT = sh("echo once >> count")


@pytest.fixture(params=["telegram", "discord", "slack"])
def app(request, user):
    return user.keep(getattr(importlib.import_module(f"support.apps.{request.param}"), request.param.title())())


def prompts(request):
    said = (one["content"] for one in request["messages"] if one["role"] == "user")
    return re.findall(r"say-\w+", json.dumps(list(said)))


def echo(request):
    return "Got " + " ".join(prompts(request)) + "."


def picture():
    Image.new("RGB", (40, 30), "red").save(data := io.BytesIO(), "PNG")
    return data.getvalue()


def test_only_the_owner_is_heard_in_private_and_in_groups(user, app):
    model = user.model(COUNT, "Finished.")
    configure(user, app)
    serve = Serve(user)
    code = serve.code()
    eventually(lambda: "Connected" in serve.output, 60)
    app.say(app.STRANGER, "stranger-guess")
    app.say(app.STRANGER, code, where="group")
    app.say(app.OWNER, "WRONG-GUESS")
    app.say(app.OWNER, f" {code.lower()} ")
    app.sees("You own this bot")
    app.say(app.STRANGER, code)
    for where in ("private", "group", "thread"):
        app.say(app.STRANGER, "stranger-words", where=where, files=[("stranger.txt", b"stranger-file")])
    app.say(app.OWNER, "Count once.", where="group", quoting="stranger-quoted")
    card = app.card(where="group")
    assert card.code == ["echo once >> count"]
    app.press(app.STRANGER, card.buttons["Allow"])
    app.say(app.OWNER, "/cost")
    app.sees("tokens")
    assert not user.has("count")
    for label in ("Allow", "Allow", "Deny"):
        app.press(app.OWNER, card.buttons[label])
    app.sees("Finished.", where="group")
    assert user.get("count") == b"once\n"
    assert not app.sees("Allowed.", where="group").buttons
    assert "stranger" not in json.dumps(model.requests)
    assert app.shown(to=app.STRANGER) == []
    serve.stop()
    kept = serve.output + user.stored().decode("latin-1")
    assert [secret for secret in (*app.tokens, "stranger") if secret in kept] == []


def test_each_chat_and_thread_is_a_session_that_the_terminal_sees(user, app):
    user.model(echo)
    paired(user, app)
    app.say(app.OWNER, "say-a")
    app.sees("Got say-a.")
    app.say(app.OWNER, "say-b & <c>", where="thread")
    app.sees("Got say-b.", where="thread")
    app.say(app.OWNER, "say-c")
    app.sees("Got say-a say-c.")
    app.say(app.OWNER, "/new")
    app.say(app.OWNER, "say-d")
    app.sees("Got say-d.")
    app.say(app.OWNER, "/nonsense")
    app.sees("There is no command /nonsense")
    titles = {row["title"] for row in json.loads(user.talos("sessions", "list", "--json").out)}
    assert titles == {"say-a", "say-b & <c>", "say-d"}


def test_a_long_answer_arrives_in_order_with_its_code_whole_and_pings_nobody(user, app):
    code = "\n".join(f"if a < b & c: print('{n}_*`')" for n in range(40))
    lines = [f"line{n}x 🙂👩‍👩‍👧" for n in range(450)]
    awkward = "a_b *c [d <e> 2*3 & @everyone @here <!channel> <@U1> <@&1> @someone /@other"
    user.model(
        "\n".join([*lines[:200], "```python", code, "```", *lines[200:], "", awkward, "@**third**", "**The end.**"])
    )
    paired(user, app)
    app.say(app.OWNER, "Go.")
    app.sees("The end.")
    assert re.findall(r"line\d+x 🙂👩‍👩‍👧", app.text()) == lines
    assert [block for one in app.shown() for block in one.code] == [code]
    assert awkward in re.sub("[\u200b\u2060]", "", app.text())
    assert "**" not in app.text()
    assert app.pings == []


def test_a_card_shows_exactly_what_would_run_and_outlasts_a_restart(user, app):
    command = "echo '``` <b>&amp;</b> @everyone <!here> \\_x_ *y* http://a.test' >> count"
    user.model(READ, sh(command), FIX, "Finished.")
    serve = paired(user, app)
    app.say(app.OWNER, "Go.")
    first = app.card()
    assert command in first.code or command in app.uploads[0].data.decode()
    serve.stop(signal.SIGKILL)
    crash(user)
    Serve(user)
    app.press(app.OWNER, first.buttons["Allow"])
    second = app.sees("+    return a + b")
    app.press(app.OWNER, first.buttons["Allow"])
    app.press(app.OWNER, second.buttons["Deny"])
    app.sees("Finished.")
    assert (user.get("count").count(b"\n"), b"a - b" in user.get("calc.py")) == (1, True)
    assert app.pings == []


def test_files_and_pictures_go_both_ways(user, app):
    user.put("out/plot.png", picture())
    user.put("out/données 1.csv", "a,b\n")
    sends = [use("send_file", path=path) for path in ("out/plot.png", "out/données 1.csv")]
    model = user.model(*sends, "Finished.")
    paired(user, app)
    files = [("../notes.txt", b"noted-words"), ("photo.png", picture()), ("data.zip", b"PK\3\4\0\0")]
    app.say(app.OWNER, "Look.", files=files)
    app.sees("Finished.")
    asked = json.dumps(model.requests[-1])
    assert ("noted-words" in asked, "image_url" in asked) == (True, True)
    assert user.get("talos-inbox/data.zip") == b"PK\3\4\0\0"
    assert [(one.medium, one.data) for one in app.uploads] == [("picture", picture()), ("file", b"a,b\n")]
    assert app.uploads[1].name.endswith("1.csv")
    assert "talos-inbox" not in user.git("status", "--porcelain")


def test_limits_faults_and_repeats_lose_no_message_and_run_none_twice(user, app):
    model = user.model(echo)
    serve = paired(user, app)
    app.limit(2)
    app.say(app.OWNER, "say-a")
    app.repeat()
    app.sees("Got say-a.")
    app.fail(2)
    app.drop()
    app.say(app.OWNER, "say-b")
    app.sees("Got say-a say-b.")
    serve.stop(signal.SIGKILL)
    app.say(app.OWNER, "say-c")
    Serve(user)
    app.sees("Got say-a say-b say-c.")
    app.repeat()
    app.say(app.OWNER, "say-d")
    app.sees("say-d.")
    assert prompts(model.requests[-1]) == ["say-a", "say-b", "say-c", "say-d"]
    assert len(model.requests) == 4


def test_progress_is_one_message_and_a_question_has_buttons(user, app):
    question = use("ask_user", question="Which?", options=["Red", "Blue"])
    steps = [use("read", path="calc.py", offset=1, limit=n) for n in range(1, 13)]
    user.model(*steps, question, lambda request: results(request)[-1])
    paired(user, app)
    app.say(app.OWNER, "Go.")
    app.sees("Working")
    app.press(app.OWNER, app.card("Blue").buttons["Blue"])
    app.sees("The user answered: Blue")
    assert app.sees("Done, 13 steps").edits >= 1
    assert len(app.shown()) == 4  # The welcome, the progress, the question and the answer.


def test_a_refused_token_is_named_and_not_shown(user, app):
    user.model("Unused.")
    configure(user, app)
    for name in [name for name, value in user.env.items() if value in app.tokens]:
        user.env[name] = user.env[name][:-4] + "zzzz"
    ran = user.talos("serve")
    assert (ran.status, "token" in ran.err, "zzzz" in ran.out + ran.err) == (2, True, False)
