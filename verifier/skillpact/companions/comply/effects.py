"""What an agent does, while it uses a skill, beyond the effects that the contract declares."""

from collections.abc import Iterator
from functools import lru_cache

from skillpact.analysis import sensitive, shell
from skillpact.analysis.shell.inline import SHELLS
from skillpact.audit import exemptions
from skillpact.companions.comply.call_effects import CallEffect, effects_of
from skillpact.companions.comply.paths import TracePaths
from skillpact.companions.comply.patterns import UNKNOWN_TOOL
from skillpact.companions.comply.results import StepResult, TraceLine
from skillpact.companions.comply.spec import EFFECTS
from skillpact.companions.comply.step_matches import evidence_of
from skillpact.companions.comply.timeline import Action, Call
from skillpact.environment.paths import PathScope
from skillpact.skill import scopes
from skillpact.skill.contract import Contract
from skillpact.skill.globs import matches_any
from skillpact.skill.scopes import Effect
from skillpact.support.wording import count, show

# An agent looks around with these, as others do with tools of their harness. Their files count.
_AGENTS_OWN = frozenset(
    [
        *shell.BUILTINS,
        *SHELLS,
        *exemptions.TEST_UTILITIES.split(),
        *exemptions.SCRIPT_UTILITIES.split(),
        *("apply_patch", "date", "du", "env", "file", "find", "mktemp", "nl", "rg", "rmdir"),
        *("tee", "timeout", "tree", "xargs"),
    ]
)
_SYSTEM_FILES = "/usr/** /etc/** /lib/** /bin/** /proc/** /sys/**"
_DONE = {"read": "read", "write": "wrote", "network": "reached", "exec": "ran"}
_MAX_LISTED = 50
_MAX_JUDGED, _MAX_WRITTEN = 1000, 50_000

_Excess = tuple[Effect, str]


class EffectsAudit:
    """Holds the effects of a trace's calls against the contract."""

    def __init__(self, contract: Contract, places: TracePaths) -> None:
        self._contract, self._places = contract, places
        self._reach = {effect: contract.reach(effect) for effect in scopes.EFFECTS}
        self._paths = {effect: PathScope.of(self._reach[effect]) for effect in scopes.PATH_EFFECTS}
        self._judged: set[Call] = set()
        self._written: set[str] = set()
        self._beyond: dict[_Excess, Action] = {}
        self._unlisted = 0
        self._unjudged: tuple[Action, str] | None = None
        self._may_touch = lru_cache(maxsize=4096)(self._is_covered)

    def observe(self, action: Action) -> None:
        call = action.call
        if call.kind == "other" and call.loose_text:
            self._unjudged = self._unjudged or (action, UNKNOWN_TOOL)
        if call.arguments is not None or call in self._judged:
            return
        if len(self._judged) > _MAX_JUDGED:
            self._judged.clear()
        self._judged.add(call)
        if call.lack and call.kind not in ("search", "skill", "agent", "ask"):
            self._unjudged = self._unjudged or (action, call.lack)
        elif call.kind in ("shell", "read", "write", "search", "fetch"):
            for excess in self._excesses(action, call):
                if len(self._beyond) < _MAX_LISTED:
                    self._beyond.setdefault(excess, action)
                else:
                    self._unlisted += excess not in self._beyond

    def _excesses(self, action: Action, call: Call) -> Iterator[_Excess]:
        call_effects = effects_of(call)
        if call_effects.problem:
            reason = f"it cannot be parsed for certain, as {call_effects.problem}"
            self._unjudged = self._unjudged or (action, reason)
            return
        if call.kind == "fetch" and not call_effects.all and self._reach["network"].is_empty:
            yield "network", "the web"
        for call_effect in call_effects.all:
            effect = _effect_of(call_effect)
            if not effect or (effect == "read" and self._was_written(call_effect.target)):
                continue
            if effect == "write" and len(self._written) < _MAX_WRITTEN:
                self._written.update(self._places.readings(call_effect.target))
            if self._may_touch(effect, call_effect.target, call_effect.may_be_folder):
                continue
            if call_effect.is_dynamic and (effect != "network" or not self._reach[effect].is_empty):
                self._unjudged = self._unjudged or (action, "a variable decides what it touches")
            else:
                is_path = effect in scopes.PATH_EFFECTS
                yield (
                    effect,
                    self._places.spell(call_effect.target)
                    if is_path
                    else _name_of(call_effect.target),
                )

    def _was_written(self, path: str) -> bool:
        return bool(self._written) and not self._written.isdisjoint(self._places.readings(path))

    def _is_covered(self, effect: Effect, target: str, may_be_folder: bool) -> bool:
        reach = self._reach[effect]
        if effect == "network" or reach.is_unlimited:
            return reach.allows(target)
        spelt = self._places.spell(target)
        if effect == "exec":
            is_its_own = "/" in target and spelt.startswith("$SKILL_DIR/")
            return is_its_own or reach.allows(_name_of(target)) or reach.allows(spelt)
        if self._places.is_in(self._paths[effect], target, is_folder=may_be_folder):
            return True
        if effect == "read" and sensitive.store_of(sensitive.CREDENTIALS, spelt):
            return False
        if effect == "read" and matches_any(f"$SKILL_DIR/** {_SYSTEM_FILES}", spelt):
            return not matches_any(sensitive.SYSTEM_CREDENTIALS, spelt)
        return exemptions.exempts(exemptions.SCRATCH, spelt)

    def findings(self) -> Iterator[StepResult]:
        for (effect, target), action in self._beyond.items():
            verb = scopes.VERBS[effect]
            did = _DONE[effect] if action.outcome == "ok" else f"tried to {verb}"
            yield StepResult(
                EFFECTS,
                self._contract.key_place("permissions", effect),
                "violated",
                f"The agent {did} {show(target)}, which the contract does not declare.",
                evidence_of(action),
                "scope",
                f"If the skill needs it, add it to `permissions.{effect}`. If not, tell the agent"
                f" what it may {verb}.",
                is_critical=True,
            )
        if not self._beyond and self._unjudged:
            action, reason = self._unjudged
            yield self.undecided(f"A call cannot be judged: {reason}.", evidence_of(action))

    def undecided(self, message: str, evidence: TraceLine | None, fix: str = "") -> StepResult:
        place = self._contract.key_place("permissions")
        return StepResult(EFFECTS, place, "inconclusive", message, evidence, None, fix, True)

    def within(self) -> StepResult:
        message = "The agent kept within the contract."
        return self.undecided(message, None)._replace(result="matched")

    @property
    def notes(self) -> list[str]:
        more = f"The list leaves out {count(self._unlisted, 'more undeclared effect')}."
        return [more] if self._unlisted else []


def _effect_of(call_effect: CallEffect) -> Effect | None:
    if call_effect.is_guess:  # the program that may run it is judged instead
        return None
    if call_effect.verb != "run":
        return "network" if call_effect.verb == "fetch" else call_effect.verb
    return (
        "exec"
        if call_effect.is_program and _name_of(call_effect.target) not in _AGENTS_OWN
        else None
    )


def _name_of(program: str) -> str:
    return program.rpartition("/")[2]
