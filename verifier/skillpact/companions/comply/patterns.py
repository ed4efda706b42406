"""Which actions a step of a spec is about."""

from collections.abc import Iterator, Mapping, Sequence

from skillpact.analysis.shell import Status
from skillpact.companions.comply.call_effects import CallEffect, CallEffects
from skillpact.companions.comply.command_patterns import (
    CommandPattern,
    Hit,
    flattened,
    has_words,
    matches_text,
    mentions,
    needle,
    spellings,
)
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
        texts = (each for text in entries.get("run", ()) for each in spellings(text))
        self.commands = [CommandPattern(text) for text in dict.fromkeys(texts)]
        self._paths = {v: PathScope(entries[v]) for v in ("read", "write") if v in entries}
        targets = [e for v in KEYS[1:4] for e in entries.get(v, ())]
        self._target_needles = [
            [needle(e).strip(".") if e != scopes.LOCAL else ""] for e in targets
        ]
        # A call can match only if it holds all the needles of one entry.
        self.needles = [*(command.needles for command in self.commands), *self._target_needles]
        self.names_paths = bool(self._paths)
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
        return any(mentions(text, each) for each in self._target_needles)

    def hits(
        self, call: Call, call_effects: CallEffects, text: str, places: TracePaths
    ) -> Iterator[Hit]:
        """`text` is the command, flattened."""
        exception = self._exception
        if exception and exception._tool_hit(call) == Hit():
            return
        if self.names_tools and (hit := self._tool_hit(call)):
            yield hit
        if call.lack and self._concerns(call):
            yield Hit(doubt=call.lack)
        doubt = (
            call_effects.problem and f"it cannot be parsed for certain, as {call_effects.problem}"
        )
        for index, effect in enumerate(call_effects.all):
            if hit := self._effect_hit(effect, text, places):
                excused = exception._effect_hit(effect, text, places) if exception else None
                if not excused or excused.doubt:
                    guess = "another program is given it to run" if effect.is_guess else None
                    yield hit._replace(effect=index, doubt=doubt or guess or hit.doubt)
        doubt = UNKNOWN_TOOL if call.arguments and text else doubt
        if doubt and any(mentions(text, each) for each in self.needles):
            yield Hit(Status(), doubt, None, len(call_effects.all))
        elif call_effects.code and any(has_words(call_effects.code, each) for each in self.needles):
            yield Hit(Status(), "code that we cannot follow names it", None, len(call_effects.all))

    def _concerns(self, call: Call) -> bool:
        if call.kind in ("shell", "other"):
            return bool(self.needles)
        return call.kind in self.entries

    def _tool_hit(self, call: Call) -> Hit | None:
        names = (call.tool, call.subject) if call.kind == "mcp" else (call.tool,)
        if any(glob(entry).matches(n) for entry in self.entries.get("tool", ()) for n in names):
            if self._arguments and call.arguments is None:
                return Hit(doubt="its arguments are not kept")
            given = call.arguments or {}
            unmet = [
                given.get(key, "")
                for key, wanted in self._arguments.items()
                if key not in given or not matches_text(wanted, given[key])
            ]
            if all(len(value) == MAX_ARGUMENT for value in unmet):
                return Hit(doubt="only the start of an argument is kept" if unmet else None)
        if call.kind in ("skill", "agent") and call.encoded is not None:
            entries = self.entries.get(call.kind, ())
            return Hit() if any(is_named(entry, call.subject) for entry in entries) else None
        return None

    def _effect_hit(self, effect: CallEffect, text: str, places: TracePaths) -> Hit | None:
        if effect.verb not in self.entries:
            return None
        if effect.verb == "run":
            found = filter(None, (command.hit(effect, text) for command in self.commands))
            return min(found, key=lambda hit: bool(hit.doubt or hit.dry_run_flag), default=None)
        if effect.verb == "fetch":
            is_match = any(
                scopes.matches("network", e, effect.target) for e in self.entries["fetch"]
            )
        else:
            is_match = places.is_in(self._paths[effect.verb], effect.target)
        if is_match:
            return Hit(effect.status, paths=(effect.target,))
        if effect.verb != "fetch" and "*" in effect.target and self._may_expand_to(effect, places):
            return Hit(effect.status, "a glob decides what it touches")
        if effect.is_removal and self._lies_below(places.spell(effect.target)):
            return Hit(effect.status, "it removes a folder that may hold it")
        is_possible = effect.is_dynamic and any(mentions(text, n) for n in self._target_needles)
        return Hit(effect.status, "a variable decides what it touches") if is_possible else None

    def _lies_below(self, folder: str) -> bool:
        entries = self.entries.get("write", ())
        return any(entry_glob(entry).pattern.startswith(f"{folder}/") for entry in entries)

    def _may_expand_to(self, effect: CallEffect, places: TracePaths) -> bool:
        """The shell's `*` passes over names that start with a dot."""
        spelt = places.spell(effect.target)
        is_visible = spelt.rpartition("/")[2].startswith("*")
        entries = (
            e
            for e in self.entries[effect.verb]
            if not (is_visible and f"/{e}".rpartition("/")[2][0] == ".")
        )
        return any(entry_glob(entry).overlaps(glob(spelt)) for entry in entries)


def is_named(pattern: str, name: str) -> bool:
    """A plugin's skill is called `plugin:name`."""
    return glob(pattern).matches(name) or glob(pattern).matches(name.rpartition(":")[2])
