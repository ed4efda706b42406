"""The placeholders by which instructions name the skill's own folder."""

import re

SKILL_FOLDER = re.compile(
    r"\{\{?baseDir\}\}?|<skill[\w-]*>"
    r"|\$\{(?:CLAUDE_)?SKILL_(?:DIR|ROOT)\}|\$(?:CLAUDE_)?SKILL_(?:DIR|ROOT)\b"
)
_AT_A_PATHS_START = re.compile(f"(?:{SKILL_FOLDER.pattern})/")


def with_skill_dir(text: str) -> str:
    """Spells each placeholder as a contract does."""
    return SKILL_FOLDER.sub("$SKILL_DIR", text)


def from_skill_folder(text: str) -> str:
    """Makes each path that starts with a placeholder relative to the skill's folder."""
    return _AT_A_PATHS_START.sub("", text)
