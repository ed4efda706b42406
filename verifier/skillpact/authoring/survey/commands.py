"""What starting a command shows, whether a shell, Python or Node starts it."""

import posixpath
import re
from collections.abc import Sequence

from skillpact.authoring.survey.traits import HOLE, UNKNOWN, Traits, host_of

_SCRIPT = re.compile(r"\.(py|sh|bash|zsh|[cm]?[jt]s)$")
_WRAPPERS = {"env", "xargs", "sudo", "nohup", "nice", "timeout", "time"}
_READERS = {"cat", "cp", "diff", "cmp", "unzip", "tar", "ffmpeg", "ffprobe", "pandoc", "rsync"}
_FILTERS = {"grep", "sed", "awk", "jq", "rg"}  # their first operand is not a file
_WRITERS = {
    *("cp", "mv", "rm", "mkdir", "rmdir", "touch", "tee", "ln", "chmod", "install", "rsync"),
    *("unzip", "zip", "ffmpeg", "wget"),
}
_FETCHERS = {"curl", "wget", "ssh", "scp", "sftp", "yt-dlp", "npx", "uvx"}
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
    if program in _WRAPPERS:
        inner = [word for word in operands if not re.match(r"\w+=|[0-9{]", word)]
        note_command(traits, argv[argv.index(inner[0], 1) :] if inner else (), line)
        return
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
