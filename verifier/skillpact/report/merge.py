"""Reads the JSON reports of a run's shards back, and joins them into one result."""

import json
import re
from collections.abc import Iterator, Sequence
from operator import attrgetter
from pathlib import Path

from jsonschema_rs import Draft202012Validator, ValidationError

from skillpact.gate.request import Threshold
from skillpact.gate.results import Report, Shard
from skillpact.gate.verdict import hold_to
from skillpact.report.json_forms import Json
from skillpact.report.json_report import REPORT, REPORT_SCHEMA
from skillpact.skill.source import Source, Unreadable
from skillpact.skill.strict_json import render
from skillpact.support.errors import Refusal
from skillpact.support.wording import clip, listing

_MAX_BYTES = 256 * 2**20


def merge_reports(paths: Sequence[str], threshold: Threshold) -> Report:
    """Each path is a report, or a folder with reports somewhere below it.

    A skill passes if it did in its shard, and meets `threshold` too.
    """
    files = dict.fromkeys(file.resolve() for path in paths for file in _report_files(Path(path)))
    reports = [read_report(file) for file in files]
    errors = [*_gaps([report.shard for report in reports], paths)]
    errors += [error for report in reports for error in report.errors]
    skills = [hold_to(threshold, skill) for report in reports for skill in report.skills]
    is_compared = bool(reports) and all(report.is_compared for report in reports)
    if threshold.fails_on_widening and reports and not is_compared:
        errors.append("`fail-on-widen` needs a comparison with the base, which a shard lacks.")
    levels = [threshold.min_level, *(report.min_level for report in reports[:1])]
    return Report(
        skills=tuple(sorted(skills, key=lambda skill: skill.path.split("/"))),
        min_level=max(filter(None, levels), key=attrgetter("rank"), default=None),
        errors=tuple(dict.fromkeys(errors)),
        notes=tuple(dict.fromkeys(note for report in reports for note in report.notes)),
        is_compared=is_compared,
        plugins=tuple(
            each._replace(
                is_widening_fatal=each.is_widening_fatal
                or (threshold.fails_on_widening and not each.is_accepted)
            )
            for report in reports
            for each in report.plugins
        ),
        policy=reports[0].policy if reports else None,
    )


def read_report(file: Path) -> Report:
    data = _load(file)
    report: Report = REPORT.read(data)
    if data["ok"] != report.is_ok:
        raise Refusal(f"The verdict of {file} is not that of its skills. Run its shard again.")
    return report


def _load(file: Path) -> Json:
    try:
        text = Source.read(file, str(file), _MAX_BYTES).text
        # A file name that is not UTF-8 is written as half a surrogate pair, which no schema takes.
        data: Json = json.loads(
            re.sub(r"(?<!\\)((?:\\\\)*)\\udc[89a-f][0-9a-f]", r"\1\\ufffd", text)
        )
        Draft202012Validator(REPORT_SCHEMA, offline=True).validate(data)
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
        yield "The shards differ in their number, skills, settings or verifier. Run them all alike."
    else:
        numbers, total = [shard.number for shard in known], known[0].total
        if missing := sorted(set(range(1, total + 1)) - set(numbers)):
            yield f"The report of shard {listing(f'{n}/{total}' for n in missing)} is missing."
        if len(set(numbers)) < len(numbers):
            yield "A shard has more than one report. Keep only the latest."
