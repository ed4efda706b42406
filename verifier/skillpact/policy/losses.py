"""What a translation loses, in few lines: grants that lose the same thing share one."""

from collections.abc import Iterable

from skillpact.policy.entries import object_of
from skillpact.policy.model import Decision
from skillpact.skill.scopes import Effect
from skillpact.support.wording import listing, show


class Losses:
    """Collects and groups what a translation loses."""

    def __init__(self, lines: Iterable[str] = ()) -> None:
        self._lines = dict.fromkeys(lines)
        self._grouped: dict[tuple[str, str], dict[str, None]] = {}

    def add(self, *lines: str) -> None:
        """An empty line is no loss."""
        self._lines |= dict.fromkeys(filter(None, lines))

    def of_entry(self, grant: tuple[Effect, str, Decision, bool], loss: str) -> None:
        effect, entry, decision, _ = grant
        names = self._grouped.setdefault((f"{decision} {effect}", loss), {})
        names[object_of(effect, entry)] = None

    def of_command(self, line: str, decision: Decision, loss: str) -> None:
        self._grouped.setdefault((f"{decision} command", loss), {})[show(line)] = None

    def of_tool(self, name: str, decision: Decision, loss: str) -> None:
        self._grouped.setdefault((f"{decision} tool", loss), {})[show(name)] = None

    @property
    def lines(self) -> tuple[str, ...]:
        grouped = (
            f"{subject} {listing(names, limit=len(names))}: {loss}."
            for (subject, loss), names in self._grouped.items()
        )
        return (*grouped, *self._lines)
