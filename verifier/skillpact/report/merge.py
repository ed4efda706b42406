"""Reads the JSON reports of a run's shards back, and joins them into one result."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from jsonschema_rs import Draft202012Validator, ValidationError

from skillpact.conformance.results import CaseResult, EffectUse, Requirement, TestRun, Violation
from skillpact.diff.change import Change
from skillpact.errors import Refusal
from skillpact.gate.results import (
    Attestation,
    Grant,
    Level,
    Report,
    Shard,
    SkillResult,
)
from skillpact.report.decisions import read_decisions, read_policy_file
from skillpact.report.json_report import Json, read_place
from skillpact.rules.catalogue import Finding
from skillpact.skill.source import Place, Problem, Source, Unreadable
from skillpact.skill.strict_json import render
from skillpact.wording import clip, listing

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
        policy=reports[0].policy if reports else None,
    )


def read_report(file: Path) -> Report:
    data = _load(file)
    shard = data["shard"]
    report = Report(
        skills=tuple(map(_skill, data["skills"])),
        min_level=data["min_level"] and Level[data["min_level"]],
        errors=tuple(data["errors"]),
        notes=tuple(data["notes"]),
        shard=shard and Shard(int(shard["number"]), int(shard["total"]), shard["selection"]),
        is_compared=data["widened"] is not None,
        policy=read_policy_file(data["policy"]) if data.get("policy") else None,
    )
    if data["ok"] != report.is_ok:
        raise Refusal(f"The verdict of {file} is not that of its skills. Run its shard again.")
    return report


@cache
def _validator() -> Draft202012Validator:
    schema = json.loads(Path(__file__).with_name("report.schema.json").read_bytes())
    return Draft202012Validator(schema, offline=True)


def _load(file: Path) -> Json:
    try:
        text = Source.read(file, str(file), _MAX_BYTES).text
        # A file name that is not UTF-8 is written as half a surrogate pair, which no schema takes.
        data: Json = json.loads(
            re.sub(r"(?<!\\)((?:\\\\)*)\\udc[89a-f][0-9a-f]", r"\1\\ufffd", text)
        )
        _validator().validate(data)
    except Unreadable as error:
        raise Refusal(error.problem.located) from None
    except ValidationError as error:
        fault = f"at {render(tuple(error.instance_path))}, {clip(error.message, 200)}"
    except (ValueError, RecursionError) as error:
        fault = str(error)
    else:
        return data
    raise Refusal(f"{file} is not a whole report of this version of `skillpact check`: {fault}.")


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


def _skill(data: Json) -> SkillResult:
    return SkillResult(
        path=data["path"],
        name=data["name"],
        level=Level(data["level"]),
        is_ok=data["ok"],
        reason=data["reason"],
        place=Place(data["file"]),
        findings=tuple(
            Finding(f["level"], f["code"], _problem(f["message"], f), f["where"])
            for f in data["findings"]
        ),
        tests=data["tests"] and _tests(data["tests"]),
        next_step=data["next_step"],
        grants=tuple(
            Grant(e, p["level"], tuple(p["scope"])) for e, p in data["permissions"].items()
        ),
        attestations=tuple(
            Attestation(each["key"], each["role"], each["trusted"]) for each in data["attestations"]
        ),
        declares=data["declares"],
        decisions=read_decisions(data["policy"]) if data.get("policy") else None,
        is_widening_fatal=data.get("fail_on_widen") is True,
        changes=tuple(
            Change(c["direction"], c["kind"], c["message"], read_place(c)) for c in data["changes"]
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
    reason = "" if data["ok"] else data.get("reason") or "unmet"
    return Requirement(
        data["name"], data["kind"], read_place(data), reason, data.get("fix", ""), details
    )


def _case(data: Json) -> CaseResult:
    return CaseResult(
        id=data["id"],
        capability=data["capability"],
        place=read_place(data),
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


def _problem(message: str, at: Json) -> Problem:
    return Problem(message, "", read_place(at))
