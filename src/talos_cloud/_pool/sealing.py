"""A provider's own parts of a reply, such as signed reasoning, travel with the caller and come back.

They are signed, since a part that a caller made up could reach what is stored under the operator's key.
"""

import base64
from typing import Any

import msgspec

from talos._base import jsonl
from talos._protocol.messages import Json, Reply
from talos_cloud._web.cloud import Cloud, same

_FORMAT = "talos-1"


class Seal:
    def __init__(self, cloud: Cloud, account: str) -> None:
        self._cloud, self._account = cloud, account

    def close(self, reply: Reply, origin: str) -> Json:
        """As one of OpenRouter's `reasoning_details`, which clients know to send back."""
        data = base64.b64encode(jsonl.wire([origin, reply.native])).decode()
        return {
            "type": "reasoning.encrypted",
            "format": _FORMAT,
            "data": f"{self._sign(data, len(reply.calls))}.{data}",
        }

    def open(self, details: list[Json], calls: int) -> tuple[str, Any]:
        """The origin and the parts, or neither."""
        for detail in details[-4:]:
            signature, _, data = str(detail.get("data")).partition(".")
            if detail.get("format") == _FORMAT and same(signature, self._sign(data, calls)):
                origin, native = msgspec.json.decode(base64.b64decode(data))
                return origin, native
        return "", None

    def _sign(self, data: str, calls: int) -> str:
        return self._cloud.sign("reply", self._account, str(calls), data)
