"""Stand-ins for Hugging Face and GitHub's releases, and small GGUF files to put on them."""

import hashlib
import io
import struct
import tarfile
import threading
from urllib.parse import quote, unquote

from support.server import Exchange, Server

COMMIT = "c0ffee" + "0" * 34
TOOLS = "{% for tool in tools %}{{ tool }}{% endfor %}"


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def gguf(template=TOOLS, window=32768, weights=300_000, **more):
    def text(value):
        return struct.pack("<Q", len(value.encode())) + value.encode()

    def entry(value):
        if isinstance(value, list):
            return struct.pack("<IIQ", 9, 8, len(value)) + b"".join(map(text, value))
        return struct.pack("<I", 8) + text(value) if isinstance(value, str) else struct.pack("<II", 4, value)

    shape = {"context_length": window, "block_count": 2, "embedding_length": 64, "attention.head_count": 4, **more}
    header = {"general.architecture": "llama", **{f"llama.{key}": value for key, value in shape.items()}}
    header |= {"tokenizer.ggml.tokens": ["word"] * 5000, "tokenizer.chat_template": template}
    entries = b"".join(text(key) + entry(value) for key, value in header.items())
    return struct.pack("<4sIQQ", b"GGUF", 3, 0, len(header)) + entries + hashlib.shake_128().digest(weights)


class _WithHead(Exchange):
    do_HEAD = Exchange.do_GET


class Storage(Server):
    """The other host that downloads are redirected to. Like a signed S3 address, it refuses a second credential."""

    def __init__(self):
        self.blobs, self.ranges, self.honours_ranges = {}, [], True
        self.cuts = []  # For each coming download, the bytes after which it stalls until `flowing`, then drops.
        self.flowing = threading.Event()
        self.flowing.set()
        super().__init__()

    def link(self, data):
        self.blobs.setdefault(sha256(data), data)
        return f"{self.url}/{sha256(data)}"

    def serve(self, exchange):
        if "authorization" in exchange.headers:
            self.failures.append("a token reached the storage host")
            return exchange.answer(400, b"Only one auth mechanism allowed")
        data, wanted = self.blobs[exchange.path.rpartition("/")[2]], exchange.headers.get("range")
        self.ranges.append(wanted)
        status, headers = 200, {}
        if wanted and self.honours_ranges:
            if (start := int(wanted.removeprefix("bytes=").removesuffix("-"))) >= len(data):
                return exchange.answer(416, b"")
            status, headers, data = 206, {"content-range": f"bytes {start}-{len(data) - 1}/{len(data)}"}, data[start:]
        if not self.cuts:
            return exchange.answer(status, data, headers)
        exchange.answer(status, data[: self.cuts.pop(0)], {**headers, "content-length": len(data)})
        exchange.close_connection = True
        return self.flowing.wait(30)


class Hub(Server):
    def __init__(self, storage, files, repository="acme/Tiny-GGUF"):
        self.storage, self.files, self.repository = storage, files, repository
        self.gate, self.lists_hashes, self.claimed_size, self.paths = None, True, None, []
        super().__init__()
        self.RequestHandlerClass = _WithHead

    def serve(self, exchange):
        self.paths.append(exchange.path)
        path, _, query = exchange.path.partition("?")
        if path in (f"/api/models/{self.repository}/revision/{revision}" for revision in ("main", COMMIT)):
            siblings = [{"rfilename": name} for name in self.files]
            for sibling, data in zip(siblings, self.files.values(), strict=True):
                if query == "blobs=true" and self.lists_hashes:
                    sibling["lfs"] = {"sha256": sha256(data), "size": self.claimed_size or len(data)}
            return exchange.answer(200, {"sha": COMMIT, "siblings": siblings})
        name = unquote(path).removeprefix(f"/{self.repository}/resolve/{COMMIT}/")
        if name not in self.files or quote(name) not in path:
            return exchange.answer(401, {"error": "Invalid username or password."})
        if self.gate and exchange.headers.get("authorization") != f"Bearer {self.gate}":
            return exchange.answer(401, b"", {"x-error-code": "GatedRepo"})
        data = self.files[name]
        facts = {"x-repo-commit": COMMIT, "x-linked-size": len(data), "x-linked-etag": f'"{sha256(data)}"'}
        return exchange.answer(302, b"", {"location": self.storage.link(data), **facts})


class Releases(Server):
    """As on GitHub, the latest release has no programs and only names the build that does."""

    def __init__(self, storage, members):
        """A member is the bytes of a program, or the target of a link."""
        self.storage, self.asked, packed = storage, 0, io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz") as tar:
            for name, content in members.items():
                member = tarfile.TarInfo(name)
                if isinstance(content, str):
                    member.type, member.linkname = tarfile.SYMTYPE, content
                    tar.addfile(member)
                else:
                    member.size, member.mode = len(content), 0o755
                    tar.addfile(member, io.BytesIO(content))
        self.archive = packed.getvalue()
        self.digest = f"sha256:{sha256(self.archive)}"
        super().__init__()

    def serve(self, exchange):
        self.asked += 1
        if "user-agent" not in exchange.headers or "authorization" in exchange.headers:
            return exchange.answer(403, {"message": "Forbidden"})
        builds = "macos-arm64 macos-x64 ubuntu-arm64 ubuntu-vulkan-arm64 ubuntu-vulkan-x64 ubuntu-x64".split()
        files = {
            "/latest": {"nightly-tag.txt": b"b10621\n"},
            "/tags/b10621": {f"llama-b10621-bin-{build}.tar.gz": self.archive for build in builds},
        }.get(exchange.path)
        if files is None:
            return exchange.answer(404, {"message": "Not Found"})
        assets = [
            {"name": name, "size": len(data), "digest": self.digest, "browser_download_url": self.storage.link(data)}
            for name, data in files.items()
        ]
        return exchange.answer(200, {"assets": assets})
