"""Hashes and archives skills, tests those very archives, and signs them if all of them pass."""

import hashlib
import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from skillpact.analysis.reading import analyse
from skillpact.gate import packing
from skillpact.gate.evaluation import Evaluation, evaluate
from skillpact.gate.evidence import Evidence, Progress
from skillpact.gate.request import Request, Threshold
from skillpact.gate.results import Level, Release, Report
from skillpact.gate.settings import GateSettings, resolve_settings
from skillpact.gate.sources import open_sources
from skillpact.skill import archive
from skillpact.skill.contract import FILE_NAME
from skillpact.skill.discovery import expand, is_archive
from skillpact.skill.loader import Skill, load_skill
from skillpact.support.errors import Refusal, UsageError
from skillpact.support.hashing import digest
from skillpact.support.wording import listing, show
from skillpact.testing.options import TestOptions
from skillpact.trust.installed_copies import dropped_file_warnings
from skillpact.trust.signing import require_identity, sign_keyless

ARCHIVE_FORMATS = ("tar.gz", "zip", "skill")

_SUMS_FILE = "SHA256SUMS"


class ReleasePlan(NamedTuple):
    """Where a release goes, and whether it is signed."""

    output: Path  # a folder that does not exist yet
    signs: bool = False
    tested_digest: str | None = None  # of the archives that another job has tested
    archive_format: str | None = None  # None: tar.gz, or that of the tested archives


def release(request: Request, plan: ReleasePlan, progress: Progress = lambda _: None) -> Report:
    _check_request(request, plan)
    if plan.signs:
        require_identity()
    if isinstance(settings := resolve_settings(request), Report):
        return settings
    with TemporaryDirectory(prefix="skillpact-") as scratch:
        return _Release(request, plan, settings, Path(scratch), progress).run()


def _check_request(request: Request, plan: ReleasePlan) -> None:
    # An output that arrives empty must not turn the signing job into one that runs skill code.
    is_digest_wanted = any(map(is_archive, request.paths))
    if not plan.signs if plan.tested_digest else is_digest_wanted:
        raise UsageError("To sign an archive, give its path, `archive-digest` and `sign` together.")
    if not plan.tested_digest:
        _require_full_tests(request.tests)
    elif plan.archive_format or request.exclude:
        raise UsageError("Tested archives are signed as they are. Choose them in the testing job.")
    if request.threshold.fails_on_widening or request.changed_only or request.shard:
        raise UsageError(
            "`fail-on-widen`, `changed-only` and `shard` need a check, in a step of its own."
        )
    if request.threshold.min_level is Level.L3 and not plan.signs:
        raise UsageError(
            "An archive that is not signed stops at L2. Sign it, or lower `min-level`."
        )
    if os.path.lexists(plan.output):
        raise Refusal(f"{plan.output} exists, and a release overwrites nothing. Name a new folder.")


def _require_full_tests(tests: TestOptions | None) -> None:
    if not tests:
        raise UsageError("Code is released only at L2, so the tests have to run.")
    if not tests.environment.is_confined:
        raise UsageError(
            "Code is released only at L2, so the tests have to run in the sandbox. "
            "Leave out `--no-sandbox`, and leave SKILLPACT_SANDBOX unset."
        )
    if tests.audit != "fail":
        raise UsageError(
            "A release vouches that the tests kept to the contract, so the audit has to be on. "
            "Leave `audit` at `fail`, and SKILLPACT_EXEC_AUDIT unset."
        )


class _Release:
    def __init__(
        self,
        request: Request,
        plan: ReleasePlan,
        settings: GateSettings,
        scratch: Path,
        progress: Progress,
    ) -> None:
        self._request, self._plan, self._scratch, self._progress = request, plan, scratch, progress
        self._settings, self._roots = settings, settings.threshold.roots
        self._beside: list[str] = []  # the folders that hold the skills, and those they require
        self._notes: list[str] = []

    def run(self) -> Report:
        """1. pack, 2. test what was packed, 3. sign it, 4. verify what was signed, 5. publish."""
        unsigned, signed = self._scratch / "unsigned", self._scratch / "signed"
        unsigned.mkdir()
        if self._plan.tested_digest:
            self._copy_tested(unsigned)
        elif unfit := self._pack(unsigned):
            return self._report(self._evaluate(unfit))
        skills = self._unpack(unsigned)
        tested = self._evaluate(skills, self._test_options(skills))
        if not all(result.is_ok for _, result in tested):
            return self._report(tested)
        for evidence, _ in tested:
            _require_signable(evidence)
            self._notes += dropped_file_warnings(evidence.skill)
        if not self._plan.signs:
            return self._report(tested, self._publish(unsigned, skills, signer=""))
        signer = self._sign(skills, signed)
        final = self._evaluate(skills := self._unpack(signed), signer=signer, earlier=tested)
        is_ok = all(result.is_ok for _, result in final)
        return self._report(final, self._publish(signed, skills, signer) if is_ok else None)

    def _pack(self, target: Path) -> list[Skill]:
        """Returns the skills that are not fit to be packed."""
        with open_sources(self._request) as sources:
            skills = sources.outermost()
        if not skills:
            raise Refusal(f"No skill was found in {listing(map(show, self._request.paths))}.")
        output = self._plan.output
        if any(output.resolve().is_relative_to(skill.folder) for skill in skills):
            raise UsageError(f"{output} is inside the skill, so the next release would hold it.")
        if unfit := [skill for skill in skills if not packing.is_fit(skill, self._roots)]:
            return unfit
        _require_distinct([(skill.name, skill.path) for skill in skills])
        self._beside = [*dict.fromkeys(os.path.dirname(os.path.abspath(s.path)) for s in skills)]
        for skill in skills:
            file = target / f"{skill.name}.{self._plan.archive_format or ARCHIVE_FORMATS[0]}"
            self._notes += packing.pack_skill(skill, self._roots, self._scratch / "staged", file)
        return []

    def _copy_tested(self, target: Path) -> None:
        """The copies are compared, so that nothing can change between that and the signing."""
        named = [Path(match) for path in self._request.paths for match in expand(path)]
        files = [file for each in named for file in (each.iterdir() if each.is_dir() else [each])]
        if not (files := [file for file in files if is_archive(str(file))]):
            raise UsageError("`archive-digest` is for archives, and the path names none.")
        _require_distinct([(file.name, str(file)) for file in files])
        for file in files:
            shutil.copyfile(file, target / file.name)
        if str(self._plan.tested_digest).removeprefix("sha256:") != _digest_of(target):
            paths = listing(self._request.paths)
            raise Refusal(f"{paths} is not what was tested: its digest differs.")

    def _unpack(self, folder: Path) -> list[Skill]:
        return [
            load_skill(str(archive.unpack(file, Path(f"{folder}-{number}"))), in_archive=file.name)
            for number, file in enumerate(sorted(folder.iterdir()))
        ]

    def _test_options(self, skills: Sequence[Skill]) -> TestOptions | None:
        if self._plan.tested_digest or not (options := self._settings.tests):
            return None
        return options.with_environment(
            skills_path=(*options.environment.skills_path, *self._beside),
            known_skills={skill.name: str(skill.folder) for skill in skills},
        )

    def _evaluate(
        self,
        skills: Sequence[Skill],
        tests: TestOptions | None = None,
        *,
        signer: str = "",
        earlier: Sequence[Evaluation] = (),
    ) -> list[Evaluation]:
        """Code has to reach L2, and L3 once it is signed. Instructions alone have to reach L1."""
        if policy := self._settings.policy:
            policy.look_at_the_set(skills, self._roots)
        is_l2_asked = self._request.threshold.min_level in (Level.L2, Level.L3)
        at_l2 = {skill.path for skill in skills if is_l2_asked or analyse(skill).has_code}
        runs = {evidence.skill.path: evidence.tests for evidence, _ in earlier}

        def with_context(evidence: Evidence) -> Evidence:
            path = evidence.skill.path
            return evidence._replace(
                tests=runs.get(path, evidence.tests),
                is_tested_elsewhere=bool(self._plan.tested_digest) and path in at_l2,
                is_signed_later=not signer,
            )

        evaluations: list[Evaluation] = []
        for level in (Level.L3 if signer else Level.L2, None):
            if group := [skill for skill in skills if (skill.path in at_l2) == bool(level)]:
                threshold = Threshold(level, frozenset(signer.split()), roots=self._roots)
                self._settings = self._settings._replace(threshold=threshold)  # the lowest stays
                settings = self._settings._replace(tests=tests)
                evaluations += evaluate(group, settings, self._progress, with_context)
        return sorted(evaluations, key=lambda each: each.result.path)

    def _sign(self, skills: Sequence[Skill], target: Path) -> str:
        """Tests only ever see copies, so each folder is still byte for byte what was tested."""
        folders = [packing.load(skill.folder) for skill in skills]
        signer = sign_keyless(folders, self._roots, "author", None)
        self._roots = signer.roots
        target.mkdir()
        for skill in skills:
            packing.pack_listed(skill.folder, target / os.path.dirname(skill.path))
        return signer.trusted_key

    def _publish(self, archives: Path, skills: Sequence[Skill], signer: str) -> Release:
        """Beside one archive lies its contract, and beside many a list of their digests."""
        output, sha256 = self._plan.output, f"sha256:{_digest_of(archives)}"
        output.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".skillpact-", dir=output.parent) as staging:
            whole = Path(shutil.copytree(archives, Path(staging, "release")))
            if len(skills) == 1:
                shutil.copyfile(skills[0].folder / FILE_NAME, whole / FILE_NAME)
            else:
                (whole / _SUMS_FILE).write_bytes(_sums(archives))
            whole.rename(output)
        if len(skills) > 1:
            return Release(str(output), sha256, "", signer)
        file = output / os.path.dirname(skills[0].path)
        return Release(str(file), sha256, str(output / FILE_NAME), signer)

    def _report(self, evaluations: list[Evaluation], published: Release | None = None) -> Report:
        report = self._settings.report(*(result for _, result in evaluations))
        notes, check = [*report.notes, *self._notes], self._settings.policy
        if check and check.policy.requires_signature and not self._plan.signs:
            notes.append("The policy needs a trusted signature, which this archive has yet to get.")
        if not published:
            notes.append("Nothing was released.")
        elif "@refs/tags/" in published.trusted_key or "@refs/pull/" in published.trusted_key:
            notes.append(
                "The signer's identity ends in this ref, so it will not last. Sign from a branch."
            )
        return report._replace(notes=tuple(notes), release=published)


def _require_distinct(names_and_paths: Sequence[tuple[str, str]]) -> None:
    seen: dict[str, str] = {}
    for name, path in names_and_paths:
        if seen.setdefault(name, path) != path:
            raise Refusal(
                f"{seen[name]} and {path} are both named {show(name)}, so they would be one "
                "archive. Rename or exclude one."
            )


def _require_signable(tested: Evidence) -> None:
    """Told now, since a signature stays in a public log, and the signing job runs no test."""
    name, contract = tested.skill.name, tested.skill.contract
    if not contract or not contract.integrity or not contract.is_at_least("0.8"):
        raise Refusal(f"{name}: only a contract of version 0.8 that lists its hashes is released.")
    if tested.tests and tested.tests.altered_files:
        raise Refusal(
            f"The tests of {name} change {listing(tested.tests.altered_files)}, which bars L3. "
            "Keep what the skill writes out of its hashes, with integrity.exclude."
        )


def _sums(folder: Path) -> bytes:
    """As `sha256sum` prints them."""
    return os.fsencode("".join(f"{digest(str(f))}  {f.name}\n" for f in sorted(folder.iterdir())))


def _digest_of(folder: Path) -> str:
    """That of its one archive, or of the list of many."""
    first, *others = folder.iterdir()
    return hashlib.sha256(_sums(folder)).hexdigest() if others else digest(str(first))
