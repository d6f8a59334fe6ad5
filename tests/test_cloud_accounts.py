"""Signing in, keys, teams, and keeping accounts apart."""

import base64
import hashlib
import json
import re
import shutil
import time
from decimal import Decimal
from urllib.parse import parse_qsl, urlsplit

import jwt
import pytest
import test_window
from cryptography.hazmat.primitives.asymmetric import rsa
from playwright.sync_api import expect
from support import media
from support.chat import Chat
from support.cloud import HELLO, ONE_REPLY, Browser, Emulator, Person, free_port, without_a_chain
from support.cluster import Cluster
from support.server import Server

from talos._extend.sources.address import parse, remote_only
from talos_cloud._accounts import keys, teams
from talos_cloud._core.config import Config
from talos_cloud._server.parts import Parts
from talos_cloud._token import links
from talos_cloud._web.cloud import Cloud

browser, page = test_window.browser, test_window.page
GRANT = "urn:ietf:params:oauth:grant-type:device_code"


def begin_login(user, *words):
    process = user.start("login", *words)
    return process, re.search(r"shows ([A-Z-]+)", process.stderr.readline().decode())[1]


def test_login_credit_and_logout(cloud, user):
    cloud.start(fast=Chat("Hello."))
    browser = cloud.add().browser
    assert [user.talos(word).status for word in ("login", "credit", "logout")] == [2, 2, 0]
    process, code = begin_login(user, cloud.url.removeprefix("http://") + "/v1/")
    assert "Talos on " in browser.get(f"/device?code={code.lower().replace('-', '')}").text
    browser.submit("/device", code=code, answer="allow")
    assert "Signed in as a@example.com, with $5.000000" in user.finish(process).out
    assert user.run()["cost_usd"] == float(ONE_REPLY)
    assert user.talos("credit").out.startswith(f"Credit   ${5 - ONE_REPLY}\nPlan     Pro")
    key = json.loads((user.data / "keys.json").read_text())["talos"]
    assert key not in (user.data / "config.toml").read_text() + browser.get().text
    assert user.talos("logout").status == 0
    assert Person(cloud, "", key).get("/v1/credit").status_code == 401
    assert ("talos login" in user.run()["error"], "signed out" in user.talos("credit").err) == (True, True)
    process, code = begin_login(user)
    browser.submit("/device", code=code, answer="refuse")
    assert "refused in the browser" in user.finish(process).err


def test_login_says_when_the_account_has_too_many_keys(cloud, user):
    cloud.start()
    person = cloud.add()
    cloud.do(lambda db, account: [keys.issue(db, account, "api") for _ in range(keys.MOST_KEYS - 1)], person.id)
    process, code = begin_login(user, cloud.url)
    person.browser.submit("/device", code=code, answer="allow")
    assert "Revoke one" in user.finish(process).err


def test_a_device_code_works_once_expires_and_resists_guessing(cloud):
    cloud.start()
    browser, http = cloud.add().browser, cloud.client(base_url=cloud.url)
    assert http.get("/.well-known/oauth-authorization-server").json()["token_endpoint"] == f"{cloud.url}/oauth/token"
    first, second = (http.post("/oauth/device", data={"name": "<b>\0"}).json() for _ in range(2))

    def collect(begun):
        told = http.post("/oauth/token", data={"grant_type": GRANT, "device_code": begun["device_code"]}).json()
        return told.get("error") or told["token_type"]

    assert collect(first) == "authorization_pending"
    assert "slow_down" in [collect(first) for _ in range(5)]
    assert "<b>&lt;b&gt;</b>" in browser.get(f"/device?code={first['user_code']}").text
    assert [browser.submit("/device", code=first["user_code"], answer="allow").status_code for _ in "12"] == [200, 404]
    assert [collect(first), collect(first)] == ["Bearer", "invalid_grant"]
    cloud.sql("UPDATE devices SET expires = expires - 901")
    assert (browser.get(f"/device?code={second['user_code']}").status_code, collect(second)) == (404, "expired_token")
    assert 429 in [browser.get("/device?code=BBBB-BBBB").status_code for _ in range(40)]


def test_a_link_signs_in_once_and_is_no_api_key(cloud):
    cloud.start()
    person, browser = cloud.add(), Browser(cloud)
    link, late = cloud.command("account", "link", person.email).out.strip(), cloud.account("link", person.email)
    assert Person(cloud, "", link.rpartition("/")[2]).get("/v1/credit").status_code == 401
    assert browser.get(browser.get("/device?code=X").headers["location"]).status_code == 200
    assert browser.http.get(link).status_code == 200  # As a mail scanner would.
    assert browser.http.post(link, headers={"sec-fetch-site": "cross-site"}).status_code == 403
    assert browser.http.post(link).headers["location"] == "/device?code=X"
    assert browser.http.post(link).status_code == browser.http.post(f"{cloud.url}/link/{person.key}").status_code == 404
    assert link[-20:] not in repr(cloud.replicas[0].events())
    browser.get("/sign-in?next=//example.com")
    assert browser.http.post(cloud.account("link", person.email)).headers["location"] == "/"
    cloud.sql("UPDATE keys SET expires = 1 WHERE kind = 'link'")
    assert browser.http.post(late).status_code == 404
    cookie = {"cookie": f"talos={browser.http.cookies['talos']}"}
    browser.submit("/sign-out")
    assert cloud.client().get(cloud.url, headers=cookie).status_code == 303


def test_charges_come_a_page_at_a_time(cloud):
    cloud.start()
    person = cloud.add()
    for _ in range(50):
        cloud.account("credit", person.email, "--credit", "1")
    first = person.get("/v1/charges").json()
    rest = person.get(f"/v1/charges?before={first['before']}").json()
    assert [one["usd"] for one in first["data"]] == ["1.000000"] * 50
    assert ([one["usd"] for one in rest["data"]], rest["before"]) == (["5.000000"], None)


def test_keys_are_made_shown_once_and_revoked(cloud):
    cloud.start()
    browser = (person := cloud.add()).browser
    made = Person(cloud, "", re.search(r"talos_\w+", browser.submit("/keys", name="<script>").text)[0])
    page = browser.get().text
    assert (made.credit, made.key in page, "<script>" in page) == (5, False, False)
    browser.submit(re.search(r'"(/keys/\w+/revoke)">(?:(?!</form>).)*&lt;script', page, re.S)[1])
    assert (made.get("/v1/credit").status_code, person.credit) == (401, 5)
    cloud.account("revoke", person.email)
    assert (person.get("/v1/credit").status_code, browser.get().status_code) == (401, 303)


class Issuer(Server):
    def __init__(self):
        self.key = self.signing_key = rsa.generate_private_key(65537, 2048)
        self.claims, self.asked = {}, {}
        super().__init__()

    def serve(self, exchange):
        if exchange.path == "/keys":
            return exchange.answer(200, {"keys": [jwt.algorithms.RSAAlgorithm.to_jwk(self.key.public_key(), True)]})
        if exchange.path != "/token":
            ends = {
                "authorization_endpoint": "/authorize",
                "token_endpoint": "/token",
                "jwks_uri": "/keys",
                "issuer": "",
            }
            return exchange.answer(200, {name: self.url + path for name, path in ends.items()})
        form = dict(parse_qsl(exchange.raw.decode()))
        challenge = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).rstrip(b"=")
        login = exchange.headers["authorization"] == f"Basic {base64.b64encode(b'talos:made-up').decode()}"
        if not login or (challenge.decode(), form["redirect_uri"]) != (
            self.asked["code_challenge"],
            self.asked["redirect_uri"],
        ):
            return exchange.answer(400, {"error": "invalid_grant"})
        claims = {"iss": self.url, "aud": "talos", "sub": "1", "exp": time.time() + 60, "nonce": self.asked["nonce"]}
        claims |= {"email": "New@example.com", "email_verified": True} | self.claims
        return exchange.answer(200, {"id_token": jwt.encode(claims, self.signing_key, "RS256")})


def test_openid_connect_takes_only_a_sound_token_for_a_verified_address(cloud, user):
    issuer = user.keep(Issuer())
    cloud.env["CLIENT_SECRET"] = "made-up"
    oidc = (
        f'issuer = "{issuer.url}"\nclient_id = "talos"\nclient_secret_env = "CLIENT_SECRET"\ndomains = ["example.com"]'
    )
    cloud.start(f"[oidc]\n{oidc}", fast=Chat("Hello."))
    cloud.add("known@example.org")

    def sign_in(state=None, **claims):
        browser, issuer.claims = Browser(cloud), claims
        issuer.asked = dict(parse_qsl(urlsplit(browser.get("/sign-in/start").headers["location"]).query))
        browser.get(f"/sign-in/back?code=c&state={state or issuer.asked['state']}")
        return browser if browser.get().status_code == 200 else None

    faults = [{"state": "other"}, {"aud": "other"}, {"iss": "other"}, {"exp": 1}, {"nonce": "other"}]
    faults += [{"email_verified": False}, {"email": "new@example.org"}, {"email": "\u212anown@example.org"}]
    assert not any(sign_in(**fault) for fault in faults)
    key = re.search(r"talos_\w+", sign_in().submit("/keys", name="x").text)[0]
    assert "plan has no hosted models" in Person(cloud, "", key).chat().json()["error"]["message"]
    assert "new@example.com" in sign_in(email="renamed@example.com").get().text
    assert "$5.00" in sign_in(sub="2", email="known@example.org").get().text
    assert not sign_in(sub="3", email="known@example.org")
    issuer.signing_key = rsa.generate_private_key(65537, 2048)
    assert not sign_in()


def team_of(cloud, *emails):
    owner = cloud.add("owner@example.com", "5", "--plan", "team", "--seats", "3")
    members = [cloud.add(email, "1", "--plan", "free") for email in emails]
    for member in members:
        owner.browser.submit("/team/invite", email=member.email)
        assert (member.credit, "invites you" in member.browser.get().text) == (1, True)
        member.browser.submit(f"/invitations/{owner.id}", answer="join")
    return owner, *members


def test_members_spend_the_teams_credit_and_see_only_their_own_charges(cloud):
    cloud.start(fast=Chat("Hello."))
    owner, first, second = team_of(cloud, "b@example.com", "c@example.com")
    assert [one.chat().status_code for one in (owner, first, second)] == [200] * 3
    assert owner.credit == first.credit == 5 - 3 * ONE_REPLY
    assert {one["email"] for one in first.charges} == {first.email}
    assert [one["email"] for one in owner.charges] == [second.email, first.email, owner.email, owner.email]
    assert owner.browser.submit("/team/invite", email="d@example.com").status_code == 409
    assert first.browser.submit("/team/remove", email=second.email).status_code == 403
    assert first.post("/v1/team/shares", {"name": "x", "kind": "skill", "source": "a/b"}).status_code == 403
    endless = {"name": "x", "kind": "skill", "source": "a/b", "ref": "v" * 256}
    assert owner.post("/v1/team/shares", endless).status_code == 400
    owner.browser.submit("/team/remove", email=first.email)
    second.browser.submit("/team/leave")
    assert [(one.credit, one.chat().status_code) for one in (first, second)] == [(1, 402)] * 2
    assert first.browser.submit(f"/invitations/{owner.id}", answer="join").status_code == 404


def test_members_install_what_the_team_shares_through_the_usual_scan(cloud, user):
    user.put("pack/skill/SKILL.md", "---\nname: style\ndescription: House style.\n---\nShort lines.\n")
    user.put("pack/plugin/plugin.json", '{"name": "guard"}')
    user.put(
        "pack/plugin/hooks/hooks.json", '{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}}'
    )
    packs = {
        kind: shutil.make_archive(user.folder / kind, "zip", user.project / "pack" / kind)
        for kind in ("skill", "plugin")
    }
    files = user.keep(Server(lambda http: http.answer(200, (user.folder / packs[http.path[1:-4]]).read_bytes())))
    cloud.start()
    owner, member = team_of(cloud, "b@example.com")
    owner.uses(user)
    assert user.talos("team", "share", "skill", "style", "./pack/skill").status == 2
    for source in ("./no/skill", f"file://{packs['skill']}", "https://name:token@example.com/a.git"):
        assert user.talos("team", "share", "skill", "style", source).status == 1
    assert "github:pack/skill" in user.talos("team", "share", "skill", "style", "pack/skill").err
    for kind, name in (("skill", "style"), ("plugin", "guard")):
        assert name in user.talos("team", "share", kind, name, f"{files.url}/{kind}.zip").out
    member.uses(user)
    ran = user.talos("team", "install")
    assert (ran.status, "style" in user.talos("skills").out, user.talos("plugins").out) == (1, True, "")
    assert user.talos("team", "install", "guard", "--consent", ran.err.split()[-1]).status == 0
    assert "guard" in user.talos("plugins").out
    owner.uses(user)
    assert "guard" not in user.talos("team", "unshare", "guard").out


@pytest.mark.parametrize(
    "source",
    ["a/b", "a/b/c@v1", "github.com/a/b", "github.com/a/b/tree/main/c", "www.github.com/a/b/blob/v1/c/SKILL.md"],
)
def test_a_shared_source_means_the_same_to_every_member(source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    meant = parse(source, None, False)
    (tmp_path / source).mkdir(parents=True)
    assert parse(remote_only(remote_only(source, None), None), None, False) == meant


def test_every_route_with_another_accounts_key(cloud, user):
    cloud.env |= {"MEDIA_KEY": media.KEY, "STRIPE_API_KEY": "sk_test_made_up", "STRIPE_WEBHOOK_SECRET": "made-up"}
    where = f'base_url = "{user.keep(media.Studio()).url}/v1"\napi_key_env = "MEDIA_KEY"\nprice = 0.01'
    tables = "".join(f"[{medium}.own]\n{where}\n" for medium in ("image", "speech", "video"))
    tables += without_a_chain()
    stripe = user.keep(Server(lambda http: http.answer(400, {"error": {"message": "No."}})))
    cluster = Cluster(cloud, f'{tables}[stripe]\napi_url = "{stripe.url}"\n[limits]\nstrangers_a_minute = 999')
    owner, member = team_of(cloud, "member@example.com")
    owner.post("/v1/secrets/OWNERS", {"value": "x"})
    service = {"kind": "service", "name": "bot", "command": "true"}
    cluster.runner(workload := owner.post("/v1/workloads", service).json()["id"])
    owner.chat()
    cloud.do(links.link, address := "0x" + "ab" * 20, owner.id, "1", "")
    cloud.do(teams.share, owner.id, teams.Share("secret-skill", "skill", "a/b"))
    video, (key, *_) = (
        owner.post("/v1/videos", {"prompt": "x"}).json()["id"],
        cloud.sql(f"SELECT id FROM keys WHERE account = '{owner.id}'")[0],
    )
    other = cloud.add("other@example.com", "1", "--plan", "team", "--seats", "9")
    theirs = {"account": owner.id, "payer": owner.id, "team": owner.id, "email": member.email, "answer": "join"}
    cases = {
        "POST /v1/chat/completions": (200, HELLO), "GET /v1/models": 200, "GET /v1/models/fast": 200,
        "POST /v1/search": 404, "GET /v1/prices": 200, "POST /v1/images/generations": (200, {"prompt": "x"}),
        "POST /v1/audio/speech": (200, {"input": "x"}), "POST /v1/videos": (200, {"prompt": "x"}),
        f"GET /v1/videos/{video}": 404, f"GET /v1/videos/{video}/content": 404,
        "GET /v1/credit": 200, "GET /v1/charges": 200, "GET /v1/estimate": 200, "POST /v1/top-ups": (502, {"usd": "5"}),
        "POST /stripe/webhook": 400, "GET /.well-known/oauth-authorization-server": 200, "POST /oauth/device": 200,
        "POST /oauth/token": 400, "POST /oauth/revoke": 200, "GET /v1/team": 200,
        "POST /v1/team/shares": (200, {"name": "own", "kind": "skill", "source": "c/d"}),
        "POST /v1/team/shares/secret-skill/remove": 404, "GET /healthz": 200, "GET /readyz": 200, "GET /metrics": 200,
        "GET /site.css": 200, "GET /sign-in": 200, "GET /sign-in/start": 404, "GET /sign-in/back": 400,
        f"GET /link/{key}": 404, f"POST /link/{key}": 404, "GET /device": 200, "POST /device": 404, "GET /": 200,
        "POST /keys": 200, f"POST /keys/{key}/revoke": 404, "POST /top-up": (502, {"usd": "5"}),
        "POST /plan": (409, {"plan": "free"}), "POST /team/invite": 303, "POST /team/remove": 303,
        "POST /team/leave": 303, f"POST /invitations/{owner.id}": 404, "POST /sign-out": 303,
        "GET /v1/cloud": 200, "GET /v1/workloads": 200, "POST /v1/workloads": (200, service), "GET /apps/known": 404,
        **{f"GET /v1/workloads/{workload}{part}": 404 for part in ("", "/logs", "/patch", "/session")},
        **{f"POST /v1/workloads/{workload}/{part}": 404 for part in ("start", "stop", "delete")},
        "GET /v1/secrets": 200, "POST /v1/secrets/OWNERS/remove": 404, "POST /v1/secrets/OWNERS": (200, {"value": "y"}),
        "GET /v1/token": 200, "GET /token": 503, "GET /v1/token/links": 200,
        "POST /v1/token/challenges": (200, {"address": address}),
        "POST /v1/token/links": (400, {"address": address, "nonce": f"{2**33}-{0:064}", "signature": f"0x{1:0130}"}),
    }  # fmt: skip

    def state():
        mine = f"IN ('{owner.id}', '{member.id}')"
        columns = {"accounts": "id", "keys": "account", "entries": "payer", "holds": "payer", "shares": "team"}
        columns |= {"secrets": "account", "token_links": "account"}
        queries = [f"SELECT * FROM {name} WHERE {by} {mine}" for name, by in columns.items()]
        queries.append(f"SELECT wish, version FROM workloads WHERE account {mine}")
        return [sorted(map(repr, cloud.sql(query))) for query in queries]

    with pytest.MonkeyPatch.context() as patch:
        for name, value in cloud.env.items():
            patch.setenv(name, value)
        untried = Parts(Cloud(Config(str(cloud.data)), cloud.database, cloud.url)).routes
    before, token, stranger = state(), other.browser.token, cloud.client()
    for case, expected in cases.items():
        (method, path), (status, fields) = case.split(), expected if isinstance(expected, tuple) else (expected, {})
        (route,) = [one for one in untried if re.fullmatch(re.sub("{.*?}", "[^/]+", f"{one.method} {one.path}"), case)]
        untried.remove(route)
        in_browser, url = route.who in ("guest", "person"), cloud.url + path
        body = {"data": theirs | fields | {"token": token}} if in_browser else {"json": theirs | fields}
        body = body if method == "POST" else {"params": theirs}
        if route.who == "person":  # Neither a key nor another's form opens a page.
            assert owner._http.request(method, url, **body).headers["location"].startswith("/sign-in")
            assert method == "GET" or owner.browser.http.request(method, url, **body).status_code == 403
        if route.who == "key":
            assert {one.request(method, url, **body).status_code for one in (stranger, owner.browser.http)} == {401}
        told = (other.browser.http if in_browser else other._http).request(method, url, **body)
        assert told.status_code == status, (case, told.text)
        assert not any(word in told.text for word in (owner.email, owner.id, "secret-skill", workload, "4.998614")), (
            case
        )
    assert (untried, state(), other.credit < 1) == ([], before, True)


@pytest.mark.peer
@pytest.mark.parametrize("database_url", [""])
def test_a_person_signs_in_tops_up_and_reads_the_usage_page_in_a_browser(cloud, user, page):
    address = f"http://127.0.0.1:{(port := free_port())}"
    client = {"client_id": "talos", "client_secret": "made-up", "redirect_uris": [f"{address}/sign-in/back"]}
    google = Emulator(user, "google", {"users": [{"email": "a@example.com", "name": "A"}], "oauth_clients": [client]})
    stripe = Emulator(
        user, "stripe", {"webhooks": [{"url": f"{address}/stripe/webhook", "events": ["*"], "secret": "s"}]}
    )
    cloud.env |= {"CLIENT_SECRET": "made-up", "STRIPE_API_KEY": "sk_test_made_up", "STRIPE_WEBHOOK_SECRET": "s"}
    oidc = f'[oidc]\nissuer = "{google.url}"\nclient_id = "talos"\nclient_secret_env = "CLIENT_SECRET"'
    offers = f'[stripe]\napi_url = "{stripe.url}"\n[plans.team]\nprice = 3\nincluded = 1'
    cloud.start(f"{oidc}\n{offers}", port=port, fast=Chat("Hello."))
    process, code = begin_login(user, address)
    page.goto(f"{address}/device?code={code}")
    page.get_by_role("link", name="Continue to sign in").click()
    page.get_by_role("button", name="a@example.com").click()
    page.get_by_role("button", name="Allow").click()
    assert "come with a plan" in user.finish(process).out
    page.get_by_role("link", name="To your usage page").click()
    page.get_by_role("button", name="Choose Team").click()
    page.get_by_role("button", name="Pay").click()
    expect(page.locator("#plan .figure")).to_have_text("Team, 2 seats")
    assert user.run("--model", "talos/fast")["answer"] == "Hello."
    page.get_by_role("link", name="Look again").click()
    expect(page.locator("#credit .figure")).to_have_text(f"${Decimal(2) - ONE_REPLY}")
    expect(page.locator(".chart rect title")).to_contain_text(f"fast: ${ONE_REPLY}")
    expect(page.locator("#keys")).to_contain_text("Talos on ")
    test_window.scan(page)
