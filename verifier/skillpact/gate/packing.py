"""Makes the archive of a skill: its contract, with fresh hashes, and the files that it lists."""

from pathlib import Path

from skillpact.gate.evidence import Evidence, validate_readable
from skillpact.skill import archive, skill_md
from skillpact.skill.contract import FILE_NAME, Contract
from skillpact.skill.files import SkillFiles
from skillpact.skill.git import GitError, Repository
from skillpact.skill.loader import Skill, load_skill
from skillpact.support.errors import Refusal
from skillpact.support.host import repository_root
from skillpact.trust.roots import Roots
from skillpact.trust.signing import write_hashes

_CURED_BY_PACKING = ("INTEGRITY_", "SIGNATURE_INVALID", "FM_NAME_DIR")


def pack_skill(
    skill: Skill, private: frozenset[str], roots: Roots, staging: Path, target: Path
) -> Evidence | None:
    """Returns the evidence against a skill that is not fit to be packed."""
    evidence, contract = Evidence(skill, validate_readable(skill, roots)), skill.contract
    is_fit = all(error.code.startswith(_CURED_BY_PACKING) for error in evidence.validation.errors)
    if not is_fit or not contract:
        return evidence
    left_out = _ignored_files(skill) - set(contract.integrity.files if contract.integrity else ())
    left_out |= private
    if skill_md.FILE_NAME in left_out:
        raise Refusal(
            f"Git ignores all of {skill.path}, so nothing tells its secrets from its files. "
            "Run `skillpact hash` on it, and check the list."
        )
    copy = staging / skill.name
    SkillFiles(skill.folder, skip={*left_out, skill.contract_inside}.__contains__).snapshot(
        copy, {}
    )
    (copy / FILE_NAME).write_bytes(contract.document.source.raw)
    write_hashes(*load(copy), roots, is_sifted=True)
    pack_listed(copy, target)
    return None


def pack_listed(folder: Path, target: Path) -> None:
    integrity = load(folder)[1].integrity
    archive.pack(folder, {FILE_NAME, *(integrity.files if integrity else ())}, target)


def load(folder: Path) -> tuple[Skill, Contract]:
    skill = load_skill(str(folder))
    if not skill.contract:
        raise Refusal("With its hashes, the contract is over the size limit.")
    return skill, skill.contract


def _ignored_files(skill: Skill) -> set[str]:
    """Such as .env, which is not for the public. Here a doubt is a refusal."""
    clones = [path.removesuffix(".git") for path in skill.files.entries if path.endswith("/.git")]
    try:
        return {
            clone + path.rstrip("/")
            for clone in ("", *clones)
            if repository_root(skill.folder / clone)
            for path in Repository(skill.folder / clone).paths(
                "ls-files", "--others", "--ignored", "--exclude-standard"
            )
        }
    except GitError as error:
        raise Refusal(
            f"Git cannot say which files it ignores ({error}), and those may be secrets. "
            "Mend the checkout, or release a fresh clone."
        ) from None
