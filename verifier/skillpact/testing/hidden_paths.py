"""Explains a failure by a path that exists on this machine, and that the sandbox hid."""

import os
import posixpath
import re
from collections import deque

from skillpact.analysis import sensitive
from skillpact.audit import exemptions
from skillpact.environment.paths import spell
from skillpact.environment.skill_environment import SkillEnvironment
from skillpact.environment.workspace import Listing
from skillpact.sandbox import events
from skillpact.sandbox.view import HOME, SKILLS
from skillpact.support import host
from skillpact.support.posix_paths import is_within
from skillpact.support.wording import clip

# Each is asked of the host, which tells a skill that a path exists, so they are few.
_MAX_PRINTED, _MAX_MISSED = 5, 20
_PRINTED_PATH = re.compile(r"(?<![\w./:~-])/[\w.@+-]+(?:/[\w.@+-]+)+(?<!\.)")
_SETTINGS = re.compile(r"^~/\.|(\.(cnf|conf|cfg|ini)|rc)$")
_NAMED_ERROR = re.compile(r"\w(Error|Exception)\b")
_NOT_FOUND = re.compile(r"No such file|ENOENT|FileNotFound")
# Programs try these all the time, and no setting shows them.
_NEVER_SHOWN = ("/etc", "/proc", "/sys", "/dev", "/run", "/var/run", "/usr", "/lib", "/lib64")
_KEEP = "To show it read-only, put it or its folder in SKILLPACT_SANDBOX_KEEP."


class HiddenPaths:
    """Remembers the last paths that one case did not find."""

    def __init__(self, environment: SkillEnvironment) -> None:
        self._environment = environment
        self._missed: deque[str] = deque(maxlen=_MAX_MISSED)

    def observe(self, event: events.Event) -> None:
        match event:
            case (
                events.NotFound(path=path) | events.Opened(path=path, error="ENOENT", creates=False)
            ):
                if path not in self._missed and self._outside(path):
                    self._missed.append(path)

    def explanation(self, printed: str, listing: Listing) -> str:
        """A sentence and its fix, or nothing. `printed` is the end of the case's output."""
        named = [*dict.fromkeys(map(posixpath.normpath, _PRINTED_PATH.findall(printed)[::-1]))]
        missed = (path for path in reversed(self._missed) if self._may_matter(path, printed))
        for path in (*[*filter(self._outside, named)][:_MAX_PRINTED], *missed):
            outside = self._outside(path)
            if path not in listing and not self._is_shown(path) and os.path.exists(outside):
                shown = clip(spell(path, self._environment.skill_dir), 300)
                if is_within(path, SKILLS) and not is_within(path, self._environment.skill_dir):
                    shown = clip(f"$SKILL_DIR/..{path.removeprefix(SKILLS)}", 300)
                return f"It looked for {shown}, which the sandbox hides. {self._fix(path)}"
        return ""

    def _outside(self, path: str) -> str:
        """Where the case would have looked without the sandbox. Empty for what stays unasked."""
        folder, skill_dir = self._environment.skill.folder, self._environment.skill_dir
        for inside, outside in ((HOME, host.home()), (skill_dir, folder), (SKILLS, folder.parent)):
            if is_within(path, inside):
                path = f"{outside}{path.removeprefix(inside)}"
                break
        else:
            if not path.startswith("/") or any(is_within(path, f) for f in _NEVER_SHOWN):
                return ""
        stores = (*sensitive.CREDENTIALS, *sensitive.LOGIN_SETTINGS)
        is_unasked = is_within(path, "/skillpact") or sensitive.store_of(stores, path)
        return "" if is_unasked else path

    def _may_matter(self, path: str, printed: str) -> bool:
        """Programs look for settings and caches, and do without them."""
        spelt = spell(path, self._environment.skill_dir)
        is_optional = _SETTINGS.search(spelt) or exemptions.exempts(exemptions.CACHES, spelt)
        has_other_cause = _NAMED_ERROR.search(printed) and not _NOT_FOUND.search(printed)
        return posixpath.basename(path) in printed or not (is_optional or has_other_cause)

    def _is_shown(self, path: str) -> bool:
        view = self._environment.view
        return view.has(path) or any(is_within(each, path) for each in (*view.mounts, *view.links))

    def _fix(self, path: str) -> str:
        if is_within(path, self._environment.skill_dir):
            return "Tests do not see files that git ignores, or that may hold secrets: commit it."
        if is_within(path, SKILLS):
            return "Move it into the skill, or name its skill in requirements.skills."
        if is_within(path, HOME):
            return f"{_KEEP} Tests have a home of their own, so also give the case its full path."
        return f"If it is a program, name it in permissions.exec.scope. {_KEEP}"
