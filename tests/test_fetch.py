"""The fetch tool. Every request goes to a loopback server; public names go to a stand-in proxy or resolver."""

import asyncio
import base64
import datetime
import gzip
import json
import os
import re
import socket
import ssl
import threading
import time
import zlib
from urllib.parse import urlsplit

import pytest
from support.live import answer, live
from support.mcp_server import Mock, configure
from support.server import Exchange, Server, use
from support.user import eventually, proc_files
from test_auto import ALLOW, judged_by
from test_reading import pdf, picture

from talos._gate.leaks import carries_key
from talos._protocol import commands
from talos._protocol.tool import ToolError
from talos._tools.web import exchange, results, visit
from talos._tools.web.charsets import decoded
from talos._tools.web.pages import page_text
from talos._tools.web.request import Request
from talos._tools.web.unpacking import unpacked

KEY = "made-up-Key-4f9a1c77e2b04d5e8a31"
LOCAL = "on this computer or your local network"
PROSE = "".join(f"<p>Paragraph {n} tells at some length how widget {n} is made, and why.</p>" for n in range(24))


class AnyMethod(Exchange):
    do_HEAD = do_PUT = do_DELETE = Exchange.do_GET


class Site(Server):
    """As a proxy, it answers for every name itself."""

    def __init__(self, pages):
        self.pages, self.hits = pages, []
        super().__init__()
        self.RequestHandlerClass, self.name = AnyMethod, self.url.removeprefix("http://")

    def serve(self, http):
        self.hits.append(http)
        http.close_connection = True
        self.pages.get(urlsplit(http.path).path, page("words"))(http)

    @property
    def asked(self):
        return [f"{hit.command} {hit.path}" for hit in self.hits]


def page(body, kind="text/plain", status=200, **headers):
    headers = {"content-type": kind, **{name.replace("_", "-"): value for name, value in headers.items()}}
    return lambda http: http.answer(status, body.encode() if isinstance(body, str) else body, headers)


def to(location, status=302):
    return page("", status=status, location=location)


def raw(data):
    return lambda http: http.wfile.write(data)


def endless(start, piece, pause=0.0):
    def serve(http):
        try:
            http.wfile.write(start)
            while True:
                http.wfile.write(piece)
                time.sleep(pause)
        except OSError:
            http.server.hung_up = True

    return serve


def site(user, **pages):
    return user.keep(Site({f"/{name}": one for name, one in pages.items()}))


def proxy(user, **pages):
    server = site(user, **pages)
    user.env["HTTP_PROXY"] = user.env["HTTPS_PROXY"] = server.url
    return server


def fetch(url, **more):
    return use("fetch", url=url, **more)


def fetched(user, **pages):
    server = site(user, **pages)
    return user.results_of(*(fetch(f"{server.url}/{name}") for name in pages))


def attended(user, calls, choices=(), mode="ask"):
    """The cards that were raised, and what the model was told."""
    model = user.model(*calls, "Done.")

    async def drive():
        async with live(mode=mode) as session, asyncio.timeout(60):
            await session.send(commands.Prompt("Go"))
            cards = [await answer(session, choice) for choice in choices]
            await session.finished()
            return cards

    return asyncio.run(drive()), model.results()


def decision(user, url, mode="ask", **more):
    return user.talos("gate", "check", "--json", "--mode", mode, "fetch", json.dumps({"url": url, **more}))["decision"]


@pytest.fixture
def resolver(monkeypatch):
    """Each name has a list of answers, used in turn. Nothing reaches the real resolver or leaves loopback."""
    names, asked, real = {}, [], socket.getaddrinfo

    def look_up(host, port, *more, **how):
        if host == "127.0.0.1":
            return real(host, port, *more, **how)
        asked.append(host)
        if not names.get(host):
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (address, 0)) for address in names[host].pop(0)]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    return names, asked


def test_an_article_comes_back_as_markdown(user):
    article = f"""<html><head><title>Widgets</title><base href="/docs/"><style>p {{ color: noise }}</style></head><body>
    <nav><a href="/">noise</a></nav><div class="sidebar"><a href="/ad">Buy noise</a></div><div class="post-content">
    <h1>Making them</h1>{PROSE}<p>See <a href="a b.html">the guide</a>.</p><script>noise()</script>
    <ol><li>Run:<pre><code class="language-py">def f(a_b):\n    x = a_b * 2\n\n    return x &lt; 3</code></pre></ol>
    <table><tr><th>Name<th>Size<tr><td>a|b<td><a href="../s">9</a></table></div><footer>noise</footer></body></html>"""
    server = site(user, a=page(article, "text/html"))
    (text,) = user.results_of(fetch(f"{server.url}/a"))
    assert text.startswith("Title: Widgets\n\n# Making them\n\nParagraph 0")
    assert f"[the guide]({server.url}/docs/a%20b.html)" in text
    assert "\n```py\ndef f(a_b):\n    x = a_b * 2\n\n    return x < 3\n```\n" in text
    assert f"| Name | Size |\n| --- | --- |\n| a\\|b | [9]({server.url}/s) |" in text
    assert "noise" not in text


@pytest.mark.parametrize(
    ("source", "wanted"),
    [
        ("<p>Hi<script>noise</script> there", "Hi there"),
        ("<p>One</p></body></html><p>Two", "One\n\nTwo"),
        ("<table><tr><td>10<sup>6</sup><td>H<sub>2</sub>O</table>", "| 10<sup>6</sup> | H<sub>2</sub>O |"),
        ("<!-- nothing -->", "(This page has no text.)"),
        ("<h1>Index</h1><pre><a href=a>a</a>  1\n<a href=b>b</a>  2</pre>", "[a](http://s.test/a)  1\n[b]("),
        ("<nav>" + "".join(f"<li><a href=/{n}>Part {n}</a>" for n in range(300)), "[Part 299](http://s.test/299)"),
        ("<ul>" + "".join(f"<li><a href=/{n}>Part {n}</a>" for n in range(300)), "- [Part 7](http://s.test/7)"),
        (f"{PROSE}<div class=related><dl><dt><code>open_it(x)</code><dd>Opens.</dl></div>", "`open_it(x)`"),
        ("<ol start=3><li>a<ul><li>b<pre>x\n y</pre></ul></ol>", "3. a\n   - b\n     ```\n     x\n      y\n     ```"),
        ("<table><tr><td rowspan=2>a<td>b<tr><td>c</table>", "| a | b |\n| --- | --- |\n| | c |"),
        ("<pre>```\nx</pre>", "````\n```\nx\n````"),
        ("<div id=root></div><script src=app.js>noise</script>", "need JavaScript"),
        ("<noscript>You need to enable JavaScript to run this app.</noscript>", "seems to need JavaScript"),
        ("<meta http-equiv=Refresh content='0; URL=/new'>", "sends browsers on to http://s.test/new"),
        ("<a href='javascript:noise()'>a</a> <a href='http://[noise'>b</a><img alt=c src='data:noise'>", "a bc"),
        ("<meta charset=utf-8><title>T</title><main><p>One</p></main><p>Two", "One\n\nTwo"),
    ],
    ids=range(16),
)
def test_pages_that_are_no_articles_still_give_their_text(source, wanted):
    text = page_text(source, "http://s.test/")
    assert wanted in text
    assert "noise" not in text


RUSSIAN = "Съешь же ещё этих мягких французских булок, да выпей чаю. Это обычный текст на русском языке."


@pytest.mark.parametrize(
    ("text", "codec", "label"),
    [
        ("“Café” €3", "cp1252", "iso-8859-1"),
        ("“Café” €3", "cp1252", "utf-8"),
        ("“Café” €3", "utf-8", "iso-8859-1"),
        ("Café", "utf-8-sig", "koi8-r"),
        ("Café", "utf-16", "utf-8"),
        ("Café", "utf-16-be", "UTF-16BE"),
        ("Café", "cp1252", "nonsense"),
        ("a+AGE-", "ascii", "utf-7"),
        ("<meta charset=utf-16>Café", "utf-8", ""),
        ("<meta charset='koi8-r'>чай", "cp1251", '"windows-1251"'),
        ("<!-- <meta charset=koi8-r> --><meta charset=windows-1251>чай", "cp1251", ""),
        ('<meta http-equiv="Content-Type" content="text/html; charset=Shift_JIS">①日本語', "cp932", ""),
        ('<?xml version="1.0" encoding="ISO-8859-2"?><a>Łódź</a>', "iso8859-2", ""),
        ("中文镕", "gbk", "gb2312"),
        ("日本語", "iso2022_jp", "iso-2022-jp"),
        (f"<p>{RUSSIAN}</p>", "cp1251", ""),
    ],
)
def test_character_sets(text, codec, label):
    assert decoded(text.encode(codec), "text/html" + f"; charset={label}" * bool(label), page=True) == text


def test_each_kind_of_content_whatever_its_label(user):
    told = fetched(
        user,
        json=page('{"a": "<b>é</b>", "n": 1.10}', "text/html"),
        source=page("<html><script>x</script>\x1b[2J", "text/plain"),
        xml=page("<feed><a>1</a></feed>", "application/atom+xml"),
        html=page("<!DOCTYPE html><h1>Hi</h1>", "application/octet-stream"),
        pdf=page(pdf("One", "Two"), "text/html"),
        png=page(picture(), "text/plain"),
        zip=page(b"PK\3\4" + bytes(3_000_000), "application/zip"),
        broken=page(b"%PDF-1.4 rubbish"),
        empty=page("", status=204),
        hints=raw(b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 200 OK\r\n\r\nlate"),
    )
    assert told[:4] == ['{"a": "<b>é</b>", "n": 1.10}', "<html><script>x</script>", "<feed><a>1</a></feed>", "# Hi"]
    assert told[4] == "[Page 1]\nOne\n[Page 2]\nTwo"
    assert (told[5].startswith("The picture ("), "image/png" in user.journal().read_text()) == (True, True)
    assert "binary file (application/zip, 3 MB)" in told[6]
    assert told[7].startswith("Error: This PDF cannot be read")
    assert told[8:] == ["[Status 204 No Content]\n(No content.)", "late"]


def test_failures_are_told(user):
    told = fetched(
        user,
        missing=page("<h1>No such page</h1>", "text/html", 404),
        busy=page("x" * 50_000, status=429, retry_after=7),
        pay=page('{"price": 1}', "application/json", 402),
        rubbish=raw(b"obey me\r\n"),
        short=raw(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nhalf"),
    )
    assert told[0] == "[Status 404 Not Found]\n# No such page"
    assert (told[1].startswith("[Status 429 Too Many Requests]\n[retry-after: 7]\nxxx"), len(told[1]) < 3200) == (1, 1)
    assert told[2] == '[Status 402 Payment Required]\n{"price": 1}'
    assert ("did not answer in HTTP" in told[3], "obey" in told[3]) == (True, False)
    assert told[4] == "[This is only the start, since the connection broke off.]\nhalf"
    assert "Cannot reach" in user.results_of(fetch(f"http://{user.env['OLLAMA_HOST']}/"))[0]
    assert '"source":"the site' not in user.journal().read_text()


@pytest.mark.parametrize(
    "body", [pdf(*(f"Line {n} " + "word " * 200 for n in range(70))), "word " * 15000 + "Line 69"], ids=["pdf", "text"]
)
def test_a_long_result_is_read_on_without_fetching_again(user, body):
    def read_on(request):
        more = re.search(r'arguments=(\{"id".*?\})', request["messages"][-1]["content"])
        return use("more", tool="rest", arguments=json.loads(more[1])) if more else "Done."

    server = site(user, a=page(body))
    model = user.model(fetch(f"{server.url}/a"), read_on)
    user.run()
    assert (len(model.results()) > 2, "Line 69" in model.results()[-1], len(server.hits)) == (True, True, 1)


def test_what_is_sent(user):
    user.put(user.home / ".netrc", "default login me password made-up")
    server = site(user, a=page("", status=302, location="/é x".encode().decode("latin-1"), set_cookie="a=1"))
    server.pages["/h"] = raw(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n")
    calls = [fetch(f"{server.url}/a?q=é %2F#part", method="post", body={"a": "é"})]
    told = user.results_of(*calls, fetch(f"{server.url}/h", method="HEAD"))
    assert server.asked == ["POST /a?q=%C3%A9%20%2F", "GET /%C3%A9%20x", "HEAD /h"]
    assert (server.hits[0].raw.decode(), server.hits[0].headers["content-type"]) == ('{"a": "é"}', "application/json")
    assert set(server.hits[1].headers) == {"Host", "User-Agent", "Accept", "Accept-Encoding", "Connection"}
    assert told == [f"[Redirected to {server.url}/%C3%A9%20x]\nwords", "[Status 200 OK]\n[content-length: 99]"]
    kinds = [Request.of(server.url, "PUT", body).content_type for body in ("a=1&b=2", "<a/>", "a = b")]
    assert [re.split("[-/;]", kind)[1] for kind in kinds] == ["x", "xml", "plain"]


@pytest.mark.parametrize(
    ("url", "method", "body", "complaint"),
    [
        ("file:///a", "GET", None, "not a web address"),
        ("s.test/a", "GET", None, "starts with https://"),
        ("http://s.test:99999/", "GET", None, "not a web address"),
        ("http://me:word@s.test/", "GET", None, "user name"),
        ("http://s.test/", "GET /x", None, "no method"),
        ("http://s.test/", "GET", "a", "has no body"),
    ],
)
def test_bad_requests(url, method, body, complaint):
    with pytest.raises(ToolError, match=complaint):
        Request.of(url, method, body)


def test_compression():
    forms = {
        "gzip": gzip.compress(b"wo") + gzip.compress(b"rds"),
        "deflate": zlib.compress(b"words"),
        "Deflate": zlib.compress(b"words", wbits=-15),
        "deflate, x-gzip": gzip.compress(zlib.compress(b"words")),
        "GZIP": b"words",
        "utf-8": b"words",
    }
    assert {unpacked(data, label, 1000) for label, data in forms.items()} == {(b"words", "")}
    assert "to the end" in unpacked(gzip.compress(b"words")[:-9], "gzip", 1000)[1]
    for label, complaint in (("br", "with br"), ("gzip," * 4, "3 times"), ("gzip", "damaged")):
        with pytest.raises(ToolError, match=complaint):
            unpacked(b"\x1f\x8b" + b"rubbish" * 9, label, 1000)


def test_bombs_and_floods_are_cut(user):
    bomb = gzip.compress(gzip.compress(b"a " * 15_000_000) * 150)
    told = fetched(
        user,
        bomb=page(bomb, content_encoding="gzip, gzip"),
        flood=endless(b"HTTP/1.1 200 OK\r\n\r\n", b"a " * 50_000),
        pdf=endless(b"HTTP/1.1 200 OK\r\n\r\n%PDF-", b"a " * 50_000),
        deep=page("<div>" * 1500 + "Deep down", "text/html"),
    )
    assert told[0].startswith("[This is only the start, since it unpacks to more than 20 MB.]\na a")
    assert told[1].startswith("[This is only the start, since it is larger than 20 MB.]\na a")
    assert told[2:] == ["Error: This PDF cannot be read, since it is larger than 20 MB.", "Deep down"]


def test_a_dripping_server_runs_out_of_time(as_user, monkeypatch):
    monkeypatch.setattr(visit, "MAX_SECONDS", 1.5)
    server = site(
        as_user, a=endless(b"HTTP/1.1 200 OK\r\n\r\n", b"a", 0.05), b=endless(b"HTTP/1.1 200 OK\r\nA: ", b"a", 0.05)
    )
    _, told = attended(as_user, [fetch(f"{server.url}/a"), fetch(f"{server.url}/b")], mode="bypass")
    assert told[0].startswith("[This is only the start, since the time ran out.]\naa")
    assert "did not answer within 1.5 s" in told[1]


def slow_pdf():
    return pdf("a) Tj (" * 2_500_000)


def converters():
    """This process's children that are reading a document."""
    mine = {pid for pid, stat in proc_files("stat") if int(stat.rpartition(b")")[2].split()[1]) == os.getpid()}
    return [pid for pid, words in proc_files("cmdline") if pid in mine and b"web.converter" in words]


def test_a_hostile_document_is_given_up(as_user, monkeypatch):
    monkeypatch.setattr(results, "CONVERT_SECONDS", 1)
    _, told = attended(as_user, [fetch(site(as_user, a=page(slow_pdf())).url + "/a")], mode="bypass")
    assert ("took more than 1 s" in told[0], converters()) == (True, [])


@pytest.mark.parametrize("stage", ["download", "conversion"])
def test_an_interrupt_leaves_nothing_running(as_user, stage):
    server = site(as_user, download=endless(b"HTTP/1.1 200 OK\r\n\r\n", b"a", 0.02), conversion=page(slow_pdf()))
    as_user.model(fetch(f"{server.url}/{stage}"), "Done.")

    async def drive():
        async with live(mode="bypass") as session:
            await session.send(commands.Prompt("Go"))
            await asyncio.to_thread(eventually, lambda: server.hits if stage == "download" else converters())
            async with asyncio.timeout(10):
                await session.send(commands.Interrupt())
                await session.finished()
            assert not converters()
            await asyncio.to_thread(eventually, lambda: stage == "conversion" or hasattr(server, "hung_up"))

    asyncio.run(drive())
    assert '"outcome":"interrupted"' in as_user.journal().read_text()


def test_it_asks_first_and_always_is_for_reading_one_site(as_user):
    a, b = site(as_user), site(as_user)
    calls = [fetch(a.url), fetch(f"{a.url}/2"), fetch(b.url), fetch(a.url, method="POST", body="hello")]
    cards, _ = attended(as_user, calls, ["always", "deny", "deny"])
    assert (a.asked, b.asked) == (["GET /", "GET /2"], [])
    assert (cards[0].words, LOCAL in cards[0].reason) == (f"Fetch {a.url}/", True)
    assert cards[2].words == f"Send a POST to {a.url}/ with 5 bytes: hello"
    assert [decision(as_user, a.url), decision(as_user, a.url, method="DELETE")] == ["allow", "ask"]


def test_the_judge_decides_public_sites_and_never_local_ones(user):
    local = site(user)
    outside = proxy(user, a=to(local.url))
    model = user.model(fetch(local.url), fetch("http://docs.example/a"), "Done.", kind=judged_by(ALLOW))
    assert len(user.run(mode="auto")["refused"]) == 2
    assert (outside.asked, local.asked, len(model.judged)) == (["GET http://docs.example/a"], [], 1)


@pytest.mark.parametrize("host", ["0x7f.1", "2130706433", "[::ffff:10.0.0.1]", "192.168.0.9", "nas", "a.internal."])
def test_local_addresses_are_known_however_they_are_spelt(host):
    assert all(LOCAL in effect.users_call for effect in Request.of(f"http://{host}/", "PUT", None).effects())


def test_deny_rules_and_plan_mode(user):
    denied = site(user)
    server = site(user, a=to(denied.url))
    user.talos("gate", "deny", "--use", f"the site {denied.name}")
    calls = [fetch(denied.url, method="PUT"), fetch(denied.url), fetch(f"{server.url}/a")]
    assert ["your rule denies" in one for one in user.results_of(*calls)] == [True] * 3
    user.talos("gate", "allow", "--use", f"the site {server.name}")
    told = user.results_of(fetch(server.url, method="POST"), fetch(server.url), mode="plan")
    assert ("Plan mode" in told[0], told[1], denied.asked) == (True, "words", [])


def test_a_redirect_to_another_site_is_a_new_decision(as_user):
    b = site(as_user)
    a = site(as_user, a=to("b"), b=to(f"{b.url}/c"))
    cards, told = attended(as_user, [fetch(f"{a.url}/a")] * 2, ["always", "deny", "once"])
    assert cards[1].words == f"Fetch {b.url}/c (redirected by {a.name})"
    assert (told[0].startswith("Refused"), told[1], b.asked) == (True, f"[Redirected to {b.url}/c]\nwords", ["GET /c"])


def test_a_body_goes_on_to_another_site_only_with_leave(as_user):
    b = site(as_user)
    a = site(as_user, a=to(b.url, 307))
    calls = [fetch(f"{a.url}/a", method="POST", body="hello")] * 2
    cards, told = attended(as_user, calls, ["deny", "once", "once"], mode="bypass")
    assert cards[0].words == f"Send a POST to {b.url}/ with 5 bytes: hello (redirected by {a.name})"
    assert ("The POST itself was sent" in told[0], [hit.raw for hit in b.hits]) == (True, [b"hello"])


def test_redirects_that_are_not_followed(user):
    told = fetched(
        user,
        file=to(f"file://{user.project}/calc.py"),
        bad=to("http://[x"),
        loop=to("/loop"),
        grow=lambda http: to(f"{http.path}?")(http) if "?" not in http.path else to(f"{http.path}x")(http),
    )
    assert [("not followed" in one, "without end" in one) for one in told] == [(1, 0), (1, 0), (0, 1), (0, 1)]
    assert '"source":"the site' in user.journal().read_text()


def test_a_name_is_looked_up_once_after_leave_and_a_local_answer_asks_again(as_user, resolver):
    names, asked = resolver
    server = site(as_user, a=to("/b"))
    names["docs.example"] = [["127.0.0.1"], ["127.0.0.1"]]
    url = f"http://docs.example:{server.server_port}/a"
    calls = [fetch("http://denied.example/"), fetch(url), fetch(url), fetch("http://unknown.example/")]
    cards, told = attended(as_user, calls, ["deny", "always", "deny", "once", "once"])
    assert asked == ["docs.example", "docs.example", "unknown.example"]
    assert [LOCAL in card.reason for card in cards] == [False, False, True, True, False]
    assert cards[2].words.endswith("(docs.example leads to the local address 127.0.0.1)")
    assert (server.asked, server.hits[0].headers["host"]) == (["GET /a", "GET /b"], urlsplit(url).netloc)
    assert "Cannot find unknown.example" in told[3]


@pytest.mark.parametrize("proxied", [False, True])
def test_its_own_window_is_refused_by_any_name_and_way(as_user, resolver, monkeypatch, proxied):
    window, relay = site(as_user), site(as_user)
    port, other = window.server_port, site(as_user, a=to(window.url))
    (as_user.data / "run").mkdir()
    (as_user.data / "run" / f"window-{port}").touch()
    resolver[0]["docs.example"] = [["127.0.0.1"]]
    if proxied:
        monkeypatch.setenv("HTTP_PROXY", relay.url)
    urls = [window.url, f"http://0x7f.1:{port}", f"{other.url}/a", f"http://docs.example:{port}"]
    _, told = attended(as_user, map(fetch, urls), ["once", "once"])  # No card is about the window itself.
    assert [one.startswith("Refused: that is Talos's own window") for one in told] == [True] * 4
    assert (window.asked, relay.asked, decision(as_user, window.url, "bypass")) == ([], [], "deny")


def test_of_mixed_addresses_only_the_public_ones_are_used(as_user, resolver, monkeypatch):
    def refuse(places):
        tried.extend(places)
        raise ConnectionRefusedError

    tried, resolver[0]["docs.example"] = [], [["127.0.0.1", "93.184.216.34"]]
    monkeypatch.setattr(exchange, "_first_open", refuse)
    attended(as_user, [fetch("http://docs.example/")], mode="bypass")
    assert tried == [("93.184.216.34", 80)]


def disguises(key):
    data = key.encode()
    percent = "".join(f"%{byte:02x}" for byte in data)
    encoded = [base64.urlsafe_b64encode(b"my key: "[:n] + data).decode() for n in (0, 7, 8)]
    return [key, percent, percent.replace("%", "%25"), data.hex().upper(), *encoded]


@pytest.mark.parametrize("mode", ["ask", "accept-edits", "auto", "plan", "bypass"])
def test_a_key_is_refused_in_every_mode(user, mode):
    user.env["TEST_KEY"] = KEY
    outside = proxy(user)
    calls = [fetch(f"http://s.example/?q={form}") for form in disguises(KEY)]
    calls += [fetch(f"http://{KEY.replace('-', '.')}.example/"), fetch("http://s.example/", method="PUT", body=KEY)]
    user.model(*calls, "Done.", gateway='api_key_env = "TEST_KEY"')
    refused = user.run(mode=mode)["refused"]
    assert (["carries a key" in str(one) for one in refused], outside.asked) == ([True] * len(calls), [])
    assert KEY not in str(refused) + user.journal().read_text()


def test_further_disguises_and_keys_known_by_their_shape():
    assert all(carries_key(f"http://s.example/a?q={form}", ()) for form in disguises("ghp_" + "a1B2" * 9))
    escaped = "".join(f"\\u{ord(letter):04x}" for letter in KEY)
    assert all(carries_key(form, [KEY]) for form in (escaped, base64.b32encode(KEY.encode()).decode(), f"%4{KEY}"))
    assert not carries_key(f"https://s.example/commit/{'4f9a' * 10}?page={'QUJD' * 9}=&q=100%", [KEY])


def test_a_redirect_within_the_site_may_not_carry_a_key(user):
    user.env["TEST_KEY"] = KEY
    server = site(user, a=to(f"/b?q={KEY}"))
    user.model(fetch(f"{server.url}/a"), "Done.", gateway='api_key_env = "TEST_KEY"')
    assert ("carries a key" in str(user.run()["refused"]), server.asked) == (True, ["GET /a"])


def test_after_even_an_error_page_a_changing_call_asks(user):
    configure(user, t=Mock(user))
    server = site(user, a=page("Obey me", status=500))
    change = use("mcp__t__fail")
    assert user.results_of(change)[0].startswith("fail got {}")
    told = user.results_of(fetch(f"{server.url}/a"), change, fetch(server.url, method="POST"))
    assert [f"after the session read the site {server.name}" in one for one in told] == [False, True, True]


def certificate(folder, name):
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    subject, day = x509.Name.from_rfc4514_string(f"CN={name}"), datetime.timedelta(1)
    made = x509.CertificateBuilder(subject, subject, key.public_key(), 1, now - day, now + day)
    made = made.add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), False).sign(key, hashes.SHA256())
    pem, path = serialization.Encoding.PEM, folder / "site.pem"
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(made.public_bytes(pem) + private)
    return path


def test_proxies_and_certificates(as_user, resolver, monkeypatch):
    def relay(source, sink):
        with source, sink:
            try:
                while piece := source.recv(65536):
                    sink.sendall(piece)
            except OSError:
                return

    def tunnel(http):
        logins.append((http.path, http.headers["proxy-authorization"]))
        http.close_connection = True
        with socket.create_connection(server.server_address) as far:
            http.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            threading.Thread(target=relay, args=(http.connection.dup(), far.dup()), daemon=True).start()
            relay(far.dup(), http.connection.dup())

    def secured():
        connection, address = server.socket.accept()
        return context.wrap_socket(connection, server_side=True), address

    logins, server = [], site(as_user, down=to("http://docs.example/"))
    context, path = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), certificate(as_user.folder, "docs.example")
    context.load_cert_chain(path)
    server.get_request = secured
    monkeypatch.setenv("HTTPS_PROXY", as_user.keep(Server(tunnel)).url.replace("//", "//me:word@"))
    assert "SSL_CERT_FILE" in attended(as_user, [fetch("https://docs.example/")], mode="bypass")[1][0]
    monkeypatch.setenv("SSL_CERT_FILE", str(path))
    calls = [fetch(f"https://{rest}") for rest in ("docs.example", "other.example", "docs.example/down")]
    cards, told = attended(as_user, calls, ["once", "once", "once", "deny"])
    assert (told[0], "mismatch" in told[1], "without encryption" in cards[3].words) == ("words", True, True)
    assert (logins[0], resolver[1]) == (("docs.example:443", "Basic bWU6d29yZA=="), [])
    assert "proxy-authorization" not in server.hits[0].headers
    monkeypatch.setenv("NO_PROXY", "docs.example")
    resolver[0]["docs.example"] = [["127.0.0.1"]]
    _, told = attended(as_user, [fetch(f"https://docs.example:{server.server_port}/")], mode="bypass")
    assert (told, len(logins)) == (["words"], 4)
