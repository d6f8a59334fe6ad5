"""Features whose libraries are installed apart."""

import importlib.util
import sys

from talos._base import android
from talos._base.errors import UsageError


def require_extra(extra: str, feature: str, *modules: str) -> None:
    if any(importlib.util.find_spec(module) is None for module in modules):
        if android.ON_ANDROID and extra != "chat":  # The others need Rust, or have no build for it.
            raise UsageError(f"{feature} is not available on Android, which lacks its libraries. Use it on a computer.")
        raise UsageError(f"{feature} needs the extra {extra}. Add it with: {command_that_adds(extra)}")


def command_that_adds(extra: str) -> str:
    """It names where this copy came from, since Talos is not to be installed by its name."""
    from urllib.parse import unquote, urlsplit

    from talos._base import installed

    if installed.record() or installed.is_desktop_app():
        return installed.as_typed([*installed.command(), "update", "--add", extra])
    origin = installed.origin()
    source = origin.get("url", "")
    if git := origin.get("vcs_info"):
        source = f"git+{source}@{git['commit_id']}"
    wanted = [f"talos-agent[{extra}] @ {source}" if source else f"PATH-TO-TALOS[{extra}]"]
    if origin.get("dir_info", {}).get("editable"):  # After -e, the pip that comes with Python takes only a path.
        wanted = ["-e", f"{unquote(urlsplit(source).path)}[{extra}]"]
    if importlib.util.find_spec("pip"):
        return installed.as_typed([sys.executable, "-m", "pip", "install", *wanted])
    return installed.as_typed(["uv", "pip", "install", "--python", sys.executable, *wanted])
