"""The files in a skill's folder that hold the caller's secrets, and are no part of the skill."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from skillpact.host import repository_root
from skillpact.skill import skill_md
from skillpact.skill.files import Kind, SkillFiles, is_in_git_folder

_LARGEST_BYTES = 2**20
_FOR_SECRETS = re.compile(
    r"[^/]*\.env|\.env[._~-].*|\.envrc|\.dev\.vars|\.(netrc|npmrc|pypirc|pgpass|git-credentials)"
    r"|credentials|id_(rsa|ecdsa|ed25519)|.+\.(key|p12|pfx)"
    r"|\.?(credentials|secrets?|tokens?|(client.secret|service.account).*)\.(json|ya?ml|toml)"
)
_A_TEMPLATE = re.compile(r"(^|[._-])(example|sample|template|dist)(\.env)?$")
_INSTALLED = re.compile(r"(^|/)(node_modules|site-packages)/")
_TEST_DATA = re.compile(r"(^|/)(tests?|testdata|fixtures|examples|evals)/")


def is_named_for_secrets(path: str) -> bool:
    name = path.rpartition("/")[2].lower()
    return bool(_FOR_SECRETS.fullmatch(name)) and not _A_TEMPLATE.search(name)


def private_files(files: SkillFiles, listed: Mapping[str, str | None]) -> frozenset[str]:
    """Those that are named for secrets, and that nobody has committed or hashed as they are.

    A change to the skill can list such a file, or stop git ignoring it, but cannot know its hash.
    """
    named = {
        path
        for path, kind in files.entries.items()
        if kind is Kind.FILE and is_named_for_secrets(path)
        if not _INSTALLED.search(path) and not is_in_git_folder(path)
        if os.path.getsize(files.locate(path)) <= _LARGEST_BYTES
    }
    if not named:
        return frozenset()
    from skillpact.hashing import digest
    from skillpact.skill.git import is_checkout_of

    committed = _at_head(files.origin, {*named, skill_md.FILE_NAME})

    def is_the_authors(path: str) -> bool:
        if listed.get(path) == digest(files.locate(path)):
            return True
        if path in committed:
            return is_checkout_of(committed[path], files.locate(path))
        is_a_download = skill_md.FILE_NAME not in committed  # of which git can say nothing
        return is_a_download and bool(_TEST_DATA.search(path))

    return frozenset(path for path in named if not is_the_authors(path))


def _at_head(folder: Path, paths: set[str]) -> dict[str, bytes]:
    from skillpact.skill.git import GitError, Repository

    by_repository: dict[Path, list[Path]] = {}
    for file in map(folder.joinpath, paths):
        if top := repository_root(file.parent):
            by_repository.setdefault(top, []).append(file)
    found: dict[Path, bytes] = {}
    for top, own in by_repository.items():
        with suppress(GitError):
            found |= Repository(top).contents("HEAD", own)
    return {file.relative_to(folder).as_posix(): content for file, content in found.items()}
