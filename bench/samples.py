"""The material that rows work on. It is the same in every run."""

import json
import os
import random
import time
from pathlib import Path

from user import User, echoes

FILES = 20_000
RARE_WORD = "quillwort"
_SYLLABLES = [first + second for first in "bdfgklmnprstv" for second in "aeiou"]
_WORDS = ["".join(random.Random(number).choices(_SYLLABLES, k=2 + number % 3)) for number in range(5000)]


def words(chance: random.Random, count: int) -> str:
    return " ".join(chance.choices(_WORDS, k=count))


def source_file(project: Path, number: int) -> Path:
    return project / f"package{number // 1000}" / f"part{number // 50}" / f"module{number}.py"


def fill_repository(user: User) -> None:
    chance, yesterday = random.Random(0), time.time() - 86400
    for number in range(FILES):
        path = source_file(user.project, number)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"# {words(chance, 60)}\nNUMBER = {number}\n")
        os.utime(path, (yesterday, yesterday))  # Git rereads files that are as young as its index.
    user.git("add", ".")
    user.git("commit", "-m", "Begin")
    user.git("gc")


def real_journal(user: User, steps: int, prompt: str = "Do the steps.") -> Path:
    folder = user.home / ".talos" / "sessions"
    before = set(folder.glob("*.jsonl"))
    user.talk(echoes(steps), prompt=prompt)
    (path,) = set(folder.glob("*.jsonl")) - before
    return path


def fill_sessions(user: User, count: int) -> set[str]:
    """Leaves exactly `count` sessions, and returns the ids of those that hold the rare word."""
    original = real_journal(user, 5, "PLACEHOLDER")
    text, answer = original.read_text(), json.dumps(user.model.script.answer)
    for path in original.parent.glob("*.jsonl"):
        path.unlink()
    chance, rare, now = random.Random(0), set(), time.time()
    for number in range(count):
        name, said = f"{original.stem[:-8]}{number:08x}", words(chance, 150)
        if number % 1000 == 7:
            said += f" {RARE_WORD}"
            rare.add(name)
        copy = text.replace(original.stem, name).replace("PLACEHOLDER", words(chance, 20))
        path = original.with_stem(name)
        path.write_text(copy.replace(answer, json.dumps(said)))
        os.utime(path, (now, now - 600 * (count - number)))
    return rare


def markdown(size: int) -> str:
    chance, text = random.Random(0), ""
    while len(text) < size:
        one, two, three = words(chance, 3).split()
        text += (
            f"## {words(chance, 4)}\n\n"
            f"{words(chance, 30)} **{one}** and `{two}` {words(chance, 30)}.\n\n"
            f"- {words(chance, 8)}\n- *{three}* {words(chance, 8)}\n\n"
            f"```python\ndef {one}({two}):\n    return [{three} + 1 for {three} in {two}]\n```\n\n"
            f"| {one} | {two} |\n| --- | --- |\n| {three} | {words(chance, 3)} |\n\n"
        )
    return text
