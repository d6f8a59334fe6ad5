"""Tasks, services and apps, on real Podman (with SQLite) and real Kubernetes (with PostgreSQL)."""

import asyncio
import contextlib
import functools
import json
import math
import os
import re
import shutil
import socket
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import aiohttp
import pytest
from support.box import HOST, PRIVATE, PUBLIC, ROOT, Box, program
from support.chat import Chat
from support.cloud import ONE_REPLY, Cloud
from support.engines import Gitea, Kubernetes, Podman
from support.screen import Screen
from support.server import sh, use
from support.user import FIX, READ, RUN_TESTS
from support.user import eventually as soon

pytestmark = [pytest.mark.containers, pytest.mark.timeout(900)]
eventually = functools.partial(soon, seconds=180)
APP = """\
import os
from aiohttp import WSMsgType, web

async def count(request):
    with open(os.environ["DATA"] + "/visits", "a") as file:
        file.write("x")
        told = {"visits": file.tell(), "body": await request.text(), "path": request.raw_path, "version": VERSION}
    return web.json_response(told | {"headers": {name.lower(): value for name, value in request.headers.items()}})

async def echo(request):
    await (socket := web.WebSocketResponse(protocols=["chat"])).prepare(request)
    async for message in socket:
        await (socket.close(code=4001) if message.data == "bye" else socket.send_str(message.data.upper()))
    return socket

app = web.Application()
app.add_routes([web.get("/socket", echo), web.route("*", "/{rest:.*}", count)])
web.run_app(app, host="127.0.0.1", port=int(os.environ["PORT"]))
"""
PROBE = """\
import json, os, socket, subprocess, sys

def reaches(target):
    try:
        socket.create_connection(target.split(":"), 2).close()
    except OSError:
        return False
    return True

def works(command):
    return subprocess.run(command, shell=True, capture_output=True).returncode == 0

status = dict(line.split(":\\t") for line in open("/proc/self/status").read().splitlines())
seen = {"user": os.getuid(), **{name: status[name] for name in ("CapEff", "CapBnd", "NoNewPrivs", "Seccomp")}}
seen["reaches"] = [target for target in sys.argv[1:] if reaches(target)]
tries = ("touch /usr/x", "cat /proc/1/environ", "ls /var/run/secrets/*", "touch /tmp/x")
seen["works"] = [one for one in tries if works(one)]
seen["cpu"] = int(open("/sys/fs/cgroup/cpu/cpu.cfs_quota_us").read())
seen["fills"] = works("head -c 80M /dev/zero >big")
children = []
try:
    while len(children) < 100:
        children.append(subprocess.Popen(["sleep", "600"]))
except OSError:
    pass
for child in children:
    child.kill()
print(json.dumps(seen | {"children": len(children)}))
"""


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(kind, id=kind.__name__, marks=pytest.mark.xdist_group(kind.__name__))
        for kind in (Podman, Kubernetes)
    ],
)
def engine(request):
    with contextlib.closing(Box()) as box, box.network():
        yield request.param(box)


@pytest.fixture(scope="module")
def gitea(engine):
    return Gitea(engine.box)


class Hosted(Cloud):
    def open(self, model=None, more="", credit="5", top=""):
        forges = f'[cloud.forges]\n"{Gitea.host}" = "https://{Gitea.host}/api/v1"'
        hosting = (
            f'[cloud]\n{self.engine.settings}\napps_url = "https://apps.test"\nbilling_seconds = 3\n{more}\n{forges}'
        )
        self.start(hosting, f"lease_seconds = 8\n{top}", 8700, fast=model or Chat("Hello."))
        self.person = self.add(credit=credit)
        self.person.uses(self.user)

    def talos(self, *words, **how):
        ran = self.user.talos("cloud", *words, **how)
        assert ran.status == 0, ran
        return ran

    def create(self, *words):
        return self.talos(*words, "--json")["id"]

    def show(self, name):
        return self.person.get(f"/v1/workloads/{name}").json()

    def log(self, name):
        return self.person.get(f"/v1/workloads/{name}/logs").json()["text"]

    def wait(self, name, state=None, logged="", times=1):
        def has():
            time.sleep(0.2)
            return state in (None, self.show(name)["state"]) and self.log(name).count(logged) >= times

        try:
            eventually(has)
        except AssertionError:
            trouble = [one for one in self.replicas[-1].events() if one["level"] != "info"][-5:]
            raise AssertionError(f"{self.show(name)}\n{self.log(name)}\n{trouble}\n{self.engine.trouble()}") from None
        return self.show(name)

    def charged(self, name, kind):
        rows = self.sql(f"SELECT amount, seconds FROM entries WHERE workload = '{name}' AND kind = '{kind}'")
        return -sum(amount for amount, _ in rows), sum(seconds or 0 for _, seconds in rows)


@pytest.fixture
def cloud(request, user, engine):
    database = request.getfixturevalue("postgres").new_database() if isinstance(engine, Kubernetes) else ""
    with contextlib.closing(Hosted(user, database)) as made:
        made.engine, made.prefix = engine, engine.box.prefix
        made.env |= engine.variables | {"SSL_CERT_FILE": str(engine.box.images / "ca.crt")}
        yield made
    engine.reset()
    assert not [event for replica in made.replicas for event in replica.events("upkeep failed")]


def price(seconds, memory_mb):
    return math.ceil(Decimal(seconds) / 3600 * memory_mb / 1024 * 8000)


def test_a_task_fixes_a_test_and_opens_a_pull_request_without_seeing_the_token(cloud, user, gitea):
    user.put(
        "look",
        "env; cat .git/config /proc/[0-9]*/environ; grep -ra TALOS_RUNNER /data; echo exit 1 >.git/hooks/pre-push",
    )
    user.commit()
    gitea.publish(user, "private", private=True)
    cloud.open(model := Chat(sh("sh look"), RUN_TESTS, READ, FIX, RUN_TESTS, "Mended, @owner."))
    address = f"https://{gitea.host}/owner/private"
    refused = user.talos("cloud", "Mend the test.", "--repo", address, "--wait")
    assert (refused.status, f"store a token: talos cloud token {gitea.host}" in refused.out) == (1, True), refused
    cloud.talos("token", gitea.host, stdin=f"{gitea.token}\n".encode())
    ran = cloud.talos("Mend the test.", "--repo", address, "--wait", "--json")
    (pull,) = gitea.api("/repos/owner/private/pulls").json()
    assert (ran["pull_request"], pull["head"]["ref"], pull["base"]["ref"]) == (
        pull["html_url"],
        f"talos/{ran['id']}",
        "main",
    )
    assert [one["filename"] for one in gitea.api("/repos/owner/private/pulls/1/files").json()] == ["calc.py"]
    assert "+    return a + b" in gitea.api("/repos/owner/private/pulls/1.diff").text
    assert ("```text\nMended, @owner." in pull["body"], "passed" in ran["report"], "• Edit" in ran.err) == (True,) * 3
    assert "HOME=/data/home" in model.shown()
    assert not any(secret in model.shown() for secret in (gitea.token, "TALOS_RUNNER_KEY=", cloud.person.key))
    assert gitea.token not in repr(cloud.sql("SELECT * FROM secrets"))
    assert cloud.charged(ran["id"], "model")[0] == len(model.requests) * ONE_REPLY * 10**6
    assert cloud.sql("SELECT kind FROM keys") == [("api",)]
    cloud.talos("token", gitea.host, "--remove")
    assert cloud.sql("SELECT * FROM secrets") == []
    assert f'href="/?workload={ran["id"]}#charges">Mend the test.' in cloud.person.browser.get().text


def test_a_task_from_another_git_host_gives_a_patch_and_ends_at_the_plans_limit(cloud, user, gitea):
    gitea.publish(user, "public", private=False)
    cloud.open(Chat(READ, FIX, sh("sleep 600", timeout=600)), top="[plans.pro]\ntask_minutes = 0.4")
    task = cloud.create("Mend it.", "--repo", f"https://{gitea.elsewhere}/owner/public.git")
    ended = cloud.wait(task, "stopped")
    assert ("limit of 0.4 minutes" in ended["note"], ended["awake_seconds"], ended["pull_request"]) == (True, 24, None)
    assert "+    return a + b" in cloud.talos("patch", task).out


def test_attach_follows_a_task_answers_its_card_and_steers_it(cloud, user):
    user.put(".gitignore", "build/\n")
    for name in ("build/out", ".env"):
        user.put(name, "x")
    cloud.open(model := Chat(sh("touch names; ls -A | xargs echo >names"), READ, FIX, "Mended."))
    task = cloud.create("Mend it.", "--mode", "ask")
    cloud.wait(task, "waiting", logged="It waits for your answer")
    screen = Screen(user, "attach", task)
    screen.shows("Mend it.", "A cloud task")
    screen.send("Be brief.")
    screen.answer("y")
    screen.shows("a + b")
    screen.answer("y")
    screen.shows("Mended.")
    screen.send("/detach")
    screen.shows("exit 0")
    cloud.wait(task, "done")
    assert "Be brief." in model.shown()
    cloud.talos("patch", task, "--apply")
    assert (b"a + b" in user.get("calc.py"), user.get("names")) == (
        True,
        b".git .gitignore calc.py names test_calc.py\n",
    )


def test_a_task_outlasts_an_eviction_and_delivers_the_repositories_that_it_made(cloud, user):
    user.put(os.fsdecode(b"caf\xe9"), "Its name is not UTF-8.")
    making = "git init -q new && git init -q new/in && echo a >new/a && echo b >new/in/b && echo a >new/.gitignore"
    cloud.open(model := Chat(sh(making), sh("sleep 600", timeout=600), "Made."))
    task = cloud.create("Make it.")
    cloud.wait(task, logged="sleep 600")
    if isinstance(cloud.engine, Podman):
        cloud.engine.podman("stop", task)
    else:
        cloud.engine.kubectl("-n", "talos-workloads", "delete", "pod", task, "--wait=false")
    eventually(lambda: cloud.show(task)["state"] in ("done", "failed", "stopped"))
    assert (cloud.show(task)["state"], "Go on with the task" in model.shown()) == ("done", True), cloud.log(task)
    cloud.talos("patch", task, "--apply")
    assert (user.get("new/in/b"), sorted(os.listdir(user.project / "new"))) == (b"b\n", [".gitignore", "in"])


def test_words_from_someone_attached_do_not_get_a_task_past_its_check(cloud, user):
    cloud.open(Chat(sh("touch x"), "Hello."))
    task = cloud.create("Do it.", "--mode", "ask", "--check", "false")
    screen = Screen(user, "attach", task)
    screen.shows("touch x")
    screen.answer("y")
    cloud.wait(task, logged="Used ")
    screen.send("Say hello.")
    cloud.wait(task, logged="Used ", times=2)
    screen.send("/detach")
    eventually(lambda: cloud.show(task)["state"] in ("done", "failed", "stopped"))
    assert (cloud.show(task)["state"], cloud.show(task)["has_patch"]) == ("failed", True), cloud.log(task)
    assert cloud.show(task)["note"] == "The check `false` still fails after 3 more tries."


def test_a_stopped_task_pushes_nothing_and_none_overwrites_a_persons_commit(cloud, user, gitea):
    gitea.publish(user, "shared", private=True)
    cloud.open(Chat(sh("touch x"), "Made."))
    cloud.talos("token", gitea.host, stdin=gitea.token.encode())
    task = cloud.create("Make it.", "--repo", f"https://{gitea.host}/owner/shared", "--mode", "ask")
    screen = Screen(user, "attach", task)
    screen.answer("y")
    screen.shows("Made.")
    cloud.wait(task, logged="Made.")
    cloud.talos("stop", task)
    stopped = cloud.wait(task, "stopped")
    assert (stopped["has_patch"], len(gitea.api("/repos/owner/shared/branches").json())) == (True, 1)
    for _ in range(2):  # The second replaces the first one's commit.
        cloud.talos("start", task)
        cloud.wait(task, "done")
    assert len(gitea.api(f"/repos/owner/shared/commits?sha=talos/{task}").json()) == 2
    theirs = {"content": "eA==", "branch": f"talos/{task}"}
    gitea.api("/repos/owner/shared/contents/theirs", theirs)
    cloud.talos("start", task)
    eventually(lambda: cloud.show(task)["state"] in ("done", "failed"))
    assert gitea.api(f"/repos/owner/shared/contents/theirs?ref=talos/{task}").status_code == 200
    assert ("someone else's commits" in cloud.show(task)["note"], cloud.show(task)["has_patch"]) == (True, True)


def test_a_new_upload_may_put_a_file_for_a_folder_and_never_touches_the_data(cloud, user):
    for name in ("part/a", "kept/b"):
        user.put(name, "Old.")
    cloud.open()
    moving = "touch part/made; mv kept $DATA; ln -s $DATA/kept; echo Moved$?; exec sleep 9999"
    cloud.wait(cloud.create("service", moving), logged="Moved0")
    shutil.rmtree(user.project / "part")
    user.put("part", "New.")
    service = cloud.create("service", "echo Has$? $(cat part $DATA/kept/b) part.*/*; exec sleep 9999")
    eventually(lambda: "Has0" in cloud.log(service) or "Restarting" in cloud.log(service))
    assert re.search(r"Has0 New.Old. part.\w+/made", cloud.log(service)), cloud.log(service)


def test_a_killed_service_returns_and_one_that_fails_waits_longer_each_time(cloud, engine):
    cloud.open()
    cloud.talos("secret", "set", "WORD", stdin=b"open sesame\n")
    command = 'echo x >>starts; echo "start $(wc -l <starts): $WORD has ${#WORD}"; exec sleep 9999'
    service = cloud.create("service", command, "--name", "bot", "--secret", "WORD", "--setup", "echo set up")
    failing = cloud.create("service", "exit 7", "--name", "failing")
    cloud.wait("bot", "running", logged="start 1: [masked key] has 11")
    engine.kill(service)
    assert "status 137" in cloud.wait("bot", "running", logged="start 2")["note"]
    assert (cloud.log("bot").count("\nset up"), "sesame" in repr(cloud.sql("SELECT * FROM secrets"))) == (1, False)
    cloud.wait(failing, logged="Restarting in 4 s")
    assert all(f"status 7.\n[talos] Restarting in {wait} s" in cloud.log(failing) for wait in (1, 2))
    if isinstance(engine, Podman):  # An address that followed the bridge's ports would cut the neighbours off.
        eventually(lambda: "02:54:0a:d5:00:01" in engine.box.run("ip", "-brief", "link", "show", "type", "bridge"))
    cloud.talos("stop", "bot")
    cloud.talos("delete", "failing")
    cloud.wait("bot", "stopped")
    eventually(lambda: (engine.running(), engine.disks(cloud)) == ([], [service]))
    assert cloud.talos("list").out.split()[:2] == [service, "stopped"]
    assert all("start 2" in cloud.talos("logs", "bot", *more).out for more in ([], ["--follow"]))


def test_an_app_sleeps_wakes_behind_caddy_and_keeps_its_data(cloud, user, engine):
    box = engine.box
    cloud.open(more="idle_seconds = 8")
    variables = {"TALOS_DOMAIN": "talos.test", "CADDY_OPTIONS": "local_certs\nskip_install_trust"}
    box.start("caddy", program("caddy"), "run", "--config", ROOT / "deploy/Caddyfile", **variables)
    user.put("app.py", f"VERSION = 1\n{APP}")
    address = cloud.talos("app", "/opt/talos/bin/python app.py").out.strip()
    authority = box.folder / ".local/share/caddy/pki/authorities/local/root.crt"
    eventually(lambda: "serving initial configuration" in (box.folder / "caddy.log").read_text())

    def visit(url=address, *words):
        words += ("--connect-to", "::127.0.0.1:", "--cacert", authority, "--path-as-is", "--retry", "0")
        return box.run("curl", "-s", *words, url, check=False)

    first = json.loads(visit(f"{address}a%2Fb/../c?q=1", "-d", "Größe"))
    assert (first["visits"], first["body"], first["path"]) == (1, "Größe", "/a%2Fb/../c?q=1")
    assert (first["headers"]["x-forwarded-proto"], "x-talos-door" in first["headers"]) == ("https", False)
    assert (visit("https://nobody.apps.test/"), "usd" in visit("https://talos.test/v1/estimate")) == ("", True)
    asleep = cloud.wait("project", "asleep")
    eventually(lambda: engine.running() == [])
    assert cloud.show("project") == asleep
    with ThreadPoolExecutor(5) as pool:
        assert sorted(json.loads(one)["visits"] for one in pool.map(visit, [address] * 5)) == [2, 3, 4, 5, 6]

    async def talk():
        host, trust = address.split("/")[2], ssl.create_default_context(cafile=authority)
        how = {"ssl": trust, "server_hostname": host, "headers": {"host": host}, "protocols": ["chat"]}
        async with aiohttp.ClientSession() as session, session.ws_connect("https://127.0.0.1/socket", **how) as chat:
            await asyncio.sleep(11)  # An open socket keeps it awake.
            await chat.send_str("hello")
            answer = await chat.receive_str()
            await chat.send_str("bye")
            return chat.protocol, answer, (await chat.receive()).data

    assert asyncio.run(talk()) == ("chat", "HELLO", 4001)
    user.put("app.py", f"VERSION = 2\n{APP}")
    assert cloud.talos("app", "/opt/talos/bin/python app.py").out.strip() == address
    assert [json.loads(visit())[name] for name in ("version", "visits")] == [2, 8]
    cloud.talos("app", "exit 1")
    assert "fails to start" in visit()


def test_a_memory_hog_is_stopped_and_its_owner_told(cloud):
    cloud.open()
    hog = cloud.create("service", "python3 -c \"x = b'x' * 300_000_000\"", "--memory", "96MB")
    cloud.wait(hog, "failed")
    assert "It ran out of memory at 96 MB. Give it more with --memory." in cloud.talos("list").out


def test_when_credit_runs_out_the_worker_stops_and_its_files_are_kept(cloud):
    cloud.open(credit="0.00005")  # 23 seconds of 1 GB.
    service = cloud.create("service", "echo x >>starts; echo start $(wc -l <starts); sleep 9999", "--memory", "1GB")
    stopped = cloud.wait(service, "stopped", logged="start 1")
    assert ("Your credit ran out" in stopped["note"], cloud.person.credit, stopped["awake_seconds"] >= 23) == (
        True,
        0,
        True,
    )
    assert "no credit" in cloud.user.talos("cloud", "start", service).err
    cloud.account("credit", cloud.person.email, "--credit", "1")
    cloud.talos("start", service)
    cloud.wait(service, "running", logged="start 2")


def test_the_server_is_killed_in_mid_task_and_the_task_and_its_bill_come_out_right(cloud, engine):
    asked, killed = threading.Event(), threading.Event()

    def caught(request):
        asked.set()
        assert killed.wait(180)
        return "Lost."

    noting = sh("date +%s >>/data/files/starts; echo once >>log")
    cloud.open(model := Chat(noting, READ, caught, FIX, RUN_TESTS, "Mended."))
    began = time.time()
    task, service = cloud.create("Mend it."), cloud.create("service", "sleep 9999", "--memory", "64")
    assert asked.wait(180)
    cloud.wait(service, "running")
    cloud.replicas[0].kill()
    down = time.time()
    killed.set()
    time.sleep(4)
    engine.kill(service)  # Its last second is known only to the engine.
    died = time.time()
    time.sleep(12)  # Longer than the agent keeps trying.
    cloud.start(port=8700)
    up = time.time()
    done = cloud.wait(task, "done")
    patch = cloud.talos("patch", task).out
    assert (patch.count("+once"), "+    return a + b" in patch, "Go on with the task" in model.shown()) == (
        1,
        True,
        True,
    )
    assert up - down < done["awake_seconds"] <= time.time() - began
    assert cloud.charged(task, "awake") == (price(done["awake_seconds"], 1024), done["awake_seconds"])
    assert cloud.charged(task, "model")[0] == (len(model.requests) - 1) * ONE_REPLY * 10**6
    cloud.wait(service, "running")
    cloud.talos("stop", service)
    assert died - down - 1 <= cloud.wait(service, "stopped")["awake_seconds"] <= time.time() - began - (up - died) + 2
    assert 5 - cloud.person.credit == Decimal(done["usd"]) + Decimal(cloud.show(service)["usd"])
    assert cloud.person.held == 0


def test_a_container_is_confined_and_reaches_only_the_internet_and_the_pool(cloud, user, engine):
    cloud.open(more="disk_mb = 48\nprocesses = 40\ncpus = 0.5")
    neighbour = cloud.create("app", "python3 -m http.server $PORT", "--name", "neighbour")
    cloud.wait(neighbour, "running")
    ((beside,),) = cloud.sql(f"SELECT address FROM workloads WHERE id = '{neighbour}'")
    with contextlib.ExitStack() as stack:
        stack.enter_context(socket.create_server(("", 5432)))
        with engine.box.network(world=True):
            for port in (25, 5432):
                stack.enter_context(socket.create_server(("", port)))
        open_ = [f"{PUBLIC}:5432", f"{engine.inner_host}:8701"]
        closed = [f"{address}:5432" for address in (PRIVATE, HOST, engine.inner_host)]
        closed += [f"{PUBLIC}:25", f"{engine.inner_host}:8702", f"{beside}:7070"]
        for target in open_ + closed:  # The machine itself reaches every one.
            socket.create_connection(target.split(":"), 10).close()
        user.put("probe.py", PROBE)
        probe = cloud.create("service", f"python3 probe.py {' '.join(open_ + closed)} {beside}:8080; sleep 9999")
        cloud.wait(probe, logged='"children"')
    seen = json.loads(next(line for line in cloud.log(probe).splitlines() if line.startswith("{")))
    assert (seen["reaches"], seen["works"], seen["cpu"]) == (open_, ["touch /tmp/x"], 50_000)
    assert (int(seen["CapEff"], 16), int(seen["CapBnd"], 16), seen["NoNewPrivs"], seen["Seccomp"]) == (0, 0, "1", "2")
    assert (seen["user"] > 200_000, 20 < seen["children"] < 40) == (True, True)
    if isinstance(engine, Podman):
        assert not seen["fills"]
    else:  # These volumes are plain folders, so the server is what holds the limit.
        assert "more than the limit of 48 MB" in cloud.wait(probe, "stopped")["note"]
    with socket.create_connection((beside, 7070), 10) as door:
        door.sendall(b"GET / HTTP/1.1\r\nx-talos-door: wrong\r\n\r\n")
        assert door.recv(100) == b""


def test_nothing_runs_where_the_network_does_not_isolate(cloud, engine):
    cloud.open()
    cloud.wait(cloud.create("service", "sleep 9999", "--name", "first"), "running")
    engine.open_the_network()
    second = cloud.create("service", "echo it ran", "--name", "second")
    assert ("does not isolate" in cloud.wait(second, "failed")["note"], "it ran" in cloud.log(second)) == (True, False)


def test_the_tool_hosts_a_folder(cloud, user):
    user.put("index.html", "Hosted.")
    cloud.open(model := Chat(use("cloud", action="app", command="python3 -m http.server $PORT"), "It is up."))
    session = user.talos("--bg", "Host this.").out.strip()
    eventually(lambda: user.talos("approve", session).status == 0)
    eventually(lambda: len(model.requests) > 1)
    host = model.results()[0].partition("https://")[2].partition("/")[0]
    assert cloud.client().get("http://127.0.0.1:8703/", headers={"host": host}).text == "Hosted."


def test_the_deployment_starts_as_deploy_has_it(engine):
    if isinstance(engine, Podman):
        words = ("run", "--rm", "--network=none", "--ulimit=nofile=1024", "--ulimit=nproc=1024", "localhost/talos")
        assert "The hosted side of Talos" in engine.podman(*words)
        return
    name = engine.kubectl("-n", "talos", "get", "configmaps", "-o", "name").split()[-1]
    without_providers = {"data": {"cloud.toml": '[cloud]\nengine = "kubernetes"'}}
    engine.kubectl("-n", "talos", "patch", name, "-p", json.dumps(without_providers))
    values = ("DATABASE_URL=sqlite:////tmp/cloud.db", f"TALOS_CLOUD_SECRET={'0' * 32}")
    engine.kubectl(
        "-n", "talos", "create", "secret", "generic", "talos-cloud", *(f"--from-literal={one}" for one in values)
    )
    engine.open_the_network()  # The stand-in would hold this pod to the workloads' policy.
    engine.kubectl("-n", "talos", "scale", "deployment", "talos-cloud", "--replicas=1")
    try:
        eventually(lambda: "1/1" in engine.kubectl("-n", "talos", "get", "deployment", "talos-cloud"))
    finally:
        engine.kubectl("-n", "talos", "delete", "deployment", "talos-cloud")
        engine.reset()
