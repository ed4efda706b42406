"""Holds the agent's final answer against the shape that a spec asks for."""

import re
from collections.abc import Iterator

from skillpact.companions.comply.results import StepResult
from skillpact.companions.comply.spec import OUTPUT, AnswerRules
from skillpact.companions.comply.timeline import Gap, Timeline
from skillpact.companions.comply.traces.tools import decoded
from skillpact.skill import user_schema
from skillpact.support.wording import count, listing, show

_HEADING = re.compile(r"^ {0,3}(?:#{1,6} +(.*)|\*\*(.*)\*\*:? *)$", re.MULTILINE)


def judge_answer(timeline: Timeline, shape: AnswerRules, unfinished: Gap | None) -> StepResult:
    base, answer = StepResult(OUTPUT, shape.place, shape.is_critical, True), timeline.answer
    if not unfinished and answer is None and timeline.format == "opentelemetry":
        unfinished = Gap(1, "it leaves out the agent's messages")
    if unfinished:
        return base.lacking(unfinished, timeline)
    if answer is None:
        return base.failed("answer", "The agent gave no final answer.")._replace(result="missing")
    said = timeline.quote(timeline.answer_line, answer)
    if faults := [*_text_faults(answer, shape), *_json_faults(answer, shape)]:
        return base.failed("answer", f"The answer {listing(faults)}.", said)
    return base.matched("The answer has the right shape.", said)


def _text_faults(answer: str, shape: AnswerRules) -> Iterator[str]:
    folded = answer.casefold()
    yield from (f"lacks {show(text)}" for text in shape.contains if text.casefold() not in folded)
    yield from (f"holds {show(text)}" for text in shape.lacks if text.casefold() in folded)
    headings = (("".join(found)).strip("#*: \r") for found in _HEADING.findall(folded))
    for wanted in shape.headings:
        if wanted.casefold().strip("#: ") not in headings:  # consumes them, which checks the order
            yield f"lacks the heading {show(wanted)} in its place"
            break
    if shape.matches and user_schema.mismatches({"pattern": shape.matches}, answer, len(answer)):
        yield f"does not match {show(shape.matches)}"
    if shape.max_words and (words := len(answer.split())) > shape.max_words:
        yield f"has {count(words, 'word')}, over the limit of {shape.max_words:,}"


def _json_faults(answer: str, shape: AnswerRules) -> Iterator[str]:
    if shape.json_schema is not None:
        fenced = answer.partition("```")[2].partition("\n")[2].partition("```")[0]
        value = whole if (whole := decoded(answer)) is not None else decoded(fenced)
        if value is None:
            yield "holds no JSON object or array"
        elif mismatches := user_schema.mismatches(shape.json_schema, value, len(answer)):
            yield f"does not fit the schema ({mismatches[0]})"
