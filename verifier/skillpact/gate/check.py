"""The main job: finds the skills, examines those that are asked for, and gives the verdict."""

import os
from collections.abc import Mapping
from pathlib import Path

from skillpact.errors import UsageError
from skillpact.gate import selection
from skillpact.gate.examination import Evidence, Progress, validate_and_test, validate_only
from skillpact.gate.request import Request
from skillpact.gate.results import Report, SkillResult
from skillpact.gate.verdict import decide
from skillpact.rules.catalogue import Flaw
from skillpact.skill import contract as contract_model
from skillpact.skill import skill_md
from skillpact.skill.contract import VERSIONS, Contract
from skillpact.skill.discovery import find_skills
from skillpact.skill.git import GitError
from skillpact.skill.loader import Skill, load_skill, shown_path
from skillpact.skill.source import Place, Problem
from skillpact.wording import count, listing, show


def check(request: Request, progress: Progress = lambda _: None) -> Report:
    return _Check(request, progress).run()


class _Check:
    def __init__(self, request: Request, progress: Progress) -> None:
        self._request, self._progress = request, progress
        self._folders = find_skills(request.paths, request.exclude)
        self._contracts = _explicit_contract(request, self._folders)
        self._notes = list(request.notes)
        self._changes: Mapping[Path, str] = {}

    def run(self) -> Report:
        request, shard = self._request, self._request.shard
        selected = self._select() if self._folders else set()
        if shard:
            bar = f"{request.bar.min_level} {request.bar.allows_uncontracted} {bool(request.tests)}"
            shard = shard._replace(selection=selection.selection_digest(selected, bar))
            selected = {folder for folder in selected if selection.is_in_shard(folder, shard)}
        errors = []
        if not self._folders:
            places = listing(map(show, request.paths))
            errors.append(f"No skill was found in {places}. A skill is a folder with a SKILL.md.")
        skills = self._examine(selected)
        return Report(skills, request.bar.min_level, tuple(errors), tuple(self._notes), shard)

    def _load(self, folder: str) -> Skill:
        return load_skill(folder, self._contracts.get(folder))

    def _select(self) -> set[str]:
        request, everything = self._request, set(self._folders)
        if not request.base or not (request.changed_only or request.bar.allows_uncontracted):
            return everything
        from skillpact.gate.base import open_base

        revision = request.base.revision
        try:
            with open_base(
                os.path.commonpath(map(os.path.abspath, self._folders)), request.base
            ) as base:
                self._changes, top = base.changes, base.top
        except GitError as error:
            so = (
                "every skill is checked"
                if request.changed_only
                else "a deleted contract goes unnoticed"
            )
            self._notes.append(f"The base revision {revision} cannot be had ({error}), so {so}.")
            return everything
        if not request.changed_only:
            return everything
        if governing := selection.governing_change(self._changes, top, self._folders):
            self._notes.append(f"Every skill is checked, because {governing} changed.")
            return everything
        touched = selection.touched_skills(self._changes, map(self._load, self._folders))
        share = f"{len(touched):,} of {count(len(everything), 'skill')}"
        self._notes.append(f"The changes since {revision} touch {share}.")
        return touched

    def _examine(self, selected: set[str]) -> tuple[SkillResult, ...]:
        options = self._request.tests
        results: dict[str, SkillResult] = {}
        by_name: dict[str, list[str]] = {}
        with_tests = []
        for folder in self._folders:
            skill = self._load(folder)
            by_name.setdefault(skill.name, []).append(folder)
            if folder not in selected:
                continue
            if options and isinstance(skill.contract, Contract) and skill.contract.cases:
                with_tests.append(skill)
            else:
                results[folder] = self._decide(validate_only(skill))
        if options:
            options = options._replace(
                known_skills={name: paths[0] for name, paths in by_name.items()}
            )
            for evidence in validate_and_test(with_tests, options, self._progress):
                results[evidence.skill.path] = self._decide(evidence)
        return tuple(
            self._with_namesakes(results[folder], by_name[results[folder].name])
            for folder in self._folders
            if folder in results
        )

    def _decide(self, evidence: Evidence) -> SkillResult:
        skill, bar = evidence.skill, self._request.bar
        if skill.contract is None and bar.allows_uncontracted:
            if skill.path in self._contracts:
                bar = bar._replace(allows_uncontracted=False)
            elif self._had_a_contract(skill):
                result = decide(*evidence, bar._replace(allows_uncontracted=False))
                return result._replace(reason="This change deletes its contract.")
        return decide(*evidence, bar)

    def _had_a_contract(self, skill: Skill) -> bool:
        """A skill that moved to another folder of the same name counts as the same skill."""
        return any(
            letter in "DT"
            and path.name == contract_model.FILE_NAME
            and (
                path.parent == skill.folder
                or (
                    path.parent.name == skill.folder.name
                    and skill.folder / skill_md.FILE_NAME in self._changes
                )
            )
            for path, letter in self._changes.items()
        )

    def _with_namesakes(self, result: SkillResult, namesakes: list[str]) -> SkillResult:
        if len(namesakes) < 2:
            return result
        others = [folder for folder in namesakes[:10] if folder != result.path]
        message = (
            f"The name {show(result.name)} is also that of {listing(map(show, others), limit=3)}."
        )
        md = self._load(result.path).skill_md
        place = (
            md.place("name")
            if isinstance(md, skill_md.SkillMd)
            else Place(shown_path(result.path, skill_md.FILE_NAME))
        )
        problem = Problem(
            message, "A harness loads only one of them. Rename or exclude the others.", place
        )
        finding = Flaw("X_DUPLICATE_NAME", problem).at_version(VERSIONS[-1])
        return result._replace(findings=(*result.findings, finding))


def _explicit_contract(request: Request, folders: list[str]) -> dict[str, str]:
    if not request.contract or not folders:
        return {}
    named = [folder for folder in folders if folder in map(os.path.normpath, request.paths)]
    if len(candidates := named or folders) > 1:
        raise UsageError(
            f"A contract is for one skill, but {len(candidates):,} were found. Name one."
        )
    return {candidates[0]: request.contract}
