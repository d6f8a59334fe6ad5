"""What the `talos` program runs first. Until it knows that it must start cold, it imports next to nothing."""

import os
import sys

from talos._cli.main import SUBCOMMANDS, main


def launch() -> None:
    words = sys.argv[1:]
    flags = set(words[: words.index("--")] if "--" in words else words)
    search = words[:2] == ["sessions", "search"]
    if (words and words[0] in SUBCOMMANDS and words[0] != "attach" and not search) or flags & {
        "--version",
        "--help",
        "-h",
    }:
        sys.exit(main())
    if not search and not flags & {"-p", "--print", "--bg"}:
        # The screen stays in this process, so job control, resizes and $EDITOR need nothing special.
        from talos._base import early_keys

        if _has_terminal():
            early_keys.start()
        try:
            sys.exit(main())
        finally:
            early_keys.stop()
    if sys.platform == "win32":
        sys.exit(main())
    from talos._base import warm

    if warm.wanted() and (handed := warm.hand_over(words, _descriptors(), tied=True)):
        _stand_in_for(handed[0].fileno(), handed[1])
    status = main()
    if status != 2 and "--bg" not in flags:  # That has left one already.
        warm.leave_starter()
    sys.exit(status)


def _has_terminal() -> bool:
    if sys.platform == "win32":
        return False
    try:
        return os.isatty(1) and os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return False


def _descriptors() -> dict[int, int]:
    found: dict[int, int] = {}
    for number in map(int, os.listdir("/proc/self/fd") if os.path.isdir("/proc/self/fd") else ()):
        try:  # noqa: SIM105 - contextlib would be an import.
            found |= {number: number} if os.get_inheritable(number) else {}
        except OSError:
            pass
    return found


def _stand_in_for(link: int, child: int) -> None:
    """Passes signals on to the process that does the work, and ends as it does."""
    import _signal as signal  # type: ignore[import-not-found]

    fatal = [signal.SIGKILL]

    def forward(number: int, _: object = None) -> None:
        if number in (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
            fatal.append(number)
        try:  # noqa: SIM105
            os.kill(child, number)
        except ProcessLookupError:
            pass

    def suspend(*_: object) -> None:
        forward(signal.SIGSTOP)
        signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        os.kill(os.getpid(), signal.SIGTSTP)
        signal.signal(signal.SIGTSTP, suspend)
        forward(signal.SIGCONT)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
        if number in (signal.SIGINT, signal.SIGTERM) or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, forward)
    signal.signal(signal.SIGTSTP, suspend)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    try:
        status = os.read(link, 1)
    except OSError:
        status = b""
    if not status:  # It was killed.
        if fatal[-1] != signal.SIGKILL:
            signal.signal(fatal[-1], signal.SIG_DFL)
        os.kill(os.getpid(), fatal[-1])
    os._exit(status[0])
