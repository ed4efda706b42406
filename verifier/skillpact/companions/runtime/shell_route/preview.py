"""Tells what `exec` will decide about a command, so that the harness can ask the user first."""

from argparse import ArgumentParser
from collections.abc import Sequence
from typing import Literal, NamedTuple

from skillpact.companions.runtime.allowed_programs import launchers_of
from skillpact.companions.runtime.commands.options import add_calling, flags_of, settings_of
from skillpact.companions.runtime.errors import invalid
from skillpact.companions.runtime.files.access import FileAccess
from skillpact.companions.runtime.invocation import invoke
from skillpact.companions.runtime.own_command import OWN_COMMAND
from skillpact.companions.runtime.permission import PermissionCheck
from skillpact.companions.runtime.shell_route.skill_command import find_skill_command, registry_for
from skillpact.companions.runtime.verified import trusts, validate_for


class Preview(NamedTuple):
    """How one command of a skill is to be run."""

    decision: Literal["allow", "ask", "deny"] | None  # None leaves it to the harness
    reason: str
    prefix: tuple[str, ...]
    launchers: list[str]


class Previews:
    """Decides on commands under the flags of `exec`."""

    def __init__(self, flags: Sequence[str]) -> None:
        add_calling(parser := ArgumentParser("skillpact hook"))
        arguments = parser.parse_args(flags)
        self.flags = tuple(flags_of(arguments))
        self._root, self._settings = arguments.root, settings_of(arguments)

    def of(self, words: Sequence[str], cwd: str) -> Preview | None:
        """None for a command that is no skill's. Raises SkillError if it cannot be confined."""
        start, policy = (*OWN_COMMAND, "exec", *self.flags), self._settings.policy
        if tuple(words[: len(start) + 1]) == (*start, "--"):
            return None
        if not (command := find_skill_command(words, cwd, self._root)):
            if {"skillpact", "skillpact.cli"} & {word.rpartition("/")[2] for word in words}:
                raise invalid("It calls skillpact with flags of its own. Run the script directly.")
            return None
        registry = registry_for(command, policy)
        tool, arguments = registry.tools[0], {"args": list(command.arguments)}
        bindings = invoke(tool, arguments, self._settings.cwd or cwd, (), ()).bindings
        is_trusted = bool(policy) and trusts(policy, tool.skill, validate_for(tool.skill, policy))
        access = FileAccess(tool, bindings, policy)
        decided = PermissionCheck(registry, self._settings).rule_on(
            tool, arguments, access, is_trusted=is_trusted
        )
        found = Preview("allow", "", (*start, *decided.flags, "--"), launchers_of(tool))
        if decided.decision == "deny":
            return found._replace(decision="deny", reason=f"{tool.name} is denied. {decided.why}")
        if decided.decision == "ask":
            reason = f"{tool.name} is to run confined. {' '.join(decided.reasons)} "
            reason += f"`{' '.join(decided.flags)}` among the hook's flags approves that for good."
            return found._replace(decision="ask", reason=reason)
        # An agent can write a contract too, so that alone must not spare it the harness's rules.
        is_inside = all(
            map(bindings.is_in_cwd, (*access.declared["read"], *access.declared["write"]))
        )
        is_protected = access.named_startup or any(access.named_secrets.values())
        is_local = {"network", "spend", "send"}.isdisjoint(tool.effects) or policy
        return (
            found if is_inside and is_local and not is_protected else found._replace(decision=None)
        )
