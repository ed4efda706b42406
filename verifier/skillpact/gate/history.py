"""Each skill and plugin as it was at the base of a change."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from skillpact.analysis.found import Analysis
from skillpact.analysis.reading import analyse, analyse_plugin
from skillpact.analysis.tree import Past, Tree
from skillpact.diff.change import Comparison
from skillpact.diff.compare import Earlier, compare_skill
from skillpact.diff.found import compare_found
from skillpact.gate.base import Base
from skillpact.skill import contract, skill_md
from skillpact.skill.archive import unpacked
from skillpact.skill.git import GitError, Repository
from skillpact.skill.loader import Skill, load_skill, parse_contract
from skillpact.support.errors import Refusal
from skillpact.support.host import repository_root
from skillpact.trust.private_files import unread_files


class History:
    """Its methods raise GitError where the base cannot be read."""

    def __init__(self, base: Base, folders: Iterable[str], contracts: Iterable[str] = ()) -> None:
        """Reads at once what it will need of these folders and contracts."""
        self._base = base
        now = [Path(os.path.realpath(folder)) for folder in folders]
        places = [*now, *filter(None, map(self._moved_from, now))]
        self._past = Past(_changed_files(base, now), self._content)
        wanted = {file for place in places for file in self._past.below.get(place, ())}
        wanted |= {p / name for p in places for name in (contract.FILE_NAME, skill_md.FILE_NAME)}
        wanted |= set(map(_absolute, contracts))
        base.download(place for place in places if place in self._past.below)
        self._contents: dict[Path, bytes | None] = dict.fromkeys(wanted) | base.read(wanted)

    def touches(self, folder: Path, analysis: Analysis) -> bool:
        """Whether the change is to a folder's files, or to one elsewhere that they name."""
        return folder in self._past.below or not self._past.changed.isdisjoint(analysis.files_read)

    def compare(self, skill: Skill, analysis: Analysis) -> Comparison:
        if skill.is_archived:
            return self._compare_archive(skill, analysis)
        folders = [skill.folder, *filter(None, [self._moved_from(skill.folder)])]
        contracts = [
            _absolute(skill.contract_path),
            *(each / contract.FILE_NAME for each in folders),
        ]
        raw = next((raw for raw in map(self._content, contracts) if raw is not None), None)
        was_at = next(
            (f for f in folders if self._content(f / skill_md.FILE_NAME) is not None), None
        )
        if not self.touches(skill.folder, analysis) and was_at:
            if raw == (skill.contract and skill.contract.document.source.raw):
                return Comparison(is_untouched=True)
            before = None
        elif was_at:
            tree = Tree(was_at, skill.path, hidden=unread_files(skill), past=self._past)
            before = analyse(skill._replace(contract=None), tree)
        else:
            before = Analysis()
        declared = None if raw is None else parse_contract(raw, "the base")
        return compare_skill(Earlier(declared, before, is_new=not was_at), skill, analysis)

    def compare_plugin(self, folder: str, analysis: Analysis) -> Comparison:
        real = Path(os.path.realpath(folder))
        if not self.touches(real, analysis):
            return Comparison(is_untouched=True)
        was_at = self._plugin_moved_from(real) or real
        before = analyse_plugin(folder, Tree(was_at, folder, past=self._past))
        return Comparison(tuple(compare_found(before, analysis, None)))

    def _compare_archive(self, skill: Skill, analysis: Analysis) -> Comparison:
        archive = _absolute(os.path.dirname(skill.path))
        with TemporaryDirectory(prefix="skillpact-") as scratch, suppress(Refusal):
            Path(scratch, archive.name).write_bytes(self._content(archive) or b"")
            with unpacked(os.path.join(scratch, archive.name)) as folder:
                old = load_skill(str(folder))
                earlier = Earlier(old.contract or old.unreadable_contract, analyse(old))
                return compare_skill(earlier, skill, analysis)
        return compare_skill(Earlier(None, Analysis(), is_new=True), skill, analysis)

    def _moved_from(self, folder: Path) -> Path | None:
        return self._base.moved_skills.get(folder) or self._base.vacated_folders.get(folder.name)

    def _plugin_moved_from(self, folder: Path) -> Path | None:
        """A plugin has moved with its skills, if nothing is left where they were."""
        for now, was in self._base.moved_skills.items():
            steps = now.relative_to(folder).parts if now.is_relative_to(folder) else ()
            root = Path(*was.parts[: -len(steps)])
            if steps and root.joinpath(*steps) == was and not root.exists():
                return root
        return None

    def _content(self, file: Path) -> bytes | None:
        if file not in self._contents:
            self._contents[file] = self._base.read([file]).get(file)
        return self._contents[file]


def removed_skills(base: Base) -> list[str]:
    """The names of the folders whose SKILL.md is gone, and was not moved."""
    added = {
        path.parent.name
        for path in base.changes
        if path.name == skill_md.FILE_NAME and path.exists()
    }
    moved = set(base.moved_skills.values())
    return sorted(
        name for name, old in base.vacated_folders.items() if name not in added and old not in moved
    )


def _changed_files(base: Base, folders: Iterable[Path]) -> Iterator[Path]:
    """With those in the submodules that moved, or that hold one of the folders."""
    tops = {*map(repository_root, folders), *(p for p in base.changes if (p / ".git").exists())}
    yield from base.changes.keys() - tops
    for top in (each for each in tops if each and base.top in each.parents):
        inner, name = Repository(top), top.relative_to(base.top).as_posix()
        try:
            commit = base.repository.run("rev-parse", f"{base.commit}:{name}").strip()
            yield from Base(inner, commit).changes
        except GitError:  # it is new, or its earlier commit is not here: all its files count as new
            yield from map(top.joinpath, inner.paths("ls-files", "--cached", "--others"))


def _absolute(path: str) -> Path:
    return Path(os.path.realpath(os.path.dirname(path) or "."), os.path.basename(path))
