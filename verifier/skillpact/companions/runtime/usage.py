"""Words how a command is used, for a model that has the tool's description and nothing else."""

import re
import shlex
from collections.abc import Iterator

from skillpact.companions.runtime.tools import Tool
from skillpact.skill.contract import properties_of
from skillpact.skill.files import Kind
from skillpact.skill.source import Source, Unreadable
from skillpact.support.wording import clip

_MAX_EXAMPLES = 6
_MAX_TEXT = 1500  # hosts cut a description at about 2,000 characters
_USAGE_LINE = re.compile(r"(?i)\busage: *([^\n\"']+)")


def usage_of(tool: Tool) -> str:
    """From the contract's inputs, and the lines of the skill that show its command."""
    if tool.kind != "command" or not tool.capability:
        return ""
    lines = [f"Runs `{shlex.join(map(_short, tool.argv))}`, followed by `args`."]
    for name, member in properties_of(tool.capability.inputs).items():
        about = member.get("description") if isinstance(member, dict) else None
        lines.append(f"- {name}: {clip(about, 200)}" if isinstance(about, str) else f"- {name}")
    if examples := list(dict.fromkeys(_examples(tool)))[:_MAX_EXAMPLES]:
        lines += ["Usage:", *(f"  {clip(each, 300)}" for each in examples)]
    return clip("\n".join(lines), _MAX_TEXT)


def _examples(tool: Tool) -> Iterator[str]:
    files = tool.skill.files.entries
    script = next((each for each in map(_short, tool.argv) if each in files), None)
    if script:
        call = re.compile(rf"(?<![\w-]){re.escape(script.rpartition('/')[2])}[\"']? +[^`\n]+")
        documents = sorted((p for p in files if p.endswith(".md")), key="SKILL.md".__ne__)
        for path in documents[:20]:
            yield from (found.strip() for found in call.findall(_text(tool, path)))
        yield from (found.strip() for found in _USAGE_LINE.findall(_text(tool, script)))
    for case in tool.contract.cases:
        is_own = case.run[: len(tool.argv)] == tool.argv and case.run != tool.argv
        if is_own and not case.expect.exit_code:
            yield shlex.join(map(_short, case.run))


def _text(tool: Tool, path: str) -> str:
    try:
        if tool.skill.files.entries[path] is Kind.FILE:
            return re.sub(r" *\\\r?\n\s*", " ", Source.read(tool.skill.folder / path, path).text)
    except (Unreadable, OSError):
        pass
    return ""


def _short(word: str) -> str:
    return word.replace("$SKILL_DIR/", "").replace("$WORKDIR/", "")
