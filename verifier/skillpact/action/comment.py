"""Keeps one comment on the pull request up to date."""

import hashlib
import os
from typing import Any

from skillpact.action.event import Event
from skillpact.action.rest import Rest, RestError
from skillpact.gate.results import Report
from skillpact.report.markdown import code
from skillpact.report.summary import review_comment

_MAX_BYTES = 60_000  # GitHub takes 65,536 characters


def comment_on(report: Report, event: Event, token: str) -> str | None:
    """Returns a note if the comment could not be written, which is no failure."""
    if not (number := event.number):
        return None
    job = "/".join(os.environ.get(f"GITHUB_{name}", "") for name in ("WORKFLOW", "JOB", "ACTION"))
    mark = f"<!-- skillpact {hashlib.sha256(job.encode()).hexdigest()[:12]} -->"
    footer = f"For the commit {code(event.head[:12])}. The job's summary has the details."
    data = {"body": f"{mark}\n{review_comment(report, _MAX_BYTES)}{footer}"}
    try:
        rest = Rest(token)
        ours = next(
            (c for c in rest.listed(f"issues/{number}/comments") if _is_ours(c, mark)), None
        )
        if not ours:
            rest.send("POST", f"issues/{number}/comments", data)
        elif ours["body"] != data["body"]:
            rest.send("PATCH", f"issues/comments/{int(ours['id'])}", data)
    except (RestError, LookupError, TypeError) as error:
        why = (
            "a fork's token cannot write"
            if event.is_from_fork
            else "it needs `pull-requests: write`"
        )
        return f"No comment was written ({error}); {why}."
    return None


def _is_ours(comment: Any, mark: str) -> bool:
    """A stranger can copy the mark, and could then edit the verdict in their comment."""
    is_bot = (comment["user"] or {}).get("type") == "Bot"
    is_maintainer = comment["author_association"] in ("OWNER", "MEMBER", "COLLABORATOR")
    return (is_bot or is_maintainer) and (comment["body"] or "").startswith(mark)
