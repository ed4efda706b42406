"""The job summary: the verdict and why, what each skill may touch, and what to do next."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from skillpact.gate.results import Decisions, Level, PluginResult, Report, SkillResult
from skillpact.gate.verdict import WIDENS
from skillpact.report import decisions, found, outline
from skillpact.report.markdown import block, code, prose, table
from skillpact.report.outline import ReportItem
from skillpact.skill.scopes import EFFECTS
from skillpact.skill.source import Place
from skillpact.support.wording import clip, count

MAX_BYTES = 1_000_000  # GitHub drops the whole summary at 1 MiB

_MAX_OVERVIEW_ROWS = 1000
_MAX_OPEN_ROWS = 20
_MAX_FOLDS = 100  # in one fold
_MAX_ITEMS = 100  # for each skill
_MAX_CHANGES = 100
_MAX_LIST = 8
_DECISIONS = {"allow": "allow", "ask": "⚠️ **ask**", "deny": "❌ **deny**"}
_CUT = "_The summary ends here, at GitHub's size limit. The log and the JSON report hold the rest._"


def job_summary(report: Report, max_bytes: int = MAX_BYTES) -> str:
    return _within(_parts(report), max_bytes)


def review_comment(report: Report, max_bytes: int) -> str:
    """The verdict, what fails and what widens."""
    return _within([_heading(report), *_failures(report), *_permission_diff(report)], max_bytes)


def _within(parts: Iterable[str], max_bytes: int) -> str:
    kept, size = [], len(_CUT) + 2
    for part in parts:
        size += len(part.encode()) + 2
        if size > max_bytes:
            kept.append(_CUT)
            break
        kept.append(part)
    return "\n\n".join(kept) + "\n\n"


def _parts(report: Report) -> Iterator[str]:
    """Each part is whole in itself, so the summary can end after any of them."""
    yield _heading(report)
    if any(each.changes for each in report.subjects):
        yield from _failures(report)  # which a long list of changes would push off the screen
        yield from _permission_diff(report)
        yield "### Result"
    if report.release:
        facts = outline.release_facts(report.release)
        yield table(("Release", ""), [(name, code(value, 500)) for name, value in facts])
    yield from (f"**Failed:** {prose(error)}" for error in report.errors)
    for mistake in outline.of_policy(report)[:_MAX_ITEMS]:
        yield from _item(mistake)
    yield from (f"**Note:** {prose(note)}" for note in report.notes)
    if len(report.skills) == 1:
        yield from _details(report.skills[0])
    elif report.skills:
        yield from _many(report)
    for plugin in report.plugins[:_MAX_FOLDS]:
        warnings = (
            part for f in plugin.findings[:_MAX_ITEMS] for part in _item(outline.of_finding(f))
        )
        yield _folded(
            f"{_mark(plugin.is_ok)} The plugin {code(plugin.path)}", [*_found(plugin), *warnings]
        )


def _failures(report: Report) -> Iterator[str]:
    """A line for each skill that fails for more than a widening."""
    causes = ((skill, _first_problem(skill)) for skill in report.failed if skill.reason != WIDENS)
    lines = [*report.errors, *(f"{skill.name}: {clip(cause, 200)}" for skill, cause in causes)]
    yield from _lines(lines[:_MAX_OPEN_ROWS], f"{_mark(False)} ")
    if more := lines[_MAX_OPEN_ROWS:]:
        yield _folded(count(len(more), "more failure"), _lines(more, f"{_mark(False)} "))


def _heading(report: Report) -> str:
    return f"## {_mark(report.is_ok)} SkillPact: {prose(outline.headline(report), 200)}"


def _many(report: Report) -> Iterator[str]:
    """What fails comes first, and what passes never pushes it off the screen."""
    levels = Counter(skill.level for skill in report.skills)
    tally = (f"{levels[level]:,} {_at(level)}" for level in reversed(Level) if levels[level])
    yield f"Levels: {', '.join(tally)}."
    passed = sorted((s for s in report.skills if s.is_ok), key=lambda skill: not skill.warnings)
    untouched = [each for each in passed if each.is_untouched]
    passed = [each for each in passed if not each.is_untouched]
    is_long = len(passed) > _MAX_OPEN_ROWS
    yield from _overview([*report.failed, *([] if is_long else passed)])
    if is_long:
        yield _folded(f"{_mark(True)} {len(passed):,} skills pass", _overview(passed))
    for skill in report.failed:
        yield f"### {_mark(False)} {code(skill.path)}"
        yield from _details(skill)
    folds = [
        _folded(f"{_mark(True)} {code(s.path)} {_warning_count(s)}".rstrip(), _details(s))
        for s in passed
        if s.grants or s.findings or s.found
    ]
    for start in range(0, len(folds), _MAX_FOLDS):
        some = folds[start : start + _MAX_FOLDS]
        title = f"Details of the passing skills, {start + 1:,} to {start + len(some):,}"
        yield from [_folded(title, some)] if is_long else some
    if untouched:
        title = f"{_mark(True)} {count(len(untouched), 'skill')} that this change does not touch"
        yield _folded(title, _overview(untouched))


def _at(level: Level) -> str:
    return "with no level" if level is Level.NONE else f"at {level.value}"


def _permission_diff(report: Report) -> Iterator[str]:
    changes = [(each, change) for each in report.subjects for change in each.changes]
    if not changes:
        return
    yield f"### This change {'widens permissions' if report.widens else 'widens no permission'}"
    wider = [outline.change_line(*pair) for pair in changes if pair[1].widens]
    others = [outline.change_line(*pair) for pair in changes if not pair[1].widens]
    yield from _lines(wider[:_MAX_OPEN_ROWS], "🔺 ")
    if more := wider[_MAX_OPEN_ROWS:]:
        yield _folded(count(len(more), "more widening"), _lines(more, "🔺 "))
    if wider and all(each.is_accepted for each in report.subjects if each.widens):
        yield "A maintainer has accepted that."
    if others:
        yield _folded(count(len(others), "other change"), _lines(others, ""))


def _lines(lines: list[str], mark: str) -> Iterator[str]:
    if lines:
        yield "\n".join(f"- {mark}{prose(line, 400)}" for line in lines[:_MAX_CHANGES])
    if len(lines) > _MAX_CHANGES:
        yield f"_And {count(len(lines) - _MAX_CHANGES, 'more change')}, in the JSON report._"


def _overview(skills: list[SkillResult]) -> Iterator[str]:
    rows = [
        (
            f"{_mark(skill.is_ok)} {code(skill.path, 100)}",
            skill.level.value.partition("-")[0],
            outline.test_counts(skill.tests) if skill.tests else "",
            found.programs_cell(skill.programs),
            _touches(skill),
            decisions.headline(skill.decisions) if skill.decisions else "",
            _warning_count(skill) if skill.is_ok else "",
            "" if skill.is_ok else prose(_first_problem(skill), 140),
        )
        for skill in skills[:_MAX_OVERVIEW_ROWS]
    ]
    if rows:
        yield _table(
            ("Skill", "Level", "Tests", "Programs run", "Can do", "Policy", "Warnings", "Why"),
            rows,
        )
    if len(skills) > len(rows):
        yield f"_And {count(len(skills) - len(rows), 'more skill')}, in the JSON report._"


def _touches(skill: SkillResult) -> str:
    """What it declares, and what its files show beyond that. Never "nothing" while in doubt."""
    kinds = [grant.effect for grant in skill.grants if grant.level != "none"]
    beyond = [each for each in skill.found if not each.is_declared and not each.is_not_run]
    shown = [
        kind
        for kind in (*EFFECTS, "grant", "hook")
        if kind in kinds or any(e.kind == kind for e in beyond)
    ]
    is_open = any(each.kind == "opaque" or each.target is None for each in beyond)
    shown += ["not determined"] if is_open else []
    return ", ".join(shown) or ("nothing" if skill.grants else "nothing found")


def _found(subject: SkillResult | PluginResult) -> Iterator[str]:
    """What its files show, but for what a contract plainly declares."""
    rest = (each for each in subject.found if not each.is_declared or each.target is None)
    groups = found.grouped(each for each in rest if each.kind != "variable" or each.is_secret)
    rows = [
        (
            found.HEADINGS[key],
            _list(tuple(labels)),
            code(found.place_within(next(iter(labels.values()))[0], subject.path)),
        )
        for key, labels in groups.items()
    ]
    if rows:
        yield table(("Found in its files", "What", "First at"), rows)


def _first_problem(skill: SkillResult) -> str:
    errors = (each for each in outline.diagnostics(skill) if each.severity == "error")
    return next((each.problem.message for each in errors), skill.reason)


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Without its empty columns."""
    used = [index for index in range(len(headings)) if any(row[index] for row in rows)]
    return table([headings[i] for i in used], [[row[i] for i in used] for row in rows])


def _details(skill: SkillResult) -> Iterator[str]:
    is_untold = skill.tests and skill.tests.cases and not skill.tests.failed
    tests = f" Cases: {outline.test_counts(skill.tests)}." if is_untold else ""
    yield f"**{prose(skill.reason)}**{tests}"
    yield from _effects(skill)
    yield from _found(skill)
    if skill.decisions:
        yield from _decisions(skill.decisions)
    everything = outline.diagnostics(skill)
    shown = everything[:_MAX_ITEMS]
    for item in shown:
        if item.severity == "error":
            yield from _item(item)
    if warnings := [each for each in shown if each.severity == "warning"]:
        title = count(len(skill.warnings), "warning")
        yield _folded(title, (part for warning in warnings for part in _item(warning)))
    if len(everything) > len(shown):
        yield f"_And {len(everything) - len(shown):,} more, in the log and the JSON report._"
    yield from (f"**Note:** {prose(remark)}" for remark in outline.remarks(skill))
    if skill.next_step:
        yield prose(skill.next_step)


def _effects(skill: SkillResult) -> Iterator[str]:
    columns = outline.effect_columns(skill)
    rows = [
        (
            row.effect,
            _list(row.declared) or ("**anything**" if row.level == "any" else row.level),
            f"_{outline.UNOBSERVABLE}_" if row.observed is None else _list(row.observed),
            f"{_mark(False)} {_list(row.undeclared)}" if row.undeclared else "",
            _list(row.unexercised),
        )[: len(columns)]
        for row in outline.effect_rows(skill)
    ]
    if rows:
        yield _table(columns, rows)
    elif skill.grants:
        yield "It declares no effect at all."


def _decisions(decided: Decisions) -> Iterator[str]:
    yield f"The policy's decision: **{decisions.headline(decided)}**."
    rulings = decisions.strictest_first(decided)
    rows = [
        (
            _DECISIONS[entry.decision],
            prose(decisions.sentence(entry), 400),
            code(entry.rule, 80) if entry.rule else "",
        )
        for entry in rulings[:_MAX_CHANGES]
    ]
    if rows:
        yield table(("Decision", "Why", "Rule"), rows)
    if len(rulings) > len(rows):
        yield f"_And {len(rulings) - len(rows):,} more, in the JSON report._"


def _item(item: ReportItem) -> Iterator[str]:
    severity, _, label, problem, case = item
    mark = _mark(False) if severity == "error" else "⚠️"
    fix = f"<br>↳ {prose(problem.fix)}" if problem.fix else ""
    yield f"{mark} {code(label, 80)} at {_place(problem.place)}<br>{prose(problem.message)}{fix}"
    if case and case.stdout_tail.strip():
        yield _folded("The end of stdout", [block(case.stdout_tail)])
    if case and case.stderr_tail.strip():
        yield f"The end of stderr:\n\n{block(case.stderr_tail)}"


def _folded(title: str, parts: Iterable[str]) -> str:
    return "\n\n".join([f"<details><summary>{title}</summary>", *parts, "</details>"])


def _list(items: tuple[str, ...]) -> str:
    shown = " ".join(code(item, 80) for item in items[:_MAX_LIST])
    return f"{shown} and more" if len(items) > _MAX_LIST else shown


def _place(place: Place) -> str:
    return code(f"{place.file}:{place.line}")


def _warning_count(skill: SkillResult) -> str:
    return count(len(skill.warnings), "warning") if skill.warnings else ""


def _mark(is_ok: bool) -> str:
    return "✅" if is_ok else "❌"
