"""The host's system folders without their secrets, and an /etc of our own."""

import json
import os
import re
import shutil
import stat
from collections.abc import Iterable
from itertools import accumulate
from pathlib import Path

from skillpact.sandbox.certificates import copy_certificates, trusted_paths
from skillpact.sandbox.view import HOME, Link, Mount, View, resolve
from skillpact.support import host
from skillpact.support.errors import MachineError
from skillpact.support.posix_paths import is_within

HOSTNAME = "sandbox"
USER_ID = 1000

_ENTRIES_WORTH_COPYING = 40
_PROGRAM_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store")
_SETTINGS_AMONG_PROGRAMS = ("/usr/etc", "/usr/local/etc")
_GENERATED_DATA = ("/var/lib/texmf", "/var/lib/ghostscript", "/var/cache/fontconfig")
# What programs need from /etc in order to start, draw text and check certificates.
_PUBLIC_IN_ETC = re.compile(
    r"alternatives|fonts|ld\.so\.cache|localtime|os-release|services|protocols|mime\.types|magic"
    r"|papersize|crypto-policies|ImageMagick-\d|java(-.*)?|libreoffice|texmf|ghostscript|R"
    r"|matplotlibrc|chromium\.d"
)
_CERTIFICATES = (
    *("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "pki/tls/certs", "pki/tls/cert.pem"),
    *("pki/ca-trust/extracted", "ca-certificates/extracted"),
)
# Without these, Chrome asks Google for the time, updates and dictionaries at each start.
_CHROME_POLICY = {
    **dict.fromkeys(("BrowserNetworkTimeQueriesEnabled", "ComponentUpdatesEnabled"), False),
    **dict.fromkeys(("DefaultSearchProviderEnabled", "SpellcheckEnabled"), False),
    **dict.fromkeys(("BrowserSignin", "SafeBrowsingProtectionLevel"), 0),
}
_OWN_ETC = {
    "passwd": f"sandbox:x:{USER_ID}:{USER_ID}::{HOME}:/bin/sh\n",
    "group": f"sandbox:x:{USER_ID}:\n",
    "hosts": f"127.0.0.1 localhost {HOSTNAME}\n::1 localhost {HOSTNAME}\n",
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
    # Git is not to read every file again just because a folder was copied.
    "gitconfig": "[core]\ncheckStat=minimal\ntrustCtime=false\n",
    "chromium/policies/managed/quiet.json": json.dumps(_CHROME_POLICY),
    "opt/chrome/policies/managed/quiet.json": json.dumps(_CHROME_POLICY),
}


def system_view(folder: Path, private: Iterable[str]) -> View:
    """Builds /etc in `folder`. The `private` folders stay hidden even if they lie below /usr."""
    mounts, links = [], []
    for path in _PROGRAM_FOLDERS:
        if os.path.islink(path):
            links.append(Link(path, os.readlink(path)))
        elif os.path.isdir(path):
            mounts.append(Mount(path, path))
    (empty := folder / "empty").mkdir()
    below_usr = [path for path in private if is_within(path, "/usr") and path != "/usr"]
    hidden = sorted({*_SETTINGS_AMONG_PROGRAMS, *below_usr})
    for index, path in enumerate(hidden):
        is_covered = any(is_within(path, other) for other in hidden[:index])
        if not is_covered and os.path.isdir(path) and not os.path.islink(path):
            mounts.append(Mount(str(empty), path))
    mounts += [Mount(path, path) for path in _GENERATED_DATA if os.path.isdir(path)]
    try:
        return _with_certificates(View([*mounts, *_etc(folder / "etc")], links), folder)
    except OSError as error:  # it would blame the file of /etc that was being copied
        raise MachineError(
            f"The sandbox cannot be set up in {folder.parent}: {error.strerror or 'a copy failed'}."
            " Make room there, or set TMPDIR to another folder."
        ) from None


def _etc(etc: Path) -> list[Mount]:
    """What is small is copied once, since each mount adds to the start of every command."""
    etc.mkdir()
    for name, content in _OWN_ETC.items():
        (etc / name).parent.mkdir(parents=True, exist_ok=True)
        (etc / name).write_text(content)
    mounts = [Mount(str(etc), "/etc")]
    for name in (*filter(_PUBLIC_IN_ETC.fullmatch, os.listdir("/etc")), *_CERTIFICATES):
        source, copy = f"/etc/{name}", etc / name
        if not _is_public(source):
            continue
        copy.parent.mkdir(parents=True, exist_ok=True)
        if not os.path.isdir(source):
            shutil.copyfile(source, copy)
        elif _is_small(source):
            shutil.copytree(
                source, copy, symlinks=True, ignore=_not_public, copy_function=shutil.copy
            )
        else:
            copy.mkdir()
            mounts.append(Mount(os.path.realpath(source), source))
    return mounts


def _with_certificates(view: View, folder: Path) -> View:
    """The caller's bundles keep their paths, so that the variables which name them hold."""
    paths = sorted({path for each in trusted_paths().values() for path in each})
    for number, path in enumerate(paths):
        inside = resolve(path, view.read_link).path
        mount, shown = view.mount_of(inside), view.host_path(inside)
        if mount and mount.source == str(folder / "etc") and shown and not os.path.exists(shown):
            copy_certificates(path, Path(shown))
        elif not mount and (os.path.isfile(path) or _is_free_for_a_mount(inside)):
            copy_certificates(path, copy := folder / f"certificates-{number}")
            view = view.adding(Mount(str(copy), inside)) if copy.exists() else view
    return view


def _is_free_for_a_mount(folder: str) -> bool:
    """A mount over the home or a top folder would hide the programs that are shown below it."""
    return "/" in folder[1:] and not is_within(str(host.home()), folder)


def _is_public(path: str) -> bool:
    return os.path.exists(path) and bool(os.stat(path).st_mode & stat.S_IROTH)


def _not_public(folder: str, names: list[str]) -> list[str]:
    return [name for name in names if not _is_public(os.path.join(folder, name))]


def _is_small(folder: str) -> bool:
    sizes = accumulate(len(folders) + len(files) for _, folders, files in os.walk(folder))
    return all(size <= _ENTRIES_WORTH_COPYING for size in sizes)
