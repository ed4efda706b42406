"""Hashes and archives a skill, tests that very archive, and signs it if it reached L2."""

import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from skillpact.gate import packing
from skillpact.gate.evaluation import Evaluation, evaluate
from skillpact.gate.evidence import Evidence, Progress
from skillpact.gate.request import Request, Threshold
from skillpact.gate.results import Level, Release, Report, SkillResult
from skillpact.gate.settings import GateSettings, resolve_settings
from skillpact.gate.verdict import decide
from skillpact.skill import archive
from skillpact.skill.contract import FILE_NAME
from skillpact.skill.discovery import is_archive
from skillpact.skill.loader import Skill, load_skill
from skillpact.support.errors import Refusal, UsageError
from skillpact.support.hashing import digest
from skillpact.support.wording import listing, show
from skillpact.testing.options import TestOptions
from skillpact.trust.private_files import private_files
from skillpact.trust.signing import require_identity, sign_keyless


class ReleasePlan(NamedTuple):
    """Where a release goes, and whether it is signed."""

    output: Path  # a folder that does not exist yet
    signs: bool = False
    tested_digest: str | None = None  # of an archive that another job took to L2


def release(request: Request, plan: ReleasePlan, progress: Progress = lambda _: None) -> Report:
    _check_request(request, plan)
    if plan.signs:
        require_identity()

    if isinstance(settings := resolve_settings(request), Report):
        return settings
    with TemporaryDirectory(prefix="skillpact-") as scratch:
        return _Release(request, plan, settings, Path(scratch), progress).run()


def _check_request(request: Request, plan: ReleasePlan) -> None:
    source = request.paths[0]
    if len(request.paths) > 1 or not os.path.exists(source):
        raise UsageError("A release is of one skill. Name its folder, or its archive.")
    # An output that arrives empty must not turn the signing job into one that runs skill code.
    if bool(plan.tested_digest) != is_archive(source) or (plan.tested_digest and not plan.signs):
        raise UsageError("To sign an archive, give its path, `archive-digest` and `sign` together.")
    if not plan.tested_digest:
        _require_full_tests(request.tests)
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
    if plan.output.resolve().is_relative_to(Path(source).resolve()):
        raise UsageError(f"{plan.output} is inside the skill, so the next release would hold it.")


def _require_full_tests(tests: TestOptions | None) -> None:
    if not tests:
        raise UsageError("Only what reached L2 is released, so the tests have to run.")
    if not tests.environment.is_confined:
        raise UsageError(
            "Only what reached L2 is released, so the tests have to run in the sandbox. "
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
        self._source, self._roots = request.paths[0], settings.threshold.roots
        self._settings = settings._replace(threshold=Threshold(Level.L2, roots=self._roots))
        self._notes: list[str] = []

    def run(self) -> Report:
        """1. pack, 2. test what was packed, 3. sign it, 4. verify what was signed, 5. publish."""
        unsigned = self._scratch / "unsigned.tar.gz"
        if unfit := self._pack(unsigned):
            return self._report(decide(unfit, self._settings))
        tested, result = self._test(self._unpack(unsigned))
        if not result.is_ok:
            return self._report(result)
        self._require_signable(tested)
        if not self._plan.signs:
            return self._report(result, self._publish(unsigned, tested.skill, signer=""))
        signed = self._scratch / "signed.tar.gz"
        signer = self._sign(tested.skill.folder, signed)
        threshold = Threshold(Level.L3, frozenset([signer]), roots=self._roots)
        self._settings = self._settings._replace(threshold=threshold, tests=None)
        final, result = self._evaluate(self._unpack(signed), tests=tested.tests)
        published = self._publish(signed, final.skill, signer) if result.is_ok else None
        return self._report(result, published)

    def _pack(self, target: Path) -> Evidence | None:
        """Returns the evidence against a skill that is not fit to be packed."""
        if not (expected := self._plan.tested_digest):
            skill = load_skill(self._source, self._request.contract)
            if private := private_files(skill):
                left_out = listing(map(show, sorted(private)), limit=5)
                self._notes.append(f"Left out, as uncommitted files of secrets: {left_out}.")
            return packing.pack_skill(skill, private, self._roots, self._scratch / "staged", target)
        shutil.copyfile(self._source, target)
        if expected.removeprefix("sha256:") != digest(str(target)):
            raise Refusal(f"{self._source} is not the archive that was tested: its digest differs.")
        return None

    def _unpack(self, file: Path) -> Skill:
        folder = archive.unpack(file, file.with_suffix(".unpacked"))
        return load_skill(str(folder), in_archive=f"{folder.name}.tar.gz")

    def _test(self, skill: Skill) -> Evaluation:
        options = None if self._plan.tested_digest else self._settings.tests
        if options:
            beside = os.path.dirname(os.path.abspath(self._source))
            folders = (*options.environment.skills_path, beside)
            options = options.with_environment(skills_path=folders)
        self._settings = self._settings._replace(tests=options)
        return self._evaluate(skill, is_signed_later=True)

    def _evaluate(self, skill: Skill, **known: Any) -> Evaluation:
        if policy := self._settings.policy:
            policy.look_at_the_set([skill], self._roots)
        known["is_tested_elsewhere"] = bool(self._plan.tested_digest)
        [evaluation] = evaluate(
            [skill], self._settings, self._progress, lambda evidence: evidence._replace(**known)
        )
        return evaluation

    def _require_signable(self, tested: Evidence) -> None:
        """Told now, since a signature stays in a public log, and the signing job runs no test."""
        contract = packing.load(tested.skill.folder)[1]
        if not contract.integrity or not contract.is_at_least("0.8"):
            raise Refusal("Only a contract of version 0.8 that lists its hashes can reach L3.")
        if tested.tests and tested.tests.altered_files:
            raise Refusal(
                f"The tests change {listing(tested.tests.altered_files)}, which bars L3. "
                "Keep what the skill writes out of its hashes, with integrity.exclude."
            )

    def _sign(self, folder: Path, target: Path) -> str:
        """Tests only ever see copies, so the folder is still byte for byte what was tested."""
        signer, _ = sign_keyless(*packing.load(folder), self._roots, "author", None)
        packing.pack_listed(folder, target)
        return signer

    def _publish(self, file: Path, skill: Skill, signer: str) -> Release:
        output, name = self._plan.output, f"{skill.folder.name}.tar.gz"
        output.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".skillpact-", dir=output.parent) as staging:
            whole = Path(staging, "release")
            whole.mkdir()
            shutil.copyfile(file, whole / name)
            shutil.copyfile(skill.folder / FILE_NAME, whole / FILE_NAME)
            whole.rename(output)
        return Release(
            str(output / name), f"sha256:{digest(str(file))}", str(output / FILE_NAME), signer
        )

    def _report(self, result: SkillResult, published: Release | None = None) -> Report:
        report, check = self._settings.report(result), self._settings.policy
        notes = [*report.notes, *self._notes]
        if check and check.policy.requires_signature and not self._plan.signs:
            notes.append("The policy needs a trusted signature, which this archive has yet to get.")
        if not published:
            notes.append("Nothing was released.")
        elif "@refs/tags/" in published.trusted_key or "@refs/pull/" in published.trusted_key:
            notes.append(
                "The signer's identity ends in this ref, so it will not last. Sign from a branch."
            )
        return report._replace(notes=tuple(notes), release=published)
