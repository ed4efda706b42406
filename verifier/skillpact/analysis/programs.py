"""What well-known programs do with their arguments: read, write or reach a host."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise, takewhile
from typing import Literal

from skillpact.analysis.marks import ARGUMENT, HOLE
from skillpact.analysis.shell import Word
from skillpact.analysis.shell.launchers import Syntax, Words, has
from skillpact.support.wording import word_set

Verb = Literal["run", "read", "write", "fetch"]

_SEARCH = Syntax("-A -B -C -m -g -t -T -e -f --glob --type --include --exclude", leading=1)
READERS = {
    **dict.fromkeys(("cat", "tac", "less", "more", "bat", "wc", "uniq", "cmp"), Syntax()),
    **dict.fromkeys(("base64", "od", "xxd", "strings", "source", ".", "diff"), Syntax()),
    **dict.fromkeys(("unzip", "ffprobe", "pdftotext", "sha256sum", "md5sum"), Syntax("-d -v")),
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
_COPIERS: dict[str, Verb | None] = {
    "cp": "read",
    "install": "read",
    "mv": "write",
    "ln": None,
}  # of the source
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
    "ffmpeg": {"read": r"-i (.+)"},
    "pandoc": {"write": r"-o (.+)"},
    "unzip": {"write": r"-d (.+)"},
    "sort": {"write": r"-o (.+)"},
    "dd": {"write": r"\S* of=(.+)", "read": r"\S* if=(.+)"},
}
_VALUED_FETCH_OPTION = re.compile(
    r"-[a-zA-Z]*o|-[bcdDHTFuXeAwmKPx]|--(data.*|json|form|output.*|header|user.*|upload-file|cookie.*"
    r"|.*-time(out)?|retry.*|request|write-out|referer|cacert|cert|key|config|directory-prefix)"
)
DOWNLOADERS = frozenset(["curl", "wget", "http", "aria2c", "iwr", "irm", "Invoke-WebRequest"])
_FETCHERS = DOWNLOADERS | {"git", "pip", "ssh", "scp", "sftp", "rsync", "yt-dlp", "wscat"}
_CONNECTORS = {  # their first operand is a host
    "ssh": Syntax("-i -p -o -l -F -J -L -R"),
    **dict.fromkeys(
        ("nc", "ncat", "telnet", "ping", "dig", "nslookup"), Syntax("-w -c -p -e -W -q")
    ),
}
# Programs that reach a host which their words do not name, with the subcommands that do.
_IMPLIED_HOSTS = {
    "gh": ("api.github.com", ""),
    "git": ("", "clone fetch pull push ls-remote"),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), ("", "install i add ci publish")),
    **dict.fromkeys(("pip", "pip3", "brew", "apt-get", "apt", "cargo"), ("", "install")),
    **dict.fromkeys(("npx", "bunx", "uvx", "pipx", "aws", "gcloud", "az"), ("", "")),
    **dict.fromkeys(("curl", "wget", "scp", "sftp", "yt-dlp"), ("", "")),
}
PASS_THROUGH = frozenset(["cat", "tee", "sed", "tr", "head", "tail", "gunzip", "zcat", "jq", "rev"])
NEVER_READ = word_set(
    "ls stat test chmod chown mkdir touch rm echo printf du file dirname basename"
)
# They are on every system, and can do nothing but to the files that they are given.
PLAIN_UTILITIES = word_set(
    "awk base64 basename bc cat chmod clear cmp column comm cp cut date df diff dirname du echo"
    " egrep env expr false fgrep file find fold getopt grep gunzip gzip head hexdump hostname id"
    " less ln ls md5sum mkdir mktemp more mv nl nohup nproc od paste printf pwd readlink realpath"
    " rev rm rmdir sed seq sha1sum sha256sum shasum shuf sleep sort split stat strings tac tail"
    " tar tee test timeout touch tput tr tree true uname uniq wc which whoami xargs xxd yes zcat"
)
_PATCHED = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", re.MULTILINE)
_URL = re.compile(
    r"(?:https?|wss?|s?ftp|ssh|git(?:\+\w+)?)://(?:[^/@\s]*@)?(\[[^\]]+\]|[^/:?#\s]+)", re.I
)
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
        files = operands_of(arguments, READERS[name])
        yield from (("read", file) for file in (files[:1] if name in ("source", ".") else files))
    elif name in _COPIERS and (files := operands_of(arguments, Syntax("-t -m"))):
        folders = [Word(f"{word.text}/") for flag, word in pairwise(arguments) if flag.text == "-t"]
        files += folders[:1]
        yield from _copied(name, files[:-1], files[-1])
    if name in _FETCHERS or name in _CONNECTORS:
        yield from (("fetch", word._replace(text=host)) for word, host in _hosts(name, arguments))
    for verb, option in _FILE_OPTIONS.get(name, {}).items():
        for before, word in pairwise([Word(""), *arguments]):
            if (found := re.fullmatch(option, f"{before.text} {word.text}")) and found[1] != "-":
                yield verb, word._replace(text=found[1])


def implied_host(name: str, arguments: Words) -> str | None:
    """For a command that may reach a host without naming it. Empty where that can be any."""
    host, subcommands = _IMPLIED_HOSTS.get(name, (None, ""))
    first = operands_of(arguments, _GIT)[:1]
    return host if first and (not subcommands or first[0].text in subcommands.split()) else None


def decodes(name: str, words: Sequence[str]) -> bool:
    """Whether a command prints a text that cannot be read in its input."""
    wanted = {"base64": r"-\w*[dD]\w*|--decode", "xxd": r"-r\w*", "openssl": "-d"}.get(name)
    return wanted is not None and any(re.fullmatch(wanted, word) for word in words)


def removes(name: str, arguments: Words, target: Word) -> bool:
    verb = "rm" if name == "git" and has(arguments, "rm") else name
    return verb == "rm" or (verb == "mv" and target is not arguments[-1])


def _written(name: str, arguments: Words) -> list[Word]:
    if name in _WRITERS:
        return operands_of(arguments, _WRITERS[name])
    if name in ("sed", "perl") and any(_IN_PLACE.match(word.text) for word in arguments):
        return operands_of(arguments, READERS["sed"])
    if name == "find" and has(arguments, "-delete"):
        return found_by(arguments)
    if name == "git" and has(arguments, "rm", "mv", "restore"):
        is_in_index = has(arguments, "--cached", "--staged", "-n", "--dry-run")
        operands = operands_of(arguments, _GIT)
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
    if name in _CONNECTORS:
        for word in operands_of(arguments, _CONNECTORS[name])[:1]:
            yield word, word.text.rpartition("@")[2]
    elif name != "git" or has(
        arguments, "clone", "fetch", "pull", "push", "ls-remote", "remote", "submodule"
    ):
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
            elif is_web and word.text.startswith(("$", "`", HOLE, ARGUMENT)):
                yield word, word.text


def operands_of(arguments: Words, syntax: Syntax) -> list[Word]:
    """The arguments that are neither options nor their values."""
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
