"""Which files of a skill `integrity.files` has to list."""

import re
from collections.abc import Iterator

from skillpact.skill import contract as contract_model
from skillpact.skill.contract import Contract
from skillpact.skill.files import Kind
from skillpact.skill.globs import glob
from skillpact.skill.loader import Skill
from skillpact.support import atomic

MAX_FILES = 10_000

_DEFAULT_EXCLUDES = (".git/**", "**/.DS_Store")
_INSTRUCTION_FILES = {"SKILL.md", "CLAUDE.md", "AGENTS.md", "GEMINI.md", ".mcp.json"}
_ROOT_FILES = {"package.json", "pyproject.toml"}
_ROOT_TREES = {".claude-plugin", ".claude", ".cursor", ".codex", ".gemini", ".agents", "hooks"}
_CODE_SUFFIXES = (
    *(".py", ".pyc", ".pyo", ".pyd", ".pth", ".sh", ".bash", ".zsh", ".fish"),
    *(".js", ".mjs", ".cjs", ".ts", ".mts", ".cts", ".rb", ".pl", ".pm", ".php", ".lua"),
    *(".ps1", ".psm1", ".bat", ".cmd", ".exe", ".so", ".dylib", ".dll", ".jar", ".class", ".wasm"),
)


class Coverage:
    """Sorts a skill's files into those that must be hashed and those that need not be."""

    def __init__(self, skill: Skill, contract: Contract) -> None:
        self._entries = skill.files.entries
        self._contract_files = {contract_model.FILE_NAME, skill.contract_inside}
        self._is_archived = skill.is_archived  # whoever unpacks an archive gets all of it
        self._mentioned = set(_mentioned_files(contract))
        excludes = contract.integrity.exclude if contract.integrity else ()
        self._excludes = [glob(pattern) for pattern in (*_DEFAULT_EXCLUDES, *excludes)]

    def is_protected(self, path: str) -> bool:
        """Whether no exclude can keep this file off the list."""
        return self._is_archived or is_code_or_instructions(path) or path in self._mentioned

    def must_list(self, path: str) -> bool:
        if self._entries[path] is not Kind.FILE or path in self._contract_files:
            return False
        return self.is_protected(path) or not self.is_excluded(path)

    def is_excluded(self, path: str) -> bool:
        return any(exclude.matches(path) for exclude in self._excludes)

    def irregular_entries(self) -> list[tuple[str, Kind]]:
        """Links and special files, which a hash cannot vouch for."""
        return sorted(
            (path, kind)
            for path, kind in self._entries.items()
            if (kind is Kind.LINK and (not path.startswith(".git/") or self.is_protected(path)))
            or (kind is Kind.SPECIAL and (not self.is_excluded(path) or self.is_protected(path)))
        )


def is_code_or_instructions(path: str) -> bool:
    return (
        path.endswith(_CODE_SUFFIXES)
        or path.rpartition("/")[2] in _INSTRUCTION_FILES
        or path in _ROOT_FILES
        or path.partition("/")[0] in _ROOT_TREES
    )


def is_bytecode(path: str) -> bool:
    return path.endswith((".pyc", ".pyo")) or "/__pycache__/" in f"/{path}"


def removal_advice(path: str) -> str | None:
    """The fix for a file that a tool put into the skill, rather than its author."""
    segments = path.split("/")
    if segments[0] == ".git":
        return "Git keeps this file. Delete it, or move the skill into a folder of its own."
    for folder in ("node_modules", ".venv", "venv"):
        if folder in segments[:-1]:
            return (
                f"Installed code cannot be excluded. Move {folder} out of the skill's folder, "
                "or install it after the check."
            )
    if atomic.is_leftover(path):
        return "A write that was interrupted left it behind. Delete it."
    if is_bytecode(path):
        return "Delete the bytecode; PYTHONDONTWRITEBYTECODE=1 keeps Python from writing more."
    return None


def _mentioned_files(contract: Contract) -> Iterator[str]:
    entries = (capability.cli for capability in contract.capabilities)
    for argv in (*entries, *(case.run for case in contract.cases), *contract.setup):
        for word in argv:
            yield from re.findall(r"""\$SKILL_DIR/([^\s'"]+)""", word)
