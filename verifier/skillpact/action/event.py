"""What the event that started the workflow means for trust, and for the base of a change."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from skillpact.skill.git import GitError, Repository
from skillpact.support import host


class Event(NamedTuple):
    """The GitHub event that started the workflow, with its payload."""

    name: str
    payload: Mapping[str, Any]

    @classmethod
    def from_environment(cls) -> "Event":
        path = os.environ.get("GITHUB_EVENT_PATH")
        payload = (
            json.loads(Path(path).read_bytes() or "{}") if path and os.path.isfile(path) else {}
        )
        return cls(os.environ.get("GITHUB_EVENT_NAME", ""), payload)

    @property
    def is_from_fork(self) -> bool:
        """When the payload does not say, as after a fork was deleted, it counts as one."""
        if "pull_request" in self.payload or self.name.startswith("pull_request"):
            source = self._get("pull_request", "head", "repo", "full_name")
            if source is None:
                return self._get("pull_request", "head", "repo", "fork") is not False
        elif self.name == "workflow_run":
            source = self._get("workflow_run", "head_repository", "full_name")
        else:
            return self._get("issue", "pull_request") is not None
        own = self._get("pull_request", "base", "repo", "full_name") or self._get(
            "repository", "full_name"
        )
        return source is None or source != (own or os.environ.get("GITHUB_REPOSITORY"))

    @property
    def mixes_secrets_with_strangers(self) -> bool:
        """Such a job has the repository's secrets, and may have checked out a stranger's code."""
        is_privileged = self.name in ("workflow_run", "issue_comment")
        return self.name == "pull_request_target" or (is_privileged and self.is_from_fork)

    @property
    def is_proposal(self) -> bool:
        return "pull_request" in self.payload or self.name in ("pull_request", "merge_group")

    @property
    def is_unmerged(self) -> bool:
        """What is checked may be a change that no maintainer has accepted."""
        return self.is_proposal or self.mixes_secrets_with_strangers

    @property
    def number(self) -> int | None:
        """Of the pull request."""
        number = self._get("pull_request", "number")
        return number if isinstance(number, int) else None

    @property
    def head(self) -> str:
        return str(self._get("pull_request", "head", "sha") or "")

    @property
    def source(self) -> tuple[object, object]:
        """The repository and the branch that the pull request comes from."""
        return self._get("pull_request", "head", "repo", "full_name"), self._get(
            "pull_request", "head", "ref"
        )

    def has_label(self, name: str) -> bool:
        labels = self._get("pull_request", "labels")
        return isinstance(labels, list) and any(e["name"].lower() == name.lower() for e in labels)

    def adds_label(self, name: str) -> bool:
        """Whether a person has just added it. A bot labels what the contributor's files make it."""
        is_it = str(self._get("label", "name")).lower() == name.lower()
        return self._get("action") == "labeled" and is_it and self._get("sender", "type") != "Bot"

    def base_revision(self) -> str | None:
        if "pull_request" not in self.payload:
            revision = self._get("merge_group", "base_sha") or self._get("before")
            return str(revision) if revision and str(revision).strip("0") else None
        # The checkout is a test merge. Its first parent can be newer than the payload's base.
        with suppress(GitError):
            checkout = Repository(host.workspace() or Path.cwd())
            is_default_checkout = checkout.run("rev-parse", "HEAD").strip() == os.environ.get(
                "GITHUB_SHA"
            )
            if self.name == "pull_request_target" and is_default_checkout:
                return None  # that is the base itself, without the change
            parents = checkout.parents_of_head()
            if parents[1:] == [self._get("pull_request", "head", "sha")]:
                return parents[0]
        revision = self._get("pull_request", "base", "sha")
        return str(revision) if revision else None

    def approved_revision(self) -> str | None:
        """What the maintainers have merged, whatever the job has checked out."""
        revision = self.base_revision() if self.is_proposal else None
        runs_on_the_base = self.mixes_secrets_with_strangers
        return revision or (os.environ.get("GITHUB_SHA") if runs_on_the_base else None)

    def _get(self, *keys: str) -> object:
        value: Any = self.payload
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value
