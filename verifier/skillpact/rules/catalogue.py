"""Every finding's code, severity and meaning. The docs' page of codes is made from this."""

from typing import Literal, NamedTuple

from skillpact.skill.contract import VERSIONS
from skillpact.skill.source import CodedProblem, Problem

Severity = Literal["error", "warn"]


class Rule(NamedTuple):
    """What one code means, and how severe it is."""

    meaning: str
    fix: str
    error_from: str | None = VERSIONS[0]  # the first contract version at which it is an error
    where_depth: int | None = None  # how many steps of the pointer the finding's `where` keeps
    is_about_signing: bool = False  # hashing and signing again would fix it

    @property
    def severity(self) -> str:
        if self.error_from is None:
            return "warning"
        return "error" if self.error_from == VERSIONS[0] else f"error from {self.error_from}"


def _warning(meaning: str, fix: str, where_depth: int | None = None) -> Rule:
    return Rule(meaning, fix, None, where_depth)


def _signing(meaning: str, fix: str, error_from: str = VERSIONS[0]) -> Rule:
    return Rule(meaning, fix, error_from, 2, is_about_signing=True)


RULES = {
    "SKILL_MD_MISSING": Rule(
        "The folder has no file named exactly `SKILL.md`.", "Add the file, or rename it."
    ),
    "FRONTMATTER_MISSING": Rule(
        "`SKILL.md` is not UTF-8, or has no valid YAML frontmatter.",
        "Save it as UTF-8, and quote values that hold `: `.",
    ),
    "FM_NAME": Rule(
        "`name` is missing, or is not up to 64 lower-case letters, digits and `-`.",
        "Use the folder's name.",
    ),
    "FM_DESCRIPTION": Rule(
        "`description` is missing, blank or over 1024 characters.",
        "Say briefly what the skill does and when to use it.",
    ),
    "FM_COMPAT": Rule("`compatibility` is over 500 characters.", "Shorten it."),
    "FM_NAME_DIR": Rule(
        "`name` is not the name of the skill's folder.", "Rename one of them.", "0.7"
    ),
    "BODY_LONG": _warning(
        "The body of `SKILL.md` is over 500 lines.", "Move detail into linked files."
    ),
    "CONTRACT_MISSING": Rule(
        "The skill has no contract.", "Run `skillpact init`, or use `allow-uncontracted`."
    ),
    "CONTRACT_JSON": Rule(
        "The contract is not strict JSON.", "Remove comments, trailing commas and repeated keys."
    ),
    "CONTRACT_VERSION_UNSUPPORTED": Rule(
        "`contract_version` is not one of 0.1 to 0.8.", "Write `0.8`, in quotes."
    ),
    "SCHEMA": Rule(
        "A key is unknown or missing, or a value has the wrong form.",
        "Use the key or the form that the message offers.",
    ),
    "NAME_MISMATCH": Rule(
        "`skill.name` is not the name in `SKILL.md`.", "Use one name in both files."
    ),
    "HIGH_RISK": _warning(
        "`spend` or `send` has the level `any`.", "Name the services in a scope.", 2
    ),
    "SCOPE_EMPTY": Rule(
        "A `scoped` permission lists no scope.",
        "List its entries, or use the level `none`.",
        where_depth=2,
    ),
    "UNKNOWN_SCOPE_TOKEN": _warning(
        "A scope starts with `@` and is not a network's `@local`.", "Write out what is meant.", 2
    ),
    "UNKNOWN_VARIABLE": _warning(
        "A scope names a variable that the format does not define.",
        "Use one of the format's, such as `$INPUT`.",
        2,
    ),
    "SCOPE_TRAVERSAL": Rule(
        "A path has a `\\`, or a `.`, `..` or empty segment.",
        "Write a plain path, such as `$WORKDIR/out/**`.",
        where_depth=2,
    ),
    "SCOPE_WIDENED": Rule(
        "A capability's scope reaches past the skill's.",
        "Add it to the skill's scope, or narrow it.",
        where_depth=2,
    ),
    "UNUSED_PERMISSION": _warning(
        "No capability has an effect that the skill asks for.",
        "Use the level `none`, or list the effect.",
        2,
    ),
    "DUP_CAPABILITY": Rule("Two capabilities have one id.", "Give each its own.", where_depth=2),
    "UNDECLARED_EFFECT": Rule(
        "A capability has an effect whose level is `none`.",
        "Declare the permission, or remove the effect.",
        where_depth=2,
    ),
    "DESTRUCTIVE_NO_EFFECT": _warning(
        "A destructive capability has no effect that destroys.",
        "List `write`, `send` or `spend`.",
        2,
    ),
    "BAD_SUBSCHEMA": Rule(
        "`inputs` or `outputs` is not a JSON Schema.", "Correct it to draft 2020-12.", where_depth=2
    ),
    "UNKNOWN_REQUIREMENT": Rule(
        "`requires` names no listed binary or runtime.",
        "Add the program to `requirements`.",
        where_depth=2,
    ),
    "UNKNOWN_FEATURE_KIND": Rule(
        "No `features_check` covers a feature's kind.",
        "Add the kind to a program's `features_check`.",
        where_depth=2,
    ),
    "ENTRY_MISSING": Rule(
        "`entry.cli` names a file that is not in the skill.",
        "Add the file, or correct the path.",
        where_depth=2,
    ),
    "NO_ENTRY": _warning(
        "A tool's capability has effects, but no entry.", "Add `cli`, `mcp_tool` or `doc`.", 2
    ),
    "TEST_UNKNOWN_CAPABILITY": Rule(
        "A case names a capability that does not exist.", "Use a capability's id."
    ),
    "TEST_UNDECLARED_NETWORK": Rule(
        "A case uses the network, whose level is `none`.", "Declare its hosts.", "0.8"
    ),
    "NO_TESTS": _warning(
        "A tool has no test case.", "Add one, or make it of the kind `instructions`."
    ),
    "UNTESTED_CAPABILITY": _warning("No case names a capability.", "Add a case for it."),
    "UNCONFIRMED_DRAFT": Rule(
        "The contract still holds a draft's guesses.", "Confirm each, and remove its marker.", "0.8"
    ),
    "RUNTIME_DECL": Rule(
        "`x.runtime` is malformed or contradicts itself.",
        "Correct the value that the message names.",
    ),
    "INTEGRITY_EMPTY": _signing(
        "`integrity.files` does not list `SKILL.md`.", "Run `skillpact hash`."
    ),
    "INTEGRITY_PATH": Rule(
        "A path cannot be listed, or the skill holds a link.",
        "Use regular files at plain paths.",
        where_depth=2,
    ),
    "INTEGRITY_MISSING": _signing("A listed file is gone.", "Restore it, or hash and sign again."),
    "INTEGRITY_MISMATCH": _signing(
        "A listed file has changed.", "Restore it, or hash and sign again."
    ),
    "INTEGRITY_UNLISTED": _signing(
        "A file is not listed.", "Remove or exclude it, or hash and sign again.", "0.8"
    ),
    "DUP_SIGNATURE": _signing("One signer appears twice.", "Remove one entry."),
    "SIGNATURE_INVALID": _signing(
        "A signature does not hold.", "Restore the contract, or hash and sign again."
    ),
    "SIGSTORE_UNVERIFIED": _warning(
        "A Sigstore signature could not be checked here.",
        "Install the `sigstore` extra, or give `trust-config`.",
    ),
    "SIGNATURE_ROLE_UNSIGNED": _warning(
        "Below version 0.8 a signature does not cover its role.",
        "Raise the version, and sign again.",
    ),
    "X_INSTALLED_COPY": _warning(
        "An installer changed the skill, in a way that leaves what was signed intact.",
        "Restore lost execute bits with `chmod +x`. Nothing else is needed.",
    ),
    "X_MODEL_SIGNATURE_UNCHECKED": _warning(
        "`skill.oms.sig` was not checked.", "Name its root or its signer with `trusted-key`."
    ),
    "X_MODEL_SIGNATURE_BROKEN": _warning(
        "`skill.oms.sig` does not hold, or lists other files. If you trust its signer, that fails.",
        "Install the skill again. Only its maintainer signs it again.",
    ),
    "X_UNREADABLE": Rule(
        "A file of the skill cannot be read, or the skill is past a size limit.",
        "Make it readable, or move data out.",
    ),
    "X_PACKAGE_INCOMPLETE": _warning(
        "Tests failed, and a package's install script was not run, or an optional one is missing.",
        "Choose another package, or install it before the check.",
    ),
    "X_WITHHELD": _warning(
        "Tests failed, and were not shown a file that git ignores or that may hold secrets.",
        "Use `pass-env`, or add the file to git if it belongs to the skill.",
    ),
    "X_BOM": _warning(
        "A file starts with a byte-order mark, which some tools refuse.", "Save it without one."
    ),
    "X_FM_CUT": _warning(
        "A ` #` turns the rest of the description into a comment.", "Quote the description."
    ),
    "X_FM_FORM": _warning(
        "A frontmatter value has a form that some harnesses misread.", "Write it as one string."
    ),
    "X_FM_REPEATED_KEY": _warning("A frontmatter key appears twice.", "Keep one."),
    "X_FM_RUNNING": _warning(
        "A frontmatter key about running the skill has a wrong value, so `run` refuses its tools.",
        "Use the form that the message offers.",
    ),
    "X_MANIFEST": Rule(
        "`skill-runtime.json` is one that a runtime would not load.",
        "Correct the value that the message names.",
    ),
    "X_DISAGREEMENT": _warning(
        "`SKILL.md`, the contract and `skill-runtime.json` say different things.",
        "Declare the same in each.",
    ),
    "X_LINK_BROKEN": _warning(
        "`SKILL.md` links to a file that is missing or in another case.",
        "Add the file, or correct the link.",
    ),
    "X_LINK_DANGLING": _warning(
        "A symbolic link leads nowhere, or out of the repository.",
        "Point it at a file of the repository.",
    ),
    "X_FILE_MISSING": _warning(
        "`SKILL.md` names a file of the skill in backticks, and it is missing.",
        "Add the file, or correct the path.",
    ),
    "X_ARGUMENT_PLACEHOLDER": _warning(
        "A code block of `SKILL.md` has `$0`, `$1` or `$2`, which Claude Code replaces.",
        "Write `${1}` in shell or `$(1)` in awk, or move it to a script.",
    ),
    "X_FENCE_NESTED": _warning(
        "A code block of `SKILL.md` holds another fence, and so ends early.",
        "Make the outer fence longer.",
    ),
    "X_TOOL_UNKNOWN": _warning(
        "`allowed-tools` has a capitalised name that is no tool of Claude Code.",
        "Correct it, or remove it.",
    ),
    "X_SCRIPT_SYNTAX": _warning(
        "A Python script has a syntax error, or any script a merge conflict.", "Correct the line."
    ),
    "X_HOME_PATH": _warning(
        "`SKILL.md` or a script has a path in one person's home folder.",
        "Start it at the skill's folder, or at `~`.",
    ),
    "X_PLUGIN_JSON": _warning(
        "`marketplace.json` or `plugin.json` is not strict JSON, so its paths are not checked.",
        "Remove comments, trailing commas and repeated keys.",
    ),
    "X_PLUGIN_PATH": _warning(
        "A path in `marketplace.json` or `plugin.json` does not exist.",
        "Correct it, or remove the entry.",
    ),
    "X_SKILL_UNLISTED": _warning(
        "A skill lies among published ones, and no plugin loads it.", "List it, or its plugin."
    ),
    "X_SKILL_HIDDEN": _warning(
        "A plugin's `skills/SKILL.md` keeps Claude Code from the skills beside it.",
        "Move it into a folder of its own.",
    ),
    "X_EXPECT_INEFFECTIVE": _warning(
        "An expectation is misspelt, or can never be checked.", "Correct its key or its schema."
    ),
    "X_DUPLICATE_NAME": _warning(
        "Two skills of one run have the same name.", "Rename or exclude one."
    ),
    "X_VERSION_NOT_RAISED": _warning(
        "A change widens a skill, and its major version stays.", "Raise it."
    ),
    "X_REQUIREMENT_UNCHECKED": _warning(
        "A requirement is of a kind that is not checked.", "Require the program that it provides."
    ),
    "X_UNDECLARED_EFFECT": _warning(
        "A case did something undeclared, under `--audit warn`.", "Declare it, or stop doing it."
    ),
    "X_AUDIT_MISSING": _warning(
        "The tests ran, but this machine cannot trace them.", "Run `skillpact doctor`."
    ),
    "X_PROXY_IGNORED": _warning(
        "A network case tried a declared host without the proxy.",
        "Use a client that honours `HTTPS_PROXY`.",
    ),
    "X_HOME_ACCESS": _warning(
        "A case wrote under the home folder, or read settings there.", "Declare the path."
    ),
    "X_ENTRY_NOT_EXERCISED": _warning(
        "A passing case never touched its capability's entry.", "Run the entry in the case."
    ),
    "X_FOUND_UNDECLARED": Rule(
        "A file can certainly do something that the contract does not declare. It bars L2.",
        "Remove it, or declare it with `skillpact check --fix --widen`.",
    ),
    "X_FOUND_UNLISTED": _warning(
        "The instructions, a grant or a package go beyond the contract.",
        "Declare what the skill needs.",
    ),
    "X_NOT_RUN": Rule(
        "A mark in `x.skillpact.not_run` is malformed, or covers a file that is run. It bars L2.",
        "Correct the mark, or remove it.",
    ),
    "X_SCOPE_WIDE": _warning(
        "A permission is far wider than anything that the tests used.", "Narrow it."
    ),
}

# Not findings, but results all the same to a report that wants a rule for each, as SARIF does.
OUTCOMES = {
    "CASE_FAILED": Rule(
        "A case did not end as expected, or did something undeclared.",
        "Correct the skill, or declare what it does.",
    ),
    "REQUIREMENT_UNMET": Rule(
        "Something that the contract requires is missing.", "Install it before the check."
    ),
    "TESTS_NOT_RUN": Rule(
        "Setup failed, or the machine has no sandbox.",
        "Correct `tests.setup`, or run `skillpact doctor`.",
    ),
    "PERMISSION_WIDENED": _warning(
        "The skill may do more than at the base of this change.",
        "Review it, and raise the major version.",
    ),
    "POLICY_DENIED": Rule(
        "The policy denies the skill.", "Narrow the skill, or change the policy."
    ),
    "POLICY_MISTAKE": Rule(
        "The policy does not say what was meant.", "Correct it as the message says."
    ),
    "BELOW_THE_BAR": Rule(
        "The skill does not reach the required level.",
        "Do what the message says that the next level needs.",
    ),
}

# Each opens the text of a case's failure.
CASE_FAILURES = {
    "PROGRESS_EVENT": Rule(
        "A progress event is malformed, has an unknown step, or goes backwards.",
        "Print `step`, `percent` and `eta_s` as `x.runtime.progress` declares them.",
    ),
    "PROGRESS_MISSING": Rule(
        "A case tagged `progress` printed no progress event.",
        "Give its command the progress flag, or remove the tag.",
    ),
    "ERROR_UNCLASSIFIED": Rule(
        "The JSON on stdout has an error code with no class.",
        "Add the code to `x.runtime.errors.classes`.",
    ),
    "IDEMPOTENCY_DIFFERS": Rule(
        "A second run of a `bit_exact` capability wrote other bytes.",
        "Leave times and random values out, or declare `content_equivalent`.",
    ),
}


class Finding(NamedTuple):
    """A problem with its code and severity."""

    severity: Severity
    code: str
    problem: Problem
    where: str

    @property
    def is_error(self) -> bool:
        return self.severity == "error"


def as_finding(coded: CodedProblem, version: str = VERSIONS[-1]) -> Finding:
    """Gives a problem the severity that its code has in a contract of this version."""
    rule, place = RULES[coded.code], coded.problem.place
    error_from = coded.error_from or rule.error_from
    is_error = error_from is not None and VERSIONS.index(version) >= VERSIONS.index(error_from)
    where = place.pointer or ("SKILL.md" if place.file.lower().endswith("skill.md") else "")
    if rule.where_depth:
        where = "/".join(where.split("/")[: rule.where_depth + 1])
    return Finding("error" if is_error else "warn", coded.code, coded.problem, where)
