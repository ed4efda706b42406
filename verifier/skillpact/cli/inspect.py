"""`skillpact inspect`: shows what skills and plugins can do. It runs nothing."""

from argparse import ArgumentParser, Namespace
from functools import partial
from operator import call

from skillpact.analysis.reading import analyse, analyse_plugin
from skillpact.arguments.common import add_format
from skillpact.audit.found_audit import with_declarations
from skillpact.gate.request import Request
from skillpact.gate.sources import Sources, open_sources
from skillpact.report.console import Console
from skillpact.report.found import Inspected, inspection_text
from skillpact.report.json_report import FOUND
from skillpact.skill.plugin_manifests import plugin_name
from skillpact.skill.plugins import find_plugins
from skillpact.support.errors import Refusal
from skillpact.support.processes import map_on_processes
from skillpact.support.wording import listing, show


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="*", metavar="PATH", help="folders, globs or archives of skills (default: .)"
    )
    add_format(parser)


def run(arguments: Namespace, console: Console) -> int:
    paths = tuple(arguments.paths) or (".",)
    with open_sources(Request(paths)) as sources:
        if sources.errors:
            raise Refusal(sources.errors[0])
        tasks = [partial(_skill, sources, folder) for folder in sources.folders]
        tasks += [partial(_plugin, each) for each in find_plugins(paths, (), sources.folders)]
        everything = map_on_processes(call, tasks)
    skills = [each for each in everything if not each.is_plugin]
    plugins = [each for each in everything if each.is_plugin and each.found]
    if not skills and not plugins:
        places = listing(map(show, paths))
        raise Refusal(f"No skill was found in {places}. A skill is a folder with a SKILL.md.")
    data = {"ok": True, "skills": [*map(_json, skills)], "plugins": [*map(_json, plugins)]}
    return console.result(data, partial(inspection_text, [*skills, *plugins]))


def _skill(sources: Sources, folder: str) -> Inspected:
    skill = sources.load(folder)
    analysis, has_contract = analyse(skill), False
    if skill.contract and not skill.contract.schema_problems:
        analysis, has_contract = with_declarations(analysis, skill.contract), True
    return Inspected(skill.path, skill.name, *analysis[:3], has_contract=has_contract)


def _plugin(folder: str) -> Inspected:
    return Inspected(folder, plugin_name(folder), *analyse_plugin(folder)[:3], is_plugin=True)


def _json(each: Inspected) -> dict[str, object]:
    found = FOUND.write(each.found)
    return {"path": each.path, "name": each.name, "programs": each.programs, "found": found}
