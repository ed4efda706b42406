"""Times a call through `skillpact mcp` beside the bare script, in turns, in one run."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import anyio
from mcp import Client, StdioServerParameters

ROUNDS = 200
SCRIPT = "import json, sys\nprint(json.dumps(len(json.load(sys.stdin))))\n"
SHAPES = {
    "no capability": ([], 0),
    "`filesystem-write`": (["filesystem-write"], 0),
    "`network`": (["network"], 0),
    "no capability, in a skill of 1,000 files": ([], 1000),
}


def write_skill(folder: Path, name: str, capabilities: list[str], files: int) -> Path:
    (folder / "data").mkdir(parents=True)
    for number in range(files):
        (folder / "data" / f"{number}.txt").write_text("x")
    tool = {"name": name, "title": name, "description": name, "capabilities": capabilities}
    tool["inputSchema"] = {"type": "object", "additionalProperties": False}
    tool["entrypoint"] = {"engine": "python", "path": "tool.py"}
    manifest = {"manifestVersion": 1, "name": name, "tools": [tool]}
    (folder / "skill-runtime.json").write_text(json.dumps(manifest))
    (folder / "tool.py").write_text(SCRIPT)
    return folder / "tool.py"


async def main(root: Path) -> None:
    scripts = {
        title: write_skill(root / "skills" / f"tool{number}", f"tool{number}", *shape)
        for number, (title, shape) in enumerate(SHAPES.items())
    }
    (root / "work").mkdir()
    flags = f"--root {root} --cwd {root}/work --audit-log {root}/log"
    flags += " --allow filesystem-write --allow network"
    arguments = ["-m", "skillpact.cli", "mcp", *flags.split()]
    print("| A Python tool with | Bare | Through `mcp` | Added |\n| --- | ---: | ---: | ---: |")
    async with Client(StdioServerParameters(command=sys.executable, args=arguments)) as client:
        for title, script in scripts.items():
            turns = []
            for _ in range(ROUNDS):
                started = time.perf_counter()
                argv = ["python3", "-I", "-u", "-X", "utf8", script]
                subprocess.run(argv, input=b"{}", capture_output=True, check=True)
                between = time.perf_counter()
                if (result := await client.call_tool(script.parent.name, {})).is_error:
                    sys.exit(f"The call failed, so its time means nothing: {result.content}")
                turns.append((between - started, time.perf_counter() - between))
            bare, served = (1000 * statistics.median(each) for each in zip(*turns, strict=True))
            print(f"| {title} | {bare:.0f} ms | {served:.0f} ms | {served - bare:.0f} ms |")


if __name__ == "__main__":
    os.environ["PATH"] = "/usr/bin:/bin"  # the system's Python, with no shim before it
    with tempfile.TemporaryDirectory(prefix="skillpact-benchmark-") as folder:
        anyio.run(main, Path(folder))
