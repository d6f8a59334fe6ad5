"""The phone's bridge, for the command line and the window. All of this blocks."""

import contextlib
import itertools
import re
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from talos._base.errors import Disconnected, TalosError, UsageError
from talos._gateways.gateways import Gateways
from talos._home.folder import Home
from talos._home.saving import save_setting
from talos._home.settings import Settings
from talos._machine.phone.adb import NOT_CONNECTED, RECONNECT, Adb, not_connected
from talos._machine.phone.bridge import NO_TERMINAL, REOPEN, NoTerminal
from talos._machine.phone.machine import PhoneMachine
from talos._tools.guards import command_environment


class PhoneStatus(Struct):
    state: Literal["ready", "not_connected", "no_terminal"]
    message: str = ""
    way_out: str = ""
    device: str = ""
    workspace: str = ""
    detail: str = ""  # The whole error, which may name a cause.


def open_phone(home: Home, settings: Settings, workspace: str = "") -> PhoneMachine:
    config = settings.values.phone
    if not config.workspace.startswith("/") or not config.workspace.strip("/") or "\0" in config.workspace:
        raise settings.error(("phone", "workspace"), "give a folder's whole path, such as /data/local/tmp/talos.")
    return PhoneMachine(home, config, command_environment(Gateways(home, settings)), workspace or config.workspace)


def workspace_of(home: Home, settings: Settings) -> str:
    """Its real path, at which the phone's sessions work."""
    with contextlib.closing(open_phone(home, settings)) as phone:
        return phone.workspace


def status(home: Home, settings: Settings) -> PhoneStatus:
    try:
        with contextlib.closing(open_phone(home, settings)) as phone:
            return PhoneStatus("ready", device=phone.device, workspace=phone.workspace)
    except NoTerminal as error:
        return PhoneStatus("no_terminal", NO_TERMINAL, REOPEN, detail=str(error))
    except Disconnected as error:
        return PhoneStatus("not_connected", NOT_CONNECTED, RECONNECT, detail=str(error))


def pair(home: Home, settings: Settings, code: str, address: str = "") -> PhoneStatus:
    if not re.fullmatch("[0-9]{6}", code := re.sub(r"[\s-]", "", code)):
        raise UsageError('The code has six digits. The phone shows it under "Pair device with pairing code".')
    adb = _adb(home, settings)
    # A code is offered only where it is meant to go: never to whatever listens on some port.
    addresses = [adb.address(address)] if address.strip() else adb.announced("pairing")
    if len(addresses) != 1:
        raise UsageError("Talos cannot tell where to pair. Give the address, or just the port, shown with the code.")
    adb.pair(addresses[0], code)
    try:
        return _connect(home, adb, _candidates(adb, addresses[0]))
    except Disconnected:
        raise TalosError("Paired. Now connect, with the address on the page Wireless debugging itself.") from None


def connect(home: Home, settings: Settings, address: str = "") -> PhoneStatus:
    adb, address = _adb(home, settings), address.strip()
    if address:
        return _connect(home, adb, iter([address if address in adb.devices() else adb.address(address)]))
    with contextlib.suppress(Disconnected):
        return _connect(home, adb, iter([adb.choose(settings.values.phone.device)]))
    return _connect(home, adb, _candidates(adb, settings.values.phone.device))


def _candidates(adb: Adb, known: str) -> Iterator[str]:
    """The port changes and the host seldom does. Another phone on the network is never taken for the known one."""
    host, announced = known.rpartition(":")[0], adb.announced("connect")
    same = [one for one in announced if one.rpartition(":")[0] == host or (not known and len(announced) == 1)]
    return itertools.chain(same, adb.own_ports())


def _connect(home: Home, adb: Adb, addresses: Iterator[str]) -> PhoneStatus:
    if (found := next(filter(adb.connect, addresses), None)) is None:
        raise not_connected("If it is on, give the address that it shows. A phone must be paired once.")
    save_setting(home, ("phone", "device"), found)
    return status(home, Settings.load(home))


def _adb(home: Home, settings: Settings) -> Adb:
    return Adb(settings.values.phone.adb, command_environment(Gateways(home, settings)))
