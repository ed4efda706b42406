"""What starting a command shows, whether a shell, Python or Node starts it."""

import posixpath
import re
from collections.abc import Sequence

from skillpact.analysis.shell import Word, launchers
from skillpact.analysis.traits import HOLE, UNKNOWN, Traits, host_of

_SCRIPT = re.compile(r"\.(py|sh|bash|zsh|[cm]?[jt]s)$")
_READERS = {"cat", "cp", "diff", "cmp", "unzip", "tar", "ffmpeg", "ffprobe", "pandoc", "rsync"}
_FILTERS = {"grep", "sed", "awk", "jq", "rg"}  # their first operand is not a file
_WRITERS = {
    *("cp", "mv", "rm", "mkdir", "rmdir", "touch", "tee", "ln", "chmod", "install", "rsync"),
    *("unzip", "zip", "ffmpeg", "wget"),
}
_OF_PACKAGES = {"npx", "bunx", "uvx", "pipx"}  # their operand names a package
_FETCHERS = {"curl", "wget", "ssh", "scp", "sftp", "yt-dlp", *_OF_PACKAGES}
_FETCHING_SUBCOMMANDS = {
    "git": ("clone", "fetch", "pull", "push", "ls-remote"),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), ("install", "i", "add", "ci", "publish")),
    **dict.fromkeys(("pip", "pip3", "brew", "apt-get", "apt", "cargo"), ("install",)),
}


def note_command(traits: Traits, argv: Sequence[str], line: int) -> None:
    """A word holds HOLE wherever its text is not known."""
    if not argv:
        return
    program, operands = posixpath.basename(argv[0]), [w for w in argv[1:] if not w.startswith("-")]
    traits.calls.update(word for word in (argv[0], *operands[:2]) if _SCRIPT.search(word))
    if _SCRIPT.search(program):
        return
    is_known = re.fullmatch(r"\w[\w.+-]*", program, re.ASCII)
    if program != "env":
        traits.use("exec", program if is_known else UNKNOWN, line)
    if program not in _OF_PACKAGES:
        for inner in launchers.wrapped(program, [Word(word) for word in argv[1:]]):
            note_command(traits, [word.text for word in inner], line)
    if (program in _READERS and operands) or (program in _FILTERS and operands[1:]):
        traits.read(line)
    if program in _WRITERS or (program, *argv[1:2]) == ("sed", "-i"):
        traits.write(line)
    _note_requests(traits, program, operands, line)


def _note_requests(traits: Traits, program: str, operands: list[str], line: int) -> None:
    subcommand = operands[0] if operands else HOLE
    if program == "gh" and operands:
        traits.use("network", "api.github.com", line)
    elif (program in _FETCHERS and operands) or subcommand in _FETCHING_SUBCOMMANDS.get(
        program, ()
    ):
        for url in [word for word in operands if host_of(word)] or [HOLE]:
            traits.reach(url, line)
