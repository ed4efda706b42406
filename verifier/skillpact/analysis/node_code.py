"""The traits of a JavaScript or TypeScript file."""

import re
import time
from collections.abc import Iterator
from functools import cache

import tree_sitter_typescript
from tree_sitter import Language, Node, Parser

from skillpact.analysis.commands import note_command
from skillpact.analysis.shell_code import note_script
from skillpact.analysis.traits import HOLE, Import, Traits, first_sentence

_BUILT_IN = re.compile(
    r"(node|bun|https?|npm|jsr):.*|(assert|async_hooks|buffer|child_process|cluster|console|crypto"
    r"|dgram|dns|events|fs|http2?|https|module|net|os|path|perf_hooks|process|querystring|readline"
    r"|stream|string_decoder|timers|tls|tty|url|util|v8|vm|worker_threads|zlib|bun)(/.*)?"
)
_READS = re.compile(r"(readFile|copyFile|cp)(Sync)?|createReadStream")
_WRITES = re.compile(
    r"(writeFile|appendFile|copyFile|cp|mkdir|rm|rmdir|unlink|rename|symlink)(Sync)?"
    r"|createWriteStream|toFile"
)
_REQUESTS = re.compile(r"fetch|WebSocket|https?\.(get|request)|(axios|got|ky)(\.\w+)?")
_STARTS = re.compile(r"(spawn|execFile|execa)(Sync)?")
_SHELL_STARTS = re.compile(r"((child_process|childProcess|cp)\.)?exec(Sync)?")
_PARSERS = {"commander", "yargs", "meow", "cac"}
_ENDINGS = ("", ".js", ".mjs", ".cjs", ".ts", "/index.js", "/index.ts")
_MAX_SECONDS = 2
_MAX_STEPS = 6
_CHUNK = 4096


def survey_node(text: str) -> Traits:
    source, deadline = text.encode(), time.thread_time() + _MAX_SECONDS

    def chunk(offset: int, _: object) -> bytes:
        return source[offset : offset + _CHUNK] if time.thread_time() < deadline else b""

    traits = _Survey(Parser(_language()).parse(chunk).root_node, source).run()
    comment = re.match(r"(?:#!.*\n)?\s*(?://|/\*+)[\s*]*([^\W\d].*)", text)
    traits.summary = first_sentence(comment[1].removesuffix("*/")) if comment else ""
    traits.has_help = "--help" in text or any(each.module in _PARSERS for each in traits.imports)
    if text.startswith("#!") or re.search(r"process\.argv|require\.main|import\.meta\.main", text):
        traits.is_program = True
    elif re.search(r"(?m)^\s*export |\bexports\b|\b(document|window)\.", text):
        traits.is_program = False
    return traits


@cache
def _language() -> Language:
    return Language(tree_sitter_typescript.language_typescript())


class _Survey:
    def __init__(self, root: Node, source: bytes) -> None:
        self._source, self._traits = source, Traits()
        self._nodes = list(_walk(root))
        self._values: dict[str, Node] = {}

    def run(self) -> Traits:
        for node in self._nodes:
            if node.type == "variable_declarator" and (value := node.child_by_field_name("value")):
                self._values.setdefault(self._code(node.child_by_field_name("name")), value)
        for name, value in self._values.items():
            self._traits.note_constant(name, self._text(value), _line(value))
        for node in self._nodes:
            if node.type in ("call_expression", "new_expression"):
                self._note_call(node)
            elif node.type in ("import_statement", "export_statement"):
                if not self._code(node).startswith("import type"):
                    self._note_import(self._text(node.child_by_field_name("source")), _line(node))
            elif self._code(node.child_by_field_name("object")) == "process.env":
                self._traits.note_variable(self._code(node.child_by_field_name("property")))
        return self._traits.conclude()

    def _note_import(self, name: str, line: int) -> None:
        if name.startswith("."):
            stem = name.removesuffix(".js")
            self._traits.includes.update(stem + ending for ending in _ENDINGS)
        elif not _BUILT_IN.fullmatch(name) and (found := re.match(r"(@[\w.-]+/)?\w[\w.-]*", name)):
            self._traits.note_import(Import("npm", found[0]), line)

    def _note_call(self, call: Node) -> None:
        traits, line = self._traits, _line(call)
        name, arguments = self._callee(call), _arguments(call)
        method, first = name.rpartition(".")[2], self._text(arguments[0]) if arguments else HOLE
        if name in ("require", "import"):
            self._note_import(first, line)
        elif _REQUESTS.fullmatch(name):
            traits.reach(first, line)
        elif _STARTS.fullmatch(method):
            rest = [each for array in arguments[1:2] for each in array.named_children]
            note_command(traits, [first, *map(self._text, rest)], line)
        elif _SHELL_STARTS.fullmatch(name):
            note_script(traits, first, line)
        elif method in ("tool", "registerTool") and self._uses("@modelcontextprotocol/"):
            traits.mcp_tools[first] = self._text(arguments[1]).strip(HOLE) if arguments[1:] else ""
        elif method == "command" and self._uses(*_PARSERS):
            traits.subcommands[first.partition(" ")[0]] = ""
        if _READS.fullmatch(method) and "__dirname" not in first:
            traits.read(line)
        if _WRITES.fullmatch(method):
            traits.write(line)

    def _uses(self, *libraries: str) -> bool:
        return any(each.module.startswith(libraries) for each in self._traits.imports)

    def _callee(self, call: Node) -> str:
        callee = call.child_by_field_name("function") or call.child_by_field_name("constructor")
        return self._code(callee)

    def _code(self, node: Node | None) -> str:
        """Of a long expression, only the end can be a name."""
        span = (max(node.start_byte, node.end_byte - 1000), node.end_byte) if node else (0, 0)
        return self._source[slice(*span)].decode(errors="replace")

    def _text(self, node: Node | None, steps: int = _MAX_STEPS) -> str:
        """The string that an expression gives, as far as that can be told."""
        if node is None or not steps:
            return HOLE
        code = self._code(node)
        if node.type == "string_fragment" or code == "__dirname":
            return code
        if code == "process.execPath":
            return "node"
        parts, glue = self._parts(node, code)
        return glue.join(self._text(part, steps - 1) for part in parts[:8])[:1000] or HOLE

    def _parts(self, node: Node, code: str) -> tuple[list[Node], str]:
        if node.type == "identifier":
            return [self._values[code]] if code in self._values else [], ""
        if node.type == "binary_expression":
            is_sum = self._code(node.child_by_field_name("operator")) == "+"
            return node.named_children[0 if is_sum else -1 :], ""
        if node.type in ("call_expression", "new_expression"):
            joins = re.fullmatch(r"(path\.)?(join|resolve)|URL", self._callee(node))
            return _arguments(node) if joins else [], "/"
        is_text = node.type in ("string", "template_string", "template_substitution")
        return node.named_children if is_text else [], ""


def _walk(root: Node) -> Iterator[Node]:
    pending = [root]
    while pending:
        yield (node := pending.pop())
        pending += reversed(node.named_children)


def _arguments(call: Node) -> list[Node]:
    arguments = call.child_by_field_name("arguments")
    return arguments.named_children if arguments else []


def _line(node: Node) -> int:
    return node.start_point[0] + 1
