"""The tools of the skills below a folder."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from skillpact.companions.runtime.errors import invalid
from skillpact.companions.runtime.tools import Tool, tools_of
from skillpact.rules.manifest import check_manifest
from skillpact.skill import skill_md
from skillpact.skill.harness_fields import HarnessFields, read_harness_fields
from skillpact.skill.loader import MANIFEST_NAME, Skill, load_skill
from skillpact.skill.manifest import Manifest
from skillpact.skill.skill_md import SkillMd
from skillpact.skill.source import Problem, Unreadable
from skillpact.support.wording import listing, show, suggest

_INSTALLED = (".claude/skills", ".agents/skills")


class Registry:
    """The tools that were found. What was left out is in `errors`, `warnings` and `collisions`."""

    def __init__(self, skills: Iterable[Skill], typed: Tool | None = None) -> None:
        """`typed` is a shell command, which takes the place of its skill's tools."""
        self.skills = tuple(skills)
        self.errors: list[Problem] = []  # of manifests
        self.warnings: list[Problem] = []  # each keeps a skill's tools, or one of them, out
        self.tools = tuple(tool for skill in self.skills for tool in self._admit(skill))
        if typed:
            self.tools = (typed, *(t for t in self.tools if t.skill.folder != typed.skill.folder))
        self._by_name: dict[str, list[Tool]] = {}
        for tool in self.tools:
            self._by_name.setdefault(tool.name, []).append(tool)

    @classmethod
    def load(cls, root: str | os.PathLike[str] = ".", manifests: Iterable[str] = ()) -> "Registry":
        """The skills at `root`, in its folders and the usual ones; or those of `manifests`."""
        top = Path(root)
        if not top.is_dir():
            raise invalid(f"The root {show(str(top))} is not a folder.")
        named = dict.fromkeys(_folder_of(top, manifest) for manifest in manifests)
        return cls(load_skill(str(folder)) for folder in named or discover(top))

    @property
    def collisions(self) -> Mapping[str, list[Tool]]:
        return {name: tools for name, tools in self._by_name.items() if len(tools) > 1}

    def get(self, name: str) -> Tool:
        """By its name; or by its capability's id, alone or as SKILL/ID. Raises SkillError."""
        found = self._by_name.get(name) or [
            tool for tool in self.tools if name in (tool.alias, f"{tool.skill_name}/{tool.alias}")
        ]
        if len(found) == 1:
            return found[0]
        if found:
            others = listing((f"{tool.skill_name}/{tool.alias}" for tool in found), "or")
            raise invalid(f"{len(found)} tools are called {show(name)}. Name {others}.")
        names = [each for tool in self.tools for each in (tool.name, tool.alias)]
        why = f" One that was left out: {self.warnings[0].located}" if self.warnings else ""
        fix = suggest(name, names, "`skillpact list` shows them.")
        raise invalid(f"No tool is called {show(name)}. {fix}{why}")

    def find(
        self,
        *,
        skill: str | None = None,
        engine: str | None = None,
        capability: str | None = None,
        user_invocable: bool | None = None,
        model_invocable: bool | None = None,
    ) -> list[Tool]:
        return [
            tool
            for tool in self.tools
            if skill in (None, tool.skill_name)
            and engine in (None, tool.engine)
            and capability in (None, *tool.capabilities)
            and user_invocable in (None, tool.fields.is_user_invocable)
            and model_invocable in (None, tool.fields.is_model_invocable)
        ]

    def for_models(self) -> "Registry":
        """Without the skills that a model may not invoke."""
        hidden = {tool.skill.path for tool in self.find(model_invocable=False)}
        return Registry(s for s in self.skills if s.path not in hidden) if hidden else self

    def require_sound(self) -> "Registry":
        """Raises SkillError for a bad manifest, a name that two tools have, or no tool at all."""
        if self.errors:
            raise invalid(self.errors[0].located)
        for name, tools in self.collisions.items():
            places = listing(show(tool.skill.path) for tool in tools)
            raise invalid(f"The tool {show(name)} is in {places}. Rename one.")
        if not self.tools:
            usual = f'A tool is in a {MANIFEST_NAME}, or is a capability with a "cli" entry.'
            raise invalid(
                f"No tool was found. {self.warnings[0].located if self.warnings else usual}"
            )
        return self

    def _admit(self, skill: Skill) -> Iterator[Tool]:
        problems = list(check_manifest(skill, skill.manifest)) if skill.manifest else []
        if errors := [problem.problem for problem in problems if problem.code == "X_MANIFEST"]:
            self.errors += errors
            return
        md = skill.skill_md
        fields = read_harness_fields(md) if isinstance(md, SkillMd) else HarnessFields()
        # What cannot be read may be a limit, so the rest does not stand in for it.
        faults = [
            each.problem for each in (md, skill.unreadable_contract) if isinstance(each, Unreadable)
        ]
        if skill.contract:
            faults += [each.problem for each in skill.contract.schema_problems]
        if faults := [*faults, *fields.problems]:
            self.warnings.append(faults[0])
            return
        tools = list(tools_of(skill, fields))
        if isinstance(manifest := skill.manifest, Manifest):
            served = [tool.manifest for tool in tools]
            self.warnings += [manifest.unmatched(t) for t in manifest.tools if t not in served]
        yield from tools


def discover(root: Path) -> Iterable[Path]:
    """The skills of a root. One that is linked or copied for each agent counts once."""

    def holds(folder: Path, *names: str) -> bool:
        return any(os.path.exists(folder / name) for name in names)

    def folders_in(parent: Path) -> list[Path]:
        return sorted(filter(Path.is_dir, parent.iterdir())) if parent.is_dir() else []

    own = (root, *folders_in(root / "skills"))
    found = [folder for folder in own if holds(folder, MANIFEST_NAME, skill_md.FILE_NAME)]
    found += [folder for folder in folders_in(root) if holds(folder, skill_md.FILE_NAME)]
    for name in _INSTALLED:
        taken = {folder.name for folder in found}
        installed = (each for each in folders_in(root / name) if each.name not in taken)
        found += [each for each in installed if holds(each, MANIFEST_NAME, skill_md.FILE_NAME)]
    by_real_path: dict[Path, Path] = {}
    for folder in found:
        by_real_path.setdefault(folder.resolve(), folder)
    return by_real_path.values()


def _folder_of(root: Path, manifest: str) -> Path:
    file = Path(os.path.realpath(root / manifest))
    if not file.is_file() or file.name != MANIFEST_NAME:
        raise invalid(f"The manifest {show(manifest)} is not a file called {MANIFEST_NAME}.")
    if not file.is_relative_to(root.resolve()):
        raise invalid(f"The manifest {show(manifest)} is outside the root. Give `--root`.")
    return root / file.parent.relative_to(root.resolve())
