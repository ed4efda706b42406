"""The JSON that the commands print. Its keys are a promise to users; our types are not."""

from typing import TYPE_CHECKING, Any

from skillpact.rules.catalogue import Finding
from skillpact.skill.source import Place

if TYPE_CHECKING:
    from skillpact.conformance.results import CaseResult, Requirement, TestRun
    from skillpact.diff.change import Change
    from skillpact.gate.results import Report, SkillResult

REPORT_VERSION = 1

Json = dict[str, Any]


def check_json(report: "Report") -> Json:
    from skillpact.report.decisions import policy_file_json

    return {
        "report_version": REPORT_VERSION,
        "ok": report.is_ok,
        "level": report.level.value,
        "min_level": report.min_level.name if report.min_level else None,
        "errors": report.errors,
        "notes": report.notes,
        "shard": report.shard._asdict() if report.shard else None,
        "widened": report.widens,
        "release": report.release._asdict() if report.release else None,
        "policy": policy_file_json(report.policy) if report.policy else None,
        "skills": [_skill(skill) for skill in report.skills],
    }


def validate_json(findings: tuple[Finding, ...]) -> Json:
    errors = sum(finding.is_error for finding in findings)
    return {
        "ok": not errors,
        "errors": errors,
        "warnings": len(findings) - errors,
        "findings": [finding_json(finding) for finding in findings],
    }


def finding_json(finding: Finding) -> Json:
    return {
        "level": finding.severity,
        "code": finding.code,
        "message": finding.problem.text,
        "where": finding.where,
        **place_json(finding.problem.place),
    }


def change_json(change: "Change") -> Json:
    return {**_without(change._asdict(), "place"), **place_json(change.place)}


def tests_json(tests: "TestRun") -> Json:
    writes = dict.fromkeys(
        v.target for c in tests.cases for v in c.violations if v.effect == "write"
    )
    inside = ("$SKILL_DIR", "$WORKDIR")
    return {
        "ok": tests.is_ok,
        "requirements": [_requirement(each) for each in tests.requirements],
        "cases": [_case(case, tests.is_confined) for case in tests.cases],
        "sandbox": "bwrap" if tests.is_confined else "none",
        "exec_audit": "strace" if tests.is_traced else "none",
        "network_egress": "allowlist" if tests.is_confined else "open",
        "fs_isolated": tests.is_confined,
        "network_isolated": tests.is_confined and any(not c.uses_network for c in tests.passed),
        "skill_dir_writes": [
            w.removeprefix("$SKILL_DIR/") for w in writes if w.startswith(inside[0])
        ],
        "outside_writes": [write for write in writes if not write.startswith(inside)],
        "network_cases": sum(case.uses_network for case in tests.cases),
        "passed": len(tests.passed),
        "skipped": len(tests.skipped),
        "total": len(tests.cases),
        "audit_fault": tests.audit_fault,
        "effects": {row.effect: _without(row._asdict(), "effect") for row in tests.effects},
        **(
            {"error": tests.error.text, "error_at": place_json(tests.error.place)}
            if tests.error
            else {}
        ),
    }


def conformance_json(skill: "SkillResult") -> Json:
    tests = tests_json(skill.tests) if skill.tests else None
    counts = (
        "passed",
        "total",
        "skipped",
        "network_cases",
        "sandbox",
        "fs_isolated",
        "exec_audit",
        "error",
    )
    requirements = skill.tests.requirements if skill.tests else ()
    when_present = {
        "declares": skill.declares if skill.level.rank else None,
        "note": skill.next_step,
        "requirements_failed": [f"{r.name}: {r.reason}" for r in requirements if not r.is_met],
        "package_startup_hooks": {
            r.name: hooks for r in requirements if (hooks := r.details.get("startup_hooks"))
        },
        "failed_cases": [case for case in (tests["cases"] if tests else ()) if not case["ok"]],
    }
    return {
        "ok": skill.is_ok,
        "level": skill.level.value,
        "validate_errors": len(skill.errors),
        "warnings": len(skill.warnings),
        "tests": tests and {key: tests[key] for key in counts if key in tests},
        **(
            {"attestations": [a._asdict() for a in skill.attestations]}
            if skill.level.rank > 1
            else {}
        ),
        **{key: value for key, value in when_present.items() if value},
        "findings": [finding_json(finding) for finding in skill.findings],
    }


def _skill(skill: "SkillResult") -> Json:
    from skillpact.report.decisions import decisions_json

    return {
        "path": skill.path,
        "name": skill.name,
        "ok": skill.is_ok,
        "level": skill.level.value,
        "reason": skill.reason,
        "next_step": skill.next_step,
        "file": skill.place.file,
        "permissions": {g.effect: {"level": g.level, "scope": g.scope} for g in skill.grants},
        "attestations": [attestation._asdict() for attestation in skill.attestations],
        "declares": skill.declares,
        "policy": decisions_json(skill.decisions) if skill.decisions else None,
        "fail_on_widen": skill.is_widening_fatal,
        "changes": [change_json(change) for change in skill.changes],
        "findings": [finding_json(finding) for finding in skill.findings],
        "tests": tests_json(skill.tests) if skill.tests else None,
    }


def _requirement(requirement: "Requirement") -> Json:
    unmet = {"reason": requirement.reason, "fix": requirement.fix} if requirement.reason else {}
    return {
        "name": requirement.name,
        "kind": requirement.kind,
        "ok": requirement.is_met,
        **requirement.details,
        **unmet,
        **place_json(requirement.place),
    }


def _case(case: "CaseResult", is_confined: bool) -> Json:
    return {
        "id": case.id,
        "capability": case.capability,
        "ok": not case.failures,
        **({"skipped": True, "skip_reason": case.skip_reason} if case.skip_reason else {}),
        "failures": [failure.text for failure in case.failures],
        "failures_at": [place_json(failure.place) for failure in case.failures],
        "exec_undeclared": sorted(v.target for v in case.violations if v.effect == "exec"),
        "violations": [
            {**_without(v._asdict(), "problem"), **place_json(v.problem.place)}
            for v in case.violations
        ],
        "seconds": round(case.seconds, 2),
        "network_sandboxed": is_confined and not case.skip_reason and not case.uses_network,
        "stdout_tail": case.stdout_tail,
        "stderr_tail": case.stderr_tail,
        **case.details,
        **place_json(case.place),
    }


def place_json(place: Place) -> Json:
    return {"file": place.file, "line": place.line, "column": place.column}


def read_place(data: Json) -> Place:
    return Place(data["file"], int(data["line"]), int(data["column"]))


def _without(members: Json, key: str) -> Json:
    return {name: value for name, value in members.items() if name != key}
