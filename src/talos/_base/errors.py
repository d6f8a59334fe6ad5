class TalosError(Exception):
    """A failure whose message is fit to show: one line with the cause and the way out."""

    exit_status = 1


class UsageError(TalosError):
    """A wrong call or wrong settings."""

    exit_status = 2


class LimitError(TalosError):
    """A run stopped at a limit."""

    exit_status = 3


class InterruptError(TalosError):
    """The user stopped something other than a run."""

    exit_status = 130

    def __init__(self) -> None:
        super().__init__("Interrupted")


class Unavailable(TalosError):
    """A session's process has ended, or another one has its journal. A later try may work."""


class Disconnected(TalosError, OSError):
    """The machine that a session works on cannot be reached. Its run is interrupted, and can go on later."""


def not_on_windows(feature: str, way_out: str = "It works under WSL.") -> UsageError:
    return UsageError(f"{feature} is not available on Windows. {way_out}")


def describe(error: Exception) -> str:
    """Its message. An operating system's comes without Python's decoration."""
    if not isinstance(error, OSError):
        return str(error)
    cause = error.strerror or str(error)
    return f"{error.filename}: {cause}" if isinstance(error.filename, str) else cause
