"""Runs in the sandbox, on its own: switches Landlock on, and becomes the command.

Arguments: "sockets" or "", the files and folders that may be run, "--", the command.
"""

import ctypes
import os
import struct
import sys

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF, _PATH_BENEATH = 444, 445, 446, 1
_EXECUTE, _READ_FILE, _MOVE, _RESOLVE_UNIX = 1 << 0, 1 << 2, 1 << 13, 1 << 16
_SIGPIPE, _SIGXFSZ = 13, 25
# A program that can be read can be handed to the loader, so the system's cannot even be read.
_PROGRAM_FOLDERS = ("/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin", "/usr/local/sbin")

_libc = ctypes.CDLL(None, use_errno=True)


def main(sockets: str, *words: str) -> None:
    programs, command = words[: words.index("--")], words[words.index("--") + 1 :]
    handled = _EXECUTE | _READ_FILE | _MOVE | (_RESOLVE_UNIX if sockets else 0)
    ruleset = _call(_CREATE_RULESET, struct.pack("Q", handled), 8, 0)
    _allow(ruleset, "/", _MOVE)
    for folder in filter(os.path.isdir, ("/", "/usr/", "/usr/local/")):
        for path in (folder + name for name in os.listdir(folder)):
            if path not in ("/usr", "/usr/local", *_PROGRAM_FOLDERS) and not os.path.islink(path):
                _allow(ruleset, path, _READ_FILE)
    for path in programs:
        _allow(ruleset, path, _EXECUTE | _READ_FILE)
    _call(_RESTRICT_SELF, ruleset, 0)
    # Python has changed these for itself.
    for number in (_SIGPIPE, _SIGXFSZ):
        _libc.signal(number, None)
    with open("/proc/self/environ", "rb") as file:
        variables = dict(each.split(b"=", 1) for each in file.read().split(b"\0") if each)
    os.execvpe(command[0], command, variables)


def _allow(ruleset: int, path: str, access: int) -> None:
    if os.path.exists(path):
        descriptor = os.open(path, os.O_PATH)
        _call(_ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", access, descriptor), 0)
        os.close(descriptor)


def _call(*arguments: int | bytes) -> int:
    words = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    if (result := int(_libc.syscall(*words))) < 0:
        raise OSError(ctypes.get_errno(), f"Landlock: {os.strerror(ctypes.get_errno())}")
    return result


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except OSError as error:
        sys.stderr.write(f"cannot start {sys.argv[sys.argv.index('--') + 1]}: {error.strerror}\n")
        sys.exit(126)
