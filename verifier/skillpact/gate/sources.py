"""The skills that a request names, whether they are in folders or in archives."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from skillpact.errors import Refusal, UsageError
from skillpact.gate.request import Request
from skillpact.skill import contract
from skillpact.skill.discovery import expand, find_skills
from skillpact.skill.loader import Skill, load_skill, shown_path

ARCHIVE_SUFFIXES = (".tar.gz", ".tgz")


class Sources:
    def __init__(self, request: Request, cleanup: ExitStack) -> None:
        archives = [path for path in request.paths if is_archive(path)]
        self.in_checkout = find_skills(
            [p for p in request.paths if p not in archives], request.exclude
        )
        self.errors: list[str] = []
        self._unpacked: dict[str, str] = {}
        for archive in dict.fromkeys(file for pattern in archives for file in expand(pattern)):
            self._unpack(archive, cleanup)
        self.folders = [*self.in_checkout, *self._unpacked]
        self.explicit_contracts = self._assign_contract(request)

    def load(self, folder: str) -> Skill:
        return load_skill(
            self.real_folder(folder), self.explicit_contracts.get(folder), shown_as=folder
        )

    def real_folder(self, folder: str) -> str:
        return self._unpacked.get(folder, folder)

    def contract_of(self, folder: str) -> str:
        return self.explicit_contracts.get(folder) or shown_path(folder, contract.FILE_NAME)

    def _unpack(self, archive: str, cleanup: ExitStack) -> None:
        from tempfile import TemporaryDirectory

        from skillpact.skill.archive import unpack

        scratch = Path(cleanup.enter_context(TemporaryDirectory(prefix="skillpact-")))
        try:
            top = unpack(archive, scratch).as_posix()
        except Refusal as refusal:
            self.errors.append(str(refusal))
            return
        for folder in (top, *find_skills([top])):
            self._unpacked[shown_path(archive, os.path.relpath(folder, scratch))] = folder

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


def is_archive(path: str) -> bool:
    return path.endswith(ARCHIVE_SUFFIXES) and not os.path.isdir(path)


@contextmanager
def open_sources(request: Request) -> Iterator[Sources]:
    with ExitStack() as cleanup:
        yield Sources(request, cleanup)
