"""Reads a whole skill or plugin, and gathers what its files can do."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from skillpact.analysis.found import Analysis, Found
from skillpact.analysis.imports import imported_packages
from skillpact.analysis.instructions import WELL_KNOWN
from skillpact.analysis.scripts import Code, Contents
from skillpact.analysis.tree import Tree
from skillpact.skill.loader import Skill
from skillpact.skill.source import Place

_OF_A_PLUGIN = re.compile(r"(\.\w+-plugin|hooks|commands|agents|bin)(/.*)?|\.?(mcp|lsp)\.json")


def analyse(skill: Skill, tree: Tree | None = None) -> Analysis:
    return analysis_of(Code(skill, tree))


def analyse_plugin(folder: str, tree: Tree | None = None) -> Analysis:
    """Its hooks, servers, commands and agents, and the files that those name."""
    tree = tree or Tree(Path(os.path.realpath(folder)), folder)
    paths = tree.list_files(lambda path: bool(_OF_A_PLUGIN.fullmatch(path)))
    return analysis_of(Contents(tree, paths))


def analysis_of(contents: Contents) -> Analysis:
    for script, package, line in imported_packages(contents):
        script.note_package(package, line)
    found = [each for traits in contents.traits.values() for each in traits.found]
    found = [each for each in found if not _is_about_own_file(each, contents)]
    found += [*_likely_hosts(contents, found), *_unread_folders(contents.tree)]
    used_by: dict[str, set[str]] = {}
    for path, links in contents.links.items():
        for link in links:
            used_by.setdefault(link, set()).add(path)
    is_code = (each.kind == "opaque" and each.origin == "code" for each in found)
    return Analysis(
        found=tuple(sorted(found, key=lambda each: each.place[:2])),
        programs=tuple(each.path for each in contents.programs()),
        has_code=bool(contents.scripts)
        or any(is_code)
        or any(each.kind == "hook" for each in found),
        interpreters=frozenset(each.cli[0] for each in contents.scripts.values()),
        used_by=used_by,
        files_read=frozenset(contents.tree.files_read),
        digest_of=contents.tree.digest,
    )


def _is_about_own_file(found: Found, contents: Contents) -> bool:
    """A relative path that a script reads may be one of the skill's, and so may a program."""
    is_plain = found.kind in ("read", "exec") and found.target and not found.is_secret
    if not is_plain or not found.target or found.target.startswith(("~", "/", "$")):
        return False
    if found.kind == "read":
        return contents.locate(found.target) is not None
    is_script = contents.locate(found.target) in contents.scripts
    is_function = "_" in found.target and found.target in contents.functions
    return found.target not in WELL_KNOWN and (is_script or is_function)


def _likely_hosts(contents: Contents, found: Collection[Found]) -> Iterator[Found]:
    """A request whose address cannot be followed may go to one in a constant or a setting."""
    hosts = {each.target for each in found if each.kind == "network" and each.origin == "code"}
    for traits in contents.traits.values() if None in hosts else ():
        for host, line in traits.addresses.items() if traits.origin == "code" else ():
            if host not in hosts:
                place = traits.source.place_in_line(line, host)
                yield Found("network", host, "code", place, is_certain=False, path=traits.path)


def _unread_folders(tree: Tree) -> Iterator[Found]:
    for paths, why in (
        (tree.installed, "it holds installed packages"),
        (tree.stray_links, "it is a link that is not followed"),
    ):
        for path in paths:
            yield Found("opaque", path, "code", Place(tree.shown(path)), why, path=path)
