"""Commands that run something which their words do not spell out for certain."""

from collections.abc import Iterator

from skillpact.analysis.programs import INPUT, found_by
from skillpact.analysis.shell.inline import SHELLS, inline_script
from skillpact.analysis.shell.launchers import Words, has, interpreted

# Somewhere in their arguments is a command: always, or after one of these words.
_CARRIERS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("ssh", "su", "doas", "runuser", "chroot", "unshare", "busybox", "trap"), ()),
    **dict.fromkeys(("setsid", "flock", "watch", "parallel", "ionice", "taskset", "strace"), ()),
    **dict.fromkeys(("tmux", "screen", "script", "xvfb-run", "caffeinate", "dotenv", "entr"), ()),
    **dict.fromkeys(("ksh", "fish", "pwsh", "powershell", "cmd", "nix-shell", "coverage"), ()),
    **dict.fromkeys(("docker", "docker-compose", "podman", "kubectl"), ("exec", "run")),
    **dict.fromkeys(("conda", "mamba", "micromamba", "pixi", "mise", "direnv"), ("exec", "run")),
    **dict.fromkeys(SHELLS, ("-c",)),  # behind options that we do not know
    "find": ("-ok", "-okdir"),
    "git": ("foreach", "bisect", "--exec"),
    "nix": ("-c", "--command"),
    "fd": ("-x", "-X", "--exec"),
}
_LANGUAGES = ("python", "node", "bun", "tsx", "ruby", "perl")
_SYNTAX_CHECKS = {**dict.fromkeys(SHELLS, "-n"), "node": "--check"}
_MAX_STARTS = 64

NAMES = frozenset(_CARRIERS)


def is_carrier(name: str, arguments: Words) -> bool:
    if name == "uv":
        return has(arguments[1:], "run") and arguments[0].text[:1] == "-"
    return name in _CARRIERS and (not _CARRIERS[name] or has(arguments, *_CARRIERS[name]))


def possible_commands(arguments: Words) -> Iterator[Words]:
    """Each command that the words may hold: one may start at any word that is no option."""
    for start, word in enumerate(arguments[:_MAX_STARTS]):
        if word.text[:1] not in ("", "-"):
            yield arguments[start:]


def with_input(name: str, arguments: Words, inner: Words) -> Words:
    """The command that `xargs` or `find` starts, with words for the names that they fill in."""
    if name not in ("xargs", "find"):
        return inner
    if name == "xargs" and not has(inner, "{}"):
        return (*inner, INPUT)
    names = found_by(arguments) if name == "find" else [INPUT]
    at = next((index for index, word in enumerate(inner) if word.text == "{}"), None)
    return inner if at is None else (*inner[:at], *names, *inner[at + 1 :])


def shell_script(name: str, words: Words, here_text: str | None) -> str | None:
    """The script that `eval` or a shell is given to run."""
    argv = [word.text for word in words]
    if name not in SHELLS:
        return " ".join(argv[1:]) if name == "eval" else None
    return inline_script(argv) or (None if interpreted(name, words[1:]) else here_text)


def only_checks(name: str, options: Words) -> bool:
    return name in _SYNTAX_CHECKS and has(options, _SYNTAX_CHECKS[name])


def runs_its_input(name: str, arguments: Words) -> bool:
    """Whether it runs its input as code, as in `echo ... | sh` and `source <(...)`."""
    if script := interpreted(name, arguments):
        return script[0].text.startswith(("<(", "/dev/stdin"))
    is_bare = all(word.text in ("-", "-e", "-x") for word in arguments)
    return name in (*SHELLS, *_LANGUAGES) and (is_bare or has(arguments[:1], "-s"))


def inline_code(name: str, arguments: Words, here_text: str | None) -> str:
    """The code that a command is given, as in `python -c CODE` and `ssh host <<END`."""
    if name not in _LANGUAGES:
        return (here_text or "") if is_carrier(name, arguments) else ""
    return "\n".join([*(word.text for word in arguments), here_text or ""])
