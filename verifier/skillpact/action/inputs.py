"""The Action's inputs, which action.yml passes through the environment."""

import os
from collections.abc import Iterator, Mapping
from glob import iglob
from typing import Literal, NamedTuple, get_args

from skillpact.audit.results import AuditMode
from skillpact.support.errors import UsageError
from skillpact.support.wording import choices, show, suggest

Mode = Literal["check", "archive", "archive-digest", "merge", "traces-only"]


class Input(NamedTuple):
    """One input: its values, and where it takes effect."""

    kind: (
        Literal["text", "paths", "number"] | tuple[str, ...]
    )  # of choices, the first is the default
    modes: tuple[Mode, ...]  # in any other, a value that is not the default is refused
    is_flag: bool = False  # of `check` too, by the same name


_SWITCH = ("false", "true")
_ALL: tuple[Mode, ...] = get_args(Mode)
_CHECK: tuple[Mode, ...] = ("check",)
_TESTS: tuple[Mode, ...] = ("check", "archive")
_SKILLS: tuple[Mode, ...] = (*_TESTS, "archive-digest")

INPUTS = {
    "path": Input("paths", (*_SKILLS, "traces-only")),
    "exclude": Input("paths", _TESTS, is_flag=True),
    "contract": Input("text", _TESTS, is_flag=True),
    "min-level": Input("text", (*_SKILLS, "merge"), is_flag=True),
    "instructions-min-level": Input("text", ("check", "merge"), is_flag=True),
    "ignore": Input("text", _CHECK, is_flag=True),
    "accept-label": Input("text", _CHECK),
    "comment": Input(_SWITCH, ("check", "merge")),
    "trusted-key": Input("text", _CHECK, is_flag=True),
    "require-signature": Input(_SWITCH, _CHECK, is_flag=True),
    "trust-config": Input("text", _SKILLS, is_flag=True),
    "fail-on-widen": Input(_SWITCH, ("check", "merge")),
    "policy": Input("text", (*_SKILLS, "merge"), is_flag=True),
    "allow-uncontracted": Input(_SWITCH, _CHECK, is_flag=True),
    "changed-only": Input(_SWITCH, _CHECK),
    "run-tests": Input(("true", "false"), _ALL),
    "audit": Input(get_args(AuditMode), _TESTS, is_flag=True),
    "check-idempotent": Input(_SWITCH, _TESTS, is_flag=True),
    "pass-env": Input("text", _TESTS, is_flag=True),
    "install": Input(("true", "false"), _TESTS),
    "allow-local": Input(_SWITCH, _TESTS, is_flag=True),
    "allow-fork-network": Input(_SWITCH, _TESTS),
    "skills-path": Input("paths", _TESTS, is_flag=True),
    "python-version": Input("text", _TESTS),
    "jobs": Input("number", _TESTS, is_flag=True),
    "shard": Input("text", _CHECK, is_flag=True),
    "merge": Input("paths", ("merge",)),
    "archive": Input(_SWITCH, ("archive", "archive-digest")),
    "archive-format": Input(("tar.gz", "zip", "skill"), ("archive",)),
    "sign": Input(("false", "sigstore"), ("archive", "archive-digest")),
    "archive-digest": Input("text", ("archive-digest",)),
    "traces": Input("paths", _ALL),
    "spec": Input("text", _ALL),
    "threshold": Input("text", _ALL),
    "traces-only": Input(_SWITCH, ("traces-only",)),
    "fix-apparmor": Input(("auto", "true", "false"), _ALL),
    "token": Input("text", _ALL),
}


class ActionInputs:
    """The values that one step was given."""

    def __init__(self, values: Mapping[str, object]) -> None:
        self._values = values

    @classmethod
    def from_environment(cls) -> "ActionInputs":
        prefix = "SKILLPACT_INPUT_"
        named = {name: value for name, value in os.environ.items() if name.startswith(prefix)}
        return cls({n.removeprefix(prefix).lower().replace("_", "-"): v for n, v in named.items()})

    def text(self, name: str) -> str:
        return str(self._values.get(name, "")).strip()

    def paths(self, name: str) -> list[str]:
        """One on each line; or separated by spaces, unless the line names something that exists."""
        lines = filter(None, map(str.strip, self.text(name).splitlines()))
        return [path for line in lines for path in ([line] if _is_one_path(line) else line.split())]

    def is_set(self, name: str) -> bool:
        """Whether it has a value other than its default."""
        kind = INPUTS[name].kind
        default = kind[0] if isinstance(kind, tuple) else "." if name == "path" else ""
        return self.text(name) not in ("", default)

    def checked_mode(self) -> Mode:
        """What the step is to do. Raises UsageError for a bad value, or an unused one."""
        for name, each in INPUTS.items():
            if fix := _fix_for(self.text(name), each):
                raise UsageError(f"The input `{name}` is {show(self.text(name))}. {fix}")
        unsaid: Mode = "archive" if self.is_set("sign") else "check"
        mode = next((each for each in _ALL[:0:-1] if self.is_set(each)), unsaid)
        for name, each in INPUTS.items():
            if self.is_set(name) and mode not in each.modes:
                raise UsageError(
                    f"The input `{name}` has no effect beside `{mode}`. "
                    "Remove it, or give it to a step of its own."
                )
        return mode

    def flags(self) -> Iterator[str]:
        """The inputs that are flags of `check`, as its command line has them."""
        for name, each in INPUTS.items():
            if each.is_flag and self.is_set(name):
                values = self.paths(name) if each.kind == "paths" else [self.text(name)]
                yield from (
                    f"--{name}" if each.kind == _SWITCH else f"--{name}={v}" for v in values
                )


def _fix_for(value: str, wanted: Input) -> str | None:
    if value and isinstance(wanted.kind, tuple) and value not in wanted.kind:
        return suggest(value, wanted.kind, f"Use {choices(wanted.kind)}.")
    is_number = value.isascii() and value.isdigit() and len(value) < 10
    return "Use a whole number." if value and wanted.kind == "number" and not is_number else None


def _is_one_path(line: str) -> bool:
    return os.path.exists(line) or (" " in line and "**" not in line and any(iglob(line)))
