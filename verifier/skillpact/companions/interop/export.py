"""What every export shares: the pointer back to the contract, and the account of its losses.

An exporter says which values it carried over. Whatever it does not name is reported as lost, so
a key that the format gains later cannot vanish in silence.
"""

import hashlib
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from skillpact.companions.interop.sources import refuse_any
from skillpact.rules import capabilities, documents, permissions
from skillpact.rules.catalogue import as_finding
from skillpact.skill.contract import Contract
from skillpact.skill.loader import Skill
from skillpact.skill.scopes import Effect
from skillpact.skill.strict_json import Pointer

_SPECIFICATION = "https://kajisho5.github.io/skillpact/"
# A contract that fails one of these has no one meaning. Its files, hashes and tests play no part.
_CHECKS_OF_MEANING = (
    documents.check_schema,
    permissions.check_levels,
    permissions.check_scopes_only_narrow,
    capabilities.check_ids_are_unique,
    capabilities.check_effects_are_permitted,
)


class Export(NamedTuple):
    """An exported document, with what was lost or guessed."""

    document: dict[str, Any]
    lossy: list[str]
    guessed: list[str]


class Exporter:
    """One export under way."""

    def __init__(self, skill: Skill, contract: Contract) -> None:
        """Raises Refusal for a contract whose meaning is in doubt."""
        problems = (problem for check in _CHECKS_OF_MEANING for problem in check(skill, contract))
        findings = (as_finding(problem, contract.version) for problem in problems)
        refuse_any([finding.problem for finding in findings if finding.is_error])
        self.contract = contract
        self.data: dict[str, Any] = contract.document.data
        self.pointer = {
            "contract": skill.contract_inside or os.path.basename(skill.contract_path),
            "contract_version": contract.version,
            "spec": _SPECIFICATION,
            "sha256": hashlib.sha256(contract.document.source.raw).hexdigest(),
        }
        self._settled: set[Pointer] = {("$schema",), ("contract_version",)}
        self._losses: list[str] = []
        self._guesses: list[str] = []
        if self.data.get("kind") == "tool":  # the default, which says nothing
            self.keep("kind")
        if any(documents.check_draft_is_confirmed(skill, contract)):
            self.guess("the contract is a draft, which nobody has confirmed")

    def keep(self, *pointer: str | int) -> None:
        self._settled.add(pointer)

    def lose(self, pointer: Pointer, why: str) -> None:
        """For a loss that needs a reason. The others need no call."""
        self._settled.add(pointer)
        self._losses.append(f"{dotted(pointer)}: {why}")

    def guess(self, what: str) -> None:
        self._guesses.append(what)

    def uses(self, effect: Effect) -> bool:
        """Whether the skill has the effect at all. Its scope is the caller's to keep."""
        permission = self.contract.permissions[effect]
        self.keep(*permission.at, "level")
        return permission.level != "none"

    def extension(self, name: str) -> dict[str, Any]:
        """What an import from this format put aside under `x`."""
        stored = self.data.get("x", {}).get(name)
        return stored if isinstance(stored, dict) else {}

    def finish_as_frontmatter(self, fragment: dict[str, Any]) -> Export:
        self.keep("skill", "name")  # the frontmatter that takes the fragment has it already
        if self.contract.integrity and self.contract.integrity.files:
            why = "once SKILL.md holds this, hashing it again outdates the pointer's sha256"
            self.lose(("integrity",), why)
        return self.finish(fragment)

    def finish(self, document: dict[str, Any]) -> Export:
        opened = {pointer[:end] for pointer in self._settled for end in range(len(pointer))}
        unsettled = self._unsettled(self.data, (), opened | {("x",), ("requirements",)})
        lost = dict.fromkeys(dotted(pointer, has_indices=False) for pointer in unsettled)
        return Export(document, [*self._losses, *lost], self._guesses)

    def _unsettled(self, value: Any, at: Pointer, opened: set[Pointer]) -> Iterator[Pointer]:
        """The outermost values of which nothing was carried."""
        if at in self._settled:
            return
        if at not in opened:
            yield at
            return
        for step, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from self._unsettled(member, (*at, step), opened)


def dotted(pointer: Pointer, *, has_indices: bool = True) -> str:
    """A pointer as dotted keys without indices, so that a thousand items make one line."""
    steps = (
        f".{step}" if isinstance(step, str) else f"[{step if has_indices else ''}]"
        for step in pointer
    )
    return "".join(steps).removeprefix(".")
