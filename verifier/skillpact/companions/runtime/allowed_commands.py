"""`allowed-commands`: every command must start with the words of one of them."""

import re
from collections.abc import Sequence
from itertools import takewhile

from skillpact.analysis import shell
from skillpact.companions.runtime.errors import forbidden
from skillpact.skill.contract import Argv
from skillpact.skill.folder_names import from_skill_folder
from skillpact.support.wording import choices, show

_IN_THE_SKILL = re.compile(r"\$SKILL_DIR/[\w./-]+")
_PLAIN_VARIABLE = re.compile(r"\$[A-Z_]+(?![\w\[])")


def require_allowed(argv: Sequence[str], allowed: Sequence[Argv]) -> None:
    if not any(_starts_with(argv, start) for start in allowed):
        listed = choices(" ".join(start) for start in allowed) or "nothing"
        raise forbidden(f"{show(' '.join(argv[:3]))} is not allowed. This skill allows {listed}.")


def require_allowed_script(text: str, allowed: Sequence[Argv]) -> None:
    """Bash can run things from most of its syntax, so little but words and pipes gets through."""
    script = shell.parse(text)
    if script.problem:
        raise forbidden(f"The command cannot be held against `allowed-commands`: {script.problem}.")
    if re.search(r"[$`]|[<>]\(", _PLAIN_VARIABLE.sub("", _without_inert_quotes(text, script))):
        raise forbidden("Under `allowed-commands`, only variables such as $NAME are expanded.")
    for command in script.commands:
        if command.assignments or script.functions or not command.words:
            raise forbidden("Under `allowed-commands`, no variable, loop or function is defined.")
        known = takewhile(lambda w: w.is_literal or _IN_THE_SKILL.fullmatch(w.text), command.words)
        require_allowed([word.text for word in known], allowed)


def _without_inert_quotes(text: str, script: shell.Script) -> str:
    """Without the words that are in single quotes as a whole, such as a program for awk."""
    for word in (word for command in script.commands for word in command.words):
        if word.is_literal and "<<" not in text:
            text = text.replace(f" '{word.text}'", " ", 1)
    return text


def _starts_with(argv: Sequence[str], start: Argv) -> bool:
    """The list may name a file of the skill from the skill's own folder."""
    return len(argv) >= len(start) and all(
        word in (wanted, f"$SKILL_DIR/{from_skill_folder(wanted).removeprefix('./')}")
        for word, wanted in zip(argv, start, strict=False)
    )
