"""The Action's one step: `skillpact check --format github`, with what the event allows."""

import os
from argparse import ArgumentParser
from functools import partial
from typing import get_args

from skillpact import cli
from skillpact.action.event import Event
from skillpact.action.inputs import Inputs
from skillpact.cli import check
from skillpact.cli.console import Console
from skillpact.cli.reporting import deliver
from skillpact.conformance.options import AuditMode
from skillpact.errors import Refusal, UsageError
from skillpact.gate.request import Comparison, Request
from skillpact.report.github import unused_path

_SAME_AS_FLAGS = (
    "contract",
    "min-level",
    "trusted-key",
    "trust-config",
    "pass-env",
    "shard",
    "policy",
)
_SWITCHES = ("allow-uncontracted", "allow-local", "check-idempotent")


def main() -> int:
    console = Console("github")
    return cli.guarded(partial(_run, console), console)


def _run(console: Console) -> int:
    inputs = Inputs.from_environment()
    inputs.choice("fix-apparmor", ("auto", "true", "false"))  # the install step has used it
    if not inputs.text("traces") and not inputs.flag("traces-only"):
        if inputs.text("spec") or inputs.text("threshold"):
            raise UsageError("`spec` and `threshold` are for grading, but `traces` names none.")
        return _check(inputs, console)
    from skillpact.action.traces import grade_traces

    status = 0 if inputs.flag("traces-only") else _check(inputs, console)
    return max(status, grade_traces(inputs, console))


def _check(inputs: Inputs, console: Console) -> int:
    if reports := inputs.paths("merge"):
        from skillpact.report.merge import merge_reports

        merged = merge_reports(reports)
        if inputs.text("policy") and merged.skills and not merged.policy:
            raise UsageError("`merge` decides nothing. Give `policy` to the step of each shard.")
        return deliver(merged, console)
    if python := inputs.text("tests-python"):  # for this process alone, and so for the sandbox
        os.environ["PATH"] = f"{os.path.dirname(python)}{os.pathsep}{os.environ['PATH']}"
    event = Event.from_environment()
    request = request_for(inputs, event)
    signs = inputs.choice("sign", ("false", "sigstore")) == "sigstore"
    if not (inputs.flag("archive") or signs or inputs.text("archive-digest")):
        return check.run_request(request, console)
    if signs and event.mixes_secrets_with_strangers:
        raise UsageError(
            f"Nothing is signed under {event.name}, where the code may be a stranger's."
        )
    from skillpact.cli.release import run_plan
    from skillpact.gate.release import Plan

    plan = Plan(unused_path("release"), signs, inputs.text("archive-digest") or None)
    return run_plan(request, plan, console)


def request_for(inputs: Inputs, event: Event) -> Request:
    parser = ArgumentParser()
    check.add_arguments(parser)
    request = check.request_of(parser.parse_args(_arguments(inputs)))
    request = _with_trust_of(event, request, inputs)
    return _with_base(_with_approved_settings(request, inputs, event), inputs, event)


def _arguments(inputs: Inputs) -> list[str]:
    values = {name: inputs.text(name) for name in _SAME_AS_FLAGS}
    values |= {
        "audit": inputs.choice("audit", get_args(AuditMode)),
        "jobs": inputs.number("jobs"),
    }
    return [
        *(f"--{name}={value}" for name, value in values.items() if value),
        *(f"--{name}={path}" for name in ("exclude", "skills-path") for path in inputs.paths(name)),
        *(f"--{name}" for name in _SWITCHES if inputs.flag(name)),
        *(() if inputs.flag("run-tests", default=True) else ("--no-tests",)),
        "--",
        *(inputs.paths("path") or ["."]),
    ]


def _with_trust_of(event: Event, request: Request, inputs: Inputs) -> Request:
    allows_fork_network = inputs.flag("allow-fork-network")
    if not (options := request.tests):
        return request
    # An inherited variable must not switch the sandbox off on a stranger's pull request.
    options, notes = options._replace(is_confined=True), request.notes
    if event.is_from_fork and not allows_fork_network:
        reason = "a fork's pull request gets no network unless `allow-fork-network` is true"
        options = options._replace(network_skip_reason=reason)
    if event.mixes_secrets_with_strangers and options.pass_env:
        options = options._replace(pass_env=())
        notes += (f"`pass-env` is ignored under {event.name}, where strangers could read secrets.",)
    return request._replace(tests=options, notes=notes)


def _with_approved_settings(request: Request, inputs: Inputs, event: Event) -> Request:
    has_settings = request.policy or request.bar.roots.config_file
    if not has_settings or not event.is_unmerged:
        return request
    if not (revision := event.approved_revision()):
        what = "policy" if request.policy else "trust configuration"
        raise Refusal(f"This {event.name} has no base, and the {what} is read from there.")
    return request._replace(approved=Comparison(revision, token=inputs.text("token")))


def _with_base(request: Request, inputs: Inputs, event: Event) -> Request:
    changed_only = inputs.flag("changed-only")
    # Once a widening is merged it has been accepted, so a push does not fail on it.
    is_gated = inputs.flag("fail-on-widen") and event.is_unmerged
    if not changed_only and not event.is_unmerged:
        return request
    is_relayed = event.is_unmerged and not event.is_proposal  # as from a fork to `workflow_run`
    if revision := event.approved_revision() if is_relayed else event.base_revision():
        base = Comparison(revision, from_fork_point=event.is_unmerged, token=inputs.text("token"))
        bar = request.bar._replace(fails_on_widening=is_gated)
        return request._replace(base=base, changed_only=changed_only, bar=bar)
    lack = f"This {event.name or 'run'} has no base to compare with"
    if is_gated:
        raise Refusal(f"{lack}, and `fail-on-widen` needs one.")
    return request._replace(notes=(*request.notes, f"{lack}, so every skill is checked."))
