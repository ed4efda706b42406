"""Builds the skills that the benchmark runs. Both verifiers get the very same folders."""

import json
import subprocess
from pathlib import Path
from typing import Any

EFFECTS = ("read", "write", "network", "exec", "spend", "send")

PYTHON_TOOL = """\
import argparse
import json

parser = argparse.ArgumentParser()
parser.add_argument("text")
parser.add_argument("--source")
parser.add_argument("--output")
arguments = parser.parse_args()
print(json.dumps({"words": len(arguments.text.split())}))
"""
COPYING = """\
text = arguments.text
if arguments.source:
    with open(arguments.source) as file:
        text += file.read()
if arguments.output:
    with open(arguments.output, "w") as file:
        file.write(text)
"""
NODE_TOOL = 'console.log(JSON.stringify({ words: process.argv[2].split(" ").length }));\n'
SHELL_TOOL = 'echo "{\\"words\\": $(echo "$1" | wc -w)}"\n'

TOOLS = {
    "python3": ("tool.py", PYTHON_TOOL, ["python3"]),
    "node": ("tool.js", NODE_TOOL, ["node"]),
    "sh": ("tool.sh", SHELL_TOOL, ["sh", "wc"]),
}


def write_skill(
    folder: Path,
    runtime: str = "python3",
    *,
    arguments: list[list[str]] | None = None,
    setup: list[list[str]] | None = None,
    capabilities: int = 1,
    files: int = 0,
    fails: bool = False,
) -> Path:
    """A skill with one case for each list of `arguments`. With `fails`, the last one fails."""
    script, code, programs = TOOLS[runtime]
    entry = [runtime, f"$SKILL_DIR/scripts/{script}"]
    scopes = {"exec": programs}
    if any(arguments or ()):
        scopes |= {"read": ["$INPUT"], "write": ["$OUTPUT"]}
        code += COPYING
    cases = [_case(number, [*entry, "a b c", *more]) for number, more in enumerate(arguments or ())]
    if fails:
        cases[-1]["expect"]["exit_code"] = 1
    contract = {
        "contract_version": "0.8",
        "skill": {"name": folder.name, "version": "1.0.0"},
        "permissions": {
            effect: {"level": "scoped", "scope": scopes[effect]}
            if effect in scopes
            else {"level": "none"}
            for effect in EFFECTS
        },
        "capabilities": [_capability(n, entry, list(scopes)) for n in range(capabilities)],
        "tests": {"setup": setup or [], "cases": cases},
    }
    content = {
        "SKILL.md": f"---\nname: {folder.name}\ndescription: Counts words.\n---\n# Words\n",
        "skill.contract.json": json.dumps(contract, indent=2),
        f"scripts/{script}": code,
        **{f"data/{n % 40}/{n}.txt": f"{n}\n" * 500 for n in range(files)},
    }
    for name, text in content.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def hash_and_sign(command: str, skill: Path, key: Path) -> Path:
    steps = [] if key.exists() else [["keygen", key]]
    for step in (*steps, ["hash", skill], ["sign", skill, key]):
        subprocess.run([command, *step], check=True, capture_output=True)
    return skill


def _case(number: int, run: list[str]) -> dict[str, Any]:
    expect = {"exit_code": 0, "stdout_json": [{"path": "words", "equals": 3}]}
    return {"id": f"case-{number}", "capability": "count-0", "run": run, "expect": expect}


def _capability(number: int, entry: list[str], effects: list[str]) -> dict[str, Any]:
    def schema(prefix: str) -> dict[str, Any]:
        properties = {
            f"{prefix}_{number}_{n}": {"type": "string", "description": "A value.", "maxLength": 99}
            for n in range(12)
        }
        return {"type": "object", "properties": properties, "required": list(properties)[:2]}

    return {
        "id": f"count-{number}",
        "summary": "Counts words.",
        "effects": effects,
        "entry": {"cli": entry},
        "inputs": schema("in"),
        "outputs": schema("out"),
    }
