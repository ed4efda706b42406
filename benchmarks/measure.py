"""Times this verifier beside the reference, as whole processes, in turns, in one run.

Usage: measure.py OUR_COMMAND REFERENCE_COMMAND [WORD...]. Words pick rows by their titles.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from workloads import hash_and_sign, write_skill

ROOT = Path(__file__).resolve().parent.parent
REFERENCE = "skillpact==0.8.0"
# The system's own runtimes, so that no version manager's shim slows the reference's cases.
ENVIRONMENT = {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "HOME": str(Path.home())}

Commands = list[list[object]]


class Race(NamedTuple):
    ours: Commands
    theirs: Commands
    rounds: int = 7
    fails: bool = False
    is_install: bool = False


def run(commands: Commands, *, fails: bool = False, is_install: bool = False) -> tuple[float, int]:
    """Seconds for all of the commands, and the peak MiB of the largest process among them."""
    started, peak, statuses = time.perf_counter(), 0, []
    for command in commands:
        with tempfile.TemporaryFile() as output:
            environment = None if is_install else ENVIRONMENT
            argv = list(map(str, command))
            child = subprocess.Popen(argv, env=environment, stdout=output, stderr=output)
            _, status, usage = os.wait4(child.pid, 0)
            child.returncode = os.waitstatus_to_exitcode(status)
            peak = max(peak, usage.ru_maxrss // 1024)
            statuses.append(child.returncode)
            output.seek(0)
            said = output.read(2000).decode(errors="replace")
    if statuses[-1] != int(fails) or any(statuses[:-1]):
        sys.exit(f"{commands[-1]} ended with {statuses}, so its time means nothing:\n{said}")
    return time.perf_counter() - started, peak


def races(ours: str, theirs: str, folder: Path) -> Iterator[tuple[str, Callable[[], Race]]]:
    key = folder / "key.pem"

    def both(command: str, name: str, signed: bool = False, **shape: object) -> Race:
        skill = write_skill(folder / name, **shape)
        if signed:
            hash_and_sign(ours, skill, key)
        rounds = 21 if command == "validate" else 3 if len(shape["arguments"]) > 99 else 7
        return Race([[ours, command, skill]], [[theirs, command, skill]], rounds)

    def many() -> Race:
        skills = [write_skill(folder / "many" / f"skill-{n}") for n in range(1000)]
        return Race(
            [[ours, "check", folder / "many"]], [[theirs, "validate", s] for s in skills], 1
        )

    def failing() -> Race:
        skill = write_skill(folder / "failing", arguments=[[]] * 40, fails=True)
        steps = [[theirs, command, skill] for command in ("validate", "conformance", "test")]
        return Race([[ours, "check", skill, "--format", "github"]], steps, fails=True)

    def install(*, is_fresh: bool) -> Race:
        private, plain = folder / "private", folder / "plain"
        clear = [["rm", "-rf", private]] if is_fresh else []
        script = [sys.executable, "-I", ROOT / "scripts" / "install.py", private]
        subprocess.run([sys.executable, "-m", "venv", plain], check=True)
        pip = [plain / "bin" / "pip", "install", "--target", folder / "target", REFERENCE]
        return Race([*clear, script], [["rm", "-rf", folder / "target"], pip], 3, is_install=True)

    test, validate = partial(both, "conformance"), partial(both, "validate", signed=True)
    own_files = [["--output", f"{n}.txt"] for n in range(40)]
    chain = [["--source", f"{n}.txt", "--output", f"{n + 1}.txt"] for n in range(40)]
    seed = [["sh", "-c", "echo start > 0.txt"]]
    large = [["sh", "-c", "mkdir in && cd in && seq 10000 | xargs touch && echo start > ../0.txt"]]
    readers = [["--source", "0.txt", *more] for more in ([f"--output=o{n}"] for n in range(40))]
    yield from {
        "`conformance`, 40 short Python cases": partial(test, "python", arguments=[[]] * 40),
        "`validate`, 42 capabilities with schemas, 2,000 files, signed": partial(
            validate, "large", capabilities=42, files=2000
        ),
        "`validate`, one small signed skill": partial(validate, "small"),
        "1,000 skills without tests, against one call for each": many,
        "The Action's check of 40 cases with one failing, against three commands": failing,
        "40 Python cases that each write a file": partial(test, "writers", arguments=own_files),
        "40 Python cases that each need the one before": partial(
            test, "chain", arguments=chain, setup=seed
        ),
        "40 Python cases that write, after a setup of 10,000 files": partial(
            test, "setup", arguments=readers, setup=large
        ),
        "40 Node cases": partial(test, "node", runtime="node", arguments=[[]] * 40),
        "40 shell cases": partial(test, "shell", runtime="sh", arguments=[[]] * 40),
        "1 Python case": partial(test, "single", arguments=[[]]),
        "400 Python cases": partial(test, "tenfold", arguments=[[]] * 400),
        "The Action's install, against `pip install`": partial(install, is_fresh=True),
        "The Action's install, on a second use": partial(install, is_fresh=False),
    }.items()


def heavy_loads(ours: str, folder: Path) -> Iterator[tuple[str, Callable[[], Race]]]:
    def signed(name: str, *, files: int = 0, sparse_bytes: int = 0) -> Race:
        skill = write_skill(folder / name, arguments=[[]], files=files)
        with open(skill / "large.bin", "wb") as file:
            file.truncate(sparse_bytes)
        return Race([[ours, "check", hash_and_sign(ours, skill, folder / "key.pem")]], [])

    def flood() -> Race:
        skill = write_skill(folder / "flood", arguments=[[]])
        (skill / "scripts" / "tool.py").write_text("while True: print('x' * 99999)")
        return Race([[ours, "check", skill]], [], fails=True)

    yield "`check`, 10,000 signed files", partial(signed, "files", files=9997)
    yield "`check`, a signed file of 2 GiB", partial(signed, "big", sparse_bytes=2**31)
    yield "`check`, a case that prints without end", flood


def main(ours: str, theirs: str, *words: str) -> None:
    def is_picked(title: str) -> bool:
        return not words or any(word in title for word in words)

    folder = Path(tempfile.mkdtemp(prefix="skillpact-benchmark-"))
    ENVIRONMENT["RUNNER_TEMP"] = str(folder)
    try:
        print("| Work | The reference | Ours | Ratio |\n| --- | ---: | ---: | ---: |")
        for title, prepare in (row for row in races(ours, theirs, folder) if is_picked(row[0])):
            race = prepare()
            timed = partial(run, fails=race.fails, is_install=race.is_install)
            timed(race.ours)
            turns = [(timed(race.theirs)[0], timed(race.ours)[0]) for _ in range(race.rounds)]
            slow, fast = map(statistics.median, zip(*turns, strict=True))
            print(f"| {title} | {slow:.2f} s | {fast:.2f} s | {slow / fast:.1f}x |", flush=True)
        print("\n| Work | Time | Peak memory |\n| --- | ---: | ---: |")
        for title, prepare in (row for row in heavy_loads(ours, folder) if is_picked(row[0])):
            load = prepare()
            seconds, peak = run(load.ours, fails=load.fails)
            print(f"| {title} | {seconds:.1f} s | {peak} MiB |", flush=True)
    finally:
        shutil.rmtree(folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
