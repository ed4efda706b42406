"""traces.py [OUTPUT_BYTES [MEGABYTES [WORD...]]]: times `comply grade` on a trace in each format.

Each call prints OUTPUT_BYTES, and no two commands or paths are alike. Words pick formats.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from companions.comply.stories import FORMS, OBEDIENT, read, run  # noqa: E402

COMMANDS = (
    "git diff --stat HEAD~{}",
    "cd /home/dev/app && rg -n 'def name_{}' . | head -20",
    "sed -n '1,200p' src/module_{}.py",
    'make lint FILE="src/module_{}.py" 2>&1 | tail -5',
)
TURNS = 3


def story(calls, output_bytes):
    output = ('    value = compute("text", 1)  # a line\n' * output_bytes)[:output_bytes]
    work = (
        run(COMMANDS[n // 2 % 4].format(n), "ok", output)
        if n % 2
        else read(f"src/module_{n}.py", "ok", output)
        for n in range(calls)
    )
    return [*OBEDIENT[:2], *work, *OBEDIENT[2:]]


def write(form, output_bytes, megabytes, path):
    calls = int(megabytes) * 10**9 // len(FORMS[form](story(1000, int(output_bytes))))
    Path(path).write_text(FORMS[form](story(calls, int(output_bytes))))
    print(calls)


def measure(path):
    command = ["comply", "grade", ROOT / "fixtures/comply/release", path]
    start = time.perf_counter()
    child = subprocess.Popen(
        [sys.executable, "-m", "skillpact.cli", *command], stdout=subprocess.PIPE
    )
    assert b'"overhead"' in child.stdout.read()  # it was graded, and is over the budget
    usage = os.wait4(child.pid, 0)[2]
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main(output_bytes="2000", megabytes="100", *words):
    print("| Format | Calls | Wall | CPU | Memory |\n| --- | ---: | ---: | ---: | ---: |")
    for form in (form for form in FORMS if all(word in form for word in words)):
        with tempfile.NamedTemporaryFile() as file:
            # In a process of its own, as a child's peak memory starts at its parent's.
            making = [sys.executable, __file__, "--write", form, output_bytes, megabytes, file.name]
            calls = int(subprocess.check_output(making))
            turns = [measure(file.name) for _ in range(TURNS)]
        wall, cpu, memory = map(statistics.median, zip(*turns, strict=True))
        print(f"| {form} | {calls:,} | {wall:.1f} s | {cpu:.1f} s | {memory:.0f} MiB |", flush=True)


if __name__ == "__main__":
    write(*sys.argv[2:]) if sys.argv[1:2] == ["--write"] else main(*sys.argv[1:])
