import os
import time

from talos._base.errors import TalosError, describe
from talos._base.words import shorten
from talos._home.folder import Home
from talos._home.masking import Mask


def crash_line(home: Home | None, error: BaseException, mask: Mask | None = None) -> str:
    """One line for an error that nobody expected. The traceback goes to a local file, and nowhere else."""
    if isinstance(error, OSError):
        return f"{describe(error)}. Mend that and try again."
    import traceback

    mask = mask or Mask()
    line = f"Talos hit a bug of its own ({type(error).__name__}: {shorten(mask(str(error)))})."
    try:
        path = os.path.join((home or Home()).make("logs"), f"crash-{time.strftime('%Y%m%d-%H%M%S')}.txt")
        with open(path, "a", encoding="utf-8", errors="replace") as file:
            file.write(mask("".join(traceback.format_exception(error))))
    except (OSError, TalosError):
        return line
    return f"{line} Please report it, with {path}."
