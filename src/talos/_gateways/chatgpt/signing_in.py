"""A sign-in, with the setting that its gateway needs."""

from collections.abc import Callable

from talos._base import android
from talos._gateways.chatgpt import DEFAULT_GATEWAY, KIND
from talos._gateways.kinds import BUILT_IN
from talos._home.folder import Home
from talos._home.settings import Settings


def sign_in(home: Home, gateway: str, show: Callable[[str], object]) -> str:
    """Gives `show` the address to open, waits for the browser, and says who signed in."""
    for module in ("cryptography", "jwt"):
        android.require("Signing in to a ChatGPT plan", module, "Use an API key instead: talos setup")
    _lacks_setting(home, gateway)
    from talos._gateways.chatgpt.login import Login

    sentence = Login(home, gateway).run(show)
    if _lacks_setting(home, gateway):  # Asked again, since minutes may have passed.
        from talos._home.saving import save_setting

        save_setting(home, ("gateways", gateway, "kind"), KIND)
    return sentence


def _lacks_setting(home: Home, gateway: str) -> bool:
    """Whether the gateway must still be added to the settings. One of another kind is refused."""
    settings = Settings.load(home)
    table = settings.table.get("gateways", {}).get(gateway)
    if table is None and BUILT_IN.get(gateway, KIND) == KIND:
        return gateway != DEFAULT_GATEWAY
    if (table or {}).get("kind", KIND if gateway == DEFAULT_GATEWAY else None) != KIND:
        problem = f"{gateway} is a gateway of another kind. Run `talos models login NAME` with a new name."
        raise settings.error(("gateways", gateway), problem)
    return False
