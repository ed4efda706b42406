"""Changes to what the files of a skill or a plugin can do."""

import re
from collections.abc import Iterator

from skillpact.analysis.found import Analysis, Found
from skillpact.analysis.imports import package_key
from skillpact.analysis.marks import LOOPBACK
from skillpact.analysis.programs import PLAIN_UTILITIES
from skillpact.analysis.shell.launchers import program_name
from skillpact.audit.found_audit import action_of, declares
from skillpact.diff.change import Change, Direction
from skillpact.skill.allowed_tools import grant_covers, needs_no_permission
from skillpact.skill.contract import Contract
from skillpact.skill.source import Place
from skillpact.support.wording import clip

_FIRST = ("hook", "opaque")  # the gravest
_SAME_PROGRAMS = {"pip3": "pip", "apt-get": "apt", "bash": "sh", "zsh": "sh", "uvx": "uv"}
_INTERPRETER_OF = {"uv": "python", "npx": "node", "npm": "node"}  # which it runs anyway


def compare_found(old: Analysis, new: Analysis, declared: Contract | None) -> Iterator[Change]:
    """`declared` is the earlier contract: what that allowed is nothing new."""
    before, after = _by_identity(old), _by_identity(new)
    for identity, found in sorted(after.items(), key=lambda pair: pair[1].kind not in _FIRST):
        earlier = before.get(identity)
        if earlier and (_is_in_use(earlier) or not _is_in_use(found)):
            yield from _other_version(earlier, found)
        elif not _was_allowed(found, old, declared) and (way := _direction(found, old)):
            way = "changed" if found.is_not_run else way
            yield Change(way, found.kind, _message(found, old), found.place)
    yield from _reworded_hooks(old, new)
    yield from _more_unknown(old, new, declared)
    for identity, found in before.items():
        if identity not in after and found.kind in ("network", "exec") and _is_notable(found):
            message = f"It can no longer {action_of(found)}."
            yield Change("narrowed", found.kind, message, Place(found.place.file))


def _by_identity(analysis: Analysis) -> dict[tuple[str, ...], Found]:
    """Each thing once, at its surest line, by what makes it the same wherever it stands."""
    known = (each for each in analysis.found if each.target is not None)
    ranked = sorted(
        known, key=lambda e: (not _is_in_use(e), not e.is_certain, e.origin == "instructions")
    )
    found: dict[tuple[str, ...], Found] = {}
    for each in ranked:
        target = each.identity or each.target or ""
        if each.package:
            target = ":".join(package_key(*each.package[:2]))
        elif each.kind == "exec":
            target = _program(target)
        elif each.kind == "opaque" and not each.identity:
            target = analysis.digest_of(each.path)
        elif each.kind in ("read", "write") and not each.is_secret:
            target = _folder_of(target)
        if each.kind == "package" and (first := found.get((each.kind, target))):
            found[each.kind, target] = first if _version(first) else each
        found.setdefault((each.kind, target), each)
    return found


def _is_in_use(found: Found) -> bool:
    """False for a README or a sample: the same thing in a script is then still new."""
    return not found.is_not_run and not found.path.endswith("README.md")


def _program(name: str) -> str:
    return _SAME_PROGRAMS.get(program_name(name), program_name(name))


def _folder_of(path: str) -> str:
    """An application's own folder in the home counts as one place."""
    own = re.match(r"~/(\.config/|\.cache/|\.local/share/|Library/[^/]+/)?[^/]+", path)
    return own[0] if own else path


def _version(found: Found) -> str:
    return found.package.version if found.package else ""


def _other_version(old: Found, new: Found) -> Iterator[Change]:
    if _version(old) != _version(new):
        versions = f"{_version(new) or 'any version'} in place of {_version(old) or 'any version'}"
        way: Direction = "widened" if _source(new) not in ("", _source(old)) else "changed"
        yield Change(way, "package", f"Of {new.target} it takes {versions}.", new.place)


def _source(found: Found) -> str:
    """Where a package comes from, if that is a repository or an address and not the index."""
    return re.sub(r"[#@][^/]*$", "", _version(found)) if "/" in _version(found) else ""


def _reworded_hooks(old: Analysis, new: Analysis) -> Iterator[Change]:
    earlier = [each for each in old.found if each.kind == "hook"]
    identities, commands = {e.identity for e in earlier}, {e.target for e in earlier}
    for each in new.found:
        if each.kind == "hook" and each.identity in identities and each.target not in commands:
            message = f"When {each.detail}, it now runs `{clip(each.target or '', 120)}`."
            yield Change("changed", "hook", message, each.place)


def _covers(earlier: str, occasion: str) -> bool:
    """A server under any name starts as often, and a narrower matcher fires less often."""
    (event, _, matcher), (event_now, _, matcher_now) = (
        re.sub(r"server .* starts", "", each).partition(" for ") for each in (earlier, occasion)
    )
    is_narrower = not matcher or set(matcher_now.split("|")) <= set(matcher.split("|"))
    return event == event_now and is_narrower


def _was_allowed(found: Found, old: Analysis, declared: Contract | None) -> bool:
    target = found.target or ""
    if found.kind == "grant":
        grants = (each.target or "" for each in old.found if each.kind == "grant")
        if any(grant_covers(grant, target) for grant in grants):
            return True
    elif found.kind == "hook":
        same = (each for each in old.found if (each.kind, each.target) == ("hook", target))
        return any(_covers(each.detail, found.detail) for each in same)
    elif found.kind == "exec":
        earlier = (
            _INTERPRETER_OF.get(each.target or "") for each in old.found if each.kind == "exec"
        )
        if _program(target) in ("sh", *earlier, *map(_program, old.interpreters)):
            return True
    return declared is not None and declares(declared, found)


def _is_notable(found: Found) -> bool:
    return found.target not in PLAIN_UTILITIES and found.is_certain


def _direction(found: Found, old: Analysis) -> Direction | None:
    """None for what is not worth a line."""
    target = found.target or ""
    if found.kind == "exec" and target in PLAIN_UTILITIES:
        return None
    if found.kind in ("read", "write") and not found.is_secret:
        outside = ("~", "/") if found.kind == "write" else "~"
        is_outside = target.startswith(outside) and found.origin != "instructions"
        is_first_write = found.kind == "write" and all(e.kind != "write" for e in old.found)
        return "widened" if is_outside or (is_first_write and found.origin == "code") else "changed"
    is_harmless = (
        (found.kind == "variable" and not found.is_secret)
        or (found.kind == "grant" and needs_no_permission(target))
        or (found.kind == "package" and target.startswith("@types/"))
        or (target == LOOPBACK and found.origin == "instructions")
    )
    return "changed" if is_harmless else "widened"


def _message(found: Found, old: Analysis) -> str:
    target = clip(found.target or "", 120)
    if found.effect:
        return f"It can now {action_of(found)}."
    if found.kind == "opaque" and found.identity:  # of one line
        return f"In {target}, {re.sub('^it ', 'it now ', found.detail)}."
    was_opaque = any(
        (e.kind, e.path, e.detail) == ("opaque", found.path, found.detail) for e in old.found
    )
    has = "changes" if was_opaque else "now holds"
    return {
        "variable": f"It now reads the {'secret' if found.is_secret else 'variable'} {target}.",
        "package": f"It now uses the package {target}.",
        "grant": f"It now grants itself {target}.",
        "hook": f"It now runs `{target}` unasked, when {found.detail}.",
        "opaque": f"It {has} what cannot be read in {target}: {found.detail}.",
    }[found.kind]


def _more_unknown(old: Analysis, new: Analysis, declared: Contract | None) -> Iterator[Change]:
    """They cannot be told apart, so they are counted, and the one on a new line is named."""
    for effect in ("network", "exec"):
        before, after = (
            [
                e
                for e in each.found
                if (e.kind, e.target) == (effect, None) and e.is_certain and not e.is_not_run
            ]
            for each in (old, new)
        )
        if len(after) > len(before) and not (declared and declared.reach(effect).is_unlimited):
            lines = {each.place.excerpt and each.place.excerpt.text.strip() for each in before}
            found = next(
                (e for e in after if e.place.excerpt and e.place.excerpt.text.strip() not in lines),
                after[-1],
            )
            yield Change("widened", effect, f"It can now {action_of(found)}.", found.place)
