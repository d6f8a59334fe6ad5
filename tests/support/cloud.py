"""The real `talos-cloud`, on SQLite and on a PostgreSQL of the tests' own."""

import contextlib
import glob
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from decimal import Decimal

import pytest

from support.user import TALOS, eventually

TALOS_CLOUD = f"{TALOS}-cloud"
PRICE = "price = { input = 3.0, cached = 0.3, output = 15.0 }"
ONE_REPLY = Decimal("0.001386")  # The stand-in's 100 fresh, 900 cached and 50 output tokens, plus 5%.
HELLO = {"model": "fast", "max_tokens": 100, "messages": [{"role": "user", "content": "private-words " * 300}]}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def without_a_chain(more=""):
    """Settings for a token whose node is down."""
    names = enumerate(("address", "till", "staking", "pool", "dollar"), 1)
    made_up = "".join(f'{name} = "0x{str(digit) * 40}"\n' for digit, name in names)
    return f'[token]\n{made_up}first_block = 0\nrpc = "http://127.0.0.1:{free_port()}"\n{more}'


class Postgres:
    """It listens on a socket in its own folder, and nowhere else."""

    def __init__(self):
        self._programs = os.path.dirname(
            max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=shutil.which("initdb") or "")
        ) or pytest.skip("needs PostgreSQL")
        self.folder = tempfile.mkdtemp(prefix="talos-pg-")
        self._how = {"cwd": self.folder, "env": {}, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if os.geteuid() == 0:  # It refuses to run as root.
            shutil.chown(self.folder, "nobody")
            self._how["user"] = "nobody"
        words = ["-U", "talos", "-A", "trust", "-E", "UTF8", "--no-sync", "data"]
        subprocess.run([f"{self._programs}/initdb", *words], check=True, **self._how)
        self.start()

    def start(self):
        words = ["-D", "data", "-k", self.folder, "-h", "", "-F"]
        self._process = subprocess.Popen([f"{self._programs}/postgres", *words], **self._how)
        eventually(lambda: subprocess.run([f"{self._programs}/pg_isready", "-qh", self.folder]).returncode == 0, 60)

    def stop(self):
        self._process.send_signal(signal.SIGINT)
        self._process.wait()

    def new_database(self):
        import psycopg

        with psycopg.connect(host=self.folder, user="talos", dbname="postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {(name := f'test_{os.urandom(6).hex()}')}")
        return f"postgresql://talos@/{name}?host={self.folder}"


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    yield server
    server.stop()
    shutil.rmtree(server.folder)


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.peer)])
def database_url(request):
    return request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else ""


@pytest.fixture
def cloud(user, database_url):
    with contextlib.closing(Cloud(user, database_url)) as made:
        yield made


class Replica:
    def __init__(self, cloud, port=0):
        self._boxed = bool(cloud.prefix)
        self._log = cloud.user.folder / f"replica-{len(cloud.replicas)}.log"
        with self._log.open("w") as log:
            command = [*cloud.prefix, TALOS_CLOUD, "serve", "--data", cloud.data, "--port", str(port)]
            self.process = subprocess.Popen(command, env=cloud.env, stdin=subprocess.DEVNULL, stderr=log)
        eventually(lambda: self.process.poll() is not None or '"listening"' in self._log.read_text(), 60)
        assert self.process.poll() is None, self._log.read_text()
        self.url = self.events("listening")[0]["address"]

    def events(self, *names):
        lines = [json.loads(line) for line in self._log.read_text().split("\n")[:-1]]
        return [line for line in lines if not names or line["event"] in names]

    def kill(self):
        if self.process.poll() is None:  # In a box, the server is the child of what was started.
            with open(f"/proc/{self.process.pid}/task/{self.process.pid}/children") as children:
                os.kill(int(children.read() or self.process.pid) if self._boxed else self.process.pid, signal.SIGKILL)
        self.process.wait()


class Cloud:
    """When it closes, the books must balance and the server must have met no bug."""

    def __init__(self, user, database_url):
        from talos._home.folder import Home
        from talos_cloud._core.database import Database
        from talos_cloud._core.migrations import migrate

        self.user, self.data, self.replicas, self.prefix = user, user.folder / "cloud", [], []
        self.data.mkdir()
        self.env = user.env | ({"DATABASE_URL": database_url} if database_url else {})
        self.database = Database(Home(str(self.data)), database_url)
        self._clients, self.balances = [], True
        migrate(self.database)
        self.configure()

    def configure(self, text="", top="", **pool):
        """Each model is a stand-in, alone or with more lines for its table."""
        no_download = "" if "price_list" in top else 'price_list = ""'
        tables = [f"margin = 0.05\n{no_download}\n{top}\n{text}"]
        for name, value in pool.items():
            server, more = value if isinstance(value, tuple) else (value, PRICE)
            kind, base = getattr(server, "kind", "openai-compatible"), getattr(server, "base", "/v1")
            address = f'kind = "{kind}"\nbase_url = "{self.user.keep(server).url}{base}"'
            tables.append(f"[pool.{name}]\n{address}\n{more}\n" + 'model = "m"' * ("model =" not in more))
        (self.data / "cloud.toml").write_text("\n".join(tables))

    def start(self, text=None, top="", port=0, **pool):
        if text is not None or top or pool:
            self.configure(text or "", top, **pool)
        self.replicas.append(Replica(self, port))
        return self.replicas[-1]

    @property
    def url(self):
        return self.replicas[-1].url

    def command(self, *words):
        how = {"env": self.env, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return self.user.finish(subprocess.Popen([TALOS_CLOUD, *words, "--data", self.data], **how))

    def do(self, work, *arguments):
        with self.database.transaction() as db:
            return work(db, *arguments)

    def sql(self, statement):
        return self.do(lambda db: result.all() if (result := db.exec_driver_sql(statement)).returns_rows else None)

    def add(self, email="a@example.com", credit="5", *words):
        """As `talos-cloud account add` does, without the time that it takes to start."""
        return Person(self, email, self.account("add", email, "--credit", credit, *words))

    def account(self, *words):
        from talos_cloud._cli import account
        from talos_cloud._core.config import Config

        options = account._parse([*words, "--data", str(self.data)])
        return self.do(account._ACTIONS[options.action], Config(str(self.data)), options)

    def client(self, **how):
        import httpx

        self._clients.append(httpx.Client(trust_env=False, timeout=60, **how))
        return self._clients[-1]

    def audit(self):
        from talos_cloud._books.audit import audit

        with self.database.transaction("snapshot") as db:
            return audit(db)

    def close(self):
        for client in self._clients:
            client.close()
        for replica in self.replicas:
            replica.kill()
        problems = self.audit().problems if self.balances else []
        self.database.close()
        assert not problems
        assert not [event for replica in self.replicas for event in replica.events("bug")]


class Person:
    def __init__(self, cloud, email, key):
        self.cloud, self.email, self.key = cloud, email, key
        self._http = cloud.client(headers={"authorization": f"Bearer {key}"})
        self._browser = None

    @property
    def id(self):
        return self.cloud.sql(f"SELECT id FROM accounts WHERE email = '{self.email}'")[0][0]

    def get(self, path):
        return self._http.get(self.cloud.url + path)

    def post(self, path, value=None, **how):
        return self._http.post(self.cloud.url + path, json=value, **how)

    def chat(self, **changes):
        return self.post("/v1/chat/completions", HELLO | changes)

    def stream(self, url=None, **changes):
        url = f"{url or self.cloud.url}/v1/chat/completions"
        return self._http.stream("POST", url, json=HELLO | {"stream": True} | changes)

    def openai(self):
        import openai

        client = openai.DefaultHttpxClient(trust_env=False)
        return openai.OpenAI(api_key=self.key, base_url=f"{self.cloud.url}/v1", max_retries=0, http_client=client)

    @property
    def credit(self):
        return Decimal(self.get("/v1/credit").json()["usd"])

    @property
    def held(self):
        return Decimal(self.get("/v1/credit").json()["held_usd"])

    @property
    def charges(self):
        return self.get("/v1/charges").json()["data"]

    @property
    def browser(self):
        if self._browser is None:
            self._browser = Browser(self.cloud)
            assert self._browser.http.post(self.cloud.account("link", self.email)).status_code == 303
        return self._browser

    def uses(self, user, more="", top=""):
        """Makes this the agent's account."""
        user.put(user.data / "keys.json", json.dumps({"talos": self.key}))
        user.settings(f'model = "talos/fast"\n{top}\n[gateways.talos]\nbase_url = "{self.cloud.url}/v1"\n{more}')


class Browser:
    def __init__(self, cloud):
        self.cloud, self.http = cloud, cloud.client()

    def get(self, path="/"):
        return self.http.get(self.cloud.url + path)

    @property
    def token(self):
        return re.search(r'name="token" value="(\w+)"', self.get().text)[1]

    def submit(self, path, **fields):
        return self.http.post(self.cloud.url + path, data={"token": self.token} | fields)


def held_back(go, first, rest):
    """A reply that stops half way until it is told to go on."""
    from support.server import Raw

    def pieces():
        yield from first
        assert go.wait(90)
        yield from rest

    return lambda request: Raw(pieces())


def stripe_signature(body, secret, at=None):
    import hmac

    at = at or int(time.time())
    return f"t={at},v1={hmac.new(secret.encode(), b'%d.%s' % (at, body), 'sha256').hexdigest()}"


class Emulator:
    """One service of the npm package `emulate`."""

    def __init__(self, user, service, seed):
        folder = os.environ.get("TALOS_TEST_EMULATE") or pytest.skip("needs the npm package emulate")
        self.url, self.failures = f"http://127.0.0.1:{(port := free_port())}", []
        options = {"service": service, "port": port, "baseUrl": self.url, "seed": {service: seed}}
        script = f"await (await import('{folder}/dist/api.js')).createEmulator({json.dumps(options)}); console.log()"
        words = [shutil.which("node"), "--input-type=module", "-e", script]
        self._process = subprocess.Popen(words, env=user.env, cwd=user.folder, stdout=subprocess.PIPE)
        assert self._process.stdout.readline()
        user.keep(self)

    def close(self):
        self._process.kill()
        self._process.communicate()
