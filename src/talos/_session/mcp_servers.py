"""Tries MCP servers outside any session, signs in and out, and removes them."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import NoReturn

from talos._base import android
from talos._base.errors import TalosError, UsageError
from talos._base.words import count, shorten, suggestion
from talos._extend.mcp import config, roster
from talos._extend.mcp.entry import Entry, read_entry
from talos._extend.mcp.offers import offers_of
from talos._extend.mcp.server import Server
from talos._extend.mcp.shapes import ServerError, Surroundings
from talos._gateways.gateways import Gateways
from talos._home.folder import Home
from talos._home.masking import Mask
from talos._home.plugins import active
from talos._home.settings import Settings
from talos._machine.programs import Programs
from talos._protocol.messages import Json
from talos._tools.guards import command_environment


async def rows(home: Home, tried: bool = True) -> tuple[list[Json], str]:
    """A row for each server, and what is wrong with mcp.json."""
    async with _servers(home) as (servers, problem):
        await asyncio.gather(*map(_try, servers.values() if tried else ()))
        return [roster.row(server, offers_of(server, _no_pictures)) for server in servers.values()], problem


async def login(home: Home, name: str, show: Callable[[str, str], Awaitable[None]]) -> str:
    """`show` gets the page's address, and a loopback one that leads there."""
    async with _servers(home) as found:
        server, entry = _remote(name, *found)
        await _try(server)  # Its refusal says which permissions it wants.
        from talos._extend.mcp.sdk.signing_in import sign_in

        await sign_in(entry, server.around, show)
        try:
            tools = (await server.ready()).listing.tools
        except ServerError as error:
            raise TalosError(f"Signed in, but: {server.sentence(error)}") from None
        return f"Signed in to {name}, which has {count(len(tools), 'tool')}."


async def logout(home: Home, name: str) -> str:
    revoked = await _sign_out(home, name, shared_too=True)
    kept = " The tokens are deleted here, but the server did not confirm that it revoked them." * (not revoked)
    return f"You are not signed in to {name}." if revoked is None else f"Signed out of {name}.{kept}"


async def remove(home: Home, name: str) -> None:
    """Signs out too, unless another entry has its address."""
    if name not in (entries := config.configured(home)):
        raise UsageError(f"{home.file(config.FILE)} has no server {shorten(name)}.{suggestion(name, list(entries))}")
    if os.path.isdir(home.file(config.SIGN_INS)):
        with contextlib.suppress(UsageError):
            await _sign_out(home, name, shared_too=False)
    config.remove_server(home, name)


async def _sign_out(home: Home, name: str, shared_too: bool) -> bool | None:
    async with _servers(home) as (servers, problem):
        server, entry = _remote(name, servers, problem)
        addresses = [one.raw.get("url") for one in servers.values() if one is not server and isinstance(one.raw, dict)]
        from talos._extend.mcp.sdk.signing_in import sign_out

        return await sign_out(entry, server.around) if shared_too or entry.url not in addresses else None


@contextlib.asynccontextmanager
async def _servers(home: Home) -> AsyncIterator[tuple[dict[str, Server], str]]:
    gateways, mask, cwd = Gateways(home, Settings.load(home)), Mask(), os.getcwd()
    mask.secrets = gateways.secrets
    programs = Programs(command_environment(gateways))
    servers, problem = roster.gather(Surroundings(home, cwd, cwd, mask, lambda: programs), active(home)[0])
    try:
        yield servers, problem
    finally:
        await asyncio.gather(*(server.close() for server in servers.values()))
        programs.close()


async def _try(server: Server) -> None:
    server.wanted.set()
    server.start()
    await server.settled.wait()


def _remote(name: str, servers: dict[str, Server], problem: str) -> tuple[Server, Entry]:
    android.require("MCP", "mcp")
    if name not in servers:
        raise UsageError(problem or f"There is no MCP server {shorten(name)}.{suggestion(name, list(servers))}")
    try:
        entry = read_entry(servers[name].raw, servers[name].around.root, os.environ)
    except UsageError as error:
        raise UsageError(servers[name].sentence(f"cannot be used: {error}.")) from None
    if entry.type == "stdio":
        raise UsageError(
            f"The MCP server {name} is a program and has no sign-in. Give it keys with `env` in its entry."
        )
    return servers[name], entry


def _no_pictures(data: bytes) -> NoReturn:
    raise AssertionError("Listing calls no tool.")
