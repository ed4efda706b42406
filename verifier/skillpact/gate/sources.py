"""The skills that a request names, whether they are in folders or in archives."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from skillpact.gate.request import Request
from skillpact.skill.checkouts import Checkouts
from skillpact.skill.discovery import expand, find_skills, is_archive
from skillpact.skill.loader import Skill, load_skill
from skillpact.support.errors import Refusal, UsageError


class Sources:
    """A skill is known by its `folders` entry, which for an archive's is ARCHIVE/NAME."""

    def __init__(self, request: Request, cleanup: ExitStack, *, is_installed: bool = False) -> None:
        """`is_installed`: they are copies of others' skills, which git may well ignore."""
        patterns = [path for path in request.paths if is_archive(path)]
        others = [path for path in request.paths if path not in patterns]
        self.folders = find_skills(others, request.exclude, with_ignored=is_installed)
        self._checkouts, self._is_installed = Checkouts(), is_installed
        self._named = {Path(os.path.abspath(path)): path for path in others}
        self.archives: dict[str, str] = {}
        self.errors: list[str] = []
        self._unpacked: dict[str, str] = {}
        for archive in dict.fromkeys(file for pattern in patterns for file in expand(pattern)):
            self._unpack(archive, cleanup)
        self.explicit_contracts = self._assign_contract(request)

    def load(self, folder: str) -> Skill:
        contract_path, archive = self.explicit_contracts.get(folder), self.archives.get(folder)
        skill = load_skill(self.real_folder(folder), contract_path, in_archive=archive)
        return skill._replace(checkouts=self._checkouts, is_installed=self._is_installed)

    def outermost(self) -> list[Skill]:
        """The skills, but for those that were found inside one whose hashes cover their files."""
        skills = {Path(os.path.abspath(folder)): self.load(folder) for folder in self.folders}
        hashed = {
            place
            for place, skill in skills.items()
            if skill.has_contract_file or (self._is_installed and skill.has_model_signature)
        }
        return [
            skill
            for place, skill in skills.items()
            if place in self._named or hashed.isdisjoint(place.parents)
        ]

    def empty_paths(self) -> list[str]:
        """The folders that were named, and that hold no skill."""
        found = [Path(os.path.realpath(folder)) for folder in self.folders]
        found += [Path(os.path.abspath(folder)) for folder in self.folders]
        holders = {holder for folder in found for holder in (folder, *folder.parents)}
        return [
            path
            for place, path in self._named.items()
            if place.is_dir() and holders.isdisjoint((place, place.resolve()))
        ]

    def real_folder(self, folder: str) -> str:
        return self._unpacked.get(folder, folder)

    def _unpack(self, archive: str, cleanup: ExitStack) -> None:
        from skillpact.skill.archive import unpacked

        try:
            top = cleanup.enter_context(unpacked(archive))
        except Refusal as refusal:
            self.errors.append(str(refusal))
            return
        folder = Path(archive, top.name).as_posix()
        self.folders.append(folder)
        self.archives[folder], self._unpacked[folder] = archive, str(top)

    def _assign_contract(self, request: Request) -> dict[str, str]:
        if not request.contract or not self.folders:
            return {}
        named = [
            folder for folder in self.folders if folder in map(os.path.normpath, request.paths)
        ]
        if len(candidates := named or self.folders) > 1:
            raise UsageError(
                f"A contract is for one skill, but {len(candidates):,} were found. Name one."
            )
        return {candidates[0]: request.contract}


@contextmanager
def open_sources(request: Request, *, is_installed: bool = False) -> Iterator[Sources]:
    with ExitStack() as cleanup:
        yield Sources(request, cleanup, is_installed=is_installed)
