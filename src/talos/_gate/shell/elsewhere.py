"""While a command for the phone is examined, this computer's files say nothing about it."""

import os
from collections.abc import Callable
from contextvars import ContextVar

# The phone's `realpath`.
ON_PHONE = ContextVar[Callable[[str], str] | None]("on_phone", default=None)
# What the bridge's user can do beyond files: install apps, change settings, read private data and tap the screen.
CONTROLS_THE_PHONE = frozenset(
    "pm am cmd settings input wm svc service content appops dpm ime monkey uiautomator screencap screenrecord dumpsys "
    "dumpstate bugreport bugreportz logcat setprop reboot run-as app_process app_process32 app_process64 dalvikvm "
    "dalvikvm32 dalvikvm64 sendevent getevent hid uinput device_config locksettings bmgr bu sm telecom media "
    "requestsync start stop abb adb".split()
)


def realpath(path: str) -> str:
    return (ON_PHONE.get() or os.path.realpath)(path)
