"""What OpenClaw's and AgenShield's frontmatter says about running a skill."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from skillpact.skill.contract import Argv
from skillpact.skill.skill_md import SkillMd
from skillpact.skill.source import Problem
from skillpact.support.wording import choices, show

_DISPATCHES = ("bash", "node", "python", "tool")
_ARGUMENT_MODES = ("single", "multi", "raw")
_SECURITY_LEVELS = ("low", "medium", "high")
_AUDIT_LEVELS = ("debug", "info", "warn", "error")


class Needs(NamedTuple):
    """What the frontmatter requires of the machine."""

    programs: tuple[str, ...] = ()
    one_of_programs: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()  # of the harness itself, which only it can check
    systems: tuple[str, ...] = ()  # as `sys.platform` names them; none stands for all
    are_waived: bool = False  # all but the systems


class HarnessFields(NamedTuple):
    """The harness-specific fields of one SKILL.md."""

    needs: Needs = Needs()
    is_user_invocable: bool = True
    is_model_invocable: bool = True
    dispatch: str | None = None  # what the caller's text goes to
    dispatch_tool: str | None = None
    takes_words: bool = False  # rather than one line of text
    allowed_commands: tuple[Argv, ...] | None = None  # each command starts with one of these
    needs_approval: bool = False
    security_level: str | None = None
    problems: tuple[Problem, ...] = ()


def read_harness_fields(md: SkillMd) -> HarnessFields:
    top = _Section(md, {key: field.value for key, field in md.fields.items()}, None, [])
    shield = top.section("agenshield")
    has_openclaw = isinstance(md.get("metadata"), dict)
    claw = top.section("metadata").section("openclaw") if has_openclaw else top.section("openclaw")
    # Other harnesses use `requires` for a list of skills, or for a sentence.
    owners = (claw, top) if isinstance(md.get("requires"), dict) else (claw,)
    requires = [owner.section("requires") for owner in owners]

    def required(key: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for each in requires for name in each.strings(key) or ()))

    commands = shield.strings("allowed-commands")
    shield.choice("audit-level", _AUDIT_LEVELS)
    return HarnessFields(
        needs=Needs(
            programs=required("bins"),
            one_of_programs=required("anyBins"),
            variables=required("env"),
            settings=required("config"),
            systems=claw.strings("os") or (),
            are_waived=claw.flag("always"),
        ),
        is_user_invocable=top.flag("user-invocable", default=True),
        is_model_invocable=not top.flag("disable-model-invocation"),
        dispatch=top.choice("command-dispatch", _DISPATCHES)
        or ("bash" if shield.members else None),
        dispatch_tool=top.text("command-tool"),
        takes_words=top.choice("command-arg-mode", _ARGUMENT_MODES) == "multi",
        allowed_commands=None if commands is None else tuple(tuple(c.split()) for c in commands),
        needs_approval=shield.flag("required-approval"),
        security_level=shield.choice("security-level", _SECURITY_LEVELS),
        problems=tuple(top.problems),
    )


class _Section:
    """A mapping whose keys work in kebab-case and in camelCase alike."""

    def __init__(
        self, md: SkillMd, members: Mapping[Any, Any], field: str | None, problems: list[Problem]
    ) -> None:
        self._md, self._field, self.problems = md, field, problems
        self.members = {_plain(str(key)): (str(key), value) for key, value in members.items()}

    def section(self, key: str) -> "_Section":
        members = self._get(key, dict, "a set of keys and values") or {}
        return _Section(self._md, members, self._field or self._spelling(key), self.problems)

    def strings(self, key: str) -> tuple[str, ...] | None:
        items = self._get(key, list, "a list")
        if items and not all(isinstance(item, str) and item.strip() for item in items):
            self._complain(key, "a list of names")
            return ()
        return None if items is None else tuple(items)

    def text(self, key: str) -> str | None:
        value: str | None = self._get(key, str, "text")
        return value

    def flag(self, key: str, *, default: bool = False) -> bool:
        value = self.members.get(_plain(key), (key, None))[1]
        if value in ("true", "false"):  # harnesses that keep all values as strings
            return bool(value == "true")
        return default if self._get(key, bool, "true or false") is None else bool(value)

    def choice(self, key: str, accepted: tuple[str, ...]) -> str | None:
        value = self.text(key)
        if value is None or value in accepted:
            return value
        self._complain(key, choices(accepted))
        return None

    def _get(self, key: str, kind: type, wanted: str) -> Any:
        value = self.members.get(_plain(key), (key, None))[1]
        if value is None or isinstance(value, kind):
            return value
        self._complain(key, wanted)
        return None

    def _spelling(self, key: str) -> str:
        return self.members.get(_plain(key), (key, None))[0]

    def _complain(self, key: str, wanted: str) -> None:
        spelling, value = self.members[_plain(key)]
        message = f"`{spelling}` is {show(str(value), 60)}, so no tool of this skill will run."
        place = self._md.place(self._field or spelling)
        self.problems.append(Problem(message, f"Write {wanted}.", place))


def _plain(key: str) -> str:
    return re.sub("[-_]", "", key).lower()
