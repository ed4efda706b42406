"""From the paths that an example touched, to entries that hold for the user's own files too."""

import posixpath
import re
from collections.abc import Iterable, Sequence

from skillpact.audit import exemptions
from skillpact.audit.case_audit import OBSERVABLE
from skillpact.audit.effect_log import Access
from skillpact.audit.entries import without_secrets
from skillpact.companions.authoring.observe.examples import Example
from skillpact.companions.authoring.observe.observation import Observation
from skillpact.companions.authoring.observe.steady import steady_entries
from skillpact.environment.secret_mask import SecretMask
from skillpact.sandbox.view import WORKDIR
from skillpact.skill.scopes import Effect
from skillpact.support.posix_paths import is_within, parents

_WORK = "$WORKDIR"


def entries_seen(
    example: Example, observations: Sequence[Observation], secrets: SecretMask
) -> dict[Effect, list[str]]:
    """The scope entries that cover what an example did."""
    launcher = observations[0].launcher if example.is_plain and not example.test_runner else None
    by_run = [
        {
            "read": _Paths(example, each).reads(),
            "write": _Paths(example, each).writes(),
            "network": [access.entry for access in each.undeclared["network"]],
            "exec": [launcher or "", *(access.entry for access in each.undeclared["exec"])],
        }
        for each in observations
    ]
    return {
        effect: steady_entries(
            effect, [[without_secrets(effect, e, secrets) for e in run[effect]] for run in by_run]
        )
        for effect in OBSERVABLE
    }


class _Paths:
    def __init__(self, example: Example, observation: Observation) -> None:
        self._observation = observation
        self._named = _named(example)
        slugs = ("-".join(each.path.split()) for each in example.named)
        self._words = [slug for slug in slugs if re.fullmatch(r"[\w-]{3,}", slug)]
        self._inputs = set(filter(self._reads_in, self._named)) | (
            self._named & _removed(observation)
        )

    def reads(self) -> list[str]:
        return [self._read(access) for access in self._observation.undeclared["read"]]

    def writes(self) -> list[str]:
        undeclared = self._observation.undeclared["write"]
        targets = {access.target for access in undeclared}
        on_the_way = {folder for path in self._named & targets for folder in parents(path)}
        return [
            self._write(access)
            for access in undeclared
            if access.target not in on_the_way - self._named
            and not _is_side_file(access.target, targets | self._inputs)
        ]

    def _read(self, access: Access) -> str:
        path = access.target
        if not is_within(path, _WORK):
            return access.entry
        if holder := self._holder(path):
            return "$INPUT" if holder == path else "$INPUT/**"
        # A name that was found in a listing is not one that the skill depends on.
        listed = [
            f for f in parents(path) if WORKDIR + f.removeprefix(_WORK) in self._observation.listed
        ]
        if path.endswith("/.git/objects") or listed:
            return f"{listed[-1] if listed else path}/**"
        return self._beside_an_input(path) or self._without_arguments(path)

    def _write(self, access: Access) -> str:
        path, entry = access.target, access.entry
        if not is_within(path, _WORK):
            return self._without_arguments(entry)
        if holder := self._holder(path):
            is_input = holder in self._inputs or access.is_beyond_output
            variable = "$INPUT" if is_input else "$OUTPUT"
            first, is_deeper, _ = entry[len(holder) + 1 :].partition("/")
            if variable == "$INPUT" and is_deeper and not self._reads_in(f"{holder}/{first}"):
                return self._without_arguments(f"$INPUT/{first}/**")
            return variable if holder == path and not entry.endswith("/**") else f"{variable}/**"
        below = "/**" if entry.endswith("/**") else ""
        if beside := self._beside_an_input(entry):
            return beside
        stems = (name for name in self._named - self._inputs if name != _WORK)
        if any(path.startswith(stem) and "/" not in path[len(stem) :] for stem in stems):
            return f"$OUTPUT*{below}"
        return self._without_arguments(entry)

    def _reads_in(self, path: str) -> bool:
        return any(
            is_within(access.target, path) for access in self._observation.undeclared["read"]
        )

    def _holder(self, path: str) -> str | None:
        return next((each for each in (path, *parents(path)) if each in self._named), None)

    def _beside_an_input(self, path: str) -> str | None:
        for source in sorted(self._inputs):
            stem = posixpath.splitext(source)[0]
            if source != _WORK and path.startswith(stem) and not path[len(stem) :][:1].isalnum():
                return f"$INPUT_DIR/*{path[len(stem) :]}"
        return None

    def _without_arguments(self, entry: str) -> str:
        top, slash, rest = entry.partition("/")
        stems = (posixpath.splitext(posixpath.basename(path))[0] for path in self._inputs - {_WORK})
        for word in (*self._words, *(stem for stem in stems if len(stem) > 2)):
            pattern = "[-_ ]".join(map(re.escape, re.split("[-_]", word)))
            rest = re.sub(rf"(?i)(?<![^\W_]){pattern}(?![^\W_])", "*", rest)
        return top + slash + rest


def destroys(example: Example, observation: Observation) -> bool:
    """Whether it removed a file that the user named."""
    return not _removed(observation).isdisjoint(_named(example))


def _named(example: Example) -> set[str]:
    paths = (
        each.path.removeprefix(_WORK).lstrip("/") if is_within(each.path, _WORK) else each.path
        for each in example.named
    )
    spelt = (posixpath.normpath(posixpath.join(_WORK, path)) for path in paths)
    return {path for path in spelt if is_within(path, _WORK)}


def _removed(observation: Observation) -> set[str]:
    return {
        _WORK + path.removeprefix(WORKDIR)
        for path, entry in observation.changes.items()
        if not entry
    }


def _is_side_file(path: str, others: Iterable[str]) -> bool:
    is_one = exemptions.exempts(exemptions.SIDE_FILES, posixpath.basename(path))
    return is_one and exemptions.main_file_of(path) in others
