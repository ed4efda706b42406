"""Reads a trace of any format into a timeline."""

import os
import re
from collections.abc import Iterator

from skillpact.companions.comply.call_effects import effects_of
from skillpact.companions.comply.timeline import Action, Activation, Gap, Timeline, Turn
from skillpact.companions.comply.traces import claude, codex, gemini, opencode, otel
from skillpact.companions.comply.traces.recorder import Reader, Recorder
from skillpact.companions.comply.traces.rows import RUN_NOTE, Row, Rows
from skillpact.skill.source import Unreadable
from skillpact.support.errors import Refusal, UsageError
from skillpact.support.wording import clip

_READERS = (
    claude.ClaudeReader,
    codex.ExecReader,
    codex.RolloutReader,
    opencode.OpenCodeReader,
    gemini.SessionReader,
    gemini.StreamReader,
    otel.SpanReader,
)
_WITHOUT_PROMPT = ("claude-stream", "codex-exec", "opencode-run", "opentelemetry")
_SKILL_FILE = re.compile(r"(.*?([^/]+))/SKILL\.md")
_WRONG_SHAPE = (AttributeError, LookupError, TypeError, ValueError, RecursionError)
_MAX_GAPS = 10


def read_trace(path: str, *, prompt: str | None = None, cwd: str | None = None) -> Timeline:
    """Reads a trace of any format. `prompt` and `cwd` serve the formats that leave them out."""
    if not os.path.isfile(path):
        raise UsageError(f"The trace {path} is not a file. Name one that a harness wrote.")
    with open(path, "rb") as file:
        recorder = Recorder(Rows(file, path))
        recorder.enter(cwd)
        try:
            format_name = _read_rows(recorder, prompt)
        except Unreadable as error:
            raise Refusal(error.problem.located) from None
    if not format_name:
        if not recorder.turns:
            rows = recorder.rows
            is_empty = not (rows.line or rows.unknown)
            cause = f" ({rows.damage.reason})" if rows.damage else " (it is empty)" * is_empty
            raise Refusal(
                f"{path} is no trace of Claude Code, Codex, Gemini CLI, OpenCode or OpenTelemetry"
                f"{cause}. Give the harness's JSON output, or its session file."
            )
        if not recorder.run_failures:
            recorder.stop("the harness printed no trace")
    return _timeline(recorder, format_name or "unknown")


def _read_rows(recorder: Recorder, prompt: str | None) -> str | None:
    rows, format_name = recorder.rows, None
    reader: Reader | None = None
    for row in rows:
        try:
            if row.get("type") == RUN_NOTE:
                _read_note(row, recorder)
                continue
            if reader is None:
                found = ((name, each) for each in _READERS if (name := each.format_of(row)))
                for format_name, reader_type in found:
                    reader = reader_type(recorder)
                    if prompt and not recorder.turns and format_name in _WITHOUT_PROMPT:
                        recorder.prompt(prompt)
                    break
            if not (reader and reader.read(row)):
                rows.unknown += 1
        except _WRONG_SHAPE:
            rows.unknown += 1
            rows.note_damage("a row lacks what its type should hold")
    if reader:
        reader.finish()
    return format_name


def _read_note(note: Row, recorder: Recorder) -> None:
    recorder.enter(note.get("cwd"))
    recorder.scenario = str(note["scenario"]) if note.get("scenario") else recorder.scenario
    if note.get("prompt"):
        recorder.prompt(note["prompt"])
    if note.get("failure"):
        recorder.run_failures.append(Gap(recorder.rows.line, str(note["failure"]), is_ending=True))


def _timeline(recorder: Recorder, format_name: str) -> Timeline:
    rows, actions = recorder.rows, recorder.actions
    gaps = [*recorder.gaps, *recorder.run_failures, *filter(None, [rows.damage])]
    if recorder.is_open and not gaps:
        gaps.append(Gap(rows.line, "it ends before the run does", is_ending=True))
    if not (gaps or actions or recorder.words):
        gaps.append(Gap(rows.line, "it holds no call and no word of the agent", is_ending=True))
    gaps += [
        Gap(action.line, "a sub-agent's own calls are not in it")
        for action in recorder.unseen_agents
    ]
    turns = recorder.turns or ([Turn(0, 1, None, "")] if format_name in _WITHOUT_PROMPT else [])
    named = recorder.named["$" if format_name.startswith("codex") else "/"]
    if (offered := recorder.installed) is not None:
        named = [each for each in named if each.name in offered]
    return Timeline(
        file=rows.name,
        format=format_name,
        actions=actions,
        turns=turns,
        activations=_merged([*recorder.activations, *named, *_activations_among(actions)]),
        answer=recorder.words if recorder.are_last else None,
        answer_line=recorder.words_line,
        cwd=recorder.first_cwd,
        installed=recorder.installed,
        scenario=recorder.scenario,
        gaps=[
            gap._replace(reason=clip(gap.reason, 400))
            for gap in sorted(gaps, key=lambda gap: gap.is_ending)[:_MAX_GAPS]
        ],
        unknown_rows=rows.unknown,
        has_cut_line=rows.has_cut_line,
    )


def _activations_among(actions: list[Action]) -> Iterator[Activation]:
    """Codex has no tool for skills: the agent reads SKILL.md."""
    for position, action in enumerate(actions, 1):
        call = action.call
        if not call.encoded or action.outcome == "refused":
            continue
        if call.kind == "skill" and action.outcome != "failed":
            yield Activation(position, action.line, call.subject, "tool")
        elif b"SKILL.md" in call.encoded and call.kind in ("shell", "read"):
            for effect in effects_of(call).all:
                named = _SKILL_FILE.fullmatch(effect.target) if effect.verb == "read" else None
                has_failed = action.outcome == "failed" and effect.status.shares_failure
                is_sure = not (has_failed or effect.may_be_folder or effect.is_guess)
                if named and is_sure and "*" not in named[2]:
                    yield Activation(position, action.line, named[2], "reading", named[1])


def _merged(activations: list[Activation]) -> list[Activation]:
    """One activation can show in several rows, of which only one names the folder."""
    merged: list[Activation] = []
    for each in sorted(activations, key=lambda each: each[:2]):
        last = merged[-1] if merged else None
        if last and last.position == each.position and last.name.split(":")[-1] == each.name:
            merged[-1] = last._replace(folder=last.folder or each.folder)
        else:
            merged.append(each)
    return merged
