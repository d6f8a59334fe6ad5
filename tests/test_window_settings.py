"""The settings pages and first-run setup: their routes, and the pages in real Chromium."""

import json
import os
import shutil
import tomllib
import urllib.request
from pathlib import Path
from urllib.parse import quote

import pytest
from support.chat import Chat
from support.chatgpt_auth import approve, auth_server, visit
from support.claude import fake_claude
from support.hub import Hub, Storage, gguf
from support.mcp_server import Mock, configure
from support.mcp_web import Guarded
from support.server import Refusal, sh
from support.user import eventually
from support.vendors import Anthropic, ChatGPT, Ollama
from support.window import Window
from test_keys import KEYCHAIN
from test_plugins import HELLO, SKILL, TOOL, put

KEY = "sk-made-up-for-this-test"
AT = "/api/settings"
PAGES = "general gateways rules tools mcp skills plugins memory privacy".split()
AXE = Path(__file__).parents[1] / "web/node_modules/axe-core/axe.min.js"


class Listing(Chat):
    def serve_other(self, exchange):
        exchange.answer(200, {"data": [{"id": "m"}, {"id": "other"}]})


class Settings(Window):
    def ok(self, method, path, value=None):
        status, answer = self.call(method, path, value)
        assert status == 200, answer
        return answer

    def refused(self, method, path, value=None):
        status, answer = self.call(method, path, value)
        assert status in (400, 409), answer
        return answer["error"]

    def chore(self, started, until):
        return eventually(lambda: (now := self.ok("GET", f"{AT}/chores/{started['id']}"))[until] and now, 60)


def text(user):
    return (user.data / "config.toml").read_text()


def saved(user):
    return tomllib.loads(text(user))


def keys(user):
    return json.loads((user.data / "keys.json").read_text())


def test_setup_saves_nothing_until_the_end_and_a_quoted_key_is_masked(user):
    user.env["ANTHROPIC_BASE_URL"] = user.keep(Anthropic(Refusal(401, {"error": {"message": KEY}}), "Hello.")).url
    user.env["OLLAMA_HOST"] = user.keep(Ollama()).url
    window, draft = Settings(user), {"gateway": "anthropic", "model": "m", "key": KEY}
    assert window.ok("GET", "/api/setup")["needed"]
    assert window.ok("GET", "/api/setup/ways")["found"] == {"ollama": "it is running"}
    assert KEY not in window.refused("POST", "/api/setup/trial", draft)
    assert window.ok("POST", "/api/setup/trial", draft)["reply"] == "Hello."
    for wrong in ({"key": "two words"}, {"model": ""}, {"base_url": "http://127.0.0.1:1"}, {"gateway": "ollama"}):
        window.refused("POST", "/api/setup", {"draft": draft | wrong, "name": "Ada"})
    window.refused("POST", "/api/setup", {"draft": draft, "name": "two\nlines"})
    assert {path.name for path in user.data.iterdir()} <= {"cache", "run"}
    window.ok("POST", "/api/setup", {"draft": draft})
    assert (keys(user), window.ok("GET", "/api/setup")["needed"]) == ({"anthropic": KEY}, False)
    assert window.ok("GET", "/api/models")[0] == "anthropic/m"
    assert "ollama/m" in window.ok("GET", "/api/models")


def test_setup_signs_in_to_a_plan_and_downloads_a_model(user):
    auth_server(user)
    fake_claude(user)
    user.settings(f'[gateways.chatgpt]\nbase_url = "{user.keep(ChatGPT("Hello.")).url}/v1"\n')
    user.env["HF_ENDPOINT"] = user.keep(Hub(user.keep(Storage()), {"Tiny-Q4_K_M.gguf": gguf()})).url
    window = Settings(user)
    started = window.ok("POST", "/api/setup/chatgpt", {})
    visit(approve(window.chore(started, "address")["address"]))
    assert "Signed in" in window.chore(started, "result")["result"]
    assert "on your plan" in window.ok("POST", "/api/setup/trial", {"gateway": "chatgpt", "model": "m"})["cost"]
    assert window.ok("POST", "/api/setup/menu", {"gateway": "claude-code"})["default"] == "sonnet"
    started = window.ok("POST", "/api/setup/download", {"model": "acme/Tiny-GGUF:Q4_K_M"})
    name = window.chore(started, "result")["result"]
    assert (user.data / "models" / f"{name}.gguf").exists()
    assert "neither" in window.chore(window.ok("POST", "/api/setup/download", {"model": "?"}), "error")["error"]
    window.ok("DELETE", f"{AT}/gateways/chatgpt")
    assert "not signed in" in user.talos("models", "logout").out


def test_gateways_keep_comments_and_keys_to_themselves(user):
    a, b = f'[gateways.a]\nbase_url = "http://u:{KEY}@127.0.0.1:1/v1?key={KEY}"  # near\n', "# About b.\n[gateways.b]\n"
    user.settings(f'# Mine.\nmodel = "a/m"\n\n{a}\n{b}base_url = "http://127.0.0.1:2/v1"\nfallback = "a"\n')
    configure(user, web={"url": f"http://127.0.0.1:1/{KEY}"}, own={"command": "x", "args": [KEY], "env": {"A": KEY}})
    window, before = Settings(user), text(user)
    window.ok("PATCH", f"{AT}/gateways/a", {"key": KEY})
    assert KEY not in json.dumps([window.ok("GET", f"{AT}/{page}") for page in PAGES])
    for wrong in ({"base_url": "nonsense"}, {"context_window": -1}, {"fallback": "nowhere"}, {"kind": "x"}):
        window.refused("PATCH", f"{AT}/gateways/a", {"key": "another", "context_window": 9000} | wrong)
    assert "old address" in window.refused("PATCH", f"{AT}/gateways/a", {"base_url": "http://127.0.0.1:3/v1"})
    assert "falls back" in window.refused("DELETE", f"{AT}/gateways/a")
    window.refused("PUT", f"{AT}/model", {"model": "nowhere/m"})
    assert (text(user), keys(user)) == (before, {"a": KEY})
    window.ok("PATCH", f"{AT}/gateways/a", {"base_url": "http://127.0.0.1:1/v2"})
    assert '/v2"  # near' in text(user)
    window.ok("PATCH", f"{AT}/gateways/b", {"fallback": ""})
    window.ok("DELETE", f"{AT}/gateways/a")
    assert (saved(user), keys(user)) == ({"gateways": {"b": {"base_url": "http://127.0.0.1:2/v1"}}}, {})
    assert text(user).startswith("# Mine.\n")
    assert b in text(user)


def test_a_removed_key_leaves_the_keychain_too(user):
    deleting = "    def delete_password(self, service, name):\n        os.unlink(self.path)\n"
    (user.programs / "chain.py").write_text(KEYCHAIN + deleting)
    user.env |= {"PYTHONPATH": str(user.programs), "PYTHON_KEYRING_BACKEND": "chain.Chain"}
    window = Settings(user)
    window.ok("PATCH", f"{AT}/gateways/openai", {"key": KEY})
    assert KEY in (user.home / "chain.json").read_text()
    window.ok("PATCH", f"{AT}/gateways/openai", {"key": ""})
    assert (keys(user), (user.home / "chain.json").exists()) == ({}, False)


def test_a_broken_file_is_named_and_left_alone(user):
    user.settings("# Mine.\nmodel = \n")
    window = Settings(user)
    assert window.raw("GET", window.url("/")).status == 200
    assert not window.ok("GET", "/api/setup")["needed"]
    for page in ("general", "gateways", "tools", "mcp", "privacy"):
        assert "config.toml, line 2" in window.refused("GET", f"{AT}/{page}")
    assert "line 2" in window.refused("PUT", f"{AT}/tools", {"name": "shell", "on": False})
    assert text(user) == "# Mine.\nmodel = \n"
    assert window.ok("GET", f"{AT}/rules") == []


def test_bad_input_is_refused_in_a_line(user):
    window, rule = Settings(user), {"verdict": "allow", "kind": "run"}
    for words in ("", "a && b", "'open", "a\0b"):
        window.refused("POST", f"{AT}/rules", rule | {"text": words})
    assert "Take care" in window.ok("POST", f"{AT}/rules", rule | {"text": "python3"})["text"]
    assert window.ok("GET", f"{AT}/rules?folder={quote(str(user.home))}") == []
    window.refused("GET", f"{AT}/rules?folder=nowhere")
    window.refused("PUT", f"{AT}/tools", {"name": "shel", "on": False})
    window.refused("PATCH", f"{AT}/general", {"mode": "wild", "review": True})
    window.refused("PUT", f"{AT}/memory", {"scope": "user", "before": "", "text": "x" * 4001})
    for target in ("", "'open", "{", '{"url": 3}'):
        window.refused("POST", f"{AT}/mcp", {"name": "a", "target": target})
    for page in ("skills", "plugins"):
        window.refused("POST", f"{AT}/{page}", {"source": str(user.folder / "nowhere")})
    window.refused("DELETE", f"{AT}/plugins/..%2Frun")
    assert not any((user.data / name).exists() for name in ("config.toml", "USER.md", "mcp.json"))
    assert window.raw("PUT", f"{AT}/privacy", '{"commit_trailer": false}').status == 401


def test_a_yes_counts_only_for_the_hash_that_was_shown(user):
    window, wish = Settings(user), {"source": str(source := put(user.folder / "source", TOOL))}
    first = window.ok("POST", f"{AT}/plugins", wish)
    assert f"--consent {first['consent']}" in user.talos("plugins", "install", str(source)).err
    put(source, {"hello.py": TOOL["hello.py"].replace("one", "two")})
    second = window.ok("POST", f"{AT}/plugins", wish | {"consent": first["consent"]})
    assert "Look again" in second["remark"]
    assert window.ok("GET", f"{AT}/plugins")["plugins"] == []
    window.ok("POST", f"{AT}/plugins", wish | {"consent": second["consent"]})
    assert "up to date" in window.ok("POST", f"{AT}/plugins/demo/update", {})["text"]
    put(source, TOOL)
    assert "hello.py" in window.ok("POST", f"{AT}/plugins/demo/update", {})["remark"]
    window.ok("POST", f"{AT}/plugins/demo/update", {"consent": first["consent"]})
    folder = Path(json.loads(user.talos("plugins", "list", "--json").out)[0]["folder"])
    put(folder, {"hello.py": TOOL["hello.py"].replace("one", "three")})
    assert window.ok("POST", f"{AT}/plugins/demo/on", {})["consent"]
    assert window.ok("GET", f"{AT}/plugins")["plugins"][0]["state"] == "altered"


def test_signing_in_to_an_mcp_server(user):
    window = Settings(user)
    configure(user, web=user.keep(Guarded()))
    assert window.ok("GET", f"{AT}/mcp?try=1")["servers"][0]["state"] == "needs-login"
    assert "mcp__web" in [tool["name"] for tool in window.ok("GET", f"{AT}/tools")]
    window.chore(stopped := window.ok("POST", f"{AT}/mcp/web/sign-in"), "address")
    assert window.ok("DELETE", f"{AT}/chores/{stopped['id']}")["error"] == "Stopped."
    address = window.chore(started := window.ok("POST", f"{AT}/mcp/web/sign-in"), "address")["address"]
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address).close()
    assert "2 tools" in window.chore(started, "result")["result"]
    assert window.ok("GET", f"{AT}/mcp?try=1")["servers"][0]["tokens"] > 0
    assert window.ok("DELETE", f"{AT}/mcp/web/sign-in")["text"] == "Signed out of web."


@pytest.fixture
def page():
    from playwright.sync_api import expect, sync_playwright

    if not (program := shutil.which("chromium")) or not AXE.exists():
        pytest.skip("needs chromium, and `npm ci` in web/")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-quic", "--disable-gpu"]
        page = playwright.chromium.launch(executable_path=program, args=flags).new_page()
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        page.context.browser.close()
    assert not errors


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).last.click()


def shows(page, words):
    page.get_by_text(words).first.wait_for()


def scan(page):
    """With axe-core, wide and light, then narrow and dark."""
    page.evaluate("() => !!window.axe") or page.evaluate(AXE.read_text())
    for width, scheme in ((390, "dark"), (1280, "light")):
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
        found = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
        assert not [(one["id"], one["nodes"][0]["html"]) for one in found if one["impact"] in ("serious", "critical")]
        for box in page.locator("html, dialog, .settings-scroll").all():
            assert box.evaluate("box => box.scrollWidth <= box.clientWidth")


@pytest.mark.peer
def test_first_run_through_to_a_chat(user, page):
    server = user.keep(Listing(Refusal(401, {"error": {"message": "Incorrect API key"}}), "Hello.", "Four.", "Sums"))
    page.goto(Settings(user).address)
    shows(page, "Paste an API key")
    scan(page)
    page.get_by_text("Use your own claude program").click()
    shows(page, "Commercial")
    press(page, "Back")
    page.get_by_text("Give a server's address").click()
    page.get_by_label("Address").fill(f"{server.url}/v1")
    page.get_by_label("API key").fill(KEY)
    page.keyboard.press("Enter")
    page.get_by_label("Model", exact=True).select_option("other")
    press(page, "Try it")
    page.get_by_role("alert").wait_for()
    press(page, "Try it")
    page.get_by_label("What should Talos call you?").fill("Ada")
    scan(page)
    assert not (user.data / "config.toml").exists()
    press(page, "Start")
    page.locator("main textarea").fill("Two and two?")
    page.keyboard.press("Enter")
    shows(page, "Four.")
    assert (saved(user)["model"], server.headers[-1]["authorization"]) == ("custom/other", f"Bearer {KEY}")
    assert "Ada" in (user.data / "USER.md").read_text()
    assert (user.home / ".local/share/applications/talos.desktop").exists()


@pytest.mark.peer
@pytest.mark.timeout(300)
def test_each_page_takes_effect(user, page):
    model = user.model(sh("touch made"), HELLO, "Done.", top="# Mine.", kind=Listing)
    page.goto(f"{Settings(user).address}#/settings")

    def visit_page(title, adder=None, **fields):
        press(page, title, "link")
        if adder:
            press(page, adder)
            for name, value in fields.items():
                page.locator(f"dialog [name={name}]").fill(value)
            scan(page)
            page.locator("dialog [type=submit]").click()

    def done(words):
        shows(page, words)
        scan(page)

    page.get_by_label("Effort").select_option("low")
    done("Saved.")
    visit_page("Gateways and keys", "Change test", key=KEY)
    shows(page, "Key stored")
    press(page, "Change the default model")
    page.get_by_label("Model", exact=True).select_option("test/other")
    press(page, "Save")
    done("New sessions use test/other.")
    visit_page("Rules", "Add a rule", text="touch made")
    shows(page, "Allowed: `touch made`")
    press(page, "Remove the rule for touch made")
    press(page, "Remove")
    shows(page, "Removed:")
    press(page, "Add for all projects")
    page.get_by_label("Always").select_option("deny")
    page.get_by_label("first words").fill("touch")
    press(page, "Add")
    done("Denied: `touch`")
    visit_page("Tools")
    shows(page, "Not offered")
    press(page, "edit", "switch")
    done("edit is off")
    visit_page("MCP", "Add a server", name="t", target=json.dumps({"mcpServers": {"t": Mock(user).entry}}))
    done("Together about")
    source = put(user.folder / "skills", {"one/SKILL.md": SKILL, "two/SKILL.md": SKILL.replace("one", "spare")})
    visit_page("Skills", "Install skills", source=str(source))
    press(page, "spare", "switch")
    done("The skill spare is off.")
    visit_page("Plugins", "Install a plugin", source=str(put(user.folder / "plugin", TOOL)))
    done("Hash of what would run")
    assert not (user.data / "plugins/demo").exists()
    press(page, "Yes, let it run")
    done("Installed demo")
    visit_page("Memory")
    page.get_by_label("About you", exact=True).fill("Likes tea.")
    (user.data / "USER.md").write_text("Likes coffee.\n")
    press(page, "Save: About you")
    done("Likes coffee.")
    assert (user.data / "USER.md").read_text() == "Likes coffee.\n"
    press(page, "Replace it: About you")
    shows(page, "Saved.")
    visit_page("Privacy")
    press(page, "Name Talos in its commits", "switch")
    done("Saved.")

    assert user.run().status == 0
    request = model.requests[0]
    tools, told = [tool["function"]["name"] for tool in request["tools"]], json.dumps(request["messages"])
    assert (request["model"], request["reasoning_effort"]) == ("other", "low")
    assert model.headers[0]["authorization"] == f"Bearer {KEY}"
    assert "edit" not in tools
    assert "mcp__t__" in json.dumps(model.requests[-1])
    assert "Likes tea." in told
    assert "The first." in json.dumps(request)
    assert "spare" not in json.dumps(request)
    assert not user.has("made")
    assert "one" in model.results()[1]
    assert (saved(user)["privacy"], "# Mine." in text(user)) == ({"commit_trailer": False}, True)

    for title, name in (("MCP", "t"), ("Skills", "one"), ("Plugins", "demo")):
        visit_page(title)
        press(page, f"Remove {name}")
        press(page, "Remove")
        page.get_by_role("dialog").wait_for(state="detached")  # Its own words may say "removed".
        shows(page, "Removed")
    assert not any(os.path.exists(user.data / path) for path in ("skills/one", "plugins/demo"))
    assert json.loads((user.data / "mcp.json").read_text()) == {"mcpServers": {}}
