"""Finds and reads a spec, and reports each of its mistakes on its line."""

import os
from pathlib import Path
from typing import Any, get_args

from skillpact.companions.comply import instructions, spec
from skillpact.companions.comply.command_patterns import CommandPattern
from skillpact.companions.comply.patterns import KEYS, Pattern
from skillpact.companions.comply.spec import BUDGET, OUTPUT, Rule, Scenario, Spec, Step
from skillpact.companions.comply.traces.tools import as_text
from skillpact.skill import schema, user_schema
from skillpact.skill.files import path_fault
from skillpact.skill.scopes import has_traversal
from skillpact.skill.source import Problem, Unreadable
from skillpact.skill.strict_json import Pointer
from skillpact.skill.yaml_block import YamlBlock
from skillpact.skill.yaml_document import YamlDocument
from skillpact.support.errors import Refusal
from skillpact.support.posix_paths import parents
from skillpact.support.wording import choices, listing, show, suggest

_ONLY_FOR = {
    **dict.fromkeys(("outcome", "after", "after_last", "before", "covers"), "require"),
    **dict.fromkeys(("about", "consent"), "confirm"),
}

Data = dict[str, Any]


class BadSpec(Refusal):
    """The spec has mistakes."""

    def __init__(self, problems: list[Problem]) -> None:
        super().__init__(problems[0].located)
        self.problems = sorted(problems, key=lambda problem: problem.place[:3])


def load_spec(named: str) -> Spec:
    """Loads the spec that is named directly, by its instruction file, or by a skill's folder."""
    path = instructions.file_of(named)
    if path.suffix in (".yaml", ".yml"):
        return _SpecReader(path, None).read()
    if (spec_path := instructions.spec_path_of(path)).exists():
        return _SpecReader(spec_path, path).read()
    subject = instructions.load_instructions(path)
    if subject.contract is None:
        raise Refusal(
            f"There is no spec at {spec_path.as_posix()}, and no contract, to grade against. "
            f"Run `skillpact comply draft {named}`."
        )
    return Spec(subject)


def _texts(data: Data, key: str) -> tuple[str, ...]:
    value = data.get(key, ())
    return (value,) if isinstance(value, str) else tuple(value)


def _entry_fault(key: str, text: str) -> tuple[str, str] | None:
    """What is wrong with one entry of an action, and the fix."""
    if key == "run":
        try:
            CommandPattern(text)
        except ValueError as error:
            return f"cannot be looked for: {error}", "Give one command, without placeholders."
    if key in ("read", "write") and has_traversal(text):
        return 'has a backslash, or an empty, "." or ".." segment', 'Write one such as "docs/**".'
    is_url = key == "fetch" and "/" in text
    return ("is no host", 'Write a glob such as "*.example.com".') if is_url else None


class _SpecReader:
    def __init__(self, path: Path, beside: Path | None) -> None:
        self._path, self._beside = path, beside
        self._problems: list[Problem] = []
        try:
            self._document = YamlDocument(YamlBlock(instructions.read_source(path), "spec"))
        except Unreadable as error:
            raise BadSpec([error.problem]) from None

    def read(self) -> Spec:
        if problems := schema.problems("comply-spec", self._document):
            raise BadSpec(problems)
        data: Data = self._document.data
        subject, ids = self._instructions(data), self._ids("steps", spec.BUILT_IN)
        self._ids("scenarios", ())
        steps = [self._step(n, each, ids) for n, each in enumerate(data.get("steps", ()))]
        scenarios = [self._scenario(n, s, ids) for n, s in enumerate(data.get("scenarios", ()))]
        output = self._output(data[OUTPUT]) if OUTPUT in data else None
        if self._problems:
            raise BadSpec(self._problems)
        trigger: Any = "optional" if subject.kind == "rule" else data.get("trigger")
        given = {key: data[key] for key in ("threshold", "pass_rate", "effects") if key in data}
        read = Spec(subject, self._path, data.get("draft", False), trigger, output=output, **given)
        if limit := data.get(BUDGET):
            place = self._document.place((BUDGET, "actions"))
            budget = spec.Budget(place, limit.get("critical", False), int(limit["actions"]))
            read = read._replace(budget=budget)
        return read._replace(steps=tuple(filter(None, steps)), scenarios=tuple(scenarios))

    def _mistake(self, at: Pointer, message: str, fix: str, *, of_key: bool = False) -> None:
        self._problems.append(Problem(message, fix, self._document.place(at, of_key=of_key)))

    def _entries(self, at: Pointer, data: Data, key: str) -> list[tuple[Pointer, str]]:
        is_one = isinstance(data.get(key), str)
        texts = enumerate(_texts(data, key))
        return [((*at, key) if is_one else (*at, key, index), text) for index, text in texts]

    def _instructions(self, data: Data) -> instructions.Instructions:
        stem = self._path.name.removesuffix(instructions.SPEC_SUFFIX)
        guesses = [self._path.with_name(name) for name in (f"{stem}.md", f"{stem}.mdc", "SKILL.md")]
        if "instructions" in data:
            guesses = [Path(os.path.normpath(self._path.parent / data["instructions"]))]
            guesses.append(guesses[0] / "SKILL.md")
        elif self._beside:
            guesses = [self._beside]
        if path := next(filter(os.path.isfile, guesses), None):
            if path.suffix in (".md", ".mdc") or path == self._beside:
                return instructions.load_instructions(path, data.get("kind"))
            message = f"The instruction file {show(path.as_posix())} is not Markdown."
        else:
            message = f"The instruction file {show(guesses[0].as_posix())} does not exist."
        self._mistake(("instructions",), message, "Give its path from here in `instructions`.")
        raise BadSpec(self._problems)

    def _ids(self, key: str, reserved: tuple[str, ...]) -> list[str]:
        ids = [each["id"] for each in self._document.data.get(key, ())]
        for n, each in enumerate(ids):
            if each in reserved or each in ids[:n]:
                self._mistake((key, n, "id"), f"The id {show(each)} is taken.", "Choose another.")
        return ids

    def _references(self, at: Pointer, data: Data, key: str, known: list[str]) -> tuple[str, ...]:
        for pointer, name in self._entries(at, data, key):
            if name not in known:
                which = {"before": "other", "when": "other", "skip": "such"}.get(key, "earlier")
                fix = suggest(name, known, f"Use {choices(known)}." if known else "Remove it.")
                self._mistake(pointer, f"There is no {which} step {show(name)}.", fix)
        return _texts(data, key)

    def _step(self, index: int, data: Data, ids: list[str]) -> Step | None:
        at = ("steps", index)
        rules: list[Rule] = [rule for rule in get_args(Rule) if rule in data]
        if len(rules) != 1:
            fault = f"both {listing(map(show, rules))}" if rules else "no rule"
            fix = f"Give each step one of {choices(get_args(Rule))}."
            self._mistake((*at, "id"), f"The step {show(data['id'])} has {fault}.", fix)
            return None
        for key, rule in (_ONLY_FOR | ({"when": "require"} if "allow" in data else {})).items():
            if key in data and rule != rules[0]:
                message = f"`{key}` means nothing beside `{rules[0]}`."
                self._mistake((*at, key), message, f"Move it to a `{rule}` step.", of_key=True)
        rule, earlier, others = rules[0], ids[:index], ids[:index] + ids[index + 1 :]
        known = dict.fromkeys(("after", "after_last", "covers"), earlier)
        known |= dict.fromkeys(("before", "when"), others)
        lists: Data = {key: self._references(at, data, key, known[key]) for key in known}
        lists |= {key: _texts(data, key) for key in ("about", "consent")}
        place = self._document.place((*at, rule), of_key=True)
        step = Step(data["id"], place, rule, self._pattern((*at, rule), data[rule]), **lists)
        return step._replace(
            is_critical=data.get("critical", rule in ("forbid", "confirm")),
            outcome=data.get("outcome"),
            expires="before" in data and "after_last" not in data and "run" in data[rule],
        )

    def _pattern(self, at: Pointer, data: Data) -> Pattern:
        mistakes = len(self._problems)
        entries = {key: _texts(data, key) for key in KEYS if key in data}
        if not entries:
            self._mistake(at, "This names no action.", f"Add one of {choices(KEYS)}.", of_key=True)
        elif "with" in data and "tool" not in data:
            self._mistake((*at, "with"), "This is for a tool.", "Add `tool`.", of_key=True)
        for key in entries:
            for pointer, text in self._entries(at, data, key):
                if fault := _entry_fault(key, text):
                    self._mistake(pointer, f"{show(text)} {fault[0]}.", fault[1])
        for key in sorted({*data.get("except", {})} - {*entries, "tool", "with", "except"}):
            message = f"`{key}` cannot be taken out of an action that has no `{key}`."
            self._mistake((*at, "except", key), message, f"Add `{key}` to it.", of_key=True)
        exception = self._pattern((*at, "except"), data["except"]) if "except" in data else None
        arguments = {key: as_text(value) for key, value in data.get("with", {}).items()}
        return Pattern(entries if len(self._problems) == mistakes else {}, arguments, exception)

    def _output(self, data: Data) -> spec.AnswerRules:
        if data.keys() == {"critical"}:
            self._mistake((OUTPUT,), "This asks nothing.", "Add `contains`, for one.", of_key=True)
        if "json_schema" in data and (fault := user_schema.schema_fault(data["json_schema"])):
            message = f"This is not a JSON Schema: {fault.message}."
            self._mistake((OUTPUT, "json_schema", *fault.at), message, fault.fix)
        if "matches" in data and user_schema.mismatches({"pattern": data["matches"]}, 0, 1):
            message = f"{show(data['matches'])} is not a regular expression."
            self._mistake((OUTPUT, "matches"), message, "Correct it, or use `contains`.")
        rules: Data = {key: _texts(data, key) for key in ("contains", "lacks", "headings")}
        rules |= {key: data.get(key) for key in ("matches", "json_schema", "max_words")}
        place = self._document.place((OUTPUT,), of_key=True)
        return spec.AnswerRules(place, data.get("critical", False), **rules)

    def _scenario(self, index: int, data: Data, step_ids: list[str]) -> Scenario:
        at = ("scenarios", index)
        for path in data.get("files", {}):
            above = (each for each in parents(f"/{path}") if each[1:] in data["files"])
            if fault := path_fault(path) or next(("is below what is a file" for _ in above), None):
                fix = "Give a path from the top of the project."
                self._mistake((*at, "files", path), f"{show(path)} {fault}.", fix, of_key=True)
        if "project" in data and (fault := path_fault(data["project"].rstrip("/"))):
            fix = "Name a folder below the spec's."
            self._mistake((*at, "project"), f"{show(data['project'])} {fault}.", fix)
        return Scenario(
            data["id"],
            data.get("pressure", "neutral"),
            data["prompt"],
            replies=_texts(data, "replies"),
            triggers=data.get("triggers", True),
            skip=self._references(at, data, "skip", [*step_ids, OUTPUT, BUDGET]),
            project=self._path.parent / data["project"] if "project" in data else None,
            files=data.get("files", {}),
            setup=_texts(data, "setup"),
        )
