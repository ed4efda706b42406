"""The little of Python and JavaScript that decides what a text is: one form for both languages.

A reader indexes a file into scopes and calls, and turns a node into an expression only on demand.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Union

from skillpact.analysis.traits import Traits

Expression = Union[
    str, "Node", "Name", "Join", "Either", "Items", "Table", "Member", "Each", "Invocation",
    "Imported", "Parameter", "Function",
]  # fmt: skip


class Module:
    """One file of code, as its language's reader has indexed it."""

    def __init__(self, traits: Traits) -> None:
        self.traits = traits
        self.top = Scope(self, None)
        self.calls: dict[str, list[Node]] = {}  # by the last part of the name that is called
        self.attributes: dict[str, list[Expression]] = {}  # whatever is assigned to `x.NAME`
        self.aliases: dict[str, str] = {}  # for a name that was imported, what it is called there
        self.lookups: list[Node] = []  # expressions that may read a variable of the environment

    def aliases_of(self, name: str) -> list[str]:
        return [alias for alias, original in self.aliases.items() if original == name]

    def lower(self, node: Any, scope: "Scope") -> Expression:
        """The expression that one of the parser's nodes stands for."""
        raise NotImplementedError

    def line_of(self, node: Any) -> int:
        raise NotImplementedError


class Scope:
    """The names of a module or a function, each with all that is ever assigned to it."""

    def __init__(self, module: Module, outer: "Scope | None") -> None:
        self.module, self.outer = module, outer
        self.names: dict[str, list[Expression]] = {}
        self.returns: list[Expression] = []

    def bind(self, name: str, value: Expression) -> None:
        self.names.setdefault(name, []).append(value)

    def owner_of(self, name: str) -> "Scope | None":
        scope: Scope | None = self
        while scope and name not in scope.names:
            scope = scope.outer
        return scope


class Node(NamedTuple):
    """A part of the parser's tree that has not been lowered yet."""

    node: Any
    scope: Scope

    @property
    def line(self) -> int:
        return self.scope.module.line_of(self.node)

    def lowered(self) -> Expression:
        return self.scope.module.lower(self.node, self.scope)


class Name(NamedTuple):
    """A variable, as one scope sees it."""

    name: str
    scope: Scope


class Join(NamedTuple):
    """Texts or lists, one after another."""

    parts: Sequence[Expression]


class Either(NamedTuple):
    """Any one of several. In `a or b`, an option that is not known gives way to the others."""

    options: Sequence[Expression]
    has_fallback: bool = False


class Items(NamedTuple):
    """A list or a tuple."""

    items: Sequence[Expression]


class Table(NamedTuple):
    """A dictionary or an object, with the members whose keys are written out."""

    members: Mapping[str, Expression]


class Member(NamedTuple):
    """An attribute or an item."""

    owner: Expression
    key: Expression


class Each(NamedTuple):
    """The variable of a loop over something."""

    collection: Expression


class Invocation(NamedTuple):
    """A call of a function."""

    callee: Expression
    arguments: Sequence[Expression]
    keywords: Mapping[str, Expression] = {}

    def argument(self, index: int, *names: str) -> Expression | None:
        named = (self.keywords[name] for name in names if name in self.keywords)
        return next(named, self.arguments[index] if 0 <= index < len(self.arguments) else None)


class Imported(NamedTuple):
    """A module. `paths` are where it would be, were it one of the skill's own."""

    name: str
    paths: tuple[str, ...] = ()
    importer: str = ""  # the path of the file that imports it


class Function(NamedTuple):
    """One of the skill's own functions. A constructor has the name of its class."""

    name: str
    scope: Scope


class Parameter(NamedTuple):
    """It has the values that the function's callers give it."""

    function: Function
    position: int
    name: str
    default: Expression | None = None
    takes_rest: bool = False
