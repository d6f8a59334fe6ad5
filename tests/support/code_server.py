"""Real code-server with the packaged extension, open in Chromium. Neither reaches beyond loopback."""

import fcntl
import json
import re
import secrets
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from support.user import TALOS, eventually

EXTENSION = Path(__file__).parents[2] / "editors/vscode"
SETTINGS = {
    "telemetry.telemetryLevel": "off",
    "extensions.autoCheckUpdates": False,
    "extensions.ignoreRecommendations": True,
    "remote.autoForwardPorts": False,
    "json.schemaDownload.enable": False,
    "chat.disableAIFeatures": True,
    "git.enabled": False,
    "files.autoSave": "off",
    "workbench.startupEditor": "none",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.colorTheme": "Default Light Modern",
    "security.workspace.trust.startupPrompt": "never",
}
QUIET = [
    "--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update",
    "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]  # fmt: skip


def needed(program):
    return shutil.which(program) or pytest.skip(f"needs {program}")


def packaged(folder):
    if not (EXTENSION / "node_modules").exists():
        pytest.skip("needs `npm install` in editors/vscode")
    with (EXTENSION / "package.json").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Tests that run side by side build in the same place.
        subprocess.run([needed("npm"), "run", "--silent", "package"], cwd=EXTENSION, check=True)
        return shutil.copy(EXTENSION / "talos.vsix", folder)


class Editor:
    def __init__(self, user, browser, vsix):
        self.user, self._vsix, self._data = user, vsix, user.home / "code"
        self.page = browser.new_context(viewport={"width": 1280, "height": 800}).new_page()
        self.page.set_default_timeout(60_000)
        self.chat = self.page.frame_locator("iframe.webview").frame_locator("#active-frame")
        self.icon = self.page.locator(".activitybar").get_by_role("tab", name="Talos")
        (user.programs / "talos").symlink_to(TALOS)

    def start(self, trusted=True):
        self.settings()
        # Extensions get the environment of a login shell.
        (self.user.home / ".profile").write_text(f"export PATH={shlex.quote(self.user.env['PATH'])}\n")
        program, password = Path(needed("code-server")), secrets.token_hex(16)
        env = self.user.env | {"EXTENSIONS_GALLERY": "{}", "PASSWORD": password}
        env["PATH"] = f"{program.parent}:{env['PATH']}"  # Its own Node.
        words = [program, "--user-data-dir", self._data, "--disable-telemetry", "--disable-update-check"]
        subprocess.run([*words, "--install-extension", self._vsix], env=env, check=True, capture_output=True)
        words += ["--bind-addr", "127.0.0.1:0", "--disable-proxy", *["--disable-workspace-trust"] * trusted]
        address = self._serve(words, env)
        self.page.request.post(f"{address}/login", form={"password": password}, max_redirects=0)
        self.page.goto(f"{address}/?folder={self.user.project}")
        self.page.get_by_role("treeitem", name="test_calc.py").wait_for()
        if trusted:
            self.icon.wait_for()

    def _serve(self, words, env):
        """Its first process gives up after 10 s without a greeting from its second, which a busy machine can cause."""
        log, outcome = self.user.folder / "code-server.log", r"listening on (http://127\.0\.0\.1:\d+)|error timed out"
        for _ in range(3):
            with log.open("w") as out:
                self.process = subprocess.Popen(words, cwd=self.user.home, env=env, stdout=out, stderr=out)
            if address := eventually(lambda: re.search(outcome, log.read_text()), 60)[1]:
                return address
            self.process.kill()
            self.process.wait()
        pytest.fail(f"code-server did not start: {log.read_text()}")

    def settings(self, **more):
        (self._data / "User").mkdir(parents=True, exist_ok=True)
        (self._data / "User/settings.json").write_text(json.dumps(SETTINGS | more))

    def command(self, name):
        self.page.locator(".command-center-center").click()
        self.page.locator(".quick-input-box input").fill(f">{name}")
        self.page.locator(".quick-input-list .label-name").get_by_text(name, exact=True).first.click()

    def explore(self):
        """That also hides the chat."""
        self.command("File: Focus on Files Explorer")
        self.page.get_by_role("treeitem", name="calc.py", exact=True).wait_for()

    def open(self, name):
        self.explore()
        self.page.get_by_role("treeitem", name=name, exact=True).dblclick()
        self.page.locator(f".monaco-editor[data-uri$='/{name}'] .view-lines").click()

    def say(self, text):
        self.chat.get_by_label("Message", exact=True).fill(text)
        self.chat.get_by_role("button", name="Send", exact=True).click()

    def press(self, where, name):
        self.page.locator(where).get_by_role("button", name=name).click()

    def tab(self, name):
        return self.page.locator(".tabs-container .tab", has_text=name)

    def side(self, which):
        """The lines of the diff view's "original" or "modified" side."""
        lines = self.page.locator(f".monaco-diff-editor .editor.{which} .lines-content > .view-lines > .view-line")
        return [line.replace("\xa0", " ") for line in lines.all_text_contents()]

    def running(self, *words):
        """The ids of this user's processes that were given these words."""
        return [pid for pid, given in self.user.command_lines().items() if set(words) <= set(given)]

    def shot(self, name):
        """Left in the test's folder, for looking at."""
        self.page.screenshot(path=self.user.folder / f"{name}.png")

    def close(self):
        self.page.context.close()
        if hasattr(self, "process"):
            self.process.kill()
            self.process.wait()
