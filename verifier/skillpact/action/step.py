"""The Action's one step: `skillpact check --format github`, with what the event allows."""

import os
from argparse import ArgumentParser
from functools import partial

from skillpact import cli
from skillpact.action.event import Event
from skillpact.action.inputs import ActionInputs, Mode
from skillpact.cli import check
from skillpact.gate import check as gate
from skillpact.gate.request import BaseRevision, Request
from skillpact.gate.results import Level, Report
from skillpact.report.console import Console
from skillpact.report.delivery import deliver
from skillpact.report.github import unused_path
from skillpact.support.errors import Refusal, UsageError


def main() -> int:
    console = Console("github")
    return cli.guarded(partial(_run, console), console)


def _run(console: Console) -> int:
    inputs = ActionInputs.from_environment()
    mode = inputs.checked_mode()
    if not inputs.is_set("traces") and mode != "traces-only":
        if inputs.is_set("spec") or inputs.is_set("threshold"):
            raise UsageError("`spec` and `threshold` are for grading, but `traces` names none.")
        return _check(mode, inputs, console)
    from skillpact.action.traces import grade_traces

    status = 0 if mode == "traces-only" else _check(mode, inputs, console)
    return max(status, grade_traces(inputs, console))


def _check(mode: Mode, inputs: ActionInputs, console: Console) -> int:
    event = Event.from_environment()
    if mode == "merge":
        return _merge(inputs, event, console)
    if python := inputs.text("tests-python"):  # for this process alone, and so for the sandbox
        os.environ["PATH"] = f"{os.path.dirname(python)}{os.pathsep}{os.environ['PATH']}"
    request = request_for(inputs, event)
    if mode == "check":
        with console.progress() as progress:
            report = gate.check(request, progress)
        status = _deliver(report, inputs, event, console)
        if any(not each.is_ok or each.level is Level.NONE for each in report.skills):
            from skillpact.action.patch import offer_patch

            offer_patch(request, report)
        return status
    if (signs := inputs.is_set("sign")) and event.mixes_secrets_with_strangers:
        raise UsageError(
            f"Nothing is signed under {event.name}, where the code may be a stranger's."
        )
    from skillpact.cli.release import run_plan
    from skillpact.gate.release import ReleasePlan

    digest, form = inputs.text("archive-digest"), inputs.text("archive-format")
    plan = ReleasePlan(unused_path("release"), signs, digest or None, form or None)
    return run_plan(request, plan, console)


def _merge(inputs: ActionInputs, event: Event, console: Console) -> int:
    from skillpact.report.merge import merge_reports

    levels = check.levels_of(inputs.text("min-level"), inputs.text("instructions-min-level"))
    is_gated = inputs.is_set("fail-on-widen") and event.is_unmerged
    merged = merge_reports(inputs.paths("merge"), levels._replace(fails_on_widening=is_gated))
    if inputs.is_set("policy") and merged.skills and not merged.policy:
        raise UsageError("`merge` decides nothing. Give `policy` to the step of each shard.")
    return _deliver(merged, inputs, event, console)


def _deliver(report: Report, inputs: ActionInputs, event: Event, console: Console) -> int:
    if inputs.is_set("comment"):
        from skillpact.action.comment import comment_on

        if note := comment_on(report, event, inputs.text("token")):
            report = report._replace(notes=(*report.notes, note))
    return deliver(report, console)


def request_for(inputs: ActionInputs, event: Event) -> Request:
    parser = ArgumentParser()
    check.add_arguments(parser)
    flags = [*inputs.flags(), *["--no-tests"] * inputs.is_set("run-tests")]
    request = check.request_of(parser.parse_args([*flags, "--", *(inputs.paths("path") or ["."])]))
    if inputs.is_set("comment") and request.shard:
        raise UsageError(
            "A shard has only a part of the verdict. Give `comment` to the `merge` step."
        )
    if (label := inputs.text("accept-label")) and event.has_label(label):
        from skillpact.action.acceptance import with_acceptance

        request = with_acceptance(request, event, label, inputs.text("token"))
    elif label and event.name == "merge_group":  # the queue takes only what has passed by itself
        request = request._replace(accepted="all")
    request = _with_trust_of(event, request, inputs)
    return _with_base(_with_approved_settings(request, inputs, event), inputs, event)


def _with_trust_of(event: Event, request: Request, inputs: ActionInputs) -> Request:
    if not (options := request.tests):
        return request
    # An inherited variable must not switch the sandbox off on a stranger's pull request.
    options, notes = options.with_environment(is_confined=True), request.notes
    options = options.with_environment(
        install=inputs.text("install") != "false", public_indexes_only=event.is_from_fork
    )
    if event.is_from_fork and not inputs.is_set("allow-fork-network"):
        reason = "a fork's pull request gets no network unless `allow-fork-network` is true"
        options = options._replace(network_skip_reason=reason)
    if event.mixes_secrets_with_strangers and options.environment.pass_env:
        options = options.with_environment(pass_env=())
        notes += (f"`pass-env` is ignored under {event.name}, where strangers could read secrets.",)
    return request._replace(tests=options, notes=notes)


def _with_approved_settings(request: Request, inputs: ActionInputs, event: Event) -> Request:
    has_settings = request.policy or request.threshold.roots.files
    if not has_settings or not event.is_unmerged:
        return request
    if not (revision := event.approved_revision()):
        what = "policy" if request.policy else "trust configuration"
        raise Refusal(f"This {event.name} has no base, and the {what} is read from there.")
    return request._replace(approved=BaseRevision(revision, token=inputs.text("token")))


def _with_base(request: Request, inputs: ActionInputs, event: Event) -> Request:
    changed_only = inputs.is_set("changed-only")
    # Once a widening is merged it has been accepted, so a push does not fail on it.
    is_gated = inputs.is_set("fail-on-widen") and event.is_unmerged
    if not changed_only and not event.is_unmerged:
        return request
    is_relayed = event.is_unmerged and not event.is_proposal  # as from a fork to `workflow_run`
    if revision := event.approved_revision() if is_relayed else event.base_revision():
        base = BaseRevision(revision, from_fork_point=event.is_unmerged, token=inputs.text("token"))
        threshold = request.threshold._replace(fails_on_widening=is_gated)
        return request._replace(base=base, changed_only=changed_only, threshold=threshold)
    lack = f"This {event.name or 'run'} has no base to compare with"
    if is_gated:
        raise Refusal(f"{lack}, and `fail-on-widen` needs one.")
    return request._replace(notes=(*request.notes, f"{lack}, so every skill is checked."))
