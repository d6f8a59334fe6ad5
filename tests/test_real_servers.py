"""The real `talos` against real model servers. The model is too small to do a task, so these prove the wire."""

import contextlib
import json
import os
import shutil
import socket
import subprocess

import pytest
import urllib3
from support.server import Raw, Server
from support.small_model import small_model
from support.user import eventually

pytestmark = [pytest.mark.peer, pytest.mark.timeout(600)]


def program(name):
    return shutil.which(name) or pytest.skip(f"needs {name}")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture
def gguf(request):
    return small_model(request.config.cache.mkdir("models"))


@contextlib.contextmanager
def serving(user, words, ready_url, **variables):
    def ready():
        assert process.poll() is None, log.read_text()
        with contextlib.suppress(urllib3.exceptions.HTTPError):
            return urllib3.request("GET", ready_url, retries=False).status == 200

    user.patience = 300  # A real model shares the cores with other tests.
    log = user.folder / "server.log"
    environment = {"HOME": str(user.folder), "PATH": os.defpath, **variables}
    with log.open("w") as output:
        process = subprocess.Popen(words, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        eventually(ready, 120)
        yield
    finally:
        process.terminate()
        process.wait()


@pytest.fixture
def llama_server(user, gguf):
    url = f"http://127.0.0.1:{(port := free_port())}"
    words = [program("llama-server"), "-m", gguf, "--port", str(port), "--jinja", "-c", "8192", "-np", "1", "-t", "1"]
    with serving(user, [*words, "--temp", "0"], f"{url}/health"):
        yield url


def test_a_real_streamed_tool_call_is_decoded_run_and_sent_back(user, llama_server):
    """A relay nudges the model into its call and keeps replies short. The server's bytes come back untouched."""
    streams = []

    def relay(exchange):
        if not exchange.raw:
            return exchange.answer(404, {})
        request = json.loads(exchange.raw) | {"max_tokens": 12}
        if not streams:
            request |= {"tool_choice": "required", "max_tokens": 200}
            request["tools"] = [tool for tool in request["tools"] if tool["function"]["name"] == "read"]
            request["tools"][0]["function"]["parameters"] |= {"properties": {"path": {"enum": ["calc.py"]}}}
            request["messages"].append({"role": "assistant", "content": "<tool_call>"})
        response = urllib3.request(
            "POST", llama_server + exchange.path, json=request, timeout=300, preload_content=False
        )
        streams.append((response.status, request, pieces := list(response.stream())))
        return exchange.stream(Raw(pieces))

    user.settings(f'model = "real/m"\n[gateways.real]\nbase_url = "{user.keep(Server(relay)).url}/v1"')
    ran = user.run("--max-steps", "2", prompt="Read the file calc.py.")
    (first_status, _, pieces), (second_status, second, _) = streams
    assert (first_status, second_status, ran["status"] != "error") == (200, 200, True), ran
    assert b"".join(pieces).count(b'"tool_calls":') > 1, "the call came in several parts"
    call = second["messages"][2]["tool_calls"][0]
    assert (call["function"]["name"], json.loads(call["function"]["arguments"])) == ("read", {"path": "calc.py"})
    assert second["messages"][3] == {
        "role": "tool",
        "tool_call_id": call["id"],
        "content": "1\tdef add(a, b):\n2\t    return a - b",
    }
    assert ran["usage"]["input"] > 1000


def test_llama_server_answers_and_tells_its_window(user, llama_server):
    user.settings(f'model = "real/m"\n[gateways.real]\nkind = "llama.cpp"\nbase_url = "{llama_server}"')
    ran = user.run("--max-steps", "1", "--effort", "off", prompt="Say hello.")
    assert (ran["status"] != "error", ran["usage"]["output"] > 0, ran["spending"].endswith("free, local")) == (
        True,
    ) * 3
    assert "of 8,192 tokens" in user.talos("-p", "/context", "--continue").out


def test_ollama_answers_through_its_own_api_and_refuses_to_truncate(user, gguf):
    url = f"http://127.0.0.1:{free_port()}"
    template = "{{ if .Tools }}{{ end }}{{ range .Messages }}<|im_start|>{{ .Role }}\n"
    template += "{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n"
    with serving(user, [program("ollama"), "serve"], f"{url}/api/version", OLLAMA_HOST=url, OLLAMA_NO_CLOUD="1"):
        for name, text in (("small", template), ("talker", "{{ .Prompt }}")):
            recipe = user.put(
                "../Modelfile", f'FROM {gguf}\nTEMPLATE """{text}"""\nPARAMETER num_predict 12\nPARAMETER temperature 0'
            )
            create = [program("ollama"), "create", name, "-f", recipe]
            subprocess.run(create, env=user.env | {"OLLAMA_HOST": url}, check=True, capture_output=True)
        user.settings(f'model = "real/small"\n[gateways.real]\nbase_url = "{url}/v1"')
        ran = user.run("--max-steps", "1", prompt="Say hello.")
        assert (bool(ran["answer"]), ran["usage"]["input"] > 200, ran["cost_usd"]) == (True, True, 0), ran
        assert "cannot call tools" in user.run("--model", "real/talker")["error"]
        # Digits are a token each here, so this passes our estimate and overflows the real window.
        process = user.start("-p", "1234567890" * 900)
        assert b"Compacted" in process.stderr.readline()
        process.terminate()
