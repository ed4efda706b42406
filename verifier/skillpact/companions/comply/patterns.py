"""Which actions a step of a spec is about."""

import re
from collections.abc import Iterator, Mapping, Sequence

from skillpact.analysis.shell import Status
from skillpact.companions.comply import command_patterns
from skillpact.companions.comply.call_effects import CallEffect, CallEffects
from skillpact.companions.comply.command_patterns import Hit, flattened, mentions, needle
from skillpact.companions.comply.paths import TracePaths
from skillpact.companions.comply.timeline import MAX_ARGUMENT, Call
from skillpact.environment.paths import PathScope, entry_glob
from skillpact.skill import scopes
from skillpact.skill.globs import glob
from skillpact.support.wording import listing

_VERBS = {
    "run": ("run", "ran"),
    "read": ("read", "read"),
    "write": ("write", "wrote"),
    "fetch": ("reach", "reached"),
    "tool": ("call", "called"),
    "skill": ("load", "loaded"),
    "agent": ("delegate to", "delegated to"),
}
KEYS = tuple(_VERBS)
_ANY_USE = ("shell", "other")  # kinds of call that can run, read, write and fetch
_DOT_FILE = re.compile(r"(^|/)\.[^/]*$")
UNKNOWN_TOOL = "we do not know what this tool does"


class Pattern:
    """An action matches if any one entry does, unless `exception` matches the same effect."""

    def __init__(
        self,
        entries: Mapping[str, Sequence[str]],
        arguments: Mapping[str, str],
        exception: "Pattern | None" = None,
    ) -> None:
        self.entries, self._arguments, self._exception = entries, arguments, exception
        self.commands = command_patterns.in_all_spellings(entries.get("run", ()))
        self._paths = {v: PathScope(entries[v]) for v in ("read", "write") if v in entries}
        targets = [e for v in KEYS[1:4] for e in entries.get(v, ())]
        self._target_needles = [[needle(e).strip(".") * (e != scopes.LOCAL)] for e in targets]
        # A call can match only if it holds all the needles of one entry.
        self.needles = [*(command.needles for command in self.commands), *self._target_needles]
        # Or if it holds a glob, or removes a folder.
        hiding = ["*"] * bool(self._paths) + ["rm ", "mv "] * ("write" in entries)
        self.clues = [*self.needles, *([each] for each in hiding)]
        self.names_tools = any(key in entries for key in KEYS[4:])

    def __str__(self) -> str:
        return self.worded()

    def worded(self, *, is_past: bool = False) -> str:
        return " or ".join(
            f"{_VERBS[key][is_past]} {listing((f'`{entry}`' for entry in entries), 'or', 3)}"
            for key, entries in self.entries.items()
        )

    def is_named_in(self, prose: str) -> bool:
        text = flattened(prose.encode(errors="replace"))
        return any(all(each) and mentions(text, each) for each in self.needles)

    def may_concern_folder(self, text: str) -> bool:
        return self.names_tools or any(mentions(text, each) for each in self._target_needles)

    def hits(self, call: Call, effects: CallEffects, text: str, paths: TracePaths) -> Iterator[Hit]:
        """`text` is the command, flattened."""
        if self._exception and self._exception._tool_hit(call) == Hit():
            return
        if self.names_tools and (hit := self._tool_hit(call)):
            yield hit
        if call.lack and (self.needles if call.kind in _ANY_USE else call.kind in self.entries):
            yield Hit(doubt=call.lack)
        for index, effect in enumerate(effects.all):
            if hit := self._unexcused_hit(effect, text, paths):
                yield hit._replace(effect=index, doubt=effects.doubt or hit.doubt)
        if doubt := self._doubt_about_text(call, effects, text):
            yield Hit(Status(), doubt, effect=len(effects.all))

    def _unexcused_hit(self, effect: CallEffect, text: str, places: TracePaths) -> Hit | None:
        hit = self._effect_hit(effect, text, places)
        excuse = hit and self._exception and self._exception._effect_hit(effect, text, places)
        if not hit or (excuse and not excuse.doubt):
            return None
        return hit._replace(doubt="another program is given it to run") if effect.is_guess else hit

    def _doubt_about_text(self, call: Call, effects: CallEffects, text: str) -> str | None:
        doubt = UNKNOWN_TOOL if call.arguments and text else effects.doubt
        if doubt and any(mentions(text, each) for each in self.needles):
            return doubt
        is_in_code = effects.code and any(_has_words(effects.code, each) for each in self.needles)
        return "code that we cannot follow names it" if is_in_code else None

    def _tool_hit(self, call: Call) -> Hit | None:
        names = (call.tool, call.subject) if call.kind == "mcp" else (call.tool,)
        if any(glob(entry).matches(n) for entry in self.entries.get("tool", ()) for n in names):
            return self._argument_hit(call.arguments)
        entries = self.entries.get(call.kind, ()) if call.kind in ("skill", "agent") else ()
        return Hit() if call.encoded and any(is_named(e, call.subject) for e in entries) else None

    def _argument_hit(self, given: Mapping[str, str] | None) -> Hit | None:
        if given is None:
            return Hit(doubt="its arguments are not kept" if self._arguments else None)
        wanted, fits = self._arguments.items(), command_patterns.matches_text
        unmet = [key for key, text in wanted if not (key in given and fits(text, given[key]))]
        if any(len(given.get(key, "")) != MAX_ARGUMENT for key in unmet):
            return None
        return Hit(doubt="only the start of an argument is kept" if unmet else None)

    def _effect_hit(self, effect: CallEffect, text: str, places: TracePaths) -> Hit | None:
        if not (entries := self.entries.get(effect.verb)):
            return None
        if effect.verb == "run":
            found = filter(None, (command.hit(effect, text) for command in self.commands))
            return min(found, key=lambda hit: bool(hit.doubt or hit.dry_run_flag), default=None)
        if effect.verb == "fetch":
            is_match = any(scopes.matches("network", host, effect.target) for host in entries)
        else:
            is_match = places.is_in(self._paths[effect.verb], effect.target)
        if is_match:
            return Hit(effect.status, paths=(effect.target,))
        doubt = self._doubt_about_target(effect, text, places)
        return Hit(effect.status, doubt) if doubt else None

    def _doubt_about_target(self, effect: CallEffect, text: str, places: TracePaths) -> str | None:
        if effect.verb != "fetch" and "*" in effect.target and self._may_expand_to(effect, places):
            return "a glob decides what it touches"
        below, folder = map(entry_glob, self.entries.get("write", ())), places.spell(effect.target)
        if effect.is_removal and any(each.pattern.startswith(f"{folder}/") for each in below):
            return "it removes a folder that may hold it"
        is_possible = effect.is_dynamic and any(mentions(text, n) for n in self._target_needles)
        return "a variable decides what it touches" if is_possible else None

    def _may_expand_to(self, effect: CallEffect, places: TracePaths) -> bool:
        """The shell's `*` passes over names that start with a dot."""
        spelt = places.spell(effect.target)
        is_visible = spelt.rpartition("/")[2].startswith("*")
        entries = (e for e in self.entries[effect.verb] if not (is_visible and _DOT_FILE.search(e)))
        return any(entry_glob(entry).overlaps(glob(spelt)) for entry in entries)


def _has_words(code: str, needles: Sequence[str]) -> bool:
    """Whether they occur as whole words, so that `rm` is not found in `format`."""
    patterns = (rf"(?<![a-z]){re.escape(each.lstrip('_'))}(?![a-z])" for each in needles)
    return any(needles) and all(re.search(pattern, code, re.I) for pattern in patterns)


def is_named(pattern: str, name: str) -> bool:
    """A plugin's skill is called `plugin:name`."""
    return glob(pattern).matches(name) or glob(pattern).matches(name.rpartition(":")[2])
