import os
import time

from talos._base.errors import TalosError, describe
from talos._base.words import shorten
from talos._home.folder import Home


def crash_line(home: Home | None, error: BaseException) -> str:
    """One line for an error that nobody expected. The traceback goes to a local file, and nowhere else."""
    if isinstance(error, OSError):
        return f"{describe(error)}. Mend that and try again."
    import traceback

    line = f"Talos hit a bug of its own ({type(error).__name__}: {shorten(str(error))})."
    try:
        path = os.path.join((home or Home()).make("logs"), f"crash-{time.strftime('%Y%m%d-%H%M%S')}.txt")
        with open(path, "a", encoding="utf-8", errors="replace") as file:
            traceback.print_exception(error, file=file)
    except (OSError, TalosError):
        return line
    return f"{line} Please report it, with {path}."
