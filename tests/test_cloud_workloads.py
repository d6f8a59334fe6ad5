"""Tasks, services and apps, as far as they need no container."""

import io
import json
import os
import random
import tarfile
from decimal import Decimal

import pytest
from support.box import ROOT
from support.chat import Chat
from support.cloud import HELLO, ONE_REPLY
from support.cluster import Cluster
from support.server import Server, use
from support.user import eventually

from talos._protocol.hosting import Wanted
from talos_cloud._accounts import keys
from talos_cloud._core.config import Config, Hosting, Plans
from talos_cloud._core.refusal import Refused
from talos_cloud._engines import firewall
from talos_cloud._engines.seam import Container
from talos_cloud._workloads import billing, forges, rows, steps, wishes
from talos_cloud._workloads.moves import Rules

HOUR, MONTH = 3600, 730 * 3600
SERVICE = {"kind": "service", "name": "bot", "command": "true"}
sqlite_only = pytest.mark.parametrize("database_url", [""])


def create(person, **wanted):
    return person.post("/v1/workloads", wanted).raise_for_status().json()["id"]


def state(person, name):
    return person.get(f"/v1/workloads/{name}").json()["state"]


class Simulation:
    """The reconciler's steps, with a clock that the test moves and an engine that obeys at once."""

    def __init__(self, cloud, monkeypatch, kind, memory_mb, credit="100", **hosting):
        self.cloud, self.time, self.container = cloud, 1_800_000_000, None
        for module in (billing, rows, steps, wishes):
            monkeypatch.setattr(module, "now", lambda: self.time)
        self.rules = Rules(Hosting("podman", apps_url="https://apps.test", **hosting), Plans())
        self.caller = cloud.do(keys.caller, cloud.add(f"{os.urandom(4).hex()}@example.com", credit).key)
        wanted = Wanted(kind, "name", memory_mb, command="true", prompt="Do it.")
        self.id = cloud.do(wishes.create, self.rules.hosting, self.caller, wanted)

    def settle(self):
        while (step := self.cloud.do(steps.take, self.rules, self.id, self.container))[0].name != "none":
            if step[1]:
                self.container = Container(self.id, step[1].run, self.time, address="10.0.0.2")
            elif step[0].name == "remove":
                self.container = None
            elif step[0].name == "erase":
                self.cloud.do(steps.forget, self.id)

    def wait(self, seconds):
        self.settle()
        self.time += seconds
        self.settle()

    def do(self, work, *arguments):
        self.cloud.do(lambda db: work(db, rows.locked(db, self.id), *arguments))

    @property
    def spent(self):
        return Decimal(self.cloud.do(rows.spent, self.id)) / 10**6


def test_the_prices_of_memory_and_storage(cloud, monkeypatch):
    for memory, seconds, usd in ((1024, 1200, "0.002667"), (256, MONTH, "1.46")):
        (service := Simulation(cloud, monkeypatch, "service", memory)).wait(seconds)
        assert service.spent == Decimal(usd)
    for memory, hours, usd in ((512, 2, "0.24"), (2048, 4, "1.92")):
        app = Simulation(cloud, monkeypatch, "app", memory, idle_seconds=hours * HOUR)
        for _ in range(30):
            cloud.do(lambda db, app=app: rows.change(db, app.id, visited=app.time))
            app.wait(hours * HOUR)
            app.wait((24 - hours) * HOUR)
        assert app.spent == Decimal(usd)
    for stored, usd in ((3072, "0.2"), (1024, "0")):
        kept = Simulation(cloud, monkeypatch, "service", 256)
        cloud.do(wishes.stop, kept.caller.account, kept.id)
        kept.do(billing.note_stored, stored)
        for _ in range(10):
            kept.wait(MONTH // 10)
            for workload in cloud.do(billing.storing, kept.time) * 2:
                cloud.do(billing.bill_storage, workload)
        cloud.do(wishes.delete, kept.caller.account, kept.id)
        kept.wait(MONTH)
        assert (kept.spent, cloud.do(billing.storing, kept.time)) == (Decimal(usd), [])


def test_an_app_is_not_charged_for_staying_awake_while_the_server_is_down(cloud, monkeypatch):
    (app := Simulation(cloud, monkeypatch, "app", 256)).wait(9 * HOUR)
    assert (app.container, cloud.do(rows.get, app.id).awake_seconds) == (None, 600)


def test_no_second_is_dropped_or_doubled_whenever_the_server_looks(cloud, monkeypatch):
    chance, service, awake = random.Random(15), Simulation(cloud, monkeypatch, "service", 300), 0
    for _ in range(120):
        service.settle()
        running, away = service.container, chance.choice((1, 2, 7, 299, 301, 4000))
        if running and chance.random() < 0.3:  # It dies while the server is not looking.
            awake += (lived := chance.randrange(away))
            service.container = running._replace(ended=service.time + lived, exit=1)
        elif running:
            awake += away
        service.time += away
    cloud.do(wishes.stop, service.caller.account, service.id)
    service.settle()
    assert cloud.do(rows.get, service.id).awake_seconds == awake
    assert service.spent * 10**6 == -(-awake * 300 * 8000 // (1024 * HOUR))


def test_a_task_that_keeps_dying_fails_and_a_plan_without_cloud_stops_a_service(cloud, monkeypatch):
    task = Simulation(cloud, monkeypatch, "task", 256)
    for _ in range(3):
        task.wait(5)
        task.container = None
        task.settle()
    assert (cloud.do(rows.get, task.id).ending, cloud.do(rows.get, task.id).run) == ("failed", 3)
    (service := Simulation(cloud, monkeypatch, "service", 256)).wait(5)
    cloud.account("plan", service.caller.email, "--plan", "free")
    service.settle()
    assert (service.container, "has no Cloud" in cloud.do(rows.get, service.id).note) == (None, True)


def test_only_failures_in_a_row_count(cloud, monkeypatch):
    def die(one, **how):
        one.wait(20)
        one.container = one.container._replace(ended=one.time, exit=1, **how)
        one.settle()
        return cloud.do(rows.get, one.id)

    app = Simulation(cloud, monkeypatch, "app", 256)
    for _ in range(3):
        cloud.do(lambda db: rows.change(db, app.id, visited=app.time))
        assert die(app, out_of_memory=True).failures == 1
        app.wait(20)
        cloud.do(lambda db: rows.change(db, app.id, ready=True))
        app.wait(HOUR)
    service = Simulation(cloud, monkeypatch, "service", 256)
    wished = [die(service, out_of_memory=hog).wish for hog in (False, False, True, True, True)]
    assert wished == ["run", "run", "run", "run", "stop"]


def test_a_pod_that_is_stuck_on_a_lost_node_is_charged_until_its_last_report(cloud, monkeypatch):
    (service := Simulation(cloud, monkeypatch, "service", 256)).wait(100)
    cloud.do(lambda db: rows.change(db, service.id, seen=service.time))
    for _ in range(3):
        service.time += HOUR
        cloud.do(steps.take, service.rules, service.id, service.container._replace(leaving=True))
    row = cloud.do(rows.get, service.id)
    assert (row.awake_seconds, "was lost" in row.note) == (100, True)


def test_a_tasks_key_buys_only_models_only_from_inside_and_only_while_it_runs(cloud):
    cluster, person = Cluster(cloud, 'runtime = "gvisor"'), cloud.add()
    runner = cluster.runner(task := create(person, kind="task", prompt="Do it."))
    assert cluster.held["pods"][task]["spec"]["runtimeClassName"] == "gvisor"
    earlier, key = (runner.orders()["pool_key"] for _ in range(2))

    def status(key, url, path, value=None):
        headers = {"authorization": f"Bearer {key}"}
        return cloud.client().request("POST" if value else "GET", url + path, json=value, headers=headers).status_code

    chat = ("/v1/chat/completions", HELLO)
    assert [status(one, cluster.inner, *chat) for one in (key, earlier, runner.key, person.key)] == [200, 401, 401, 401]
    assert [status(one, cloud.url, "/v1/credit") for one in (key, runner.key)] == [401, 401]
    assert [status(key, cluster.inner, path) for path in ("/runner/orders", "/v1/workloads", "/")] == [401, 404, 404]
    assert status(runner.key, cloud.url, "/runner/orders") == 404
    assert (person.charges[0]["workload"], person.charges[0]["usd"]) == (task, f"-{ONE_REPLY}")
    assert cloud.sql("SELECT expires - created FROM keys WHERE kind = 'task'")[0][0] < 125 * 60
    runner.finish(patch=b"\xff", report="Done.\0")
    eventually(lambda: state(person, task) == "done")
    assert (status(key, cluster.inner, *chat), status(runner.key, cluster.inner, "/runner/orders")) == (401, 401)
    assert (person.get(f"/v1/workloads/{task}/patch").content, cluster.held["pods"]) == (b"\xff", {})


def test_another_accounts_runner_sees_nothing_of_a_workload(cloud):
    cluster, owner, other = Cluster(cloud), cloud.add(), cloud.add("b@example.com")
    owner.post("/v1/secrets/WORD", {"value": "open sesame"})
    runner = cluster.runner(service := create(owner, **SERVICE, secrets=["WORD"], archive="c2VjcmV0"))
    assert runner.orders()["secrets"] == {"WORD": "open sesame"}
    assert other.post("/v1/workloads/bot/delete").status_code == 404
    assert "no secret WORD" in other.post("/v1/workloads", SERVICE | {"secrets": ["WORD"]}).text
    assert other.get(f"/v1/charges?workload={service}").json()["data"] == []
    theirs = cluster.runner(own := create(other, **SERVICE))
    theirs.report("Theirs.\n")
    assert (own != service, theirs.orders()["id"], theirs.http.get("/upload").content) == (True, own, b"")
    assert [
        theirs.http.get("/git/info/refs?service=git-upload-pack").status_code,
        theirs.http.get("/spent").json(),
    ] == [404, 0]
    assert (owner.get("/v1/workloads/bot/logs").json()["text"], state(owner, "bot")) == ("", "starting")


@sqlite_only
def test_wrong_wishes_are_told_why(cloud):
    Cluster(cloud, "running = 1\nupload_mb = 1")
    person, task = cloud.add(), {"kind": "task", "prompt": "Do it."}
    person.post("/v1/secrets/git:github.com", {"value": "made-up"})
    cases = {
        "Memory is from 64": task | {"memory_mb": 5000}, "It has: fast": task | {"model": "x"},
        "no password": task | {"repository": "https://a:b@example.com/c"}, "an https address": task | {"repository": "file:///etc"},
        "branch or tag": task | {"repository": "https://example.com/c", "ref": "--upload-pack=x"},
        "no secrets": task | {"secrets": ["WORD"]}, "no secret git": SERVICE | {"secrets": ["git:github.com"]},
        "small letters": SERVICE | {"name": "a.b"}, "at most 1 MB": SERVICE | {"archive": "AAAA" * 340_000},
    }  # fmt: skip
    assert [words for words, wanted in cases.items() if words not in person.post("/v1/workloads", wanted).text] == []
    assert "only at: github.com" in person.post("/v1/secrets/git:example.com", {"value": "x"}).text
    create(person, **SERVICE)
    assert "1 tasks, services and apps on at once" in person.post("/v1/workloads", task).text
    assert cloud.add("b@example.com", "5", "--plan", "free").post("/v1/workloads", task).status_code == 402


@sqlite_only
def test_the_pool_works_where_no_engine_is_found(cloud, user):
    hosting = '[cloud]\nengine = "podman"\nprogram = ["no-such-engine"]\nsubnet = "127.15.0.0/24"'
    replica = cloud.start(f"{hosting}\n[plans.free]\ncloud = true", fast=Chat("Hello."))
    cloud.add("a@example.com", "5", "--plan", "free").uses(user)
    assert "no-such-engine cannot be run" in eventually(lambda: replica.events("engine failed"))[0]["why"]
    assert "engine is not answering" in user.talos("cloud", "Do it.").err
    assert cloud.add("b@example.com").chat().status_code == 200


@sqlite_only
def test_secrets_need_their_key_and_logs_keep_their_newest_part(cloud):
    cluster, person = Cluster(cloud), cloud.add()
    runner = cluster.runner(create(person, **SERVICE))
    for letter in "abcd":
        runner.report(letter * 400_000)
    runner._number -= 1
    runner.report("again")
    told = person.get("/v1/workloads/bot/logs").json()
    assert (set(told["text"]), person.get(f"/v1/workloads/bot/logs?after={told['after']}").json()["text"]) == (
        set("bcd"),
        "",
    )
    cloud.replicas[0].kill()
    (cloud.data / "secret.key").unlink()
    assert "under another key" in cloud.command("serve", "--port", "0").err


def uploaded(cluster, workload):
    with tarfile.open(fileobj=io.BytesIO(cluster.runner(workload).http.get("/upload").content)) as archive:
        return sorted(archive.getnames())


@sqlite_only
@pytest.mark.parametrize("is_repository", [True, False])
def test_an_upload_has_no_ignored_file_and_no_key(cloud, user, is_repository):
    cluster = Cluster(cloud)
    (person := cloud.add()).uses(user)
    block = "-----BEGIN PRIVATE KEY-----\n" + "A" * 64 + "\n-----END PRIVATE KEY-----\n"
    keys_ = {
        ".env": "A=1",
        "a/id_rsa": "x",
        "tls.pem": block,
        "notes": f"key: {person.key}",
        "ci.yml": f"ghp_{'a' * 36}",
        ".npmrc": "x",
    }
    for name, text in (
        keys_ | {"out/built": "x", "a/skipped.log": "x", "Größe \n.txt": "x", ".env.example": "x", "denied/x": "x"}
    ).items():
        user.put(name, text)
    (user.project / "outside").symlink_to(user.data / "keys.json")
    (user.project / "inside").symlink_to("calc.py")
    user.commit()  # Files that are tracked and then ignored stay out too.
    user.put(".gitignore", "\ufeffout/\r\n")
    user.put("a/.gitignore", "*.log\n")
    if not is_repository:
        os.rename(user.project / ".git", user.folder / "moved")
    assert user.talos("gate", "deny", "--read", "denied").status == 0
    ran = user.talos("cloud", "Do it.")
    wanted = [".env.example", ".gitignore", "Größe \n.txt", "a/.gitignore", "calc.py", "inside", "test_calc.py"]
    assert uploaded(cluster, ran.out.strip()) == wanted
    assert all(words in ran.err for words in (*keys_, "Uploads 7 files", "$0.008 an hour at 1,024 MB"))
    assert "whole home folder" in user.talos("cloud", "Do it.", "--folder", "~").err
    assert "Did you mean list" in user.talos("cloud", "lst").err


@sqlite_only
def test_the_tools_card_shows_the_upload_and_the_price_and_only_the_user_allows_it(cloud, user):
    call = use("cloud", action="service", command="python3 calc.py", memory_mb=512)
    cluster = Cluster(cloud, model=(model := Chat(call, "Refused.", call, use("cloud", action="list"), "Done.")))
    (person := cloud.add()).uses(user)
    assert ([one["tool"] for one in user.run()["refused"]], cluster.held["pods"]) == (["cloud"], {})
    session = user.talos("--bg", "Keep it running.").out.strip()
    eventually(lambda: '"waiting"' in user.talos("sessions", "list", "--json").out)
    user.put("later.txt", "It was not on the card.")
    card = user.talos("approve", session).out
    assert all(
        words in card for words in ("$0.004 an hour at 512 MB", "calc.py, test_calc.py", "Command: python3 calc.py")
    )
    eventually(lambda: len(model.requests) == 5)
    (made,) = person.get("/v1/workloads").json()["data"]
    assert (uploaded(cluster, made["id"]), made["id"] in model.results()[1]) == (["calc.py", "test_calc.py"], True)
    assert user.talos("gate", "check", "--json", "shell", '{"command": "talos cloud delete x"}')["decision"] == "deny"


def test_a_patch_is_applied_in_a_part_of_a_repository(user):
    from talos._base.errors import TalosError
    from talos._cli.hosted.applying import apply

    user.put("part/a", "old\n")
    patch = b"diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n-old\n+new\n"
    apply(patch, str(user.project / "part"))
    assert user.get("part/a") == b"new\n"
    with pytest.raises(TalosError, match="Nothing was changed"):
        apply(patch, str(user.project / "part"))


class GitHub(Server):
    """Where it differs from Gitea: it wants a user agent, says 422 for a second pull request, and filters by head."""

    def __init__(self):
        self.pulls = []
        super().__init__()

    def serve(self, exchange):
        if not exchange.headers["user-agent"] or exchange.headers["authorization"] != "Bearer made-up":
            return exchange.answer(403, {"message": "Resource not accessible by personal access token"})
        if exchange.command == "GET":
            wanted = [
                one for one in self.pulls if f"head=owner%3A{one['head']['ref'].replace('/', '%2F')}" in exchange.path
            ]
            return exchange.answer(200, wanted)
        asked = json.loads(exchange.raw)
        if asked["base"] != "main" or any(one["head"]["ref"] == asked["head"] for one in self.pulls):
            return exchange.answer(422, {"message": "Validation Failed", "errors": [{"message": "It cannot be made."}]})
        self.pulls.append(
            asked | {"head": {"ref": asked["head"]}, "html_url": f"https://example.com/{len(self.pulls)}"}
        )
        return exchange.answer(201, self.pulls[-1])


@sqlite_only
def test_a_pull_request_on_github_is_opened_once_and_a_refusal_keeps_the_patch(cloud, user):
    github = user.keep(GitHub())
    cluster, person = Cluster(cloud, f'[cloud.forges]\n"github.com" = "{github.url}"'), cloud.add()
    person.uses(user)

    def run(base="main", again=None):
        task = again or user.talos("cloud", "Mend it.\nSoon.", "--repo", "owner/name").out.strip()
        runner = cluster.runner(task)
        assert runner.orders()["branch"] == f"talos/{task}"
        runner.finish(patch=b"x", pushed_onto=base, report="```\n@everyone")
        eventually(lambda: state(person, task) == "done")
        return person.get(f"/v1/workloads/{task}").json()

    user.talos("cloud", "token", stdin=b"made-up\r\n")
    first = run()
    person.post(f"/v1/workloads/{first['id']}/start")
    assert run(again=first["id"])["pull_request"] == first["pull_request"] == "https://example.com/0"
    (pull,) = github.pulls
    assert (pull["title"], pull["body"].endswith("````text\n```\n@everyone\n````\n")) == ("Mend it.", True)
    refused = run("v1.0")
    assert ("Validation Failed: It cannot be made." in refused["note"], refused["has_patch"]) == (True, True)


def test_a_task_may_push_only_its_own_branch():
    def push(*commands):
        return b"".join(b"%04x%s" % (len(one) + 4, one) for one in commands) + b"0000PACK"

    own, main = (b"%s %s refs/heads/%s" % (b"0" * 40, b"a" * 40, name) for name in (b"talos/task-1", b"main"))
    for allowed in (b"0000", push(own + b"\0 report-status"), push(b"shallow " + b"a" * 40, own + b"\n")):
        forges.require_only("talos/task-1", allowed)
    deleting = b"%s %s refs/heads/talos/task-1" % (b"a" * 40, b"0" * 40)
    for refused in (
        push(main),
        push(own, main),
        push(own + b"0"),
        push(deleting),
        push(b"push-cert\0"),
        b"",
        b"\x1f\x8b",
        b"0001",
    ):
        with pytest.raises(Refused):
            forges.require_only("talos/task-1", refused)
    hosting = Hosting("podman")
    assert forges.at_forge(hosting, "https://GitHub.com/a/b.js.git/").path == "a/b.js"
    assert not any(
        forges.at_forge(hosting, f"https://{rest}")
        for rest in ("github.com/a/..", "github.com.example/a/b", "github.com/a/b/c")
    )


def test_the_settings_in_deploy_are_valid_and_both_engines_close_the_same_networks(tmp_path):
    import yaml

    engines = [Config(str(ROOT / "deploy" / name)).values.cloud.engine for name in ("one-machine", "kubernetes")]
    documents = yaml.safe_load_all((ROOT / "deploy/kubernetes/workloads.yaml").read_text())
    internet = next(one for one in documents if one["kind"] == "NetworkPolicy")["spec"]["egress"][-1]["to"][0][
        "ipBlock"
    ]
    assert (engines, internet["except"]) == (["podman", "kubernetes"], list(firewall.CLOSED))
    for apps in ("example.com", "apps.talos.example.com"):
        text = f'public_url = "https://talos.example.com"\n[cloud]\nengine = "podman"\napps_url = "https://{apps}"'
        (tmp_path / "cloud.toml").write_text(text)
        with pytest.raises(Exception, match="line 4: apps run strangers' code"):
            Config(str(tmp_path))
