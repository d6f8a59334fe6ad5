"""What each chat app's stand-in offers to the tests, and a running `talos serve`."""

import re
import signal
import subprocess
import threading
from dataclasses import dataclass, field

from support.user import eventually


@dataclass
class Shown:
    """One of the bot's messages as a person sees it now: with markup applied and escapes undone."""

    text: str  # All of it, code too.
    code: list = field(default_factory=list)  # The text of each code block.
    buttons: dict = field(default_factory=dict)  # By label: what `press` takes, also after the button has gone.
    edits: int = 0


@dataclass
class Uploaded:
    name: str
    data: bytes
    medium: str  # file, picture or voice


class StandIn:
    """`where` is "private" (the sender's own chat with the bot), "group", or "thread" (one in that group).

    It refuses what the service refuses, and notes in `failures` each call that broke a limit.
    """

    name = ""
    OWNER = STRANGER = ""
    tokens = ()

    def __init__(self):
        self.failures = []
        self.pings = []  # Whatever would have notified anyone by a mention.
        self.uploads = []

    def settings(self, env):
        """The lines under [chat.NAME] other than `folder`. Puts the tokens into `env`."""
        raise NotImplementedError

    def say(self, sender, text="", where="private", files=(), voice=None, forwarded="", quoting="", mention=True):
        """`files` are (name, bytes). `quoting` is a stranger's message that this replies to. No bot need be on."""
        raise NotImplementedError

    def press(self, sender, button):
        """Waits for the bot to be connected, where the service would fail the press otherwise."""
        raise NotImplementedError

    def shown(self, where="private", to=None):
        """Oldest first. `to` is whose private chat, by default the owner's. A bot's thread counts as its group."""
        raise NotImplementedError

    def limit(self, calls):
        """Answers the next so many sends with a rate limit, and holds the bot to the wait."""
        raise NotImplementedError

    def fail(self, calls):
        """Answers the next so many sends with a fault or a hang-up, without taking them."""
        raise NotImplementedError

    def drop(self):
        """Breaks the connection on which the bot receives."""
        raise NotImplementedError

    def repeat(self):
        """Delivers the last message or press once more, as the service does when it missed an acknowledgement."""
        raise NotImplementedError

    def close(self):
        raise NotImplementedError

    def text(self, where="private"):
        return "\n".join(one.text for one in self.shown(where))

    def sees(self, words, where="private", seconds=60):
        return eventually(lambda: next((one for one in self.shown(where) if words in one.text), None), seconds)

    def card(self, label="Allow", where="private"):
        return eventually(lambda: next((one for one in self.shown(where) if label in one.buttons), None), 60)


class Serve:
    def __init__(self, user):
        self.lines, self.process = [], user.start("serve", stderr=subprocess.STDOUT)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        with self.process.stdout as out:
            for line in out:
                self.lines.append(line.decode())
                print(self.lines[-1], end="")  # For a test that fails.

    def code(self, number=1):
        def codes():
            assert self.process.poll() is None, self.output
            return re.findall(r"Pairing code: (\S+)", self.output)[number - 1 :]

        return eventually(codes, 60)[0]

    @property
    def output(self):
        return "".join(self.lines)

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        self.process.wait(30)
        self._reader.join(10)
        assert "Traceback" not in self.output, self.output


def configure(user, app, more=""):
    """After `user.model`."""
    with (user.data / "config.toml").open("a") as file:
        file.write(f'[chat.{app.name}]\nfolder = "{user.project}"\n{app.settings(user.env)}\n{more}\n')


def paired(user, app, more=""):
    configure(user, app, more)
    serve = Serve(user)
    code = serve.code()
    eventually(lambda: "Connected" in serve.output, 60)
    app.say(app.OWNER, code)
    app.sees("You own this bot")
    return serve
