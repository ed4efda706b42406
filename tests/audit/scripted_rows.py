"""Runs scripts as the cases of skills, and gives the violations that the audit finds in each."""

import textwrap

from helpers.skills import TOOL, check, make_skill

PRELUDE = "import ctypes, os, shutil, socket, subprocess, sys, threading\nfrom subprocess import run\nhome = os.path.expanduser\n"


INPUTS = "mkdir in && echo a > in.txt && echo b > in/b.txt"


OPENAT2 = (
    "(lambda at, name, flags, resolve=0, L=ctypes.c_long: ctypes.CDLL(None).syscall("
    "L(437), L(at), name.encode(), (ctypes.c_uint64 * 3)(flags, 0, resolve), L(24)))"
)


def quietly(code):
    return f"try:\n{textwrap.indent(code, '    ')}\nexcept OSError:\n    pass"


def violations(rows, *arguments, setup=(INPUTS,), files=None, **shape):
    """Runs each script, or argv, in a skill of its own, so that no row sees another's files."""
    for number, code in enumerate(rows):
        script, run = (PRELUDE + code, TOOL) if isinstance(code, str) else ("", code)
        make_skill(f"s{number:03}", script, cases=[{"run": run}], setup=setup, files=files, **shape)
    found = {}
    for code, skill in zip(rows, check(*arguments)["skills"], strict=True):
        [case] = skill["tests"]["cases"]
        others = [
            text + case["stderr_tail"]
            for text in case["failures"]
            if not text.startswith("undeclared")
        ]
        violating = sorted(f"{v['effect']} {v['target']}" for v in case["violations"])
        found[str(code)] = ", ".join(
            violating + others + [skill["tests"]["audit_fault"] or ""]
        ).strip(", ")
        has_errors = any(each["level"] == "error" for each in skill["findings"])  # of unrun code
        assert (skill["level"] == "L2-tested") == (not found[str(code)] and not has_errors)
    return found


def assert_violations(table, *arguments, **shape):
    rows = table if isinstance(table, list) else list(table.items())
    assert violations([code for code, _ in rows], *arguments, **shape) == {
        str(c): v for c, v in rows
    }
