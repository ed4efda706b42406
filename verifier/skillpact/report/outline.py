"""What a person is told about a result, whatever the medium."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from skillpact.diff.change import Change
from skillpact.gate.results import Level, PluginResult, PolicyFile, Release, Report, SkillResult
from skillpact.report.decisions import denials
from skillpact.report.found import programs_sentence
from skillpact.rules.catalogue import Finding
from skillpact.skill.source import Problem
from skillpact.support.wording import count, listing
from skillpact.testing.results import CaseResult, TestRun

_EFFECT_COLUMNS = ("Effect", "Declared", "Observed", "Undeclared", "Never exercised")
UNOBSERVABLE = "cannot be observed"

Severity = Literal["error", "warning"]


class ReportItem(NamedTuple):
    """One error or warning, as reports list it."""

    severity: Severity
    rule: str  # a finding's code, or one of the outcomes that SARIF needs a rule for
    label: str
    problem: Problem
    case: CaseResult | None = None  # on the last failure of a case, whose output then follows


class EffectRow(NamedTuple):
    """One effect's row in the table of what was declared and observed."""

    effect: str
    level: str
    declared: tuple[str, ...]
    observed: tuple[str, ...] | None  # None: no audit could see it
    undeclared: tuple[str, ...] = ()
    unexercised: tuple[str, ...] = ()


def diagnostics(skill: SkillResult) -> list[ReportItem]:
    """Worst first."""
    errors, warnings = (map(of_finding, each) for each in (skill.errors, skill.warnings))
    denied = denials(skill.decisions) if skill.decisions else ()
    return [
        *errors,
        *(ReportItem("error", "POLICY_DENIED", "policy", problem) for problem in denied),
        *(of_tests(skill.tests) if skill.tests else ()),
        *warnings,
    ]


def of_policy(report: Report) -> list[ReportItem]:
    """The mistakes in the policy itself."""
    _, _, errors, warnings = report.policy or PolicyFile("")
    return [
        *(ReportItem("error", "POLICY_MISTAKE", "policy", problem) for problem in errors),
        *(ReportItem("warning", "POLICY_MISTAKE", "policy", problem) for problem in warnings),
    ]


def widenings(subject: SkillResult | PluginResult) -> list[ReportItem]:
    severity: Severity = "error" if subject.is_widening_fatal else "warning"
    problems = (Problem(each.message, "", each.place) for each in subject.changes if each.widens)
    return [ReportItem(severity, "PERMISSION_WIDENED", "widened", each) for each in problems]


def of_run(report: Report) -> list[ReportItem]:
    """What belongs to no skill: the policy's mistakes, and what concerns plugins."""
    items = [item for each in report.plugins for item in widenings(each)]
    return [
        *of_policy(report),
        *items,
        *(of_finding(f) for each in report.plugins for f in each.findings),
    ]


def change_line(subject: SkillResult | PluginResult, change: Change) -> str:
    """Such as "pdf can now reach a.test (scripts/fill.py:41)"."""
    name = subject.name if isinstance(subject, SkillResult) else f"The plugin {subject.name}"
    rest = change.message.removesuffix(".")
    said = f"{name}{rest[2:]}" if rest.startswith("It ") else f"{name}: {rest}"
    return f"{said} ({change.place.file.removeprefix(f'{subject.path}/')}:{change.place.line})"


def with_verdict(skill: SkillResult, *, is_review: bool = False) -> list[ReportItem]:
    """For reports that are only a list: widenings join it, and a failing skill has an error.

    `is_review` leaves out the warnings of a skill that the change does not touch.
    """
    own = [] if skill.is_untouched and skill.is_ok and is_review else diagnostics(skill)
    errors = [each for each in own if each.severity == "error"]
    found = [*errors, *widenings(skill), *own[len(errors) :]]
    if skill.is_ok:
        return [each._replace(severity="warning") for each in found]
    if not any(each.severity == "error" for each in found):
        verdict = Problem(skill.reason, skill.next_step, skill.place)
        found.insert(0, ReportItem("error", "BELOW_THE_BAR", skill.name, verdict))
    return found


def of_finding(finding: Finding) -> ReportItem:
    severity: Severity = "error" if finding.is_error else "warning"
    return ReportItem(severity, finding.code, finding.code, finding.problem)


def of_tests(tests: TestRun) -> Iterator[ReportItem]:
    for requirement in tests.unmet:
        yield ReportItem("error", "REQUIREMENT_UNMET", "requirement", requirement.problem)
    if tests.error and not tests.unmet:
        yield ReportItem("error", "TESTS_NOT_RUN", "tests", tests.error)
    for case in tests.failed:
        for number, failure in enumerate(case.failures, 1):
            last = case if number == len(case.failures) else None
            yield ReportItem("error", "CASE_FAILED", f"case {case.id}", failure, last)


def release_facts(release: Release) -> list[tuple[str, str]]:
    facts = {
        "Archive": release.archive,
        "Digest": release.digest,
        "trusted-key": release.trusted_key,
    }
    return [(name, value) for name, value in facts.items() if value]


def effect_columns(skill: SkillResult) -> tuple[str, ...]:
    """The columns of the effects table. Without an audit there is only the declaration."""
    return _EFFECT_COLUMNS if skill.tests and skill.tests.effects else _EFFECT_COLUMNS[:2]


def effect_rows(skill: SkillResult) -> list[EffectRow]:
    """Effects that are neither declared nor seen are left out."""
    seen = {row.effect: row for row in skill.tests.effects} if skill.tests else {}
    rows = (
        EffectRow(effect, level, scope, *(seen[effect][1:] if effect in seen else (None, (), ())))
        for effect, level, scope in skill.grants
    )
    return [row for row in rows if row.level != "none" or row.observed or row.undeclared]


def remarks(skill: SkillResult) -> Iterator[str]:
    """What a reviewer should know that is neither right nor wrong."""
    if tests := skill.tests:
        reasons = [case.skip_reason for case in tests.skipped]
        for reason in dict.fromkeys(reasons):
            yield f"Skipped {count(reasons.count(reason), 'case')}: {reason}."
        if tests.packages:
            yield f"Tested with {listing(each.partition(':')[2] for each in tests.packages)}."
        for requirement in tests.requirements:
            if hooks := requirement.details.get("startup_hooks"):
                yield f"{requirement.name} runs code whenever Python starts: {', '.join(hooks)}."
        if tests.cases and not tests.is_traced and not tests.audit_fault:
            yield "The audit was switched off."
    if skill.level is not Level.NONE and (sentence := programs_sentence(skill.programs)):
        yield sentence
    if skill.signature and skill.signature.reason not in skill.reason:
        yield skill.signature.reason
    for key, role, is_trusted in skill.attestations:
        yield f"Attested by the {'trusted' if is_trusted else 'untrusted'} {role} {key}."


def test_counts(tests: TestRun | None) -> str:
    if tests is None or tests.error:
        return "not run" if tests else "none run"
    counts = (("failed", tests.failed), ("passed", tests.passed), ("skipped", tests.skipped))
    return ", ".join(f"{len(cases):,} {word}" for word, cases in counts if cases) or "none run"


def headline(report: Report) -> str:
    total, failed = len(report.skills), len(report.failed)
    shard = f" (shard {report.shard.number}/{report.shard.total})" if report.shard else ""
    if not failed and (plugins := [each.name for each in report.plugins if not each.is_ok]):
        return f"this change widens the plugin {listing(plugins, limit=3)}{shard}"
    if report.errors and not failed:
        return f"the check failed{shard}"
    if total == 0:
        return f"no skill to check{shard}"
    if total == 1:
        skill = report.skills[0]
        verb = "passes" if skill.is_ok else "fails"
        level = "" if skill.level is Level.NONE else f" at level {skill.level.value}"
        return f"{skill.name} {verb}{level}{shard}"
    if failed:
        return f"{failed:,} of {total:,} skills {'fails' if failed == 1 else 'fail'}{shard}"
    return f"all {total:,} skills pass{shard}"
