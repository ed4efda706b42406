"""The bytes that run: a private copy of the skill, verified, and renewed when its files change."""

import hashlib
import os
import shutil
import sys
import threading
import weakref
from collections.abc import Iterable, Iterator
from functools import cached_property

from skillpact.companions.runtime.errors import SkillError, invalid
from skillpact.companions.runtime.tools import Tool
from skillpact.environment.requirements import check_requirements
from skillpact.environment.session import Session
from skillpact.environment.skill_environment import SkillEnvironment
from skillpact.policy.decision import is_trusted
from skillpact.policy.model import Policy
from skillpact.rules.catalogue import Finding
from skillpact.rules.validation import Validation, validate
from skillpact.skill.files import Kind, is_in_git_folder, walk
from skillpact.skill.harness_fields import Needs
from skillpact.skill.loader import Skill, load_skill
from skillpact.skill.manifest import Manifest
from skillpact.skill.skill_md import SkillMd
from skillpact.support.hashing import digest
from skillpact.support.wording import listing
from skillpact.trust.roots import Roots

_Stamps = dict[str, tuple[int, ...]]


class Verified:
    """A private copy of a skill that passed verification."""

    def __init__(self, session: Session, tools: list[Tool], policy: Policy | None) -> None:
        """`tools` are all those of one skill."""
        loaded, self._tools, self._session = tools[0].skill, tools, session
        self.stamps = stamps_of(loaded)
        current = load_skill(loaded.path)
        if _declaration(current) != _declaration(loaded):
            raise invalid(
                f"What {loaded.name} declares has changed since it was loaded. Start again."
            )
        folder = session.new_path("skill")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        self.skill = current.snapshot(folder / "files", withheld=frozenset())
        validation = validate_for(self.skill, policy)
        for error in validation.errors:
            if stands_in_the_way(loaded, error):
                raise invalid(f"{error.code}: {error.problem.located}")
        self.is_trusted = trusts(policy, self.skill, validation)
        self.digest = _digest_of(self.skill)

    @cached_property
    def environment(self) -> SkillEnvironment:
        """Raises SkillError while a requirement is unmet. This runs the skill's probes."""
        first = self._tools[0]
        needs = first.fields.needs
        programs = [*needs.programs, *needs.one_of_programs]
        programs += [p for tool in self._tools if tool.manifest for p in tool.manifest.own_programs]
        programs += [words[0] for words in first.fields.allowed_commands or ()]
        commands = [*(tool.argv for tool in self._tools), *((name,) for name in programs)]
        # Cases are not run here, so what they would see to does not count.
        contract = first.contract._replace(cases=(), setup=())
        environment = SkillEnvironment(self._session, self.skill, contract, commands=commands)
        unmet = [
            each.problem.text for each in check_requirements(environment)[0] if not each.is_met
        ]
        if unmet := [*_unmet_needs(needs, environment), *unmet]:
            raise SkillError("SKILL_ENGINE_UNAVAILABLE", unmet[0])
        return environment

    def variables(self) -> dict[str, str]:
        """Those that the skill declares, and that the caller has allowed."""
        first = self._tools[0]
        declared = [each.name for each in first.contract.requirements.variables]
        names = {*declared, *first.fields.needs.variables} & set(self._session.options.pass_env)
        return {name: os.environ[name] for name in names if name in os.environ}


class Verifier:
    """Makes and keeps the verified copies."""

    def __init__(self, session: Session, tools: Iterable[Tool], policy: Policy | None) -> None:
        self._session, self._policy = session, policy
        self._tools: dict[str, list[Tool]] = {}
        for tool in tools:
            self._tools.setdefault(tool.skill.path, []).append(tool)
        self._locks = {path: threading.Lock() for path in self._tools}
        self._latest: dict[str, Verified] = {}

    def verified(self, skill: Skill) -> Verified:
        stamps = stamps_of(skill)
        with self._locks[skill.path]:
            latest = self._latest.get(skill.path)
            if latest is None or latest.stamps != stamps:
                self._latest.pop(skill.path, None)
                latest = Verified(self._session, self._tools[skill.path], self._policy)
                self._latest[skill.path] = latest
            return latest


def stands_in_the_way(skill: Skill, error: Finding) -> bool:
    """A manifest needs neither a contract nor a SKILL.md beside it."""
    return skill.has_contract_file or error.code in ("X_MANIFEST", "FRONTMATTER_MISSING")


def validate_for(skill: Skill, policy: Policy | None) -> Validation:
    return validate(skill, policy.roots(Roots()) if policy else Roots())


def trusts(policy: Policy | None, skill: Skill, validation: Validation) -> bool:
    contract = skill.contract
    return bool(policy and contract and is_trusted(contract, validation, policy.trusted_keys))


def stamps_of(skill: Skill) -> _Stamps:
    """Stamps to notice changes by. Installed packages are too many; their copy stays verified."""

    def is_skipped(path: str) -> bool:
        return path == ".git" or "/node_modules/" in f"/{path}" or "/site-packages/" in path

    stamps: _Stamps = {}
    for path, _ in walk(skill.folder, is_skipped):
        status = os.lstat(f"{skill.folder}/{path}")
        stamps[path] = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return stamps


def _declaration(skill: Skill) -> tuple[object, ...]:
    md, contract, manifest = skill.skill_md, skill.contract, skill.manifest
    return (
        md.source.text[: md.body_start] if isinstance(md, SkillMd) else bool(md),
        contract.document.data | {"integrity": bool(contract.integrity)}
        if contract
        else bool(contract),
        manifest.document.data if isinstance(manifest, Manifest) else bool(manifest),
    )


def _digest_of(skill: Skill) -> str:
    """Of the lines that `sha256sum` prints for its files, in the order of their paths."""
    files = (
        p
        for p, kind in skill.files.entries.items()
        if kind is Kind.FILE and not is_in_git_folder(p)
    )
    lines = (f"{digest(skill.files.locate(path))}  {path}\n" for path in sorted(files))
    return f"sha256:{hashlib.sha256(os.fsencode(''.join(lines))).hexdigest()}"


def _unmet_needs(needs: Needs, environment: SkillEnvironment) -> Iterator[str]:
    if needs.systems and sys.platform not in needs.systems:
        yield f"The skill runs only on {listing(needs.systems, 'or')}."
    if needs.are_waived:
        return
    for names in (*([name] for name in needs.programs), needs.one_of_programs):
        if names and not any(map(environment.has_program, names)):
            yield f"The skill needs {listing(names, 'or')}. Install it in a folder that is on PATH."
    for name in needs.variables:
        if name not in environment.session.options.pass_env or not os.environ.get(name):
            yield f"The skill needs the variable {name}. Set it, and give `--pass-env {name}`."
