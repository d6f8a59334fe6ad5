"""A stand-in for the llama-server program. It notes each start in HOME, and loads for as long as HOME has `slow`."""

import argparse
import json
import os
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        allowed = self.headers.get("authorization") == f"Bearer {key}"
        self.send_response(503 if (Path.home() / "slow").exists() else 200 if allowed else 401)
        self.end_headers()
        self.wfile.write(json.dumps({"pid": os.getpid()}).encode())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--version", action="version", version="version: 1")
    for flag in "model alias host port api-key-file n-gpu-layers ctx-size parallel cache-ram".split():
        parser.add_argument(f"--{flag}", required=True)
    for flag in ("jinja", "offline"):
        parser.add_argument(f"--{flag}", action="store_true", required=True)
    arguments = parser.parse_args()
    key = Path(arguments.api_key_file).read_text()
    with (Path.home() / "starts").open("a") as starts:
        print(json.dumps({"pid": os.getpid(), "keeper": os.getppid(), "env": dict(os.environ)}), file=starts)
    if "huge" in arguments.model:
        sys.exit("loading\nllama_model_load: error loading model: unable to allocate CPU buffer\nmain: exiting")
    ThreadingHTTPServer((arguments.host, int(arguments.port)), Handler).serve_forever()
