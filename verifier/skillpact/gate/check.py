"""The main job: finds the skills, evaluates those that are asked for, and gives the verdict."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from skillpact.analysis.reading import analyse, analyse_plugin
from skillpact.diff.change import Comparison
from skillpact.environment.results import NOT_ON_PATH
from skillpact.gate import selection
from skillpact.gate.evaluation import evaluate
from skillpact.gate.evidence import Evidence, Progress, wants_tests
from skillpact.gate.request import BaseRevision, Request
from skillpact.gate.results import PluginResult, Report, Shard, SkillResult
from skillpact.gate.settings import GateSettings, resolve_settings
from skillpact.gate.sources import Sources, open_sources
from skillpact.rules.catalogue import as_finding
from skillpact.rules.plugins import check_plugin
from skillpact.skill.git import GitError
from skillpact.skill.loader import Skill
from skillpact.skill.plugin_manifests import plugin_name
from skillpact.skill.plugins import find_plugins
from skillpact.skill.skill_md import SkillMd
from skillpact.skill.source import CodedProblem, Problem
from skillpact.support.processes import map_on_processes
from skillpact.support.wording import count, listing, show

if TYPE_CHECKING:
    from skillpact.gate.base import Base
    from skillpact.gate.history import History


def check(request: Request, progress: Progress = lambda _: None) -> Report:
    if isinstance(settings := resolve_settings(request), Report):
        return settings
    with open_sources(request) as sources, ExitStack() as cleanup:
        return _Check(request, settings, sources).run(progress, cleanup)


class _Check:
    def __init__(self, request: Request, settings: GateSettings, sources: Sources) -> None:
        self._request, self._settings, self._sources = request, settings, sources
        self._selected = set(sources.folders)
        self._notes, self._errors = list[str](), list(sources.errors)
        self._history: History | None = None
        self._accepted: History | None = None
        self._plugins = find_plugins(request.paths, request.exclude, sources.folders)
        self._by_name: dict[str, list[str]] = {}

    def run(self, progress: Progress, cleanup: ExitStack) -> Report:
        request, settings, folders = self._request, self._settings, self._sources.folders
        if not folders and not self._errors:
            self._errors.append(_nothing_found(request))
        if request.base and folders:
            self._consult(request.base, cleanup)
        shard = request.shard and self._select_shard(request.shard)
        if settings.policy:
            skills = map(self._sources.load, folders)
            settings.policy.look_at_the_set(skills, settings.threshold.roots)
        report = settings.report(*self._evaluate(progress))
        return report._replace(
            errors=(*self._errors, *report.errors),
            notes=(*report.notes, *self._notes, *_missing_programs(report.skills)),
            shard=shard,
            plugins=tuple(self._plugin_results()),
            is_compared=self._history is not None,
        )

    def _select_shard(self, shard: Shard) -> Shard:
        """Returns it with a digest of all that the other shards must have in common with it."""
        threshold, tests, policy, *_ = self._settings
        mode = tests and (tests.audit, tests.environment.is_confined)
        trusted, rest = sorted(threshold.trusted), threshold._replace(trusted=frozenset())
        terms = str((rest, trusted, mode, policy and policy.file.digest))
        shard = shard._replace(selection=selection.selection_digest(self._selected, terms))
        self._selected = {each for each in self._selected if selection.is_in_shard(each, shard)}
        return shard

    def _consult(self, comparison: BaseRevision, cleanup: ExitStack) -> None:
        from skillpact.gate.base import open_base
        from skillpact.gate.history import History, removed_skills

        request, folders = self._request, self._sources.folders
        try:
            inside = os.path.commonpath(map(os.path.abspath, folders))
            base = cleanup.enter_context(open_base(inside, comparison))
            contracts = self._sources.explicit_contracts.values()
            self._history = History(base, [*folders, *self._plugins], contracts)
            if isinstance(request.accepted, BaseRevision):
                self._open_accepted(inside, request.accepted, cleanup)
            if removed := removed_skills(base):
                self._notes.append(f"This change removes {listing(map(show, removed))}.")
            if request.changed_only or request.threshold.fails_on_widening:
                self._errors += selection.unseen_changes(base, request)
            if request.changed_only:
                self._select_changed(base, comparison.revision)
        except GitError as error:
            losses = ["there is no permission diff"]
            losses += ["every skill is checked"] * request.changed_only
            losses += ["a deleted contract goes unnoticed"] * request.threshold.allows_uncontracted
            (self._errors if request.threshold.fails_on_widening else self._notes).append(
                f"The base revision {comparison.revision} cannot be had ({error}), "
                f"so {listing(losses)}."
            )

    def _open_accepted(self, inside: str, revision: BaseRevision, cleanup: ExitStack) -> None:
        from skillpact.gate.base import open_base
        from skillpact.gate.history import History

        try:
            base = cleanup.enter_context(open_base(inside, revision))
            contracts = self._sources.explicit_contracts.values()
            self._accepted = History(base, [*self._sources.folders, *self._plugins], contracts)
        except GitError as error:
            self._notes.append(f"The accepted commit {revision.revision} cannot be had ({error}).")

    def _compare(self, compare: "Callable[[History], Comparison]") -> Comparison | None:
        """Widenings are accepted where nothing widens beyond the commit that was accepted."""
        if not self._history:
            return None
        comparison = compare(self._history)
        is_accepted = comparison.widens and (
            self._request.accepted == "all"
            or bool(self._accepted and not compare(self._accepted).widens)
        )
        return comparison._replace(is_accepted=is_accepted)

    def _select_changed(self, base: "Base", revision: str) -> None:
        folders = self._sources.folders
        governing = selection.governing_change(base.changes, base.top, folders)
        for path in (*self._request.threshold.roots.files, self._request.policy):
            if path and Path(path).resolve() in base.changes:
                governing = path
        if governing:
            self._notes.append(f"Every skill is checked, because {governing} changed.")
            return
        touched = selection.touched_skills(base.changes, map(self._sources.load, folders))
        inside = {Path(folder).resolve() for folder in folders}
        if any(inside.isdisjoint(path.parents) for path in base.changes):
            # A skill may link to a file outside its folder, or run one.
            others = (self._sources.load(each) for each in folders if each not in touched)
            touched |= {
                s.path for s in others if not analyse(s).files_read.isdisjoint(base.changes)
            }
        self._selected -= set(folders) - touched
        share = f"{len(touched):,} of {count(len(folders), 'skill')}"
        self._notes.append(f"The changes since {revision} touch {share}.")

    def _evaluate(self, progress: Progress) -> list[SkillResult]:
        sources, settings, results = self._sources, self._settings, {}
        answers = map_on_processes(self._evaluate_alone, sources.folders)
        for folder, (name, _) in zip(sources.folders, answers, strict=True):
            self._by_name.setdefault(name, []).append(folder)
        for name, result in answers:
            if result and len(self._by_name[name]) == 1:
                results[result.path] = result
        if settings.tests:
            known = {name: sources.real_folder(paths[0]) for name, paths in self._by_name.items()}
            settings = settings._replace(tests=settings.tests.with_environment(known_skills=known))
        selected = [folder for folder in sources.folders if folder in self._selected]
        rest = map(sources.load, [folder for folder in selected if folder not in results])
        for _, result in evaluate(rest, settings, progress, self._with_context):
            results[result.path] = result
        return [results[folder] for folder in selected]

    def _evaluate_alone(self, folder: str) -> tuple[str, SkillResult | None]:
        """Its name, and unless it has tests, the result that holds if no other has that name."""
        skill = self._sources.load(folder)
        if folder not in self._selected or wants_tests(skill, self._settings.tests):
            return skill.name, None
        [(_, result)] = evaluate([skill], self._settings, with_context=self._with_context)
        return skill.name, result

    def _with_context(self, evidence: Evidence) -> Evidence:
        skill = evidence.skill
        if len(namesakes := self._by_name.get(skill.name, [])) > 1:
            evidence = evidence._replace(remarks=(*evidence.remarks, _same_name(skill, namesakes)))
        comparison = self._compare(lambda history: history.compare(skill, evidence.files.analysis))
        return evidence._replace(comparison=comparison)

    def _plugin_results(self) -> Iterator[PluginResult]:
        shard = self._request.shard
        folders = (
            each for each in self._plugins if not shard or selection.is_in_shard(each, shard)
        )
        skills = {Path(each).resolve() for each in self._sources.folders if self._plugins}
        return filter(None, (self._plugin_result(folder, skills) for folder in folders))

    def _plugin_result(self, folder: str, skills: set[Path]) -> PluginResult | None:
        """None where there is nothing to say."""
        request, analysis = self._request, analyse_plugin(folder)
        comparison = self._compare(lambda history: history.compare_plugin(folder, analysis))
        changes, _, _, is_untouched, is_accepted = comparison or Comparison()
        # Removing or adding a skill can break a manifest that the change does not touch.
        findings = request.threshold.shown(tuple(map(as_finding, check_plugin(folder, skills))))
        is_quiet = (is_untouched and request.changed_only) or not (changes or analysis.found)
        if is_quiet and not findings:
            return None
        is_fatal = request.threshold.fails_on_widening and not is_accepted
        return PluginResult(
            folder, plugin_name(folder), analysis.found, changes, is_fatal, is_accepted, findings
        )


def _missing_programs(skills: Sequence[SkillResult]) -> list[str]:
    """One list for the whole run, so that one step can install them all."""
    unmet = (each for skill in skills if skill.tests for each in skill.tests.unmet)
    names = sorted({each.name for each in unmet if each.reason == NOT_ON_PATH})
    if not names or len(skills) == 1:
        return []
    return [f"The tests need programs that are not on PATH: {listing(names, limit=50)}."]


def _nothing_found(request: Request) -> str:
    places = listing(map(show, request.paths))
    outside = f", leaving out {listing(map(show, request.exclude))}" if request.exclude else ""
    return f"No skill was found in {places}{outside}. A skill is a folder with a SKILL.md."


def _same_name(skill: Skill, namesakes: list[str]) -> CodedProblem:
    others = listing((show(folder) for folder in namesakes[:10] if folder != skill.path), limit=3)
    problem = Problem(
        f"The name {show(skill.name)} is also that of {others}.",
        "A harness loads only one of them. Rename or exclude the others.",
        skill.skill_md.place("name") if isinstance(skill.skill_md, SkillMd) else skill.place,
    )
    return CodedProblem("X_DUPLICATE_NAME", problem)
