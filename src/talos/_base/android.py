"""Talos itself running on Android, under Termux."""

import sys

from talos._base.errors import UsageError

ON_ANDROID = sys.platform == "android" or hasattr(sys, "getandroidapilevel")  # Before 3.13, Python says "linux".


def lacks(*modules: str) -> bool:
    """The install for Android leaves out every library that needs Rust. A user may still add one."""
    if not ON_ANDROID:
        return False
    import importlib.util

    return any(importlib.util.find_spec(module) is None for module in modules)


def unavailable(module: str) -> str:
    """The end of a sentence that starts with a feature."""
    return f"is not available on Android, since its library ({module}) needs Rust."


def require(feature: str, module: str, way_out: str = "Use it on a computer.") -> None:
    if lacks(module):
        raise UsageError(f"{feature} {unavailable(module)} {way_out}")
