"""A process that shows the address on its stdin in the system's web view, until stdin or the window closes."""

import importlib
import os
import sys
import threading

from talos._home.launcher import ICON


def main() -> None:
    address, size = sys.stdin.readline().strip(), map(int, sys.argv[1:])
    sys.argv[:] = ["talos"]  # The toolkits take the window's class from this.
    threading.Thread(target=lambda: (sys.stdin.read(), os._exit(0)), daemon=True).start()
    webview = importlib.import_module("webview")
    webview.settings["ALLOW_DOWNLOADS"] = True  # For the wallet's ledger. The system asks where to save.
    webview.create_window(
        "Talos", address, width=next(size), height=next(size), min_size=(360, 480), text_select=True, zoomable=True
    )
    webview.start(icon=ICON, private_mode=True)


if __name__ == "__main__":
    main()
