"""Hashes and archives a skill, tests that very archive, and signs it if it reached L2."""

import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from skillpact.errors import Refusal, UsageError
from skillpact.gate.examination import Evidence, Progress, validate_and_test, validate_only
from skillpact.gate.request import Request
from skillpact.gate.results import Level, Release, Report
from skillpact.gate.sources import is_archive
from skillpact.gate.verdict import decide
from skillpact.hashing import digest
from skillpact.skill import archive
from skillpact.skill.contract import FILE_NAME, Contract
from skillpact.skill.discovery import IgnoredPaths
from skillpact.skill.files import SkillFiles
from skillpact.skill.loader import Skill, load_skill
from skillpact.trust.sealing import require_identity, sign_keyless, write_hashes

_CURED_BY_PACKING = ("INTEGRITY_", "SIGNATURE_INVALID", "FM_NAME_DIR")


class Plan(NamedTuple):
    output: Path  # a folder that does not exist yet
    signs: bool = False
    tested_digest: str = ""  # of an archive that another job took to L2; then no skill code runs


def release(request: Request, plan: Plan, progress: Progress = lambda _: None) -> Report:
    source = _source(request, plan)
    if plan.signs:
        require_identity()
    bar = request.bar._replace(min_level=Level.L2, allows_uncontracted=False)
    with TemporaryDirectory(prefix="skillpact-") as folder:
        scratch = Path(folder)
        candidate = scratch / "candidate.tar.gz"
        if is_archive(source):
            shutil.copyfile(source, candidate)
        elif unfit := _pack(
            load_skill(source, request.contract), request, scratch / "staged", candidate
        ):
            return Report((decide(*unfit, bar),), Level.L2, notes=request.notes)
        if plan.tested_digest and plan.tested_digest.removeprefix("sha256:") != digest(
            str(candidate)
        ):
            raise Refusal(f"{source} is not the archive that was tested: its digest differs.")
        unpacked = archive.unpack(candidate, scratch / "unpacked")
        evidence = _examine(load_skill(str(unpacked), shown_as=source), request, plan, progress)
        result = decide(*evidence, bar, is_tested_elsewhere=bool(plan.tested_digest))
        if not result.is_ok:
            return Report((result,), Level.L2, notes=(*request.notes, "Nothing was released."))
        signer = ""
        if plan.signs:
            signer = _sign(unpacked, request, candidate := scratch / "signed.tar.gz")
            final = load_skill(str(archive.unpack(candidate, scratch / "final")), shown_as=source)
            bar = bar._replace(min_level=Level.L3, trusted=frozenset([signer]))
            signed = validate_only(final, bar.roots)._replace(tests=evidence.tests)
            result = decide(*signed, bar, is_tested_elsewhere=bool(plan.tested_digest))
        published = _publish(candidate, unpacked, plan.output, signer) if result.is_ok else None
    return Report(
        (result,), bar.min_level, notes=(*request.notes, *_advice(signer)), release=published
    )


def _source(request: Request, plan: Plan) -> str:
    source = request.paths[0]
    if len(request.paths) > 1 or not os.path.exists(source):
        raise UsageError("A release is of one skill. Name its folder, or its archive.")
    if plan.tested_digest and not (plan.signs and is_archive(source)):
        raise UsageError("A digest is for signing an archive. Name the archive, and ask to sign.")
    if not plan.tested_digest and not request.tests:
        raise UsageError(
            "Only what reached L2 is released. Run the tests, or give the archive's digest."
        )
    if os.path.lexists(plan.output):
        raise Refusal(f"{plan.output} exists, and a release overwrites nothing. Name a new folder.")
    return source


def _pack(skill: Skill, request: Request, staging: Path, target: Path) -> Evidence | None:
    """Returns the evidence against a skill that is not fit to be packed."""
    evidence = validate_only(skill, request.bar.roots)
    errors = [
        error
        for error in evidence.validation.errors
        if not error.code.startswith(_CURED_BY_PACKING)
    ]
    if errors or not isinstance(skill.contract, Contract):
        return evidence
    # What git ignores, such as .env, is not for the public, unless the contract lists it.
    listed = skill.contract.integrity.files if skill.contract.integrity else {}
    needed = {str(parent) for path in listed for parent in (path, *Path(path).parents)}
    left_out = (IgnoredPaths().below(skill.path) - needed) | {skill.contract_inside}
    copy = staging / skill.name
    files = SkillFiles(skill.folder, skip=left_out.__contains__)
    files.snapshot(copy, {})
    (copy / FILE_NAME).write_bytes(skill.contract.document.source.raw)
    write_hashes(*_load(copy), request.bar.roots)
    _pack_listed(copy, target)
    return None


def _load(folder: Path) -> tuple[Skill, Contract]:
    skill = load_skill(str(folder))
    if not isinstance(skill.contract, Contract):
        raise Refusal("With its hashes, the contract is over the size limit.")
    return skill, skill.contract


def _pack_listed(folder: Path, target: Path) -> None:
    integrity = _load(folder)[1].integrity
    archive.pack(folder, {FILE_NAME, *(integrity.files if integrity else ())}, target)


def _examine(skill: Skill, request: Request, plan: Plan, progress: Progress) -> Evidence:
    if plan.tested_digest or not request.tests:
        return validate_only(skill, request.bar.roots)
    beside = os.path.dirname(os.path.abspath(skill.path))
    options = request.tests._replace(skills_path=(*request.tests.skills_path, beside))
    return validate_and_test([skill], options, request.bar.roots, progress)[0]


def _sign(folder: Path, request: Request, target: Path) -> str:
    """Tests only ever see copies, so the folder is still byte for byte what was tested."""
    skill, contract = _load(folder)
    if not contract.integrity or not contract.is_at_least("0.8"):
        raise Refusal("Only a contract of version 0.8 that lists its hashes can reach L3.")
    signer = sign_keyless(skill, contract, request.bar.roots, "author", None)[0]
    archive.pack(folder, [p for p in skill.files.entries if (folder / p).is_file()], target)
    return signer


def _publish(candidate: Path, unpacked: Path, output: Path, signer: str) -> Release:
    output.parent.mkdir(parents=True, exist_ok=True)
    name = f"{unpacked.name}.tar.gz"
    with TemporaryDirectory(dir=output.parent) as staging:
        whole = Path(staging, "release")
        whole.mkdir()
        shutil.copyfile(candidate, whole / name)
        shutil.copyfile(unpacked / FILE_NAME, whole / FILE_NAME)
        whole.rename(output)
    return Release(
        str(output / name), f"sha256:{digest(str(candidate))}", str(output / FILE_NAME), signer
    )


def _advice(signer: str) -> list[str]:
    if "@refs/tags/" not in signer and "@refs/pull/" not in signer:
        return []
    return ["The signer's identity ends in this ref, so it will not last. Sign from a branch."]
