"""What well-known programs do with their arguments: run another, read, write or reach a host."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Literal, NamedTuple

from skillpact.shell import Word

Words = Sequence[Word]
Verb = Literal["run", "read", "write", "fetch"]


class _Syntax(NamedTuple):
    valued: str = ""  # the options that take the next word
    leading: int = 0  # how many operands come before the ones that matter


# What follows the options is another command.
_WRAPPERS = {
    **dict.fromkeys(("builtin", "command", "exec", "nohup", "time", "bunx"), _Syntax()),
    "env": _Syntax("-u -C"),
    "sudo": _Syntax("-u -g -D"),
    "nice": _Syntax("-n"),
    "stdbuf": _Syntax("-i -o -e"),
    "timeout": _Syntax("-s -k", leading=1),
    "xargs": _Syntax("-I -n -P -d -L -a"),
    "npx": _Syntax("-p --package"),
    "uvx": _Syntax("--from --with --python"),
}
_RUNNERS = {
    **dict.fromkeys(("uv", "poetry", "pipenv", "pdm", "hatch", "pipx"), ("run",)),
    **dict.fromkeys(("pnpm", "yarn", "npm", "bundle"), ("exec", "dlx")),
}
_RUNNER_SYNTAX = _Syntax("--with --python -p --project --directory --extra --group")
_INTERPRETERS = frozenset(
    ["python", "node", "ruby", "perl", "sh", "bash", "dash", "zsh", "source", "."]
)
_INTERPRETER_SYNTAX = _Syntax("-W -X -o -eo -euo -O --require --import")
_PYTHON = re.compile(r"python[0-9.]*")

_SEARCH = _Syntax("-A -B -C -m -g -t -T -e -f --glob --type --include --exclude", leading=1)
READERS = {
    **dict.fromkeys(("cat", "tac", "less", "more", "bat", "wc", "uniq", "cmp"), _Syntax()),
    **dict.fromkeys(("base64", "od", "xxd", "strings", "source", ".", "diff"), _Syntax()),
    **dict.fromkeys(("grep", "egrep", "rg"), _SEARCH),
    **dict.fromkeys(("head", "tail"), _Syntax("-n -c")),
    **dict.fromkeys(("jq", "yq"), _Syntax(leading=1)),
    "nl": _Syntax("-b -w -s"),
    "cut": _Syntax("-d -f -c -b"),
    "sort": _Syntax("-k -t -o"),
    "awk": _Syntax("-F -v -f", leading=1),
    "sed": _Syntax("-e -f", leading=1),
}
_WRITERS = {
    **dict.fromkeys(("rm", "rmdir", "unlink", "tee", "shred"), _Syntax()),
    **dict.fromkeys(("chmod", "chown"), _Syntax(leading=1)),
    "touch": _Syntax("-d -r -t"),
    "mkdir": _Syntax("-m"),
    "truncate": _Syntax("-s"),
}
_COPIERS: dict[str, Verb | None] = {"cp": "read", "mv": "write", "ln": None}  # of the source
_OUTPUT_OPTIONS = {"curl": ("-o", "--output"), "wget": ("-O",), "sort": ("-o",)}
_FETCHERS = frozenset(["curl", "wget", "http", "git", "pip", "ssh", "scp", "rsync"])
_PATCHED = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", re.MULTILINE)
_URL = re.compile(r"(?:https?|ftp|ssh|git\+\w+)://(?:[^/@\s]*@)?(\[[^\]]+\]|[^/:?#\s]+)", re.I)
_REMOTE = re.compile(r"(?:[\w.-]+@)?([\w-]+(?:\.[\w-]+)+):")
_BARE_HOST = re.compile(r"(localhost|[\w-]+(?:\.[\w-]+)+)(?:[:/]|$)")

PATCHERS = ("apply_patch", "applypatch")
RUN_OTHERS = frozenset([*_WRAPPERS, *_RUNNERS, *_INTERPRETERS, "find", "eval", *PATCHERS])
MAY_TAKE_FOLDERS = frozenset(["grep", "egrep", "rg", "diff", "mkdir", "rmdir", "cp", "mv", "rm"])
TAKE_FILES = frozenset([*READERS, *_WRITERS, *_COPIERS, "ls"])


def program_name(word: str) -> str:
    name = word.rpartition("/")[2]
    return "python" if name.startswith("python") and _PYTHON.fullmatch(name) else name


def wrapped(name: str, arguments: Words) -> Iterator[Words]:
    """The commands that this one starts for its caller."""
    if name in _WRAPPERS and not (name == "command" and _has(arguments, "-v", "-V")):
        yield _from_first_operand(arguments, _WRAPPERS[name])
    elif name in _RUNNERS and arguments and arguments[0].text in _RUNNERS[name]:
        yield _from_first_operand(arguments[1:], _RUNNER_SYNTAX)
    elif name == "find":
        starts = (i for i, word in enumerate(arguments, 1) if word.text in ("-exec", "-execdir"))
        for start in starts:
            rest = arguments[start:]
            yield rest[: next((i for i, w in enumerate(rest) if w.text in (";", "+")), len(rest))]


def interpreted(name: str, arguments: Words) -> Words:
    """The script or module that an interpreter is given, with its arguments."""
    if name not in _INTERPRETERS:
        return ()
    rest = _from_first_operand(arguments, _INTERPRETER_SYNTAX)
    options = arguments[: len(arguments) - len(rest)]
    is_inline = any(re.fullmatch(r"-[a-z]*c|-|-p|--eval", word.text) for word in options)
    return () if is_inline or (_has(options, "-e") and not name.endswith("sh")) else rest


def touched(name: str, arguments: Words) -> Iterator[tuple[Verb, Word]]:
    if name in READERS:
        is_in_place = name == "sed" and any(w.text.startswith(("-i", "--in-")) for w in arguments)
        files = _operands(arguments, READERS[name])
        verb: Verb = "write" if is_in_place else "read"
        yield from ((verb, file) for file in (files[:1] if name in ("source", ".") else files))
    elif name in _WRITERS:
        yield from (("write", file) for file in _operands(arguments, _WRITERS[name]))
    elif name in _COPIERS and (files := _operands(arguments, _Syntax())):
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
        for word in _operands(arguments, _Syntax("-i -p -o -l -F -J -L -R"))[:1]:
            yield word, word.text.rpartition("@")[2]
    elif name != "git" or _has(arguments, "clone", "fetch", "pull", "push", "ls-remote"):
        for before, word in zip([Word(""), *arguments], arguments, strict=False):
            is_value = re.fullmatch(r"-[a-zA-Z]*o|-[dHTFuXe]|--(data.*|output|header)", before.text)
            other_form = _BARE_HOST if name in ("curl", "wget") else _REMOTE
            found = _URL.match(word.text) or other_form.match(word.text)
            if found and not is_value and (name, before.text) != ("wget", "-O"):
                yield word, found[1]


def _has(arguments: Words, *texts: str) -> bool:
    return any(word.text in texts for word in arguments)


def _from_first_operand(arguments: Words, syntax: _Syntax) -> Words:
    index, valued = 0, syntax.valued.split()
    while index < len(arguments) and re.match(r"-|\w+=", arguments[index].text):
        index += 2 if arguments[index].text in valued else 1
    return arguments[index + syntax.leading :]


def _operands(arguments: Words, syntax: _Syntax) -> list[Word]:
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
