"""Builds this system's desktop app into dist/: an archive on Linux, a .dmg on macOS, an installer on Windows.

The app is a Python that can be moved, with Talos installed in it. Nothing is frozen, since Talos starts its sessions
with that Python. It needs uv, and on Windows Inno Setup 6.
"""

import argparse
import os
import platform
import plistlib
import runpy
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
ICON = ROOT / "src/talos/_home/icon.png"
VERSION = runpy.run_path(str(ROOT / "src/talos/__init__.py"))["__version__"]
PYTHON = "python.exe" if sys.platform == "win32" else "bin/python3"
# Linux's web view needs libraries of the system, so there a browser shows the window. `voice` has a part under the GPL.
EXTRAS = "wallet,chat" + ",window" * (sys.platform != "linux")


def run(*words, **how):
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True, **how).stdout.strip()


def fetch_python(work):
    folder = work / "fetched"
    run("uv", "python", "install", "--no-bin", "--no-registry", "--install-dir", folder, "3.13")
    return next(folder.glob("cpython-3.13.*"))


def fill(folder, source, work):
    """Puts Python into `folder`, and Talos into that."""
    inside = folder / "python"
    shutil.copytree(source, inside, symlinks=True, ignore=shutil.ignore_patterns("__pycache__", "EXTERNALLY-MANAGED"))
    python = inside / PYTHON
    asked = "import sysconfig; print(*map(sysconfig.get_path, ('purelib', 'scripts')), sep='\\n')"
    packages, scripts = map(Path, run(python, "-I", "-c", asked).splitlines())
    if not packages.is_relative_to(inside):
        sys.exit(f"The Python in {source} cannot be moved. Give a standalone one, not a virtual environment.")
    own = set(scripts.glob("*"))
    run("uv", "build", "--quiet", "--wheel", "--out-dir", work / "wheel", ROOT)
    wanted = f"talos-agent[{EXTRAS}] @ {next(work.glob('wheel/*.whl')).as_uri()}"
    options = ("--quiet", "--link-mode", "copy", "--constraint", "constraints.txt")
    run("uv", "pip", "install", "--python", python, *options, wanted, cwd=ROOT)
    for script in set(scripts.glob("*")) - own:  # Each names the folder that it was built in.
        shutil.rmtree(script) if script.is_dir() else script.unlink()
    shutil.copy(HERE / "sitecustomize.py", packages)
    (inside / "talos-desktop").touch()
    shutil.copy(ROOT / "LICENSE", folder)
    # The app's folder may be read-only, and packing changes files' times. Some libraries' files do not compile.
    compiling = ("-m", "compileall", "-qqf", "-j0", "--invalidation-mode", "unchecked-hash", "-s", inside)
    subprocess.call([python, "-I", *compiling, packages.parent])


def linux(work, source, name):
    fill(folder := work / "Talos", source, work)
    for program in ("talos", "talos-window"):
        shutil.copy(HERE / program, folder)
    with tarfile.open(target := f"{name}.tar.gz", "w:gz", compresslevel=6) as archive:
        archive.add(folder, "Talos", filter=without_owner)
    return target


def without_owner(file):
    file.uid, file.gid, file.uname, file.gname = 0, 0, "", ""
    return file


def macos(work, source, name):
    contents = work / "image/Talos.app/Contents"
    fill(resources := contents / "Resources", source, work)
    for program in ("talos", "talos-window"):
        shutil.copy(HERE / program, resources)
    (contents / "MacOS").mkdir()
    (start := contents / "MacOS/Talos").write_text('#!/bin/sh\nexec "$(dirname "$0")/../Resources/talos-window"\n')
    start.chmod(0o755)
    convert_icon(resources, resources / "Talos.icns")
    facts = {
        "CFBundleName": "Talos", "CFBundleIdentifier": "local.talos.app", "CFBundlePackageType": "APPL",
        "CFBundleExecutable": "Talos", "CFBundleIconFile": "Talos.icns", "CFBundleShortVersionString": VERSION,
        "LSArchitecturePriority": [platform.machine()],  # Otherwise macOS takes a script for an Intel program.
        "LSUIElement": True,  # The window has its own place in the Dock.
    }  # fmt: skip
    (contents / "Info.plist").write_bytes(plistlib.dumps(facts))
    (work / "image/Applications").symlink_to("/Applications")
    run("hdiutil", "create", "-ov", "-volname", "Talos", "-srcfolder", work / "image", target := f"{name}.dmg")
    return target


def windows(work, source, name):
    usual = os.path.join(os.environ["PROGRAMFILES(X86)"], "Inno Setup 6")
    compiler = shutil.which("iscc") or shutil.which("iscc", path=usual) or sys.exit("Install Inno Setup 6 first.")
    fill(folder := work / "Talos", source, work)
    (folder / "bin").mkdir()
    (folder / "bin/talos.cmd").write_text('@"%~dp0..\\python\\python.exe" -P -m talos %*\n')
    shutil.copy(HERE / "talos-window.pyw", folder)
    convert_icon(folder, folder / "Talos.ico")
    output = (f"/O{name.parent}", f"/F{name.name}")
    run(compiler, "/Q", f"/DVersion={VERSION}", f"/DFolder={folder}", *output, HERE / "talos.iss")
    return f"{name}.exe"


def convert_icon(folder, target):
    code = "import sys; from PIL import Image; Image.open(sys.argv[1]).save(sys.argv[2])"
    run(folder / "python" / PYTHON, "-I", "-c", code, ICON, target)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", type=Path, metavar="FOLDER", help="the Python to put inside; by default uv's 3.13")
    parser.add_argument("--out", type=Path, default=ROOT / "dist", metavar="FOLDER")
    options = parser.parse_args()
    if options.python and not (options.python / PYTHON).exists():
        parser.error(f"{options.python} has no {PYTHON}")
    if not shutil.which("uv"):
        parser.error("put uv on your PATH first")
    pack = {"linux": linux, "darwin": macos, "win32": windows}[sys.platform]
    options.out.mkdir(parents=True, exist_ok=True)
    name = options.out.resolve() / f"Talos-{VERSION}-{pack.__name__}-{platform.machine().lower()}"
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder).resolve()
        try:
            print(pack(work, options.python or fetch_python(work), name))
        except subprocess.CalledProcessError as error:
            sys.exit(f"{error.stdout}{error.cmd[0]} failed. Mend what it reports above.")


if __name__ == "__main__":
    main()
