"""What a reading command looks at."""

import fnmatch
from typing import NamedTuple


class Look(NamedTuple):
    path: str
    content: bool = True  # Otherwise only names and sizes.
    deep: bool = False  # Into every folder below.
    only: tuple[str, ...] = ()  # Globs that the names of the files read must match.
    hidden: bool = True  # Whether a deep look takes in names that start with a dot.
    follows: bool = True  # Whether a deep look follows the links that it finds.
    without: tuple[str, ...] = ()  # Globs for names that are left out.

    def takes(self, name: str) -> bool:
        wanted = not self.only or any(fnmatch.fnmatchcase(name, glob) for glob in self.only)
        return wanted and not any(fnmatch.fnmatchcase(name, glob) for glob in self.without)
