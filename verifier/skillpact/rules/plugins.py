"""Checks that a plugin's or a marketplace's paths exist, and that Claude Code loads its skills."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from skillpact.skill.plugin_manifests import Manifests, Plugin, read_manifests
from skillpact.skill.skill_md import FILE_NAME
from skillpact.skill.source import CodedProblem, Place, Problem
from skillpact.support.wording import count, listing, show


def check_plugin(folder: str, skills: Collection[Path]) -> Iterator[CodedProblem]:
    """`skills` are the real folders of the run's skills, so an excluded one is not missed."""
    manifests = read_manifests(folder)
    yield from (CodedProblem("X_PLUGIN_JSON", problem) for problem in manifests.unreadable)
    for named in manifests.paths:
        if not os.path.exists(named.target):
            message = f"The path {show(named.text)} does not exist."
            problem = Problem(message, "Correct it, or remove the entry.", named.place())
            yield CodedProblem("X_PLUGIN_PATH", problem)
    if manifests.plugins:
        yield from _check_loading(folder, manifests, skills)


def _check_loading(
    folder: str, manifests: Manifests, skills: Collection[Path]
) -> Iterator[CodedProblem]:
    root = Path(os.path.realpath(folder))
    searched = {each for plugin in manifests.plugins for each in _searched_folders(plugin)}
    loaded = {skill for each in searched for skill in _skills_in(each)}
    left = sorted(each for each in skills if each not in loaded and root in each.parents)

    def names(paths: list[Path]) -> str:
        return listing(show(each.relative_to(root).as_posix()) for each in paths)

    for hiding in sorted(each for each in searched & loaded if each.name == "skills"):
        if hidden := [each for each in left if each.parent == hiding]:
            message = f"This file hides {names(hidden)}: Claude Code looks no further in a skill."
            place = Place(Path(folder, os.path.relpath(hiding, root), FILE_NAME).as_posix())
            fix = "Move it into a folder of its own, beside the others."
            yield CodedProblem("X_SKILL_HIDDEN", Problem(message, fix, place))
    expected = _folders_of_published_skills(manifests.plugins, loaded)
    unlisted = [
        each
        for each in left
        if (above := each.parents[: len(each.parts) - len(root.parts)])
        if loaded.isdisjoint(above) and not any(other in skills for other in above)
        if not any(step.startswith((".", "_")) for step in each.relative_to(root).parts)
        if manifests.remote_names.isdisjoint(each.relative_to(root).parts)
        if _is_among(each, expected)
    ]
    if unlisted and manifests.place:
        message = f"No plugin here loads {count(len(unlisted), 'skill')}: {names(unlisted)}."
        fix = 'List each under "skills", or its plugin in the marketplace.'
        yield CodedProblem("X_SKILL_UNLISTED", Problem(message, fix, manifests.place))


def _searched_folders(plugin: Plugin) -> list[Path]:
    listed = [Path(os.path.realpath(each.target)) for each in plugin.skills]
    usual = Path(os.path.realpath(plugin.folder / "skills"))
    if plugin.loads_only_listed:
        return listed
    if os.path.isdir(usual):
        return [usual, *listed]
    return listed or [plugin.folder] * _is_skill(plugin.folder)


def _skills_in(folder: Path) -> list[Path]:
    if _is_skill(folder):
        return [folder]
    inner = folder.iterdir() if os.path.isdir(folder) and os.access(folder, os.R_OK) else ()
    return [Path(os.path.realpath(each)) for each in inner if _is_skill(each)]


def _is_skill(folder: Path) -> bool:
    return os.path.isfile(folder / FILE_NAME)


def _folders_of_published_skills(plugins: list[Plugin], loaded: set[Path]) -> set[Path]:
    """A skill anywhere else is a template, a fixture or the repository's own tool."""
    folders = {each.parent for each in loaded}
    return folders | {each for p in plugins for each in (p.folder / "skills", p.folder.parent)}


def _is_among(skill: Path, folders: set[Path]) -> bool:
    """Directly, in a group below `skills`, or in a plugin beside the listed ones."""
    holder = skill.parent
    if holder.name == "skills" and os.path.isdir(holder.parent / ".claude-plugin"):
        return holder in folders or holder.parent.parent in folders
    return holder in folders or (holder.parent.name == "skills" and holder.parent in folders)
