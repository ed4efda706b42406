"""Opens a session for a skill whose contract exists only in memory."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from skillpact.environment.options import EnvironmentOptions
from skillpact.environment.session import Session, open_session
from skillpact.sandbox.machine_problems import platform_problem
from skillpact.skill.files import Kind
from skillpact.skill.loader import Skill
from skillpact.support.errors import MachineError


@contextmanager
def draft_session(
    skill: Skill,
    options: EnvironmentOptions,
    new_files: Mapping[str, bytes] = {},
    *,
    wants_tracer: bool = False,
) -> Iterator[tuple[Session, Skill]]:
    """Yields a snapshot of the skill, with `new_files` in it."""
    if obstacle := platform_problem():
        raise MachineError(f"{obstacle.cause} Without one, no code of a skill is run.")
    with open_session(options, [skill.folder], wants_tracer=wants_tracer) as session:
        if obstacle := session.machine.obstacle:
            raise MachineError(str(obstacle))
        copy = session.snapshot(skill)
        entries = dict(copy.files.entries)
        for path, content in new_files.items():
            entries |= {folder.as_posix(): Kind.FOLDER for folder in Path(path).parents[-2::-1]}
            entries[path] = Kind.FILE
            (copy.files.root / path).parent.mkdir(parents=True, exist_ok=True)
            (copy.files.root / path).write_bytes(content)
        copy.files.entries = entries
        yield session, copy
