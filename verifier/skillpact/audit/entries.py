"""Turns what one run touched into a scope entry that holds on another day and another machine."""

import re

from skillpact.environment.paths import entry_glob
from skillpact.environment.secret_mask import MASK, SecretMask
from skillpact.sandbox.view import View
from skillpact.skill.scopes import Effect
from skillpact.support import host
from skillpact.support.posix_paths import is_within

# A date, a time, a hash or a random part of a name, which the next run will not repeat.
_STAMP = re.compile(
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    r"|(?<=/tmp)[a-z0-9_]{8}(?![a-z0-9_])|(?<=/tmp\.)[A-Za-z0-9]{10}(?![A-Za-z0-9])"
    r"|(?<![0-9])(?:[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]{8,}(?![a-f]))(?:[-_T:.]?[0-9])*"
    r"|(?<![0-9A-Za-z])(?=[a-f]{0,64}[0-9])[0-9a-f]{7,64}(?![0-9A-Za-z])"
)


def lasting_entry(effect: Effect, entry: str, view: View, secrets: SecretMask) -> str:
    """The entry for a contract. It is empty where nothing but a passed secret would do."""
    entry = without_secrets(effect, entry, secrets)
    if effect == "network" or "/" not in entry:
        return entry
    if _is_this_machines_own(entry, view):
        *folders, name = entry.removesuffix("/**").split("/")
        is_in_the_home = "/".join(folders) == str(host.home())
        # A folder that is named by a hash tells nothing, and `/**/*/x` would be any x.
        named = max((i for i, each in enumerate(folders) if not _STAMP.fullmatch(each)), default=0)
        kept = [name] if is_in_the_home else [*folders[named:], name]
        entry = "/".join(["/**", *kept, *["**"] * entry.endswith("/**")])
    return _STAMP.sub("*", entry).replace("\\", "?")


def without_secrets(effect: Effect, entry: str, secrets: SecretMask) -> str:
    """The entry with a wildcard for each passed secret, or empty if too little is left of it."""
    masked: str = secrets.hide_in(entry)
    if masked == entry:
        return entry
    if effect == "network":
        domain = masked.rpartition(MASK)[2].partition(".")[2]
        return f"**.{domain}" if "." in domain else ""
    folder = masked.partition(MASK)[0].rpartition("/")[0]
    wild = masked.replace(MASK, "*")
    if not folder:
        return ""
    return wild if entry_glob(wild).contains(entry_glob(entry)) else f"{folder}/**"


def _is_this_machines_own(path: str, view: View) -> bool:
    """Whether it lies in the caller's home, or wherever the caller has installed a program."""
    mount, home = view.mount_of(path), str(host.home())
    is_installation = mount is not None and mount.source == mount.target and "/" in mount.target[1:]
    return is_installation or (home != "/" and path.startswith("/") and is_within(path, home))
