"""Holds what was found in a skill's files against its contract."""

import re
from collections.abc import Iterator

from skillpact.analysis.found import Analysis, Found
from skillpact.analysis.imports import package_key
from skillpact.analysis.marks import LOOPBACK
from skillpact.analysis.programs import PLAIN_UTILITIES
from skillpact.analysis.shell import Word
from skillpact.analysis.shell.launchers import launched, program_name
from skillpact.audit.exemptions import CACHES, exempts
from skillpact.environment.paths import PathScope
from skillpact.skill.allowed_tools import effects_of_tools
from skillpact.skill.contract import Contract
from skillpact.skill.not_run import not_run_marks
from skillpact.skill.scopes import LOCAL, PATH_EFFECTS, VERBS, Effect, Reach, is_local
from skillpact.skill.source import CodedProblem, Problem
from skillpact.support.wording import listing, show

_MAX_ERRORS = 50


def with_declarations(analysis: Analysis, contract: Contract) -> Analysis:
    """Marks what the contract declares, and what it sets aside as not run."""
    set_aside = {each.path for each in analysis.found if _is_marked(each.path, contract)}
    set_aside -= files_run_despite_mark(analysis, contract).keys()
    found = (
        each._replace(is_declared=declares(contract, each), is_not_run=each.path in set_aside)
        for each in analysis.found
    )
    return analysis._replace(found=tuple(found))


def declares(contract: Contract, found: Found) -> bool:
    """For a target that is not known: whether a scope might cover it."""
    wanted = contract.requirements
    if package := found.package:
        keys = {
            package_key(p.ecosystem, name)
            for p in wanted.packages
            for name in (p.name, p.module or "")
        }
        return package_key(*package[:2]) in keys
    if found.kind == "variable":
        return any(each.name == found.target for each in wanted.variables)
    if found.kind == "grant":
        needs = [
            (contract.reach(e), entries) for e, entries in effects_of_tools([found.target or ""])
        ]
        return bool(needs) and all(
            reach.is_unlimited if entries is None else all(_covers(reach, e) for e in entries)
            for reach, entries in needs
        )
    return found.effect is not None and _covers(contract.reach(found.effect), found.target)


def must_declare(analysis: Analysis, contract: Contract) -> list[Found]:
    """What is certain, undeclared and enough to fail the skill. After `with_declarations`."""
    tested = _files_of_cases(analysis, contract)
    return [
        each
        for each in analysis.found
        if each.effect and each.is_certain and not each.is_declared and not each.is_not_run
        if _is_weighty(each, contract.reach(each.effect), is_tested=each.path in tested)
    ]


def entry_for(found: Found) -> str | None:
    """The scope entry that would declare it. None: only the level `any` is sure to."""
    target = found.target
    if found.kind == "network" and target and is_local(target):
        return LOCAL
    if found.effect in PATH_EFFECTS and target and target.startswith("*/"):
        return f"~{target[1:]}"
    if found.effect in PATH_EFFECTS and not (target or "").startswith(("~", "/", "$SKILL_DIR")):
        return "$INPUT" if found.kind == "read" else "$OUTPUT"
    return target and target.partition("/..")[0]


def action_of(found: Found) -> str:
    """Such as "reach a.test"."""
    unknown = {"network": "a host", "exec": "a program"}.get(found.kind, "a path")
    target = found.target or f"{unknown} that cannot be worked out"
    return f"{VERBS[found.kind]} {target}"


def undeclared_problems(
    analysis: Analysis, contract: Contract
) -> Iterator[tuple[Found | None, CodedProblem]]:
    """An error for each thing that must be declared, and one warning for all the rest."""
    weighty = must_declare(analysis, contract)
    for found in weighty[:_MAX_ERRORS]:
        subject = "These instructions" if found.origin == "instructions" else "This code"
        message = f"{subject} can {action_of(found)}, which the contract does not declare."
        yield (
            found,
            CodedProblem(
                "X_FOUND_UNDECLARED", Problem(message, _fix(found, contract), found.place)
            ),
        )
    others = [
        each
        for each in analysis.found
        if each.target and not (each.is_declared or each.is_not_run) and each not in weighty
        if each.kind in ("network", "exec", "package") or each.is_secret or _is_a_permission(each)
        if each.kind != "variable"
        and not (each.kind == "exec" and each.target in analysis.interpreters)
    ]
    if others:
        names = listing(dict.fromkeys(each.target or "" for each in others), limit=10)
        message = f"Its files also use {names}, which the contract does not declare."
        fix = "Declare what the skill needs. `skillpact inspect` shows each line."
        yield None, CodedProblem("X_FOUND_UNLISTED", Problem(message, fix, others[0].place))


def files_run_despite_mark(analysis: Analysis, contract: Contract) -> dict[str, str]:
    """Each file that is marked as not run, with what runs it all the same."""
    cases = ((f"the case {show(case.id)}", case.run) for case in contract.cases)
    entries = ((f"the capability {show(each.id)}", each.cli) for each in contract.capabilities)
    runs = {
        path: who
        for who, argv in (*entries, *cases)
        for word in launched([Word(each) for each in argv])[:1]
        if (path := word.text.removeprefix("$SKILL_DIR/")) != word.text
    }
    runs |= {
        path: user
        for path, users in analysis.used_by.items()
        for user in sorted(users)
        if not _is_marked(user, contract)
    }
    return {path: who for path, who in runs.items() if _is_marked(path, contract)}


def _is_marked(path: str, contract: Contract) -> bool:
    return any(mark.covers(path) for mark in not_run_marks(contract))


def _is_a_permission(found: Found) -> bool:
    return found.kind == "grant" and any(effects_of_tools([found.target or ""]))


def _covers(reach: Reach, target: str | None) -> bool:
    if target is None or reach.is_empty or reach.is_unlimited:
        return not reach.is_empty
    if reach.effect == "exec":
        names = (program_name(entry) for entry in reach.entries)
        return reach.allows(target) or program_name(target) in names
    if reach.effect == "network":
        return reach.overlaps(target) or (target == LOOPBACK and reach.allows("127.0.0.1"))
    is_callers_choice = not target.startswith(("~", "/", "*", "$SKILL_DIR"))
    folder = re.sub(r"^\*(?=/)", "~", target).partition("*")[0].rstrip("/")
    return is_callers_choice or PathScope.of(reach).allows(folder, is_folder=True)


def _is_weighty(found: Found, reach: Reach, *, is_tested: bool) -> bool:
    if found.is_secret:
        return True
    if found.origin == "instructions" and not found.is_unasked:
        return False
    if found.kind == "exec":
        return found.target not in PLAIN_UTILITIES
    if found.kind == "network":  # it may be a server that the skill has just started
        return found.target != LOOPBACK
    # A literal path may be a temporary one, and what is read may be the case's own making.
    # Where a case runs the file, the audit knows better.
    target = found.target or "~"
    is_sure = target == "$OUTPUT" or (target == "$INPUT" and not is_tested)
    if found.kind == "write" and target[0] not in "~/" and not is_tested:
        is_sure = not exempts(CACHES, f"$WORKDIR/{target}")
    return reach.is_empty and is_sure


def _files_of_cases(analysis: Analysis, contract: Contract) -> set[str]:
    """Those that a case names, and all that these start or include."""
    words = " ".join(word for case in contract.cases for word in case.run)
    files = set(re.findall(r"\$SKILL_DIR/([\w./-]+)", words))
    while more := {path for path, users in analysis.used_by.items() if users & files} - files:
        files |= more
    return files


def _fix(found: Found, contract: Contract) -> str:
    effect: Effect = found.effect or "exec"
    entry = entry_for(found)
    if entry is None:
        edit = f'name what it needs in permissions.{effect}, or use the level "any"'
    elif contract.reach(effect).is_empty:
        edit = f'set permissions.{effect} to {{"level": "scoped", "scope": [{show(entry, 300)}]}}'
    else:
        edit = f"add {show(entry, 300)} to permissions.{effect}.scope"
    return f"If that is intended, {edit}, as `skillpact check --fix --widen` does."
