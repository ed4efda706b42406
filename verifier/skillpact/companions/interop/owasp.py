"""The OWASP Agentic Skills Top 10, held against the evidence of one check."""

from collections.abc import Callable
from typing import NamedTuple

from skillpact.companions.interop.export import Exporter
from skillpact.companions.interop.formats import FORMATS
from skillpact.companions.interop.owasp_found import FoundFacts
from skillpact.gate.evidence import Evidence
from skillpact.gate.files_check import FilesCheck
from skillpact.gate.levels import level_of
from skillpact.gate.results import Level
from skillpact.report.found import programs_sentence
from skillpact.report.outline import test_counts
from skillpact.skill.contract import Contract
from skillpact.skill.scopes import EFFECTS, Effect
from skillpact.support.errors import Refusal
from skillpact.support.wording import count, listing, show
from skillpact.testing.results import TestRun
from skillpact.testing.usage import is_wide


class Item(NamedTuple):
    """One of the ten risks, with the evidence and what is missing."""

    id: str
    name: str
    status: str  # "addressed" or "partial"
    evidence: str
    gap: str  # what no contract can settle
    fix: str  # what would make it addressed; empty if it is, or if nothing would


class _Answer(NamedTuple):
    evidence: str
    is_addressed: bool = False
    fix: str = ""


class _Facts:
    def __init__(self, evidence: Evidence, contract: Contract, trusted: frozenset[str]) -> None:
        self.skill, self.validation, self.tests = evidence[:3]
        self.contract, self.trusted = contract, trusted
        self.found, self.programs = FoundFacts(evidence, contract), evidence.files.programs
        # Whether a trusted author vouches for every file is L3's question, less those of L2.
        signed_only = evidence._replace(is_tested_elsewhere=True, files=FilesCheck())
        self.signing = level_of(signed_only, trusted)
        self.rows = self.tests.effects if self.tests and self.tests.is_traced else ()
        self.undeclared = [
            f"{row.effect} {show(target)}" for row in self.rows for target in row.undeclared
        ]

    def if_signed(self, evidence: str) -> _Answer:
        if self.signing.level is Level.L3:
            return _Answer(f"{evidence} A trusted author's signature covers it all.", True)
        why = f"No trusted author vouches for it: {self.signing.obstacle}."
        return _Answer(f"{evidence} {why}", fix=self.signing.fix)

    @property
    def hashes(self) -> str:
        if not self.contract.integrity or not self.contract.integrity.files:
            return "no file is hashed"
        findings = self.validation.findings
        faults = [each for each in findings if each.code.startswith(("INTEGRITY_", "X_UNREADABLE"))]
        hashed = f"the contract hashes {count(len(self.contract.integrity.files), 'file')}"
        if faults:
            return f"{hashed}, but the list does not hold. {faults[0].problem.message.rstrip('.')}"
        if not self.contract.is_sound("integrity"):
            return f"{hashed}, but that list breaks the schema"
        return f"{hashed}, all unchanged, and no file that needs a hash lacks one"


def assess(evidence: Evidence, contract: Contract, trusted: frozenset[str]) -> list[Item]:
    facts, items = _Facts(evidence, contract, trusted), []
    from_the_files = _from_the_files(facts)
    for number, (name, examine, gap) in enumerate(_RISKS, 1):
        answer = examine(facts)
        status = "addressed" if answer.is_addressed else "partial"
        text = " ".join(filter(None, (answer.evidence, *from_the_files.get(name, ()))))
        text = text[0].upper() + text[1:]
        items.append(Item(f"AST{number:02}", name, status, text, gap, answer.fix))
    return items


def _from_the_files(facts: _Facts) -> dict[str, tuple[str, ...]]:
    """By risk, what reading the files adds to the evidence."""
    found = facts.found
    return {
        "Malicious Skills": (found.comparison, found.hooks, found.secrets, found.unsettled),
        "Supply Chain Compromise": (found.packages,),
        "Over-Privileged Skills": (found.unsettled,),
        "Untrusted External Instructions": (found.hosts,),
        "Update Drift": (found.unpinned,),
        "Poor Scanning": (programs_sentence(facts.programs) if facts.rows else "",),
    }


def _malice(facts: _Facts) -> _Answer:
    capabilities = count(len(facts.contract.capabilities), "capability", "capabilities")
    declared = f"It declares {capabilities} and {count(len(facts.contract.cases), 'test case')}."
    if facts.undeclared:
        return _Answer(f"{declared} The audit saw more: {listing(facts.undeclared)}.")
    if not facts.tests or not facts.rows or not (facts.tests.passed or facts.tests.failed):
        return _Answer(f"{declared} No audit compared that with what it does.")
    if facts.tests.audit_fault:
        return _Answer(f"{declared} The audit is incomplete: {facts.tests.audit_fault}")
    return _Answer(f"{declared} The audit saw no undeclared effect.")


def _supply_chain(facts: _Facts) -> _Answer:
    validity = {True: "valid", False: "invalid", None: "unchecked"}
    signatures = [
        f"{validity[each.is_valid]} from {'a ' if each.signer in facts.trusted else 'an un'}"
        f"trusted {each.signature.role}"
        for each in facts.validation.signatures
    ]
    wanted = facts.contract.requirements
    outside = count(len(wanted.programs) + len(wanted.packages) + len(wanted.skills), "requirement")
    return _Answer(
        f"{facts.hashes}. Signatures: {listing(signatures) or 'none'}. "
        f"It declares {outside} from outside."
    )


def _privilege(facts: _Facts) -> _Answer:
    contract, validation = facts.contract, facts.validation
    if not validation.allows_tests:
        why = f"With {count(len(validation.errors), 'error')}, its permissions are in doubt."
        return _Answer(why, fix="Correct what `skillpact validate` names.")
    if wide := [effect for effect in EFFECTS if _is_wide(contract, effect)]:
        why = f"Its permission for {listing(wide)} covers nearly everything."
        return _Answer(why, fix="Scope it to what the skill needs.")
    for finding in validation.findings:
        if finding.code in ("UNUSED_PERMISSION", "UNCONFIRMED_DRAFT"):
            return _Answer(finding.problem.message, fix=finding.problem.fix)
    if facts.undeclared:
        why = f"It does more than it declares: {listing(facts.undeclared)}."
        return _Answer(why, fix="Correct the skill, or declare what it does.")
    if more := facts.found.excess or facts.found.grants:
        return _Answer(more, fix="Remove that, or declare it. `skillpact inspect` shows each line.")
    scoped = [effect for effect in EFFECTS if contract.permissions[effect].level == "scoped"]
    evidence = f"It asks only for scoped {listing(scoped)}." if scoped else "It asks for nothing."
    if idle := [f"{row.effect} {show(e)}" for row in facts.rows for e in row.unexercised]:
        evidence += f" No test used {listing(idle)}."
    return _Answer(evidence, True)


def _is_wide(contract: Contract, effect: Effect) -> bool:
    """`any`, or a scope such as `/**` that comes to the same."""
    reach = contract.reach(effect)
    return reach.is_unlimited or any(is_wide(effect, entry) for entry in reach.entries)


def _metadata(facts: _Facts) -> _Answer:
    if facts.validation.allows_tests:
        return facts.if_signed("The frontmatter is valid, and the contract is valid, strict JSON.")
    codes = dict.fromkeys(error.code for error in facts.validation.errors)
    return facts.if_signed(f"Validation finds {listing(codes)}.")


def _external_instructions(facts: _Facts) -> _Answer:
    reach = facts.contract.reach("network")
    if not facts.contract.is_sound("permissions", "network"):
        return _Answer("Its network permission breaks the schema.")
    hosts = "any host" if reach.is_unlimited else listing(map(show, reach.entries)) or "no host"
    others = [host for row in facts.rows if row.effect == "network" for host in row.undeclared]
    tried = f" Its tests also asked for {listing(map(show, others))}." if others else ""
    return _Answer(f"It declares that it reaches {hosts}.{tried}")


def _isolation(facts: _Facts) -> _Answer:
    tests = facts.tests or TestRun()
    if not (ran := [*tests.passed, *tests.failed]):
        return _Answer("None of its code was run.")
    if not tests.is_confined:
        return _Answer(f"{count(len(ran), 'case')} ran without the sandbox.")
    offline = sum(not case.uses_network for case in ran)
    return _Answer(f"{count(len(ran), 'case')} ran in the sandbox, {offline:,} with no network.")


def _drift(facts: _Facts) -> _Answer:
    version = facts.contract.skill_version
    return facts.if_signed(
        f"At {f'version {version}' if version else 'no version'}, {facts.hashes}."
    )


def _scanning(facts: _Facts) -> _Answer:
    contract, tests = facts.contract, facts.tests
    if not contract.cases:
        return _Answer("It declares no test.")
    declared = count(len(contract.cases), "test case")
    if not tests or tests.error:
        reason = f" {tests.error.message}" if tests and tests.error else ""
        return _Answer(f"{declared}, not run.{reason}")
    tested = {case.capability for case in tests.passed}
    untested = [show(each.id) for each in contract.capabilities if each.id not in tested]
    rest = f" No passing case names {listing(untested)}." if untested else ""
    return _Answer(f"{declared}: {test_counts(tests)}.{rest}")


def _governance(facts: _Facts) -> _Answer:
    roles = [
        each.signature.role
        for each in facts.validation.signatures
        if each.is_valid and each.signer in facts.trusted and each.signature.role != "author"
    ]
    vouching = f"A trusted {listing(dict.fromkeys(roles))} signed it."
    if not roles or facts.validation.errors:
        vouching = "No trusted reviewer or scanner vouches for it."
    return _Answer(f"{vouching} `skillpact policy-check` can hold it against a team's policy.")


def _reuse(facts: _Facts) -> _Answer:
    try:
        losses = {
            each.title: len(each.export(Exporter(facts.skill, facts.contract)).lossy)
            for each in FORMATS.values()
        }
    except Refusal:
        return _Answer("The contract has errors that keep it from being converted.")
    targets = (f"{title} with {count(lost, 'loss', 'losses')}" for title, lost in losses.items())
    return _Answer(f"It converts to {listing(targets)}.")


_RISKS: tuple[tuple[str, Callable[[_Facts], _Answer], str], ...] = (
    ("Malicious Skills", _malice, "A declaration and its tests cannot rule out malice."),
    (
        "Supply Chain Compromise",
        _supply_chain,
        "No hash covers what comes from outside, and a signature does not make code safe.",
    ),
    ("Over-Privileged Skills", _privilege, "Whatever runs the skill has to enforce the scopes."),
    ("Insecure Metadata", _metadata, "Only the commands of SKILL.md are read, not its prose."),
    (
        "Untrusted External Instructions",
        _external_instructions,
        "Nothing judges what a host returns.",
    ),
    (
        "Weak Isolation",
        _isolation,
        "Real calls are confined only under `skillpact run` or `mcp`, or by the harness.",
    ),
    ("Update Drift", _drift, "The check holds for these bytes only, so repeat it before each use."),
    ("Poor Scanning", _scanning, "The author chose the tests, and they show only what they run."),
    ("No Governance", _governance, "Approval, an inventory and audit logs are a team's work."),
    ("Cross-Platform Reuse", _reuse, "Each harness and each format loses some of the limits."),
)
