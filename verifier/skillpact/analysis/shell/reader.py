"""Walks the grammar's tree, and collects the simple commands."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Sequence

from tree_sitter import Node

from skillpact.analysis.shell import tree
from skillpact.analysis.shell.quoting import HOLE, hides_substitution, unquote
from skillpact.analysis.shell.script import (
    Assignment,
    Redirection,
    Script,
    ShellCommand,
    Status,
    Word,
)
from skillpact.analysis.shell.sequence import (
    REDIRECTS,
    SIMPLE,
    STATEMENTS,
    Flow,
    Unit,
    follows_delimiter,
)

_SUBSTITUTIONS = frozenset(["command_substitution", "process_substitution"])
_EXPANSIONS = _SUBSTITUTIONS | {"expansion", "arithmetic_expansion", "array"}
_NO_COMMAND = re.compile(
    r"[!{}]|case|coproc|done|do|elif|else|esac|fi|for|if|then|until|while|\w+\+?=.*", re.S
)
_PLAIN = re.compile(r"[\w./:=@%+,-]+")
_DELIMITER = re.compile(r"""\\?([\w.-]+)|'([^'\\\n]+)'|"([^"\\\n]+)\"""")
_UNKNOWN = Status()
_MISREAD = "it uses syntax that the parser is known to misread"


def read(source: bytes) -> Script:
    reader = _Reader(source)
    try:
        root = tree.grow(source, reader.deadline)
        reader.read_sequence([root], Status(True, True, True, True), 0)
        reader.doubt(tree.skips_text(root, source, 0, len(source)))
        if root.has_error:
            reader.problem = "it has a syntax error"
    except tree.OverLimit as limit:
        reader.problem = str(limit)
    if source.startswith(BOM_UTF8) or any(byte in source for byte in b"\0\r\v\f"):
        reader.problem = "it holds a carriage return, a byte-order mark or a control character"
    return Script(tuple(reader.commands), frozenset(reader.functions), reader.problem)


class _Reader:
    def __init__(self, source: bytes) -> None:
        self.commands: list[ShellCommand] = []
        self.functions: set[str] = set()
        self.problem: str | None = None
        self._source, self._flow = source, Flow()
        self.deadline = tree.Deadline()
        self._subshells: tuple[int, ...] = ()
        self._function: str | None = None

    def doubt(self, reason: object) -> None:
        if reason:
            self.problem = _MISREAD

    def read_sequence(self, nodes: Sequence[Node], outer: Status, depth: int) -> None:
        for unit, status in self._flow.units(nodes, outer, is_top=depth == 0):
            self._read_unit(unit, status, depth)

    def _read_inside(self, node: Node, status: Status, depth: int) -> None:
        outer = self._subshells
        self._subshells += () if node.type == "compound_statement" else (node.start_byte,)
        self.read_sequence(node.children, status, depth)
        self._subshells = outer

    def _read_unit(self, unit: Unit, status: Status, depth: int) -> None:
        self.deadline.check()
        node = unit.node
        if node is None:
            self._add(unit.redirects, status, depth)
        elif node.type in SIMPLE:
            parts = [node] if node.type == "variable_assignment" else node.children
            self._add([*parts, *unit.redirects], status, depth, reads_pipe=unit.operator == "|")
        else:
            self._add(unit.redirects, Status(*status[:2]), depth)
            self._read_compound(node, status, depth)

    def _read_compound(self, node: Node, status: Status, depth: int) -> None:
        line = node.start_point[0] + 1
        is_arithmetic = node.type == "compound_statement" and node.children[0].type == "(("
        if node.type in ("subshell", "compound_statement") and not is_arithmetic:
            self._read_inside(node, status, _deeper(depth))
            return
        outer = self._function
        if node.type == "function_definition":
            self._function = "".join(map(self._text, node.children_by_field_name("name")))
            self.functions.add(self._function)
        for name in node.children_by_field_name("variable"):
            values = " ".join(map(self._text, node.children_by_field_name("value")))
            loop = Assignment(self._text(name), Word(values, False))
            self.commands.append(
                ShellCommand(
                    (), (loop,), (), None, line, _UNKNOWN, is_loop=True, function=self._function
                )
            )
        self._descend(node, depth)
        self._function = outer
        if is_arithmetic:
            words = (Word("(("), Word(self._text(node)[2:-2], False))
            self.commands.append(ShellCommand(words, (), (), None, line, status))

    def _descend(self, node: Node, depth: int, status: Status = _UNKNOWN) -> None:
        """Finds the commands inside anything else, and doubts a substitution that is left over."""
        self.deadline.check()
        depth, children = _deeper(depth), node.children
        if node.type in _SUBSTITUTIONS:
            text = self._text(node).lstrip()
            self.doubt(text[:1] == "`" and re.search(r"`|\\[$\\]", text[1:-1]))
            self.doubt(tree.skips_text(node, self._source, node.start_byte, node.end_byte))
            if children[1:] and children[1].type in REDIRECTS:  # $(<file)
                self._add(children[1:-1], status, depth)
            else:
                self._read_inside(node, status, depth)
            return
        if not _is_inert(node):
            named = (child for child in children if child.is_named)
            left_over = self._masked(node.start_byte, node.end_byte, named)
            self.doubt(hides_substitution(left_over.removeprefix("$((")))
            self.doubt(node.type == "word" and re.search(r"[<>]\(", left_over))
        for child in children:
            if child.type in STATEMENTS:
                self.read_sequence([child], _UNKNOWN, depth)
            elif child.type in REDIRECTS:
                self._add([child], _UNKNOWN, depth)
            elif child.is_named:
                self._descend(child, depth)

    def _add(
        self, parts: Sequence[Node], status: Status, depth: int, *, reads_pipe: bool = False
    ) -> None:
        """Adds the simple command that is made of these words, assignments and redirections."""
        if not parts:
            return
        words, appends = list[Word](), False
        assignments, redirections, here_text, operator = [], [], None, ""
        tokens = [token for part in parts for token in _tokens(part)]
        test_end = next((token.end_byte for token in tokens if token.type == "]]"), 0)
        for run in self._runs(tokens, test_end):
            if not run:
                words.append(Word("-"))
            elif _is_redirector(run[0], test_end):
                operator = "" if run[0].type.endswith("&-") else run[0].type
            elif run[0].type == "heredoc_start":
                self.doubt(run[1:])  # a body that starts with a backslash is taken for words
                here_text, operator = self._here_document(run[0], operator == "<<-", depth), ""
            elif operator:
                word = self._word(run, status, depth)
                if operator == "<<<":
                    here_text = word.text
                elif not (operator[-1] == "&" and re.fullmatch(r"[0-9]*-?", word.text)):
                    redirections.append(Redirection(">" in operator, word))
                operator = ""
            elif run[0].type == "variable_assignment" and not words:
                value = self._word(run, status, depth)
                name, _, text = value.text.partition("=")
                self.doubt(not re.match("[A-Za-z_]", name))
                appends |= name.endswith("+")
                assignments.append(Assignment(name.rstrip("+"), value._replace(text=text)))
            else:
                words.append(self._word(run, status, depth))
                self.doubt(len(words) == 1 and _NO_COMMAND.fullmatch(words[0].text))
        line = parts[0].start_point[0] + 1
        contents = tuple(words), tuple(assignments), tuple(redirections), here_text
        command = ShellCommand(
            *contents, line, status, self._subshells, reads_pipe, appends, function=self._function
        )
        self.commands.append(command)
        self._flow.note(command)

    def _runs(self, tokens: list[Node], test_end: int) -> Iterator[list[Node]]:
        """The tokens of each word, as the grammar splits some words. No tokens: a lost dash."""
        run: list[Node] = []
        for token in tokens:
            if run:
                is_here = token.type in ("<<", "<<-")  # its text may start with the lost dash
                start = token.end_byte - len(token.type) if is_here else token.start_byte
                gap = self._source[run[-1].end_byte : start].replace(b"\\\n", b"")
                self.doubt(b"\n" in gap and token.start_byte >= test_end)
                if gap or _is_redirector(token, test_end) or _is_redirector(run[-1], test_end):
                    is_descriptor = not gap and not run[1:] and self._text(run[0]) == "0"
                    yield from [] if is_descriptor else [run]
                    yield from [[]] if tree.LOST_DASH.fullmatch(gap) else []
                    run = []
            run.append(token)
        if run:
            yield run

    def _word(self, run: list[Node], status: Status, depth: int) -> Word:
        start, end = run[0].start_byte, run[-1].end_byte
        text = self._source[start:end].decode(errors="replace")
        if _PLAIN.fullmatch(text) or (len(run) == 1 and text == run[0].type):
            return Word(text)
        expansions = list(_expansions(run))
        for expansion in expansions:
            self._descend(expansion, depth, Status(*status[:2]))
        word, is_understood = unquote(masked := self._masked(start, end, expansions))
        self.doubt(not is_understood and not _is_no_word(run, masked))
        written = map(self._text, expansions)
        return word._replace(text=re.sub(HOLE, lambda _: next(written, ""), word.text))

    def _here_document(self, opening: Node, strips_tabs: bool, depth: int) -> str:
        """The grammar trims the body, and also ends it at a line that only starts like the end."""
        parts = opening.parent.children if opening.parent else []
        delimiter = _DELIMITER.fullmatch(self._text(opening))
        if not delimiter or [part.type for part in parts[-2:]] != ["heredoc_body", "heredoc_end"]:
            self.doubt(True)
            return ""
        *_, head, body, closing = parts
        start = self._source.find(b"\n", head.end_byte) + 1
        text = self._source[start : closing.end_byte].decode(errors="replace")
        text = re.sub(r"(?m)^\t+", "", text) if strips_tabs else text
        last = text.rpartition("\n")[2]
        content = text.removesuffix(last)
        name = "".join(filter(None, delimiter.groups()))
        following = self._source[closing.end_byte : closing.end_byte + 1]
        self.doubt(last != name or f"\n{name}\n" in f"\n{content}" or following not in b"\n)")
        if name == delimiter[0]:
            self.doubt(name in content.replace("\\\n", "").split("\n") or content.endswith("\\\n"))
            expansions = list(_expansions([body]))
            self.doubt(hides_substitution(self._masked(start, closing.start_byte, expansions)))
            for expansion in expansions:
                self._descend(expansion, depth)
        return content

    def _text(self, node: Node) -> str:
        return self._source[node.start_byte : node.end_byte].decode(errors="replace")

    def _masked(self, start: int, end: int, holes: Iterable[Node]) -> str:
        pieces = []
        for hole in holes:
            pieces.append(self._source[start : hole.start_byte])
            start = hole.end_byte
        return HOLE.encode().join([*pieces, self._source[start:end]]).decode(errors="replace")


def _deeper(depth: int) -> int:
    if depth >= tree.MAX_DEPTH:
        raise tree.OverLimit(f"it is nested deeper than {tree.MAX_DEPTH} levels")
    return depth + 1


def _is_no_word(run: list[Node], text: str) -> bool:
    """A pattern after `=~`, and the head of an arithmetic loop, hold operators that run nothing."""
    above = run[0].parent
    is_other = any(each.type == "regex" for each in run) or bool(
        above and above.type == "c_style_for_statement"
    )
    return is_other and not hides_substitution(text) and not re.search(r"[<>]\(|\]\](\s|$).", text)


def _is_inert(node: Node) -> bool:
    """In an expansion or in arithmetic, single quotes may not stop a substitution."""
    if node.type == "raw_string" and node.parent:
        return node.parent.type in ("for_statement", "case_item", "array")
    return node.type == "comment"


def _is_redirector(token: Node, start: int) -> bool:
    """Before `start` it compares, as in `[[ a > b ]]`. In `[ a > b ]` it does redirect."""
    return (
        not token.is_named
        and token.type.lstrip("&")[:1] in ("<", ">")
        and token.start_byte >= start
    )


def _tokens(part: Node) -> Iterator[Node]:
    stack = [part]
    while stack:
        node = stack.pop()
        kind = node.type
        if kind == "heredoc_redirect":
            stack.extend(each for each in reversed(node.children) if not follows_delimiter(each))
        elif kind in REDIRECTS or kind.endswith(("ary_expression", "ized_expression")):
            stack.extend(reversed(node.children))
        elif kind not in ("file_descriptor", "heredoc_body", "heredoc_end", "comment"):
            yield node


def _expansions(run: list[Node]) -> Iterator[Node]:
    stack = run[::-1]
    while stack:
        node = stack.pop()
        if node.type in _EXPANSIONS:
            yield node
        else:
            stack.extend(reversed(node.children))
