"""What a command could do on a phone beyond its files. Android's shell is mksh, and the gate reads bash."""

import re
from collections.abc import Sequence

from talos._gate.shell.steps import Step

# What the bridge's user can do beyond files: install apps, change settings, read private data and tap the screen.
_CONTROLS = frozenset(
    "pm am cmd settings input wm svc service content appops dpm ime monkey uiautomator screencap screenrecord dumpsys "
    "dumpstate bugreport bugreportz logcat setprop reboot run-as app_process app_process32 app_process64 dalvikvm "
    "dalvikvm32 dalvikvm64 sendevent getevent hid uinput device_config locksettings bmgr bu sm telecom media "
    "requestsync start stop abb adb".split()
)
_LAUNCHERS = frozenset("runcon oneit logwrapper simpleperf nc netcat inotifyd openvt uclampset prlimit".split())
_BY_PATH = re.compile(r"/(?:system/)?x?bin/([\w-]+)")
_COMPARES = frozenset("-eq -ne -lt -le -gt -ge -t -v".split())
_TAKE_NUMBERS = frozenset("exit return shift break continue ulimit let integer".split())


def why_it_asks(steps: Sequence[Step], doubts: Sequence[str]) -> str:
    """A phone is no disposable machine, so these ask in every mode."""
    if program := next((name for step in steps for name in _programs(step) if name in _CONTROLS), None):
        return f"{program} can reach the phone's apps, settings or screen"
    doubt = next(filter(None, (*doubts, *map(_doubt, steps))), None)
    return f"it cannot be checked for what always asks on the phone: {doubt}" if doubt else ""


def _programs(step: Step) -> list[str]:
    """One that is named by its path may be given to a shell, or get another name."""
    started = step.texts if step.program in _LAUNCHERS else step.texts[:1]
    named = (_BY_PATH.fullmatch(word.text) for word in (*step.words, *step.reads))
    return [*(text.rpartition("/")[2] for text in started), *(found[1] for found in named if found)]


def _doubt(step: Step) -> str:
    started = step.words if step.program in _LAUNCHERS else step.words[:1]
    if not all(word.exact for word in started) or "{}" in step.program:
        return "the program that it runs is only known at run time"
    if step.program == "alias" and len(step.words) > 1:
        return "it defines an alias"
    return "it does arithmetic, which can run commands" if _does_arithmetic(step) else ""


def _does_arithmetic(step: Step) -> bool:
    """Where mksh wants a number it takes any expression, even a quoted one, and runs what its subscripts hold."""
    words, numbers = step.words[1:], []
    if step.program in ("test", "[", "[["):
        for at, word in enumerate(words):
            if word.text in _COMPARES:
                numbers += words[at + 1 : at + 2] + (words[at - 1 : at] if len(word.text) == 3 else [])
    elif step.program in _TAKE_NUMBERS:
        numbers = [word for word in words if not re.fullmatch("-[A-Za-z]+|unlimited", word.text)]
    elif step.program == "typeset" and any(re.match(r"-\w*[iU]", word.text) for word in words):
        return True
    return any(not word.exact or not re.fullmatch(r"-?[0-9]+", word.text) for word in numbers) or (
        step.program not in ("echo", "grep", "sed", "awk")
        and any(re.match(r"\w+\[.*(\$[({]|`)", word.text, re.S) for word in words)
    )
