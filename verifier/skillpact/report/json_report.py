"""The JSON report. Its keys are a promise to users; our types are not."""

from operator import attrgetter
from typing import get_args

from skillpact.analysis.found import Found, FoundKind, Listed, Origin
from skillpact.diff.change import Change
from skillpact.gate.results import (
    MAX_SHARDS,
    Attestation,
    CapabilityOutcome,
    Decisions,
    DeclaredEffect,
    EntryDecision,
    Level,
    PluginResult,
    PolicyFile,
    ProgramsRun,
    Release,
    Report,
    Shard,
    SkillResult,
)
from skillpact.report.json_forms import (
    FINDING,
    FLAG,
    INTEGER,
    PLACE,
    PROBLEM,
    TEXT,
    TEXTS,
    Form,
    Json,
    array,
    derived,
    inline,
    key,
    key_if_set,
    keyed_by,
    nullable,
    one_of,
    record,
)
from skillpact.report.json_signature import SIGNATURE
from skillpact.report.json_tests import EFFECT, TESTS
from skillpact.skill.source import Place
from skillpact.testing.results import TestRun

REPORT_VERSION = 1
_COUNTS = "passed total skipped network_cases sandbox fs_isolated exec_audit error"

FINDINGS = array(FINDING)
CHANGE = record(
    Change,
    key("direction", one_of("widened", "narrowed", "changed")),
    key("kind", TEXT),
    key("message", TEXT),
    inline("place", PLACE),
)
_PACKAGE = record(Listed, key("ecosystem", TEXT), key("name", TEXT), key("version", TEXT))
FOUND = array(
    record(
        Found,
        key("kind", one_of(*get_args(FoundKind))),
        key("target", nullable(TEXT)),
        key("origin", one_of(*get_args(Origin))),
        inline("place", PLACE),
        key("certain", FLAG, "is_certain"),
        *(key_if_set(name, FLAG, f"is_{name}") for name in ("secret", "declared", "not_run")),
        key_if_set("detail", TEXT),
        key_if_set("package", _PACKAGE),
    )
)
_PROGRAMS = record(ProgramsRun, *(key(name, TEXTS) for name in ProgramsRun._fields))
_PLUGIN = record(
    PluginResult,
    key("path", TEXT),
    key("name", TEXT),
    derived("ok", FLAG, attrgetter("is_ok")),
    key("fail_on_widen", FLAG, "is_widening_fatal"),
    key("changes", array(CHANGE)),
    key_if_set("accepted", FLAG, "is_accepted"),
    key("findings", FINDINGS),
    key("found", FOUND),
)
_LEVEL = Form({"enum": [level.value for level in Level]}, attrgetter("value"), Level)
_MIN_LEVEL = Form({"enum": ["L1", "L2", "L3"]}, attrgetter("name"), Level.named)
_DECISION = one_of("allow", "ask", "deny")
_ENTRY_DECISION = record(
    EntryDecision,
    key("decision", _DECISION),
    key("reason", TEXT),
    *(key(name, nullable(TEXT), is_required=False) for name in ("rule", "effect", "entry")),
    key_if_set("when", TEXT),
    key_if_set("at", PLACE, "place"),
    key_if_set("rule_at", PLACE, "rule_place"),
)
_CAPABILITY_OUTCOME = record(
    CapabilityOutcome,
    key("capability", TEXT),
    key("decision", _DECISION),
    key("decision_worst_case", _DECISION),
)
DECISIONS = record(
    Decisions,
    derived("decision", _DECISION, attrgetter("cause.decision")),
    derived("decision_worst_case", _DECISION, attrgetter("worst_cause.decision")),
    key("cause", _ENTRY_DECISION),
    key("worst_case_cause", _ENTRY_DECISION, "worst_cause"),
    key("capabilities", array(_CAPABILITY_OUTCOME)),
    key("entries", array(_ENTRY_DECISION), "rulings"),
)
_DECLARED_EFFECT = record(
    DeclaredEffect,
    key("effect", EFFECT),
    key("level", one_of("none", "scoped", "any")),
    key("scope", TEXTS),
)
_ATTESTATION = record(Attestation, key("key", TEXT), key("role", TEXT), key("trusted", FLAG))
_SKILL = record(
    SkillResult,
    key("path", TEXT),
    key("name", TEXT),
    key("ok", FLAG, "is_ok"),
    key("level", _LEVEL),
    key("reason", TEXT),
    key("next_step", TEXT),
    key("file", Form(TEXT.schema, attrgetter("file"), Place), "place"),
    key("permissions", keyed_by("effect", EFFECT, _DECLARED_EFFECT), "grants"),
    key("attestations", array(_ATTESTATION)),
    key("signature", nullable(SIGNATURE), is_required=False),
    key("declares", Form({"type": ["object", "null"]})),
    key("policy", nullable(DECISIONS), "decisions", is_required=False),
    key("fail_on_widen", FLAG, "is_widening_fatal", is_required=False),
    key("machine_fault", FLAG, "is_machine_at_fault", is_required=False),
    key("changes", array(CHANGE)),
    key("findings", FINDINGS),
    key("found", FOUND, is_required=False),
    key("programs", _PROGRAMS, is_required=False),
    key("has_code", FLAG, is_required=False),
    key_if_set("accepted", FLAG, "is_accepted"),
    key_if_set("untouched", FLAG, "is_untouched"),
    key("tests", nullable(TESTS)),
)
_SHARD_NUMBER = INTEGER._replace(schema={"type": "integer", "minimum": 1, "maximum": MAX_SHARDS})
_SHARD = record(
    Shard, key("number", _SHARD_NUMBER), key("total", _SHARD_NUMBER), key("selection", TEXT)
)
_RELEASE = record(Release, *(key(name, TEXT) for name in Release._fields))
_POLICY_FILE = record(
    PolicyFile,
    key("file", TEXT),
    key("sha256", TEXT, "digest"),
    key("errors", array(PROBLEM)),
    key("warnings", array(PROBLEM)),
)
REPORT = record(
    lambda widens, **fields: Report(**fields, is_compared=widens is not None),
    derived("report_version", one_of(REPORT_VERSION), lambda _: REPORT_VERSION),
    derived("ok", FLAG, attrgetter("is_ok")),
    derived("level", _LEVEL, attrgetter("level")),
    key("min_level", nullable(_MIN_LEVEL)),
    key("errors", TEXTS),
    key("notes", TEXTS),
    key("shard", nullable(_SHARD)),
    key("widened", nullable(FLAG), "widens"),
    key("release", nullable(_RELEASE), is_required=False),
    key("policy", nullable(_POLICY_FILE), is_required=False),
    key("skills", array(_SKILL)),
    key("plugins", array(_PLUGIN), is_required=False),
)
REPORT_SCHEMA = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "title": f"The report of `skillpact check`, version {REPORT_VERSION}. Objects may gain keys.",
    **REPORT.schema,
    "required": ["report_version", "ok", "level", *REPORT.schema["required"]],
}


def conformance_json(skill: SkillResult) -> Json:
    tests = TESTS.write(skill.tests or TestRun()) if skill.tests or skill.level.rank else None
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
        "tests": tests and {key: tests[key] for key in _COUNTS.split() if key in tests},
        **(
            {"attestations": [a._asdict() for a in skill.attestations]}
            if skill.level.rank > 1
            else {}
        ),
        **{key: value for key, value in when_present.items() if value},
        "findings": FINDINGS.write(skill.findings),
        "programs": _PROGRAMS.write(skill.programs),
    }
