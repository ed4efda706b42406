"""Changes to what backs a declaration up: tests, hashes, signers and the format's own rules."""

import json
from collections import Counter
from collections.abc import Iterator

from skillpact.diff.change import Change
from skillpact.skill.contract import VERSIONS, Case, Contract
from skillpact.skill.not_run import not_run_marks
from skillpact.skill.scopes import uncovered
from skillpact.support.wording import listing, show
from skillpact.trust.signatures import trust_string


def compare_tests(old: Contract, new: Contract) -> Iterator[Change]:
    """Cases are paired first by what they do, and only the rest by their ids."""
    successors: dict[str, list[Case]] = {}
    for case in _unmatched(new, old):
        successors.setdefault(case.id, []).append(case)
    for before in _unmatched(old, new):
        subject = f"The case {show(before.id)}"
        if not successors.get(before.id):
            yield Change("widened", "test", f"{subject} is gone.", new.key_place("tests"))
            continue
        after = successors[before.id].pop(0)
        weakening = _weakening(before, after)
        message = f"{subject} {weakening or 'has changed'}."
        yield Change(
            "widened" if weakening else "changed", "test", message, new.place(*after.at, "id")
        )


def compare_rules(old: Contract, new: Contract) -> Iterator[Change]:
    if VERSIONS.index(new.version) < VERSIONS.index(old.version):
        message = f"The contract's version falls from {old.version} to {new.version}."
        yield Change("widened", "contract", message, new.place("contract_version"))
    if (old.kind, new.kind) == ("instructions", "tool"):
        yield Change(
            "widened", "contract", "It was instructions only, and is now a tool.", new.place("kind")
        )


def compare_hashes(old: Contract, new: Contract) -> Iterator[Change]:
    if not old.integrity or not old.integrity.files:
        return
    if not new.integrity or not new.integrity.files:
        yield Change(
            "widened", "hashes", "Its files are no longer hashed.", new.key_place("integrity")
        )
    elif excluded := uncovered("read", old.integrity.exclude, new.integrity.exclude):
        message = f"Its hashes now leave out {listing(map(show, excluded))}."
        yield Change("widened", "hashes", message, new.place("integrity", "exclude"))


def compare_signers(old: Contract, new: Contract) -> Iterator[Change]:
    before, after = _signers(old), _signers(new)
    for role, signer in sorted(before ^ after):
        is_gone = (role, signer) in before
        message = (
            f"It is {'no longer' if is_gone else 'now'} signed by the {role} {show(signer, 300)}."
        )
        yield Change(
            "widened" if is_gone else "changed",
            "signer",
            message,
            new.key_place("integrity", "signatures"),
        )


def compare_marks(old: Contract, new: Contract) -> Iterator[Change]:
    earlier = {mark.path for mark in not_run_marks(old)}
    for mark in not_run_marks(new):
        if mark.path and mark.path not in earlier:
            message = f"What {show(mark.path)} can do no longer has to be declared."
            yield Change("widened", "not_run", message, new.place(*mark.at))


COMPARISONS = (compare_tests, compare_rules, compare_marks, compare_hashes, compare_signers)


def _unmatched(contract: Contract, other: Contract) -> Iterator[Case]:
    """The cases that have no twin in the other contract, whatever they are called."""
    twins = Counter(_substance(other, case) for case in other.cases)
    for case in contract.cases:
        twins[substance := _substance(contract, case)] -= 1
        if twins[substance] < 0:
            yield case


def _substance(contract: Contract, case: Case) -> str:
    written = contract.document.value(case.at)
    return json.dumps(
        {k: v for k, v in written.items() if k not in ("id", "timeout_s")}, sort_keys=True
    )


def _weakening(before: Case, after: Case) -> str | None:
    if (
        set(after.skip_unless_env) - set(before.skip_unless_env)
        or after.uses_network > before.uses_network
    ):
        return "can now be skipped"
    if before.capability and before.capability != after.capability:
        return f"no longer tests {show(before.capability)}"
    return "checks less" if _checks(after) < _checks(before) else None


def _checks(case: Case) -> int:
    expect = case.expect
    single = (
        expect.stdout_contains,
        expect.stderr_contains,
        expect.validate_outputs,
        expect.json_schema,
    )
    is_fenced = expect.no_writes_outside is not None
    return sum(map(bool, single)) + is_fenced + len(expect.json_checks) + len(expect.files)


def _signers(contract: Contract) -> set[tuple[str, str]]:
    signatures = contract.integrity.signatures if contract.integrity else ()
    return {(signature.role, trust_string(signature)) for signature in signatures}
