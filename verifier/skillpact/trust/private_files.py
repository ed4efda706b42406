"""The files in a skill's folder that are the caller's own, and no part of the skill."""

import os
import re
from contextlib import suppress
from pathlib import Path

from skillpact.analysis.sensitive import holds_private_key, is_named_for_secrets
from skillpact.skill import skill_md
from skillpact.skill.checkouts import Checkouts, Tracking
from skillpact.skill.files import Kind, is_in_git_folder
from skillpact.skill.git import GitError, Repository, is_checkout_of
from skillpact.skill.loader import Skill
from skillpact.skill.source import CodedProblem, Place, Problem
from skillpact.support.errors import Refusal
from skillpact.support.hashing import digest
from skillpact.support.host import repository_root
from skillpact.support.wording import listing, show
from skillpact.trust.coverage import is_bytecode
from skillpact.trust.shared_files import shared_files

SIGNING_KEY_START = b"MC4CAQAwBQYDK2Vw"  # PKCS#8's header for ed25519, in base64

_LARGEST_BYTES = 2**20
_INSTALLED = re.compile(r"(^|/)(node_modules|site-packages)/")
_INSTALLED_OR_BUILT = re.compile(r"(^|/)(node_modules|site-packages|\.?venv|dist|build|target)/")
_TEST_DATA = re.compile(r"(^|/)(tests?|testdata|fixtures|examples|evals)/")


def private_files(skill: Skill) -> frozenset[str]:
    """Those that no test may see: files of secrets, and what git ignores but packages and builds.

    A change to the skill can list such a file, but cannot know its hash.
    """
    return _private(skill, by_content=True)


def snapshot_for_tests(skill: Skill, destination: Path) -> Skill:
    """A copy without the private files, and with those that the skill shares through links."""
    private = private_files(skill)
    if shared := shared_files(skill, private):
        skill = skill._replace(files=skill.files.with_shared(shared))
    return skill.snapshot(destination, private)


def unread_files(skill: Skill) -> frozenset[str]:
    """Those that the analysis leaves alone. A script cannot escape it by holding a key."""
    return _private(skill, by_content=False)


def withheld(snapshot: Skill) -> tuple[CodedProblem, ...]:
    """Names what a snapshot lacks, for when that may be why the skill has failed."""
    paths = sorted(
        p for p in snapshot.files.withheld if not is_bytecode(p) and ".DS_Store" not in p
    )
    problem = Problem(
        f"The tests were not shown {listing(map(show, paths), limit=5)}, "
        "which git ignores or which may hold secrets.",
        "Give a test its secrets with `pass-env`. Commit what is only test data, and run "
        "`git add --force` on what a build has written.",
        Place(snapshot.contract_path),
    )
    problems = [problem] * bool(paths)
    if links := _links_not_followed(snapshot):
        message = f"The tests were not shown what is behind the symbolic link {show(links[0])}."
        fix = (
            "Run `git add` on the link and on its files. A link is not followed out of the "
            "repository, to a file of secrets, or in a skill that has hashes."
        )
        problems.append(Problem(message, fix, Place(snapshot.shown(links[0]))))
    return tuple(CodedProblem("X_WITHHELD", each) for each in problems)


def _links_not_followed(snapshot: Skill) -> list[str]:
    files = snapshot.files
    links = (
        p for p, kind in files.entries.items() if kind is Kind.LINK and p not in files.withheld
    )
    return sorted(p for p in links if not _INSTALLED_OR_BUILT.search(p) and not files.resolve(p))


def secret_files(skill: Skill, *, by_content: bool = True) -> frozenset[str]:
    """Private keys and files named for secrets, unless they are committed or hashed as they are."""
    files = skill.files
    suspects = {
        path
        for path, kind in files.entries.items()
        if kind is Kind.FILE and not _INSTALLED.search(path) and not is_in_git_folder(path)
        if os.path.getsize(files.locate(path)) <= _LARGEST_BYTES
        if is_named_for_secrets(path) or (by_content and holds_private_key(_content(skill, path)))
        if not _is_hashed(skill, path)
    }
    if not suspects:
        return frozenset()
    committed = _at_head(files.origin, {*suspects, skill_md.FILE_NAME})

    def is_the_authors(path: str) -> bool:
        if path in committed:
            return is_checkout_of(committed[path], files.locate(path))
        is_a_download = skill_md.FILE_NAME not in committed  # of which git can say nothing
        is_test_data = is_a_download and bool(_TEST_DATA.search(path))
        return is_test_data and SIGNING_KEY_START not in _content(skill, path)

    return frozenset(path for path in suspects if not is_the_authors(path))


def ignored_files(skill: Skill) -> set[str]:
    return {path for path, why in outside_git(skill).items() if why is Tracking.IGNORED}


def outside_git(skill: Skill) -> dict[str, Tracking]:
    """The files that git does not track. Where git cannot say, that is a refusal."""
    entries = {} if skill.is_archived else skill.files.entries
    try:
        found = (skill.checkouts or Checkouts()).outside_git(skill.folder, entries)
    except GitError as error:
        raise Refusal(
            f"Git cannot say which files it ignores ({error}), and those may be secrets. "
            "Repair the checkout, or use a fresh clone."
        ) from None
    # A skill that is ignored as a whole, as installed ones are, has been asked for by name.
    is_all_ignored = found.get(skill_md.FILE_NAME) is Tracking.IGNORED
    return {
        path: Tracking.UNTRACKED if is_all_ignored else why
        for path, why in found.items()
        if entries[path] is not Kind.FOLDER and path != skill.contract_inside
    }


def _private(skill: Skill, *, by_content: bool) -> frozenset[str]:
    if skill.is_archived or skill.files.root != skill.files.origin:
        return skill.files.withheld
    ignored = {
        path
        for path in ignored_files(skill)
        if not _INSTALLED_OR_BUILT.search(path) and not _is_hashed(skill, path)
    }
    return secret_files(skill.without(ignored), by_content=by_content) | ignored


def _content(skill: Skill, path: str) -> bytes:
    return Path(skill.files.locate(path)).read_bytes()


def _is_hashed(skill: Skill, path: str) -> bool:
    integrity = skill.contract and skill.contract.integrity
    listed = integrity.files.get(path) if integrity else None
    is_file = skill.files.entries[path] is Kind.FILE
    return bool(listed) and is_file and listed == digest(skill.files.locate(path))


def _at_head(folder: Path, paths: set[str]) -> dict[str, bytes]:
    by_repository: dict[Path, list[Path]] = {}
    for file in map(folder.joinpath, paths):
        if top := repository_root(file.parent):
            by_repository.setdefault(top, []).append(file)
    found: dict[Path, bytes] = {}
    for top, own in by_repository.items():
        with suppress(GitError):
            found |= Repository(top).contents("HEAD", own)
    return {file.relative_to(folder).as_posix(): content for file, content in found.items()}
