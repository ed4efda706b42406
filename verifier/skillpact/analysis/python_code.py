"""Indexes a Python file: its scopes, its imports and its calls."""

import ast
import re
import warnings
from functools import cache
from typing import Any

from skillpact.analysis.marks import ARGUMENT, HOLE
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

_LEAVES = {ast.Name, ast.Constant, str, int, type(None)}
_PLAIN_FIELDS = ("ctx", "op", "ops", "attr", "names", "type_comment")
_Definition = ast.FunctionDef | ast.AsyncFunctionDef


class PythonModule(Module):
    """Raises SyntaxError, or ValueError or RecursionError, for a text that Python would not run."""

    def __init__(self, traits: Traits, text: str) -> None:
        super().__init__(traits)
        with warnings.catch_warnings(action="ignore"):
            self.tree = ast.parse(text)
        self.definitions: list[_Definition] = []
        self._classes: dict[ast.AST, str] = {}  # for each method
        self._optional: set[ast.AST] = set()  # imports whose failure is handled
        scopes: list[tuple[Any, Scope]] = [(self.tree, self.top)]
        for start, scope in scopes:
            nodes = [start]
            for node in nodes:
                kind: Any = type(node)
                if (
                    node is not start
                    and (visit := _VISITS.get(kind))
                    and (inner := visit(self, node, scope))
                ):
                    scopes.append((node, inner))
                    continue
                for field in _fields_of(kind):
                    value = getattr(node, field)
                    if type(value) is list:
                        nodes += [each for each in value if type(each) not in _LEAVES]
                    elif type(value) not in _LEAVES:
                        nodes.append(value)

    def line_of(self, node: Any) -> int:
        return int(node.lineno)

    def lower(self, node: Any, scope: Scope) -> Expression:  # noqa: C901
        def low(inner: ast.expr) -> Expression:
            return self.lower(inner, scope)

        match node:
            case ast.Constant(value=value):
                text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
                return Either([], True) if value is None else text
            case ast.Name(id=name):
                return Name(name, scope)
            case ast.Subscript(
                value=ast.Attribute(value=path, attr="parents"), slice=ast.Constant(value=int(up))
            ):
                return Join([low(path), "/.." * (min(up, 20) + 1)])
            case ast.Subscript(value=owner, slice=ast.Slice()):
                return low(owner)
            case ast.Attribute(value=owner, attr=key) | ast.Subscript(value=owner, slice=key):
                return Member(low(owner), key if isinstance(key, str) else low(key))
            case ast.Call(func=callee, args=arguments, keywords=keywords):
                named = {each.arg: low(each.value) for each in keywords if each.arg}
                return Invocation(low(callee), [*map(low, arguments)], named)
            case ast.JoinedStr(values=parts):
                return Join([*map(low, parts)])
            case ast.BinOp():
                return _operation(node.op, low(node.left), low(node.right))
            case ast.BoolOp(values=options):
                return Either([*map(low, options)], has_fallback=True)
            case ast.IfExp(body=one, orelse=other):
                return Either([low(one), low(other)])
            case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
                if not any(isinstance(item, ast.Starred) for item in items):
                    return Items([Node(item, scope) for item in items])
                return Join(
                    [low(i) if isinstance(i, ast.Starred) else Items([low(i)]) for i in items]
                )
            case ast.Dict(keys=keys, values=values):
                pairs = zip(keys, values, strict=True)
                return Table(
                    {str(k.value): Node(v, scope) for k, v in pairs if isinstance(k, ast.Constant)}
                )
            case ast.FormattedValue() | ast.Await() | ast.Starred() | ast.NamedExpr():
                return low(node.value)
        return HOLE

    def _bind(self, target: ast.expr, value: Expression, scope: Scope) -> None:
        if isinstance(target, ast.Name):
            scope.bind(target.id, value)
        elif isinstance(target, ast.Attribute):
            self.attributes.setdefault(target.attr, []).append(value)
        elif isinstance(target, ast.Tuple | ast.List):
            for index, inner in enumerate(target.elts):
                self._bind(inner, Member(value, str(index)), scope)

    def _visit_assignment(
        self, node: ast.Assign | ast.AnnAssign | ast.NamedExpr, scope: Scope
    ) -> None:
        value = node.value
        if value is None or (isinstance(value, ast.Constant) and value.value is None):
            return
        for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
            self._bind(target, Node(value, scope), scope)
            if isinstance(target, ast.Name) and isinstance(value, ast.Name | ast.Attribute):
                self.aliases[target.id] = getattr(value, "attr", None) or getattr(value, "id", "")
            if node in self._classes and isinstance(target, ast.Name):
                self.attributes.setdefault(target.id, []).append(Node(value, scope))

    def _visit_loop(self, node: ast.For | ast.AsyncFor | ast.comprehension, scope: Scope) -> None:
        self._bind(node.target, Each(Node(node.iter, scope)), scope)

    def _visit_with(self, node: ast.withitem, scope: Scope) -> None:
        if node.optional_vars:
            self._bind(node.optional_vars, Node(node.context_expr, scope), scope)

    def _visit_return(self, node: ast.Return, scope: Scope) -> None:
        if node.value and not (isinstance(node.value, ast.Constant) and node.value.value is None):
            scope.returns.append(Node(node.value, scope))

    def _visit_class(self, node: ast.ClassDef, scope: Scope) -> None:
        self._classes |= dict.fromkeys(node.body, node.name)

    def _visit_function(self, node: _Definition, outer: Scope) -> Scope:
        self.definitions.append(node)
        scope, owner = Scope(self, outer), self._classes.get(node)
        function = Function(owner if owner and node.name == "__init__" else node.name, scope)
        called = (getattr(each, "func", each) for each in node.decorator_list)
        decorators = {getattr(each, "attr", None) or getattr(each, "id", "") for each in called}
        if owner and node.name != "__init__":
            is_value = any(name.endswith("property") for name in decorators)
            member = Invocation(function, []) if is_value else function
            self.attributes.setdefault(node.name, []).append(member)
        else:
            outer.bind(function.name, function)
        listed = node.args
        positional = [*listed.posonlyargs, *listed.args]
        defaults = [*[None] * (len(positional) - len(listed.defaults)), *listed.defaults]
        first = -1 if owner and "staticmethod" not in decorators else 0
        rows = [(first + n, *pair) for n, pair in enumerate(zip(positional, defaults, strict=True))]
        rows += [(-1, *pair) for pair in zip(listed.kwonlyargs, listed.kw_defaults, strict=True)]
        is_command = not decorators.isdisjoint(("command", "tool"))
        for position, each, default in rows:
            is_none = default is None or getattr(default, "value", "") is None
            usual = None if is_none else Node(default, outer)
            scope.bind(
                each.arg, ARGUMENT if is_command else Parameter(function, position, each.arg, usual)
            )
        if listed.vararg:
            rest = Parameter(function, first + len(positional), "", takes_rest=True)
            scope.bind(listed.vararg.arg, rest)
        return scope

    def _visit_call(self, node: ast.Call, scope: Scope) -> None:
        name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
        self.calls.setdefault(name, []).append(Node(node, scope))
        if name == "add_argument":
            flags = (each.value for each in node.args if isinstance(each, ast.Constant))
            key = max(map(str, flags), key=len, default="").lstrip("-").replace("-", "_")
            for each in node.keywords:
                if each.arg == "default" and getattr(each.value, "value", True):
                    self.attributes.setdefault(key, []).append(Node(each.value, scope))

    def _visit_subscript(self, node: ast.Subscript, scope: Scope) -> None:
        owner = getattr(node.value, "attr", None) or getattr(node.value, "id", "")
        if owner == "environ" and isinstance(node.ctx, ast.Load):
            self.lookups.append(Node(node, scope))

    def _visit_try(self, node: ast.Try, scope: Scope) -> None:
        if not any(map(_gives_up, node.handlers)):
            self._optional.update(node.body)

    def _visit_import(self, node: ast.Import | ast.ImportFrom, scope: Scope) -> None:
        level = getattr(node, "level", 0)
        for alias in node.names:
            if isinstance(node, ast.Import):
                whole, top = alias.name, alias.name.partition(".")[0]
                self._imported(whole, 0)
                scope.bind(alias.asname or top, self._imported(whole if alias.asname else top, 0))
            else:
                whole = f"{node.module}.{alias.name}" if node.module else alias.name
                own_file = self._imported(whole, level)
                member = (
                    Member(self._imported(node.module, level), alias.name)
                    if node.module
                    else own_file
                )
                scope.bind(
                    alias.asname or alias.name, Either([own_file._replace(name=""), member], True)
                )
                self.aliases[alias.asname or alias.name] = alias.name
            if not level:
                self.traits.note_import(Import("pypi", whole, node in self._optional), node.lineno)

    def _imported(self, name: str, level: int) -> Imported:
        stem = "../" * (level - 1) + name.replace(".", "/")
        paths = (f"{stem}.py", f"{stem}/__init__.py")
        self.traits.includes.update(paths)
        return Imported(name, paths, self.traits.path)


_VISITS: dict[type, Any] = {
    **dict.fromkeys((ast.Assign, ast.AnnAssign, ast.NamedExpr), PythonModule._visit_assignment),
    **dict.fromkeys((ast.For, ast.AsyncFor, ast.comprehension), PythonModule._visit_loop),
    **dict.fromkeys((ast.FunctionDef, ast.AsyncFunctionDef), PythonModule._visit_function),
    **dict.fromkeys((ast.Import, ast.ImportFrom), PythonModule._visit_import),
    ast.withitem: PythonModule._visit_with,
    ast.Return: PythonModule._visit_return,
    ast.ClassDef: PythonModule._visit_class,
    ast.Call: PythonModule._visit_call,
    ast.Subscript: PythonModule._visit_subscript,
    ast.Try: PythonModule._visit_try,
}


@cache
def _fields_of(kind: type[ast.AST]) -> list[str]:
    """Those that may hold a call."""
    return [] if kind is ast.MatchSingleton else [f for f in kind._fields if f not in _PLAIN_FIELDS]


def _operation(operator: ast.operator, left: Expression, right: Expression) -> Expression:
    if isinstance(operator, ast.Mod):
        return re.sub(r"%(\(\w+\))?[a-z]", HOLE, left) if isinstance(left, str) else HOLE
    if isinstance(operator, ast.Add | ast.Div):
        return Join([left, "/" if isinstance(operator, ast.Div) else "", right])
    return HOLE


def _gives_up(handler: ast.ExceptHandler) -> bool:
    return any(
        isinstance(node, ast.Raise)
        or "exit" in (getattr(node, "attr", ""), getattr(node, "id", ""))
        for node in ast.walk(handler)
    )
