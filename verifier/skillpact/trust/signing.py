"""Writes hashes and signatures into a contract."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from skillpact.analysis.sensitive import PRIVATE_KEY
from skillpact.skill.contract import Contract, Signature
from skillpact.skill.contract_writer import contract_bytes
from skillpact.skill.files import Kind, SkillFiles, is_in_git_folder, path_fault
from skillpact.skill.loader import Skill
from skillpact.support import atomic, extras
from skillpact.support.errors import Refusal, UsageError
from skillpact.support.hashing import digest
from skillpact.support.wording import show
from skillpact.trust import ed25519
from skillpact.trust.coverage import MAX_FILES, Coverage, is_bytecode, removal_advice
from skillpact.trust.payload import Unsignable, signed_bytes
from skillpact.trust.private_files import private_files
from skillpact.trust.roots import Roots
from skillpact.trust.signatures import trust_string, verify_signatures

_SIGNING_KEY_START = b"MC4CAQAwBQYDK2Vw"  # PKCS#8's header for ed25519, in base64


class Hashed(NamedTuple):
    """What hashing changed in a contract."""

    files: int
    changed: bool
    signatures_kept: int
    signatures_dropped: int


def write_hashes(
    skill: Skill, contract: Contract, roots: Roots, *, is_sifted: bool = False
) -> Hashed:
    """Lists the skill's files. Signatures stay for as long as they still hold.

    `is_sifted`: it is a copy, from which the caller's secrets have been left out already.
    """
    if not contract.is_sound("integrity", "exclude"):
        raise Refusal('"integrity" breaks the schema. `skillpact validate` shows where.')
    skill = clear_leftovers(skill)
    files = {path: digest(skill.files.locate(path)) for path in _files_to_list(skill, contract)}
    for path in () if is_sifted else sorted(private_files(skill).intersection(files)):
        raise Refusal(
            f"{show(skill.shown(path))} may hold your secrets, and would be published with the "
            f"skill. Add {show(path)} to integrity.exclude, or commit it if it is for everyone."
        )
    old = contract.document.data.get("integrity") or {}
    signatures = len(contract.integrity.signatures) if contract.integrity else 0
    if old.get("files") == files:
        checked = verify_signatures(contract, roots)
        kept = [each.signature.fields for each in checked if each.is_valid is not False]
        if len(kept) == signatures:
            return Hashed(len(files), False, signatures, 0)
        integrity = {**old, "signatures": kept}
    else:
        kept = []
        excludes = {"exclude": old["exclude"]} if old.get("exclude") else {}
        integrity = {"algorithm": "sha256", "files": files, **excludes, "signatures": kept}
    _rewrite(skill, contract, integrity)
    return Hashed(len(files), True, len(kept), signatures - len(kept))


def clear_leftovers(skill: Skill) -> Skill:
    """Deletes what a killed write left in the skill, which must not be hashed or published."""
    entries = skill.files.entries
    leftovers = [path for path in filter(atomic.is_leftover, entries) if entries[path] is Kind.FILE]
    for path in leftovers:
        (skill.folder / path).unlink(missing_ok=True)
    return skill._replace(files=SkillFiles(skill.folder)) if leftovers else skill


def sign_with_key(
    skill: Skill, contract: Contract, roots: Roots, role: str, key_file: Path, label: str
) -> str:
    """Returns the public key."""
    key = ed25519.load_key(key_file)
    if key_file.resolve().is_relative_to(skill.folder):
        raise Refusal(f"The private key {key_file} is inside the skill. Move it out.")
    signature = ed25519.sign(key, _payload(contract, role))
    entry = {"type": "ed25519", "key": ed25519.public_key(key), "sig": signature, "signer": label}
    return _add_signature(skill, contract, roots, role, entry)


def require_identity() -> None:
    """Names a missing permission before any work is done."""
    request = ("ACTIONS_ID_TOKEN_REQUEST_URL", "ACTIONS_ID_TOKEN_REQUEST_TOKEN")
    if os.environ.get("GITHUB_ACTIONS") and not all(map(os.environ.get, request)):
        raise UsageError(
            "Signing needs the permission `id-token: write`. Add it to this job's `permissions`; "
            "a fork's pull request cannot have it."
        )


def sign_keyless(
    skill: Skill, contract: Contract, roots: Roots, role: str, token: str | None
) -> tuple[str, Mapping[str, Any]]:
    """Returns the trust string and the entry."""
    extras.require("sigstore")
    from skillpact.trust import keyless

    entry = keyless.sign(_payload(contract, role), roots, token)
    return _add_signature(skill, contract, roots, role, entry), entry


def _payload(contract: Contract, role: str) -> bytes:
    try:
        return signed_bytes(contract, role)
    except Unsignable as error:
        raise Refusal(f'{error} Raise "contract_version" to "0.8".') from None


def _add_signature(
    skill: Skill, contract: Contract, roots: Roots, role: str, entry: Mapping[str, Any]
) -> str:
    """A signer appears once, so a new entry takes the place of its old one."""
    signer = trust_string(Signature((), entry["type"], role, entry))
    for other in verify_signatures(contract, roots):
        if other.is_valid is False and other.signer != signer:
            raise Refusal(
                f"The signature of {show(other.signer)} no longer holds. "
                "Run `skillpact hash` to drop it, then sign."
            )
    if contract.is_at_least("0.8") or role != "author":
        entry = {**entry, "role": role}
    existing = contract.integrity.signatures if contract.integrity else ()
    entries = {trust_string(signature): signature.fields for signature in existing}
    integrity = contract.document.data["integrity"]
    _rewrite(skill, contract, {**integrity, "signatures": [*{**entries, signer: entry}.values()]})
    return signer


def _files_to_list(skill: Skill, contract: Contract) -> list[str]:
    coverage = Coverage(skill, contract)
    for path, kind in coverage.irregular_entries():
        fix = removal_advice(path) or "Replace it with a regular file."
        raise Refusal(f"{show(skill.shown(path))} is a {kind.value}, so it has no hash. {fix}")
    paths = sorted(filter(coverage.must_list, skill.files.entries))
    if len(paths) > MAX_FILES:
        advice = next(filter(None, map(removal_advice, paths)), "Move or exclude some.")
        raise Refusal(f"A contract lists at most {MAX_FILES:,} files, not {len(paths):,}. {advice}")
    for path in paths:
        if is_bytecode(path):
            raise Refusal(f"{show(skill.shown(path))} is Python bytecode. {removal_advice(path)}")
        if fault := path_fault(path):
            raise Refusal(f"The path {show(skill.shown(path))} {fault}. Rename the file.")
    _refuse_private_keys(skill, set(paths))
    return paths


def _refuse_private_keys(skill: Skill, listed: set[str]) -> None:
    """An excluded key may be test data, unless it is of the kind that signs contracts."""
    for path, kind in skill.files.entries.items():
        if kind is Kind.FILE and not is_in_git_folder(path):
            with open(skill.files.locate(path), "rb") as file:
                key = PRIVATE_KEY.match(re.sub(rb"^\W*?(?=-----B)", b"", file.read(256)))
            if key and (path in listed or key[2].startswith(_SIGNING_KEY_START)):
                raise Refusal(
                    f"{show(skill.shown(path))} is a private key, and would be published with "
                    "the skill. Move it out of the skill's folder."
                )


def _rewrite(skill: Skill, contract: Contract, integrity: Mapping[str, Any]) -> None:
    data = {**contract.document.data, "integrity": integrity}
    atomic.replace(Path(skill.contract_path), contract_bytes(data))
