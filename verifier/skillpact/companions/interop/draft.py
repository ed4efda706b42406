"""A contract that an import builds, and the guesses that keep it from validating."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from skillpact.companions.interop.ranges import as_constraint
from skillpact.skill import contract_writer
from skillpact.skill.allowed_tools import effect_of_tool, split_tools
from skillpact.skill.loader import parse_contract
from skillpact.skill.scopes import EFFECTS, Effect
from skillpact.skill.source import MAX_BYTES, Unreadable
from skillpact.support.errors import Refusal
from skillpact.support.wording import clip, listing, show

NO_SUMMARY = "TODO(import): say what this does."

_DOTTED_TOOLS: Mapping[Effect, str] = {
    "read": r"fs\.read",
    "write": r"fs\.write",
    "exec": r"(proc|shell)\..+",
    "network": r"(http|net)\.fetch|browser\..+",
}


class ImportDraft:
    """A contract that is being built from another format."""

    def __init__(self, source: str, name: str, version: object) -> None:
        """`source` names the format. The name and the version are as that format gave them."""
        self.extensions: dict[str, Any] = {}
        self._uncertain: dict[str, None] = {}
        self._source = source
        self._stated: set[Effect] = set()
        self._requirements: dict[str, list[dict[str, Any]]] = {}
        self._data = contract_writer.blank_contract(self._name(name), self._version(version))

    def doubt(self, where: str, why: str) -> None:
        self._uncertain[f"{where}: {why}"] = None

    def permit(self, effect: Effect, scope: Iterable[str] | None) -> None:
        """Records what the source says of an effect. None stands for no limit."""
        self._stated.add(effect)
        self._data["permissions"][effect] = contract_writer.permission(scope)

    def permit_tools(self, tools: Iterable[str]) -> None:
        """Call it last: a tool adds an effect, but does not widen a scope that was stated."""
        for tool in dict.fromkeys(tools):
            effect = effect_of_tool(tool) or _effect_of_dotted(tool)
            if effect is None:
                self.doubt("permissions", f"the effects of the tool {show(tool)} are unknown")
            elif self._level(effect) == "none":
                if effect in self._stated:
                    why = f"the source rules it out, yet lists the tool {show(tool)}"
                    self.doubt(f"permissions.{effect}", why)
                self.permit(effect, None)

    def require(self, kind: str, requirement: dict[str, Any]) -> None:
        self._requirements.setdefault(kind, []).append(requirement)

    def versioned(self, name: str, foreign_range: str) -> dict[str, Any]:
        """A requirement, with its range if a contract can say that."""
        if constraint := as_constraint(foreign_range):
            return {"name": name, "version": constraint}
        if foreign_range:
            why = f"the range {show(foreign_range)} of {show(name)} has no form here; write it anew"
            self.doubt("requirements", why)
        return {"name": name}

    def finish_as_one_capability(self, frontmatter: Mapping[str, Any]) -> dict[str, Any]:
        """For the formats that describe a skill only as a whole."""
        if "license" in frontmatter:
            self._data["skill"]["license"] = frontmatter["license"]
        self.permit_tools(split_tools(frontmatter.get("allowed-tools")))
        description = " ".join(frontmatter.get("description", "").split())
        summary = clip(description, contract_writer.MAX_SUMMARY)
        effects = [effect for effect in EFFECTS if self._level(effect) != "none"]
        self.doubt("capabilities", "one stands for the whole skill; write one for each tool")
        return self.finish([capability("skill", summary or NO_SUMMARY, effects)])

    def finish(self, capabilities: list[dict[str, Any]]) -> dict[str, Any]:
        for effect in EFFECTS:
            if self._level(effect) == "any":
                self.doubt(f"permissions.{effect}", 'the source gives no scope, so it is "any"')
        if unstated := [effect for effect in EFFECTS if effect not in self._stated]:
            why = f'the source says nothing of {listing(unstated)}, so "none" is a guess'
            self.doubt("permissions", why)
        self.doubt("tests", "the source has none, and L2 needs one")
        marker = {"source": self._source, "uncertain": list(self._uncertain)}
        data = self._data | {"capabilities": capabilities}
        if self._requirements:
            data["requirements"] = self._requirements
        data["x"] = {"import": marker, **self.extensions}
        _refuse_unreadable(contract_writer.contract_bytes(data))
        return data

    def _level(self, effect: Effect) -> str:
        return str(self._data["permissions"][effect]["level"])

    def _name(self, given: str) -> str:
        name = contract_writer.valid_name(given) or "unnamed-skill"
        if name != given:
            why = f"{show(given)} cannot be a skill's name" if given else "the source gives none"
            self.doubt("skill.name", why)
        return name

    def _version(self, given: object) -> str:
        if contract_writer.is_version(given):
            return str(given)
        why = "the source gives none" if given is None else f"{show(given)} is not three numbers"
        self.doubt("skill.version", why)
        return contract_writer.NO_VERSION


def capability(name: str, summary: str, effects: Iterable[Effect] = ()) -> dict[str, Any]:
    return {"id": name, "summary": summary, "role": "execution", "effects": list(effects)}


def _effect_of_dotted(tool: str) -> Effect | None:
    name = tool.partition("(")[0].strip().lower()
    return next((e for e, names in _DOTTED_TOOLS.items() if re.fullmatch(names, name)), None)


def _refuse_unreadable(raw: bytes) -> None:
    """What a draft stores lies deeper and takes more room than it did in the source."""
    fix = "Take what is large or deeply nested out of the source."
    if len(raw) > MAX_BYTES:
        raise Refusal(f"The draft would be over the limit of {MAX_BYTES >> 20} MiB. {fix}")
    if isinstance(contract := parse_contract(raw, "draft"), Unreadable):
        raise Refusal(f"The draft would be unreadable. {contract.problem.message} {fix}")
