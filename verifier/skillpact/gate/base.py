"""The revision that a change started from. One that is absent is fetched into a folder of ours."""

import base64
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from skillpact.gate.request import BaseRevision
from skillpact.skill import skill_md
from skillpact.skill.git import GitError, Repository
from skillpact.support.host import repository_root


class Base:
    """The base revision's files, and what has changed since."""

    def __init__(self, repository: Repository, commit: str) -> None:
        self.repository = repository
        self.commit = commit

    @property
    def top(self) -> Path:
        return self.repository.folder

    @cached_property
    def changes(self) -> dict[Path, str]:
        """Git's letter for each path that differs in the working tree, such as D for deleted."""
        options = ("--name-status", "--no-renames", "--no-ext-diff", "--no-textconv")
        words = self.repository.paths(
            "diff", *options, "--ignore-submodules=dirty", self.commit, "--"
        )
        untracked = self.repository.paths("ls-files", "--others", "--exclude-standard")
        letters = dict(zip(words[1::2], words[::2], strict=True)) | dict.fromkeys(untracked, "A")
        return {self.top / path: letter for path, letter in letters.items()}

    @cached_property
    def vacated_folders(self) -> dict[str, Path]:
        """The folders whose SKILL.md is gone, by name."""
        return {
            path.parent.name: path.parent
            for path, letter in self.changes.items()
            if letter == "D" and path.name == skill_md.FILE_NAME
        }

    @cached_property
    def moved_skills(self) -> dict[Path, Path]:
        """For each folder whose SKILL.md git takes for moved, where that was."""
        if not self.vacated_folders:
            return {}
        options = ("--name-status", "--find-renames", "--diff-filter=R", "--no-ext-diff")
        pattern = f":(glob)**/{skill_md.FILE_NAME}"
        words = self.repository.paths("diff", *options, self.commit, "--", pattern)
        return {
            (self.top / new).parent: (self.top / old).parent
            for old, new in zip(words[1::3], words[2::3], strict=True)
        }

    def download(self, folders: Iterable[Path]) -> None:
        """Fetches in one request what a partial clone lacks of these folders at the base.

        Git would otherwise make a request for each file that is read.
        """
        names = [f":(literal){each}" for each in folders if each.is_relative_to(self.top)]
        if names and self._is_partial:
            options = ("--shortstat", "--no-renames", "--no-ext-diff", "--no-textconv")
            self.repository.run("diff", *options, self.commit, "--", *names)

    @cached_property
    def _is_partial(self) -> bool:
        with suppress(GitError):  # no such setting
            return bool(self.repository.run("config", "--get-regexp", r"^remote\..*\.promisor$"))
        return False

    def read(self, files: Iterable[Path]) -> dict[Path, bytes]:
        """The content at the base of those files that were there."""
        found: dict[Path, bytes] = {}
        by_repository: dict[Path | None, list[Path]] = {}
        for file in files:
            by_repository.setdefault(repository_root(file.parent), []).append(file)
        for top, own in by_repository.items():
            if top == self.top:
                found |= self.repository.contents(self.commit, own)
            elif top and top.is_relative_to(self.top):
                with suppress(GitError):  # it was no submodule then, or that commit is not here
                    commit = self.repository.run(
                        "rev-parse", f"{self.commit}:{top.relative_to(self.top).as_posix()}"
                    )
                    found |= Repository(top).contents(commit.strip(), own)
        return found


@contextmanager
def open_base(inside: str, comparison: BaseRevision) -> Iterator[Base]:
    """Opens the base revision. Raises GitError, with the reason, when it cannot be had."""
    if not (top := repository_root(Path(os.path.abspath(inside)))):
        raise GitError(f"{inside} is not in a git repository")
    while (top / ".git").is_file() and (
        outer := Repository(top).run("rev-parse", "--show-superproject-working-tree").strip()
    ):
        top = Path(outer)
    checkout = Repository(top, _credentials(comparison))
    with tempfile.TemporaryDirectory(prefix="skillpact-") as scratch:
        repository = _with_own_objects(checkout, Path(scratch))
        try:
            commit = _commit(repository, comparison.revision)
        except GitError:
            twin = _twin(checkout, Path(scratch))
            commit = _fetch(twin, _on_the_remote(checkout, comparison.revision))
        if comparison.from_fork_point:
            with suppress(GitError):  # a shallow checkout has no fork point
                commit = repository.run("merge-base", commit, "HEAD").strip()
        yield Base(repository, commit)


def _commit(repository: Repository, revision: str) -> str:
    return repository.run(
        "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}"
    ).strip()


def _git_path(repository: Repository, name: str) -> Path:
    return repository.folder / repository.run("rev-parse", "--git-path", name).strip()


def _with_own_objects(checkout: Repository, folder: Path) -> Repository:
    """The checkout, but what git fetches when a partial clone lacks it lands in `folder`."""
    (folder / "objects/info").mkdir(parents=True)
    alternates = f"{_git_path(checkout, 'objects')}\n"
    (folder / "objects/info/alternates").write_bytes(os.fsencode(alternates))
    own = {"GIT_OBJECT_DIRECTORY": str(folder / "objects")}
    return checkout._replace(environment={**checkout.environment, **own})


def _twin(repository: Repository, folder: Path) -> Repository:
    """Makes `folder` a repository with the same settings, so that a fetch changes only it."""
    shallow, config = (_git_path(repository, name) for name in ("shallow", "config"))
    object_format = repository.run("rev-parse", "--show-object-format").strip()
    repository.run("init", "--bare", "--template=", f"--object-format={object_format}", str(folder))
    if shallow.exists():
        shutil.copyfile(shallow, folder / "shallow")
    twin = Repository(repository.folder, {**repository.environment, "GIT_DIR": str(folder)})
    twin.run("config", "include.path", str(config))
    return twin


def _fetch(twin: Repository, name: str) -> str:
    """Returns the id of what was fetched."""
    options = ("--quiet", "--depth=1", "--no-tags", "--no-auto-gc", "--no-recurse-submodules")
    twin.run("fetch", *options, "--refmap=", "--end-of-options", "origin", name)
    return _commit(twin, "FETCH_HEAD")


def _on_the_remote(repository: Repository, revision: str) -> str:
    if revision in ("HEAD^", "HEAD^1", "HEAD~", "HEAD~1"):
        return next(iter(repository.parents_of_head()), revision)
    return revision.removeprefix("origin/")


def _credentials(comparison: BaseRevision) -> dict[str, str]:
    """For GitHub alone, and through the environment, which no list of processes shows."""
    if not comparison.token:
        return {}
    key = f"http.{os.environ.get('GITHUB_SERVER_URL', 'https://github.com')}/.extraheader"
    login = base64.b64encode(f"x-access-token:{comparison.token}".encode()).decode()
    taken = int(count) if (count := os.environ.get("GIT_CONFIG_COUNT", "")).isdecimal() else 0
    return {
        "GIT_CONFIG_COUNT": str(taken + 2),
        f"GIT_CONFIG_KEY_{taken}": key,
        f"GIT_CONFIG_VALUE_{taken}": "",  # drops the checkout's own header: GitHub refuses two
        f"GIT_CONFIG_KEY_{taken + 1}": key,
        f"GIT_CONFIG_VALUE_{taken + 1}": f"AUTHORIZATION: basic {login}",
    }
