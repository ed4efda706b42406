"""Checks of skill-runtime.json, and of whether it agrees with the contract and SKILL.md."""

import re
from collections.abc import Iterator
from itertools import islice

from skillpact.rules.portable_schema import portability_faults
from skillpact.skill.contract import Capability, Contract
from skillpact.skill.inline_metadata import read_inline_metadata
from skillpact.skill.loader import Skill
from skillpact.skill.manifest import EFFECT_OF, ENGINES, Manifest, ManifestTool
from skillpact.skill.skill_md import SkillMd
from skillpact.skill.source import CodedProblem, Problem, Source, Unreadable
from skillpact.support.wording import choices, show, suggest

_MAX_REPORTED = 200


def check_manifest(skill: Skill, manifest: Manifest | Unreadable) -> Iterator[CodedProblem]:
    if isinstance(manifest, Unreadable):
        yield CodedProblem("X_MANIFEST", manifest.problem)
        return
    for problem in islice(_faults(skill, manifest), _MAX_REPORTED):
        yield CodedProblem("X_MANIFEST", problem)
    for problem in _disagreements(skill, manifest):
        yield CodedProblem("X_DISAGREEMENT", problem)


def _faults(skill: Skill, manifest: Manifest) -> Iterator[Problem]:
    yield from manifest.problems
    names = set()
    for tool in manifest.tools:
        if tool.name in names:
            message = f"An earlier tool already has the name {show(tool.name)}."
            yield manifest.problem((*tool.at, "name"), message, "Give each its own.")
        names.add(tool.name)
        yield from _schema_faults(manifest, tool)
        yield from _entry_faults(skill, manifest, tool)
        if tool.engine == "wasmtime" and set(tool.effects) - {"read"}:
            message = "A wasmtime tool may declare only filesystem-read."
            yield manifest.problem((*tool.at, "capabilities"), message, "Remove the others.")


def _schema_faults(manifest: Manifest, tool: ManifestTool) -> Iterator[Problem]:
    is_closed = tool.input_schema.get("additionalProperties") is False
    if tool.input_schema.get("type") != "object" or not is_closed:
        fix = 'Give it "type": "object" and "additionalProperties": false.'
        yield manifest.problem((*tool.at, "inputSchema"), "This must be a closed object.", fix)
    for key, schema in (("inputSchema", tool.input_schema), ("outputSchema", tool.output_schema)):
        for at, message, fix in portability_faults(schema or {}, (*tool.at, key)):
            yield manifest.problem(at, message, fix)


def _entry_faults(skill: Skill, manifest: Manifest, tool: ManifestTool) -> Iterator[Problem]:
    at, extensions = (*tool.at, "entrypoint"), ENGINES[tool.engine].extensions
    if not tool.path.endswith(extensions):
        message = f"The engine {tool.engine} does not run {show(tool.path)}."
        yield manifest.problem((*at, "path"), message, f"Name a {choices(extensions)} file.")
    elif not (file := skill.files.resolve(tool.path)) or not file.is_file():
        fix = suggest(tool.path, skill.files.entries, "Name a file within the skill's folder.")
        yield manifest.problem((*at, "path"), f"{show(tool.path)} is not in the skill.", fix)
    elif tool.engine == "python-uv":
        try:
            yield from _pin_faults(Source.read(file, skill.shown(tool.path)))
        except Unreadable as error:
            yield error.problem
    if any("\0" in word for word in tool.args):
        yield manifest.problem((*at, "args"), "An argument holds a NUL character.", "Remove it.")


def _pin_faults(script: Source) -> Iterator[Problem]:
    from packaging.requirements import InvalidRequirement, Requirement

    block = read_inline_metadata(script.text)
    start = script.offset(block.line) if block else 0
    if not block or block.dependencies is None:
        fix = "Add the lines `# /// script`, `# dependencies = []` and `# ///`."
        message = "A python-uv tool needs a valid PEP 723 block that lists its dependencies."
        yield Problem(message, fix, script.place(start))
        return
    for text in block.dependencies:
        try:
            parsed = Requirement(text)
        except InvalidRequirement:
            parsed = None
        is_plain = parsed and not parsed.extras and not parsed.marker
        if not (parsed and is_plain and re.fullmatch(r"==[^=*,]+", str(parsed.specifier))):
            found = max(script.text.find(text, start), start)
            fix = "Write name==version, with no range, extra or marker."
            place = script.place(found, found + len(text))
            yield Problem(f"{show(text)} is not an exact pin.", fix, place)


def _disagreements(skill: Skill, manifest: Manifest) -> Iterator[Problem]:
    if manifest.name and isinstance(skill.skill_md, SkillMd) and manifest.name != skill.name:
        message = (
            f"The manifest is for {show(manifest.name)}, but SKILL.md says {show(skill.name)}."
        )
        yield manifest.problem(("name",), message, "Use the same name in both.")
    if not (contract := skill.contract) or contract.schema_problems:
        return
    for tool in manifest.tools:
        if capability := tool.capability_in(contract):
            yield from _effect_disagreements(manifest, tool, contract, capability)
            yield from _shape_disagreements(manifest, tool, capability)
        else:
            yield manifest.unmatched(tool)


def _effect_disagreements(
    manifest: Manifest, tool: ManifestTool, contract: Contract, capability: Capability
) -> Iterator[Problem]:
    for name, effect in EFFECT_OF.items():
        reach = contract.reach(effect, capability)
        if effect == "exec":
            reach = reach._replace(entries=tuple(set(reach.entries).difference(tool.own_programs)))
        if (effect in tool.effects) == reach.is_empty:
            has, lacks = ("manifest", "contract") if reach.is_empty else ("contract", "manifest")
            message = f"The {has} gives {show(tool.name)} {name}, but the {lacks} does not."
            fix = "Declare it in both or in neither. A call gets only what both declare."
            yield manifest.problem((*tool.at, "capabilities"), message, fix)


def _shape_disagreements(
    manifest: Manifest, tool: ManifestTool, capability: Capability
) -> Iterator[Problem]:
    for hint, value in tool.annotations.items():
        if capability.mcp_hints[hint] != value:
            message = f"The contract implies that {hint} is {show(not value)}."
            yield manifest.problem((*tool.at, "annotations", hint), message, "Correct one of them.")
    for name in capability.inputs_missing_from(tool.input_schema):
        message = f"The contract has the input {show(name)}, which this schema lacks."
        yield manifest.problem((*tool.at, "inputSchema"), message, "Correct one of them.")
