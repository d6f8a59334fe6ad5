"""Guesses how a project runs its tests."""

import os
import re

from talos._machine.files import Files

# A file, what it must hold, and the command that follows from it.
_SIGNS = (
    ("Makefile", r"(?m)^test\s*:(?!=)", "make test"),
    ("Makefile", r"(?m)^check\s*:(?!=)", "make check"),
    ("justfile", r"(?m)^test\b", "just test"),
    ("package.json", r'"test"\s*:\s*"(?!echo)', "npm test"),
    ("Cargo.toml", "", "cargo test"),
    ("go.mod", "", "go test ./..."),
    ("pytest.ini", "", "python3 -m pytest"),
    ("conftest.py", "", "python3 -m pytest"),
    ("pyproject.toml", r"\[tool\.pytest", "python3 -m pytest"),
    ("setup.cfg", r"\[tool:pytest\]", "python3 -m pytest"),
    ("tox.ini", r"\[pytest\]", "python3 -m pytest"),
    ("manage.py", "django", "python3 manage.py test"),
    ("gradlew", "", "./gradlew test"),
    ("pom.xml", "", "mvn test"),
    ("mix.exs", "", "mix test"),
    ("Package.swift", "testTarget", "swift test"),
    (".rspec", "", "bundle exec rspec"),
    ("phpunit.xml", "", "vendor/bin/phpunit"),
    ("phpunit.xml.dist", "", "vendor/bin/phpunit"),
)
_LOCK_FILES = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn"}


def detect(files: Files, cwd: str, root: str) -> str | None:
    if (command := _in_folder(files, cwd)) or cwd == root:
        return command
    return (command := _in_folder(files, root)) and f"cd {os.path.relpath(root, cwd)} && {command}"


def _in_folder(files: Files, folder: str) -> str | None:
    names = _names(files, folder)
    for name, pattern, command in _SIGNS:
        if name in names and re.search(pattern, _text(files, os.path.join(folder, name))):
            return next((command.replace("npm", tool) for lock, tool in _LOCK_FILES.items() if lock in names), command)
    for place in ("", "tests", "test"):
        inside = os.path.join(folder, place)
        if tests := [name for name in _names(files, inside) if re.fullmatch(r"test_.*\.py|.*_test\.py", name)]:
            if "TestCase" not in _text(files, os.path.join(inside, tests[0])):
                return "python3 -m pytest"
            return f"python3 -m unittest discover -s {place}" if place else "python3 -m unittest"
    return None


def _names(files: Files, folder: str) -> list[str]:
    try:
        return files.names(folder)
    except OSError:
        return []


def _text(files: Files, path: str) -> str:
    try:
        with files.open(path) as file:
            return file.read(200_000).decode(errors="replace")
    except OSError:
        return ""
