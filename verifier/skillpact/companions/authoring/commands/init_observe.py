"""`skillpact init --observe`: the command to draft a contract by watching example commands run."""

import os
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from skillpact.arguments.common import sound_contract
from skillpact.arguments.running import sandbox_options
from skillpact.companions.authoring.draft import is_untouched_draft
from skillpact.companions.authoring.observe.proposal import Examples, Proposal, propose
from skillpact.companions.authoring.repairs import is_signed, renew_hashes
from skillpact.companions.authoring.widening import credentials_warning
from skillpact.report.console import Console
from skillpact.report.terminal import Terminal
from skillpact.rules.integrity import sign_again_command
from skillpact.rules.validation import validate
from skillpact.skill.contract import Contract
from skillpact.skill.contract_writer import as_contract, contract_bytes
from skillpact.skill.loader import Skill, load_skill
from skillpact.skill.scopes import EFFECTS
from skillpact.support import atomic
from skillpact.support.errors import Refusal
from skillpact.support.wording import count, listing
from skillpact.trust.roots import Roots


def observe(skill: Skill, arguments: Namespace, console: Console) -> int:
    existing = _worth_keeping(skill, is_forced=arguments.force)
    examples = Examples(
        arguments.observe, arguments.setup, arguments.input, arguments.allow_exit, arguments.force
    )
    proposal = propose(skill, existing, examples, sandbox_options(arguments))
    console.tell(_proposal_text(skill, existing, proposal, console.terminal))
    data = proposal.data
    marks = data.get("x", {}).get("init")
    result = {
        "path": skill.contract_path,
        "capabilities": len(data["capabilities"]),
        "uncertain": marks.get("uncertain", []) if isinstance(marks, dict) else [],
        "permissions": data["permissions"],
        "cases": proposal.cases,
        "files": [skill.shown(path) for path in proposal.new_files],
        "credentials": proposal.credentials,
        "notes": proposal.notes,
    }
    if not arguments.yes and not console.confirm(f"Write {skill.contract_path}?"):
        error = "Nothing was written. To accept these permissions, answer yes or give `--yes`."
        return console.say({"ok": False, "written": False, "error": error, **result}, error)
    remarks = _write(skill, proposal)
    result["notes"] = [*proposal.notes, *remarks]
    done = f"Wrote {skill.contract_path}, with {count(len(proposal.cases), 'observed case')}."
    return console.say({"ok": True, "written": True, **result}, done, *remarks)


def _worth_keeping(skill: Skill, *, is_forced: bool) -> Contract | None:
    if is_forced or not os.path.lexists(skill.contract_path):
        return None
    contract = sound_contract(skill)
    return None if is_untouched_draft(contract.document.data) else contract


def _write(skill: Skill, proposal: Proposal) -> list[str]:
    """Returns what else it did, and what is left for the author to do."""
    path = Path(skill.contract_path)
    if skill.contract and path.read_bytes() != skill.contract.document.source.raw:
        raise Refusal(f"{path} has changed meanwhile, so nothing was written. Run this again.")
    for relative, content in proposal.new_files.items():
        (skill.folder / relative).parent.mkdir(parents=True, exist_ok=True)
        write = atomic.replace if relative in skill.files.entries else atomic.create
        write(skill.folder / relative, content)
    (atomic.replace if skill.has_contract_file else atomic.create)(
        path, contract_bytes(proposal.data)
    )
    renewal = renew_hashes(load_skill(skill.path, skill.contract_path), Roots())
    remarks = [f"Also {renewal.reason}."] if renewal else []
    written = load_skill(skill.path, skill.contract_path)
    validation = validate(written, Roots())
    if validation.errors and validation.allows_tests:
        command = sign_again_command(written, sound_contract(written))
        return [*remarks, f"Its signatures no longer hold: `{command}`."]
    return [*remarks, *(f"Still to fix: {each.problem.located}" for each in validation.errors)]


def _proposal_text(
    skill: Skill, existing: Contract | None, proposal: Proposal, terminal: Terminal
) -> Iterator[str]:
    new = as_contract(proposal.data, skill.contract_path)
    rows = []
    for effect in EFFECTS:
        reach, before = new.reach(effect), existing.reach(effect).entries if existing else None
        added = [entry for entry in reach.entries if before is not None and entry not in before]
        scope = "any" if reach.is_unlimited else ", ".join(reach.entries) or "none"
        news = f"new: {', '.join(added)}" if added else ""
        rows.append([(effect, "strong"), (scope, "faint" * reach.is_empty), (news, "warning")])
    yield terminal.paint(f"{skill.name} would be permitted to:")
    yield from terminal.table(rows, "  ")
    needs = [program.name for program in new.requirements.programs]
    needs += [package.name for package in new.requirements.packages]
    if needs:
        yield terminal.paint(f"It requires {listing(needs, limit=20)}.")
    if proposal.new_files:
        files = listing(map(skill.shown, proposal.new_files), limit=5)
        yield terminal.paint(f"Its tests need copies of the inputs: {files}.")
    if proposal.credentials:
        yield terminal.paint(credentials_warning(proposal.credentials), "error")
    if is_signed(skill):
        yield terminal.paint("Writing it voids the contract's signatures.", "warning")
    yield from (terminal.paint(note, "warning") for note in proposal.notes)
