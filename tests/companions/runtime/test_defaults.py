"""What no tool gets unasked, and that a tool still gives the answer that it gave at the gate."""

import json
import os
import socket
from pathlib import Path

import pytest

from helpers.skills import make_skill, process, skill_md, write
from helpers.tools import EVERYTHING, call, executor, policy, result, tree, with_contract
from skillpact.api import Registry
from skillpact.companions.runtime import confinement
from skillpact.companions.runtime.files import mount_plan
from skillpact.sandbox import landlock

pytestmark = pytest.mark.usefixtures("sandbox")

READS_ALL = "print(*(p.read_text() for p in sorted(Path().rglob('*')) if p.is_file()), sep='')"
KEY = f"-----BEGIN PRIVATE KEY-----\n{'A' * 64}\n"
SECRETS = {
    **dict.fromkeys((".env", "app/.env.local", "app/.ssh/deploy", "credentials.json"), "canary"),
    "tls.pem": f"{KEY}canary",
    ".git/config": "url = https://me:canary@example.com/x\n\textraheader = canary\n",
}
# Too many to copy, so the folder is mounted.
FILLER = {f"app/{number}": "" for number in range(40)}


def git(*words):
    ran = process("git", "-c", "user.name=T", "-c", "user.email=t@example.invalid", *words)
    assert ran.status == 0, ran


@pytest.mark.parametrize("filler", [{}, FILLER])
@pytest.mark.parametrize("effect", ["read", "write"])
def test_secrets_and_denied_paths_are_hidden(effect, filler):
    write("work", SECRETS | filler | {".env.example": "shown", "app/private/x": "canary"})
    with_contract(READS_ALL, declare={effect: ["$WORKDIR/**"]})
    rules = [{"effect": "read", "scope": ["**/.env", "**/private"], "decision": "deny"}]
    answer = result(policy=policy(rules=rules), allow=())
    assert ("shown" in answer.value, "canary" in answer.value) == (True, False)
    assert answer.notes[0].startswith("Hidden from the tool")


@pytest.mark.parametrize(
    ("entry", "flag"),
    [
        (".env", "--allow filesystem-read"),
        ("**/.env", "--allow filesystem-read"),
        ("$INPUT", "--approve"),
    ],
)
def test_a_secret_shows_only_where_it_is_named_and_approved(entry, flag):
    write("work", {".env": "canary"})
    with_contract("print(open(a[0]).read())", declare={"read": [entry]})
    arguments = {"args": [".env"]}
    assert flag in call(arguments, allow=())
    assert flag in call(arguments, allow=(), policy=policy())
    assert call(arguments, approved=["tool"]) == "canary\n"
    rules = [{"effect": "read", "scope": ["**/.env"], "decision": "deny"}]
    assert "canary" not in call(arguments, approved=["tool"], policy=policy(rules=rules))


@pytest.mark.parametrize(
    "path",
    [
        ".git/hooks/pre-commit",
        "sub/.git/config",
        ".claude/settings.json",
        ".mcp.json",
        "skills/other/scripts/x.py",
        "node_modules/x/index.js",
        "linked/instructions.md",
        "my-hooks/pre-push",
        "release/x",
        ".env",
    ],
)
def test_nothing_is_planted_where_it_would_run_later(path):
    before = {"skills/other/SKILL.md": "", "node_modules/x/index.js": "", ".env": "mine"}
    write("work", before | {".git/config": "[core]\n\thooksPath = my-hooks\n"})
    os.symlink("linked/instructions.md", "work/AGENTS.md")
    script = f"p = Path({path!r}); p.parent.mkdir(parents=True, exist_ok=True); p.write_text('x')"
    with_contract(script, declare={"write": ["$WORKDIR/**"]})
    rules = [{"effect": "write", "scope": ["release/**"], "decision": "deny"}]
    assert call(policy=policy(rules=rules), approved=["tool"]).startswith("SKILL_")
    assert "x" not in tree().values()


@pytest.mark.parametrize(("scope", "read"), [([], ""), (["$SKILL_DIR/.env"], "canary")])
def test_a_secret_in_the_skills_own_folder_has_to_be_named(scope, read):
    script = "print(Path(__file__).with_name('.env').read_text(), end='')"
    with_contract(script, declare={"read": scope}, files={".env": "canary"})
    assert call() == read


def test_a_hook_is_written_where_it_is_named_and_approved():
    write("work", {".git/hooks/old": ""})
    script = "Path(a[0]).write_text('x')"
    with_contract(script, declare={"write": ["$OUTPUT"]})
    assert "--approve" in call({"args": [".git/hooks/new"]})
    with_contract(script, declare={"write": ["$WORKDIR/**"]})
    assert "--approve" in call({"args": ["new"]}, cwd="work/.git/hooks")
    with_contract(script, declare={"write": ["$INPUT_DIR/*"]})
    assert "--approve" in call({"args": [".git/hooks/old"]})
    with_contract(script, declare={"write": [".git/**"]})
    assert "protected" in call({"args": [".git/hooks/new"]})
    with_contract(script, declare={"write": [".git/hooks/*"]})
    assert "where code runs later" in call({"args": [".git/hooks/new"]}, allow=(), policy=policy())
    assert (call({"args": [".git/hooks/new"]}), tree()[".git/hooks/new"]) == ("", "x")


@pytest.mark.parametrize(
    ("target", "arrives"), [("a", True), ("/usr/bin/env", True), (".env", False), ("..", False)]
)
def test_a_new_link_leads_to_nothing_that_the_tool_could_not_read(target, arrives):
    with_contract(f"os.symlink({target!r}, 'link')", declare={"write": ["$WORKDIR/**"]})
    assert (call() == "", os.path.islink("work/link")) == (arrives, arrives)


def test_an_agents_own_worktree_is_a_project_like_any_other():
    cwd = Path.home() / ".claude/worktrees/one"
    cwd.mkdir(parents=True)
    with_contract("Path('out').write_text('x')", declare={"write": ["$WORKDIR/**"]})
    assert (call(cwd=str(cwd), policy=policy(), allow=()), tree(cwd)) == ("", {"out": "x"})


RUNS = "print(json.dumps([os.system(each + ' >/dev/null') == 0 for each in a]))"


def test_only_declared_programs_run():
    loader = next(Path("/").glob("lib*/ld-linux*"))
    commands = {
        "cat /dev/null": True,
        "seq 1": True,
        "$SKILL_DIR/own.sh": True,
        "ls": False,
        "/bin/ls": False,
        f"{loader} /bin/ls": False,
        "python3 -c \"import shutil; shutil.copy('/bin/cat', '/tmp/cat')\" && /tmp/cat /dev/null": False,
    }
    folder = with_contract(
        RUNS, declare={"exec": ["python3", "cat"]}, files={"own.sh": "#!/bin/bash\n"}
    )
    (folder / "own.sh").chmod(0o755)
    assert json.loads(call({"args": list(commands)})) == list(commands.values())
    denying = policy(rules=[{"effect": "exec", "scope": ["seq"], "decision": "deny"}])
    assert call({"args": ["seq 1"]}, policy=denying) == "[false]\n"


def test_without_landlock_only_a_tool_that_may_run_anything_runs(monkeypatch):
    monkeypatch.setattr(landlock, "version", lambda: 0)
    with_contract("print(1)")
    assert "no Landlock" in call()
    with_contract("print(1)", declare={"exec": "any"})
    assert call() == "1\n"


CONNECTS = """
    import socket
    def connects(path, listens=False):
        try:
            server = socket.create_server(path, family=socket.AF_UNIX) if listens else None
            socket.socket(socket.AF_UNIX).connect(path)
        except OSError:
            return False
        return True
    print(flush=True); input()
    print(connects('app/early'), connects('app/late'), connects('/tmp/own', True), file=sys.stderr)
"""


@pytest.mark.parametrize(
    ("version", "small", "has_its_own"), [(None, 0, None), (2, 2000, True), (2, 0, False)]
)
def test_no_socket_of_the_host_is_reached(version, small, has_its_own, monkeypatch):
    if version:
        monkeypatch.setattr(landlock, "version", lambda: version)
    monkeypatch.setattr(confinement, "_SMALL_WITHOUT_LANDLOCK", small)
    write("work", FILLER)
    with_contract(CONNECTS, declare={"read": ["$WORKDIR/**"]})
    servers, (reader, writer) = (
        [socket.create_server("work/app/early", family=socket.AF_UNIX)],
        os.pipe(),
    )

    def listen_late(_):
        servers.append(socket.create_server("work/app/late", family=socket.AF_UNIX))
        os.write(writer, b"\n")

    with executor() as running:
        said = running.execute("tool", {}, pipe=reader, listeners=(listen_late, print)).stderr
    for server in servers:
        server.close()
    has_its_own = has_its_own or landlock.version() >= landlock.FOR_SOCKETS
    assert said == f"False False {has_its_own}\n"


def test_any_tool_can_look_for_files_as_it_could_at_the_gate(monkeypatch):
    write("work", {"README.md": "canary", "docs/a": "", "docs/b": "", "docs/c": ""})
    script = "print(os.path.getsize('README.md'), os.access('README.md', os.R_OK), os.path.isfile('docs/a'))"
    with_contract(script)
    assert result()[::4] == ("6 False True\n", ())
    monkeypatch.setattr(mount_plan, "MAX_NAMES", 3)
    assert result().notes == ("The tool was not shown the many names in docs.",)


@pytest.mark.parametrize("cwd", ["main", "work"])
def test_git_reads_and_commits_in_a_checkout_and_in_a_worktree(cwd):
    git("init", "-q", "main")
    git("-C", "main", "commit", "-q", "--allow-empty", "-m", "first")
    git("-C", "main", "worktree", "add", "-q", "../work")
    script = "import subprocess; sys.exit(subprocess.call(['git', *a]))"
    scopes = {"read": ["$WORKDIR/**"], "exec": ["python3", "git"]}
    with_contract(script, declare=scopes | {"write": ["$WORKDIR/**"]})
    who = ["-c", "user.name=T", "-c", "user.email=t@example.invalid"]
    assert call({"args": [*who, "commit", "-q", "--allow-empty", "-m", "second"]}, cwd=cwd) == ""
    assert call({"args": ["config", "core.pager", "x"]}, cwd=cwd).startswith("SKILL_")
    with_contract(script, declare=scopes)
    assert call({"args": ["log", "--format=%s"]}, cwd=cwd, allow=EVERYTHING) == "second\nfirst\n"


def test_a_git_file_cannot_name_just_any_folder():
    write(".", {"private/config": "canary", "work/.git": f"gitdir: {os.path.abspath('private')}"})
    with_contract("print(os.path.exists('../private/config'))", declare={"read": ["$WORKDIR/**"]})
    assert call() == "False\n"


def test_a_projects_installed_skills_are_found_and_each_counts_once():
    for folder in ("store/linked", "root/.claude/skills/copied", "root/.agents/skills/copied"):
        make_skill(folder)
    make_skill("root/.agents/skills/own", files={"SKILL.md": skill_md("own")})
    for agent in (".claude", ".agents"):
        os.symlink("../../../store/linked", f"root/{agent}/skills/linked")
    names = [tool.name for tool in Registry.load("root").require_sound().tools]
    assert names == ["copied_tool", "linked_tool", "own_tool"]
