"""The files in a skill's folder that hold the caller's secrets, and are no part of the skill."""

import re
from collections.abc import Mapping
from pathlib import Path

from skillpact.host import repository_root
from skillpact.skill.files import Kind, SkillFiles, is_in_git_folder

_FOR_SECRETS = re.compile(
    r"(?:^|/)(?:[^/]*\.env|\.env\.[^/]+|\.envrc|\.dev\.vars|\.netrc|\.npmrc|\.pypirc|\.pgpass"
    r"|\.git-credentials|id_(?:rsa|ecdsa|ed25519)|[^/]+\.(?:key|p12|pfx)"
    r"|\.?(?:credentials|secrets?|token|client_secret[^/]*)\.(?:json|ya?ml|toml))$"
)
_NOT_THE_CALLERS = re.compile(
    r"(?:^|/)(?:node_modules|site-packages)/|[./](?:example|sample|template|dist)(?:\.env)?$"
)


def private_files(files: SkillFiles, listed: Mapping[str, str | None]) -> frozenset[str]:
    """Those that are named as files of secrets are, and that nobody has committed or hashed.

    A change to the skill can list such a file, or stop git ignoring it, but cannot know its hash.
    """
    named = [
        path
        for path, kind in files.entries.items()
        if kind is Kind.FILE and _FOR_SECRETS.search(path)
        if not _NOT_THE_CALLERS.search(f"/{path}") and not is_in_git_folder(path)
    ]
    if not named:
        return frozenset()
    from skillpact.hashing import digest

    return frozenset(
        path
        for path in _not_committed(files.origin, named)
        if path not in listed or listed[path] != digest(files.locate(path))
    )


def _not_committed(folder: Path, paths: list[str]) -> set[str]:
    from skillpact.skill.git import GitError, Repository

    if not repository_root(folder):  # as in a download, where one further down is test data
        return {path for path in paths if "/" not in path}
    try:
        return set(paths) - set(Repository(folder).paths("ls-files", "--cached"))
    except GitError:
        return set(paths)
