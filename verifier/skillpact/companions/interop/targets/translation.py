"""What every target shares: its result, and the way out when it has no words for a grant."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from skillpact.policy import spelling
from skillpact.policy.grants import Grant, Grants
from skillpact.policy.losses import Losses
from skillpact.policy.model import Decision
from skillpact.skill.contract import Argv
from skillpact.skill.scopes import LOCAL, Effect

Rule = TypeVar("Rule")

LEFT_OUT = "cannot be written, so left out"
BINDS_ALL = "cannot be written, so binds the whole effect"
OPPOSED = "left out, since it would undo an ask or a deny"
NO_SERVER = "left out for want of `--mcp-server`"
PROGRAMS_ARE_FREE = "A program that runs is not bound by the rules on paths and hosts."
FIRST_WORD_ONLY = (
    "A rule on a program or a command misses it under another path, such as /bin/rm for rm."
)
NO_SANDBOX = 'The policy\'s "sandbox" is kept by rules on tools alone; no program is confined.'


class Translation(NamedTuple):
    """A target's settings files, and what they could not express."""

    files: Mapping[str, str]  # the text of each, by its path; the main one is first
    lossy: tuple[str, ...]
    config: Mapping[str, Any] | None = None  # a harness's main file, as data


class Spelt(NamedTuple, Generic[Rule]):
    """One entry in a target's rules, and whether they mean exactly the same."""

    rules: Sequence[Rule] = ()  # none: it cannot be written
    is_exact: bool = True  # otherwise an allow is narrower than its entry, and the others wider


class Translator(Generic[Rule]):
    """An allow that cannot be written is dropped. An ask or a deny takes its whole effect."""

    def __init__(self, grants: Grants, whole: Mapping[Effect, Sequence[Rule]]) -> None:
        self.rules: list[tuple[Decision, Rule]] = []
        self.losses = Losses(grants.lossy)
        self._grants, self._whole = grants, whole

    def add_entries(self, grants: Iterable[Grant], spell: Callable[[Grant], Spelt[Rule]]) -> None:
        for grant in grants:
            if grant.effect not in self._whole:
                continue
            if (grant.effect, grant.decision) == ("exec", "allow") and (
                grant.is_unlimited or spelling.runs_any_program(grant.entry)
            ):
                self.losses.of_entry(grant, "not approved, since that would approve any program")
                continue
            whole = self._whole[grant.effect]
            rules, is_exact = Spelt(whole) if grant.is_unlimited else spell(grant)
            if not rules and (grant.decision == "allow" or not grant.is_declared or not whole):
                self.losses.of_entry(grant, LEFT_OUT)
            elif not rules:
                rules = whole
                self.losses.of_entry(grant, BINDS_ALL)
            elif not is_exact:
                self.losses.of_entry(grant, inexact(grant))
            self.rules += [(grant.decision, rule) for rule in rules]

    def add_commands(self, spell: Callable[[Argv], Iterable[Rule]]) -> None:
        for command, decision in self._grants.commands.items():
            self.rules += [(decision, rule) for rule in spell(command)]

    def add_tools(
        self, is_plain: Callable[[str, str], bool], spell: Callable[[str, str | None], Rule]
    ) -> None:
        """`spell` is given no tool for a rule on the whole server."""
        for (server, name), decision in self._grants.tools.items():
            if not server:
                self.losses.of_tool(name, decision, NO_SERVER)
            elif is_plain(server, name):
                self.rules.append((decision, spell(server, name)))
            elif decision == "allow":
                self.losses.of_tool(name, decision, LEFT_OUT)
            else:
                self.rules.append((decision, spell(server, None)))
                self.losses.of_tool(name, decision, "cannot be written, so binds its whole server")

    def at(self, decision: Decision) -> list[Rule]:
        return list(dict.fromkeys(rule for each, rule in self.rules if each == decision))

    def finish(
        self, files: Mapping[str, str], config: Mapping[str, Any], *lossy: str
    ) -> Translation:
        self.losses.add(*lossy)
        return Translation(files, self.losses.lines, config)


def inexact(grant: Grant) -> str:
    if grant.entry != LOCAL:
        return "written wider"
    if grant.decision == "allow":
        return "written for localhost, 127.0.0.1 and [::1], and for no private range"
    return "misses the private IPv6 ranges, and can catch names that start alike"
