"""Serves the tools over stdio, through the official SDK."""

import asyncio
import json
import re
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from skillpact import __version__
from skillpact.companions.runtime.errors import SkillError, invalid
from skillpact.companions.runtime.executor import Executor
from skillpact.companions.runtime.tools import Tool
from skillpact.companions.runtime.usage import usage_of
from skillpact.skill.contract import Schema, properties_of
from skillpact.support.wording import listing, show

MAX_CALLS = 32  # at a time; others wait

_SIGNAL_SECONDS = 0.5  # a signal that another thread receives does not wake the main one
_KEY = re.compile(r"[a-zA-Z0-9_.-]{1,64}")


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
    while not wait([ended], _SIGNAL_SECONDS).done:
        pass
    ended.result()


class _Server:
    def __init__(self, executor: Executor, pool: ThreadPoolExecutor) -> None:
        self._executor, self._pool = executor, pool
        self._unfit = unfit_tools(executor.registry.tools)
        self._tools = {t.name: t for t in executor.registry.tools if t.name not in self._unfit}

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
            if request.name in self._unfit:
                self._executor.refuse(request.name, invalid(self._unfit[request.name]))
            result = self._executor.execute(request.name, request.arguments or {}, cancel=cancel)
        except SkillError as error:
            texts = [str(error), error.stdout.decode(errors="replace")]
            return types.CallToolResult(content=_as_content(filter(None, texts)), is_error=True)
        value = result.value
        texts = [value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)]
        if result.exit_code:
            texts.append(f"It ended with the exit code {result.exit_code}. {result.stderr}".strip())
        is_structured = _object_schema(self._executor.registry.get(request.name)) is not None
        return types.CallToolResult(
            content=_as_content([*texts, *result.notes]),
            structured_content=value if is_structured else None,
        )


def unfit_tools(tools: Iterable[Tool]) -> dict[str, str]:
    """Those that are not served, and why: one such key makes a model's API refuse every request."""
    keys = {t.name: [k for k in _keys(t.input_schema) if not _KEY.fullmatch(k)] for t in tools}
    return {
        name: f"{name} has the input {listing(map(show, bad))}, which hosts reject. Use up to 64 "
        'letters, digits, "_", "." and "-".'
        for name, bad in keys.items()
        if bad
    }


def _keys(schema: Schema) -> Iterator[str]:
    yield from (properties := properties_of(schema))
    items = [schema["items"]] if "items" in schema else []
    for member in (*properties.values(), *schema.get("oneOf", ()), *items):
        yield from _keys(member)


def _as_content(texts: Iterable[str]) -> list[types.ContentBlock]:
    return [types.TextContent(text=text.encode(errors="replace").decode()) for text in texts]


def _described(tool: Tool) -> types.Tool:
    return types.Tool(
        name=tool.name,
        title=tool.title,
        description="\n\n".join(filter(None, (tool.description, usage_of(tool)))),
        input_schema=tool.input_schema,
        output_schema=_object_schema(tool),
        annotations=types.ToolAnnotations.model_validate(tool.annotations),
    )


def _object_schema(tool: Tool) -> dict[str, Any] | None:
    """Before 2026, the protocol's structured results are objects only."""
    schema = tool.output_schema
    return schema if schema and schema.get("type") == "object" else None
