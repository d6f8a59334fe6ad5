"""Several replicas on one PostgreSQL, and a database that goes away."""

import contextlib
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from support.chat import DONE, USAGE, Chat, chunk
from support.cloud import ONE_REPLY, Cloud, Postgres, held_back
from support.user import eventually

pytestmark = pytest.mark.peer
ENDING = [chunk("stop"), {"choices": [], "usage": USAGE}, DONE]


@pytest.fixture
def database_url(postgres):
    return postgres.new_database()


def test_200_streams_on_two_replicas_of_which_one_is_killed(cloud):
    gates = [threading.Event(), threading.Event()]
    model = Chat(lambda request: held_back(gates[request["seed"] % 2], [chunk(content="Half")], ENDING)(request))
    replicas = [cloud.start(top="lease_seconds = 8", fast=model), cloud.start()]
    people = [cloud.add(f"{number}@example.com", "2") for number in range(5)]
    opened = []

    def stream(number):
        person, replica = people[number % 5], replicas[number // 100]
        with contextlib.suppress(httpx.TransportError), person.stream(replica.url, seed=number) as response:
            opened.append(number)
            return response.read().endswith(DONE)
        return False

    with ThreadPoolExecutor(200) as pool:
        streams = [pool.submit(stream, number) for number in range(200)]
        eventually(lambda: len(opened) == 200, 90)
        assert cloud.sql("SELECT count(*) FROM holds") == [(200,)]
        gates[0].set()
        eventually(lambda: replicas[0].events("charge"))
        replicas[0].kill()  # In the midst of settling half of its streams.
        gates[1].set()
        ended = [one.result() for one in streams]
    eventually(lambda: cloud.audit().held == 0, 60)
    assert all(ended[100:])
    assert not any(ended[1:100:2])
    counts = [len(person.charges) - 1 for person in people]
    assert [person.credit for person in people] == [2 - count * ONE_REPLY for count in counts]
    # A reply is charged just before its last chunk goes out, so the kill may fall between the two.
    assert all(sum(ended[index::5]) <= count <= 30 for index, count in enumerate(counts))
    ran = cloud.command("audit", "--json")
    assert (ran["balanced"], ran["books"]["margin"]) == (True, f"{sum(counts) * 66 / 1e6:.6f}")


def test_replicas_that_start_together_migrate_once(user, postgres):
    with contextlib.closing(Cloud(user, postgres.new_database())) as cloud, ThreadPoolExecutor(3) as pool:
        cloud.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        ran = list(pool.map(lambda n: cloud.command("account", "add", f"{n}@example.com"), range(3)))
        assert [(one.status, one.err) for one in ran] == [(0, "")] * 3


def test_a_charge_waits_for_a_database_that_is_away(user):
    postgres, go = Postgres(), threading.Event()
    try:
        with contextlib.closing(Cloud(user, postgres.new_database())) as cloud:
            cloud.start(top="lease_seconds = 3", fast=Chat(held_back(go, [chunk(content="Half")], ENDING)))
            with (person := cloud.add()).stream() as response:
                postgres.stop()
                go.set()
                assert response.read().endswith(DONE)
            assert [person.get(path).status_code for path in ("/healthz", "/readyz", "/v1/credit")] == [200, 503, 503]
            postgres.start()
            eventually(lambda: (person.credit, person.held) == (5 - ONE_REPLY, 0))
    finally:
        postgres.stop()
        shutil.rmtree(postgres.folder)
