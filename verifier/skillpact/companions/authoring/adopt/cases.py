"""Tries the candidates once, offline, and makes cases of those that work."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from copy import deepcopy
from itertools import chain
from shutil import which
from typing import Any, NamedTuple

from skillpact.analysis.imports import package_of
from skillpact.analysis.packages import foreign_imports, requirement
from skillpact.analysis.scripts import CodeFile
from skillpact.companions.authoring.adopt.candidates import (
    Candidate,
    documented_commands,
    help_command,
    suite_commands,
    usage_command,
)
from skillpact.companions.authoring.adopt.from_reading import SkillReading
from skillpact.companions.authoring.draft_session import draft_session
from skillpact.companions.authoring.observe.examples import Example, ExampleReader
from skillpact.companions.authoring.observe.inputs import ExampleInputs
from skillpact.companions.authoring.observe.observation import Observation
from skillpact.companions.authoring.observe.proposal import Examples, propose
from skillpact.companions.authoring.observe.run_examples import run_once
from skillpact.companions.authoring.observe.suites import is_of_a_suite, require_runner
from skillpact.companions.authoring.skeleton import ON_EVERY_SYSTEM
from skillpact.environment.options import EnvironmentOptions
from skillpact.skill.contract_writer import add_requirement, as_contract
from skillpact.skill.inline_metadata import read_inline_metadata
from skillpact.support.errors import Refusal, UsageError
from skillpact.support.wording import clip, listing, word_set

_MAX_CANDIDATES = 12  # in each round
_SECONDS, _SUITE_SECONDS = 15, 60
_USAGE = re.compile(r"(?im)\busage(?=:| *$)|^usage\b")
# What a case may require, so that the workflow passes with no step of the author's.
_ON_A_RUNNER = word_set(
    "bash curl file gcc gh git gzip jq make node npm npx openssl perl python python3 rsync ruby"
    " sqlite3 tar unzip uv uvx wget zip"
    " getopt hostname id md5sum nproc od paste ps realpath readlink sha256sum stat timeout tput"
    " env uname which whoami"
)


class FoundCases(NamedTuple):
    """A contract with the cases that were found."""

    data: dict[str, Any]
    obstacle: str = ""  # why there is none


class _Trial(NamedTuple):
    candidate: Candidate
    example: Example
    observation: Observation


def with_cases(
    reading: SkillReading, data: dict[str, Any], options: EnvironmentOptions
) -> FoundCases:
    """Raises MachineError where there is no sandbox."""
    skill, code = reading.skill, reading.code
    trials: list[_Trial] = []
    refusals: list[str] = []

    def try_all(candidates: Iterable[Candidate]) -> None:
        for group in _by_packages([*candidates][:_MAX_CANDIDATES]):
            try:
                trials.extend(_try(reading, data, group, options))
            except Refusal as refusal:
                refusals.append(str(refusal))

    def not_run() -> list[CodeFile]:
        ran = {path for t in trials if not _fault(t) for path in t.observation.files_run}
        return [script for script in code.programs() if script.path not in ran]

    try_all([*suite_commands(skill), *documented_commands(skill, code)])
    try_all(map(help_command, not_run()))
    tried = {trial.candidate.script for trial in trials}
    try_all(
        usage_command(s) for s in not_run() if s in tried and _USAGE.search(s.traits.source.text)
    )
    working = [trial for trial in trials if not _fault(trial)]
    faults = (f"`{t.candidate.command}` {_fault(t)}." for t in trials if _fault(t))
    obstacle = next(chain(refusals, faults), "")
    # A command may have worked only once, or only after one that is now left out.
    helps = [trial for trial in working if trial.candidate.is_help]
    alone = [[trial] for trial in working[:3] if trial not in helps]
    for chosen in filter(None, (working, *(each for each in (helps, *alone) if each != working))):
        try:
            return FoundCases(_observe(reading, data, chosen, options))
        except Refusal as refusal:
            obstacle = str(refusal).removeprefix("Nothing was written. ")
    return FoundCases(data, obstacle)


def _by_packages(candidates: list[Candidate]) -> Iterable[list[Candidate]]:
    """A header that cannot be met stops all that is tried with it, so each kind goes apart."""
    groups: dict[object, list[Candidate]] = {}
    for each in candidates:
        header = each.script and read_inline_metadata(each.script.traits.source.text)
        groups.setdefault(header.text if header else each.script is None, []).append(each)
    return groups.values()


def _try(
    reading: SkillReading,
    data: dict[str, Any],
    candidates: Sequence[Candidate],
    options: EnvironmentOptions,
) -> list[_Trial]:
    skill, code, trial = reading.skill, reading.code, deepcopy(data)
    inputs = ExampleInputs(skill, (), may_replace=False)
    reader, examples = ExampleReader(skill, code, inputs), list[tuple[Candidate, Example]]()
    for candidate in candidates:
        with suppress(Refusal, UsageError):  # such as one that names a file of secrets
            examples.append((candidate, reader.translate(candidate.command)))
    if not examples:
        return []
    cases, programs = [], [*data["permissions"]["exec"].get("scope", ())]
    for number, (candidate, example) in enumerate(examples):
        seconds = _SECONDS if candidate.script else _SUITE_SECONDS
        cases.append({"id": f"{number}", "run": example.run, "expect": {}, "timeout_s": seconds})
        programs.append(example.entry[0])
        if example.test_runner:
            require_runner(trial, example.test_runner, example.entry[0])
        scripts = code.with_helpers(candidate.script) if candidate.script else code.scripts.values()
        for each in foreign_imports(code, scripts) if options.install else ():
            package = requirement(package_of(each), each.module, is_optional=True)
            add_requirement(trial, "packages", package)
    trial["tests"] = {"setup": list(inputs.setup()), "cases": cases}
    with draft_session(skill, options._replace(jobs=1), wants_tracer=True) as (session, copy):
        seen = run_once(session, copy, trial, [*programs, *_ON_A_RUNNER - {"uv", "uvx", "npx"}])
    return [_Trial(*examples[place], observation) for place, observation in seen.items()]


def _fault(trial: _Trial) -> str:
    """Why it would not make a case that means something, and that passes on a runner too."""
    candidate, _, seen = trial
    if seen.failure:
        return f"does not finish: {seen.failure}"
    if hosts := [each.entry for each in seen.undeclared["network"]]:
        return f"needs {listing(hosts, limit=2)}"
    names = (each.target.rpartition("/")[2] for each in seen.undeclared.get("exec", ()))
    started = filter(which, (*names, seen.launcher or "env"))  # any other has come with a package
    if programs := sorted(filter(_may_be_missing, {*seen.missed_programs, *started})):
        return f"needs {listing(programs, limit=3)}"
    if candidate.is_help and _usage_of(seen):
        return ""
    if seen.exit_code:
        lines = (seen.stderr or seen.stdout).strip().splitlines()[::-1]
        said = next((each for each in lines if re.search(r"(?i)error", each)), "".join(lines[:1]))
        return f"ends with {seen.exit_code}" + f" ({clip(said.strip(), 80)})" * bool(said)
    if not candidate.script:
        return "runs none of its code" * all(map(is_of_a_suite, seen.files_run))
    traits = candidate.script.traits
    knows_help = traits.has_help or "--help" in traits.source.text
    has_helped = knows_help and candidate.command.endswith("--help") and seen.stdout.strip()
    return "prints no help" if candidate.is_help and not has_helped else ""


def _may_be_missing(program: str) -> bool:
    return program not in _ON_A_RUNNER and program not in ON_EVERY_SYSTEM


def _usage_of(seen: Observation) -> dict[str, str]:
    """The expectation that tells a script's usage from a crash, which may have its exit code."""
    streams = {"stdout_contains": seen.stdout, "stderr_contains": seen.stderr}
    if "Traceback" in seen.stderr:  # which may quote the line that holds the usage
        return {}
    return {key: found[0] for key, text in streams.items() if (found := _USAGE.search(text))}


def _observe(
    reading: SkillReading, data: dict[str, Any], trials: list[_Trial], options: EnvironmentOptions
) -> dict[str, Any]:
    commands = [trial.candidate.command for trial in trials]
    examples = Examples(commands, exit_codes=[t.observation.exit_code or 0 for t in trials])
    existing = as_contract(data, reading.skill.contract_path)
    proposed = propose(reading.skill, existing, examples, options).data
    for trial, case in zip(trials, proposed["tests"]["cases"], strict=True):
        if case.get("network") or case["expect"]["exit_code"] != trial.observation.exit_code:
            raise Refusal(f"`{trial.candidate.command}` does not do the same each time.")
        if trial.candidate.is_help:
            case["expect"] = _usage_of(trial.observation) | case["expect"]
    return proposed
