from collections.abc import Mapping

from talos._machine.files import Files
from talos._machine.processes import Processes
from talos._machine.search import Search


class Machine:
    """Everything that a tool can touch."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self.files = Files()
        self.processes = Processes(environment)
        self.search = Search(environment.get("PATH"))
