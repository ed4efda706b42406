"""Which commit of a pull request a maintainer has accepted, by adding a label."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Literal
from urllib.parse import urlencode

from skillpact.action.event import Event
from skillpact.action.rest import Rest, RestError
from skillpact.gate.request import BaseRevision, Request
from skillpact.skill.git import GitError, Repository
from skillpact.support import host


def with_acceptance(request: Request, event: Event, label: str, token: str) -> Request:
    """For a pull request that has the label."""
    try:
        commit = event.head if event.adds_label(label) else _labelled_commit(event, label, token)
    except (RestError, LookupError, TypeError) as error:
        note = f"The label {label} accepts nothing, as its commit is not known ({error})."
        return request._replace(notes=(*request.notes, f"{note} Remove it, and add it again."))
    accepted: BaseRevision | Literal["all"] = (
        "all" if _is_checked_out(commit, event) else BaseRevision(commit, token=token)
    )
    note = f"The label {label} accepts what the commit {commit[:12]} widens, and no more."
    return request._replace(accepted=accepted, notes=(*request.notes, note))


def _labelled_commit(event: Event, label: str, token: str) -> str:
    """The head of the last run before the label came. A commit's own date is its author's word."""
    rest = Rest(token)
    added = [
        each
        for each in rest.listed(f"issues/{event.number}/events")
        if each["event"] == "labeled" and each["label"]["name"].lower() == label.lower()
    ]
    if not added or added[-1]["actor"]["type"] == "Bot":
        raise RestError("no person added it")
    repository, branch = event.source
    when = added[-1]["created_at"]
    query = {"event": event.name, "branch": branch, "created": f"<{when}", "per_page": 100}
    runs = [
        run
        for run in rest.send("GET", f"actions/runs?{urlencode(query)}")["workflow_runs"]
        if (run["head_repository"] or {}).get("full_name") == repository
        and run["created_at"] < when
    ]
    if not runs:
        raise RestError("no run came before it")
    return str(max(runs, key=lambda run: run["created_at"])["head_sha"])


def _is_checked_out(commit: str, event: Event) -> bool:
    """By itself, or as GitHub's test merge of it. A contributor's own merge may hold anything."""
    with suppress(GitError):
        checkout = Repository(host.workspace() or Path.cwd())
        head = checkout.run("rev-parse", "HEAD").strip()
        is_merge_of_it = commit == event.head and checkout.parents_of_head()[1:] == [commit]
        return head == commit or (is_merge_of_it and head == os.environ.get("GITHUB_SHA"))
    return False
