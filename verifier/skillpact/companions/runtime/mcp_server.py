"""Serves the tools over stdio, through the official SDK."""

import asyncio
import json
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from skillpact import __version__
from skillpact.companions.runtime.errors import SkillError
from skillpact.companions.runtime.executor import Executor
from skillpact.companions.runtime.tools import Tool

MAX_CALLS = 32  # at a time; others wait


def serve(executor: Executor) -> None:
    """Until the client closes stdin."""
    ended: Future[None] = Future()

    def run() -> None:
        try:
            with ThreadPoolExecutor(MAX_CALLS) as pool:
                asyncio.run(_Server(executor, pool).run())
            ended.set_result(None)
        except Exception as error:
            ended.set_exception(error)

    # Nothing interrupts the SDK's read of stdin, so a signal must not have to wait for it.
    threading.Thread(target=run, daemon=True).start()
    ended.result()


class _Server:
    def __init__(self, executor: Executor, pool: ThreadPoolExecutor) -> None:
        self._executor, self._pool = executor, pool
        self._tools = {tool.name: tool for tool in executor.registry.tools}

    async def run(self) -> None:
        server: Server[Any] = Server(
            "skillpact", version=__version__, on_list_tools=self._list, on_call_tool=self._call
        )
        async with stdio_server() as (reader, writer):
            await server.run(reader, writer, server.create_initialization_options())

    async def _list(self, *_: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(map(_described, self._tools.values())))

    async def _call(self, _: Any, request: types.CallToolRequestParams) -> types.CallToolResult:
        cancel = threading.Event()
        call = asyncio.wrap_future(self._pool.submit(self._answer, request, cancel))
        try:
            return await asyncio.shield(call)  # one that has not started is still to be logged
        finally:
            cancel.set()

    def _answer(
        self, request: types.CallToolRequestParams, cancel: threading.Event
    ) -> types.CallToolResult:
        try:
            value = self._executor.execute(
                request.name, request.arguments or {}, cancel=cancel
            ).value
        except SkillError as error:
            text = str(error).encode(errors="replace").decode()
            return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        is_structured = _object_schema(self._executor.registry.get(request.name)) is not None
        return types.CallToolResult(
            content=[types.TextContent(text=text)],
            structured_content=value if is_structured else None,
        )


def _described(tool: Tool) -> types.Tool:
    return types.Tool(
        name=tool.name,
        title=tool.title,
        description=tool.description,
        input_schema=tool.input_schema,
        output_schema=_object_schema(tool),
        annotations=types.ToolAnnotations.model_validate(tool.annotations),
    )


def _object_schema(tool: Tool) -> dict[str, Any] | None:
    """Before 2026, the protocol's structured results are objects only."""
    schema = tool.output_schema
    return schema if schema and schema.get("type") == "object" else None
