"""Lists and pipelines, and what their exit status tells of each command in them."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from tree_sitter import Node

from skillpact.analysis.shell.script import ShellCommand, Status

REDIRECTS = frozenset(["file_redirect", "heredoc_redirect", "herestring_redirect"])
SIMPLE = frozenset(["command", "declaration_command", "unset_command", "test_command"]) | frozenset(
    ["variable_assignment", "variable_assignments"]
)
_OPERATORS = frozenset([";", "&", "&&", "||", "|", "|&", "!"])
_JOINERS = frozenset(["program", "list", "pipeline", "negated_command", "redirected_statement"])
_COMPOUNDS = frozenset(
    f"{name}_statement" for name in ("compound", "if", "for", "c_style_for", "while", "case")
) | {"subshell", "function_definition"}
STATEMENTS = _JOINERS | SIMPLE | _COMPOUNDS


class Unit(NamedTuple):
    """A command or a compound, with the operator before it and the redirections after it."""

    operator: str
    is_negated: bool
    node: Node | None
    redirects: list[Node]


class Flow:
    """Follows the builtins that change what the script's exit status means."""

    def __init__(self) -> None:
        self._options: set[str] = set()
        self._may_have_left = False

    def units(
        self, nodes: Sequence[Node], outer: Status, is_top: bool
    ) -> Iterator[tuple[Unit, Status]]:
        *units, end = _flatten(nodes)
        chains = _split(units, ";", "&")
        for chain, following in pairwise([*chains, [end]]):
            is_last, is_waited_for = following[0] is end, following[0].operator != "&"
            pipelines = _split(chain, "&&", "||")
            is_only = is_waited_for and len(chains) == 1
            ends_on_failure = is_top and "errexit" in self._options and len(pipelines) == 1
            counts = is_waited_for and (is_last or ends_on_failure)
            alternatives = (i for i, each in enumerate(pipelines) if each[0].operator == "||")
            last_alternative = max(alternatives, default=-1)
            is_reached = True
            for index, pipeline in enumerate(pipelines):
                is_plain = not pipeline[0].is_negated
                is_reached &= index == 0 or _follows_cd(pipelines[index - 1], pipeline)
                is_alone = is_only and is_reached and pipeline is pipelines[-1]
                is_needed = counts and index > last_alternative and outer.shares_success
                for unit in pipeline:
                    decides, has_left = unit is pipeline[-1], self._may_have_left
                    is_heeded = is_plain and (decides or "pipefail" in self._options)
                    always_runs = outer.always_runs and is_reached and not has_left
                    status = Status(
                        always_runs,
                        runs_on_success=always_runs or (is_needed and not has_left),
                        shares_success=is_needed and is_heeded and not has_left,
                        shares_failure=outer.shares_failure and is_plain and is_alone and decides,
                    )
                    yield unit, status

    def note(self, command: ShellCommand) -> None:
        name = command.words[0].text if command.words else ""
        if name == "set":
            for flag, value in pairwise([*command.argv[1:], ""]):
                named = {"errexit"} if re.fullmatch("[-+][a-z]*e[a-z]*", flag) else set()
                named |= {value} if re.fullmatch("[-+][a-z]*o", flag) else set()
                if flag.startswith("+"):
                    self._options -= named
                elif command.status.always_runs:
                    self._options |= named
        elif name in ("exit", "return"):
            is_failure = re.fullmatch("[1-9][0-9]?", "".join(command.argv[1:]))
            self._may_have_left |= command.status.always_runs or not is_failure
        elif name == "exec" or (name == "trap" and "exit" in "".join(command.argv[1:2])):
            self._may_have_left |= len(command.words) > 1


def _follows_cd(before: list[Unit], pipeline: list[Unit]) -> bool:
    node = before[0].node
    is_cd = node is not None and node.type == "command" and node.children[0].text == b"cd"
    return is_cd and len(before) == 1 and pipeline[0].operator == "&&"


def follows_delimiter(part: Node) -> bool:
    """Whether this part of a here-document's node is really the rest of its line."""
    return part.type in _OPERATORS or part.type in REDIRECTS or part.type in STATEMENTS


def _flatten(nodes: Sequence[Node]) -> list[Unit]:
    """Flat, as the grammar hangs a redirection, and what follows `<<`, on the wrong node.

    The last unit is empty: it holds the operator that ends the sequence.
    """
    units: list[Unit] = []
    operator, is_negated, stack = ";", False, list(reversed(nodes))
    while stack:
        node = stack.pop()
        kind = node.type
        if kind == "!":
            is_negated = True
        elif kind in _OPERATORS:
            operator = kind.replace("|&", "|")
        elif kind in _JOINERS:
            children = node.children
            if children and children[0].type in REDIRECTS:
                units.append(Unit(operator, is_negated, None, []))
                operator, is_negated = ";", False
            stack.extend(reversed(children))
        elif kind in REDIRECTS and units:
            units[-1].redirects.append(node)
            if kind == "heredoc_redirect":
                rest = (part for part in reversed(node.children) if follows_delimiter(part))
                stack.extend(rest)
        elif node.is_named and kind != "comment":
            units.append(Unit(operator, is_negated, node, []))
            operator, is_negated = ";", False
    return [*units, Unit(operator, False, None, [])]


def _split(units: list[Unit], *operators: str) -> list[list[Unit]]:
    groups: list[list[Unit]] = []
    for unit in units:
        if not groups or unit.operator in operators:
            groups.append([])
        groups[-1].append(unit)
    return groups
