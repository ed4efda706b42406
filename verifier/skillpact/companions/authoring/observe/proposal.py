"""From example commands to a contract that covers what they did, tried before it is offered."""

import os
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from shutil import which
from typing import Any, NamedTuple

from skillpact.analysis.imports import package_of
from skillpact.analysis.packages import foreign_imports, requirement
from skillpact.analysis.project import Project
from skillpact.analysis.scripts import Code, CodeFile
from skillpact.companions.authoring import skeleton
from skillpact.companions.authoring.draft_session import draft_session
from skillpact.companions.authoring.observe.examples import Example, ExampleReader
from skillpact.companions.authoring.observe.expectations import expectations
from skillpact.companions.authoring.observe.generalise import destroys, entries_seen
from skillpact.companions.authoring.observe.inputs import ExampleInputs
from skillpact.companions.authoring.observe.needed_variables import needed_variables
from skillpact.companions.authoring.observe.observation import Observation
from skillpact.companions.authoring.observe.run_examples import run_cases, run_examples
from skillpact.companions.authoring.observe.suites import is_of_a_suite, require_runner
from skillpact.companions.authoring.observe.used_packages import used_packages
from skillpact.companions.authoring.widening import declare_found, declare_violations
from skillpact.environment.options import EnvironmentOptions
from skillpact.environment.secret_mask import SecretMask
from skillpact.environment.session import Session
from skillpact.skill.contract import Contract
from skillpact.skill.contract_reader import DEFAULT_TIMEOUT
from skillpact.skill.contract_writer import add_requirement, as_contract, declare
from skillpact.skill.loader import Skill
from skillpact.skill.scopes import Effect
from skillpact.support.errors import Refusal, UsageError
from skillpact.support.wording import count, listing

_MAX_TRIES = 5
_TIME_TO_SPARE = 4


class Examples(NamedTuple):
    """What the author asks to have observed."""

    commands: Sequence[str]
    setup: Sequence[str] = ()
    inputs: Sequence[str] = ()
    exit_codes: Sequence[int] = ()  # beside 0
    may_replace_inputs: bool = False


class Proposal(NamedTuple):
    """The proposed contract, with the new files that its cases need."""

    data: dict[str, Any]
    new_files: dict[str, bytes]
    cases: list[str]
    credentials: list[str]
    notes: list[str]


def propose(
    skill: Skill, existing: Contract | None, examples: Examples, options: EnvironmentOptions
) -> Proposal:
    for name in options.pass_env:
        if not os.environ.get(name):
            raise UsageError(f"`--pass-env` names {name}, which is not set.")
    return _Proposer(skill, existing, examples, options).run()


class _Proposer:
    def __init__(
        self, skill: Skill, existing: Contract | None, wanted: Examples, options: EnvironmentOptions
    ) -> None:
        self._skill, self._existing, self._wanted = skill, existing, wanted
        self._options = options._replace(jobs=1)
        self._secrets = SecretMask(os.environ.get(name, "") for name in options.pass_env)
        self._code, self._project = Code(skill), Project(skill)
        self._inputs = ExampleInputs(skill, wanted.inputs, may_replace=wanted.may_replace_inputs)
        self._data = (
            deepcopy(existing.document.data)
            if existing
            else skeleton.new_contract(skill, self._project)
        )
        self._credentials: list[str] = []
        self._notes: list[str] = []

    def run(self) -> Proposal:
        data, translator = self._data, ExampleReader(self._skill, self._code, self._inputs)
        steps = [translator.translate(command) for command in self._wanted.setup]
        examples = [translator.translate(command) for command in self._wanted.commands]
        data["kind"] = "tool"
        self._add_setup(steps)
        first_new = len(data["tests"].get("cases", ()))
        places = [self._add_case(example) for example in examples]
        cases = data["tests"]["cases"]
        with draft_session(
            self._skill, self._options, self._inputs.new_files, wants_tracer=True
        ) as (session, copy):
            programs = list(self._likely_programs([*steps, *examples]))
            trial = self._with_likely_packages([*steps, *examples])
            observations = run_examples(session, copy, trial, programs)
            for example, place in zip(examples, places, strict=True):
                self._learn(example, cases[place], observations[place])
            new = {place: observations[place] for place in places if place >= first_new}
            programs += data["permissions"]["exec"].get("scope", ())
            for place, names in needed_variables(session, copy, data, programs, new).items():
                self._require_variables(cases[place], names)
            ids = [cases[place]["id"] for place in dict.fromkeys(places)]
            self._confirm(session, copy, ids)
        found = declare_found(data, self._skill)
        self._credentials += [
            e.target for e in found if e.is_secret and e.kind == "read" and e.target
        ]
        if found:
            files = listing(dict.fromkeys(each.path for each in found), limit=5)
            self._notes.append(f"It also declares what no example did, but {files} can do.")
        self._note_gaps()
        order = ("requirements", "tests", "integrity", "x")
        data |= {key: data.pop(key) for key in order if key in data and not self._existing}
        credentials = list(dict.fromkeys(self._credentials))
        return Proposal(data, self._inputs.new_files, ids, credentials, self._notes)

    def _add_setup(self, steps: list[Example]) -> None:
        tests = self._data.setdefault("tests", {})
        own = ([*_with_variables(step), *step.run] for step in steps)
        earlier = tests.get("setup", [])
        if new := [step for step in (*self._inputs.setup(), *own) if step not in earlier]:
            tests["setup"] = earlier + new

    def _add_case(self, example: Example) -> int:
        """Returns its place among the cases."""
        cases = self._data["tests"].setdefault("cases", [])
        for place, case in enumerate(cases):
            if (case["run"], case.get("env", {})) == (example.run, example.env):
                return place
        if example.test_runner:
            require_runner(self._data, example.test_runner, example.entry[0])
            case = {"id": "suite"}
        else:
            capability = self._capability_for(example)["id"]
            case = {"id": capability.partition(".")[2] or capability, "capability": capability}
        extras = {"env": dict(example.env), "skip_unless_env": list(self._options.pass_env)}
        case |= {"run": example.run, **{k: v for k, v in extras.items() if v}, "expect": {}}
        skeleton.add_case(self._data, case)
        return len(cases) - 1

    def _capability_for(self, example: Example) -> dict[str, Any]:
        """The one whose entry the example starts with, whichever interpreter it names."""
        words = [example.entry[-1], *example.operands]

        def fit(capability: dict[str, Any]) -> int:
            cli = capability.get("entry", {}).get("cli", [])
            own = cli[cli.index(words[0]) :] if words[0] in cli else []
            return len(own) if own == words[: len(own)] else 0

        best: dict[str, Any] = max(self._data["capabilities"], key=fit, default={})
        if fit(best):
            return best
        if script := self._script_of(example):
            subcommand = "".join(w for w in example.operands[:1] if w in script.traits.subcommands)
            capability = skeleton.add_script(self._data, script, subcommand)
            capability["entry"]["cli"] = [*example.entry, *filter(None, [subcommand])]
            return capability
        name = posixpath.splitext(posixpath.basename(example.entry[-1]))[0]
        id_parts = ("tool" if example.script else "cli", name)
        summary = f"Runs {example.script or name}."
        return skeleton.add_capability(self._data, id_parts, summary, {"cli": example.entry})

    def _script_of(self, example: Example) -> CodeFile | None:
        return self._code.scripts.get(example.script or "")

    def _scripts_of(self, example: Example) -> list[CodeFile]:
        if example.test_runner:
            return list(self._code.scripts.values())
        mentioned = re.findall(r"\$SKILL_DIR/([\w./-]+)", " ".join(example.run))
        paths = dict.fromkeys((example.script, *mentioned))
        scripts = (self._code.scripts[path] for path in paths if path in self._code.scripts)
        return [each for script in scripts for each in self._code.with_helpers(script)]

    def _with_likely_packages(self, examples: list[Example]) -> dict[str, Any]:
        """For `--install`, what the examples' scripts import. Only what is loaded is kept."""
        data = deepcopy(self._data)
        scripts = [script for example in examples for script in self._scripts_of(example)]
        for each in foreign_imports(self._code, scripts) if self._options.install else ():
            package = requirement(package_of(each), each.module, is_optional=True)
            add_requirement(data, "packages", package)
        return data

    def _likely_programs(self, examples: list[Example]) -> Iterator[str]:
        yield from self._data["permissions"]["exec"].get("scope", ())
        yield from (example.entry[0] for example in examples if example.test_runner)
        for script in (script for example in examples for script in self._scripts_of(example)):
            yield from (script.interpreter, *script.traits.uses.get("exec", ()))

    def _learn(
        self, example: Example, case: dict[str, Any], observations: Sequence[Observation]
    ) -> None:
        if not observations:
            raise Refusal(f"`{example.typed}` is a case already, and one that is skipped here.")
        data, seen = self._data, entries_seen(example, observations, self._secrets)
        failed = [
            observation
            for observation in observations
            if observation.exit_code not in (0, *self._wanted.exit_codes)
        ]
        if failed and seen["network"] and not failed[0].failure:
            case["network"] = True
            case["expect"] = case.pop("expect") or {"exit_code": 0}
            self._notes.append(
                f"`{example.typed}` cannot finish without {listing(seen['network'])}. It is a "
                "network case, not yet seen to pass: `skillpact check --fix` runs it for real, "
                "and offers what else it does."
            )
        elif failed:
            raise Refusal(self._secrets.hide_in(_why_it_failed(example, failed[0])))
        elif example.test_runner:  # its report changes with each new test, and with the clock
            case["expect"] = case["expect"] or {"exit_code": observations[0].exit_code}
        else:
            case["expect"] = case["expect"] or expectations(observations, self._secrets)
        if (needed := round(observations[0].seconds * _TIME_TO_SPARE)) > DEFAULT_TIMEOUT:
            case.setdefault("timeout_s", needed)
        capability = next(
            (c for c in data["capabilities"] if c["id"] == case.get("capability")), None
        )
        if example.test_runner:
            self._declare_tested_scripts(example, observations[0], seen)
        for effect, entries in seen.items():
            declare(data, capability, effect, entries)
        if capability and destroys(example, observations[0]):
            capability.setdefault("destructive", True)
        self._require(example, seen["exec"], observations[0])
        reads = (o.target for o in observations[0].undeclared["read"] if "credential" in o.verb)
        self._credentials += [*reads, *observations[0].login_settings]
        if blocked := [
            access.target for access in observations[0].undeclared["write"] if access.was_blocked
        ]:
            self._notes.append(f"`{example.typed}` tried to write {listing(blocked)}, in vain.")

    def _declare_tested_scripts(
        self, example: Example, observation: Observation, seen: Mapping[Effect, list[str]]
    ) -> None:
        """A suite does not tell which script had an effect, so each new one gets them all."""
        data, scripts = self._data, self._code.scripts
        ran = [scripts[path] for path in sorted(observation.files_run) if path in scripts]
        ran = [script for script in ran if not is_of_a_suite(script.path)]
        if not ran:
            raise Refusal(
                f"`{example.typed}` runs none of the skill's code, and so proves nothing."
            )
        programs = {script.path for script in self._code.programs()}
        tested = [script for script in ran if script.path in programs]
        entries = {word for c in data["capabilities"] for word in c.get("entry", {}).get("cli", ())}
        for script in tested or ([] if data["capabilities"] else ran):
            if script.cli[-1] not in entries:
                capability = skeleton.add_script(data, script)
                declare(data, capability, "exec", [script.interpreter])
                skeleton.require_program(data, script.interpreter)
                for effect, scope in seen.items():
                    declare(data, capability, effect, scope)

    def _require_variables(self, case: dict[str, Any], names: list[str]) -> None:
        case["skip_unless_env"] = names
        if not names:
            del case["skip_unless_env"]
        for name in names:
            add_requirement(self._data, "env", {"name": name, "secret": True})

    def _require(self, example: Example, programs: list[str], observation: Observation) -> None:
        # Not one that a package brings, such as a browser. `--install` brings uv.
        for name in (each for each in programs if which(each) or each in ("uv", "uvx")):
            skeleton.require_program(self._data, name)
        scripts = self._scripts_of(example)
        for package in used_packages(self._code, self._project, scripts, observation.packages):
            add_requirement(self._data, "packages", package)

    def _confirm(self, session: Session, copy: Skill, ids: list[str]) -> None:
        """Runs the new cases as the gate will. What a first run had no room for is declared now."""
        for _ in range(_MAX_TRIES):
            failed = run_cases(session, copy, self._data).failed
            if not declare_violations(self._data, [case for case in failed if case.id in ids]):
                break
        earlier = self._existing.cases if self._existing else ()
        passed_before = set()
        if self._existing and any(case.id not in ids for case in failed):
            passed_before = {
                c.id for c in run_cases(session, copy, self._existing.document.data).passed
            }
        for case in failed:
            said = f"{case.failures[0].message} {case.stderr_tail[-300:]}".strip()
            if case.id in passed_before:
                why = "would no longer pass after the new setup and inputs"
            elif case.id not in ids:
                self._notes.append(f'The case "{case.id}" was failing already: {said}')
                continue
            elif any(case.id == each.id for each in earlier):
                why = "is this command, and expects something else. Correct or remove it"
            else:
                why = "does not do the same each time"
            raise Refusal(f'Nothing was written. The case "{case.id}" {why}: {said}')

    def _note_gaps(self) -> None:
        contract = as_contract(self._data, self._skill.contract_path)
        entries = {word for capability in contract.capabilities for word in capability.cli}
        left = [
            script.path
            for script in self._code.programs()
            if entries.isdisjoint((script.cli[-1], script.path[:-3].replace("/", ".")))
        ]
        if left:
            self._notes.append(
                f"No example runs {count(len(left), 'other script')} ({listing(left, limit=3)}), "
                "so the contract does not cover what they do."
            )
        if all(case.uses_network or case.skip_unless_env for case in contract.cases):
            self._notes.append(
                "L2 needs a case that passes with no network and no passed variable. "
                "Observe one, such as `--help`."
            )


def _with_variables(step: Example) -> list[str]:
    return ["env", *(f"{name}={value}" for name, value in step.env.items())] if step.env else []


def _why_it_failed(example: Example, observation: Observation) -> str:
    if observation.failure:
        return f"`{example.typed}` did not finish in the sandbox: {observation.failure}."
    lines = (
        line.strip() for line in (observation.stderr or observation.stdout[-600:]).splitlines()
    )
    said = " / ".join([line for line in lines if any(map(str.isalpha, line))][-2:])
    fix = f"Correct that, or give `--allow-exit {observation.exit_code}` if it is meant to."
    if example.left_outside:
        files = listing(example.left_outside)
        fix = f"The sandbox does not hold your files: give {files} with `--input`."
    elif observation.hidden_path_fix:
        fix = observation.hidden_path_fix
    elif re.search(r"No module named|Cannot find (module|package)", observation.stderr):
        fix = observation.package_doubt or "Give `--install`, or list that package in the skill."
    elif re.search(r"(?i)no such file|not found|ENOENT|not exist", said):
        fix = f"It ran in a folder that holds only its inputs; the skill is at $SKILL_DIR. {fix}"
    return f"`{example.typed}` ended with the exit code {observation.exit_code} ({said}). {fix}"
