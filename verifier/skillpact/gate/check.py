"""The main job: finds the skills, examines those that are asked for, and gives the verdict."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from skillpact.gate import selection
from skillpact.gate.examination import Evidence, Progress, validate_and_test, validate_only
from skillpact.gate.request import Comparison, Request
from skillpact.gate.results import Report, SkillResult
from skillpact.gate.sources import Sources, open_sources
from skillpact.gate.verdict import decide
from skillpact.rules.catalogue import warning
from skillpact.skill.contract import Contract
from skillpact.skill.git import GitError
from skillpact.skill.skill_md import SkillMd
from skillpact.skill.source import Problem
from skillpact.wording import count, listing, show

if TYPE_CHECKING:
    from skillpact.gate.base import Base
    from skillpact.gate.history import Earlier
    from skillpact.gate.policing import Policing


def check(request: Request, progress: Progress = lambda _: None) -> Report:
    def run(request: Request, policing: "Policing | None") -> Report:
        with open_sources(request) as sources:
            return _Check(request, sources, policing, progress).run()

    return on_approved_terms(request, run)


def on_approved_terms(
    request: Request, work: "Callable[[Request, Policing | None], Report]"
) -> Report:
    """With the policy, and the trust configuration, that the caller has approved."""
    if request.approved and (config_file := request.bar.roots.config_file):
        from skillpact.gate.approved import with_approved_roots

        request = with_approved_roots(request, config_file)
    if request.policy is None:
        return work(request, None)
    from skillpact.gate.policing import under_policy

    return under_policy(request, request.policy, work)


class _Check:
    def __init__(
        self, request: Request, sources: Sources, policing: "Policing | None", progress: Progress
    ) -> None:
        self._request, self._sources, self._progress = request, sources, progress
        self._policing = policing
        self._selected = set(sources.folders)
        self._notes, self._errors = list(request.notes), list(sources.errors)
        self._history: Mapping[str, Earlier] | None = None

    def run(self) -> Report:
        request, bar, shard = self._request, self._request.bar, self._request.shard
        if not self._sources.folders and not self._errors:
            places = listing(map(show, request.paths))
            outside = (
                f", leaving out {listing(map(show, request.exclude))}" if request.exclude else ""
            )
            self._errors.append(
                f"No skill was found in {places}{outside}. A skill is a folder with a SKILL.md."
            )
        if request.base and self._sources.folders:
            self._consult(request.base)
        if shard:
            mode = request.tests and (request.tests.audit, request.tests.is_confined)
            policy = self._policing and self._policing.file.digest
            terms = str((bar._replace(trusted=frozenset()), sorted(bar.trusted), mode, policy))
            shard = shard._replace(selection=selection.selection_digest(self._selected, terms))
            self._selected = {each for each in self._selected if selection.is_in_shard(each, shard)}
        if self._policing:
            self._policing.look_at_the_set(map(self._sources.load, self._sources.folders), bar)
        return Report(
            skills=self._examine(),
            min_level=bar.min_level,
            errors=tuple(self._errors),
            notes=tuple(self._notes),
            shard=shard,
            is_compared=self._history is not None,
        )

    def _consult(self, comparison: Comparison) -> None:
        from skillpact.gate.base import open_base
        from skillpact.gate.history import read_history, removed_skills

        request, folders = self._request, self._sources.folders
        try:
            with open_base(os.path.commonpath(map(os.path.abspath, folders)), comparison) as base:
                contracts = {folder: self._sources.contract_of(folder) for folder in folders}
                self._history = read_history(base, contracts, self._sources.archives)
                if removed := removed_skills(base):
                    self._notes.append(f"This change removes {listing(map(show, removed))}.")
                if request.changed_only:
                    self._select_changed(base, comparison.revision)
        except GitError as error:
            losses = ["there is no permission diff"]
            losses += ["every skill is checked"] * request.changed_only
            losses += ["a deleted contract goes unnoticed"] * request.bar.allows_uncontracted
            (self._errors if request.bar.fails_on_widening else self._notes).append(
                f"The base revision {comparison.revision} cannot be had ({error}), "
                f"so {listing(losses)}."
            )

    def _select_changed(self, base: "Base", revision: str) -> None:
        folders = self._sources.folders
        governing = selection.governing_change(base.changes, base.top, folders)
        for path in (self._request.bar.roots.config_file, self._request.policy):
            if path and Path(path).resolve() in base.changes:
                governing = path
        if governing:
            self._notes.append(f"Every skill is checked, because {governing} changed.")
            return
        touched = selection.touched_skills(base.changes, map(self._sources.load, folders))
        self._selected -= set(folders) - touched
        share = f"{len(touched):,} of {count(len(folders), 'skill')}"
        self._notes.append(f"The changes since {revision} touch {share}.")

    def _examine(self) -> tuple[SkillResult, ...]:
        options, roots = self._request.tests, self._request.bar.roots
        results: dict[str, SkillResult] = {}
        by_name: dict[str, list[str]] = {}
        with_tests = []
        for folder in self._sources.folders:
            skill = self._sources.load(folder)
            by_name.setdefault(skill.name, []).append(folder)
            if folder not in self._selected:
                continue
            if options and isinstance(skill.contract, Contract) and skill.contract.cases:
                with_tests.append(skill)
            else:
                results[folder] = self._decide(validate_only(skill, roots))
        if options:
            known = {name: self._sources.real_folder(paths[0]) for name, paths in by_name.items()}
            options = options._replace(known_skills=known)
            for evidence in validate_and_test(with_tests, options, roots, self._progress):
                results[evidence.skill.path] = self._decide(evidence)
        return tuple(
            self._with_namesakes(results[folder], by_name[results[folder].name])
            for folder in self._sources.folders
            if folder in results
        )

    def _decide(self, evidence: Evidence) -> SkillResult:
        skill, bar = evidence.skill, self._request.bar
        if skill.path in self._sources.explicit_contracts:
            bar = bar._replace(allows_uncontracted=False)
        result = decide(*evidence, bar)
        if self._policing:
            result = self._policing.judge(result, evidence)
        if not self._history or skill.path not in self._history:
            return result
        from skillpact.gate.history import with_history

        return with_history(
            result, skill, self._history[skill.path], fails_on_widening=bar.fails_on_widening
        )

    def _with_namesakes(self, result: SkillResult, namesakes: list[str]) -> SkillResult:
        if len(namesakes) < 2:
            return result
        others = listing(
            (show(folder) for folder in namesakes[:10] if folder != result.path), limit=3
        )
        md = self._sources.load(result.path).skill_md
        problem = Problem(
            f"The name {show(result.name)} is also that of {others}.",
            "A harness loads only one of them. Rename or exclude the others.",
            md.place("name") if isinstance(md, SkillMd) else result.place,
        )
        return result._replace(findings=(*result.findings, warning("X_DUPLICATE_NAME", problem)))
