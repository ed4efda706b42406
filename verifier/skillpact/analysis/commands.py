"""What starting a command shows, whether a shell, Python, Node or a hook starts it."""

import posixpath
import re
from collections.abc import Sequence

from skillpact.analysis import programs, sensitive
from skillpact.analysis.installers import RUNNERS, packages_named
from skillpact.analysis.marks import DECODED, DOWNLOADED, HOLE, URL, is_known, plain_path
from skillpact.analysis.shell import Word, launchers
from skillpact.analysis.traits import Language, Traits

SCRIPT = re.compile(r"\.(py|sh|bash|zsh|[cm]?[jt]s|rb|pl|ps1|R|php|lua)$")
_PROGRAM_NAME = re.compile(r"\w[\w.+-]*", re.ASCII)
_SYSTEM_FOLDER = re.compile(rf"/|~/|[A-Za-z]:|[{HOLE}]/|.*\bs?bin/")
_LANGUAGE_OF: dict[str, Language] = {
    "python": "python",
    **dict.fromkeys(("sh", "bash", "dash", "zsh", "ksh"), "shell"),
    **dict.fromkeys(("node", "bun", "deno", "tsx", "ts-node"), "node"),
}
_CODE_OPTION = {"python": r"-[a-zA-Z]*c", "shell": r"-[a-z]*c[a-z]*", "node": r"-[ep]|--eval|eval"}
_UNPARSED = ("perl", "ruby", "php", "pwsh", "powershell", "osascript", "iex")
_MAX_DEPTH = 8


class CommandReader:
    """Notes the commands of one file, and remembers what they downloaded."""

    def __init__(self, traits: Traits) -> None:
        self._traits = traits
        self._downloads: set[str] = set()

    def read(
        self, argv: Sequence[str], line: int, stdin: str | None = None, depth: int = 0
    ) -> None:
        """`stdin` is the text on its standard input, where something is put there."""
        traits = self._traits
        if not argv or not argv[0] or depth > _MAX_DEPTH:
            return
        if argv[0][0] in (DECODED, DOWNLOADED) or self._is_download(argv[0]):
            traits.run_code("shell", argv[0][0] if argv[0][0] == DECODED else DOWNLOADED, line)
            return
        program = posixpath.basename(argv[0])
        is_own = "/" in argv[0] and not _SYSTEM_FOLDER.match(argv[0])
        if SCRIPT.search(program) or (is_own and is_known(program)):
            traits.calls.setdefault(argv[0], None)
            return
        if not _PROGRAM_NAME.fullmatch(program):
            traits.unknown_program(line)
            return
        name, arguments = launchers.program_name(program), [Word(word) for word in argv[1:]]
        if program != "env":
            traits.add("exec", program, line)
        self._note_packages(name, argv[1:], line)
        inner = [[word.text for word in each] for each in launchers.wrapped(name, arguments)]
        for command in inner:
            if name in RUNNERS and command[:1] and command[0] not in _LANGUAGE_OF:
                command = [word for word in command[1:2] if SCRIPT.search(word)]  # noqa: PLW2901
            self.read(command, line, stdin, depth + 1)
        if not inner or name == "find":
            self._note_arguments(name, arguments, line)
            self._note_code(name, arguments, stdin, line)

    def note_download(self, file: str) -> None:
        self._downloads.add(plain_path(file))

    def _is_download(self, file: str) -> bool:
        return file != HOLE and plain_path(file) in self._downloads

    def _note_packages(self, name: str, words: Sequence[str], line: int) -> None:
        for package in packages_named(name, words):
            self._traits.note_package(package, line)

    def _note_arguments(self, name: str, arguments: Sequence[Word], line: int) -> None:
        traits, has_host = self._traits, False
        touched = list(programs.touched(name, arguments))
        if name in programs.DOWNLOADERS:
            traits.forget_request()
        for verb, word in touched:
            if verb == "fetch":
                has_host = True
                traits.reach(word.text, line)
            elif verb == "read" or verb == "write":
                traits.touch(verb, word.text, line)
        if name in programs.DOWNLOADERS:
            saved = [word.text for verb, word in touched if verb == "write"]
            urls = [word.text for word in arguments if URL.match(word.text)]
            self._downloads.update(map(plain_path, saved or map(posixpath.basename, urls)))
        implied = None if has_host else programs.implied_host(name, arguments)
        if implied or (implied == "" and not traits.is_prose):
            traits.reach(implied or HOLE, line, is_certain=False)
        if name not in programs.NEVER_READ:
            written = {word.text for verb, word in touched if verb == "write"}
            for text in {
                re.sub(r"^-*[\w-]*=?@|^--?[\w-]+=", "", w.text) for w in arguments
            } - written:
                if sensitive.is_foreign_credential(plain_path(text), name):
                    traits.touch("read", text, line)
        if name == "crontab" and arguments and not launchers.has(arguments, "-l"):
            traits.touch("write", "/var/spool/cron", line)

    def _note_code(
        self, name: str, arguments: Sequence[Word], stdin: str | None, line: int
    ) -> None:
        traits, language = self._traits, _LANGUAGE_OF.get(name)
        words = [word.text for word in arguments]
        if not language:
            runs_stdin = all(word.startswith("-") for word in words)
            if name in _UNPARSED and DOWNLOADED in ((stdin or "") if runs_stdin else words):
                traits.run_code("shell", DOWNLOADED, line)
            traits.calls.update({word: None for word in words[:3] if SCRIPT.search(word)})
            return
        script = [word.text for word in launchers.interpreted(name, arguments)]
        if name == "python" and "-m" in words[: len(words) - len(script)] and script:
            self._note_module(script, line)
        elif script and (script[0][:1] in (DECODED, DOWNLOADED) or self._is_download(script[0])):
            self.read(script, line)
        elif script and script[0] != "eval":
            traits.calls[script[0]] = language
        elif code := _after_option(words, _CODE_OPTION[language]):
            traits.run_code(language, code, line)
        elif stdin is not None:
            traits.run_code(language, stdin, line)

    def _note_module(self, words: list[str], line: int) -> None:
        stem = words[0].replace(".", "/")
        self._traits.calls |= {f"{stem}.py": "python", f"{stem}/__main__.py": "python"}
        self._note_packages(words[0], words[1:], line)
        if words[:2] == ["pip", "install"] and not self._traits.is_prose:
            self._traits.reach(HOLE, line, is_certain=False)


def _after_option(words: Sequence[str], option: str) -> str | None:
    at = next((index for index, word in enumerate(words) if re.fullmatch(option, word)), len(words))
    return next((word for word in words[at + 1 :] if not re.fullmatch(r"-[\w-]*", word)), None)
