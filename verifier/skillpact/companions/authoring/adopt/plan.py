"""All that adopting a folder would write: the missing contracts, and the workflow."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from skillpact.companions.authoring.adopt import workflow
from skillpact.companions.authoring.adopt.contracts import (
    NewContract,
    propose_contract,
    wants_contract,
)
from skillpact.environment.options import EnvironmentOptions
from skillpact.gate.check import check
from skillpact.gate.request import BaseRevision, Request
from skillpact.gate.results import Report
from skillpact.gate.sources import open_sources
from skillpact.skill.contract_writer import contract_bytes
from skillpact.support.errors import Refusal
from skillpact.support.host import repository_root
from skillpact.support.wording import count, show


class AdoptionPlan(NamedTuple):
    """What is proposed for a folder of skills."""

    contracts: list[NewContract]
    workflow: tuple[str, str] | None  # its path and its text
    notes: list[str]

    @property
    def files(self) -> dict[str, bytes]:
        files = {c.skill.contract_path: contract_bytes(c.data) for c in self.contracts if c.data}
        return files | ({self.workflow[0]: self.workflow[1].encode()} if self.workflow else {})


def plan_adoption(
    request: Request, options: EnvironmentOptions | None, progress: Callable[[str], None]
) -> AdoptionPlan:
    """`request` names one folder. Without `options`, nothing of a skill is run."""
    before = check(request._replace(tests=None))
    if not before.skills:
        raise Refusal(before.errors[0])
    top = Path(request.paths[0]).resolve()
    top = repository_root(top) or (Path.cwd() if top.is_relative_to(Path.cwd()) else top)
    with open_sources(request) as sources:  # whose skills ask git once for all
        skills = [sources.load(result.path) for result in before.skills]
    wanting = [each for each in skills if wants_contract(each) and each.folder.is_relative_to(top)]
    contracts = []
    for number, skill in enumerate(wanting, 1):
        progress(f"Skill {number:,} of {len(wanting):,}: {skill.name[:50]}")
        contracts.append(propose_contract(skill, options))
    progress("")
    if workflow.existing_workflow(top):
        return AdoptionPlan(contracts, None, [])
    target = top / workflow.FILE
    if os.path.lexists(target) or not target.resolve().is_relative_to(top):
        note = f"No workflow is written, since something else is at {workflow.FILE}."
        return AdoptionPlan(contracts, None, [note])
    path = Path(request.paths[0]).resolve().relative_to(top).as_posix()
    if not workflow.can_be_named(path):
        raise Refusal(f"A workflow cannot name {show(path)}. Adopt a folder above it.")
    action, broken = workflow.installed_action(), list(_broken(before, top))
    gates = not any(each.data for each in contracts) and _widens_nothing(request)
    python = workflow.callers_python() if any(map(_is_tested_with_python, contracts)) else ""
    text = workflow.Workflow(action, path, broken, gates, python).text
    notes = [f"The workflow leaves out {count(len(broken), 'skill')} with errors."] * bool(broken)
    if action == workflow.UNPINNED:
        notes.append(
            "It cannot be told where this verifier came from. In the workflow, put its "
            "repository's owner and a commit in place of OWNER and COMMIT_SHA."
        )
    return AdoptionPlan(contracts, (os.path.relpath(target), text), notes)


def _is_tested_with_python(new: NewContract) -> bool:
    runtimes = (new.data or {}).get("requirements", {}).get("runtimes", ())
    return any(each["name"] in ("python3", "python", "uv") for each in runtimes)


def _broken(report: Report, top: Path) -> Iterator[str]:
    """The skills that would fail the workflow, if they can be left out with no other."""
    sound = [Path(each.path).resolve() for each in report.skills if each.is_ok]
    holders = {folder for each in sound for folder in each.parents}
    for folder in (Path(each.path).resolve() for each in report.skills if each.errors and sound):
        path = os.path.relpath(folder, top)
        if folder not in holders and top in folder.parents and workflow.can_be_named(path):
            yield Path(path).as_posix()


def _widens_nothing(request: Request) -> bool:
    """Whether a pull request from this checkout would pass `fail-on-widen`."""
    for revision in ("origin/HEAD", "main", "master"):
        base = BaseRevision(revision, from_fork_point=True)
        report = check(request._replace(tests=None, base=base))
        if report.widens is not None:
            return not report.widens
    return False
