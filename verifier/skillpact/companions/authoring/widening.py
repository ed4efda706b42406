"""Declares what cases were seen to do, and what files can do, beyond their contract."""

from collections.abc import Iterable, Iterator
from typing import Any

from skillpact.analysis.found import Found
from skillpact.analysis.reading import analysis_of
from skillpact.analysis.scripts import Code
from skillpact.analysis.tree import Tree
from skillpact.audit.found_audit import entry_for, must_declare, with_declarations
from skillpact.companions.authoring import skeleton
from skillpact.skill import skill_md
from skillpact.skill.contract_writer import as_contract, declare
from skillpact.skill.loader import Skill
from skillpact.support.wording import listing
from skillpact.testing.results import CaseResult
from skillpact.trust.private_files import unread_files


def declare_violations(data: dict[str, Any], cases: Iterable[CaseResult]) -> bool:
    """Returns whether there was any to declare."""
    before = repr(data)
    for case in cases:
        capability = next((c for c in data["capabilities"] if c["id"] == case.capability), None)
        for violation in case.violations:
            if violation.entry:
                declare(data, capability, violation.effect, [violation.entry])
    return repr(data) != before


def credentials_among(cases: Iterable[CaseResult]) -> list[str]:
    violations = (violation for case in cases for violation in case.violations)
    return list(
        dict.fromkeys(v.target for v in violations if "the credential" in v.problem.message)
    )


def credentials_warning(paths: Iterable[str]) -> str:
    touched = listing(paths, limit=50)
    return f"It tried to read credentials: {touched}. Accept that only if it needs them."


def visible_code(skill: Skill) -> Code:
    """The skill's files as the gate reads them, without the caller's private ones."""
    return Code(skill, Tree(skill.folder, skill.path, hidden=unread_files(skill)))


def declare_found(data: dict[str, Any], skill: Skill) -> list[Found]:
    """Declares what the skill's files can certainly do, and returns what that was."""
    code, declared = visible_code(skill), []
    analysis = analysis_of(code)
    # What is named goes first, since a scope might then cover what is not known.
    for wants_named in (True, False):
        contract = as_contract(data, skill.contract_path)
        for found in must_declare(with_declarations(analysis, contract), contract):
            if found.effect and (found.target is not None) == wants_named:
                entry = entry_for(found)
                for capability in capabilities_behind(found, code, data):
                    declare(data, capability, found.effect, [entry] if entry else None)
                declared.append(found)
    return declared


def capabilities_behind(found: Found, code: Code, data: dict[str, Any]) -> list[dict[str, Any]]:
    """Those whose entry leads to the file. Where there is none, one is added for it."""

    def files_of(capability: dict[str, Any]) -> Iterator[str]:
        entry = capability.get("entry", {})
        yield entry.get("doc", "")
        for word in entry.get("cli", ()):
            if script := code.scripts.get(word.removeprefix("$SKILL_DIR/")):
                yield from (each.path for each in code.with_helpers(script))

    own = found.path if found.path in code.scripts else skill_md.FILE_NAME
    if behind := [each for each in data["capabilities"] if own in files_of(each)]:
        return behind
    starts = (each for each in code.programs() if own in (h.path for h in code.with_helpers(each)))
    script = next(starts, code.scripts.get(own))
    if script and not script.path.startswith("../"):  # an entry must be in the skill
        return [skeleton.add_script(data, script)]
    guides = [each for each in data["capabilities"] if skill_md.FILE_NAME in files_of(each)]
    return guides or [skeleton.add_guide(data)]
