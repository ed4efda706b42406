"""Builds skills with tools, and calls them."""

import json
import textwrap
from pathlib import Path

from helpers.skills import EFFECTS, make_skill, write
from skillpact.api import Executor, Registry, Settings, SkillError, load_policy

EVERYTHING = ("filesystem-read", "filesystem-write", "network", "process")
PRELUDE = "import json, os, sys, time\nfrom pathlib import Path\n"


def manifest_tool(name="tool", engine="python", path="tool.py", **more):
    schema = {
        "type": "object",
        "properties": {"a": {}, "output": {}},
        "additionalProperties": False,
    }
    entry = {"engine": engine, "path": path}
    return {
        "name": name,
        "title": "T",
        "description": "D",
        "inputSchema": schema,
        "entrypoint": entry,
        **more,
    }


def manifest(*tools, name="demo"):
    return json.dumps(
        {"manifestVersion": 1, "name": name, "tools": tools or [manifest_tool()]}, indent=1
    )


def with_manifest(script="print(1)", folder="root/skills/demo", files=None, **shape):
    """A skill with no contract. Its script finds the input's "a" in `a`."""
    code = f"{PRELUDE}a = json.load(sys.stdin).get('a')\n{textwrap.dedent(script)}"
    listed = manifest(manifest_tool(**shape), name=Path(folder).name)
    write(folder, {"skill-runtime.json": listed, "tool.py": code, **(files or {})})


def with_contract(script, **shape):
    """A skill whose capability "tool" is a command. Its script finds the arguments in `a`."""
    return make_skill(
        "root/skills/demo", f"{PRELUDE}a = sys.argv[1:]\n{textwrap.dedent(script)}", **shape
    )


def executor(**settings):
    Path("work").mkdir(exist_ok=True)
    return Executor(
        Registry.load("root"), Settings(**{"cwd": "work", "audit_log": "audit.jsonl"} | settings)
    )


def call(arguments=None, name="tool", *, inputs=(), outputs=(), **settings):
    """The result's value, or the error's text."""
    with executor(**{"allow": EVERYTHING} | settings) as running:
        try:
            return running.execute(name, arguments or {}, inputs=inputs, outputs=outputs).value
        except SkillError as error:
            return str(error)


def policy(**more):
    defaults = dict.fromkeys(EFFECTS, "allow") | more.pop("defaults", {})
    write(".", {"policy.json": json.dumps({"policy_version": "0.8", "defaults": defaults, **more})})
    return load_policy("policy.json")


def result(arguments=None, **settings):
    """The whole result of a call that succeeds."""
    with executor(**{"allow": EVERYTHING} | settings) as running:
        return running.execute("tool", arguments or {})


def log():
    return [json.loads(line) for line in Path("audit.jsonl").read_text().splitlines()]


def tree(folder="work"):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}
