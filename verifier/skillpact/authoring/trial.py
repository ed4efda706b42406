"""Puts a skill on the bench under a contract that exists only in memory."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from skillpact.conformance.bench import Bench, open_bench
from skillpact.conformance.options import TestOptions
from skillpact.errors import MachineError
from skillpact.sandbox.obstacles import platform_obstacle
from skillpact.skill.files import Kind
from skillpact.skill.loader import Skill


@contextmanager
def on_bench(
    skill: Skill, options: TestOptions, new_files: Mapping[str, bytes] = {}
) -> Iterator[tuple[Bench, Skill]]:
    """Yields a snapshot of the skill, with `new_files` in it."""
    if obstacle := platform_obstacle():
        raise MachineError(f"{obstacle.cause} Without one, no code of a skill is run.")
    with open_bench(options, [skill.folder]) as bench:
        if obstacle := bench.machine.obstacle:
            raise MachineError(str(obstacle))
        copy = skill.snapshot(bench.new_path("skill") / "files")
        entries = dict(copy.files.entries)
        for path, content in new_files.items():
            entries |= {folder.as_posix(): Kind.FOLDER for folder in Path(path).parents[-2::-1]}
            entries[path] = Kind.FILE
            (copy.files.root / path).parent.mkdir(parents=True, exist_ok=True)
            (copy.files.root / path).write_bytes(content)
        copy.files.entries = entries
        yield bench, copy
