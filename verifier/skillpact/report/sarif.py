"""SARIF 2.1.0, with all that GitHub's code scanning requires."""

import hashlib
import re
from collections import Counter
from urllib.parse import quote

from skillpact import __version__
from skillpact.gate.results import Report
from skillpact.report import outline
from skillpact.report.json_forms import Json
from skillpact.report.outline import ReportItem
from skillpact.rules.catalogue import OUTCOMES, RULES, Rule
from skillpact.support.host import path_in_repository
from skillpact.support.wording import clip

_MAX_RESULTS = 5000  # GitHub shows no more, and refuses five times as many


def sarif(report: Report) -> Json:
    diagnostics = [each for skill in report.skills for each in outline.with_verdict(skill)]
    diagnostics += outline.of_run(report)
    diagnostics = sorted(diagnostics, key=lambda each: each.severity)[:_MAX_RESULTS]
    # Code scanning wants a rule even in a run that found nothing.
    rules = list(dict.fromkeys([*(each.rule for each in diagnostics), "BELOW_THE_BAR"]))
    seen: Counter[str] = Counter()
    notifications = [
        {"level": "error", "message": {"text": _literal(error)}} for error in report.errors
    ]
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [
            {
                "tool": {
                    "driver": {
                        "name": "skillpact-verifier",
                        "version": __version__,
                        "rules": [*map(_rule, rules)],
                    }
                },
                "invocations": [
                    {
                        "executionSuccessful": not report.errors,
                        "toolExecutionNotifications": notifications,
                    }
                ],
                "columnKind": "unicodeCodePoints",
                "results": [_result(each, rules.index(each.rule), seen) for each in diagnostics],
            }
        ],
    }


def _rule(rule: str) -> Json:
    unknown = Rule(rule, "It is of a later version than this.")
    known = (RULES | OUTCOMES).get(rule, unknown)
    meaning, advice = known.meaning, f"{known.meaning} {known.fix}"
    return {
        "id": rule,
        "shortDescription": {"text": meaning},
        "fullDescription": {"text": meaning},
        "help": {"text": advice, "markdown": advice},
    }


def _result(item: ReportItem, rule_index: int, seen: Counter[str]) -> Json:
    place = item.problem.place
    file = path_in_repository(place.file)
    # Neither lines nor indexes go in, so that an alert outlives edits around it.
    essence = ascii((item.rule, item.label, file, re.sub(r"\d+", "", item.problem.message)))
    fingerprint = hashlib.sha256(essence.encode()).hexdigest()[:16]
    seen[fingerprint] += 1
    subject = "" if item.label == item.rule else f"{item.label}: "
    region = {
        "startLine": place.line,
        "startColumn": place.column,
        "endLine": place.line,
        "endColumn": place.column + (place.excerpt.width if place.excerpt else 1),
    }
    return {
        "ruleId": item.rule,
        "ruleIndex": rule_index,
        "level": item.severity,
        "message": {"text": _literal(subject + item.problem.text)},
        "locations": [
            {
                "physicalLocation": {
                    "artifactLocation": {"uri": quote(file, errors="replace")},
                    "region": region,
                }
            }
        ],
        # upload-sarif adds primaryLocationLineHash, and warns of one that is not its own.
        "partialFingerprints": {"skillpact/v1": f"{fingerprint}:{seen[fingerprint]}"},
    }


def _literal(text: str) -> str:
    """In a SARIF message, square brackets make a link."""
    return re.sub(r"[\\\[\]]", r"\\\g<0>", clip(text, 2000))
