"""`talos models login` and `talos models logout`."""

import contextlib
import os
import sys
import threading

from talos._cli.arguments import Parser
from talos._cli.printing import say
from talos._gateways.chatgpt import DEFAULT_GATEWAY, KIND, USAGE_PAGE, tokens
from talos._gateways.kinds import BUILT_IN
from talos._home.folder import Home
from talos._home.settings import Settings


def login(words: list[str]) -> int:
    parser = _parser("login", "Sign in with ChatGPT, to use your Plus or Pro plan.")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    options = parser.parse_args(words)
    home, gateway = Home(), options.gateway
    _lacks_setting(home, gateway)
    from talos._gateways.chatgpt.login import Login

    def show(address: str) -> None:
        say(f"Continue with ChatGPT, in a browser on this computer:\n\n{address}\n")
        if not options.no_browser:
            # Some browsers do not return until they are closed.
            threading.Thread(target=_open_browser, args=(address,), daemon=True).start()

    sentence = Login(home, gateway).run(show)
    if _lacks_setting(home, gateway):  # Asked again, since minutes may have passed.
        from talos._home.saving import save_setting

        save_setting(home, ("gateways", gateway, "kind"), KIND)
    say(f"{sentence} Use your plan with --model {gateway}/MODEL; `talos models` lists the models.", sys.stdout)
    say(f"Manage usage: {USAGE_PAGE}", sys.stdout)
    return 0


def logout(words: list[str]) -> int:
    gateway = _parser("logout", "Revoke a ChatGPT sign-in and delete its tokens.").parse_args(words).gateway
    home = Home()
    if tokens.sign_out(home, gateway):
        say(f"Signed {gateway} out of ChatGPT.", sys.stdout)
    else:
        others = ", ".join(tokens.signed_in(home))
        say(f"The gateway {gateway} is not signed in." + (f" Signed in: {others}." if others else ""), sys.stdout)
    return 0


def _parser(action: str, description: str) -> Parser:
    parser = Parser(f"talos models {action}", description)
    explained = f"your name for the account (default: {DEFAULT_GATEWAY})"
    parser.add_argument("gateway", nargs="?", default=DEFAULT_GATEWAY, metavar="GATEWAY", help=explained)
    return parser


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


def _open_browser(address: str) -> None:
    # With no display, Python would start a text browser on top of the address.
    if sys.platform == "linux" and not any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"))):
        return
    import webbrowser

    with contextlib.suppress(webbrowser.Error, OSError, ValueError):  # The address is on the screen.
        webbrowser.open(address)
