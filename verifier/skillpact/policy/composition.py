"""What skills can do together: each holds a role, and the roles add up to a dangerous path."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from skillpact.policy.decision import SkillDecision, Verdict, strictest_of
from skillpact.policy.entries import Declared, action, is_too_large, permitted
from skillpact.policy.model import Policy
from skillpact.policy.secrets import reaches_secrets
from skillpact.skill.contract import Contract
from skillpact.skill.scopes import LOCAL
from skillpact.support.wording import listing

_TEMPORARY = ("$WORKDIR", "$OUTPUT", "$TMPDIR")


class SkillInSet(NamedTuple):
    """One skill of a set."""

    name: str  # unique in its set
    contract: Contract | None
    is_trusted: bool


class Hazard(NamedTuple):
    """A combination of roles that is dangerous."""

    severity: str
    roles: tuple[str, str]
    message: str
    fix: str


HAZARDS = {
    "exfiltration": Hazard(
        "high",
        ("secret_read", "egress"),
        "Secrets can be read, and sent off the machine.",
        "Narrow the read scope, or install these skills for different agents.",
    ),
    "persistence": Hazard(
        "medium",
        ("durable_write", "exec"),
        "Files that outlast the task can be written, and programs run.",
        "Keep writes within $WORKDIR, $OUTPUT or $TMPDIR.",
    ),
    "spend_untrusted": Hazard(
        "high",
        ("spend", "untrusted"),
        "Money can be spent by an agent that also follows a skill which nobody trusted has signed.",
        "Trust the authors of all the skills, or install the one that spends by itself.",
    ),
}
_ROLES: Mapping[str, Callable[[Declared], bool]] = {
    "secret_read": lambda each: each.effect == "read" and reaches_secrets(each.entry),
    "egress": lambda each: (
        each.effect == "send" or (each.effect == "network" and each.entry != LOCAL)
    ),
    "durable_write": lambda each: (
        each.effect == "write" and each.entry.partition("/")[0] not in _TEMPORARY
    ),
    "exec": lambda each: each.effect == "exec",
    "spend": lambda each: each.effect == "spend",
}

Holders = Mapping[str, tuple[Declared, ...]]  # by name, with the entries that give the role


class DangerousPath(NamedTuple):
    """A hazard that a set has, and where each of its roles comes from."""

    id: str
    sources: Mapping[str, Holders]  # by role

    @property
    def hazard(self) -> Hazard:
        return HAZARDS[self.id]

    @property
    def is_cross_skill(self) -> bool:
        first, second = self.sources.values()
        return self.id == "spend_untrusted" or first.keys().isdisjoint(second)


class SetDecision(NamedTuple):
    """The decisions on a set of skills, alone and together."""

    skills: Mapping[str, SkillDecision]  # each by itself
    members: Sequence[SkillInSet]
    paths: tuple[DangerousPath, ...]
    policy: Policy

    def causes(self, *names: str) -> tuple[Verdict, Verdict]:
        """Of the decision and its worst case: on these skills in this company, or else on all."""
        names = names or tuple(self.skills)
        skills = [self.skills[name] for name in names]
        shared = [each for name in names for each in verdicts_on(name, self.paths, self.policy)]
        return (
            strictest_of([*(skill.cause for skill in skills), *shared]),
            strictest_of([*(skill.worst_cause for skill in skills), *shared]),
        )


def decide_set(skills: Mapping[str, SkillDecision], policy: Policy) -> SetDecision:
    members = [SkillInSet(name, each.contract, each.is_trusted) for name, each in skills.items()]
    return SetDecision(skills, members, find_paths(members), policy)


def find_paths(members: Sequence[SkillInSet]) -> tuple[DangerousPath, ...]:
    holders: dict[str, dict[str, tuple[Declared, ...]]] = {role: {} for role in _ROLES}
    for name, contract, _ in members:
        # One that is too large is denied by itself.
        declared = [] if not contract or is_too_large(contract) else list(permitted(contract))
        for role, gives_it in _ROLES.items():
            if entries := tuple(filter(gives_it, declared)):
                holders[role][name] = entries
    holders["untrusted"] = {m.name: () for m in members if not m.is_trusted and len(members) > 1}
    return tuple(
        DangerousPath(name, {role: holders[role] for role in hazard.roles})
        for name, hazard in HAZARDS.items()
        if all(holders[role] for role in hazard.roles)
    )


def verdicts_on(name: str, paths: Sequence[DangerousPath], policy: Policy) -> Iterator[Verdict]:
    """For each path that the policy names, one verdict on each entry that this skill adds."""
    for path in paths:
        if not (decision := policy.compositions.get(path.id)):
            continue
        at = ("compositions", path.id)
        for role, other in (path.hazard.roles, path.hazard.roles[::-1]):
            if name not in path.sources[role]:
                continue
            partners = path.sources[other]
            beside = "by itself" if name in partners else f"with {_some(partners)}"
            opens = f"which {beside} opens the path {path.id}"
            verdict = Verdict(decision, f"It is not trusted, {opens}.", ".".join(at), at)
            entries = path.sources[role][name]
            yield from (
                verdict._replace(
                    why=f"It may {action(e, entry)}, {opens}.", effect=e, entry=entry, at=place
                )
                for e, entry, place, _ in entries
            )
            if not entries:
                yield verdict


def _some(names: Holders) -> str:
    first = next(iter(names))
    return first if len(names) == 1 else listing([first, f"{len(names) - 1:,} more"])
