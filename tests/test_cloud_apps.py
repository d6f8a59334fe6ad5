"""The proxy before apps. The test plays the container."""

import contextlib
import random
import socket
import socketserver
import threading
from urllib.parse import urlsplit

import pytest
from support.cluster import Cluster
from support.server import Server
from support.user import eventually

from talos_cloud._core.orders import DOOR_PORT

pytestmark = pytest.mark.parametrize("database_url", [""])
UPGRADE = (
    b"Connection: upgrade\r\nUpgrade: websocket\r\n"
    b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"
)


class App(socketserver.ThreadingTCPServer):
    """It reads a request's head, and `answer` does the rest."""

    daemon_threads = allow_reuse_address = True

    def __init__(self, cloud, answer, more=""):
        self.cluster, self.person, self.answer, self.heads = Cluster(cloud, more), cloud.add(), answer, []
        self.cluster.pod_address = f"127.16.{random.randrange(256)}.{random.randrange(1, 255)}"
        super().__init__((self.cluster.pod_address, DOOR_PORT), None)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        made = self.person.post("/v1/workloads", {"kind": "app", "name": "site", "command": "true"}).json()
        self.host = urlsplit(made["address"]).netloc.encode()
        self.cluster.runner(made["id"]).report()

    def finish_request(self, connection, _):
        with connection.makefile("rb") as stream, contextlib.suppress(OSError):
            self.heads.append(b"".join(iter(lambda: stream.readline().rstrip(b"\r\n"), b"")))
            connection.sendall(self.answer(stream))

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def call(self, line=b"GET /", headers=b"", body=b""):
        visitor = socket.create_connection(("127.0.0.1", urlsplit(self.cluster.apps).port), 30)
        visitor.sendall(b"%s HTTP/1.1\r\nHost: %s\r\n%s\r\n%s" % (line, self.host, headers, body))
        return visitor

    def visit(self, *request):
        """The head of the answer."""
        with self.call(*request) as visitor, visitor.makefile("rb") as stream:
            return b"\n".join(iter(lambda: stream.readline().rstrip(b"\r\n"), b""))


def test_a_visitor_who_leaves_a_silent_request_does_not_keep_the_app_awake(cloud):
    with App(cloud, lambda stream: stream.read(), "idle_seconds = 4") as app:
        with app.call():
            eventually(lambda: app.heads)
        eventually(lambda: app.person.get("/v1/workloads/site").json()["state"] == "asleep")


def test_the_server_follows_no_redirect_of_an_apps(cloud, user):
    class Elsewhere(Server):
        asked = False

        def serve(self, exchange):
            self.asked = True
            exchange.answer(404, {})

    elsewhere = user.keep(Elsewhere())
    moved = b"HTTP/1.1 302 Found\r\nLocation: %s/\r\nContent-Length: 0\r\n\r\n" % elsewhere.url.encode()
    with App(cloud, lambda _: moved) as app:
        plain, upgrading = app.visit(), app.visit(b"GET /", UPGRADE)
    assert (elsewhere.asked, plain[9:12], upgrading[9:12]) == (False, b"302", b"502")


def test_a_request_that_gets_no_answer_is_not_sent_again(cloud):
    def drop(stream):
        if app.heads[-1].startswith(b"PUT"):
            list(iter(lambda: stream.readline().strip(), b""))
        return b""

    with App(cloud, drop) as app:
        put = app.visit(b"PUT /file", b"Transfer-Encoding: chunked\r\n", b"4\r\ntext\r\n0\r\n\r\n")
        assert (put[9:12], app.visit(b"DELETE /newest")[9:12]) == (b"502", b"502")
        assert [head.split()[0] for head in app.heads] == [b"PUT", b"DELETE"]


def test_long_and_odd_headers_pass_both_ways(cloud):
    long = b"a" * 20_000
    answer = b"HTTP/1.1 200 OK\r\nLink: %s\r\nSet-Cookie: a=1\r\nSet-Cookie: b=2\r\nX-Name: caf\xe9\r\n\r\n" % long
    with App(cloud, lambda _: answer) as app:
        told = app.visit(b"GET //a/../%2f?" + long, b"Cookie: %s\r\nX-Name: caf\xe9\r\n" % long)
        assert (told[9:12], long in told, told.count(b"Set-Cookie")) == (b"200", True, 2)
        assert (app.heads[0].startswith(b"GET //a/../%2f?"), app.heads[0].count(long)) == (True, 2)
