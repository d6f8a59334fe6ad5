"""Measures what talos-cloud's pool adds to the first token. Run it with the Python that has talos-cloud."""

import argparse
import asyncio
import json
import multiprocessing
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import aiohttp
from aiohttp import web

STREAMS, TOKENS, TOKEN_SECONDS, TARGET_MS = 20, 50, 0.02, 10
REQUEST = {"model": "m", "stream": True, "max_tokens": 100, "messages": [{"role": "user", "content": "word " * 2000}]}
PROGRAM = str(Path(sys.executable).with_name("talos-cloud"))


def upstream(listener: socket.socket) -> None:
    async def reply(request: web.Request) -> web.StreamResponse:
        await request.read()
        await (response := web.StreamResponse(headers={"content-type": "text/event-stream"})).prepare(request)
        for _ in range(TOKENS):
            await response.write(b'data: {"choices":[{"index":0,"delta":{"content":"word "}}]}\n\n')
            await asyncio.sleep(TOKEN_SECONDS)
        usage = {"prompt_tokens": 2000, "completion_tokens": TOKENS}
        ending = {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}], "usage": usage}
        await response.write(f"data: {json.dumps(ending)}\n\ndata: [DONE]\n\n".encode())
        return response

    app = web.Application()
    app.router.add_post("/v1/chat/completions", reply)
    web.run_app(app, sock=listener, print=None, access_log=None)


async def first_tokens(url: str, key: str) -> list[float]:
    """Each of the streams is opened again as soon as it ends. Its first opening is not timed."""

    async def keep_open(session: aiohttp.ClientSession, number: int) -> list[float]:
        await asyncio.sleep(number / STREAMS * TOKENS * TOKEN_SECONDS)
        samples = []
        for _ in range(5):
            began = time.perf_counter()
            async with session.post(f"{url}/v1/chat/completions", json=REQUEST) as response:
                first = await response.content.readline()
                samples.append((time.perf_counter() - began) * 1000)
                if b"word" not in first or not (await response.read()).endswith(b"[DONE]\n\n"):
                    sys.exit(f"A stream failed: {first!r}")
        return samples[1:]

    async with aiohttp.ClientSession(headers={"authorization": f"Bearer {key}"}) as session:
        streams = await asyncio.gather(*(keep_open(session, number) for number in range(STREAMS)))
    return [sample for samples in streams for sample in samples]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="exit status: 0 if the target holds, else 1")
    parser.add_argument("--database", default="", metavar="URL", help="an empty PostgreSQL database, instead of SQLite")
    parser.add_argument("--rounds", type=int, default=3, metavar="N")
    options = parser.parse_args()
    listener = socket.create_server(("127.0.0.1", 0))
    direct = f"http://127.0.0.1:{listener.getsockname()[1]}"
    multiprocessing.Process(target=upstream, args=(listener,), daemon=True).start()
    with tempfile.TemporaryDirectory() as data:
        environment = {"HOME": data, "DATABASE_URL": options.database, "TALOS_CLOUD_DATA": data}
        model = f'[pool.m]\nbase_url = "{direct}/v1"\nprice = {{ input = 3, output = 15 }}'
        Path(data, "cloud.toml").write_text(f"margin = 0.05\n{model}\n")
        words = [PROGRAM, "account", "add", f"{os.urandom(4).hex()}@example.com", "--credit", "100"]
        key = subprocess.check_output(words, env=environment, text=True).strip()
        with (log := Path(data, "log")).open("w") as file:
            server = subprocess.Popen([PROGRAM, "serve", "--port", "0"], env=environment, stderr=file)
        try:
            while "\n" not in log.read_text():
                time.sleep(0.1)
            samples: dict[str, list[float]] = {direct: [], json.loads(log.read_text().split("\n")[0])["address"]: []}
            for url in list(samples) * options.rounds:
                samples[url] += asyncio.run(first_tokens(url, key))
        finally:
            server.terminate()
            server.wait()
    plain, pooled = map(statistics.median, samples.values())
    slow = statistics.quantiles(list(samples.values())[1], n=20)[-1]
    print(f"First token: {plain:.1f} ms direct, {pooled:.1f} ms through the pool (95th percentile {slow:.1f} ms).")
    print(f"The pool adds {pooled - plain:.1f} ms. The target is under {TARGET_MS} ms.")
    return int(pooled - plain >= TARGET_MS)


if __name__ == "__main__":
    sys.exit(main())
