"""Writes hashes and signatures into contracts."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from skillpact.skill.contract import Contract, Signature
from skillpact.skill.contract_writer import contract_bytes
from skillpact.skill.files import Kind
from skillpact.skill.loader import Skill, parse_contract
from skillpact.skill.skill_md import SkillMd
from skillpact.support import atomic, extras
from skillpact.support.errors import Refusal, UsageError
from skillpact.support.wording import show
from skillpact.trust import ed25519
from skillpact.trust.gh_install import LAYOUT_KEY, layout_to_keep
from skillpact.trust.payload import Unsignable, signed_bytes
from skillpact.trust.roots import Roots
from skillpact.trust.signatures import trust_string, verify_signatures

Signable = tuple[Skill, Contract]


class Hashed(NamedTuple):
    """What hashing changed in a contract."""

    files: int
    changed: bool
    signatures_kept: int
    signatures_dropped: int


class KeylessSigner(NamedTuple):
    """Who signed through Sigstore, and the roots under which that holds."""

    identity: str
    issuer: str
    trusted_key: str
    roots: Roots


def write_hashes(skill: Skill, digests: Mapping[str, str], roots: Roots) -> Hashed:
    """Lists these files in the contract. Signatures stay for as long as they still hold."""
    with _current_contract(skill) as contract:
        before = contract.document.data
        old = before.get("integrity") or {}
        signatures = len(contract.integrity.signatures) if contract.integrity else 0
        if old.get("files") == digests:
            checked = verify_signatures(contract, roots)
            kept = [each.signature.fields for each in checked if each.is_valid is not False]
            integrity = old if len(kept) == signatures else {**old, "signatures": kept}
        else:
            kept = []
            excludes = {"exclude": old["exclude"]} if old.get("exclude") else {}
            integrity = {"algorithm": "sha256", "files": digests, **excludes, "signatures": kept}
        after = {**(before if kept else _with_layout(skill, contract)), "integrity": integrity}
        if after != before:
            _save(skill, after)
    return Hashed(len(digests), after != before, len(kept), signatures - len(kept))


def clear_leftovers(skill: Skill) -> Skill:
    """Deletes what a killed write left in the skill, which must not be hashed or published."""
    entries = skill.files.entries
    leftovers = [path for path in filter(atomic.is_leftover, entries) if entries[path] is Kind.FILE]
    if leftovers:
        with atomic.locked(Path(skill.contract_path)):  # the write may be another `sign`, at work
            for path in leftovers:
                (skill.folder / path).unlink(missing_ok=True)
    return skill.without(leftovers)


def sign_with_key(
    skills: Sequence[Signable], roots: Roots, role: str, key_file: Path, label: str
) -> str:
    """Signs each contract, and returns the public key."""
    key = ed25519.load_key(key_file)
    if any(key_file.resolve().is_relative_to(skill.folder) for skill, _ in skills):
        raise Refusal(f"The private key {key_file} is inside the skill. Move it out.")
    public_key = ed25519.public_key(key)
    entries = [
        {"type": "ed25519", "key": public_key, "sig": ed25519.sign(key, payload), "signer": label}
        for payload in _payloads(skills, role)
    ]
    _add_signatures(skills, entries, roots, role)
    return public_key


def require_identity() -> None:
    """Names a missing permission before any work is done."""
    request = ("ACTIONS_ID_TOKEN_REQUEST_URL", "ACTIONS_ID_TOKEN_REQUEST_TOKEN")
    if os.environ.get("GITHUB_ACTIONS") and not all(map(os.environ.get, request)):
        raise UsageError(
            "Signing needs the permission `id-token: write`. Add it to this job's `permissions`; "
            "a fork's pull request cannot have it."
        )


def sign_keyless(
    skills: Sequence[Signable], roots: Roots, role: str, token: str | None
) -> KeylessSigner:
    """Signs each contract with one login. None is changed unless all of them were signed."""
    extras.require("sigstore")
    from skillpact.trust import keyless

    entries, caller, roots = keyless.sign(_payloads(skills, role), roots, token)
    _add_signatures(skills, entries, roots, role)
    signer = trust_string(Signature((), "sigstore", role, entries[0]), caller)
    return KeylessSigner(entries[0]["identity"], entries[0]["issuer"], signer, roots)


def _with_layout(skill: Skill, contract: Contract) -> Mapping[str, Any]:
    data = contract.document.data
    if not isinstance(skill.skill_md, SkillMd) or not contract.is_sound("x"):
        return {**data}
    extensions = {key: value for key, value in data.get("x", {}).items() if key != LAYOUT_KEY}
    if layout := layout_to_keep(skill.skill_md):
        extensions[LAYOUT_KEY] = layout
    return {**data, "x": extensions} if extensions or "x" in data else {**data}


def _payloads(skills: Sequence[Signable], role: str) -> list[bytes]:
    payloads = []
    for skill, contract in skills:
        try:
            payloads.append(signed_bytes(contract, role))
        except Unsignable as error:
            fix = 'Raise "contract_version" to "0.8".'
            raise Refusal(f"{skill.contract_path}: {error} {fix}") from None
    return payloads


def _add_signatures(
    skills: Sequence[Signable], entries: Sequence[Mapping[str, Any]], roots: Roots, role: str
) -> None:
    """A signer appears once, so a new entry takes the place of its old one."""
    signer = trust_string(Signature((), entries[0]["type"], role, entries[0]))
    for skill, contract in skills:
        for other in verify_signatures(contract, roots):
            if other.is_valid is False and other.signer != signer:
                raise Refusal(
                    f"The signature of {show(other.signer)} in {skill.contract_path} no longer "
                    "holds. Run `skillpact hash` to drop it, then sign."
                )
    for (skill, _), entry in zip(skills, entries, strict=True):
        with _current_contract(skill) as contract:
            named_role = {"role": role} if contract.is_at_least("0.8") or role != "author" else {}
            existing = contract.integrity.signatures if contract.integrity else ()
            by_signer = {trust_string(signature): signature.fields for signature in existing}
            by_signer[signer] = {**entry, **named_role}
            data = contract.document.data
            integrity = {**data["integrity"], "signatures": [*by_signer.values()]}
            _save(skill, {**data, "integrity": integrity})


@contextmanager
def _current_contract(skill: Skill) -> Iterator[Contract]:
    """The contract as it is now, with others kept from writing it. They may have signed it."""
    path = Path(skill.contract_path)
    with atomic.locked(path):
        current = parse_contract(path.read_bytes(), skill.contract_path)
        if not isinstance(current, Contract) or _unsigned(current) != _unsigned(skill.contract):
            raise Refusal(f"{path} was changed while this command ran. Run it again.")
        yield current


def _unsigned(contract: Contract | None) -> Mapping[str, Any]:
    data = contract.document.data if contract else {}
    integrity = data.get("integrity")
    if not isinstance(integrity, dict):
        return data
    return {**data, "integrity": {**integrity, "signatures": None}}


def _save(skill: Skill, data: Mapping[str, Any]) -> None:
    atomic.replace(Path(skill.contract_path), contract_bytes(data))
