"""Gathers what the gate decides on: the project, the rules and the sandbox."""

import os
from collections.abc import Awaitable, Callable, Mapping, Sequence

from talos._base.paths import inside, main_checkout
from talos._gate.gate import Situation
from talos._gate.places import Places
from talos._gate.rules import MovedRules, Rules
from talos._gateways.gateways import Gateways
from talos._machine.machine import Machine
from talos._protocol.effects import Effect, Mode, Run
from talos._protocol.state import State
from talos._tools.confining import Confining


def command_environment(gateways: Gateways) -> dict[str, str]:
    """Without Talos's keys, under whatever name."""
    names, secrets = gateways.key_variables(), gateways.secrets()
    return {
        name: value
        for name, value in os.environ.items()
        if name not in names and (name == "PATH" or not any(key in value for key in secrets))
    }


class Guards:
    def __init__(self, gateways: Gateways, root: str, environment: Mapping[str, str], machine: Machine) -> None:
        home, self._settings = gateways.home, gateways.settings.values
        seen = environment if machine.files.local else machine.processes.environment
        self.places = Places(root, home.path, seen, gateways.secrets, sorted(gateways.key_variables()))
        self.own_places = self.places  # For the user's extensions, which run on this computer.
        if not machine.files.local:
            self.places.on_phone = lambda path: machine.files.real(path, "/")
            self.own_places = Places(
                home.make("cache", "phone", "no-project"), home.path, environment, gateways.secrets
            )
        self._gateways, self._machine = gateways, machine
        rules, project = Rules(home, root), main_checkout(root)
        self.rules = rules if project == root else MovedRules(rules, project, root)
        self.confining = Confining(machine, home, self._settings, self.places)

    def for_worktree(self, root: str) -> "Guards":
        """A helper there has what it would have here, and no more."""
        other = Guards(self._gateways, root, self.places.environment, self._machine)
        other.rules, other.places.lent = MovedRules(self.rules, self.places.root, root), self.places.lent
        return other

    async def situation(
        self, state: State, covered: Callable[[], Awaitable[bool]], effects: Sequence[Effect]
    ) -> Situation:
        # The sandbox cannot hold such a rule: git would take hidden files for deleted ones.
        fenced = any(
            r.verdict == "deny" and r.kind != "run" and inside(r.scope, self.places.root) for r in self.rules.current()
        )
        confinable = (
            not fenced and state.mode in ("auto", "accept-edits") and any(isinstance(effect, Run) for effect in effects)
        )
        kind = self.confining.kind if confinable else None
        unasked = (
            bool(kind and kind.strong and state.mode == "accept-edits")
            and not self._settings.sandbox.ask_in_accept_edits
        )
        unasked = unasked and await covered()
        rules = self.rules.current()
        self.places.denied = [rule.scope for rule in rules if (rule.kind, rule.verdict) == ("read", "deny")]
        return Situation(state.mode, rules, self.places, state.tainted, kind is not None, unasked, state.granted)

    def searchable(self, path: str) -> bool:
        return not self.places.closed(path, reading=True) and not self.places.secret(path)

    def caution(self, mode: Mode) -> str:
        if mode == "bypass":
            return "Bypass mode is meant for disposable machines: commands run unasked, with all your rights."
        if mode == "auto" and self.places.on_phone:
            return "The phone has no sandbox, so in Auto mode its commands ask."
        if mode == "auto" and self.confining.kind is None:
            return "No sandbox works here, so in Auto mode commands ask. On Linux, install bubblewrap."
        return ""
