"""Reads the JSON reports of a run's shards back, and joins them into one result."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from skillpact.conformance.results import CaseResult, EffectUse, Requirement, TestRun, Violation
from skillpact.errors import Refusal
from skillpact.gate.results import (
    MAX_SHARDS,
    Attestation,
    Change,
    Grant,
    Level,
    Report,
    Shard,
    SkillResult,
)
from skillpact.report.json_report import REPORT_VERSION, Json, check_json
from skillpact.rules.catalogue import Finding
from skillpact.skill.source import Place, Problem, Source, Unreadable
from skillpact.wording import listing

_MAX_BYTES = 256 * 2**20
_CASE_DETAILS = ("network_hosts", "progress_events", "error_code", "error_class", "idempotency")
_REQUIREMENT_KEYS = ("name", "kind", "ok", "fix", "file", "line", "column")


def merge_reports(paths: Sequence[str]) -> Report:
    """Each path is a report, or a folder with reports somewhere below it."""
    files = dict.fromkeys(file.resolve() for path in paths for file in _report_files(Path(path)))
    reports = [read_report(file) for file in files]
    errors = [*_gaps([report.shard for report in reports], paths)]
    errors += [error for report in reports for error in report.errors]
    skills = [skill for report in reports for skill in report.skills]
    return Report(
        skills=tuple(sorted(skills, key=lambda skill: skill.path.split("/"))),
        min_level=reports[0].min_level if reports else None,
        errors=tuple(dict.fromkeys(errors)),
        notes=tuple(dict.fromkeys(note for report in reports for note in report.notes)),
        is_compared=bool(reports) and all(report.is_compared for report in reports),
    )


def read_report(file: Path) -> Report:
    try:
        data = json.loads(Source.read(file, str(file), _MAX_BYTES).text)
        if data["report_version"] != REPORT_VERSION:
            raise Refusal(
                f"{file} is a report of another version. Merge with the one that wrote it."
            )
        report = Report(
            skills=tuple(map(_skill, data["skills"])),
            min_level=data["min_level"] and Level[data["min_level"]],
            errors=tuple(map(str, data["errors"])),
            notes=tuple(map(str, data["notes"])),
            shard=data["shard"] and _shard(**data["shard"]),
            is_compared=data["widened"] is not None,
        )
        if data["ok"] is not check_json(report)["ok"]:
            raise ValueError("its verdict is not that of its skills")
    except Unreadable as error:
        raise Refusal(f"{file}: {error.problem.text}") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise Refusal(f"{file} is not a whole report of `skillpact check` ({error}).") from None
    return report


def _report_files(path: Path) -> list[Path]:
    return sorted(path.rglob("*.json")) if path.is_dir() else [path] if path.exists() else []


def _gaps(shards: list[Shard | None], paths: Sequence[str]) -> Iterator[str]:
    known = [shard for shard in shards if shard]
    if not shards:
        yield f"No report was found in {listing(paths)}."
    elif len(known) < len(shards):
        yield "A report is not that of a shard. Give each run `--shard I/N`."
    elif len({(shard.total, shard.selection) for shard in known}) > 1:
        yield "The shards differ in their number, their skills or their bar. Run them all alike."
    else:
        numbers, total = [shard.number for shard in known], known[0].total
        if missing := sorted(set(range(1, total + 1)) - set(numbers)):
            yield f"The report of shard {listing(f'{n}/{total}' for n in missing)} is missing."
        if len(set(numbers)) < len(numbers):
            yield "A shard has more than one report. Keep only the latest."


def _shard(number: int, total: int, selection: str) -> Shard:
    if not 1 <= number <= total <= MAX_SHARDS:
        raise ValueError(f"there is no shard {number}/{total}")
    return Shard(int(number), int(total), str(selection))


def _skill(data: Json) -> SkillResult:
    return SkillResult(
        path=str(data["path"]),
        name=str(data["name"]),
        level=Level(data["level"]),
        is_ok=data["ok"] is True,
        reason=str(data["reason"]),
        place=Place(str(data["file"])),
        findings=tuple(
            Finding(f["level"], str(f["code"]), _problem(f["message"], f), f["where"])
            for f in data["findings"]
        ),
        tests=data["tests"] and _tests(data["tests"]),
        next_step=str(data["next_step"]),
        grants=tuple(
            Grant(e, p["level"], tuple(p["scope"])) for e, p in data["permissions"].items()
        ),
        attestations=tuple(Attestation(**each) for each in data["attestations"]),
        declares=data["declares"],
        changes=tuple(
            Change(c["direction"], c["kind"], str(c["message"]), _place(c)) for c in data["changes"]
        ),
    )


def _tests(data: Json) -> TestRun:
    return TestRun(
        requirements=tuple(map(_requirement, data["requirements"])),
        cases=tuple(map(_case, data["cases"])),
        error=_problem(data["error"], data["error_at"]) if "error" in data else None,
        is_confined=data["fs_isolated"],
        is_traced=data["exec_audit"] == "strace",
        audit_fault=data["audit_fault"],
        effects=tuple(
            EffectUse(effect, *(tuple(row[key]) for key in EffectUse._fields[1:]))
            for effect, row in data["effects"].items()
        ),
    )


def _requirement(data: Json) -> Requirement:
    details = {key: value for key, value in data.items() if key not in _REQUIREMENT_KEYS}
    reason = "" if data["ok"] else data["reason"]
    return Requirement(
        data["name"], data["kind"], _place(data), reason, data.get("fix", ""), details
    )


def _case(data: Json) -> CaseResult:
    return CaseResult(
        id=data["id"],
        capability=data["capability"],
        place=_place(data),
        failures=tuple(map(_problem, data["failures"], data["failures_at"])),
        skip_reason=data.get("skip_reason"),
        seconds=data["seconds"],
        uses_network="network_hosts" in data,
        stdout_tail=data["stdout_tail"],
        stderr_tail=data["stderr_tail"],
        violations=tuple(
            Violation(v["effect"], v["target"], v["program"], v["entry"], _problem("", v))
            for v in data["violations"]
        ),
        details={key: data[key] for key in _CASE_DETAILS if key in data},
    )


def _problem(message: Any, at: Json) -> Problem:
    return Problem(str(message), "", _place(at))


def _place(data: Json) -> Place:
    return Place(str(data["file"]), int(data["line"]), int(data["column"]))
