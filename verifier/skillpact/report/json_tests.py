"""A test run as JSON."""

from operator import attrgetter

from skillpact.audit.results import Violation
from skillpact.environment.results import Requirement
from skillpact.report.json_forms import (
    FLAG,
    NUMBER,
    PLACE,
    TEXT,
    TEXTS,
    Json,
    Keys,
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
from skillpact.skill.scopes import EFFECTS
from skillpact.skill.source import Problem
from skillpact.testing.results import CaseResult, EffectUse, TestRun

EFFECT = one_of(*EFFECTS)
_CASE_DETAILS = ("network_hosts", "progress_events", "error_code", "error_class", "idempotency")
_REQUIREMENT_KEYS = ("name", "kind", "ok", "fix", "file", "line", "column")
_PLACES = array(PLACE)


def _read_requirement(data: Json) -> Json:
    return {
        "reason": "" if data["ok"] else data.get("reason") or "unmet",
        "details": {name: value for name, value in data.items() if name not in _REQUIREMENT_KEYS},
    }


def _writes(tests: TestRun) -> list[str]:
    violations = (each for case in tests.cases for each in case.violations)
    return list(dict.fromkeys(each.target for each in violations if each.effect == "write"))


def _with_isolation(tests: TestRun) -> Json:
    cases = [
        _CASE.write(case)
        | {"network_sandboxed": tests.is_confined and not (case.skip_reason or case.uses_network)}
        for case in tests.cases
    ]
    return {"cases": cases}


_REQUIREMENT = record(
    Requirement,
    key("name", TEXT),
    key("kind", TEXT),
    Keys(
        {"ok": FLAG.schema, "reason": TEXT.schema, "startup_hooks": TEXTS.schema},
        ("ok",),
        lambda r: {"ok": r.is_met, **r.details, **({"reason": r.reason} if r.reason else {})},
        _read_requirement,
    ),
    key_if_set("fix", TEXT),
    inline("place", PLACE),
)
_VIOLATION = record(
    lambda place, **fields: Violation(**fields, problem=Problem("", "", place)),
    key("effect", EFFECT),
    *(key(name, TEXT) for name in ("target", "program", "entry")),
    inline("place", PLACE),
)
_CASE = record(
    CaseResult,
    key("id", TEXT),
    key("capability", nullable(TEXT)),
    derived("ok", FLAG, lambda case: not case.failures),
    Keys({"skipped": FLAG.schema}, (), lambda case: {"skipped": True} if case.skip_reason else {}),
    key_if_set("skip_reason", TEXT),
    Keys(
        {"failures": TEXTS.schema, "failures_at": _PLACES.schema},
        ("failures", "failures_at"),
        lambda case: {
            "failures": [each.text for each in case.failures],
            "failures_at": _PLACES.write(each.place for each in case.failures),
        },
        lambda data: {
            "failures": tuple(
                Problem(text, "", PLACE.read(at))
                for text, at in zip(data["failures"], data["failures_at"], strict=False)
            )
        },
    ),
    derived(
        "exec_undeclared",
        TEXTS,
        lambda case: sorted(each.target for each in case.violations if each.effect == "exec"),
    ),
    key("violations", array(_VIOLATION)),
    key("seconds", NUMBER._replace(write=lambda seconds: round(seconds, 2))),
    key("stdout_tail", TEXT),
    key("stderr_tail", TEXT),
    Keys(
        {},
        (),
        attrgetter("details"),
        lambda data: {
            "details": {name: data[name] for name in _CASE_DETAILS if name in data},
            "uses_network": "network_hosts" in data,
        },
    ),
    inline("place", PLACE),
)
_EFFECT_USE = record(
    EffectUse, key("effect", EFFECT), *(key(name, TEXTS) for name in EffectUse._fields[1:])
)
_TRACER = TEXT._replace(write=lambda is_on: "strace" if is_on else "none", read="strace".__eq__)
_ERROR = Keys(
    {"error": TEXT.schema, "error_at": PLACE.schema},
    (),
    lambda t: {"error": t.error.text, "error_at": PLACE.write(t.error.place)} if t.error else {},
    lambda d: {"error": Problem(d["error"], "", PLACE.read(d["error_at"]))} if "error" in d else {},
)
TESTS = record(
    TestRun,
    derived("ok", FLAG, attrgetter("is_ok")),
    key("requirements", array(_REQUIREMENT)),
    key_if_set("packages", TEXTS),
    key("cases", array(_CASE))._replace(write=_with_isolation),
    derived("sandbox", TEXT, lambda t: "bwrap" if t.is_confined else "none"),
    key("exec_audit", _TRACER, "is_traced"),
    derived("network_egress", TEXT, lambda t: "allowlist" if t.is_confined else "open"),
    key("fs_isolated", FLAG, "is_confined"),
    derived(
        "network_isolated",
        FLAG,
        lambda t: t.is_confined and any(not case.uses_network for case in t.passed),
    ),
    derived(
        "skill_dir_writes",
        TEXTS,
        lambda t: [w.removeprefix("$SKILL_DIR/") for w in _writes(t) if w.startswith("$SKILL_DIR")],
    ),
    derived(
        "outside_writes",
        TEXTS,
        lambda t: [w for w in _writes(t) if not w.startswith(("$SKILL_DIR", "$WORKDIR"))],
    ),
    derived("network_cases", NUMBER, lambda t: sum(case.uses_network for case in t.cases)),
    derived("passed", NUMBER, lambda t: len(t.passed)),
    derived("skipped", NUMBER, lambda t: len(t.skipped)),
    derived("total", NUMBER, lambda t: len(t.cases)),
    key("audit_fault", nullable(TEXT)),
    key("effects", keyed_by("effect", EFFECT, _EFFECT_USE)),
    _ERROR,
)
TESTS.schema["dependentRequired"] = {"error": ["error_at"]}
