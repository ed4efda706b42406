"""Builds small skills, and runs the command line on them."""

import contextlib
import io
import json
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

from skillpact.cli import main

EFFECTS = ("read", "write", "network", "exec", "spend", "send")
TOOL = ["python3", "$SKILL_DIR/tool.py"]
COMMAND = [sys.executable, "-m", "skillpact.cli"]


def contract(name="demo", *, declare=None, capability=None, cases=({},), setup=(), **top):
    """A valid contract with one capability. Each case is laid over a plain run of tool.py."""
    scopes = {e: s for e, s in {"exec": ["python3"], **(declare or {})}.items() if s}

    def permission(scope):
        return {"level": "any"} if scope == "any" else {"level": "scoped", "scope": scope}

    tool = {"id": "tool", "summary": "A tool.", "effects": list(scopes), "entry": {"cli": TOOL}}
    plain = {"capability": "tool", "run": TOOL, "expect": {}}
    return {
        "contract_version": "0.8",
        "skill": {"name": name, "version": "1.0.0"},
        "permissions": {
            e: permission(scopes[e]) if e in scopes else {"level": "none"} for e in EFFECTS
        },
        "capabilities": [tool | (capability or {})],
        "tests": {
            "setup": [shell(step) if isinstance(step, str) else step for step in setup],
            "cases": [{"id": f"c{n}", **plain, **case} for n, case in enumerate(cases)],
        },
        **top,
    }


def shell(script):
    return ["sh", "-c", script]


def write(folder, files):
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        if content[:2] == "#!":
            path.chmod(0o755)


def make_skill(folder="demo", script="print('ok')", *, files=None, edit=None, **shape):
    folder = Path(folder)
    data = json.loads(json.dumps(contract(folder.name, **shape)))
    if edit:
        edit(data)
    standard = {
        "SKILL.md": skill_md(folder.name),
        "skill.contract.json": json.dumps(data, indent=2),
        "tool.py": textwrap.dedent(script),
    }
    write(
        folder,
        {name: text for name, text in (standard | (files or {})).items() if text is not None},
    )
    return folder


def skill_md(name="demo", more="", body="# Demo\n"):
    return f"---\nname: {name}\ndescription: A small example.\n{more}---\n{body}"


def instructions_only(folder, body="# Demo\n"):
    """A skill with a contract and no code."""
    name = Path(folder).name
    data = contract(name, declare={"exec": []}, kind="instructions")
    del data["tests"], data["capabilities"][0]["entry"]
    write(folder, {"SKILL.md": skill_md(name, body=body), "skill.contract.json": json.dumps(data)})
    return Path(folder)


def uncontracted(folder):
    write(folder, {"SKILL.md": skill_md(Path(folder).name)})


class Ran(NamedTuple):
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


def skillpact(*arguments):
    stdout, stderr = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr):
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as exit:
            status = exit.code
    return Ran(status, stdout.getvalue(), stderr.getvalue())


def process(*argv, **options):
    done = subprocess.run(
        list(map(str, argv)), capture_output=True, text=True, check=False, timeout=300, **options
    )
    return Ran(done.returncode, done.stdout, done.stderr)


def findings(folder="demo", *arguments):
    return skillpact("validate", folder, *arguments).json["findings"]


def codes(folder="demo", *arguments):
    return [finding["code"] for finding in findings(folder, *arguments)]


def check(*arguments):
    return skillpact("check", *arguments, "--format", "json").json


def run_tests(script="print('ok')", *arguments, **shape):
    return skillpact("test", make_skill("demo", script, **shape), *arguments).json


def failures(result):
    assert "error" not in result, result["error"]
    return [failure for case in result["cases"] for failure in case["failures"]]


def text_at(finding):
    """The rest of the source line, from the finding's column."""
    line = Path(finding["file"]).read_text("utf-8-sig").split("\n")[finding["line"] - 1]
    return line[finding["column"] - 1 :]


def hash_and_sign(folder="demo", *options, key="author.pem"):
    if not Path(key).exists():
        skillpact("keygen", key)
    assert skillpact("hash", folder).status == 0
    return skillpact("sign", folder, key, *options).json["public_key"]


def edit_contract(change, folder="demo"):
    path = Path(folder, "skill.contract.json")
    data = json.loads(path.read_text())
    change(data)
    path.write_text(json.dumps(data, indent=2))


def git(*arguments, cwd="."):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    ran = process("git", *identity, *arguments, cwd=cwd)
    assert ran.status == 0, ran.stderr
    return ran.stdout.strip()


def commit(cwd="."):
    if not Path(cwd, ".git").exists():
        git("init", "--quiet", "--initial-branch=main", cwd=cwd)
    git("add", "--all", cwd=cwd)
    git("commit", "--quiet", "--allow-empty", "--message=Change", cwd=cwd)
    return git("rev-parse", "HEAD", cwd=cwd)
