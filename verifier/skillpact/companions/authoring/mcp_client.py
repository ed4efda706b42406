"""Asks an MCP server for its tools, with the server in the sandbox and the official SDK outside."""

import os
import threading
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing, suppress
from typing import Any, BinaryIO

import anyio
from mcp import Client, MCPError
from mcp.server.stdio import stdio_server
from pydantic import ValidationError

from skillpact.environment.skill_environment import SkillEnvironment
from skillpact.sandbox.command import Cancelled, Command
from skillpact.support.wording import clip

MAX_TOOLS = 10_000
MAX_BYTES = 16 * 2**20


class Unanswered(Exception):
    """The server gave no list of tools."""


def served_tools(environment: SkillEnvironment, command: Command) -> list[dict[str, Any]]:
    """Starts the server, lists its tools as they are on the wire, and stops it."""
    (requests, to_server), (from_server, replies) = os.pipe(), os.pipe()
    done = threading.Event()
    with (
        open(to_server, "w", encoding="utf-8") as writer,
        open(from_server, encoding="utf-8", errors="replace") as reader,
        ThreadPoolExecutor(1) as pool,
    ):
        command = command._replace(stdin=requests, cancel=done, max_stdout_bytes=MAX_BYTES)
        ending = pool.submit(_serve, environment, command, open(replies, "wb"))  # noqa: SIM115
        try:
            return anyio.run(_list_tools, reader, writer, done)
        except* (MCPError, ValidationError, OSError, RuntimeError, Unanswered) as errors:
            done.set()
            reader.close()
            reason = ending.result() or f"it answered: {_first(errors)}"
        finally:
            done.set()
            os.close(requests)
    raise Unanswered(reason)  # inside `except*`, early releases of 3.11 would wrap it in a group


def _serve(environment: SkillEnvironment, command: Command, replies: BinaryIO) -> str | None:
    """Returns how the server ended, if it did so by itself."""

    def relay(chunk: bytes) -> None:
        with suppress(BrokenPipeError):
            replies.write(chunk)
            replies.flush()

    with (
        suppress(Cancelled, BrokenPipeError),
        replies,
        closing(environment.launch(command._replace(on_stdout=relay))) as outcome,
    ):
        said = " ".join(outcome.stderr.tail(400).strip().splitlines()[-2:])
        ended = outcome.failure or f"it ended with the exit code {outcome.exit_code}"
        return f"{ended}: {said}" if said else ended
    return None


async def _list_tools(reader: Any, writer: Any, done: threading.Event) -> list[dict[str, Any]]:
    @asynccontextmanager
    async def transport() -> AsyncIterator[Any]:
        # Lines of JSON-RPC look the same from both ends, so the server's transport fits.
        async with stdio_server(anyio.wrap_file(reader), anyio.wrap_file(writer)) as streams:
            try:
                yield streams
            finally:
                done.set()

    tools: list[dict[str, Any]] = []
    async with Client(transport(), mode="legacy") as client:
        cursor = None
        for _ in range(MAX_TOOLS):
            page = await client.list_tools(cursor=cursor)
            tools += [tool.model_dump(by_alias=True, exclude_none=True) for tool in page.tools]
            if not (cursor := page.next_cursor):
                return tools
        raise Unanswered(f"over {MAX_TOOLS:,} pages of tools")


def _first(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return clip(" ".join(str(error).split()), 300)
