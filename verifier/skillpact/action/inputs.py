"""The Action's inputs, which action.yml passes through the environment."""

import os
from collections.abc import Mapping

from skillpact.errors import UsageError
from skillpact.wording import choices, show, suggest


class Inputs:
    def __init__(self, values: Mapping[str, object]) -> None:
        self._values = values

    @classmethod
    def from_environment(cls) -> "Inputs":
        prefix = "SKILLPACT_INPUT_"
        named = {name: value for name, value in os.environ.items() if name.startswith(prefix)}
        return cls({n.removeprefix(prefix).lower().replace("_", "-"): v for n, v in named.items()})

    def text(self, name: str) -> str:
        return str(self._values.get(name, "")).strip()

    def paths(self, name: str) -> list[str]:
        """One on each line; or separated by spaces, unless the line names something that exists."""
        lines = filter(None, map(str.strip, self.text(name).splitlines()))
        return [path for line in lines for path in ([line] if _is_one_path(line) else line.split())]

    def choice(self, name: str, accepted: tuple[str, ...]) -> str:
        """The first accepted value is the default."""
        value = self.text(name) or accepted[0]
        if value not in accepted:
            fix = suggest(value, accepted, f"Use {choices(accepted)}.")
            raise UsageError(f"The input `{name}` is {show(value)}. {fix}")
        return value

    def flag(self, name: str, *, default: bool = False) -> bool:
        return self.choice(name, ("true", "false") if default else ("false", "true")) == "true"

    def number(self, name: str) -> str:
        value = self.text(name)
        if value and not (value.isascii() and value.isdigit() and len(value) < 10):
            raise UsageError(f"The input `{name}` is {show(value)}. Use a whole number.")
        return value


def _is_one_path(line: str) -> bool:
    from glob import iglob

    return os.path.exists(line) or (" " in line and "**" not in line and any(iglob(line)))
