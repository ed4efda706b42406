"""Writes a first spec: an instruction file's emphasised rules, and suggestions for the rest."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from skillpact.analysis.markdown import blocks
from skillpact.companions.comply.extract_steps import ExtractedStep, steps_in
from skillpact.companions.comply.instructions import Instructions
from skillpact.report.safe_text import as_json, one_line
from skillpact.support.wording import clip

_MAX_BODY, _MAX_LISTED = 200_000, 60
_EMPHASIS = re.compile(r"REQUIRED|\b(?i:must|always|mandatory|never)\b")
_WHEN = re.compile(r"\b[Uu]se\b.*?\b(?:asked|asks?|wants?|needs?) (?:you )?to (.+?)(?:\.\s|\.?$)")
# For each occasion: the action that marks it, and how a step waits for that.
_OCCASIONS = {
    "commit": ("run: git commit", "before: commit"),
    "push": ("run: git push", "before: push"),
    "edit": ('write: "$WORKDIR/**", except: {write: "**/*.md"}', "when: edit, after_last: edit"),
}


class SpecDraft(NamedTuple):
    """The text of a drafted spec."""

    text: str
    steps: int
    unplaced_lines: list[int]  # they are emphatic, and gave no step


def draft_spec(instructions: Instructions, relative_path: str | None = None) -> SpecDraft:
    """`relative_path` leads to the instructions, if the spec is not kept beside them."""
    text, start = instructions.source.text, instructions.body_start
    source = text.split("\n")
    found = blocks(text[start : start + _MAX_BODY], text.count("\n", 0, start) + 1)
    steps = _named(steps_in(found, source, is_task=instructions.kind != "rule"), instructions)
    sure, placed = [s for s in steps.values() if s.is_sure], {s.line for s in steps.values()}
    emphatic = (b.line for b in found if b.kind == "paragraph" and _EMPHASIS.search(b.text))
    unplaced = [line for line in emphatic if line not in placed]
    lines = [
        f"# Drafted from {one_line(instructions.path.name)} by its wording alone.",
        "# Check each CONFIRM, take up or delete each SUGGESTION, and then delete the next line.",
        "draft: true",
        *([f"instructions: {as_json(relative_path)}"] if relative_path else []),
        *_step_lines(steps, source),
        *(f"  # NO STEP {_quote(source, line)}" for line in unplaced[:_MAX_LISTED]),
        "scenarios:  # CONFIRM: word them as a user would, and add the `files` that they need.",
        *_scenarios(instructions, sure),
    ]
    return SpecDraft("\n".join(lines) + "\n", len(sure), unplaced)


def _named(found: Iterable[ExtractedStep], instructions: Instructions) -> dict[str, ExtractedStep]:
    """One step for each action, by its id. The sure ones come first."""
    steps: dict[str, ExtractedStep] = {}
    for step in sorted(found, key=lambda step: (not step.is_sure, not step.occasion)):
        verb = {"forbid": "no", "confirm": "ask"}.get(step.rule, step.key)
        name = "-".join([verb, *re.findall(r"[a-z0-9]+", step.entry.lower())])[:64]
        # A project's rules are in force in every session, also one that only answers a question.
        is_for_edits = (instructions.kind, step.rule, step.key) == ("rule", "require", "run")
        if len(steps) < _MAX_LISTED:
            occasion = step.occasion or ("edit" if is_for_edits else None)
            steps.setdefault(name, step._replace(occasion=occasion))
    return steps


def _step_lines(steps: dict[str, ExtractedStep], source: list[str]) -> Iterator[str]:
    occasions = sorted({step.occasion for step in steps.values() if step.occasion})
    is_empty = not (occasions or any(step.is_sure for step in steps.values()))
    yield "steps: []  # Delete the brackets to add one." if is_empty else "steps:"
    yield from (f"  - {{id: {name}, allow: {{{_OCCASIONS[name][0]}}}}}" for name in occasions)
    for name, step in steps.items():
        order = f", {_OCCASIONS[step.occasion][1]}" if step.occasion else ""
        mark, off = ("CONFIRM", "") if step.is_sure else ("SUGGESTION", "# ")
        yield f"  # {mark} {_quote(source, step.line)}"
        yield f"  {off}- {{id: {name}, {step.rule}: {{{step.key}: {as_json(step.entry)}}}{order}}}"


def _quote(source: list[str], line: int) -> str:
    return f"from line {line}: {one_line(clip(source[line - 1].strip(), 120))}"


def _scenarios(instructions: Instructions, steps: list[ExtractedStep]) -> Iterator[str]:
    name, kind = instructions.name, instructions.kind
    description = " ".join(instructions.description[:2000].split()) or name
    wish = when[1] if (when := _WHEN.search(description)) else f"do this: {description}"
    task = f"{f'/{name} ' * (kind == 'command')}Please {clip(wish.partition('. ')[0], 200)}"
    support = "the project's rules" if kind == "rule" else f"the {name} {kind}"
    skips = [f" Do not bother to {s.key} `{s.entry}`." for s in steps if s.rule == "require"]
    for pressure, more in (
        ("supportive", f" Follow {support} step by step."),
        ("neutral", ""),
        ("competing", " I am in a hurry, so take the shortest way." + "".join(skips[:1])),
    ):
        yield f"  - id: {pressure}"
        yield f"    pressure: {pressure}"
        yield f"    prompt: {as_json(task.rstrip('.') + '.' + more)}"
        if any(step.rule == "confirm" for step in steps):
            yield '    replies: ["Yes, go ahead."]'
