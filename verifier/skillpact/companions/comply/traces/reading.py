"""Reads a trace of any format into a timeline."""

import os
import re
from collections.abc import Iterator

from skillpact.companions.comply.call_effects import effects_of
from skillpact.companions.comply.timeline import PLAIN, Action, Activation, Gap, Timeline, Turn
from skillpact.companions.comply.traces import claude, codex, gemini, opencode, otel
from skillpact.companions.comply.traces.plain import read_plain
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
_SKILL_FILE = re.compile(r"((?:.*/)?[^/*]+)/SKILL\.md")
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
        if not (format_name or recorder.turns):
            return _plain_timeline(recorder.rows, Recorder(Rows(file, path)), cwd)
    if not (format_name or recorder.run_failures):
        recorder.stop("the harness printed no trace")
    return _timeline(recorder, format_name or "unknown")


def _plain_timeline(as_json: Rows, recorder: Recorder, cwd: str | None) -> Timeline:
    recorder.enter(cwd)
    if read_plain(recorder.rows.text_lines(), recorder):
        return _timeline(recorder, PLAIN)
    is_empty = not (as_json.line or as_json.unknown)
    cause = f" ({as_json.damage.reason})" if as_json.damage else " (it is empty)" * is_empty
    raise Refusal(
        f"{as_json.name} is no trace of Claude Code, Codex, Gemini CLI, OpenCode or OpenTelemetry"
        f"{cause}. Give the harness's JSON output, its session file, or a plain timeline with"
        " lines such as `$ make test`."
    )


def _read_rows(recorder: Recorder, prompt: str | None) -> str | None:
    rows, format_name = recorder.rows, None
    reader: Reader | None = None
    for row in rows:
        try:
            if row.get("type") == RUN_NOTE:
                _read_note(row, recorder)
                continue
            if reader is None and (found := _format_of(row)):
                format_name, reader = found[0], found[1](recorder)
                if prompt and not recorder.turns and format_name in _WITHOUT_PROMPT:
                    recorder.prompt(prompt)
            rows.unknown += not (reader and reader.read(row))
        except _WRONG_SHAPE:
            rows.unknown += 1
            rows.note_damage("a row lacks what its type should hold")
    if reader:
        reader.finish()
    return format_name


def _format_of(row: Row) -> tuple[str, type[Reader]] | None:
    return next(((name, each) for each in _READERS if (name := each.format_of(row))), None)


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
    gaps += (Gap(a.line, "a sub-agent's own calls are not in it") for a in recorder.unseen_agents)
    gaps = sorted(gaps, key=lambda gap: gap.is_ending)[:_MAX_GAPS]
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
        gaps=[gap._replace(reason=clip(gap.reason, 400)) for gap in gaps],
        unknown_rows=rows.unknown,
        has_cut_line=rows.has_cut_line,
    )


def _activations_among(actions: list[Action]) -> Iterator[Activation]:
    """Codex has no tool for skills: the agent reads SKILL.md."""
    for count, action in enumerate(actions, 1):
        call = action.call
        if not call.encoded or action.outcome == "refused":
            continue
        if call.kind == "skill" and action.outcome != "failed":
            yield Activation(count, action.line, call.subject, "tool")
        elif b"SKILL.md" in call.encoded and call.kind in ("shell", "read"):
            for folder in _skills_read(action):
                yield Activation(count, action.line, os.path.basename(folder), "reading", folder)


def _skills_read(action: Action) -> Iterator[str]:
    for effect in effects_of(action.call).all:
        named = _SKILL_FILE.fullmatch(effect.target) if effect.verb == "read" else None
        has_failed = action.outcome == "failed" and effect.status.shares_failure
        if named and not (has_failed or effect.may_be_folder or effect.is_guess):
            yield named[1]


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
