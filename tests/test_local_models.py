"""Pulling, listing and serving the models on this computer."""

import json
import os
import pty
import shutil
import signal
import ssl
import subprocess
import sys
import time
from pathlib import Path

import pytest
import urllib3
from support import fake_llama
from support.hub import COMMIT, Hub, Releases, Storage, gguf, sha256
from support.small_model import small_model
from support.user import eventually, is_open

from talos._gateways.local.gguf import Facts
from talos._gateways.local.hardware import Hardware
from talos._gateways.local.library import installed
from talos._gateways.local.suggestions import best
from talos._home.folder import Home

MODEL, LINK, NAME = gguf(), "acme/Tiny-GGUF:Q4_K_M", "tiny-q4_k_m"
FAKE = f"#!{sys.executable}\n{Path(fake_llama.__file__).read_text()}".encode()
RELEASE = {
    "llama-b10621/llama-server": FAKE,
    "llama-b10621/libllama.so.0": b"x",
    "llama-b10621/libllama.so": "libllama.so.0",
}
GB = 1 << 30


def python(user, code, *words, **how):
    how = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **how}
    return subprocess.Popen([sys.executable, "-c", code, *words], cwd=user.cwd, env=user.env, **how)


def start_models(user, *words, **how):
    """Starts `talos models WORDS`."""
    return user.start("models", *words, **how)


def models(user, *words):
    return user.finish(start_models(user, *words))


def kept(user):
    return sorted(path.name for path in user.data.glob("models/*"))


def refused(ran, *words):
    line = ran.err.splitlines()[-1]
    assert ran.status in (1, 2), ran
    assert all(word in line for word in ("talos: ", *words)), ran


def drop(user, name, data=MODEL):
    (user.data / "models").mkdir(exist_ok=True)
    (user.data / "models" / name).write_bytes(data)


def add_program(user, name, content):
    (user.programs / name).write_bytes(content)
    (user.programs / name).chmod(0o755)


@pytest.fixture(autouse=True)
def storage(user):
    """Also keeps every test away from the real sites, and from a llama-server of this machine."""
    server = user.keep(Storage())
    user.env |= {"PATH": str(user.programs), "HF_ENDPOINT": server.url, "TALOS_LLAMA_RELEASES": server.url}
    return server


@pytest.fixture
def hub(user, storage):
    files = {
        "README.md": b"#",
        "mmproj-Q4_K_M.gguf": b"eyes",
        "Tiny-Q4_K_M.gguf": MODEL,
        "Tiny-Q8_0.gguf": gguf(weights=9),
    }
    server = user.keep(Hub(storage, files))
    user.env["HF_ENDPOINT"] = server.url
    return server


def publish(user, storage, members=RELEASE):
    server = user.keep(Releases(storage, members))
    user.env["TALOS_LLAMA_RELEASES"] = server.url
    return server


# Choosing


@pytest.mark.parametrize(
    ("machine", "name"),
    [
        (Hardware(2 * GB), None),
        (Hardware(8 * GB), "qwen3.5-4b"),
        (Hardware(16 * GB), "qwen3.5-4b"),
        (Hardware(16 * GB, unified=True), "qwen3.5-9b"),
        (Hardware(16 * GB, 8 * GB), "gpt-oss-20b"),
        (Hardware(64 * GB), "qwen3.6-35b-a3b"),
    ],
)
def test_the_best_suggestion_follows_memory_and_gpu(machine, name):
    assert getattr(best(machine), "name", None) == name


def test_the_window_is_the_trained_one_capped_by_memory():
    facts = Facts(262_144, 32_768, True)
    assert Hardware(64 * GB).window(3 * GB, facts) == 262_144
    assert 32_768 < Hardware(8 * GB).window(3 * GB, facts) < 65_536
    assert 65_536 < Hardware(64 * GB, 8 * GB).window(3 * GB, facts) < 150_000, "it stays inside the GPU"
    assert Hardware(2 * GB).window(3 * GB, facts) == 4096


def test_without_an_argument_it_lists_what_fits(user):
    add_program(user, "nvidia-smi", b"#!/bin/sh\necho 24576\necho 24576\n")
    ran = models(user, "pull")
    assert ran.out.splitlines()[1].split()[0] == "qwen3.6-35b-a3b"
    assert ran.out.count("best here") == 1
    assert "`talos models pull qwen3.6-35b-a3b`" in ran.out


def test_dropped_files_count_if_they_can_be_served(user):
    drop(user, "Mine.gguf")
    drop(user, "chat.gguf", gguf("You have no tools. {{ messages }}", window=2048))
    for name, data in {"empty": b"", "cut": MODEL[:999], "page": b"<html>" * 9, "half-00001-of-00002": MODEL}.items():
        drop(user, f"{name}.gguf", data)
    home = Home(str(user.data))
    for _ in ("read", "remembered"):
        found = [(model.name, model.window, model.calls_tools) for model in installed(home)]
        assert found == [("Mine", 32768, True), ("chat", 2048, False)]
    drop(user, "chat.gguf")
    assert installed(home)[1].calls_tools


# Pulling


@pytest.mark.parametrize(
    "link",
    [
        "acme/Tiny-GGUF",
        "hf.co/acme/Tiny-GGUF:q4_k_m",
        "acme/Tiny-GGUF/Tiny-Q4_K_M.gguf",
        "https://huggingface.co/acme/Tiny-GGUF/blob/main/Tiny-Q4_K_M.gguf",
        f"https://huggingface.co/acme/Tiny-GGUF/resolve/{COMMIT}/Tiny-Q4_K_M.gguf?download=true",
    ],
)
def test_a_link_is_pulled_at_its_commit(user, hub, link):
    ran = models(user, "pull", link)
    assert (ran.status, f"--model local/{NAME}" in ran.out) == (0, True), ran
    assert (user.data / f"models/{NAME}.gguf").read_bytes() == MODEL
    assert json.loads((user.data / f"models/{NAME}.origin.json").read_text())["commit"] == COMMIT
    assert ("100%" in ran.err, "\r" in ran.err, "--fetch-server" in ran.err) == (True, False, True)


def test_a_suggestion_is_kept_under_its_name_and_can_be_removed(user, hub):
    hub.repository = "unsloth/Qwen3.5-4B-GGUF"
    assert "--model local/qwen3.5-4b`" in models(user, "pull", "qwen3.5-4b").out
    refused(models(user, "remove", "../config"), "Choose from qwen3.5-4b")
    assert (models(user, "remove", "local/qwen3.5-4b").status, kept(user)) == (0, [])


@pytest.mark.parametrize(
    ("link", "words"),
    [
        ("qwen3.5-4", "Did you mean qwen3.5-4b?"),
        ("ftp://127.0.0.1/a/b.gguf", "neither"),
        ("acme/Other", "Check the link"),
        ("acme/Tiny-GGUF:Q2_K", "Tiny-Q8_0.gguf"),
        ("acme/Tiny-GGUF/mmproj-Q4_K_M.gguf", "not a GGUF language model"),
    ],
)
def test_what_cannot_be_pulled_is_refused(user, hub, link, words):
    refused(models(user, "pull", link), words)
    assert kept(user) == []


@pytest.mark.parametrize("served", [MODEL[:-1] + b"?", MODEL + b"more"], ids=["changed", "longer"])
def test_a_wrong_hash_leaves_nothing_behind(user, hub, storage, served):
    storage.blobs[sha256(MODEL)] = served
    refused(models(user, "pull", LINK), "SHA-256")
    assert kept(user) == []


def test_a_split_model_comes_whole_or_not_at_all(user, hub, storage):
    hub.files = {"Q8/Big-Q8_0-00001-of-00002.gguf": MODEL, "Q8/Big-Q8_0-00002-of-00002.gguf": b"second"}
    storage.blobs[sha256(b"second")] = b"SECOND"
    refused(models(user, "pull", "acme/Tiny-GGUF:Q8_0"), "SHA-256")
    assert kept(user) == []
    storage.blobs.clear()
    assert models(user, "pull", "acme/Tiny-GGUF/Q8/Big-Q8_0-00002-of-00002.gguf").status == 0
    assert [(model.name, model.bytes) for model in installed(Home(str(user.data)))] == [("big-q8_0", len(MODEL) + 6)]
    assert (models(user, "remove", "big-q8_0").status, kept(user)) == (0, [])


@pytest.mark.parametrize("honours_ranges", [True, False])
def test_a_dropped_connection_is_resumed(user, hub, storage, honours_ranges):
    storage.cuts, storage.honours_ranges = [100_000], honours_ranges
    assert models(user, "pull", LINK).status == 0
    assert storage.ranges == [None, "bytes=100000-"]


def test_a_second_pull_waits_and_takes_over_from_an_interrupted_one(user, hub, storage):
    storage.cuts = [100_000]
    storage.flowing.clear()
    first = start_models(user, "pull", LINK)
    eventually(lambda: any(path.stat().st_size for path in user.data.glob("models/*.part")))
    second = start_models(user, "pull", LINK)
    assert b"Waiting for another download" in second.stderr.readline()
    assert installed(Home(str(user.data))) == []
    first.send_signal(signal.SIGINT)
    assert (user.finish(first).status, user.finish(second).status) == (130, 0)
    assert storage.ranges[1].startswith("bytes=")
    assert "already here" in models(user, "pull", LINK).err
    assert len(storage.ranges) == 2


def test_another_model_of_the_same_name_is_not_overwritten(user, hub):
    drop(user, f"{NAME}.gguf", mine := gguf(window=4096))
    refused(models(user, "pull", LINK), "--name")
    assert "local/other`" in models(user, "pull", LINK, "--name", "other").out
    assert (user.data / f"models/{NAME}.gguf").read_bytes() == mine


def test_too_little_disk_is_found_before_the_download(user, hub, storage):
    hub.claimed_size = 10**18
    refused(models(user, "pull", LINK), "Make room")
    assert storage.ranges == []


def test_the_token_opens_a_gated_model_and_stays_with_the_hub(user, hub):
    hub.gate = "hf_made_up"
    refused(models(user, "pull", LINK), "gated", "HF_TOKEN")
    user.env["HF_TOKEN"] = hub.gate
    assert models(user, "pull", LINK).status == 0


def test_a_mirror_may_give_the_hash_only_with_the_download(user, hub):
    hub.lists_hashes = False
    assert models(user, "pull", LINK).status == 0


def test_the_proxy_is_used(user, hub):
    def relay(exchange):
        exchange.path = exchange.path.removeprefix("http://hub.invalid")
        Hub.serve(hub, exchange)

    hub.serve = relay
    user.env |= {"HF_ENDPOINT": "http://hub.invalid", "HTTP_PROXY": hub.url}
    assert models(user, "pull", LINK).status == 0


def test_a_private_authority_is_trusted_only_when_named(user, hub, storage):
    key, certificate = user.folder / "key.pem", user.folder / "certificate.pem"
    words = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1".split()
    openssl = shutil.which("openssl") or pytest.skip("needs openssl")
    subprocess.run([openssl, *words, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)

    def secure(server):
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.url = server.url.replace("http", "https")

    secure(hub)
    user.env["HF_ENDPOINT"] = hub.url
    refused(models(user, "pull", LINK), "SSL_CERT_FILE")
    user.env["SSL_CERT_FILE"] = str(certificate)
    refused(models(user, "pull", LINK), "without encryption")
    secure(storage)
    assert models(user, "pull", LINK).status == 0


# Fetching llama-server


def test_the_server_is_fetched_only_when_asked_for_and_then_serves(user, hub, storage):
    releases = publish(user, storage)
    assert (models(user, "pull", LINK).status, releases.asked) == (0, 0)
    assert models(user, "pull", "--fetch-server").status == 0
    assert (user.data / "local/llama.cpp/libllama.so").read_bytes() == b"x"
    assert (models(user, "pull", "--fetch-server").status, releases.asked) == (0, 2)
    assert ask(Client(user, NAME).enter()).status == 200


@pytest.mark.parametrize(("answer", "fetched"), [(b"\n", True), (b"n\n", False), (b"\x04", False)])
def test_at_a_terminal_it_asks(user, hub, storage, answer, fetched):
    publish(user, storage)
    ours, theirs = pty.openpty()
    process, shown = start_models(user, "pull", LINK, stdin=theirs, stderr=theirs), b""
    os.close(theirs)
    while b"[Y/n]" not in shown:
        shown += os.read(ours, 4096)
    os.write(ours, answer)
    process.communicate(timeout=30)
    os.close(ours)
    assert (process.returncode, b"\r100%" in shown, (user.data / "local/llama.cpp").exists()) == (0, True, fetched)


@pytest.mark.parametrize(
    ("members", "digest", "words"),
    [
        (RELEASE, "sha256:" + "0" * 64, "not the published"),
        (RELEASE, None, "No SHA-256"),
        ({**RELEASE, "llama-b10621/out": "../.."}, "right", "Cannot unpack"),
        ({"llama-server": b"#!/bin/sh\necho libgomp.so.1 is missing >&2; exit 127"}, "right", "libgomp"),
    ],
)
def test_a_bad_release_is_not_kept(user, storage, members, digest, words):
    releases = publish(user, storage, members)
    if digest != "right":
        releases.digest = digest
    refused(models(user, "pull", "--fetch-server"), words)
    assert list(user.data.glob("local/llama*")) == []


def test_no_path_in_an_archive_leads_outside(user, storage):
    publish(user, storage, {**RELEASE, "../../escaped": b"x", str(user.folder / "escaped"): b"x"})
    assert models(user, "pull", "--fetch-server").status == 0
    assert list(user.folder.rglob("escaped")) == []


# Serving


class Client:
    """A Talos process. Each line of input makes it enter `serving` or leave it, by turns."""

    CODE = """
import asyncio, json, sys
from talos._base.errors import TalosError
from talos._gateways.local import library, server
from talos._home.folder import Home

async def main(home, name, window, patience):
    model = next(model for model in library.installed(home) if model.name == name)
    while sys.stdin.readline():
        try:
            async with asyncio.timeout(float(patience)), server.serving(home, model, int(window), len) as endpoint:
                print(json.dumps(endpoint._asdict()), flush=True)
                sys.stdin.readline()
            print("{}", flush=True)
        except (TalosError, TimeoutError) as error:
            print(json.dumps({"error": str(error) or "cancelled"}), flush=True)

asyncio.run(main(Home(), *sys.argv[1:]))
"""

    def __init__(self, user, name="tiny", window=4096, patience=100):
        self.user = user
        self.process = python(user, self.CODE, name, str(window), str(patience), stdin=subprocess.PIPE, bufsize=0)

    def send(self):
        self.process.stdin.write(b"\n")

    def receive(self):
        return json.loads(self.process.stdout.readline() or pytest.fail(self.process.stderr.read().decode()))

    def enter(self):
        self.send()
        return self.receive()

    leave = enter

    def exit(self):
        ran = self.user.finish(self.process)
        assert (ran.status, ran.err) == (0, "")


def ask(endpoint, key=None):
    headers = {"Authorization": f"Bearer {key or endpoint['key']}"}
    return urllib3.request("GET", endpoint["base_url"].removesuffix("v1") + "props", headers=headers, retries=False)


def starts(user):
    return [json.loads(line) for line in (user.home / "starts").read_text().splitlines()]


@pytest.fixture
def tiny(user):
    add_program(user, "llama-server", FAKE)
    drop(user, "tiny.gguf")


def test_processes_share_one_private_server_and_the_last_takes_it_along(user, tiny):
    user.env |= {"OPENAI_API_KEY": "made-up", "LLAMA_ARG_TOOLS": "all"}
    clients = [Client(user) for _ in range(3)]
    for client in clients:
        client.send()
    endpoint, *others = [client.receive() for client in clients]
    (start,) = starts(user)
    assert others == [endpoint, endpoint]
    assert endpoint["base_url"].startswith("http://127.0.0.1:")
    assert not {"OPENAI_API_KEY", "LLAMA_ARG_TOOLS"} & set(start["env"])
    assert not user.running(endpoint["key"])
    for client in clients:
        assert (ask(endpoint).status, ask(endpoint, "wrong").status) == (200, 401)
        client.exit()
    assert user.processes() == []


def test_the_server_outlives_talos_and_stops_when_idle(user, tiny):
    user.env |= {"TALOS_WARM": "", "TALOS_LOCAL_IDLE_SECONDS": "3"}
    endpoint = (client := Client(user)).enter()
    client.exit()
    time.sleep(0.5)
    assert ask(endpoint).status == 200
    eventually(lambda: not user.processes())


@pytest.mark.parametrize("warm", ["", "off"])
def test_it_never_stops_during_a_request_but_does_after_a_kill(user, tiny, warm):
    user.env |= {"TALOS_WARM": warm, "TALOS_LOCAL_IDLE_SECONDS": "600" if warm else "0.2"}
    endpoint = (client := Client(user)).enter()
    time.sleep(1)
    assert ask(endpoint).status == 200
    client.process.kill()
    eventually(lambda: not user.processes())


@pytest.mark.parametrize("victim", ["pid", "keeper"])
def test_a_server_that_died_is_restarted(user, tiny, victim):
    first = (client := Client(user)).enter()
    client.leave()
    os.kill(starts(user)[0][victim], signal.SIGKILL)
    # A dying process loses its environment, by which `user.processes` knows it, before its sockets are closed.
    eventually(lambda: not is_open(urllib3.util.parse_url(first["base_url"]).port))
    second = client.enter()
    assert (ask(second).status, second["key"] != first["key"], len(starts(user))) == (200, True, 2)


def test_an_idle_server_makes_room_for_one_that_would_not_fit_beside_it(user, tiny):
    (first := Client(user)).enter()
    first.leave()
    assert ask(Client(user, window=10**10).enter()).status == 200
    assert starts(user)[0]["pid"] not in user.processes()


def test_loading_can_be_cancelled(user, tiny):
    (user.home / "slow").touch()
    client = Client(user, patience=0.5)
    assert client.enter() == {"error": "cancelled"}
    client.exit()
    assert user.processes() == []


def test_a_failed_start_gives_the_cause_in_one_line(user, tiny):
    drop(user, "huge.gguf")
    error = Client(user, "huge").enter()["error"]
    assert ("unable to allocate" in error, "smaller model" in error, "\n" in error) == (True, True, False)
    (user.programs / "llama-server").unlink()
    assert "--fetch-server" in Client(user).enter()["error"]


@pytest.fixture
def real_server(user):
    (user.programs / "llama-server").symlink_to(shutil.which("llama-server") or pytest.skip("needs llama-server"))


@pytest.mark.peer
@pytest.mark.timeout(600)
def test_a_pulled_model_answers_through_the_real_server(user, hub, real_server, request):
    hub.files = {"small.gguf": small_model(request.config.cache.mkdir("models")).read_bytes()}
    assert models(user, "pull", "acme/Tiny-GGUF").status == 0
    (model,) = installed(Home(str(user.data)))
    assert (model.window, model.calls_tools, model.bytes_per_token) == (8192, True, 30 * 3 * 128 * 2)
    endpoint = (client := Client(user, "small")).enter()
    assert ask(endpoint, "wrong").status == 401
    assert ask(endpoint).json()["default_generation_settings"]["n_ctx"] == 4096
    body = {"messages": [{"role": "user", "content": "Hello"}], "max_tokens": 4}
    headers = {"Authorization": f"Bearer {endpoint['key']}"}
    reply = urllib3.request("POST", f"{endpoint['base_url']}/chat/completions", json=body, headers=headers, timeout=300)
    assert reply.json()["choices"][0]["message"]["content"]
    client.exit()
    assert user.processes() == []
    user.patience = 300
    ran = user.run("--max-steps", "1", prompt="Say hello.")  # With no settings, this is the default.
    assert (ran["status"] != "error", ran["usage"]["output"] > 0, ran["spending"].endswith("free, local")) == (
        True,
    ) * 3
    assert user.processes() == []


@pytest.mark.peer
def test_the_real_server_says_why_it_cannot_load(user, real_server):
    def fail_with_a_whole_log():
        """On a busy machine, llama-server can exit before it has written its last lines."""
        error = Client(user).enter()["error"]
        (log,) = user.data.glob("local/servers/*/log")
        return "error loading model" in log.read_text() and error

    drop(user, "tiny.gguf")
    assert "error loading model" in eventually(fail_with_a_whole_log, 60)
