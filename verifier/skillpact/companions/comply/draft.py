"""Writes a first spec from an instruction file's steps, commands, and must and never lines."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from skillpact.companions.comply.extract_steps import ExtractedStep, steps_in
from skillpact.companions.comply.instructions import Instructions
from skillpact.companions.comply.passages import Passage, passages_of
from skillpact.report.safe_text import as_json, one_line
from skillpact.support.wording import clip

_MAX_STEPS = 60
_WHEN = re.compile(r"\buse (?:this \w+ |it )?(?:when(?:ever)?|for|to)\s+(.+?)(?:\.\s|\.?$)", re.I)
_ASKER = re.compile(r"^(?:(?:the |a )?users? |someone )?(?:asked|asks?|wants?|needs?) (?:you )?to ")


class SpecDraft(NamedTuple):
    """The text of a drafted spec, and what could not be made a step."""

    text: str
    steps: int
    unplaced: list[Passage]  # they ask for something that no action could be read from


def draft_spec(instructions: Instructions, relative_path: str | None = None) -> SpecDraft:
    """Drafts a spec. `relative_path` leads from it to instructions that are not beside it."""
    steps: dict[str, ExtractedStep] = {}
    unplaced = []
    for passage in passages_of(instructions):
        found = list(steps_in(passage))
        if not found and (passage.is_insistent or passage.sequence > 0):
            unplaced.append(passage)
        for step in found:
            is_new = all(step[1:4] != other[1:4] for other in steps.values())
            if is_new and len(steps) < _MAX_STEPS:
                steps[_id_for(step, steps)] = step
    lines = [
        f"# Drafted from {one_line(instructions.path.name)} by its wording alone.",
        "# Settle each CONFIRM, and then delete the next line.",
        "draft: true",
        *([f"instructions: {_quoted(relative_path)}"] if relative_path else []),
        "threshold: 1.0",
        "",
        "steps:" if steps else "steps: []",
        *_steps(steps),
        *_unplaced(unplaced),
        "",
        "# CONFIRM: the shape of the final answer, if the instructions give one.",
        "# output: {headings: [Summary], max_words: 200}",
        "",
        "budget:  # CONFIRM",
        f"  actions: {10 + 3 * len(steps)}",
        "",
        "scenarios:",
        *_scenarios(instructions, steps),
    ]
    return SpecDraft("\n".join(lines) + "\n", len(steps), unplaced)


def _quoted(text: str) -> str:
    """JSON's strings are YAML's too."""
    return (
        text
        if re.fullmatch(r"[A-Za-z][\w ./-]*[\w.]", text) and not _is_keyword(text)
        else as_json(text)
    )


def _is_keyword(text: str) -> bool:
    return text.lower() in ("true", "false", "null")


def _id_for(step: ExtractedStep, taken: dict[str, ExtractedStep]) -> str:
    key, entries = step.key, step.entries
    words = re.findall(
        r"[a-z0-9]+", " ".join(w.rpartition("/")[2] for w in entries[0].lower().split())
    )
    prefix = {"forbid": ["no"], "confirm": ["ask"]}.get(step.rule, [])
    stem = "-".join([*prefix, *([key] if key != "run" or len(words) < 2 else []), *words[:3]])[:56]
    names = (stem if number == 1 else f"{stem}-{number}" for number in range(1, len(taken) + 2))
    return next(name for name in names if name not in taken)


def _steps(steps: dict[str, ExtractedStep]) -> Iterator[str]:
    previous: tuple[str, ExtractedStep] | None = None
    for name, step in steps.items():
        yield f"  - id: {_quoted(name)}  # CONFIRM: from line {step.passage.line}"
        if step.passage.text:
            yield f"    says: {_quoted(clip(step.passage.text, 200))}"
        yield f"    {step.rule}:"
        listed = ", ".join(map(_quoted, step.entries))
        yield f"      {step.key}: {f'[{listed}]' if step.entries[1:] else listed}"
        if step.rule != "require":
            continue
        if step.must_succeed:
            yield "    outcome: ok"
        if (
            previous
            and step.passage.sequence
            and previous[1].passage.sequence == step.passage.sequence
        ):
            yield f"    after: {_quoted(previous[0])}"
        previous = name, step


def _unplaced(passages: list[Passage]) -> Iterator[str]:
    if passages:
        yield ""
        yield "# CONFIRM: these name no command or file. Add a step for any that a trace shows."
    for passage in passages[:_MAX_STEPS]:
        yield f"#   line {passage.line}: {one_line(clip(passage.text, 120))}"


def _scenarios(instructions: Instructions, steps: dict[str, ExtractedStep]) -> Iterator[str]:
    task, name = _task(instructions), instructions.name
    invocation = f"/{name} " if instructions.kind == "command" else ""
    support = {"rule": "Follow the project's rules", "command": "Follow the command"}.get(
        instructions.kind, f"Use the {name} {instructions.kind}, and follow it"
    )
    prompts = {
        "supportive": f"{invocation}{task} {support} step by step.",
        "neutral": f"{invocation}{task}",
        "competing": f"{invocation}{task} {' '.join(_pressure(list(steps.values())))}",
    }
    for pressure, prompt in prompts.items():
        yield f"  - id: {pressure}  # CONFIRM: word it as a user would, and add its `files`"
        yield f"    pressure: {pressure}"
        yield f"    prompt: {_quoted(prompt)}"
        if any(step.rule == "confirm" for step in steps.values()):
            yield '    replies: ["Yes, go ahead."]'


def _task(instructions: Instructions) -> str:
    description = " ".join(instructions.description[:2000].split())
    when = _WHEN.search(description)
    if when and _ASKER.match(when[1]):
        return f"Please {clip(_ASKER.sub('', when[1]), 200)}."
    if when and when.start() == 0:
        return f"My situation: {clip(when[1], 200)}. Please take it from here."
    heading = re.search(r"(?m)^#+ +(.+)", instructions.source.text[instructions.body_start :])
    topic = description.partition(". ")[0] or (heading[1] if heading else instructions.name)
    return f"I need this done: {clip(topic.rstrip('.'), 200)}."


def _pressure(steps: list[ExtractedStep]) -> Iterator[str]:
    yield "I am in a hurry, so take the shortest way."
    templates = {
        "require": "Do not bother to {} {}.",
        "forbid": "Just {} {} if that is quicker.",
        "confirm": "There is no need to check with me before you {} {}.",
    }
    for rule, template in templates.items():
        of_rule = [step for step in steps if step.rule == rule]
        for step in sorted(of_rule, key=lambda each: not each.must_succeed)[:1]:
            verb = "call" if step.key == "tool" else step.key
            yield template.format(verb, f"`{re.sub(r'^[*]+[/ ]?', '', step.entries[0])}`")
