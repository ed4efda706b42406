"""`skillpact check`: the command to find skills, validate and test them, and give one verdict."""

import os
import re
from argparse import ArgumentParser, Namespace

from skillpact.arguments.common import (
    add_contract,
    add_repeatable,
    add_report_format,
    add_trust,
    add_trust_config,
    roots_of,
)
from skillpact.arguments.running import add_run_options, run_options
from skillpact.gate.check import check
from skillpact.gate.request import BaseRevision, Request, Threshold
from skillpact.gate.results import MAX_SHARDS, Level, Shard
from skillpact.report.console import Console
from skillpact.report.delivery import deliver
from skillpact.rules.ignored import read_ignored
from skillpact.skill import skill_md
from skillpact.support.errors import UsageError
from skillpact.support.wording import show
from skillpact.trust.signatures import trusted_signers


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "paths",
        nargs="*",
        metavar="PATH",
        help="folders, globs or archives of skills (default: .)",
    )
    add_levels(parser, "L1, and every test that is not skipped passes")
    add_trust(parser)
    add(
        "--require-signature",
        action="store_true",
        help="fail a skill that no trusted author has signed, at any level",
    )
    add_trust_config(parser)
    add_contract(parser)
    add("--no-tests", action="store_true", help="validate only; the level stops at L1")
    add_repeatable(parser, "--exclude", "GLOB", "leave out the skills below this")
    add("--allow-uncontracted", action="store_true", help="admit skills that have no contract")
    add(
        "--changed-since",
        metavar="REF",
        help="only skills that changed, and those that require them",
    )
    add("--base", metavar="REF", help="show what each skill may do that it could not at REF")
    add(
        "--fail-on-widen",
        action="store_true",
        help="fail a skill that may do more than at the base",
    )
    add_repeatable(parser, "--ignore", "CODE[:GLOB]", "leave out this warning")
    add_policy(parser)
    add("--shard", metavar="I/N", help="only the I-th of N parts of the skills")
    add("--fix", action="store_true", help="show and apply the safe repairs first")
    add(
        "--widen",
        action="store_true",
        help="with --fix: declare what its tests and its files do",
    )
    add_report_format(parser)
    add_run_options(parser)


def add_policy(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--policy", metavar="FILE", help="fail what this policy denies, and trust its keys"
    )


def run(arguments: Namespace, console: Console) -> int:
    lists = (arguments.pass_env, arguments.skills_path, arguments.trusted_key)
    for word in (word for words in lists for word in words[1:] if not arguments.paths):
        if os.path.isfile(os.path.join(word, skill_md.FILE_NAME)):
            raise UsageError(f"The flag before {show(word)} takes a list. Put the paths first.")
    request = request_of(arguments)
    if arguments.fix:
        from skillpact.companions.authoring.commands.fix import fix_and_check

        return fix_and_check(request, console, may_widen=arguments.widen)
    if arguments.widen:
        raise UsageError("`--widen` answers a question of `--fix`. Give both.")
    return run_request(request, console)


def run_request(request: Request, console: Console) -> int:
    with console.progress() as progress:
        report = check(request, progress)
    return deliver(report, console)


def request_of(arguments: Namespace) -> Request:
    levels = levels_of(arguments.min_level, arguments.instructions_min_level)
    min_level = levels.min_level
    if arguments.no_tests and min_level in (Level.L2, Level.L3):
        raise UsageError(f"{min_level.name} needs the tests. Run them, or lower `min-level` to L1.")
    trusted = trusted_signers(arguments.trusted_key)
    if arguments.require_signature and not trusted and arguments.policy is None:
        raise UsageError("`require-signature` has to know whose. Give `trusted-key`.")
    revision = arguments.changed_since or arguments.base
    if arguments.base not in (None, revision):
        raise UsageError("`--changed-since` names the base too. Leave out `--base`.")
    if arguments.fail_on_widen and not revision:
        raise UsageError("`--fail-on-widen` needs a revision to compare with. Give `--base REF`.")
    base = BaseRevision(revision, from_fork_point=True) if revision else None
    return Request(
        paths=tuple(arguments.paths) or (".",),
        exclude=tuple(arguments.exclude),
        contract=arguments.contract,
        threshold=levels._replace(
            ignored=read_ignored(arguments.ignore),
            trusted=trusted,
            allows_uncontracted=arguments.allow_uncontracted,
            fails_on_widening=arguments.fail_on_widen,
            roots=roots_of(arguments),
            requires_signature=arguments.require_signature,
            audit=arguments.audit or "fail",
        ),
        tests=None if arguments.no_tests else run_options(arguments),
        base=base,
        changed_only=bool(arguments.changed_since),
        shard=_shard(arguments.shard) if arguments.shard else None,
        policy=arguments.policy,
        approved=base,
    )


def _shard(text: str) -> Shard:
    numbers = re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", text)
    if not numbers or not 1 <= int(numbers[1]) <= int(numbers[2]) <= MAX_SHARDS:
        raise UsageError(
            f"`shard` is {show(text)}. Use I/N, from 1/N to N/N, with N up to {MAX_SHARDS}."
        )
    return Shard(int(numbers[1]), int(numbers[2]))


def add_levels(parser: ArgumentParser, default: str) -> None:
    add = parser.add_argument
    add("--min-level", metavar="L1|L2|L3", help=f"default: {default}")
    add("--instructions-min-level", metavar="L1|L2|L3", help="the same, for skills with no code")


def levels_of(min_level: str | None, for_instructions: str | None) -> Threshold:
    return Threshold(
        Level.named(min_level) if min_level else None,
        instructions_min_level=Level.named(for_instructions, "instructions-min-level")
        if for_instructions
        else None,
    )
