"""`init` reads code, runs none, and marks what it guesses."""

import json
from pathlib import Path

import pytest

from helpers.skills import findings, skill_md, skillpact, write

UNKNOWN = "TODO(init)"
MAIN = "if __name__ == '__main__':\n    main()\n"


def draft(files, *arguments, more="", body="# Demo\n"):
    write("demo", {"SKILL.md": skill_md(more=more, body=body), **files})
    ran = skillpact("init", "demo", *arguments)
    assert ran.status == 0, ran.stderr
    errors = [each["code"] for each in findings() if each["level"] == "error"]
    assert errors == ["UNCONFIRMED_DRAFT"]
    return json.loads(Path("demo/skill.contract.json").read_text())


def scopes(data):
    permissions = data["permissions"].items()
    return {e: p.get("scope", p["level"]) for e, p in permissions if p["level"] != "none"}


def ids(data):
    return [capability["id"] for capability in data["capabilities"]]


@pytest.mark.parametrize(
    ("name", "code", "expected"),
    [
        ("a.py", "print(open(name).read())", {"read": ["$INPUT"]}),
        ("a.py", "open(name, mode='w')", {"write": ["$OUTPUT"]}),
        ("a.py", "print((Path(__file__).parent / 'x').read_text())", {}),
        ("a.py", '"""See https://docs.example/x"""\n# requests.get("https://a.example")\nprint("https://b.example")', {}),
        ("a.py", "import requests as r\nBASE = 'https://API.example/v1'\nr.get(f'{BASE}/x')", {"network": ["api.example"]}),
        ("a.py", "from urllib.request import urlopen, Request\nurlopen(Request('http://127.0.0.1:80/'))", {"network": ["@local"]}),
        ("a.py", "import httpx, sys\nhttpx.get(sys.argv[1])", {"network": [UNKNOWN]}),
        ("a.py", "import httpx\nhttpx.get(f'https://{region}.example/')", {"network": [UNKNOWN]}),
        ("a.py", "from urllib.parse import quote\nprint(quote('https://a.example'))", {}),
        ("a.py", "import subprocess\ncmd = ['git', 'log']\nsubprocess.run(cmd + more)", {"exec": ["python3", "git"]}),
        ("a.py", "import os\nos.system(f'ls {x} | sort')", {"exec": ["python3", "ls", "sort"]}),
        ("a.sh", "say() { echo https://a.example; }\nsay\ncd /\njq . < \"$1\" >/dev/null", {"read": ["$INPUT"], "exec": ["bash", "jq"]}),
        ("a.sh", '#!/bin/sh\nAPI=${API:-https://a.example}\ncurl -s "$API/x" > "$2"', {"write": ["$OUTPUT"], "network": ["a.example"], "exec": ["sh", "curl"]}),
        ("a", "#!/usr/bin/env -S bash -e\ntimeout 5 git status", {"exec": ["bash", "timeout", "git"]}),
        ("a.sh", "timeout -s KILL 5 git status; sudo -u bob id", {"exec": ["bash", "timeout", "git", "sudo", "id"]}),
        ("a.sh", "find . -exec wc {} + | xargs -n 1 stat", {"exec": ["bash", "find", "wc", "xargs", "stat"]}),
        ("a.sh", "time -p id; command -v jq; xargs --max-args 1 stat", {"exec": ["bash", "id", "xargs", "stat"]}),
        ("a.js", "// fetch('https://no.example')\nconst base = 'https://a.example'; fetch(`${base}/x`)", {"network": ["a.example"], "exec": ["node"]}),
        ("a.mjs", "import {writeFileSync} from 'node:fs'; writeFileSync(x, /a/.exec('b'))", {"write": ["$OUTPUT"], "exec": ["node"]}),
        ("a.ts", "const n: number = 1; spawnSync('git', ['log'])", {"exec": ["node", "git"]}),
    ],
)  # fmt: skip
def test_effects_come_from_code_and_not_from_words(name, code, expected):
    body = (
        "Fetch https://example.org, download it, run `curl` and send the [API](https://a.example)."
    )
    assert scopes(draft({f"scripts/{name}": code}, body=body)) == {"exec": ["python3"], **expected}


def test_only_programs_become_capabilities_and_their_helpers_count():
    data = draft(
        {
            "scripts/run.py": f'"""Does it. And more."""\nimport util\nfrom lib.net import get\n{MAIN}',
            "scripts/util.py": "open('x', 'w')",
            "scripts/lib/__init__.py": "",
            "scripts/lib/net.py": "import requests\ndef get(): requests.get('https://a.example')",
            "scripts/unused.py": "def f(): open('x')",
            "scripts/refuses.py": "if __name__ == '__main__':\n    raise RuntimeError('no')",
            "scripts/test_run.py": MAIN,
            "tests/check.py": MAIN,
            "scripts/go.sh": 'source "$(dirname "$0")/common.sh"\ngreet',
            "scripts/common.sh": "greet() { date; }",
            "scripts/page.js": "document.title = 'x'",
            "scripts/lib.js": "module.exports = {}",
            "scripts/a.test.js": "process.argv",
            "assets/template.py": MAIN,
            "node_modules/x/cli.js": "process.argv",
            "inner/SKILL.md": skill_md("inner"),
            "inner/own.py": MAIN,
        }
    )
    go, run = data["capabilities"]
    assert ids(data) == ["tool.go", "tool.run"]
    assert (run["summary"], run["effects"]) == ("Does it.", ["write", "network", "exec"])
    assert go["effect_scopes"] == {"exec": ["bash", "dirname", "date"]}
    assert data["requirements"]["packages"] == [{"ecosystem": "pypi", "name": "requests"}]


def test_subcommands_console_scripts_and_mcp_tools():
    parser = "import argparse\ntop = argparse.ArgumentParser().add_subparsers()\n"
    parser += "user = top.add_parser('user', help='Users')\ntop.add_parser('sync')\n"
    parser += "inner = user.add_subparsers()\ninner.add_parser('add')\n"
    data = draft(
        {
            "scripts/admin.py": parser + MAIN,
            "server.py": "from mcp.server import MCPServer\n@app.tool()\ndef look_up():\n    'Finds.'\napp.run()",
            "server.js": "import {McpServer} from '@modelcontextprotocol/sdk/x.js'; s.registerTool('store', {})",
            "pyproject.toml": '[project]\nversion = "2.1.0"\n[project.scripts]\ndemo = "pkg.cli:main"',
            "src/pkg/cli.py": "def main(): pass",
        }
    )
    assert ids(data) == [
        "cli.demo",
        "mcp.store",
        "mcp.look-up",
        "tool.admin.user",
        "tool.admin.sync",
    ]
    assert data["capabilities"][2]["entry"] == {"mcp_tool": "look_up"}
    assert data["skill"]["version"] == "2.1.0"
    assert [(case["id"], case["run"][2:]) for case in data["tests"]["cases"]] == [
        ("tool.admin.user-help", ["user", "--help"]),
        ("tool.admin.sync-help", ["sync", "--help"]),
    ]


def test_packages_and_variables():
    script = """# /// script\r\n# dependencies = ["rich==13.0", "pillow>=9"]\r\n# ///\r
import os, json, PIL.Image, numpy\r
try:\r\n    import ujson\r\nexcept ImportError:\r\n    pass\r
print(os.environ["API_TOKEN"], os.getenv("HOME"))"""
    files = {"a.py": script, "requirements.txt": "\ufeffnumpy>=1.2  # arrays\n-e .\n"}
    files |= {
        "b.js": "require('left-pad/x'); require('fs')",
        "package.json": '{"dependencies": {"ws": "^8"}}',
    }
    requirements = draft(files)["requirements"]
    assert sorted(list(each.values()) for each in requirements["packages"]) == [
        ["npm", "left-pad"],
        ["npm", "ws"],
        ["pypi", "numpy", ">=1.2"],
        ["pypi", "pillow", ">=9", "PIL"],
        ["pypi", "rich", "==13.0"],
        ["pypi", "ujson", True],
    ]
    assert requirements["env"] == [{"name": "API_TOKEN", "secret": True}]


def test_a_prose_skill_has_its_headings_and_only_what_it_states():
    more = "allowed-tools: Read Bash(git:*) WebFetch(domain:a.example) Edit(./docs/**) Task\n"
    more += "metadata: {openclaw: {os: [linux], requires: {bins: [gh], anyBins: [rg, ag], env: [GH_TOKEN]}}}\n"
    body = "## Overview\n## 1. Plan **it**\n```\n## Not one\n```\n## Plan it\n## 审查\nRun curl."
    data = draft({}, more=more, body=body)
    assert (data["kind"], ids(data)) == ("instructions", ["guide.plan-it", "guide.unnamed"])
    assert scopes(data) == {
        "read": ["$WORKDIR/**"],
        "write": ["$WORKDIR/docs/**"],
        "network": ["a.example"],
        "exec": ["git"],
    }
    assert data["requirements"] == {
        "binaries": [{"name": "git"}, {"name": "gh"}, {"name": "rg", "alternatives": ["ag"]}],
        "env": [{"name": "GH_TOKEN", "required": True, "secret": True}],
    }


def test_a_confirmed_draft_passes_its_own_tests(sandbox):
    data = draft({"scripts/a.py": "import argparse\nargparse.ArgumentParser().parse_args()"})
    assert data["x"]["init"]["uncertain"] == [
        "/capabilities",
        "/permissions/exec",
        "/requirements",
        "/skill/version",
    ]
    del data["x"], data["permissions"]["exec"]["why"]
    write("demo", {"skill.contract.json": json.dumps(data)})
    assert skillpact("check", "demo", "--min-level", "L2").status == 0


def test_nothing_is_run_and_nothing_is_overwritten_unasked(tmp_path):
    draft(
        {"scripts/_contract.py": f"open({str(tmp_path / 'canary')!r}, 'w')", "b.py": "print 'old'"}
    )
    assert not Path("canary").exists()
    write("demo", {"skill.contract.json": "mine"})
    ran = skillpact("init", "demo")
    assert (ran.status, Path("demo/skill.contract.json").read_text()) == (1, "mine")
    assert skillpact("init", "demo", "-o", "other.json").json["path"] == "other.json"
    assert skillpact("init", "demo", "--force").json["capabilities"] == 2
    assert skillpact("init", "demo", "-o", "absent/x.json").status == 2
    assert "is not a folder" in skillpact("init", "nowhere").json["error"]


def test_from_native_asks_the_skill_in_the_sandbox(sandbox, tmp_path):
    tool = {
        "name": "cut",
        "description": "Cuts.",
        "executable": "cut.py",
        "produces_artifact": True,
    }
    tool |= {"mcp": {"tool": "cut"}, "capabilities": {"required": ["ffmpeg", "encoder:x"]}}
    listed = {"skill": {"version": "1.2.3"}, "tools": [tool | {"input_schema": {"type": "object"}}]}
    lister = f"import json, os\nassert not os.path.exists({str(tmp_path)!r})\nprint(json.dumps({listed}))"
    data = draft(
        {"list.py": lister, "cut.py": "print()"}, "--from-native", "python3", "list.py", "--json"
    )
    [capability] = data["capabilities"]
    assert capability["entry"] == {"cli": ["python3", "$SKILL_DIR/cut.py"], "mcp_tool": "cut"}
    assert (capability["inputs"], data["skill"]["version"]) == ({"type": "object"}, "1.2.3")
    assert scopes(data) == {"write": ["$OUTPUT"], "exec": ["python3", "ffmpeg"]}
    for code, said in (
        ("print(1)", 'no "tools"'),
        ("print('x')", "did not print JSON"),
        ("1/0", "ZeroDivision"),
    ):
        assert (
            said
            in skillpact("init", "demo", "--force", "--from-native", "python3", "-c", code).json[
                "error"
            ]
        )


def test_a_bundle_too_large_to_read_is_a_capability_with_open_effects():
    data = draft({"scripts/bundle.js": "let a;" * 2**18})
    assert scopes(data) == {"exec": ["node"]}
    assert "/permissions" in data["x"]["init"]["uncertain"]
