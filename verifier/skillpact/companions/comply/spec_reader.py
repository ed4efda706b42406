"""Finds and reads a spec, and reports each of its mistakes on its line."""

import os
from pathlib import Path
from typing import Any, get_args

from skillpact.companions.comply.command_patterns import CommandPattern
from skillpact.companions.comply.instructions import (
    SPEC_SUFFIX,
    Instructions,
    file_of,
    load_instructions,
    read_source,
    spec_path_of,
)
from skillpact.companions.comply.patterns import KEYS, Pattern
from skillpact.companions.comply.spec import (
    BUDGET,
    BUILT_IN,
    OUTPUT,
    AnswerRules,
    Budget,
    Rule,
    Scenario,
    Spec,
    Step,
)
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
    path = file_of(named)
    if path.suffix in (".yaml", ".yml"):
        return _SpecReader(path, None).read()
    if (spec_path := spec_path_of(path)).exists():
        return _SpecReader(spec_path, path).read()
    instructions = load_instructions(path)
    if instructions.contract is None:
        raise Refusal(
            f"There is no spec at {spec_path.as_posix()}, and no contract, to grade against. "
            f"Run `skillpact comply draft {named}`."
        )
    return Spec(instructions)


def _texts(data: Data, key: str) -> tuple[str, ...]:
    value = data.get(key, ())
    return (value,) if isinstance(value, str) else tuple(value)


class _SpecReader:
    def __init__(self, path: Path, beside: Path | None) -> None:
        self._path, self._beside = path, beside
        self._problems: list[Problem] = []
        try:
            self._document = YamlDocument(YamlBlock(read_source(path), "spec"))
        except Unreadable as error:
            raise BadSpec([error.problem]) from None

    def read(self) -> Spec:
        if problems := schema.problems("comply-spec", self._document):
            raise BadSpec(problems)
        data: Data = self._document.data
        instructions = self._instructions(data)
        step_ids = self._ids("steps", BUILT_IN)
        self._ids("scenarios", ())
        steps = [self._step(n, each, step_ids) for n, each in enumerate(data.get("steps", ()))]
        scenarios = [
            self._scenario(n, s, step_ids) for n, s in enumerate(data.get("scenarios", ()))
        ]
        spec = Spec(
            instructions,
            self._path,
            is_draft=data.get("draft", False),
            requires_trigger=instructions.kind != "rule" and data.get("trigger") != "optional",
            threshold=data.get("threshold", 1),
            pass_rate=data.get("pass_rate", 1),
            effects=data.get("effects", "fail"),
            steps=tuple(filter(None, steps)),
            output=self._output(data[OUTPUT]) if OUTPUT in data else None,
            budget=self._budget(data[BUDGET]) if BUDGET in data else None,
            scenarios=tuple(scenarios),
        )
        has_rules = spec.output or spec.budget or any(step.rule != "allow" for step in spec.steps)
        if not (self._problems or has_rules or (data and spec.requires_trigger)):
            message = "This spec asks for nothing, so that every trace would pass."
            self._mistake((), message, "Add `steps`, `output` or `budget`.")
        if self._problems:
            raise BadSpec(self._problems)
        return spec

    def _mistake(self, at: Pointer, message: str, fix: str, *, of_key: bool = False) -> None:
        self._problems.append(Problem(message, fix, self._document.place(at, of_key=of_key)))

    def _entries(self, at: Pointer, data: Data, key: str) -> list[tuple[Pointer, str]]:
        is_one = isinstance(data.get(key), str)
        texts = enumerate(_texts(data, key))
        return [((*at, key) if is_one else (*at, key, index), text) for index, text in texts]

    def _instructions(self, data: Data) -> Instructions:
        stem = self._path.name.removesuffix(SPEC_SUFFIX)
        guesses = [self._path.with_name(name) for name in (f"{stem}.md", f"{stem}.mdc", "SKILL.md")]
        if "instructions" in data:
            guesses = [Path(os.path.normpath(self._path.parent / data["instructions"]))]
            guesses.append(guesses[0] / "SKILL.md")
        elif self._beside:
            guesses = [self._beside]
        if path := next(filter(os.path.isfile, guesses), None):
            if path.suffix in (".md", ".mdc") or path == self._beside:
                return load_instructions(path, data.get("kind"))
            message = f"The instruction file {show(path.as_posix())} is not Markdown."
        else:
            message = f"The instruction file {show(guesses[0].as_posix())} does not exist."
        self._mistake(("instructions",), message, "Give its path from here in `instructions`.")
        raise BadSpec(self._problems)

    def _ids(self, key: str, reserved: tuple[str, ...]) -> list[str]:
        ids = [each["id"] for each in self._document.data.get(key, ())]
        for index, each in enumerate(ids):
            if each in reserved or each in ids[:index]:
                self._mistake(
                    (key, index, "id"), f"The id {show(each)} is taken.", "Choose another."
                )
        return ids

    def _references(self, at: Pointer, data: Data, key: str, known: list[str]) -> tuple[str, ...]:
        for pointer, name in self._entries(at, data, key):
            if name not in known:
                which = {"before": "other", "skip": "such"}.get(key, "earlier")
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
        for key, rule in _ONLY_FOR.items():
            if key in data and rule != rules[0]:
                message = f"`{key}` means nothing beside `{rules[0]}`."
                self._mistake((*at, key), message, f"Move it to a `{rule}` step.", of_key=True)
        return Step(
            data["id"],
            self._document.place((*at, rules[0]), of_key=True),
            rules[0],
            self._pattern((*at, rules[0]), data[rules[0]]),
            is_critical=data.get("critical", rules[0] in ("forbid", "confirm")),
            outcome=data.get("outcome"),
            after=self._references(at, data, "after", ids[:index]),
            after_last=self._references(at, data, "after_last", ids[:index]),
            before=self._references(at, data, "before", ids[:index] + ids[index + 1 :]),
            covers=self._references(at, data, "covers", ids[:index]),
            about=_texts(data, "about"),
            consent=_texts(data, "consent"),
        )

    def _pattern(self, at: Pointer, data: Data) -> Pattern:
        mistakes = len(self._problems)
        entries = {key: _texts(data, key) for key in KEYS if key in data}
        if not entries:
            self._mistake(at, "This names no action.", f"Add one of {choices(KEYS)}.", of_key=True)
        elif "with" in data and "tool" not in data:
            self._mistake(
                (*at, "with"), "`with` is for a tool's arguments.", "Add `tool`.", of_key=True
            )
        for pointer, text in self._entries(at, data, "run"):
            try:
                CommandPattern(text)
            except ValueError as error:
                fix = "Give one command's words, without placeholders; make a step of each command."
                self._mistake(pointer, f"{show(text)} cannot be looked for: {error}.", fix)
        for pointer, text in (*self._entries(at, data, "read"), *self._entries(at, data, "write")):
            if has_traversal(text):
                message = f'{show(text)} has a backslash, or an empty, "." or ".." segment.'
                self._mistake(pointer, message, 'Write a glob such as "docs/**".')
        for pointer, text in self._entries(at, data, "fetch"):
            if "/" in text:
                self._mistake(
                    pointer, f"{show(text)} is no host.", 'Write a glob such as "*.example.com".'
                )
        for key in data.get("except", {}):
            if key in KEYS and key not in entries and key != "tool":
                message = f"`{key}` cannot be taken out of an action that has no `{key}`."
                fix = f"Write the action with `{key}` too."
                self._mistake((*at, "except", key), message, fix, of_key=True)
        exception = self._pattern((*at, "except"), data["except"]) if "except" in data else None
        arguments = {key: as_text(value) for key, value in data.get("with", {}).items()}
        return Pattern(entries if len(self._problems) == mistakes else {}, arguments, exception)

    def _output(self, data: Data) -> AnswerRules:
        if data.keys() == {"critical"}:
            self._mistake(
                (OUTPUT,),
                "This asks nothing of the answer.",
                "Add `contains`, for one.",
                of_key=True,
            )
        if "json_schema" in data and (fault := user_schema.schema_fault(data["json_schema"])):
            message = f"This is not a JSON Schema: {fault.message}."
            self._mistake((OUTPUT, "json_schema", *fault.at), message, fault.fix)
        if "matches" in data and user_schema.mismatches({"pattern": data["matches"]}, 0, 1):
            message = f"{show(data['matches'])} is not a regular expression."
            self._mistake((OUTPUT, "matches"), message, "Correct it, or use `contains`.")
        return AnswerRules(
            self._document.place((OUTPUT,), of_key=True),
            data.get("critical", False),
            contains=_texts(data, "contains"),
            lacks=_texts(data, "lacks"),
            headings=_texts(data, "headings"),
            matches=data.get("matches"),
            json_schema=data.get("json_schema"),
            max_words=data.get("max_words"),
        )

    def _budget(self, data: Data) -> Budget:
        place = self._document.place((BUDGET, "actions"))
        return Budget(place, data.get("critical", False), int(data["actions"]))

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
