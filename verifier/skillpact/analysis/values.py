"""Works out what an expression may be, through constants, modules and the skill's own functions."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from skillpact.analysis.marks import (
    ARGUMENT,
    DECODED,
    DOWNLOADED,
    HOLE,
    ITEM,
    LONGEST_TEXT,
    SKILL_DIR,
    is_known,
    parent_of,
)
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

_MAX_VALUES = 64
_MAX_DEPTH = 60
_MAX_STEPS = 20_000  # for one question
_CONSTANTS = {
    "sys.executable": "python3",
    "process.execPath": "node",
    **dict.fromkeys(("sys.argv", "process.argv", "Bun.argv", "Deno.args"), ARGUMENT),
    **dict.fromkeys(("os.sep", "os.path.sep", "path.sep"), "/"),
}
ENVIRONMENTS = ("os.environ", "process.env", "Bun.env")
_OWN_FILE = (
    "__file__",
    "__filename",
    "import.meta.url",
    "import.meta.filename",
    "import.meta.path",
)
_OWN_FOLDER = ("__dirname", "import.meta.dirname", "import.meta.dir")


class Value(NamedTuple):
    """One thing that an expression may be."""

    text: str = HOLE
    name: str = ""  # of what a library provides, such as `os.path` or `requests.Session()`
    members: Mapping[str, Sequence[Expression]] | None = None
    function: Function | None = None
    site: Node | None = None  # the call of the skill's own function from which it came


UNKNOWN = [Value()]


class Evaluator:
    """Answers for all the modules of one language in a skill."""

    def __init__(
        self,
        modules: Sequence[Module],
        find_module: Callable[[Imported], Module | None],
        call_library: "Callable[[Evaluator, Invocation, Value], Expression | None]",
    ) -> None:
        """`call_library` says what a call of anything but the skill's own functions gives."""
        self._modules, self._find_module, self._call_library = modules, find_module, call_library
        self._remembered: dict[object, list[Value]] = {}
        self._active: set[object] = set()
        self._given: dict[Function, Invocation] = {}  # the calls that are being followed
        self._calls_of: dict[Function, list[tuple[Node, Invocation]]] = {}
        self._depth = self._steps = 0
        self.all_steps = 0

    def ask(self, expression: Expression | None) -> list[Value]:
        """Never empty. What takes too many steps is unknown."""
        self._steps = 0
        return self.values(expression)

    def values(self, expression: Expression | None) -> list[Value]:
        """For use while a question is being answered."""
        if isinstance(expression, str):
            return [Value(expression)]
        self._steps += 1
        self.all_steps += 1
        if expression is None or self._depth > _MAX_DEPTH or self._steps > _MAX_STEPS:
            return UNKNOWN
        self._depth += 1
        try:
            return _distinct(self._evaluate(expression))
        finally:
            self._depth -= 1

    def texts(self, expression: Expression | None) -> list[str]:
        return [value.text for value in self.values(expression)]

    def _evaluate(self, expression: Expression) -> Iterable[Value]:  # noqa: C901
        match expression:
            case Node():
                return self.values(expression.lowered())
            case Name():
                return self._variable(expression)
            case Join(parts):
                return self._joined(parts)
            case Either(options, has_fallback):
                found = [value for option in options for value in self.values(option)]
                return [each for each in found if each[:4] != UNKNOWN[0][:4] or not has_fallback]
            case Items(items):
                members = {str(index): [item] for index, item in enumerate(items)}
                joined = self._joined([part for item in items[:40] for part in (ITEM, item)])
                return [value._replace(members=members) for value in joined]
            case Table(members):
                return [Value(members={key: [member] for key, member in members.items()})]
            case Member(owner, key):
                keys = self.texts(key)
                return (v for o in self.values(owner) for k in keys for v in self._member(o, k))
            case Each(collection):
                return (v for each in self.values(collection) for v in self._elements(each))
            case Invocation():
                return self._result(expression)
            case Imported(name):
                module = self._find_module(expression)
                return [Value(members=module.top.names) if module else Value(name=name)]
            case Parameter():
                return self._parameter(expression)
            case Function():
                return [Value(function=expression)]
        return UNKNOWN

    def _all(self, expressions: Sequence[Expression], owner: Scope | None = None) -> list[Value]:
        """Of a variable or an attribute. It is remembered, unless it is a followed call's own."""
        key, given = id(expressions), self._given
        is_of_call = any(function.scope is owner for function in given)
        if not is_of_call and key in self._remembered:
            return self._remembered[key]
        if key in self._active:
            return [Value(_ITSELF)]
        self._active.add(key)
        self._given = given if is_of_call else {}
        try:
            values = (value for each in expressions for value in self.values(each))
            found = _distinct(value for value in values if not value.text.startswith(_ITSELF))
        finally:
            self._active.remove(key)
            self._given = given
        if not is_of_call:
            self._remembered[key] = found
        return found

    def _variable(self, variable: Name) -> list[Value]:
        if owner := variable.scope.owner_of(variable.name):
            return self._all(owner.names[variable.name], owner)
        own = f"{SKILL_DIR}/{variable.scope.module.traits.path}"
        if variable.name in (*_OWN_FILE, *_OWN_FOLDER):
            return [Value(own if variable.name in _OWN_FILE else parent_of(own))]
        return [Value(name=variable.name)]

    def _joined(self, parts: Sequence[Expression]) -> list[Value]:
        joined = [Value("")]
        for part in parts:
            values = self.values(part)
            if len(values) > 1 and len(joined) * len(values) > _MAX_VALUES:
                values = UNKNOWN
            joined = [
                Value((start.text + end.text)[:LONGEST_TEXT], site=start.site or end.site)
                for start in joined
                for end in values
            ]
        return joined

    def _member(self, owner: Value, key: str) -> list[Value]:
        if owner.members is not None and (key in owner.members or not is_known(key)):
            keys = [key] if key in owner.members else list(owner.members)[:_MAX_VALUES]
            inner = (v for each in keys for e in owner.members[each] for v in self.values(e))
            return [value._replace(site=value.site or owner.site) for value in inner]
        name = f"{owner.name}.{key}" if owner.name else ""
        if name in _CONSTANTS:
            return [Value(_CONSTANTS[name])]
        if owner.name in ENVIRONMENTS and not key.islower():
            return self.values(self._call_library(self, Invocation(key, [key]), Value(name="env")))
        if key == "parent":
            return [Value(parent_of(owner.text), site=owner.site)]
        is_given = owner.text in (ARGUMENT, DECODED, DOWNLOADED)
        given = [Value(owner.text)] if is_given else []
        if owner.name and "(" not in owner.name:
            return [Value(name=name)]
        assigned = [m.attributes[key] for m in self._modules if key in m.attributes]
        found = [value for each in assigned for value in self._all(each)]
        return [*given, *found] or [Value(name=name or f"?.{key}")]

    def _elements(self, collection: Value) -> list[Value]:
        if collection.members is not None and not collection.text.startswith(ITEM):
            return [Value(key) for key in collection.members]
        if collection.members is None and collection.text.startswith(ITEM):
            return [Value(text) for text in collection.text.split(ITEM)[1:]]
        return self._member(collection, HOLE)

    def _result(self, call: Invocation) -> Iterator[Value]:
        for callee in self.values(call.callee):
            if (function := callee.function) and function not in self._given:
                self._given[function] = call
                try:
                    results = [v for each in function.scope.returns for v in self.values(each)]
                finally:
                    del self._given[function]
                yield from results
            elif not function:
                result = self._call_library(self, call, callee)
                yield from (
                    [Value(name=f"{callee.name}()")] if result is None else self.values(result)
                )

    def _parameter(self, parameter: Parameter) -> list[Value]:
        if call := self._given.get(parameter.function):
            # The argument belongs to the caller, which may be this very function.
            del self._given[parameter.function]
            try:
                return self.values(_argument(call, parameter))
            finally:
                self._given[parameter.function] = call
        found = []
        for site, call_there in self._callers(parameter.function):
            values = self.values(_argument(call_there, parameter))
            found += [value._replace(site=value.site or site) for value in values]
        return found or self.values(parameter.default)

    def _callers(self, function: Function) -> list[tuple[Node, Invocation]]:
        if function not in self._calls_of:
            self._calls_of[function] = []
            self._calls_of[function] = [
                (site, call)
                for module in self._modules
                for name in {function.name, *module.aliases_of(function.name)}
                for site in module.calls.get(name, ())
                if isinstance(call := site.lowered(), Invocation) and self._may_be(call, function)
            ]
        return self._calls_of[function]

    def _may_be(self, call: Invocation, function: Function) -> bool:
        """A method is known by its name alone, unless it is that of a library's module."""
        if isinstance(call.callee, Member) and not _is_a_module(call.callee.owner):
            return True
        return any(each.function == function for each in self.values(call.callee))


_ITSELF = "\x06"  # a value that is defined by itself, as in `x = x + "a"`


def _is_a_module(expression: Expression) -> bool:
    scope = expression.scope.owner_of(expression.name) if isinstance(expression, Name) else None
    bound = scope.names[expression.name] if scope and isinstance(expression, Name) else ()
    return any(isinstance(each, Imported) for each in bound)


def _argument(call: Invocation, parameter: Parameter) -> Expression | None:
    if parameter.takes_rest:
        return Items(call.arguments[parameter.position :])
    given = call.argument(parameter.position, parameter.name)
    return parameter.default if given is None else given


def _distinct(values: Iterable[Value]) -> list[Value]:
    if isinstance(values, list) and len(values) == 1:
        return values
    found: dict[object, Value] = {}
    for value in values:
        members = None if value.text.startswith(ITEM) else id(value.members)
        found.setdefault((value.text, value.name, members, value.function), value)
        if len(found) > _MAX_VALUES:
            return [*list(found.values())[:-1], *UNKNOWN]
    return list(found.values()) or UNKNOWN


def words_of(text: str) -> list[str]:
    """The items of a list. A text that is none gives itself."""
    return re.split(ITEM, text.removeprefix(ITEM)) if text.startswith(ITEM) else [text]
