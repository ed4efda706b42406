"""What well-known programs do with their arguments: read, write or reach a host."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Literal

from skillpact.shell import Word, launchers
from skillpact.shell.launchers import Syntax, has
from skillpact.shell.launchers import Words as Words
from skillpact.shell.launchers import interpreted as interpreted
from skillpact.shell.launchers import program_name as program_name
from skillpact.shell.launchers import wrapped as wrapped

Verb = Literal["run", "read", "write", "fetch"]

_SEARCH = Syntax("-A -B -C -m -g -t -T -e -f --glob --type --include --exclude", leading=1)
READERS = {
    **dict.fromkeys(("cat", "tac", "less", "more", "bat", "wc", "uniq", "cmp"), Syntax()),
    **dict.fromkeys(("base64", "od", "xxd", "strings", "source", ".", "diff"), Syntax()),
    **dict.fromkeys(("grep", "egrep", "rg"), _SEARCH),
    **dict.fromkeys(("head", "tail"), Syntax("-n -c")),
    **dict.fromkeys(("jq", "yq"), Syntax(leading=1)),
    "nl": Syntax("-b -w -s"),
    "cut": Syntax("-d -f -c -b"),
    "sort": Syntax("-k -t -o"),
    "awk": Syntax("-F -v -f", leading=1),
    "sed": Syntax("-e -f", leading=1),
}
_WRITERS = {
    **dict.fromkeys(("rm", "rmdir", "unlink", "tee", "shred"), Syntax()),
    **dict.fromkeys(("chmod", "chown"), Syntax(leading=1)),
    "touch": Syntax("-d -r -t"),
    "mkdir": Syntax("-m"),
    "truncate": Syntax("-s"),
}
_COPIERS: dict[str, Verb | None] = {"cp": "read", "mv": "write", "ln": None}  # of the source
_OUTPUT_OPTIONS = {"curl": ("-o", "--output"), "wget": ("-O",), "sort": ("-o",)}
_FETCHERS = frozenset(["curl", "wget", "http", "git", "pip", "ssh", "scp", "rsync"])
_PATCHED = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", re.MULTILINE)
_URL = re.compile(r"(?:https?|ftp|ssh|git\+\w+)://(?:[^/@\s]*@)?(\[[^\]]+\]|[^/:?#\s]+)", re.I)
_REMOTE = re.compile(r"(?:[\w.-]+@)?([\w-]+(?:\.[\w-]+)+):")
_BARE_HOST = re.compile(r"(localhost|[\w-]+(?:\.[\w-]+)+)(?:[:/]|$)")

PATCHERS = ("apply_patch", "applypatch")
RUN_OTHERS = frozenset([*launchers.NAMES, "eval", *PATCHERS])
MAY_TAKE_FOLDERS = frozenset(["grep", "egrep", "rg", "diff", "mkdir", "rmdir", "cp", "mv", "rm"])
TAKE_FILES = frozenset([*READERS, *_WRITERS, *_COPIERS, "ls"])


def touched(name: str, arguments: Words) -> Iterator[tuple[Verb, Word]]:
    if name in READERS:
        is_in_place = name == "sed" and any(w.text.startswith(("-i", "--in-")) for w in arguments)
        files = _operands(arguments, READERS[name])
        verb: Verb = "write" if is_in_place else "read"
        yield from ((verb, file) for file in (files[:1] if name in ("source", ".") else files))
    elif name in _WRITERS:
        yield from (("write", file) for file in _operands(arguments, _WRITERS[name]))
    elif name in _COPIERS and (files := _operands(arguments, Syntax())):
        yield from _copied(name, files[:-1], files[-1])
    if name in _FETCHERS:
        yield from (("fetch", word._replace(text=host)) for word, host in _hosts(name, arguments))
    for index, word in enumerate(arguments[1:] if name in _OUTPUT_OPTIONS else ()):
        if arguments[index].text in _OUTPUT_OPTIONS[name] and word.text != "-":
            yield "write", word


def _copied(name: str, sources: Words, target: Word) -> Iterator[tuple[Verb, Word]]:
    is_folder = len(sources) > 1 or target.text.endswith("/") or target.text == "."
    for source in sources:
        if verb := _COPIERS[name]:
            yield verb, source
        inside = f"{target.text}/{source.text.rstrip('/').rpartition('/')[2]}"
        yield "write", target._replace(text=inside) if is_folder else target


def patched_paths(patch: str) -> list[str]:
    """Those of a patch in the form that Codex's `apply_patch` takes."""
    return list(dict.fromkeys(path.strip() for path in _PATCHED.findall(patch)))


def hosts_in(text: str) -> list[str]:
    return _URL.findall(text)


def _hosts(name: str, arguments: Words) -> Iterator[tuple[Word, str]]:
    if name == "ssh":
        for word in _operands(arguments, Syntax("-i -p -o -l -F -J -L -R"))[:1]:
            yield word, word.text.rpartition("@")[2]
    elif name != "git" or has(arguments, "clone", "fetch", "pull", "push", "ls-remote"):
        for before, word in zip([Word(""), *arguments], arguments, strict=False):
            is_value = re.fullmatch(r"-[a-zA-Z]*o|-[dHTFuXe]|--(data.*|output|header)", before.text)
            other_form = _BARE_HOST if name in ("curl", "wget") else _REMOTE
            found = _URL.match(word.text) or other_form.match(word.text)
            if found and not is_value and (name, before.text) != ("wget", "-O"):
                yield word, found[1]


def _operands(arguments: Words, syntax: Syntax) -> list[Word]:
    operands, valued, leading = [], syntax.valued.split(), syntax.leading
    words = iter(arguments)
    for word in words:
        if word.text == "--":
            operands += list(words)
        elif word.text in valued:
            next(words, None)
            leading = 0 if word.text in ("-e", "-f") else leading  # it stands for the first
        elif word.text in ("--arg", "--argjson"):
            list(islice(words, 2))
        elif word.text and word.text[0] != "-":
            operands.append(word)
    return operands[leading:]
