"""The Action's gate on recorded traces. It runs nothing, and needs no model."""

import os
from argparse import ArgumentTypeError

from skillpact.action.inputs import ActionInputs
from skillpact.companions.comply.commands.comply import judge, share
from skillpact.companions.comply.recorded import find_traces, grade_files
from skillpact.companions.comply.results import GradeReport
from skillpact.companions.comply.spec import Spec
from skillpact.report.console import Console
from skillpact.support.errors import Refusal, UsageError
from skillpact.support.wording import show


def grade_traces(inputs: ActionInputs, console: Console) -> int:
    if not (patterns := inputs.paths("traces")):
        raise UsageError("`traces-only` is true, but the input `traces` names none.")
    traces = find_traces(patterns)
    # The report quotes them, and a pull request could link to a session on the runner.
    if linked := next((path for path in traces if _leads_through_a_link(path)), None):
        raise Refusal(
            f"The trace {show(linked)} is behind a symbolic link. Commit the file itself."
        )

    def work(spec: Spec) -> GradeReport:
        # Or else a spec that is moved or deleted would leave only the contract to keep.
        if not spec.path and (inputs.text("spec") or inputs.text("threshold")):
            raise Refusal(
                f"There is no spec beside {spec.instructions.path.as_posix()}. Restore it. To grade"
                " against the contract alone, give the skill in `path`, and no `spec` or"
                " `threshold`."
            )
        return grade_files(spec, traces)

    return judge(_subject(inputs), {"threshold": _threshold(inputs)}, work, console)


def _leads_through_a_link(path: str) -> bool:
    if os.path.isabs(path):  # the folders above it are the runner's
        return os.path.islink(path)
    return os.path.realpath(path) != os.path.abspath(path)


def _threshold(inputs: ActionInputs) -> float | None:
    text = inputs.text("threshold")
    try:
        return share(text) if text else None
    except ArgumentTypeError as error:
        raise UsageError(f"The input `threshold` is {show(text)}. {error}") from None


def _subject(inputs: ActionInputs) -> str:
    if named := inputs.text("spec"):
        return named
    match inputs.paths("path") or ["."]:
        case [folder] if os.path.isfile(os.path.join(folder, "SKILL.md")):
            return folder
    raise UsageError(
        "`path` is not one skill, so say in `spec` what the traces are graded against."
    )
