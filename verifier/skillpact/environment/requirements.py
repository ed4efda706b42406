"""Checks a contract's requirements against what its tests will see, inside the sandbox."""

import json
import os
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any, NamedTuple

from skillpact.environment import dependencies
from skillpact.environment.package_probes import PROBES
from skillpact.environment.results import NOT_ON_PATH, Requirement
from skillpact.environment.skill_environment import SkillEnvironment
from skillpact.skill.contract import Argv, Dependency, Package, RequiredProgram, Variable
from skillpact.skill.source import CodedProblem
from skillpact.support import bounded
from skillpact.support.wording import show

_PROBE_SECONDS = 30
_PROBE_CHARACTERS = 2**22
_USUAL_VERSION = re.compile(r"([0-9]{1,20}(?:\.[0-9]{1,20})+(?:(?:a|b|rc)[0-9]+)?)")
_INSTALLERS = {"pypi": "python3 -m pip install", "npm": "npm install"}


class _Answer(NamedTuple):
    stdout: str = ""
    stderr: str = ""


def check_requirements(
    environment: SkillEnvironment,
) -> tuple[list[Requirement], list[CodedProblem]]:
    return _Checker(environment).run()


class _Checker:
    def __init__(self, environment: SkillEnvironment) -> None:
        self._environment = environment
        self._contract = environment.contract
        self._wanted = environment.contract.requirements
        self._features = {
            feature: (*capability.at, "requires_features", index)
            for capability in self._contract.capabilities
            for index, feature in enumerate(capability.requires_features)
        }
        self._feature_lists = {
            kind: argv
            for each in self._wanted.programs
            for kind, argv in each.features_check.items()
        }
        self._package_probes = {
            ecosystem: (*PROBES[ecosystem], json.dumps([[p.name, p.module] for p in packages]))
            for ecosystem in PROBES
            if (packages := self._packages_of(ecosystem))
        }
        self._answers: dict[Argv, _Answer] = {}

    def run(self) -> tuple[list[Requirement], list[CodedProblem]]:
        probes = {program.check for program in self._wanted.programs}
        probes |= {self._feature_lists[feature.partition(":")[0]] for feature in self._features}
        probes |= set(self._package_probes.values())
        with ThreadPoolExecutor(self._environment.session.slots.count) as pool:
            self._answers = dict(zip(probes, pool.map(self._ask, probes), strict=True))
        results = [
            *map(self._program, self._wanted.programs),
            *map(self._feature, sorted(self._features)),
            *self._packages(),
            *map(self._skill, self._wanted.skills),
            *(self._variable(each) for each in self._wanted.variables if each.is_required),
        ]
        return results, list(self._unchecked())

    def _ask(self, argv: Argv) -> _Answer:
        environment = self._environment
        if not environment.has_program(argv[0]):
            return _Answer()
        workspace = environment.new_workspace(is_for_cases=False)
        command = environment.command(argv, workspace, _PROBE_SECONDS)
        with environment.session.slots.one(), closing(environment.launch(command)) as outcome:
            workspace.discard()
            return _Answer(*(s.head(_PROBE_CHARACTERS) for s in (outcome.stdout, outcome.stderr)))

    def _program(self, program: RequiredProgram) -> Requirement:
        details: dict[str, Any] = {
            "required": program.version,
            "optional": program.is_optional,
            "found": None,
        }
        met = Requirement(
            program.name, "program", self._contract.place(*program.at), details=details
        )
        if not self._environment.has_program(program.check[0]):
            if via := next(filter(self._environment.has_program, program.alternatives), None):
                details["via"] = via
                return met
            details["reason"] = NOT_ON_PATH
            fix = f"Install {program.check[0]} before the check, in a folder that is on PATH."
            if program.check[0] in ("uv", "uvx"):
                fix = "Give `--install`, which brings uv and the packages that it needs."
            return met if program.is_optional else met._replace(reason=NOT_ON_PATH, fix=fix)
        try:
            details["found"] = _find_version(
                program.version_regex, "".join(self._answers[program.check])
            )
        except (ValueError, bounded.TookTooLong) as error:
            fix = "Write a regular expression whose first group is the version."
            return met._replace(reason=f'its "version_regex" cannot be used: {error}', fix=fix)
        return _constrained(met, details["found"], program.version, ">=")

    def _feature(self, feature: str) -> Requirement:
        kind, _, name = feature.partition(":")
        argv = self._feature_lists[kind]
        met = Requirement(feature, "feature", self._contract.place(*self._features[feature]))
        if name in self._answers[argv].stdout.split():
            return met
        fix = f"Install a build of {argv[0]} that has it."
        return met._replace(reason=f"`{' '.join(argv)}` does not list {name}", fix=fix)

    def _packages(self) -> list[Requirement]:
        """Where the installation has failed, its cause stands for all that is then not found."""
        unmet = self._environment.packages.unmet
        checked = map(self._package, self._wanted.packages)
        return [*unmet, *(each for each in checked if each.is_met or not unmet)]

    def _package(self, package: Package) -> Requirement:
        name, place = f"{package.ecosystem}:{package.name}", self._contract.place(*package.at)
        if package.ecosystem not in PROBES:
            unchecked = {"found": None, "required": package.version, "reason": "not checked"}
            return Requirement(name, "package", place, details=unchecked)
        is_found, version, hooks = self._package_answer(package)
        details = {"found": is_found, "required": package.version, "version": version}
        met = Requirement(
            name, "package", place, details=details | ({"startup_hooks": hooks} if hooks else {})
        )
        if is_found:
            return _constrained(met, version, package.version, "==")
        command = f"{_INSTALLERS[package.ecosystem]} {package.name}"
        fix = f"Give `--install`, or run `{command}` first."
        if self._environment.session.options.install:
            fix = 'It was installed, so correct its "import".'
        reason = f"the tests' {PROBES[package.ecosystem][0]} does not find it"
        return met if package.is_optional else met._replace(reason=reason, fix=fix)

    def _package_answer(self, package: Package) -> tuple[bool, str | None, list[str]]:
        """A package's own code can run in the probe, so its answer may be anything."""
        printed = self._answers[self._package_probes[package.ecosystem]].stdout
        try:
            answers = json.loads(printed.rstrip().rpartition("\n")[2])
            is_found, version, hooks = answers[self._packages_of(package.ecosystem).index(package)]
            return is_found is True, str(version) if version else None, [*map(str, hooks)]
        except (ValueError, LookupError, TypeError, RecursionError):
            return False, None, []

    def _skill(self, dependency: Dependency) -> Requirement:
        found = self._environment.dependencies[dependency.name]
        details = {"found": str(found.folder) if found else None}
        place = self._contract.place(*dependency.at)
        met = Requirement(f"skill:{dependency.name}", "skill", place, details=details)
        if found:
            return _constrained(met, dependencies.version_of(found), dependency.version, ">=")
        fix = "Add it to this checkout, or name the folder that holds it with `--skills-path`."
        return met if dependency.is_optional else met._replace(reason="not found", fix=fix)

    def _variable(self, variable: Variable) -> Requirement:
        """A contract whose cases set the variable, or skip without it, has seen to it."""
        name = variable.name
        is_passed = name in self._environment.session.options.pass_env and bool(
            os.environ.get(name)
        )
        is_handled = any(
            name in (*case.env, *case.skip_unless_env) for case in self._contract.cases
        )
        place = self._contract.place(*variable.at)
        met = Requirement(f"env:{name}", "env", place, details={"found": is_passed})
        if is_passed or is_handled or name in self._environment.variables:
            return met
        fix = (
            f"Set it and allow it with `--pass-env {name}`, "
            'or name it in the "env" or "skip_unless_env" of a case.'
        )
        return met._replace(reason="the sandbox is not given this variable", fix=fix)

    def _unchecked(self) -> Iterator[CodedProblem]:
        for package in self._wanted.packages:
            if package.ecosystem not in PROBES:
                message = f"{show(package.name)} was not checked: only pypi and npm packages are."
                fix = "If it provides a program, list that under requirements.binaries."
                yield CodedProblem(
                    "X_REQUIREMENT_UNCHECKED", self._contract.problem(package.at, message, fix)
                )

    def _packages_of(self, ecosystem: str) -> list[Package]:
        return [package for package in self._wanted.packages if package.ecosystem == ecosystem]


def _constrained(
    met: Requirement, version: str | None, constraint: str | None, default_operator: str
) -> Requirement:
    if not constraint:
        return met
    from skillpact.environment.versions import UnreadableConstraint, satisfies

    try:
        if satisfies(version or "", constraint, default_operator):
            return met
    except UnreadableConstraint:
        fix = 'Write clauses such as ">=1.2, <2", with == != >= <= > < or ~=.'
        return met._replace(reason=f"the constraint {show(constraint)} is unreadable", fix=fix)
    found = f"found {version}" if version else "its version is unknown"
    fix = "Install a version that fits, or change the constraint."
    return met._replace(reason=f"needs {constraint}, but {found}", fix=fix)


def _find_version(pattern: str | None, text: str) -> str | None:
    if pattern is None:
        found = _USUAL_VERSION.search(text[: 2**16])
        return found[1] if found else None
    try:
        if not re.compile(pattern).groups:
            raise ValueError("it has no group")
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(error) from None
    return bounded.call(bounded.first_group, pattern, text[: 2**16])
