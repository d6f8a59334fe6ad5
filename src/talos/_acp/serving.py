"""The connection to the editor."""

import os
import stat
import sys
from typing import Any, cast

import acp
from acp.agent.connection import AgentSideConnection
from acp.connection import Connection
from pydantic import ValidationError

from talos._acp.agent import Agent
from talos._acp.pipes import Pipes
from talos._base.errors import TalosError, UsageError
from talos._base.signals import ENDINGS, on_signals
from talos._home.crash import crash_line
from talos._home.folder import Home
from talos._protocol.link import MAX_LINE_BYTES

_INVALID, _FAILED = -32602, -32603


async def serve(home: Home) -> None:
    """Until the editor leaves. Sessions that are at work go on."""
    if not all(stat.S_IFMT(os.fstat(one).st_mode) in (stat.S_IFIFO, stat.S_IFSOCK) for one in (0, 1)):
        raise UsageError("`talos acp` is for an editor to start, with pipes. See docs/editors.md.")
    reader, writer = await acp.stdio_streams(limit=MAX_LINE_BYTES)
    if sys.platform != "win32":  # There the SDK looks it up for each write.
        sys.stdout = sys.stderr  # Nothing but the protocol may reach the editor.

    async def handle(method: str, params: Any, is_notification: bool) -> Any:
        if method == "session/set_model" and isinstance(params, dict):  # From before config options.
            method, params = (
                "session/set_config_option",
                {**params, "configId": "model", "value": params.get("modelId")},
            )
        try:
            return await route(method, params, is_notification)
        except TalosError as error:
            raise acp.RequestError(_INVALID if error.exit_status == 2 else _FAILED, str(error)) from None
        except (acp.RequestError, ValidationError):
            raise
        except Exception as error:
            raise acp.RequestError(_FAILED, crash_line(home, error)) from None

    agent, connection = Agent(home), Connection(handle, Pipes(reader, writer), listening=False)
    _, route = AgentSideConnection.attach(cast(acp.Agent, agent), connection)
    on_signals(reader.feed_eof, *ENDINGS)
    try:
        await connection.main_loop()
    finally:
        await agent.leave()
        await connection.close()
