"""A running browser. It is driven through a pipe, so it has no port that anyone else could reach."""

import asyncio
import os
import socket
import subprocess
from collections.abc import Mapping

from talos._base.children import APART
from talos._base.words import plain, shorten
from talos._machine import reaper
from talos._machine.browser_profile import Profile
from talos._machine.browsers import flags_for_root
from talos._machine.devtools import MAX_MESSAGE_BYTES, DevTools
from talos._machine.processes import exit_of
from talos._machine.programs import Programs

WIDTH, HEIGHT = 1280, 800
_ON_ITS_PIPE = 'exec "$0" "$@" 3<&0 4>&1 </dev/null >&2'
_LONGEST_TMPDIR = 55  # The browser puts a socket there, and gives up if its address is too long.
_FLAGS = """
    --remote-debugging-pipe --no-first-run --no-default-browser-check --no-startup-window --mute-audio
    --disable-background-networking --disable-component-update --disable-sync --disable-quic --no-pings
    --disable-domain-reliability --disable-client-side-phishing-detection --disable-breakpad --disable-extensions
    --disable-default-apps --disable-component-extensions-with-background-pages --disable-search-engine-choice-screen
    --disable-background-timer-throttling --disable-backgrounding-occluded-windows --disable-renderer-backgrounding
    --disable-back-forward-cache --disable-smooth-scrolling --disable-hang-monitor --deny-permission-prompts
    --password-store=basic --use-mock-keychain --hide-crash-restore-bubble --proxy-bypass-list=<-loopback>
    --force-webrtc-ip-handling-policy=disable_non_proxied_udp --webrtc-ip-handling-policy=disable_non_proxied_udp
""".split()
_FEATURES_OFF = """
    Translate MediaRouter OptimizationHints AutofillServerCommunication Prerender2 HttpsUpgrades PaintHolding
    HttpsFirstBalancedModeAutoEnable NetworkTimeServiceQuerying WebUIOmniboxPopup WebUIOmniboxAimPopup
    SpareRendererForSitePerProcess
""".split()


class Chromium:
    def __init__(
        self, program: str, profile: Profile, environment: Mapping[str, str], socks_port: int, headless: bool
    ) -> None:
        words = [
            program,
            *_FLAGS,
            f"--disable-features={','.join(_FEATURES_OFF)}",
            f"--user-data-dir={profile.path}",
            f"--window-size={WIDTH},{HEIGHT}",
            f"--proxy-server=socks5://127.0.0.1:{socks_port}",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            *["--headless", "--disable-gpu"] * headless,
            *flags_for_root(),
        ]
        self._programs, self._kept = Programs(environment), profile.kept
        variables = self._programs.marked({"BREAKPAD_DUMP_LOCATION": os.path.join(profile.path, "Crashes")})
        if len(variables.get("TMPDIR", "")) > _LONGEST_TMPDIR:
            del variables["TMPDIR"]
        self._mark, self._log = variables[reaper.MARK], os.path.join(profile.path, "output.log")
        profile.unlock()
        self._socket, theirs = socket.socketpair()
        with theirs, open(self._log, "wb") as log:
            self._child = subprocess.Popen(
                ["/bin/sh", "-c", _ON_ITS_PIPE, *words],
                cwd="/",
                env=variables,
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=log,
                **APART,
            )
        self._programs.watchdog.add(self._child.pid)
        self._exited = exit_of(self._child)
        self._devtools: DevTools | None = None

    async def connect(self, seconds: float) -> DevTools:
        streams = await asyncio.open_connection(sock=self._socket, limit=MAX_MESSAGE_BYTES)
        self._devtools = DevTools(*streams, seconds)
        return self._devtools

    def last_words(self) -> str:
        with open(self._log, errors="replace") as log:
            lines = plain(log.read(100_000)).strip().splitlines() or ["it printed nothing"]
        return shorten(next((line for line in lines if "FATAL" in line), lines[-1]), 400)

    async def close(self) -> None:
        try:
            if self._devtools and self._kept:  # It writes its cookies out only when it ends in good order.
                self._devtools.tell("Browser.close")
                await asyncio.wait([self._exited], timeout=5)
        finally:
            (self._devtools or self._socket).close()
            self._programs.close()
        await asyncio.wait([self._exited], timeout=5)
