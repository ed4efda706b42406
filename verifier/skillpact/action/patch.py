"""The output `patch`: what `check --fix --widen` and `adopt` would change, made in a copy."""

import os
import shutil
import time
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from skillpact.gate.check import check
from skillpact.gate.request import Request, Threshold
from skillpact.gate.results import Level, Report, SkillResult
from skillpact.report.console import Console
from skillpact.report.github import add_to_summary, set_outputs, unused_path
from skillpact.report.markdown import block, prose
from skillpact.skill.contract_writer import contract_bytes
from skillpact.skill.git import Repository
from skillpact.skill.loader import load_skill
from skillpact.support import atomic
from skillpact.support.host import repository_root
from skillpact.support.wording import count

SECONDS_FOR_CONTRACTS = 120  # after which no further skill is begun
_MAX_SHOWN_BYTES = 30_000


class _Patch(NamedTuple):
    content: bytes = b""
    left_out: int = 0  # skills for which there was no time


class _Silent(Console):
    def tell(self, lines: Iterable[str]) -> None:
        """The patch says it all."""


def offer_patch(request: Request, report: Report) -> None:
    """Sets the output, and adds to the summary. It has no say in the verdict."""
    if request.contract:
        return
    try:
        patch = _make_patch(request, report)
    except Exception as error:  # even a fault of ours must not fail a job that has passed
        note = f"**Note:** There is no patch: {prose(str(error))}\n\n"
        add_to_summary(lambda room: note * (len(note.encode()) < room))
        return
    if patch.content:
        atomic.create(path := unused_path("changes.patch"), patch.content)
        set_outputs({"patch": str(path)})
        add_to_summary(lambda room: _summary(patch, path.name, room))


def _make_patch(request: Request, report: Report) -> _Patch:
    broken = [each.path for each in report.skills if _may_be_fixed(each)]
    bare = _without_contract(request, report)
    top = repository_root(Path([*broken, *bare][0]).resolve()) if broken or bare else None
    if not top:
        return _Patch()
    with TemporaryDirectory(prefix="skillpact-") as scratch:
        copy = Repository(Path(scratch).resolve() / top.name)
        before = _copy_tracked_files(top, copy)
        broken, bare = (_in_copy(paths, top, copy.folder) for paths in (broken, bare))
        left_out = _change(request, broken, bare)
        diff = copy.exchange(b"", "diff-tree", "--patch", "--binary", before, _tree_of(copy))
    return _Patch(diff, left_out)


def _may_be_fixed(result: SkillResult) -> bool:
    return not result.is_ok and bool(result.errors or (result.tests and result.tests.failed))


def _without_contract(request: Request, report: Report) -> list[str]:
    """On a pull request, a skill that passes and is untouched is not worth the wait."""
    bare = [
        each
        for each in report.skills
        if each.level is Level.NONE and not load_skill(each.path).has_contract_file
    ]
    if request.base and not request.changed_only and any(each.is_ok for each in bare):
        touched = check(request._replace(tests=None, changed_only=True)).skills
        paths = {each.path for each in touched}
        bare = [each for each in bare if each.path in paths or not each.is_ok]
    return [each.path for each in bare]


def _copy_tracked_files(top: Path, copy: Repository) -> str:
    """Returns their tree. What the job has put into the checkout stays out of the patch."""
    copy.folder.mkdir()
    links = []
    for path in Repository(top).paths("ls-files"):
        source, target = top / path, copy.folder / path
        if (source.is_symlink() or source.is_file()) and source.parent.resolve() == source.parent:
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, target, follow_symlinks=False)
            links += [target] * target.is_symlink()
    # Through such a link a repair could reach the checkout.
    for link in [e for e in links if not Path(os.path.realpath(e)).is_relative_to(copy.folder)]:
        link.unlink()
    copy.run("init", "--template=")
    return _tree_of(copy)


def _tree_of(copy: Repository) -> str:
    copy.run("add", "--all", "--force")
    return copy.run("write-tree").strip()


def _in_copy(skills: list[str], top: Path, copy: Path) -> list[str]:
    folders = (Path(os.path.realpath(each)) for each in skills)
    inside = (copy / each.relative_to(top) for each in folders if each.is_relative_to(top))
    return [str(each) for each in inside if each.is_dir()]


def _change(request: Request, broken: list[str], bare: list[str]) -> int:
    """With the check's own options, but no network. Returns how many skills had to wait."""
    from skillpact.companions.authoring.adopt.contracts import propose_contract, wants_contract
    from skillpact.companions.authoring.commands.fix import fix_skills

    tests = request.tests and request.tests._replace(network_skip_reason="a patch is made offline")
    if broken:
        threshold = Threshold(allows_uncontracted=True, audit=request.threshold.audit)
        fixing = Request(tuple(broken), threshold=threshold, tests=tests)
        fix_skills(fixing, _Silent("github"), may_widen=True)
    options = tests.environment._replace(pass_env=()) if tests else None
    deadline = time.monotonic() + SECONDS_FOR_CONTRACTS
    for number, skill in enumerate(map(load_skill, bare)):
        if time.monotonic() > deadline:
            return len(bare) - number
        if wants_contract(skill) and (data := propose_contract(skill, options).data):
            atomic.create(Path(skill.contract_path), contract_bytes(data))
    return 0


def _summary(patch: _Patch, name: str, room: int) -> str:
    parts = [
        "### A patch is ready",
        "It holds what `skillpact adopt` and `skillpact check --fix --widen` would change. "
        "Read it first: it permits whatever the skills were found to do. "
        "Download it from this run's artifacts, if the workflow uploads the output `patch`, "
        f"and run `git apply {name}` at the top of the repository.",
    ]
    if patch.left_out:
        parts.append(
            f"Once it is applied, the next run goes on with {count(patch.left_out, 'skill')}."
        )
    if len(patch.content) <= _MAX_SHOWN_BYTES:
        shown = block(patch.content.decode(errors="replace"))
        parts.append(f"<details><summary>The patch</summary>\n\n{shown}\n\n</details>")
    texts = ("\n\n".join(parts[:end]) + "\n\n" for end in (len(parts), 2))
    return next((text for text in texts if len(text.encode()) <= room), "")
