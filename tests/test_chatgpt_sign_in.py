import errno
import json
import socket
import sys
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from support.chatgpt_auth import (
    approve,
    auth_server,
    expire,
    printed_address,
    sign_in,
    start_models,
    start_python,
    visit,
)
from support.server import Refusal
from support.user import eventually

from talos._base.errors import TalosError, UsageError
from talos._gateways.chatgpt import accounts, login, service, tokens
from talos._home.folder import Home
from talos._protocol.model import ModelError

IMPORTS = "from talos._gateways.chatgpt import tokens; from talos._home.folder import Home; import sys\n"
TOKEN = IMPORTS + "print(tokens.access_token(Home(), 'chatgpt', *sys.argv[1:]))"


@pytest.fixture
def auth(as_user, monkeypatch):
    server = auth_server(as_user)
    monkeypatch.setenv("TALOS_CHATGPT_AUTH_URL", server.url)
    return server


def models(user, *words):
    return user.finish(start_models(user, *words))


def attempt(user):
    process = start_models(user, "login", "--no-browser")
    page = visit(approve(printed_address(process))).data.decode()
    ran = user.finish(process)
    assert not [token for token in auth_server(user).issued if token in ran.out + ran.err + page]
    return ran, page


def file(user):
    return user.data / "accounts" / "chatgpt.json"


def token(rejected=None):
    return tokens.access_token(Home(), "chatgpt", rejected)


def test_signing_in_leaves_a_private_account_and_no_settings(user, auth):
    auth.email = "<b>ada</b>@example.com"
    ran, page = attempt(user)
    assert ran.status == 0
    assert "https://chatgpt.com/settings/usage" in ran.out
    assert "&lt;b&gt;ada" in page
    assert file(user).stat().st_mode & 0o777 == 0o600
    assert json.loads(file(user).read_text())["format"] == 1
    assert not (user.data / "config.toml").exists()
    assert auth.accepts(token())
    assert not auth.refreshes
    assert tokens.secrets(Home()) == auth.issued[1:]


def test_the_browser_is_opened(user, auth):
    browser = user.programs / "browser"
    browser.write_text(f"#!{sys.executable}\nimport sys, urllib.request\nurllib.request.urlopen(sys.argv[1]).read()\n")
    browser.chmod(0o755)
    user.env["BROWSER"] = str(browser)
    assert models(user, "login").status == 0


def test_accounts_are_separate_and_keep_their_registration(user, auth):
    sign_in(user)
    sign_in(user, "work")
    assert (user.data / "config.toml").read_text().split() == ["[gateways.work]", "kind", "=", '"chatgpt"']
    first, client = token(), json.loads(file(user).read_text())["client_id"]
    assert models(user, "logout").status == 0
    assert not auth.accepts(first)
    assert auth.accepts(tokens.access_token(Home(), "work"))
    assert tokens.signed_in(Home()) == ["work"]
    assert "not signed in. Signed in: work" in models(user, "logout").out
    with pytest.raises(UsageError, match="`talos models login chatgpt`"):
        token()
    sign_in(user)
    assert [asked["client_id"] for asked in auth.authorizations] == [*["dynamic_agent_client"] * 2, client]
    assert len({asked["ext_agent_host_id"] for asked in auth.authorizations}) == 1


def test_another_person_does_not_replace_an_account(user, auth):
    sign_in(user)
    before, auth.subject = token(), "user-2"
    assert "another ChatGPT account" in attempt(user)[0].err
    assert token() == before


@pytest.mark.parametrize("name", ["../keys", "a/b", "", ".hidden", "x" * 300, "work\n", "api"])
def test_unfit_names_are_refused(user, auth, name):
    user.settings(f'[gateways.api]\nbase_url = "{auth.url}"\n')
    ran = models(user, "login", name)
    assert (ran.status, ran.err.count("\n")) == (2, 1)
    assert [path.name for path in user.data.iterdir()] == ["config.toml"]


def test_stray_requests_do_not_end_the_wait(user, auth):
    process = start_models(user, "login", "--no-browser")
    back = approve(printed_address(process))
    parts, base = urlsplit(back), back.partition("?")[0]
    with socket.create_connection(("127.0.0.1", parts.port)):  # It stays idle throughout.
        with socket.create_connection(("127.0.0.1", parts.port)) as noise:
            noise.sendall(b"\x16\x03\x01 not http\r\n\r\n")
        assert visit(f"http://{parts.netloc}/favicon.ico").status == 404
        for query in ("", "code=x&state=wrong", "error=access_denied", "state=%C3%A9%FF"):
            assert visit(f"{base}?{query}").status == 400
        assert visit(back).status == 200
        ran = user.finish(process)
    assert (ran.status, ran.err.strip()) == (0, "")


def test_a_refusal_is_shown_as_text(user, auth):
    process = start_models(user, "login", "--no-browser")
    asked = dict(parse_qsl(urlsplit(printed_address(process)).query))
    query = {"state": asked["state"], "error": "access_denied", "error_description": "<script>\x1b[2J\nno"}
    assert b"&lt;script&gt;" in visit(f"{asked['redirect_uri']}?{urlencode(query)}").data
    ran = user.finish(process)
    assert (ran.status, ran.err.strip().count("\n"), "\x1b" in ran.err) == (1, 0, False)


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("claims", {"nonce": "old"}, "nonce"),
        ("claims", {"aud": "other"}, "audience"),
        ("claims", {"iss": "other"}, "issuer"),
        ("claims", {"exp": 1}, "expired"),
        ("key", "unpublished", "signature"),
        ("key", None, "algorithm"),
        ("scope", "openid chatgpt.tokens.use.direct.not", "Plus or Pro"),
        ("faults", [Refusal(400, {"error": "invalid_grant"})], "invalid_grant"),
    ],
)
def test_a_faulty_grant_signs_nobody_in(user, auth, name, value, reason):
    setattr(auth, name, value)
    ran, _ = attempt(user)
    assert ran.status == 1
    assert reason in ran.err
    assert tokens.signed_in(Home()) == tokens.secrets(Home()) == []
    assert "oaiapp_" in file(user).read_text()


def test_the_wait_has_a_limit(auth, monkeypatch):
    monkeypatch.setattr(login, "WAIT_SECONDS", 0.1)
    with pytest.raises(TalosError, match="not finished in time"):
        login.Login(Home(), "chatgpt").run(lambda address: None)


@pytest.mark.parametrize("url", ["https://a.invalid", "http://127.0.0.1.invalid", "http://a.invalid\\@127.0.0.1"])
def test_only_loopback_can_replace_the_service(monkeypatch, url):
    monkeypatch.setenv("TALOS_CHATGPT_AUTH_URL", url)
    with pytest.raises(UsageError, match="loopback"):
        service.issuer()


def test_tokens_go_only_to_their_issuer(user, auth):
    sign_in(user)
    file(user).write_text(file(user).read_text().replace(auth.url, "another"))
    with pytest.raises(UsageError, match="another service"):
        token(token())
    assert models(user, "logout").status == 2
    assert auth.refreshes == auth.revoked == []


def test_a_token_is_renewed_near_its_end_or_when_rejected(user, auth):
    sign_in(user)
    first = token()
    expire(user, seconds_left=30)
    second = token()
    assert token(first) == second != first
    assert token(second) != second
    assert auth.accepts(token())
    assert len(auth.refreshes) == 2


@pytest.mark.parametrize("cause", ["expired", "rejected"])
def test_five_processes_refresh_once(user, auth, cause):
    sign_in(user)
    words, auth.refresh_seconds = [token()] if cause == "rejected" else [], 1.5
    if cause == "expired":
        expire(user)
    racers = [start_python(user, TOKEN, *words) for _ in range(5)]
    assert {user.finish(racer).out.strip() for racer in racers} == {auth.issued[-2]}
    assert len(auth.refreshes) == 1
    assert auth.accepts(token(token()))


@pytest.mark.parametrize(
    "fault",
    [
        None,
        Refusal(503, {"error": "invalid_grant"}),
        Refusal(429, {"error": "slow_down"}),
        Refusal(403, b"<html>"),
        Refusal(200, b"<html>"),
    ],
)
def test_a_passing_fault_does_not_sign_out(user, auth, fault):
    sign_in(user)
    first, auth.faults = token(), [fault, fault]
    expire(user, seconds_left=60)
    assert token() == first
    expire(user)
    with pytest.raises(ModelError) as raised:
        token()
    assert raised.value.kind == "passing"
    assert token() != first


def test_an_ended_sign_in_says_how_to_renew_it(user, auth):
    sign_in(user)
    auth.end_sign_ins()
    with pytest.raises(UsageError, match="`talos models login chatgpt`") as raised:
        token(token())
    assert auth.refreshes[0] not in str(raised.value)
    assert tokens.signed_in(Home()) == []


def test_a_newer_token_survives_a_refusal(user, auth, monkeypatch):
    def overtaken(*_, **__):
        file(user).write_text(file(user).read_text().replace('"rt-', '"new-').replace('"at-', '"new-'))
        raise service.Refused("refresh_token_reused")

    sign_in(user)
    monkeypatch.setattr(service, "grant", overtaken)
    assert token(token()).startswith("new-")
    assert tokens.signed_in(Home()) == ["chatgpt"]


def test_a_full_disk_does_not_spend_the_token(user, auth, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    sign_in(user)
    monkeypatch.setattr(accounts, "write_atomically", full)
    with pytest.raises(TalosError, match="No space"):
        token(token())
    assert not auth.refreshes


def test_an_exit_during_a_refresh_keeps_the_new_token(user, auth):
    sign_in(user)
    expire(user)
    auth.refresh_seconds = 1
    code = """import os, threading, time
threading.Thread(target=tokens.access_token, args=(Home(), "chatgpt"), daemon=True).start()
while not os.path.exists("leave"): time.sleep(0.01)"""
    process = start_python(user, IMPORTS + code)
    eventually(lambda: auth.refreshes)
    user.put("leave", "")
    user.finish(process)
    assert auth.accepts(token())
    assert len(auth.refreshes) == 1


def test_a_failed_revocation_still_deletes_the_tokens(user, auth):
    sign_in(user)
    auth.faults = [Refusal(500, {})]
    ran = models(user, "logout")
    assert ran.status == 1
    assert "not revoked" in ran.err
    assert tokens.secrets(Home()) == []


@pytest.mark.parametrize(
    ("text", "reason", "masked"),
    [('{"format": 2, "access_token": "at-1"}', "newer Talos", ["at-1"]), ('{"access_token": "at-1', "damaged", [])],
)
def test_an_unreadable_account_is_left_alone(user, auth, text, reason, masked):
    file(user).parent.mkdir()
    file(user).write_text(text)
    with pytest.raises(UsageError, match=reason):
        token()
    assert all(reason in models(user, action).err for action in ("login", "logout"))
    assert tokens.secrets(Home()) == masked
    assert file(user).read_text() == text


def test_reading_tokens_imports_nothing_heavy(user, auth):
    sign_in(user)
    code = f"{TOKEN}; tokens.secrets(Home()); tokens.signed_in(Home()); print(*sys.modules)"
    ran = user.finish(start_python(user, code))
    assert ran.status == 0
    assert not {"jwt", "cryptography", "urllib3", "asyncio"} & set(ran.out.split())
