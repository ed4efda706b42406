"""The one evaluation, which every command that gives a level calls: gather, then decide once."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from skillpact.gate.evidence import (
    Evidence,
    Progress,
    test_skills,
    wants_tests,
    with_files,
)
from skillpact.gate.results import SkillResult
from skillpact.gate.settings import GateSettings
from skillpact.gate.verdict import decide
from skillpact.rules.validation import validate_readable
from skillpact.skill.loader import Skill


class Evaluation(NamedTuple):
    """One skill's evidence, and the result that was decided from it."""

    evidence: Evidence
    result: SkillResult


def evaluate(
    skills: Iterable[Skill],
    settings: GateSettings,
    progress: Progress = lambda _: None,
    with_context: Callable[[Evidence], Evidence] = lambda evidence: evidence,
) -> Iterator[Evaluation]:
    """Skills without tests come first. `with_context` adds what only the caller knows of one."""
    for tested in _gather(skills, settings, progress):
        read = with_files(tested, settings.threshold.audit) if settings.reads_files else tested
        evidence = with_context(read)
        yield Evaluation(evidence, decide(evidence, settings))


def _gather(
    skills: Iterable[Skill], settings: GateSettings, progress: Progress
) -> Iterator[Evidence]:
    roots, to_test = settings.threshold.roots, []
    for skill in skills:
        if wants_tests(skill, settings.tests):
            to_test.append(skill)
        else:
            yield Evidence(skill, validate_readable(skill, roots))
    if to_test and settings.tests:
        yield from test_skills(to_test, settings.tests, roots, progress)
