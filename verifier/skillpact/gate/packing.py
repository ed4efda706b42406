"""Makes the archive of a skill: its contract, with fresh hashes, and the files that it lists."""

from collections.abc import Iterator
from pathlib import Path

from skillpact.rules.validation import validate_readable
from skillpact.skill import archive, skill_md
from skillpact.skill.checkouts import Tracking
from skillpact.skill.contract import FILE_NAME, Contract
from skillpact.skill.loader import Skill, load_skill
from skillpact.support.errors import Refusal
from skillpact.support.wording import count, listing, show
from skillpact.trust.coverage import Coverage
from skillpact.trust.file_list import hash_files
from skillpact.trust.private_files import outside_git, secret_files
from skillpact.trust.roots import Roots
from skillpact.trust.signing import clear_leftovers, write_hashes

_FIXED_BY_PACKING = ("INTEGRITY_", "SIGNATURE_INVALID", "FM_NAME_DIR")
_WHY = {Tracking.UNTRACKED: "git does not track them", Tracking.IGNORED: "git ignores them"}


def is_fit(skill: Skill, roots: Roots) -> bool:
    """Whether it has no error but those that packing corrects."""
    errors = validate_readable(skill, roots).errors
    return bool(skill.contract) and all(e.code.startswith(_FIXED_BY_PACKING) for e in errors)


def pack_skill(skill: Skill, roots: Roots, staging: Path, target: Path) -> list[str]:
    """Packs a skill that is fit, and returns what its author should know about the archive."""
    assert skill.contract
    contract, tracking = skill.contract, outside_git(skill)
    if skill_md.FILE_NAME in tracking:
        raise Refusal(
            f"Git does not track {skill.shown(skill_md.FILE_NAME)}, and only what it tracks is "
            "released. `git add` the skill's files, with `--force` if git ignores them."
        )
    secrets = secret_files(skill.without(tracking))
    left_out = {*tracking, *secrets}
    integrity = contract.integrity
    if integrity and integrity.signatures and (signed := left_out.intersection(integrity.files)):
        raise Refusal(
            f"{skill.path} is signed with {_named(signed)}, which git does not track. `git add` "
            "what belongs to the skill. Remove the rest, and hash and sign again."
        )
    copy = staging / skill.name
    skill.files.without({*left_out, skill.contract_inside or ""}).snapshot(copy, {})
    (copy / FILE_NAME).write_bytes(contract.document.source.raw)
    staged = clear_leftovers(load(copy)[0])
    hashed = write_hashes(staged, hash_files(staged._replace(path=skill.path), contract), roots)
    pack_listed(copy, target)
    notes = list(_left_out_notes(Coverage(skill, contract), tracking, secrets))
    if dropped := hashed.signatures_dropped:
        notes.append(f"Dropped {count(dropped, 'signature')} that no longer held.")
    return [f"{skill.path}: {note}" for note in notes]


def pack_listed(folder: Path, target: Path) -> None:
    integrity = load(folder)[1].integrity
    archive.pack(folder, {FILE_NAME, *(integrity.files if integrity else ())}, target)


def load(folder: Path) -> tuple[Skill, Contract]:
    skill = load_skill(str(folder))
    if not skill.contract:
        raise Refusal(f"With its hashes, the contract of {folder.name} is over the size limit.")
    return skill, skill.contract


def _left_out_notes(
    coverage: Coverage, tracking: dict[str, Tracking], secrets: frozenset[str]
) -> Iterator[str]:
    for kind in Tracking:
        if paths := {p for p, why in tracking.items() if why is kind and coverage.must_list(p)}:
            yield f"Left out, as {_WHY[kind]}: {_named(paths)}."
    if secrets:
        yield f"Left out, as uncommitted files of secrets: {_named(secrets)}."


def _named(paths: set[str] | frozenset[str]) -> str:
    return listing(map(show, sorted(paths)), limit=5)
