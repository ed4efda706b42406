"""Decides which files of a skill its contract lists, and hashes them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from skillpact.analysis.sensitive import PRIVATE_KEY
from skillpact.skill.checkouts import Tracking
from skillpact.skill.contract import Contract
from skillpact.skill.files import Kind, is_in_git_folder, path_fault
from skillpact.skill.loader import Skill
from skillpact.support.errors import Refusal
from skillpact.support.hashing import digest
from skillpact.support.wording import listing, show
from skillpact.trust.coverage import MAX_FILES, Coverage, is_bytecode, removal_advice
from skillpact.trust.private_files import SIGNING_KEY_START, outside_git, secret_files

_MAX_NAMED = 100


class FileList(NamedTuple):
    """The hashes for a contract, and what its author should know about them."""

    digests: dict[str, str]
    untracked: tuple[str, ...] = ()  # listed, although git does not have them
    ignored: tuple[str, ...] = ()  # left out, because git ignores them

    def notes(self) -> Iterator[str]:
        if self.untracked:
            yield (
                f"Git does not track {listing(map(show, self.untracked), limit=_MAX_NAMED)}. "
                "Such files are hashed, but not released until you `git add` them."
            )
        if self.ignored:
            yield (
                f"Left out what git ignores: {listing(map(show, self.ignored))}. "
                "`git add --force FILE` makes a file part of the skill."
            )


def list_files(skill: Skill, contract: Contract) -> FileList:
    """Refuses what has no hash, and what would publish a secret."""
    tracking, coverage = outside_git(skill), Coverage(skill, contract)
    ignored = sorted(path for path, why in tracking.items() if why is Tracking.IGNORED)
    sifted = skill.without(ignored)
    digests = hash_files(sifted, contract)
    for path in sorted(secret_files(sifted).intersection(digests)):
        raise Refusal(
            f"{show(skill.shown(path))} may hold your secrets, and would be published with the "
            f"skill. Add {show(path)} to integrity.exclude, or commit it if it is for everyone."
        )
    untracked = tuple(path for path in digests if path in tracking)
    return FileList(digests, untracked, tuple(filter(coverage.must_list, ignored)))


def hash_files(skill: Skill, contract: Contract) -> dict[str, str]:
    """Of a skill from which the caller's own files have been left out already."""
    if not contract.is_sound("integrity", "exclude"):
        raise Refusal(
            f'"integrity" in {skill.contract_path} breaks the schema. '
            "`skillpact validate` shows where."
        )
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
    return {path: digest(skill.files.locate(path)) for path in paths}


def _refuse_private_keys(skill: Skill, listed: set[str]) -> None:
    """An excluded key may be test data, unless it is of the kind that signs contracts."""
    for path, kind in skill.files.entries.items():
        if kind is Kind.FILE and not is_in_git_folder(path):
            with open(skill.files.locate(path), "rb") as file:
                key = PRIVATE_KEY.match(re.sub(rb"^\W*?(?=-----B)", b"", file.read(256)))
            if key and (path in listed or key[2].startswith(SIGNING_KEY_START)):
                raise Refusal(
                    f"{show(skill.shown(path))} is a private key, and would be published with "
                    "the skill. Move it out of the skill's folder."
                )
