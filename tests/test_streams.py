"""Chat Completions streams as servers really send them, and faults."""

import json
import select
import signal
import socket
import ssl
import subprocess

import pytest
from support.chat import DONE, Chat, chunk
from support.server import Raw, Refusal, Server, use
from support.user import eventually


def part(path=None, arguments=None, **head):
    function = {"arguments": json.dumps({"path": path, "content": "x"}) if arguments is None else arguments}
    return chunk(tool_calls=[{**head, "function": {"name": "write", **function} if path is not None else function}])


A, B = ('{"path": "a", ', '{"path": "b", ')
REST = '"content": "x"}'


@pytest.mark.parametrize(
    "parts",
    [
        [part("a", index=0, id="1"), part("b", index=0, id="2")],
        [part("a", id="1"), part("b", id="2")],
        [part("a"), part("b")],
        [part("a", index=0, id="same"), part("b", index=1, id="same")],
        [
            part("", A, index=0, id="1"),
            part(None, REST, index=0),
            part("", B, index=0, id="2"),
            part(None, REST, index=0),
        ],
        [
            part("", A, index=0, id="1"),
            part("", B, index=1, id="2"),
            part(None, REST, index=0),
            part(None, REST, index=1),
        ],
        [part("", A, index=0, id="1"), part("", REST, index=0, id="1"), part("b", index=1, id="2")],
        [part("", {"path": name, "content": "x"}, index=n) for n, name in enumerate("ab")],
    ],
)
def test_two_calls_however_they_are_labelled(user, parts):
    user.model(Raw([*parts, chunk("stop"), DONE]), "Done.")
    assert user.run()["changed"] == ["a", "b"]


def test_a_server_that_always_gives_the_same_id(user):
    user.model(*[Raw([part(name, index=0, id="call_0"), chunk("tool_calls"), DONE]) for name in "ab"], "Done.")
    assert user.run()["changed"] == ["a", "b"]


@pytest.mark.parametrize("finish", ["length", "stop"])
def test_cut_off_arguments_are_not_run(user, finish):
    model = user.model(Raw([part("", '{"path": "a", "content": "hel', index=0, id="1"), chunk(finish), DONE]), "Done.")
    assert user.run()["changed"] == []
    assert "smaller pieces" in model.results()[0]


def test_framing_of_every_kind(user):
    event = json.dumps(chunk(content="é\u2028🙂"), ensure_ascii=False).encode()
    whole = json.dumps({"choices": [{"message": {"content": "é\u2028🙂"}, "finish_reason": "stop"}]}, indent=1).encode()
    end = b"data: " + json.dumps(chunk("stop")).encode()
    for body in (
        [bytes([byte]) for byte in b": hello\r\n\r\nevent: x\r\ndata:" + event + b"\r\n\r\n" + DONE],
        [b"data: " + event + b"\n" + end],
        [whole],
    ):
        user.model(Raw(body))
        ran = user.run()
        assert (ran["answer"], ran["cost_usd"]) == ("é\u2028🙂", None)
        assert "no token counts" in ran["notes"][0]


def test_passing_faults_are_retried_and_half_replies_dropped(user):
    half = chunk(content="Hal")
    faults = [
        Refusal(429, {}, {"retry-after": "1"}),
        Raw([half, {"error": {"code": 502, "message": "x"}}]),
        Raw([half, None]),
    ]
    model = user.model(*faults, Raw([half, 60]), "Whole.", gateway="stall_seconds = 1")
    ran = user.run()
    assert ran["answer"] == "Whole."
    assert model.times[1] - model.times[0] >= 1
    assert "Attempt 5 of 5" in ran.err


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (Refusal(401, {"error": {"message": "Bad made-up-key"}}), "Bad [key]. Check its API key"),
        (Refusal(404, b"<html><h1>Not here</h1></html>"), "Not here. Check the model's name"),
        (Refusal(429, {"error": {"code": "insufficient_quota", "message": "Empty"}}), "no credit"),
        (Refusal(429, {"error": "Slow"}, {"retry-after": "7200"}), "Slow"),
        (Refusal(307, b"", {"location": "http://127.0.0.1:1/"}), "redirects"),
        (Raw([{"error": {"code": 400, "message": "No such thing"}}, DONE]), "No such thing"),
        (Raw([{"object": "error", "message": "Bad schema", "code": 400}, DONE]), "Bad schema"),
        (Raw([b"<html>Sign in</html>"], "text/html"), "not a model's reply"),
    ],
)
def test_lasting_faults_fail_once_with_the_cause(user, fault, words):
    user.env["KEY"] = "made-up-key"
    model = user.model(fault, gateway='api_key_env = "KEY"')
    ran = user.run()
    assert (ran.status, len(model.requests)) == (1, 1)
    assert words in ran["error"]


def test_retries_end(user):
    model = user.model(Raw([DONE]))
    assert (user.run().status, len(model.requests)) == (1, 5)


def test_a_server_that_is_down_is_named(user):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        user.settings(f'model = "a/m"\n[gateways.a]\nbase_url = "http://{address}/v1"')
        assert f"Cannot reach {address} (Connection refused)" in user.run()["error"]


@pytest.mark.parametrize("reply", [Raw([chunk(content="Hal"), 600]), Refusal(429, {}, {"retry-after": "100"})])
def test_an_interrupt_works_while_waiting(user, reply):
    model = user.model(reply)
    process = user.start("-p", "Go")
    eventually(lambda: model.requests)
    process.send_signal(signal.SIGINT)
    assert user.finish(process).status == 130


def test_a_proxy_is_used(user):
    asked = []
    answer = {"choices": [{"message": {"content": "By proxy."}, "finish_reason": "stop"}]}
    proxy = user.keep(Server(lambda exchange: (asked.append(exchange.path), exchange.answer(200, answer))))
    user.settings('model = "a/m"\n[gateways.a]\nbase_url = "http://model.localhost:1/v1"')
    user.env["HTTP_PROXY"] = proxy.url
    assert (user.run()["answer"], asked[-1]) == ("By proxy.", "http://model.localhost:1/v1/chat/completions")


@pytest.mark.peer  # It needs openssl.
def test_https_needs_a_trusted_certificate_and_goes_through_a_proxys_tunnel(user):
    key, certificate = user.folder / "key.pem", user.folder / "certificate.pem"
    make = "req -x509 -newkey rsa:2048 -nodes -subj /CN=x -addext subjectAltName=DNS:model.localhost,IP:127.0.0.1"
    subprocess.run(["openssl", *make.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    model, tunnels = user.keep(Chat(use("search"), "Secure.")), []
    model.get_request = lambda: (context.wrap_socket(model.socket.accept()[0], server_side=True), None)

    def tunnel(exchange):
        tunnels.append((exchange.path, exchange.headers["proxy-authorization"]))
        exchange.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        with socket.create_connection(("127.0.0.1", model.server_port)) as far:
            other = {exchange.connection: far, far: exchange.connection}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)
        exchange.close_connection = True

    user.settings(f'model = "a/m"\n[gateways.a]\nbase_url = "https://127.0.0.1:{model.server_port}/v1"')
    assert "SSL_CERT_FILE" in user.run()["error"]
    user.settings('model = "a/m"\n[gateways.a]\nbase_url = "https://model.localhost/v1"')
    proxy = user.keep(Server(tunnel)).url.replace("//", "//me:word@")
    user.env |= {"SSL_CERT_FILE": str(certificate), "HTTPS_PROXY": proxy}
    assert (user.run()["answer"], tunnels) == ("Secure.", [("model.localhost:443", "Basic bWU6d29yZA==")])
