"""The entry point. It imports only what the given call needs."""

import os
import sys

from talos import __version__

# Each is a module here with `main(words) -> int`.
SUBCOMMANDS = {
    "gui": "Open the window",
    "acp": "Serve an editor such as Zed over the Agent Client Protocol",
    "demo": "Show a whole run on a sample project, with no key",
    "attach": "Join a session that is running or waiting",
    "approve": "Allow the call that a session waits on",
    "deny": "Refuse the call that a session waits on",
    "stop": "Stop a session",
    "undo": "Revert what a session's last run changed",
    "serve": "Answer Telegram, Discord and Slack, and run the schedules",
    "schedule": "Add, list, remove or start prompts that run by themselves",
    "phone": "Pair with an Android phone, connect to it, or check the bridge",
    "workflow": "Run, list or resume a script that starts many agents",
    "models": "List models, pull one to this computer, or sign in to a plan",
    "gate": "Explain what the gate would decide, or change its rules",
    "mcp": "Add, list, remove or sign in to MCP servers",
    "skills": "Install skills, list them, or switch them on and off",
    "plugins": "Install, update, list or remove plugins",
    "wallet": "Make the wallet, set its limits, or see its ledger",
    "login": "Sign in to a talos-cloud server",
    "logout": "Sign out of it",
    "credit": "Show your credit there, top it up, or pay and stake its token",
    "cloud": "Run a task, a service or an app there",
    "team": "Install or share your team's skills and plugins",
    "import": "Copy your set-up from Claude Code, Codex or Cursor",
    "sessions": "List, search, show, rename, export or delete sessions",
    "setup": "Choose your name, model and screen",
    "doctor": "Check this set-up, and say how to mend it",
    "completions": "Print completions for bash, zsh or fish",
    "config": "Show or change a setting",
    "update": "Install the newest Talos from where this one came, or add an extra",
    "uninstall": "Remove Talos, and keep your data",
}
# Each of these is a function of its own name, in this module.
_ELSEWHERE = {
    "attach": "live", "approve": "live", "deny": "live", "stop": "live",
    "login": "hosted.login", "logout": "hosted.login", "credit": "hosted.credit", "team": "hosted.team",
    "cloud": "hosted.cloud",
}  # fmt: skip
_MODULES = {"import": "importing", "update": "installing.update", "uninstall": "installing.uninstall"}


def main() -> int:
    words = sys.argv[1:]
    if words == ["--version"]:
        print(f"talos {__version__} (alpha)")
        return 0
    import gc

    gc.set_threshold(50_000)  # Loading makes many objects and no garbage.
    if sys.platform == "win32":
        os.environ["NoDefaultCurrentDirectoryInExePath"] = "1"  # noqa: SIM112 - or a project's git.exe would run.
        os.environ.setdefault("HOME", os.path.expanduser("~"))  # Bash would set it, unknown to the gate.
    if words[:1] == ["--session-host"]:
        from talos._session import host

        return host.main(*words[1:])
    import importlib

    from talos._base.errors import TalosError
    from talos._cli.printing import say
    from talos._cli.process import prepare_process

    prepare_process()
    name, rest = (words[0], words[1:]) if words and words[0] in SUBCOMMANDS else ("run", words)
    try:
        module, function = (_ELSEWHERE[name], name) if name in _ELSEWHERE else (_MODULES.get(name, name), "main")
        status: int = getattr(importlib.import_module(f"talos._cli.{module}"), function)(rest)
        sys.stdout.flush()
        return status
    except TalosError as error:
        say(f"talos: {error}")
        return error.exit_status
    except KeyboardInterrupt:
        say("Interrupted")
        return 130
    except OSError as error:
        from talos._home.crash import crash_line

        # Stdout may be what failed, and Python would try it once more on the way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        if not isinstance(error, BrokenPipeError):  # Then its reader has left, as `head` does.
            say(f"talos: {crash_line(None, error)}")
        return 1
    except Exception as error:
        from talos._home.crash import crash_line

        say(f"talos: {crash_line(None, error)}")
        return 1
