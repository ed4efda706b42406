"""What well-known programs do with their arguments: read, write or reach a host."""

import re
from collections.abc import Iterator
from itertools import islice, pairwise, takewhile
from typing import Literal

from skillpact.analysis.shell import Word
from skillpact.analysis.shell.launchers import Syntax, Words, has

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
_IN_PLACE = re.compile(r"-[alnprsuwzE0]*i|--in-place")
_GIT = Syntax("-C -c --source -s")
# The files that options name. A pattern sees one option, a space, and the next word.
_FILE_OPTIONS: dict[str, dict[Verb, str]] = {
    "curl": {
        "write": r"(?:-[a-zA-Z]*o|--output) (.+)",
        "read": r"(?:(?:-[a-zA-Z]*T|--upload-file) "
        r"|(?:-[dF]|--data(?:-binary)?|--json|--form) (?:\w+=)?@)(.+)",
    },
    "wget": {"write": r"(?:-[a-zA-Z]*O|--output-document) (.+)"},
    "sort": {"write": r"-o (.+)"},
    "dd": {"write": r"\S* of=(.+)", "read": r"\S* if=(.+)"},
}
_VALUED_FETCH_OPTION = re.compile(
    r"-[a-zA-Z]*o|-[dHTFuXeAw]|--(data.*|json|form|output.*|header|user.*|upload-file)"
)
_FETCHERS = frozenset(["curl", "wget", "http", "git", "pip", "ssh", "scp", "rsync"])
_PATCHED = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", re.MULTILINE)
_URL = re.compile(r"(?:https?|ftp|ssh|git\+\w+)://(?:[^/@\s]*@)?(\[[^\]]+\]|[^/:?#\s]+)", re.I)
_REMOTE = re.compile(r"(?:[\w.-]+@)?([\w-]+(?:\.[\w-]+)+):")
_BARE_HOST = re.compile(r"(localhost|[\w-]+(?:\.[\w-]+)+)(?:[:/]|$)")

INPUT = Word("$input", is_literal=False)  # stands for what comes through a pipe
_MAX_FOLDERS = 8
PATCHERS = ("apply_patch", "applypatch")
MAY_TAKE_FOLDERS = frozenset(["grep", "egrep", "rg", "diff", "mkdir", "rmdir", "cp", "mv", "rm"])
TAKE_FILES = frozenset([*READERS, *_WRITERS, *_COPIERS, "ls"])


def touched(name: str, arguments: Words) -> Iterator[tuple[Verb, Word]]:
    if written := _written(name, arguments):
        yield from (("write", file) for file in written)
    elif name in READERS:
        files = _operands(arguments, READERS[name])
        yield from (("read", file) for file in (files[:1] if name in ("source", ".") else files))
    elif name in _COPIERS and (files := _operands(arguments, Syntax("-t"))):
        folders = [Word(f"{word.text}/") for flag, word in pairwise(arguments) if flag.text == "-t"]
        files += folders[:1]
        yield from _copied(name, files[:-1], files[-1])
    if name in _FETCHERS:
        yield from (("fetch", word._replace(text=host)) for word, host in _hosts(name, arguments))
    for verb, option in _FILE_OPTIONS.get(name, {}).items():
        for before, word in pairwise([Word(""), *arguments]):
            if (found := re.fullmatch(option, f"{before.text} {word.text}")) and found[1] != "-":
                yield verb, word._replace(text=found[1])


def removes(name: str, arguments: Words, target: Word) -> bool:
    verb = "rm" if name == "git" and has(arguments, "rm") else name
    return verb == "rm" or (verb == "mv" and target is not arguments[-1])


def _written(name: str, arguments: Words) -> list[Word]:
    if name in _WRITERS:
        return _operands(arguments, _WRITERS[name])
    if name in ("sed", "perl") and any(_IN_PLACE.match(word.text) for word in arguments):
        return _operands(arguments, READERS["sed"])
    if name == "find" and has(arguments, "-delete"):
        return found_by(arguments)
    if name == "git" and has(arguments, "rm", "mv", "restore"):
        is_in_index = has(arguments, "--cached", "--staged", "-n", "--dry-run")
        operands = _operands(arguments, _GIT)
        return operands[1:] if has(operands[:1], "rm", "mv", "restore") and not is_in_index else []
    return []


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
        is_web = name in ("curl", "wget")
        for before, word in pairwise([Word(""), *arguments]):
            if _VALUED_FETCH_OPTION.fullmatch(before.text) or (
                name == "wget" and re.fullmatch("-[a-zA-Z]*O", before.text)
            ):
                continue
            if found := _URL.match(word.text) or (_BARE_HOST if is_web else _REMOTE).match(
                word.text
            ):
                yield word, found[1]
            elif is_web and word.text.startswith(("$", "`")):
                yield word, word.text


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


def found_by(arguments: Words) -> list[Word]:
    """What `find` finds, as paths with an unknown end."""
    rest = (word.text for word in arguments if word.text not in ("-H", "-L", "-P"))
    folders = [*takewhile(lambda text: text[:1] not in "-(!", rest)] or ["."]
    found = [Word(f"{folder}/$found", is_literal=False) for folder in folders[:_MAX_FOLDERS]]
    return [*found, INPUT] if folders[_MAX_FOLDERS:] else found
