"""Checks of SKILL.md's frontmatter. Keys that we do not know belong to harnesses, and are fine."""

import re
from collections.abc import Iterator

from skillpact.skill.loader import Skill
from skillpact.skill.skill_md import SkillMd
from skillpact.skill.source import CodedProblem, Problem
from skillpact.support.wording import nearest, show, suggest, word_set

NAME_PATTERN = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*")
MAX_NAME = 64
MAX_DESCRIPTION = 1024
MAX_COMPATIBILITY = 500
MAX_BODY_LINES = 500
_MAX_TOOLS = 200

# Harnesses that keep nested settings under `metadata`.
_METADATA_OWNERS = {"openclaw", "clawdbot", "clawdis", "moltbot", "hermes"}
# With those of earlier versions, which a skill may still serve.
_CLAUDE_CODE_TOOLS = word_set(
    "Agent Artifact AskUserQuestion Bash BashOutput CronCreate CronDelete CronList Edit "
    "EnterPlanMode EnterWorktree ExitPlanMode ExitWorktree Glob Grep KillBash KillShell LS LSP "
    "ListAgents ListMcpResourcesTool Monitor MultiEdit NotebookEdit NotebookRead PowerShell "
    "PushNotification Read ReadMcpResourceTool RemoteTrigger ReportFindings ScheduleWakeup "
    "SendMessage SendUserFile Skill SlashCommand Task TaskCreate TaskGet TaskList TaskOutput "
    "TaskStop TaskUpdate TeamCreate TeamDelete TodoRead TodoWrite ToolSearch WebFetch WebSearch "
    "Workflow Write"
)


def check_name(skill: Skill, md: SkillMd) -> Iterator[CodedProblem]:
    name, place = md.get("name"), md.place
    if problem := _not_text(md, "name"):
        yield CodedProblem("FM_NAME", problem)
    elif len(name) > MAX_NAME:
        message = f"The name has {len(name):,} characters."
        yield CodedProblem("FM_NAME", Problem(message, f"Shorten it to {MAX_NAME}.", place("name")))
    elif not NAME_PATTERN.fullmatch(name):
        example = "-".join(re.findall(r"[a-z0-9]+", name.lower())) or "my-skill"
        message = f"The name {show(name)} is not lower-case words joined by single hyphens."
        yield CodedProblem("FM_NAME", Problem(message, f"Write {show(example)}.", place("name")))
    elif name != skill.folder.name and skill.contract_inside:
        message = f"The name {show(name)} is not that of the directory, {show(skill.folder.name)}."
        fix = "Rename one of them."
        if (skill.folder / ".git").exists():
            fix = (
                f"Check the repository out under the skill's name: `git clone URL {name}`, or "
                f"`path: {name}` for both actions/checkout and this step."
            )
        yield CodedProblem("FM_NAME_DIR", Problem(message, fix, place("name")))


def check_description(skill: Skill, md: SkillMd) -> Iterator[CodedProblem]:
    field = md.fields.get("description")
    if problem := _not_text(md, "description"):
        yield CodedProblem("FM_DESCRIPTION", problem)
    elif field and len(field.value) > MAX_DESCRIPTION:
        message = f"The description has {len(field.value)} characters, over {MAX_DESCRIPTION}."
        fix = "Shorten it, and move the detail into the body."
        yield CodedProblem("FM_DESCRIPTION", Problem(message, fix, md.place("description")))
    if cut := cut_comment(md):
        message = f"YAML reads ` #` as a comment, so the description loses {show(cut[1], 60)}."
        fix = "Put the whole description in double quotes."
        yield CodedProblem("X_FM_CUT", Problem(message, fix, md.source.place(*cut.span(1))))


def cut_comment(md: SkillMd) -> re.Match[str] | None:
    """The part of the description that YAML takes for a comment."""
    field, comment = md.fields.get("description"), re.compile(r"[ \t]+(#.*)")
    return comment.match(md.source.text, field.end) if field and field.is_plain else None


def check_compatibility(skill: Skill, md: SkillMd) -> Iterator[CodedProblem]:
    if "compatibility" in md.fields and len(str(md.get("compatibility"))) > MAX_COMPATIBILITY:
        message = f"`compatibility` is over {MAX_COMPATIBILITY} characters."
        yield CodedProblem("FM_COMPAT", Problem(message, "Shorten it.", md.place("compatibility")))


def check_body_length(skill: Skill, md: SkillMd) -> Iterator[CodedProblem]:
    source = md.source
    if (lines := source.text.count("\n", md.body_start)) > MAX_BODY_LINES:
        first_extra = source.offset(source.place(md.body_start).line + MAX_BODY_LINES)
        message = f"The body has {lines:,} lines, and an agent loads all of them."
        fix = f"Keep it to {MAX_BODY_LINES}, and link to files that hold the rest."
        yield CodedProblem("BODY_LONG", Problem(message, fix, source.place(first_extra)))


def check_portable_forms(skill: Skill, md: SkillMd) -> Iterator[CodedProblem]:
    tools = md.get("allowed-tools")
    has_commas = isinstance(tools, str) and "," in re.sub(r"\([^()]*\)", "", tools)
    if has_commas or isinstance(tools, list):
        form = "has commas" if has_commas else "is a list"
        message = f"`allowed-tools` {form}, which not every harness reads."
        fix = "Write one string with spaces between the tools."
        yield CodedProblem("X_FM_FORM", Problem(message, fix, md.place("allowed-tools")))
    if isinstance(md.get("argument-hint"), list | dict):
        message = "YAML reads the brackets of `argument-hint` as a list, not as text."
        yield CodedProblem(
            "X_FM_FORM", Problem(message, "Put it in quotes.", md.place("argument-hint"))
        )


def check_tool_names(skill: Skill, md: SkillMd) -> Iterator[CodedProblem]:
    """Only names in Claude Code's style: others are an MCP server's, or another harness's."""
    if not (tools := md.get("allowed-tools")):
        return
    names, depth = "", 0
    for piece in re.split(
        r"([()])", " ".join(map(str, tools)) if isinstance(tools, list) else str(tools)
    ):
        depth += (piece == "(") - (piece == ")")
        names += " " if depth or piece == ")" else piece
    for name in list(dict.fromkeys(names.replace(",", " ").split()))[:_MAX_TOOLS]:
        if name not in _CLAUDE_CODE_TOOLS and re.fullmatch(r"[A-Z][A-Za-z]+", name):
            message = f"Claude Code has no tool {show(name)}, so this allows nothing there."
            fix = suggest(name, _CLAUDE_CODE_TOOLS, "Remove it, or write a command as `Bash(…)`.")
            yield CodedProblem("X_TOOL_UNKNOWN", Problem(message, fix, md.place("allowed-tools")))


def check_metadata(skill: Skill, md: SkillMd) -> Iterator[CodedProblem]:
    metadata = md.get("metadata")
    for key, value in metadata.items() if isinstance(metadata, dict) else ():
        if isinstance(value, list | dict) and key not in _METADATA_OWNERS:
            field = md.fields["metadata"]
            start = field.key_starts.get(str(key), field.start)
            message = (
                f"{show(key)} is nested, but strict harnesses take `metadata` as strings only."
            )
            place = md.source.place(start, start + len(str(key)))
            yield CodedProblem(
                "X_FM_FORM", Problem(message, "Write its value as one string.", place)
            )
            return


def check_repeated_keys(skill: Skill, md: SkillMd) -> Iterator[CodedProblem]:
    for key, place in md.repeated_keys:
        message = f"The key {show(key)} appears twice. Some harnesses refuse that."
        yield CodedProblem("X_FM_REPEATED_KEY", Problem(message, "Keep only one.", place))


CHECKS = (
    check_name,
    check_description,
    check_compatibility,
    check_body_length,
    check_portable_forms,
    check_tool_names,
    check_metadata,
    check_repeated_keys,
)


def _not_text(md: SkillMd, key: str) -> Problem | None:
    value = md.get(key)
    if isinstance(value, str) and value.strip():
        return None
    if key not in md.fields:
        near = nearest(key, md.fields)
        fix = f"Rename `{near}` to `{key}`." if near else f"Add a line `{key}: …`."
        return Problem(f"The frontmatter has no `{key}`.", fix, md.place(near or key))
    if value is None or isinstance(value, str):
        wanted = "the folder's name" if key == "name" else "what the skill does and when to use it"
        return Problem(f"The {key} is blank.", f"Write {wanted}.", md.place(key))
    message = f"YAML reads the {key} as a {type(value).__name__} value, not as text."
    return Problem(message, "Put it in quotes.", md.place(key))
