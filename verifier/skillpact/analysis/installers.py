"""The packages that a command installs or runs."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from skillpact.analysis.found import Listed
from skillpact.analysis.programs import operands_of
from skillpact.analysis.shell import Word
from skillpact.analysis.shell.launchers import Syntax

RUNNERS = {"npx": "npm", "bunx": "npm", "uvx": "pypi"}  # their first operand is a package
# Each program's ecosystem, and the subcommands after which packages follow.
_INSTALLERS = {
    **dict.fromkeys(("pip", "pip3"), ("pypi", "install")),
    "pipx": ("pypi", "install|run"),
    "uv": ("pypi", "add|pip install|tool install|tool run"),
    **dict.fromkeys(("poetry", "pdm"), ("pypi", "add")),
    **dict.fromkeys(("npm", "pnpm", "bun"), ("npm", "install|i|add|dlx|x")),
    "yarn": ("npm", "add|global add|dlx"),
    **dict.fromkeys(("conda", "mamba", "micromamba"), ("conda", "install")),
    **dict.fromkeys(("apt", "apt-get"), ("apt", "install")),
    **{name: (name, "install") for name in ("brew", "cargo", "gem", "go", "dnf", "yum")},
}
_VALUED = Syntax(
    "-r --requirement -c --constraint --channel -e --editable -i --index-url --extra-index-url -f"
    " --find-links -t --target --prefix --python -p --package --from --with --registry --version"
    " --profile"
    " --features --git --path --branch -n --name --group --extra --index --filter --no-binary"
)
_NAMING_OPTIONS = ("--with", "--from", "--package", "-p")
_PYPI = re.compile(r"([A-Za-z0-9][\w.-]*)(?:\[[\w,. -]*\])?\s*(?:([=<>!~@][^;]*))?(?:;.*)?", re.S)
_OTHER = re.compile(r"((?:@[\w.-]+/)?\w[\w./+-]*)(?:[@=]+(\S*))?")
_NO_PACKAGE = re.compile(
    r".*\.(txt|whl|gz|zip|toml|py|[jt]s)|(your|my|some)[-_].*|package[-_]?(name)?"
)


def packages_named(program: str, words: Sequence[str]) -> Iterator[Listed]:
    """`words` are the arguments that `program` is given."""
    ecosystem, subcommands = _INSTALLERS.get(program, (RUNNERS.get(program), ""))
    if not ecosystem:
        return
    named = [word.text for word in operands_of([Word(word) for word in words], _VALUED)]
    start = re.match(rf"(?:{subcommands})(?= |$)", " ".join(named)) if subcommands else None
    is_uv_run = program == "uv" and named[:1] == ["run"]
    runs = program in RUNNERS or bool(start and re.search("run|dlx|x$", start[0]))
    own_operands = len(start[0].split()) if start else int(is_uv_run)
    if (runs or is_uv_run) and named[own_operands:]:  # the rest is for what it runs
        words = words[: len(words) - _length_after(words, own_operands)]
    options = [
        each
        for flag, value in pairwise(words)
        if flag in _NAMING_OPTIONS and (flag != "-p" or ecosystem == "npm")
        for each in re.split(r",(?=[A-Za-z])", value)
    ]
    if runs:
        first = named[own_operands:][:1]
        named = [] if set(words) & set(_NAMING_OPTIONS[1:]) and options else first
    else:
        named = named[own_operands:] if start else []
    launcher = program if program in RUNNERS else "uv run" * is_uv_run
    for package in filter(None, (listed(ecosystem, text) for text in (*named, *options))):
        yield package._replace(launcher=launcher)


def _length_after(words: Sequence[str], operand: int) -> int:
    """How many words follow the operand with this index."""
    for end in range(1, min(len(words), 200)):
        if len(operands_of([Word(word) for word in words[:end]], _VALUED)) > operand:
            return len(words) - end
    return 0


def listed(ecosystem: str, text: str) -> Listed | None:
    """Reads `name`, `name==1.0` or `name@1.0`. A path or a placeholder is no package."""
    found = (_PYPI if ecosystem == "pypi" else _OTHER).fullmatch(text.strip())
    if not found or _NO_PACKAGE.fullmatch(found[1].lower()):
        return None
    return Listed(ecosystem, found[1], re.sub(r"[\s\0-\x03]", "", found[2] or ""), text.strip())
