import sys
from collections.abc import Mapping

from talos._machine.files import Files
from talos._machine.processes import Processes
from talos._machine.search import Search


class Machine:
    """Everything that a tool can touch."""

    system: str = sys.platform

    def __init__(self, environment: Mapping[str, str]) -> None:
        self.files = Files()
        self.processes = Processes(environment)
        self.search = Search(environment.get("PATH"))

    def check(self) -> None:
        """Raises Disconnected unless it can be reached. It may block."""

    def close(self) -> None:
        self.processes.close()
