"""Reads one skill's folder into a Skill. What cannot be read becomes a value too."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from skillpact.skill import contract as contract_model
from skillpact.skill import skill_md
from skillpact.skill.contract import Contract
from skillpact.skill.contract_reader import read_contract
from skillpact.skill.files import SkillFiles
from skillpact.skill.skill_md import SkillMd
from skillpact.skill.source import Place, Source, Unreadable
from skillpact.skill.strict_json import JsonDocument

if TYPE_CHECKING:
    from skillpact.skill.checkouts import Checkouts
    from skillpact.skill.manifest import Manifest

MANIFEST_NAME = "skill-runtime.json"
MODEL_SIGNATURE_NAME = "skill.oms.sig"


class Skill(NamedTuple):
    """One skill as it was read: its files, SKILL.md, contract and manifest."""

    path: str  # as the user named it
    files: SkillFiles
    skill_md: SkillMd | Unreadable | None  # None: there is no such file
    contract: Contract | None  # None: there is none, or it cannot be read
    contract_path: str  # as the user named it
    contract_inside: str | None  # its path within the skill, unless it is kept elsewhere
    is_archived: bool
    manifest: "Manifest | Unreadable | None" = None
    unreadable_contract: Unreadable | None = None
    is_contract_named: bool = False  # by the user, and so expected to exist
    checkouts: "Checkouts | None" = None  # shared by the skills of a run, so that git is asked once
    is_installed: bool = False  # the caller says that it is a copy of somebody else's skill

    @property
    def has_contract_file(self) -> bool:
        return self.contract is not None or self.unreadable_contract is not None

    @property
    def has_model_signature(self) -> bool:
        return os.path.lexists(f"{self.folder}/{MODEL_SIGNATURE_NAME}")

    @property
    def may_share_files(self) -> bool:
        """Through links. No hash can vouch for one, and a copy has no claim on its surroundings."""
        has_hashes = self.contract and self.contract.integrity
        return not (has_hashes or self.is_archived or self.is_installed)

    @property
    def folder(self) -> Path:
        return self.files.origin

    @property
    def name(self) -> str:
        name = self.skill_md.get("name") if isinstance(self.skill_md, SkillMd) else None
        return name if isinstance(name, str) and name.strip() else self.folder.name

    @property
    def place(self) -> Place:
        """Where a word on the skill as a whole belongs."""
        has_contract = self.has_contract_file
        return Place(self.contract_path if has_contract else self.shown(skill_md.FILE_NAME))

    def shown(self, relative: str) -> str:
        return shown_path(self.path, relative)

    def without(self, paths: Iterable[str]) -> "Skill":
        """The same skill, as if it did not have these files."""
        return self._replace(files=self.files.without(paths))

    def snapshot(self, destination: Path, withheld: frozenset[str]) -> "Skill":
        """The same skill, reading from a copy that holds the very bytes that were parsed."""
        parsed = {}
        if isinstance(self.skill_md, SkillMd):
            parsed[skill_md.FILE_NAME] = self.skill_md.source.raw
        if self.contract and (inside := self.contract_inside):
            parsed[inside] = self.contract.document.source.raw
        if self.manifest and not isinstance(self.manifest, Unreadable):
            parsed[MANIFEST_NAME] = self.manifest.document.source.raw
        return self._replace(files=self.files.snapshot(destination, parsed, withheld))


def shown_path(folder: str, relative: str) -> str:
    return Path(folder, relative).as_posix()


def load_skill(
    path: str, contract_path: str | None = None, *, in_archive: str | None = None
) -> Skill:
    """Reads a skill's folder. `in_archive` names the archive that it was unpacked from."""
    folder = Path(os.path.realpath(path))
    shown_as = shown_path(in_archive, folder.name) if in_archive else path
    contract_file = folder / contract_model.FILE_NAME
    if contract_path:
        contract_file = Path(os.path.realpath(Path(contract_path).parent), Path(contract_path).name)
    is_contract_named = bool(contract_path)
    contract_path = contract_path or shown_path(shown_as, contract_model.FILE_NAME)
    is_inside = contract_file.is_relative_to(folder)
    contract = _load_contract(contract_file, contract_path)
    return Skill(
        path=Path(shown_as).as_posix(),
        files=SkillFiles(folder),
        skill_md=_load_skill_md(folder, shown_path(shown_as, skill_md.FILE_NAME)),
        contract=contract if isinstance(contract, Contract) else None,
        unreadable_contract=contract if isinstance(contract, Unreadable) else None,
        contract_path=contract_path,
        contract_inside=contract_file.relative_to(folder).as_posix() if is_inside else None,
        is_contract_named=is_contract_named,
        is_archived=bool(in_archive),
        manifest=_load_manifest(folder, shown_as),
    )


def parse_contract(raw: bytes, name: str) -> Contract | Unreadable:
    try:
        return read_contract(JsonDocument(Source(name, raw)))
    except Unreadable as error:
        return error


def _load_skill_md(folder: Path, name: str) -> SkillMd | Unreadable | None:
    # The listing tells the letter case even where the file system ignores it.
    try:
        if not folder.is_dir() or skill_md.FILE_NAME not in os.listdir(folder):
            return None
        return skill_md.read_skill_md(Source.read(folder / skill_md.FILE_NAME, name))
    except FileNotFoundError:
        return None
    except (Unreadable, OSError) as error:
        return _as_value(error, name)


def _load_contract(file: Path, name: str) -> Contract | Unreadable | None:
    try:
        return read_contract(JsonDocument(Source.read(file, name)))
    except FileNotFoundError:
        return None
    except (Unreadable, OSError) as error:
        return _as_value(error, name)


def _load_manifest(folder: Path, shown_as: str) -> "Manifest | Unreadable | None":
    if not os.path.exists(f"{folder}/{MANIFEST_NAME}"):
        return None
    from skillpact.skill.manifest import read_manifest

    name = shown_path(shown_as, MANIFEST_NAME)
    try:
        return read_manifest(JsonDocument(Source.read(folder / MANIFEST_NAME, name)))
    except (Unreadable, OSError) as error:
        return _as_value(error, name)


def _as_value(error: Unreadable | OSError, name: str) -> Unreadable:
    if isinstance(error, Unreadable):
        return error
    return Unreadable(
        f"This file cannot be read: {error.strerror}.", "Make it readable.", Place(name)
    )
