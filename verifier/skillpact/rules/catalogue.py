"""Every finding's code, severity and meaning. The docs' page of codes is made from this."""

from typing import Literal, NamedTuple

from skillpact.skill.contract import VERSIONS
from skillpact.skill.source import Problem

Severity = Literal["error", "warn"]


class Rule(NamedTuple):
    meaning: str
    error_from: str | None = VERSIONS[0]  # the first contract version at which it is an error
    where_depth: int | None = None  # how many steps of the pointer the finding's `where` keeps
    is_about_sealing: bool = False  # hashing and signing again would cure it


def _warning(meaning: str, where_depth: int | None = None) -> Rule:
    return Rule(meaning, None, where_depth)


def _sealing(meaning: str, error_from: str = VERSIONS[0]) -> Rule:
    return Rule(meaning, error_from, 2, is_about_sealing=True)


RULES = {
    "SKILL_MD_MISSING": Rule("The folder has no file named exactly `SKILL.md`."),
    "FRONTMATTER_MISSING": Rule("`SKILL.md` is not UTF-8, or has no valid YAML frontmatter."),
    "FM_NAME": Rule("`name` is missing, or is not up to 64 lower-case letters, digits and `-`."),
    "FM_DESCRIPTION": Rule("`description` is missing, blank or over 1024 characters."),
    "FM_COMPAT": Rule("`compatibility` is over 500 characters."),
    "FM_NAME_DIR": Rule("`name` is not the name of the skill's folder.", "0.7"),
    "BODY_LONG": _warning("The body of `SKILL.md` is over 500 lines."),
    "CONTRACT_MISSING": Rule("The skill has no contract."),
    "CONTRACT_JSON": Rule("The contract is not strict JSON."),
    "CONTRACT_VERSION_UNSUPPORTED": Rule("`contract_version` is not one of 0.1 to 0.8."),
    "SCHEMA": Rule("A key is unknown or missing, or a value has the wrong form."),
    "NAME_MISMATCH": Rule("`skill.name` is not the name in `SKILL.md`."),
    "HIGH_RISK": _warning("`spend` or `send` has the level `any`.", 2),
    "SCOPE_EMPTY": Rule("A `scoped` permission lists no scope.", where_depth=2),
    "UNKNOWN_SCOPE_TOKEN": _warning("A scope starts with `@` and is not a network's `@local`.", 2),
    "UNKNOWN_VARIABLE": _warning("A scope names a variable that the format does not define.", 2),
    "SCOPE_TRAVERSAL": Rule("A path has a `\\`, or a `.`, `..` or empty segment.", where_depth=2),
    "SCOPE_WIDENED": Rule("A capability's scope reaches past the skill's.", where_depth=2),
    "UNUSED_PERMISSION": _warning("No capability has an effect that the skill asks for.", 2),
    "DUP_CAPABILITY": Rule("Two capabilities have one id.", where_depth=2),
    "UNDECLARED_EFFECT": Rule("A capability has an effect whose level is `none`.", where_depth=2),
    "DESTRUCTIVE_NO_EFFECT": _warning("A destructive capability has no effect that destroys.", 2),
    "BAD_SUBSCHEMA": Rule("`inputs` or `outputs` is not a JSON Schema.", where_depth=2),
    "UNKNOWN_REQUIREMENT": Rule("`requires` names no listed binary or runtime.", where_depth=2),
    "UNKNOWN_FEATURE_KIND": Rule("No `features_check` covers a feature's kind.", where_depth=2),
    "ENTRY_MISSING": Rule("`entry.cli` names a file that is not in the skill.", where_depth=2),
    "NO_ENTRY": _warning("A tool's capability has effects, but no entry.", 2),
    "TEST_UNKNOWN_CAPABILITY": Rule("A case names a capability that does not exist."),
    "TEST_UNDECLARED_NETWORK": Rule("A case uses the network, whose level is `none`.", "0.8"),
    "NO_TESTS": _warning("A tool has no test case."),
    "UNTESTED_CAPABILITY": _warning("No case names a capability."),
    "UNCONFIRMED_DRAFT": Rule("The contract still holds a draft's guesses.", "0.8"),
    "RUNTIME_DECL": Rule("`x.runtime` is malformed or contradicts itself."),
    "INTEGRITY_EMPTY": _sealing("`integrity.files` does not list `SKILL.md`."),
    "INTEGRITY_PATH": Rule("A path cannot be listed, or the skill holds a link.", where_depth=2),
    "INTEGRITY_MISSING": _sealing("A listed file is gone."),
    "INTEGRITY_MISMATCH": _sealing("A listed file has changed."),
    "INTEGRITY_UNLISTED": _sealing("A file is not listed.", "0.8"),
    "DUP_SIGNATURE": _sealing("One signer appears twice."),
    "SIGNATURE_INVALID": _sealing("A signature does not hold."),
    "SIGSTORE_UNVERIFIED": _warning("A Sigstore signature could not be checked here."),
    "SIGNATURE_ROLE_UNSIGNED": _warning("Below version 0.8 a signature does not cover its role."),
    "X_UNREADABLE": Rule("A file of the skill cannot be read, or the skill is past a size limit."),
    "X_BOM": _warning("A file starts with a byte-order mark, which some tools refuse."),
    "X_FM_CUT": _warning("A ` #` turns the rest of the description into a comment."),
    "X_FM_FORM": _warning("A frontmatter value has a form that some harnesses misread."),
    "X_FM_REPEATED_KEY": _warning("A frontmatter key appears twice."),
    "X_LINK_BROKEN": _warning("`SKILL.md` links to a file that is missing or in another case."),
    "X_EXPECT_INEFFECTIVE": _warning("An expectation is misspelt, or can never be checked."),
    "X_DUPLICATE_NAME": _warning("Two skills of one run have the same name."),
    "X_VERSION_NOT_RAISED": _warning("A change widens a skill, and its major version stays."),
    "X_REQUIREMENT_UNCHECKED": _warning("A requirement is of a kind that is not checked."),
    "X_UNDECLARED_EFFECT": _warning("A case did something undeclared, under `--audit warn`."),
    "X_AUDIT_MISSING": _warning("The tests ran, but this machine cannot trace them."),
    "X_PROXY_IGNORED": _warning("A network case tried a declared host without the proxy."),
    "X_HOME_ACCESS": _warning("A case wrote under the home folder, or read settings there."),
    "X_ENTRY_NOT_EXERCISED": _warning("A passing case never touched its capability's entry."),
    "X_SCOPE_WIDE": _warning("A permission is far wider than anything that the tests used."),
}


class Finding(NamedTuple):
    severity: Severity
    code: str
    problem: Problem
    where: str

    @property
    def is_error(self) -> bool:
        return self.severity == "error"


class Flaw(NamedTuple):
    """What a check yields. It becomes a finding once the contract's version is known."""

    code: str
    problem: Problem
    error_from: str | None = None  # for a trigger that is milder than its code

    def at_version(self, version: str) -> Finding:
        rule, place = RULES[self.code], self.problem.place
        error_from = self.error_from or rule.error_from
        is_error = error_from is not None and VERSIONS.index(version) >= VERSIONS.index(error_from)
        where = place.pointer or ("SKILL.md" if place.file.lower().endswith("skill.md") else "")
        if rule.where_depth:
            where = "/".join(where.split("/")[: rule.where_depth + 1])
        return Finding("error" if is_error else "warn", self.code, self.problem, where)


def warning(code: str, problem: Problem) -> Finding:
    """For a code that is a warning at every version."""
    return Flaw(code, problem).at_version(VERSIONS[-1])
