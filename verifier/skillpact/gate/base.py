"""The revision that a change started from. One that is absent is fetched into a folder of ours."""

import base64
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from skillpact.gate.request import Comparison
from skillpact.host import repository_root
from skillpact.skill.git import GitError, Repository


class Base:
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


@contextmanager
def open_base(inside: str, comparison: Comparison) -> Iterator[Base]:
    """Raises GitError, with the reason, when the revision cannot be had."""
    if not (top := repository_root(Path(inside).resolve())):
        raise GitError(f"{inside} is not in a git repository")
    repository = Repository(top)
    with tempfile.TemporaryDirectory(prefix="skillpact-") as scratch:
        try:
            commit = _commit(repository, comparison.revision)
        except GitError:
            repository = _with_own_objects(repository, Path(scratch))
            commit = _fetch(repository, comparison)
        if comparison.from_fork_point:
            with suppress(GitError):  # a shallow checkout has no fork point
                commit = repository.run("merge-base", commit, "HEAD").strip()
        yield Base(repository, commit)


def _commit(repository: Repository, revision: str) -> str:
    return repository.run(
        "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}"
    ).strip()


def _with_own_objects(repository: Repository, scratch: Path) -> Repository:
    """The same repository, except that a fetch leaves the caller's .git as it is."""
    objects, shallow = (
        repository.folder / repository.run("rev-parse", "--git-path", name).strip()
        for name in ("objects", "shallow")
    )
    (scratch / "info").mkdir()
    (scratch / "info" / "alternates").write_bytes(os.fsencode(f"{objects}\n"))
    if shallow.exists():
        shutil.copyfile(shallow, scratch / "shallow")
    environment = {
        "GIT_OBJECT_DIRECTORY": str(scratch),
        "GIT_SHALLOW_FILE": str(scratch / "shallow"),
    }
    return Repository(repository.folder, environment)


def _fetch(repository: Repository, comparison: Comparison) -> str:
    name = _on_the_remote(repository, comparison.revision)
    options = (
        "--depth=1",
        "--no-tags",
        "--no-write-fetch-head",
        "--no-auto-gc",
        "--no-recurse-submodules",
    )
    remote = repository._replace(environment={**repository.environment, **_credentials(comparison)})
    if not _is_commit_id(name):
        listed = remote.run("ls-remote", "--end-of-options", "origin", name).split()
        by_name = dict(zip(listed[1::2], listed[::2], strict=True))
        known = (by_name.get(prefix + name) for prefix in ("", "refs/tags/", "refs/heads/"))
        if not (commit := next(filter(None, known), None)):
            raise GitError("neither this checkout nor its origin has it")
        name = commit
    remote.run("fetch", "--quiet", *options, "origin", name)
    return _commit(repository, name)


def _on_the_remote(repository: Repository, revision: str) -> str:
    if revision in ("HEAD^", "HEAD^1", "HEAD~", "HEAD~1"):
        return next(iter(repository.parents_of_head()), revision)
    return revision.removeprefix("origin/")


def _is_commit_id(name: str) -> bool:
    return len(name) in (40, 64) and set(name) <= set("0123456789abcdef")


def _credentials(comparison: Comparison) -> dict[str, str]:
    """For GitHub alone, and through the environment, which no list of processes shows."""
    if not comparison.token:
        return {}
    key = f"http.{os.environ.get('GITHUB_SERVER_URL', 'https://github.com')}/.extraheader"
    login = base64.b64encode(f"x-access-token:{comparison.token}".encode()).decode()
    return {
        "GIT_CONFIG_COUNT": "2",
        "GIT_CONFIG_KEY_0": key,
        "GIT_CONFIG_VALUE_0": "",  # drops the checkout's own header: GitHub refuses two
        "GIT_CONFIG_KEY_1": key,
        "GIT_CONFIG_VALUE_1": f"AUTHORIZATION: basic {login}",
    }
