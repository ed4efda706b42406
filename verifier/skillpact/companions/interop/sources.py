"""Reads a file of another format, and refuses one that breaks that format."""

from pathlib import Path

from skillpact.skill import skill_md
from skillpact.skill.source import Problem, Source, Unreadable
from skillpact.skill.strict_json import JsonDocument
from skillpact.skill.yaml_block import YamlBlock
from skillpact.skill.yaml_document import YamlDocument
from skillpact.support.errors import Refusal
from skillpact.support.wording import count


def read_frontmatter(path: Path) -> JsonDocument:
    """From a skill's folder, or from a Markdown, YAML or JSON file."""
    file = path / skill_md.FILE_NAME if path.is_dir() else path
    source = _read(file)
    try:
        if file.suffix.lower() in (".yaml", ".yml"):
            return YamlDocument(YamlBlock(source, "file"))
        if file.suffix.lower() == ".json" or source.text.lstrip().startswith("{"):
            return _json_document(source)
        return YamlDocument(skill_md.frontmatter(source)[0])
    except Unreadable as error:
        message = error.problem.message.replace(f"{skill_md.FILE_NAME} has", "This file has")
        raise Refusal(error.problem._replace(message=message).located) from None


def read_json(path: Path) -> JsonDocument:
    if path.is_dir():
        raise Refusal(f"{path} is a folder. Name the JSON file itself.")
    try:
        return _json_document(_read(path))
    except Unreadable as error:
        raise Refusal(error.problem.located) from None


def refuse_any(problems: list[Problem]) -> None:
    if problems:
        first, *others = problems
        more = f" After that, {count(len(others), 'more mistake')} to go." if others else ""
        raise Refusal(first.located + more)


def _read(file: Path) -> Source:
    try:
        return Source.read(file, file.as_posix())
    except FileNotFoundError:
        raise Refusal(f"{file} does not exist.") from None
    except Unreadable as error:
        raise Refusal(error.problem.located) from None


def _json_document(source: Source) -> JsonDocument:
    document = JsonDocument(source)
    keys = document.data.keys() if isinstance(document.data, dict) else set()
    if {"ok", "lossy"} <= keys and keys & {"frontmatter", "document"}:
        message = "This is the report of an export, with the document inside it."
        raise Unreadable(message, "Export with `-o FILE`, and name that.", document.place(()))
    return document
