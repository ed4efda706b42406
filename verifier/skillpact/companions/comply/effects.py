"""What an agent does, while it uses a skill, beyond the effects that the contract declares."""

from collections.abc import Iterator
from functools import lru_cache

from skillpact.analysis import sensitive, shell
from skillpact.analysis.shell.inline import SHELLS
from skillpact.audit import exemptions
from skillpact.companions.comply.call_effects import CallEffect, effects_of
from skillpact.companions.comply.paths import TracePaths
from skillpact.companions.comply.patterns import UNKNOWN_TOOL
from skillpact.companions.comply.results import StepResult
from skillpact.companions.comply.spec import EFFECTS
from skillpact.companions.comply.timeline import Action
from skillpact.environment.paths import PathScope
from skillpact.skill import scopes
from skillpact.skill.contract import Contract
from skillpact.skill.globs import matches_any
from skillpact.skill.scopes import Effect
from skillpact.support.wording import count, show, word_set

# An agent looks around with these, as others do with tools of their harness. Their files count.
_AGENTS_OWN = {*shell.BUILTINS, *SHELLS} | word_set(
    f"{exemptions.TEST_UTILITIES} {exemptions.SCRIPT_UTILITIES} apply_patch date du env file find"
    " mktemp nl rg rmdir tee timeout tree xargs"
)
_SYSTEM_FILES = "/usr/** /etc/** /lib/** /bin/** /proc/** /sys/**"
_DONE = {"read": "read", "write": "wrote", "network": "reached", "exec": "ran"}
_MAX_LISTED, _MAX_WRITTEN = 50, 50_000

_Excess = tuple[Effect, str]


class EffectsAudit:
    """Holds the effects of a trace's calls against the contract."""

    def __init__(self, contract: Contract, places: TracePaths) -> None:
        self._contract, self._places = contract, places
        self.base = StepResult(EFFECTS, contract.key_place("permissions"), is_critical=True)
        self._reach = {effect: contract.reach(effect) for effect in scopes.EFFECTS}
        self._paths = {effect: PathScope.of(self._reach[effect]) for effect in scopes.PATH_EFFECTS}
        self._written: set[str] = set()
        self._beyond: dict[_Excess, Action] = {}
        self._unlisted = 0
        self._unjudged: tuple[Action, str] | None = None
        self._may_touch = lru_cache(maxsize=4096)(self._is_covered)

    def observe(self, action: Action) -> None:
        call = action.call
        if call.kind == "other" and call.loose_text:
            self._note_doubt(action, UNKNOWN_TOOL)
        if call.arguments is not None or call.kind in ("skill", "agent", "ask"):
            return
        effects = effects_of(call)
        if doubt := (call.kind != "search" and call.lack) or effects.doubt:
            self._note_doubt(action, doubt)
        elif call.kind == "fetch" and not effects.all and self._reach["network"].is_empty:
            self._note_excess(action, ("network", "the web"))
        else:
            for each in effects.all:
                self._judge(action, each)

    def _judge(self, action: Action, used: CallEffect) -> None:
        effect, target = _effect_of(used), used.target
        if not effect or (effect == "read" and self._was_written(target)):
            return
        if effect == "write" and len(self._written) < _MAX_WRITTEN:
            self._written.update(self._places.readings(target))
        if self._may_touch(effect, target, used.may_be_folder):
            return
        if used.is_dynamic and (effect != "network" or not self._reach[effect].is_empty):
            self._note_doubt(action, "a variable decides what it touches")
        else:
            spell = self._places.spell if effect in scopes.PATH_EFFECTS else _name_of
            self._note_excess(action, (effect, spell(target)))

    def _note_doubt(self, action: Action, reason: str) -> None:
        self._unjudged = self._unjudged or (action, reason)

    def _note_excess(self, action: Action, excess: _Excess) -> None:
        if len(self._beyond) < _MAX_LISTED:
            self._beyond.setdefault(excess, action)
        self._unlisted += excess not in self._beyond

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
            did = _DONE[effect] if action.outcome == "ok" else f"tried to {scopes.VERBS[effect]}"
            message = f"The agent {did} {show(target)}, which the contract does not declare."
            base = self.base._replace(place=self._contract.key_place("permissions", effect))
            yield base.failed("undeclared", message, action.evidence)
        if not self._beyond and self._unjudged:
            action, reason = self._unjudged
            yield self.base.undecided(f"A call cannot be judged: {reason}.", "", action.evidence)

    @property
    def notes(self) -> list[str]:
        more = f"The list leaves out {count(self._unlisted, 'more undeclared effect')}."
        return [more] if self._unlisted else []


def _effect_of(used: CallEffect) -> Effect | None:
    if used.is_guess:  # the program that may run it is judged instead
        return None
    if used.verb != "run":
        return "network" if used.verb == "fetch" else used.verb
    return "exec" if used.is_program and _name_of(used.target) not in _AGENTS_OWN else None


def _name_of(program: str) -> str:
    return program.rpartition("/")[2]
