"""Joins the decisions on a set of skills into the grants of the agent that has them all."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple, TypeVar

from skillpact.policy.commands import as_typed, own_command
from skillpact.policy.composition import SetDecision, verdicts_on
from skillpact.policy.decision import (
    CapabilityDecision,
    SkillDecision,
    Verdict,
    decide,
    strictest_of,
)
from skillpact.policy.grants import Grant, Grants, ToolGrant, within_sandbox
from skillpact.policy.losses import Losses
from skillpact.policy.matching import everything, has_exception_above, may_meet, program_name
from skillpact.policy.model import Decision, Policy, strictest
from skillpact.policy.restrictions import for_the_agent
from skillpact.skill.contract import Argv
from skillpact.skill.globs import glob
from skillpact.skill.scopes import PATH_EFFECTS, Effect
from skillpact.skill.served_tools import ServedTool
from skillpact.support.wording import listing, show

Key = TypeVar("Key")

_NO_SETTING = ("limits", "hooks", "audit")
_IN_THE_SKILL = ("", ".")  # its folder, for an agent that has changed into it


class Installation(NamedTuple):
    """How an agent gets at one skill."""

    folders: Sequence[str] = ()  # the spellings of its folder in a command
    server: str | None = None  # of its MCP tools
    served: Sequence[ServedTool] = ()


def grants_of(decided: SetDecision, installations: Mapping[str, Installation]) -> Grants:
    """The grants of those skills of the set that `installations` names."""
    joiner = _Joiner(decided)
    for name, installation in installations.items():
        joiner.add_skill(name, installation)
    return joiner.finish()


class _Joiner:
    """Where two skills or capabilities share an entry, a command or a tool, the stricter holds."""

    def __init__(self, decided: SetDecision) -> None:
        self._decided, self._policy, self._losses = decided, decided.policy, Losses()
        self._seen: set[tuple[Grant, bool]] = set()
        self._entries: dict[tuple[Effect, str], Decision] = {}
        self._exceptions: set[Grant] = set()
        self._commands: dict[Argv, Decision] = {}
        self._withheld: set[Argv] = set()  # allowed commands that are not to be approved
        self._tools: dict[ToolGrant, Decision] = {}

    def add_skill(self, name: str, installation: Installation) -> None:
        skill = _with_paths_split(self._decided.skills[name], self._policy)
        together = verdicts_on(name, self._decided.paths, self._policy)
        shared = [each for each in together if each.decision != "allow"]
        tools = {tool.capability.id: tool for tool in installation.served if tool.capability}
        are_carried, as_tools = [], {}
        for each in skill.capabilities:
            decided, capability = _in_company(each, shared), each.capability
            tool, command = tools.get(capability.id), own_command(capability.cli)
            is_carried = bool(command or (tool and tool.manifest and not capability.cli))
            for grant in _of_capability(decided, is_carried=is_carried):
                self._add_entry(grant, is_carried=is_carried)
            if command:
                self._add_command(command, decided, installation.folders)
            if capability.mcp_tool and not (tool and tool.name == capability.mcp_tool):
                decision = self._on_tool(decided, is_served=False)
                _tighten(self._tools, ToolGrant(installation.server, capability.mcp_tool), decision)
            are_carried.append(is_carried)
            as_tools[capability.id] = self._on_tool(decided, is_served=True)
        for verdict in (*skill.permissions, *shared):
            if verdict.effect and verdict.decision != "allow":
                self._add_entry(_grant(verdict), is_carried=bool(are_carried) and all(are_carried))
        worst = strictest_of([skill.worst_cause, *shared])
        of_all = strictest(worst.decision, *as_tools.values())
        for tool in installation.served:
            decision = as_tools[tool.capability.id] if tool.capability else of_all
            _tighten(self._tools, ToolGrant(installation.server, tool.name), decision)
        self._losses.add(*_losses_of(name, worst, shared))

    def finish(self) -> Grants:
        policy, losses = self._policy, self._losses
        declared = _under_every_name([Grant(*key, each) for key, each in self._entries.items()])
        of_policy = {*self._exceptions, *_of_policy(policy, self._exceptions, losses)}
        _note_what_no_target_has(declared, policy, losses)
        return Grants(
            tuple(sorted([*declared, *of_policy])),
            _without_wider_allows(self._commands, self._withheld),
            dict(sorted(self._tools.items(), key=str)),
            policy,
            losses.lines,
        )

    def _add_entry(self, grant: Grant, *, is_carried: bool) -> None:
        if not grant.is_declared:
            self._exceptions.add(grant)
        elif (grant, is_carried) not in self._seen:
            self._seen.add((grant, is_carried))
            capped = within_sandbox(self._policy, grant)
            if kept := for_the_agent(capped, self._policy, self._losses, is_carried=is_carried):
                _tighten(self._entries, (kept.effect, kept.entry), kept.decision)

    def _add_command(
        self, command: Argv, decided: CapabilityDecision, folders: Sequence[str]
    ) -> None:
        decision = decided.decision_worst_case
        if decision != "allow":
            for words in as_typed(command, [*folders, *_IN_THE_SKILL]):
                _tighten(self._commands, words, decision)
            return
        typed = list(as_typed(command, folders)) if command == decided.capability.cli else []
        if _has_exceptions(decided):
            loss = "not approved, since outside `skillpact exec` it reaches a restricted path"
        elif self._on_tool(decided, is_served=True) != "allow":
            loss = "not approved, since it would leave the policy's sandbox"
        elif not typed:
            loss = "cannot be written, so not approved"
        else:
            for words in typed:
                _tighten(self._commands, words, decision)
            return
        self._withheld.update(as_typed(command, folders))
        self._losses.of_command(" ".join(decided.capability.cli), decision, loss)

    def _on_tool(self, decided: CapabilityDecision, *, is_served: bool) -> Decision:
        """A server runs outside the harness's sandbox, so its tool has to keep the policy's.

        Only `skillpact mcp` hides a denied path from a tool.
        """
        limited = decided.verdicts if any(self._policy.sandbox) else ()
        capped = (within_sandbox(self._policy, _grant(each)).decision for each in limited)
        excepted = (rule.decision for each in decided.verdicts for rule, _ in each.exceptions)
        exposed = (each for each in excepted if each == "ask" or not is_served)
        return strictest(decided.decision_worst_case, *capped, *exposed)


def _tighten(decisions: dict[Key, Decision], key: Key, decision: Decision) -> None:
    decisions[key] = strictest(decisions.get(key, "allow"), decision)


def _with_paths_split(skill: SkillDecision, policy: Policy) -> SkillDecision:
    """Settings can keep a rule on `**/.env` by itself, so it does not decide a whole folder."""
    verdicts = (*skill.permissions, *(v for each in skill.capabilities for v in each.verdicts))
    is_met = any(v.effect in PATH_EFFECTS and v.decision != "allow" for v in verdicts)
    if skill.is_barred or not skill.contract or not is_met:
        return skill
    return decide(skill.contract, policy, is_trusted=skill.is_trusted, splits_paths=True)


def _has_exceptions(decided: CapabilityDecision) -> bool:
    return any(each.exceptions for each in decided.verdicts)


def _grant(verdict: Verdict) -> Grant:
    assert verdict.effect
    return Grant(verdict.effect, verdict.entry, verdict.decision)


def _in_company(capability: CapabilityDecision, shared: list[Verdict]) -> CapabilityDecision:
    """An effect that opens a dangerous path is asked about, and its entry is as strict as that."""
    effects = {each.effect for each in shared}
    denied = {(each.effect, each.entry) for each in shared if each.decision == "deny"}

    def raised(verdict: Verdict) -> Verdict:
        effect, entry = verdict.effect, verdict.entry
        if not effect or effect not in effects:
            return verdict
        is_denied = (effect, entry) in denied or any(
            effect == other_effect and may_meet(effect, other, entry)
            for other_effect, other in denied
        )
        return verdict._replace(
            decision=strictest(verdict.decision, "deny" if is_denied else "ask")
        )

    verdicts = tuple(map(raised, capability.verdicts)) if shared else capability.verdicts
    worst = strictest(capability.decision_worst_case, *(each.decision for each in verdicts))
    return capability._replace(
        verdicts=verdicts, worst_cause=capability.worst_cause._replace(decision=worst)
    )


def _of_capability(decided: CapabilityDecision, *, is_carried: bool) -> Iterator[Grant]:
    """Whoever may run a capability's programs can do all that it does."""
    capability, worst = decided.capability, decided.decision_worst_case
    if capability.cli and worst != "allow" and not is_carried:
        yield Grant("exec", capability.cli[0], worst)
    for verdict in decided.verdicts:
        grant = _grant(verdict)
        for rule, pattern in verdict.exceptions:
            yield Grant(rule.effect, pattern, rule.decision, is_declared=False)
        if grant.effect == "exec":
            # A script starts its own programs, so the agent gets only those that a rule names.
            is_for_the_agent = verdict.pattern == verdict.entry or not is_carried
            if worst != "allow" or (is_for_the_agent and not _has_exceptions(decided)):
                yield grant._replace(decision=worst)
        elif grant.effect == "write" and capability.is_destructive and worst != "allow":
            yield grant._replace(decision=strictest(grant.decision, "ask"))
        elif grant.decision != "allow" or worst != "deny":
            yield grant


def _without_wider_allows(
    commands: Mapping[Argv, Decision], withheld: set[Argv]
) -> dict[Argv, Decision]:
    """An allow of `x.py` would let `x.py FILE --delete` past a deny of `x.py --delete`."""
    restricted = (command for command, decision in commands.items() if decision != "allow")
    starts = {each[: n + 1] for each in (*restricted, *withheld) for n in range(len(each))}
    return {c: d for c, d in sorted(commands.items()) if d != "allow" or c not in starts}


def _under_every_name(grants: list[Grant]) -> list[Grant]:
    """What holds for `/bin/rm` holds for `rm`, and the reverse."""
    restricted = [each for each in grants if each.effect == "exec" and each.decision != "allow"]
    by_name = (
        each._replace(entry=posixpath.basename(each.entry))
        for each in restricted
        if each.entry.startswith("/") and not each.entry.endswith("/")
    )
    by_program: dict[str | None, list[Grant]] = {}  # None: those with a wildcard
    for each in restricted:
        key = program_name(each.entry) if glob(each.entry).is_literal else None
        by_program.setdefault(key, []).append(each)

    def raised(grant: Grant) -> Grant:
        if grant.effect != "exec" or not glob(grant.entry).is_literal:
            return grant
        near = (*by_program.get(program_name(grant.entry), ()), *by_program.get(None, ()))
        met = (each.decision for each in near if may_meet("exec", each.entry, grant.entry))
        return grant._replace(decision=strictest(grant.decision, *met))

    return list(dict.fromkeys(map(raised, (*grants, *by_name))))


def _of_policy(policy: Policy, written: set[Grant], losses: Losses) -> Iterator[Grant]:
    """Its asks and denies hold for the agent too, unless a rule above makes an exception."""
    for effect in policy.sandbox.closed_effects:
        yield Grant(effect, everything(effect), "deny")
    for effect, rules in policy.rules.items():
        for rule in takewhile(lambda rule: rule.scope is not None, rules):
            if rule.decision == "allow" or effect in ("spend", "send"):
                continue
            for pattern in rule.scope or ():
                grant = Grant(effect, pattern, rule.decision, is_declared=False)
                if not has_exception_above(rules, rule, pattern):
                    yield grant
                elif grant in written:
                    losses.of_entry(grant, "written without the exception that a rule above makes")
                else:
                    losses.of_entry(grant, "left out, since a rule above it makes an exception")


def _losses_of(name: str, worst: Verdict, shared: list[Verdict]) -> Iterator[str]:
    if worst.decision == "deny":
        yield f"{name}: Do not install it. No setting keeps an agent from reading it. {worst.why}"
    for rule, decision in {each.rule: each.decision for each in shared}.items():
        path = str(rule).removeprefix("compositions.")
        yield (
            f"composition {path} ({decision}): No setting sees a combination, "
            f"so what {name} adds to it is restricted by itself."
        )


def _note_what_no_target_has(declared: list[Grant], policy: Policy, losses: Losses) -> None:
    for grant in declared:
        if grant.effect in ("spend", "send"):
            losses.of_entry(grant, "left out; only the commands and tools that do it are bound")
    unenforced = [show(key) for key in _NO_SETTING if policy.document.data.get(key)]
    losses.add(
        f"Nothing enforces the policy's {listing(unenforced)}." * bool(unenforced),
        "The rules bind the whole agent, not one skill, and no argument of a command or a tool.",
        "What no skill declares and no rule names gets the target's default, not the policy's.",
    )
