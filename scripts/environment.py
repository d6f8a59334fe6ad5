"""Makes the checkout's `.venv`, with nothing but Python itself."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = str(PROGRAMS / "python")


def prepare(*extras: str) -> None:
    """Installs the project with these extras, unless that is already done for today's requirements."""
    if sys.version_info < (3, 11):  # noqa: UP036 - this is the message for an older Python.
        sys.exit(f"Talos needs Python 3.11 or later, and this is {sys.version.split()[0]}. Run it with a newer one.")
    inputs = bytes(ROOT) + b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    digest = hashlib.sha256(inputs).hexdigest()[:16]
    stamps = [VENV / f"installed-{extra}-{digest}" for extra in ("base", *extras)]
    if all(stamp.exists() for stamp in stamps):
        return
    print(f"Setting up {VENV} ...", file=sys.stderr)
    target = f"{ROOT}[{','.join(extras)}]" if extras else str(ROOT)
    install = ["install", "--quiet", "--disable-pip-version-check", "-c", str(ROOT / "constraints.txt"), "-e", target]
    if not _succeeds(*_pip(), *install):
        sys.exit("The install failed. Mend what pip reports above and run this again.")
    for stamp in stamps:
        stamp.touch()


def _pip() -> list[str]:
    inside, outside = [PYTHON, "-m", "pip"], [sys.executable, "-m", "pip", "--python", PYTHON]
    if _succeeds(*inside, "--version", quiet=True) or _succeeds(sys.executable, "-m", "venv", str(VENV), quiet=True):
        return inside
    # Debian and Ubuntu ship Python without the module that puts pip into a new environment.
    if _succeeds(sys.executable, "-m", "venv", "--without-pip", str(VENV)) and _succeeds(*outside, "-V", quiet=True):
        return outside
    sys.exit("This Python cannot make an environment with pip. On Debian or Ubuntu: sudo apt install python3-venv")


def _succeeds(*command: str, quiet: bool = False) -> bool:
    # Stdout and stdin belong to the program that runs afterwards.
    output = subprocess.DEVNULL if quiet else sys.stderr
    try:
        return subprocess.call(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output) == 0
    except OSError:
        return False
