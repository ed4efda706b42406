"""Notes what the calls in Python and JavaScript do, each with its subject worked out."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from skillpact.analysis import sensitive
from skillpact.analysis.commands import CommandReader
from skillpact.analysis.library_effects import (
    FUNCTIONS,
    READING_METHODS,
    REQUEST_METHODS,
    LibraryEffect,
    effect_of,
)
from skillpact.analysis.library_values import call_library
from skillpact.analysis.marks import ARGUMENT, HOLE, ITEM, URL, host_of, is_known, plain_path
from skillpact.analysis.syntax import (
    Expression,
    Imported,
    Invocation,
    Items,
    Join,
    Member,
    Module,
    Node,
    Table,
)
from skillpact.analysis.traits import Import, Language, Traits
from skillpact.analysis.values import ENVIRONMENTS, Evaluator, Value, words_of

TOO_INTRICATE = "it is too intricate to follow"
_MAX_STEPS = 500_000  # for one file
_LINES_OF_A_CALL = 3
_MODE = re.compile(r"[rwaxbt+]+([:|].*)?")
_ADDRESS_KEYS = ("base_url", "baseURL", "baseUrl", "api_base", "endpoint_url", "prefixUrl")
_HOST_KEYS = ("hostname", "host", "url")
_WORTH_A_LOOK = FUNCTIONS | REQUEST_METHODS | READING_METHODS


def note_calls(
    modules: Sequence[Module], language: Language, find_module: Callable[[Imported], Module | None]
) -> None:
    """For all of a skill's modules of one language, since they call each other."""
    evaluator = Evaluator(modules, find_module, call_library)
    for module in modules:
        try:
            _CallReader(module, language, evaluator).read()
        except RecursionError:
            module.traits.opaque_file(TOO_INTRICATE)


class _CallReader:
    def __init__(self, module: Module, language: Language, evaluator: Evaluator) -> None:
        self._module, self._traits, self._evaluator = module, module.traits, evaluator
        self._language = language
        self._names_addresses = any(key in module.traits.source.text for key in _ADDRESS_KEYS)
        self._line = 1  # of the call that is being read

    def read(self) -> None:
        module, last_step = self._module, self._evaluator.all_steps + _MAX_STEPS
        for lookup in module.lookups:
            self._note_lookup(lookup)
        sites = (
            site for name, sites in module.calls.items() if self._may_matter(name) for site in sites
        )
        for site in sorted(sites, key=lambda site: site.line):
            if self._evaluator.all_steps > last_step:
                self._traits.opaque_file(TOO_INTRICATE)
                break
            if isinstance(call := site.lowered(), Invocation) and not _only_looks_up(call):
                self._line = site.line
                self._read_call(call)
        for name, bound in module.top.names.items():
            first = next(iter(bound), None)  # `let x;` binds nothing
            if isinstance(first, Node) and isinstance(text := first.lowered(), str):
                self._traits.note_constant(name, text, first.line)

    def _may_matter(self, name: str) -> bool:
        """Most calls do not, and working out what is called costs more than all else."""
        original = self._module.aliases.get(name, name)
        is_client = name[:1].isupper() and self._names_addresses
        return name in _WORTH_A_LOOK or original in _WORTH_A_LOOK or not original or is_client

    def _note_lookup(self, lookup: Node) -> None:
        self._line = lookup.line
        if isinstance(member := lookup.lowered(), Member):
            owners = {value.name for value in self._evaluator.ask(member.owner)}
            if owners.intersection(ENVIRONMENTS):
                for traits, name, line in self._subjects(member.key):
                    traits.note_variable(name, line)

    def _read_call(self, call: Invocation) -> None:
        callees = self._evaluator.ask(call.callee)
        method = call.callee.key if isinstance(call.callee, Member) else ""
        names = [each.name or f"?.{method}" for each in callees if not each.function]
        for name in names:
            if effect := effect_of(name):
                self._apply(effect, name.rpartition(".")[2], call)
                break
        else:
            if names:
                self._guess(names[0].rpartition(".")[2], call)
        for key in _ADDRESS_KEYS if names and self._names_addresses else ():
            for traits, text, line in self._subjects(self._option(call, key)):
                if URL.match(text):
                    traits.reach(text, line)

    def _guess(self, method: str, call: Invocation) -> None:
        """For a call of something that the table lacks, where its argument alone tells."""
        if method in REQUEST_METHODS:
            for traits, text, line in self._subjects(call.argument(method == "request", "url")):
                if URL.match(text):
                    traits.reach(text, line, is_certain=method != "get")
                elif method == "goto":
                    traits.reach(HOLE, line, is_certain=False)
        elif method in READING_METHODS:
            for traits, text, line in self._subjects(call.argument(0)):
                if sensitive.is_foreign_credential(plain_path(text), "") and text[0] == "~":
                    traits.touch("read", text, line)

    def _apply(self, effect: LibraryEffect, function: str, call: Invocation) -> None:
        subject = call.argument(effect.subject, *effect.keywords)
        if effect.subject < 0:
            subject = call.callee.owner if isinstance(call.callee, Member) else None
        match effect.action:
            case "request" | "connect":
                self._note_request(effect, function, call, subject)
            case "start":
                self._note_start(function, call, subject)
            case "open":
                self._note_open(call, subject, call.argument(effect.subject + 1, "mode"))
            case "copy":
                self._note("read" if "co" in function or function == "cp" else "write", subject)
                self._note("write", call.argument(1, "dst"))
            case "client":
                pass
            case action:
                self._note(action, subject)

    def _note(self, action: str, subject: Expression | None) -> None:
        subjects = list(self._subjects(subject))
        is_given = any(text.startswith(ARGUMENT) for _, text, _ in subjects)
        for traits, text, line in subjects:
            if action in ("read", "write"):
                if is_given and re.match(r"[\w.]", text) and not sensitive.risk_of(action, text):
                    continue  # an argument's default, for which $INPUT or $OUTPUT stands
                traits.touch("read" if action == "read" else "write", text, line)
            elif action == "variable":
                traits.note_variable(text, line)
            elif action == "load":
                _note_load(traits, text, line)
            else:
                traits.run_code("shell" if action == "shell" else self._language, text, line)

    def _note_open(
        self, call: Invocation, path: Expression | None, mode: Expression | None
    ) -> None:
        modes = [value.text for value in self._evaluator.ask(mode) if _MODE.fullmatch(value.text)]
        if any(each.startswith("r") for each in modes) or not modes:
            self._note("read", path)
        if any(re.match("[^:|]*[wax+]", each) for each in modes):
            self._note("write", path)

    def _note_request(
        self, effect: LibraryEffect, function: str, call: Invocation, subject: Expression | None
    ) -> None:
        if function == "urlretrieve":
            self._note("write", call.argument(1, "filename"))
        if self._language == "node":
            options = (self._option(call, key) for key in _HOST_KEYS)
            named = next(filter(None, options), None)
            subject = named or (call.argument(1) if effect.action == "connect" else None) or subject
        self._traits.forget_request()
        only_aims = (
            function == "connect" and "SOCK_DGRAM" in self._traits.source.text
        )  # sends nothing
        for traits, text, line in self._subjects(subject):
            address = words_of(text)[0]
            if not address.startswith("/"):  # below a client's base address, or a Unix socket
                traits.reach(address, line, is_certain=not only_aims)

    def _note_start(self, function: str, call: Invocation, subject: Expression | None) -> None:
        uses_shell = self._option(call, "shell") not in (None, HOLE, "False", "false")
        if function.startswith("execv"):
            subject = call.argument(1)
        elif function.startswith("exec") and self._language == "python":
            subject = Items(call.arguments[1:])
        elif function == "create_subprocess_exec":
            subject = Join([Items(call.arguments[:1]), Items(call.arguments[1:])])
        for traits, text, line in self._subjects(subject, self._rest(call)):
            words = words_of(text.removeprefix(ITEM + ITEM[:0]) if text[:2] == ITEM * 2 else text)
            if uses_shell:
                traits.run_code("shell", " ".join(words), line)
            else:
                first = (
                    words[0].split() if is_known(words[0]) and "/" not in words[0] else words[:1]
                )
                CommandReader(traits).read([*first, *words[1:]] if words[0] else [HOLE], line)

    def _rest(self, call: Invocation) -> Expression | None:
        """JavaScript gives a program and its arguments apart."""
        rest = call.argument(1) if self._language == "node" else None
        is_options = isinstance(rest, Node) and isinstance(rest.lowered(), Table)
        return None if is_options else rest

    def _option(self, call: Invocation, key: str) -> Expression | None:
        """A keyword in Python, or a member of an object among the arguments in JavaScript."""
        if self._language == "python":
            return call.keywords.get(key)
        tables: Iterator[Mapping[str, Sequence[Expression]]] = (
            value.members or {} for each in call.arguments for value in self._evaluator.ask(each)
        )
        found = next((table[key][0] for table in tables if key in table), None)
        return found.lowered() if isinstance(found, Node) else found

    def _subjects(
        self, subject: Expression | None, rest: Expression | None = None
    ) -> Iterator[tuple[Traits, str, int]]:
        """Each text, with the file and line that gave it: a wrapper's caller, where it is known."""
        if subject is None:
            return
        values = self._evaluator.ask(subject if rest is None else Join([ITEM, subject, rest]))
        for value in values:
            yield _placed(value, self._traits, self._line)


def _only_looks_up(call: Invocation) -> bool:
    """As `row.get("name")` does. A variable's name is in capitals, and an address has a dot."""
    first = call.argument(0)
    key = first.lowered() if isinstance(first, Node) else first
    is_get = isinstance(call.callee, Member) and call.callee.key in ("get", "pop")
    is_plain_key = isinstance(key, str) and key.isidentifier() and not key.isupper()
    return is_get and is_plain_key


def _placed(value: Value, traits: Traits, line: int) -> tuple[Traits, str, int]:
    start = words_of(value.text)[0]
    if value.site and (is_known(start) or re.search(r"[a-z]\.[a-z]", start)):
        caller, at = value.site.scope.module.traits, value.site.line
        name = (URL.match(start) and host_of(start)) or "".join(start.split()[:1])
        call = "".join(map(caller.source.line, range(at, at + _LINES_OF_A_CALL)))
        if name in call or name not in traits.source.text:
            return caller, value.text, at
    return traits, value.text, line


def _note_load(traits: Traits, text: str, line: int) -> None:
    """Of a module by its name, or of a file by its path."""
    if text.endswith(".py") or "/" in text:
        traits.includes.add(text)
    elif is_known(text):
        traits.includes |= {f"{text.replace('.', '/')}{end}" for end in (".py", "/__init__.py")}
        traits.note_import(Import("pypi", text, is_optional=True), line)
