"""Indexes a JavaScript or TypeScript file: its scopes, its imports and its calls."""

import re
import time
from functools import cache
from typing import Any

import tree_sitter
import tree_sitter_typescript

from skillpact.analysis.marks import HOLE
from skillpact.analysis.syntax import (
    Each,
    Either,
    Expression,
    Function,
    Imported,
    Invocation,
    Items,
    Join,
    Member,
    Module,
    Name,
    Node,
    Parameter,
    Scope,
    Table,
)
from skillpact.analysis.traits import Import, Traits
from skillpact.support.wording import word_set

_BUILT_IN = re.compile(
    r"(node|bun):.*|(assert|async_hooks|buffer|child_process|cluster|console|crypto"
    r"|dgram|dns|events|fs|http2?|https|module|net|os|path|perf_hooks|process|querystring|readline"
    r"|stream|string_decoder|timers|tls|tty|url|util|v8|vm|worker_threads|zlib|bun)(/.*)?"
)
_PACKAGE = re.compile(r"(?:npm:|jsr:)?((@[\w.-]+/)?\w[\w.-]*)")
_ENDINGS = ("", ".js", ".mjs", ".cjs", ".ts", ".tsx", "/index.js", "/index.ts")
_FUNCTIONS = word_set(
    "function_declaration generator_function_declaration function_expression arrow_function"
    " method_definition"
)
_WRAPPERS = word_set(
    "parenthesized_expression await_expression as_expression satisfies_expression spread_element"
    " non_null_expression template_substitution"
)
_LEAVES = word_set(
    "identifier property_identifier string number comment type_annotation interface_declaration"
    " type_alias_declaration regex"
)
_ESCAPES = {"n": "\n", "t": "\t"}
_MAX_SECONDS = 2
_CHUNK = 4096


@cache
def _language(has_markup: bool) -> tree_sitter.Language:
    grammar = tree_sitter_typescript
    return tree_sitter.Language(
        grammar.language_tsx() if has_markup else grammar.language_typescript()
    )


class NodeModule(Module):
    """What does not parse is left out, and `has_error` tells of it."""

    def __init__(self, traits: Traits, text: str) -> None:
        super().__init__(traits)
        self._source = source = text.encode(errors="replace")
        deadline = time.thread_time() + _MAX_SECONDS

        def chunk(offset: int, _: object) -> bytes:
            return source[offset : offset + _CHUNK] if time.thread_time() < deadline else b""

        language = _language(traits.path.endswith((".jsx", ".tsx")))
        root = tree_sitter.Parser(language).parse(chunk).root_node
        if time.thread_time() >= deadline:
            raise ValueError(f"it takes over {_MAX_SECONDS} s to parse")
        self.has_error = root.has_error
        self._functions: dict[int, Function] = {}
        pending = [(root, self.top)]
        for node, outer in pending:
            kind = node.type
            if kind not in _LEAVES:
                visit = NodeModule._visit_function if kind in _FUNCTIONS else _VISITS.get(kind)
                scope = (visit and visit(self, node, outer)) or outer
                pending += [(child, scope) for child in node.named_children]

    def line_of(self, node: Any) -> int:
        return int(node.start_point[0]) + 1

    def lower(self, node: Any, scope: Scope) -> Expression:  # noqa: C901
        def low(field: str) -> Expression:
            return self.lower(node.child_by_field_name(field), scope)

        match kind := node and node.type:
            case "identifier" | "shorthand_property_identifier":
                return Name(self._code(node), scope)
            case "string_fragment" | "number" | "true" | "false" | "property_identifier":
                return self._code(node)
            case "escape_sequence":
                return _ESCAPES.get(self._code(node)[1:], self._code(node)[1:])
            case "string" | "template_string":
                parts = [self.lower(each, scope) for each in node.named_children]
                texts = [part for part in parts if isinstance(part, str)]
                return "".join(texts) if len(texts) == len(parts) else Join(parts)
            case "member_expression" if self._code(node).startswith("import.meta."):
                return Name(self._code(node), scope)
            case "member_expression" | "subscript_expression":
                return Member(low("object"), low("property" if kind[0] == "m" else "index"))
            case "call_expression" | "new_expression":
                return self._lower_call(node, scope)
            case "binary_expression":
                operator = self._code(node.child_by_field_name("operator"))
                sides = [low("left"), low("right")] if operator in ("+", "||", "??") else [HOLE]
                return Join(sides) if operator == "+" else Either(sides, has_fallback=True)
            case "ternary_expression":
                return Either([low("consequence"), low("alternative")])
            case "array":
                items = [each for each in node.named_children if each.type != "comment"]
                if all(each.type != "spread_element" for each in items):
                    return Items([Node(each, scope) for each in items])
                parts = [
                    Node(i, scope) if i.type == "spread_element" else Items([Node(i, scope)])
                    for i in items
                ]
                return Join(parts)
            case "object":
                return Table(
                    dict(filter(None, (self._pair(e, scope) for e in node.named_children)))
                )
            case "null" | "undefined":
                return Either([], has_fallback=True)
        if kind in _WRAPPERS and node.named_children:
            return self.lower(node.named_children[0], scope)
        return self._functions.get(node.id, HOLE) if node else HOLE

    def _lower_call(self, node: Any, scope: Scope) -> Expression:
        callee = node.child_by_field_name("function") or node.child_by_field_name("constructor")
        listed = node.child_by_field_name("arguments")
        given = (
            [listed]
            if listed and listed.type == "template_string"
            else listed and listed.named_children
        )
        arguments = [Node(each, scope) for each in given or () if each.type != "comment"]
        if self._code(callee) in ("require", "import") and arguments:
            name = arguments[0].lowered()
            return self._imported(name, node) if isinstance(name, str) else HOLE
        return Invocation(self.lower(callee, scope), arguments)

    def _pair(self, node: Any, scope: Scope) -> tuple[str, Expression] | None:
        if node.type == "shorthand_property_identifier":
            return self._code(node), Node(node, scope)
        key, value = node.child_by_field_name("key"), node.child_by_field_name("value")
        return (self._code(key).strip("\"'"), Node(value, scope)) if key and value else None

    def _code(self, node: Any) -> str:
        """Of a long expression, only the start."""
        span = (
            slice(node.start_byte, min(node.end_byte, node.start_byte + 4000)) if node else slice(0)
        )
        return self._source[span].decode(errors="replace")

    def _bind(self, target: Any, value: Expression, scope: Scope) -> None:
        kind, field = target.type, target.child_by_field_name
        if kind in ("identifier", "shorthand_property_identifier_pattern"):
            scope.bind(self._code(target), value)
        elif kind == "member_expression":
            self.attributes.setdefault(self._code(field("property")), []).append(value)
        elif kind in ("assignment_pattern", "object_assignment_pattern"):
            self._bind(field("left"), Either([value, Node(field("right"), scope)], True), scope)
        elif kind in ("object_pattern", "array_pattern"):
            for index, part in enumerate(target.named_children):
                named = part.child_by_field_name("key") or part.child_by_field_name("left") or part
                key = self._code(named) if kind == "object_pattern" else str(index)
                inner = part.child_by_field_name("value") or part
                self.aliases[self._code(inner)] = key
                self._bind(inner, Member(value, key), scope)
                if isinstance(value, Node) and self._code(value.node) == "process.env":
                    self.traits.note_variable(key, self.line_of(part))

    def _visit_declaration(self, node: Any, scope: Scope) -> None:
        target, value = node.child_by_field_name("name"), node.child_by_field_name("value")
        if node.type == "public_field_definition" and value:
            self.attributes.setdefault(self._code(target), []).append(Node(value, scope))
        elif value and value.type not in ("null", "undefined"):
            self._bind(target, Node(value, scope), scope)
            if value.type in ("call_expression", "identifier", "member_expression"):
                self.aliases.setdefault(self._code(target), "")
        elif target.type == "identifier":
            scope.names.setdefault(self._code(target), [])

    def _visit_assignment(self, node: Any, scope: Scope) -> None:
        target, value = (
            node.child_by_field_name("left"),
            Node(node.child_by_field_name("right"), scope),
        )
        self._bind(target, value, scope.owner_of(self._code(target)) or scope)

    def _visit_loop(self, node: Any, scope: Scope) -> None:
        collection = Node(node.child_by_field_name("right"), scope)
        self._bind(node.child_by_field_name("left"), Each(collection), scope)

    def _visit_return(self, node: Any, scope: Scope) -> None:
        values = (each for each in node.named_children if each.type not in ("null", "undefined"))
        scope.returns += [Node(each, scope) for each in values][:1]

    def _visit_function(self, node: Any, outer: Scope) -> Scope:
        field, scope, above = node.child_by_field_name, Scope(self, outer), node.parent
        name = self._code(field("name") or above.child_by_field_name("name"))
        if is_constructor := (name, node.type) == ("constructor", "method_definition"):
            name = self._code(above.parent and above.parent.child_by_field_name("name"))
        self._functions[node.id] = function = Function(name, scope)
        if node.type == "method_definition" and not is_constructor:
            self.attributes.setdefault(name, []).append(function)
        elif field("name"):
            outer.bind(name, function)
        listed = field("parameters").named_children if field("parameters") else [field("parameter")]
        for position, each in enumerate(each for each in listed if each and each.type != "comment"):
            target, default = (
                each.child_by_field_name("pattern") or each,
                each.child_by_field_name("value"),
            )
            is_rest = target.type == "rest_pattern"
            parameter = Parameter(function, position, "", default and Node(default, outer), is_rest)
            self._bind(target.named_children[0] if is_rest else target, parameter, scope)
        if (body := field("body")) and body.type != "statement_block":
            scope.returns.append(Node(body, scope))
        return scope

    def _visit_call(self, node: Any, scope: Scope) -> None:
        callee = node.child_by_field_name("function") or node.child_by_field_name("constructor")
        name = self._code(callee and (callee.child_by_field_name("property") or callee))
        if name in ("require", "import"):
            self._lower_call(node, scope)
        self.calls.setdefault(name, []).append(Node(node, scope))

    def _visit_member(self, node: Any, scope: Scope) -> None:
        owner = node.child_by_field_name("object")
        if self._source.endswith(b".env", 0, owner.end_byte):
            is_set = node.parent.type == "assignment_expression" and node.parent.children[0] == node
            self.lookups += [] if is_set else [Node(node, scope)]

    def _visit_import(self, node: Any, scope: Scope) -> None:
        source = node.child_by_field_name("source")
        if not source or self._code(node).startswith("import type"):
            return
        module = self._imported(self._code(source)[1:-1], node)
        pending = list(node.named_children)
        for part in pending:
            if part.type in ("import_specifier", "export_specifier"):
                name = self._code(part.child_by_field_name("name"))
                local = self._code(part.child_by_field_name("alias")) or name
                self.aliases[local] = name
                scope.bind(local, Member(module, name))
            elif part.type == "identifier":
                self.aliases[self._code(part)] = module.name
                scope.bind(self._code(part), module)
            else:
                pending += part.named_children

    def _imported(self, name: str, node: Any) -> Imported:
        line, paths = self.line_of(node), tuple[str, ...]()
        if name.startswith("."):
            paths = tuple(name.removesuffix(".js") + ending for ending in _ENDINGS)
            self.traits.includes.update(paths)
        elif re.match(r"https?:", name):
            self.traits.opaque("it runs code that it downloads", line)
            self.traits.reach(name, line)
        elif not _BUILT_IN.fullmatch(name) and (found := _PACKAGE.match(name)):
            self.traits.note_import(Import("npm", found[1]), line)
        return Imported(
            name.removeprefix("node:").replace("/promises", ".promises"), paths, self.traits.path
        )


_VISITS: dict[str, Any] = {
    **dict.fromkeys(
        ("variable_declarator", "public_field_definition"), NodeModule._visit_declaration
    ),
    **dict.fromkeys(("call_expression", "new_expression"), NodeModule._visit_call),
    **dict.fromkeys(("member_expression", "subscript_expression"), NodeModule._visit_member),
    **dict.fromkeys(("import_statement", "export_statement"), NodeModule._visit_import),
    "assignment_expression": NodeModule._visit_assignment,
    "for_in_statement": NodeModule._visit_loop,
    "return_statement": NodeModule._visit_return,
}
