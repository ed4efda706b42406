"""`skillpact compose`: the command to find skills that are dangerous together."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from skillpact.arguments.common import add_format, add_list, readable_contract, roots_of
from skillpact.arguments.policy_options import add_skills, named_skills
from skillpact.policy.composition import SkillInSet, find_paths
from skillpact.policy.decision import is_trusted
from skillpact.policy.entries import MAX_CHARACTERS, is_too_large
from skillpact.report.composition import path_json, path_text, union_json
from skillpact.report.console import Console
from skillpact.report.terminal import Terminal
from skillpact.rules.validation import validate_readable
from skillpact.skill.loader import Skill
from skillpact.support.errors import Refusal
from skillpact.support.wording import count, listing
from skillpact.trust.roots import Roots
from skillpact.trust.signatures import trusted_signers


def add_arguments(parser: ArgumentParser) -> None:
    add_skills(parser)
    add_list(parser, "--trusted-key", "KEY", "authors whose signed skills count as trusted")
    add_format(parser)


def run(arguments: Namespace, console: Console) -> int:
    keys, roots = trusted_signers(arguments.trusted_key), roots_of(arguments)
    members = [_member(*each, keys, roots) for each in named_skills(arguments).items()]
    paths, union = find_paths(members), union_json(members)

    def text(terminal: Terminal) -> Iterator[str]:
        for path in paths:
            yield from path_text(path, path.hazard.severity, terminal)
        yield from terminal.table(
            [
                [
                    (effect, "strong"),
                    ("anything" if each["level"] == "any" else listing(each["scope"], limit=4), ""),
                    (f"by {listing(each['from'], limit=3)}", "faint"),
                ]
                for effect, each in union.items()
            ]
        )
        yield from [""] * bool(union)
        found = count(len(paths), "dangerous path") if paths else "no dangerous path"
        yield terminal.verdict(not paths, f"{found} in {count(len(members), 'skill')}")

    data = {
        "ok": not paths,
        "skills": [member.name for member in members],
        "union": union,
        "paths": [path_json(path) for path in paths],
    }
    return console.result(data, text)


def _member(name: str, skill: Skill, keys: frozenset[str], roots: Roots) -> SkillInSet:
    """A contract that is not valid may declare less than the skill does."""
    contract, validation = readable_contract(skill), validate_readable(skill, roots)
    if not validation.allows_tests:
        raise Refusal(f"{name} is not valid. {validation.errors[0].problem.located}")
    if is_too_large(contract):
        raise Refusal(
            f"The scopes of {name} hold over {MAX_CHARACTERS:,} characters. Shorten them."
        )
    return SkillInSet(name, contract, is_trusted(contract, validation, keys))
