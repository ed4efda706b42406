"""Times each command on a small input, a large one and one of ten times that size.

Usage: commands.py OUR_COMMAND REFERENCE_COMMAND [WORD...]. Words pick rows by their titles.
"""

import json
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from measure import ENVIRONMENT, ROOT, run
from workloads import PYTHON_TOOL, hash_and_sign, write_skill

SIZES = (1, 50, 500)
TURNS = 3
POLICY = ROOT / "policies" / "personal.json"

# Each command, with ONE for a skill of N capabilities, scripts and times ten files, and MANY for
# a folder of N skills. A star marks those that the reference has.
COMMANDS = (
    "*init ONE --force -o OUT",
    "init ONE --force -o OUT --yes --observe OBSERVED",
    "check --fix --no-tests MANY",
    "*migrate ONE",
    "*mcp-annotations ONE",
    "*hash ONE",
    "*verify ONE",
    "inspect ONE",
    "inspect MANY",
    "diff ONE ONE",
    "*policy-check ONE POLICY",
    "policy-check MANY POLICY",
    "compose MANY",
    "*policy-compile ONE POLICY --target claude-code",
    "policy-compile MANY POLICY --target claude-code",
    "*export ONE POLICY --format rego",
    "*convert ONE --to mda",
    "*owasp ONE --no-tests",
    "list --root MANY",
    "run one_count_0 --root ONE --audit-log OUT -- words",
    "prompt --root MANY",
    "comply draft ONE/SKILL.md --force",
)


def write_inputs(ours: str, folder: Path, size: int) -> dict[str, str]:
    one = write_skill(folder / "one", capabilities=size, files=10 * size)
    for number in range(size - 1):
        (one / "scripts" / f"other{number}.py").write_text(PYTHON_TOOL * 10)
    steps = "".join(f"{n + 1}. Run `make step{n}`.\n" for n in range(min(size, 100)))
    (one / "SKILL.md").write_text((one / "SKILL.md").read_text() + steps)
    hash_and_sign(ours, one, folder / "key.pem")
    for number in range(size):
        skill = write_skill(folder / "many" / f"skill-{number}")
        data = json.loads((skill / "skill.contract.json").read_text())
        data["permissions"]["network"] = {"level": "scoped", "scope": [f"api{number}.example"]}
        data["capabilities"][0]["effects"].append("network")
        (skill / "skill.contract.json").write_text(json.dumps(data, indent=2))
    names = {"ONE": one, "MANY": folder / "many", "OUT": folder / "out.json", "POLICY": POLICY}
    names |= {"ONE/SKILL.md": one / "SKILL.md", "OBSERVED": "python3 scripts/tool.py words"}
    return {name: str(value) for name, value in names.items()}


def median(program: str, command: str, names: dict[str, str]) -> tuple[float, int]:
    argv: list[object] = [program, *(names.get(word, word) for word in command.split())]
    seconds, peaks = zip(*(run([argv]) for _ in range(TURNS)), strict=True)
    return statistics.median(seconds), max(peaks)


def main(ours: str, theirs: str, *words: str) -> None:
    folder = Path(tempfile.mkdtemp(prefix="skillpact-benchmark-"))
    ENVIRONMENT["HOME"] = str(folder)
    try:
        inputs = [write_inputs(ours, folder / str(size), size) for size in SIZES]
        headings = ["Command", *(f"N = {size}" for size in SIZES), "Peak", "Ratio at 1 and 50"]
        print(f"| {' | '.join(headings)} |\n| --- |{' ---: |' * (len(headings) - 1)}")
        for row in (row for row in COMMANDS if not words or any(word in row for word in words)):
            command, cells, ratios = row.lstrip("*"), [], []
            for size, names in zip(SIZES, inputs, strict=True):
                seconds, peak = median(ours, command, names)
                cells.append(f"{seconds:.2f} s")
                if row.startswith("*") and size != SIZES[-1]:
                    copy = shutil.copytree(names["ONE"], folder / "copy" / "one")
                    slow = median(theirs, command, names | {"ONE": str(copy)})[0]
                    ratios.append(f"{slow / seconds:.1f}x")
                    shutil.rmtree(copy)
            title = " ".join(w for w in command.split()[:3] if w[0] != "-" or w == "--fix")
            title += " --observe" * ("--observe" in command)
            print(
                f"| `{title}` | {' | '.join(cells)} | {peak} MiB | {', '.join(ratios)} |",
                flush=True,
            )
    finally:
        shutil.rmtree(folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
