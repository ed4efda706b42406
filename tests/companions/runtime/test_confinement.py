"""A tool gets what it declares, and nothing else."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers.skills import write
from helpers.tools import (
    call,
    executor,
    manifest,
    manifest_tool,
    tree,
    with_contract,
    with_manifest,
)
from skillpact.companions.runtime.files.path_sets import PathSet
from skillpact.skill.globs import glob

pytestmark = pytest.mark.usefixtures("sandbox")

FILES = {
    "a.txt": "A",
    "b.log": "B",
    "docs/c.md": "C",
    "docs/deep/d.md": "D",
    "docs/e.txt": "E",
}
SEES = "print(json.dumps(sorted(str(p) for p in Path().rglob('*') if p.is_file() and os.access(p, os.R_OK))))"


@pytest.fixture(autouse=True)
def _work():
    write("work", FILES)
    write(".", {"outside.txt": "canary"})


@pytest.mark.parametrize(
    ("declare", "words", "seen"),
    [
        ({}, ["a.txt"], []),
        ({"read": ["$INPUT"]}, ["a.txt", "--with=docs/c.md"], ["a.txt", "docs/c.md"]),
        ({"read": ["$INPUT"]}, ["docs/deep"], ["docs/deep/d.md"]),
        ({"read": ["$INPUT_DIR/*.txt"]}, ["docs/c.md"], ["docs/e.txt"]),
        ({"read": ["$WORKDIR/**/*.md", "b.log"]}, [], ["b.log", "docs/c.md", "docs/deep/d.md"]),
        ({"read": ["$WORKDIR/docs/*"]}, [], ["docs/c.md", "docs/e.txt"]),
        ({"read": ["$WORKDIR/**"], "write": ["$OUTPUT"]}, ["new.txt"], sorted(FILES)),
        ({"read": "any"}, [], sorted(FILES)),
    ],
)
def test_only_the_declared_files_are_there(declare, words, seen):
    with_contract(SEES, declare=declare)
    assert json.loads(call({"args": words})) == seen


@pytest.mark.parametrize(
    ("write_scope", "script", "changed"),
    [
        (["$OUTPUT"], "os.mkdir('new'); Path('new/tmp').write_text('x'); os.rename('new/tmp', a[0])", {"new/out.txt": "x"}),
        (["$WORKDIR/*.log"], "open('b.log', 'a').write('x'); open('c.log', 'w').write('y')", {"b.log": "Bx", "c.log": "y"}),
        (["$WORKDIR/*.log"], "os.remove('b.log'); os.mkdir('__pycache__')", {"b.log": None}),
        (["$WORKDIR/docs/**"], "os.remove('docs/c.md'); Path('docs/n').write_text('x')", {"docs/c.md": None, "docs/n": "x"}),
        (["$WORKDIR/out/**"], "os.makedirs('out/x'); Path('out/x/y').write_text('x')", {"out/x/y": "x"}),
        (["$WORKDIR/docs/deep/*.md"], "Path('docs/deep/d.md').write_text('x')", {"docs/deep/d.md": "x"}),
        ([], "Path(os.environ['TMPDIR'], 'x').write_text('x'); (Path.home() / '.bashrc').write_text('x')", {}),
    ],
)  # fmt: skip
@pytest.mark.parametrize("read_scope", [[], ["$WORKDIR/**"]])
def test_declared_writes_arrive(write_scope, read_scope, script, changed):
    with_contract(script, declare={"write": write_scope, "read": read_scope})
    assert call({"args": ["new/out.txt"]}) == ""
    assert tree() == {path: text for path, text in (FILES | changed).items() if text is not None}
    assert set(os.listdir(Path.home())) <= {".local"}


@pytest.mark.parametrize(
    "script",
    [
        "Path('b.log').write_text('x'); Path('other.txt').write_text('x')",
        "Path('a.txt').write_text('x')",
        "os.remove('a.txt')",
        "os.rename('a.txt', 'moved.log')",
        "Path('docs/c.md').write_text('x')",
        "os.rename('docs', 'x.log')",
        "Path(__file__).write_text('x')",
    ],
)
@pytest.mark.parametrize("write_scope", [[], ["$WORKDIR/*.log"]])
def test_an_undeclared_write_is_stopped(write_scope, script):
    with_contract(script, declare={"write": write_scope, "read": ["$WORKDIR/**"]})
    assert call().startswith(("SKILL_POLICY_ERROR", "SKILL_EXECUTION_ERROR"))
    assert tree() == FILES


def test_an_input_is_not_overwritten_unless_it_is_named_as_an_output():
    with_contract("Path(a[-1]).write_text('x')", declare={"read": ["$INPUT"], "write": ["$OUTPUT"]})
    assert ("To let it overwrite a.txt" in call({"args": ["a.txt"]}), tree()) == (True, FILES)
    for arguments in ({"args": ["-o", "a.txt"]}, {"args": ["b.log"], "output": ["b.log"]}):
        assert call(arguments) == ""
    assert tree() == FILES | {"a.txt": "x", "b.log": "x"}


def test_only_the_caller_names_files_outside_the_working_folder(tmp_path):
    with_contract(
        "Path(a[1]).write_text(Path(a[0]).read_text())",
        declare={"read": ["$INPUT"], "write": ["$OUTPUT"]},
    )
    os.symlink("../outside.txt", "work/link")
    os.symlink("docs/c.md", "work/inner")
    for name in (str(tmp_path / "outside.txt"), "../outside.txt", "link"):
        assert "its folder with `--add-dir`" in call({"args": [name, "copy"]})
        assert "outside the working folder" in call({"input": [name]})
    assert (call({"args": ["inner", "copy"]}), tree()["copy"]) == ("", "C")
    assert call(inputs=[str(tmp_path / "outside.txt")], outputs=[str(tmp_path / "copy.txt")]) == ""
    assert call({"args": ["link", "../second.txt"]}, added_folders=["."]) == ""
    assert Path("copy.txt").read_text() == Path("second.txt").read_text() == "canary"


def test_placeholders_of_the_entry_are_bound():
    cli = ["python3", "$SKILL_DIR/tool.py", "$INPUT", "--to=$OUTPUT.bak"]
    declare = {"read": ["$INPUT"], "write": ["$OUTPUT.bak"]}
    with_contract(
        "Path(a[1][5:]).write_text(Path(a[0]).read_text() + a[2])",
        declare=declare,
        capability={"entry": {"cli": cli}},
    )
    assert call({"input": ["a.txt"], "output": ["copy"], "args": ["$SKILL_DIR"]}) == ""
    assert tree()["copy.bak"] == "A$SKILL_DIR"
    assert "Name a file with `--input`" in call()


def test_a_link_in_a_scope_is_not_followed(tmp_path):
    write(".", {"private/key": "canary"})
    os.symlink(tmp_path / "private", "work/out")
    script = "print(os.path.exists('out/key'), flush=True); os.remove('out'); os.mkdir('out'); Path('out/key').write_text('x')"
    with_contract(script, declare={"write": ["$WORKDIR/out/*"]})
    assert "True" not in call()
    assert tree("private") == {"key": "canary"}


def test_the_home_shows_what_is_declared_and_approved():
    write(Path.home(), {".demo/settings": "mine", ".ssh/id_rsa": "canary"})
    script = "h = Path.home(); print(sorted(os.listdir(h)), (h / '.demo/settings').read_text()); (h / '.last').write_text('x'); (h / '.other').write_text('x')"
    with_contract(script, declare={"read": ["~/.demo/**"], "write": ["~/.last"]})
    assert "--allow filesystem-read" in call(allow=["filesystem-write"])
    assert call() == "['.demo'] mine\n"
    assert sorted(p for p in tree(Path.home()) if "/kept-" not in p) == [
        ".demo/settings",
        ".last",
        ".ssh/id_rsa",
    ]


@pytest.mark.parametrize(
    ("capabilities", "expected"),
    [
        ([], [False, False]),
        (["filesystem-read"], [True, False]),
        (["filesystem-write"], [True, True]),
    ],
)
def test_a_manifest_alone_gets_the_working_folder_and_no_more(tmp_path, capabilities, expected):
    with_manifest(
        "print(json.dumps([os.path.exists('a.txt'), os.access('.', os.W_OK), os.path.exists(a)]))",
        capabilities=capabilities,
    )
    assert call({"a": str(tmp_path / "outside.txt")}) == [*expected, False]


def test_a_manifest_beside_a_contract_gets_what_both_declare():
    listed = manifest(manifest_tool(capabilities=["filesystem-read"]))
    script = "print(json.dumps([[p for p in os.listdir() if os.path.isfile(p) and os.access(p, os.R_OK)], os.access('.', os.W_OK)]))"
    shape = {
        "declare": {"read": ["$INPUT"], "write": ["$WORKDIR/**"]},
        "files": {"skill-runtime.json": listed},
    }
    with_contract(script, **shape)
    assert call({"a": "a.txt"}) == [["a.txt"], False]


def test_a_conditional_effect_gets_only_the_scope_that_a_policy_decides_on():
    sometimes = [{"effect": "read", "when": "asked", "scope": ["$WORKDIR/docs/*.md"]}]
    capability = {"effects": ["exec"], "conditional_effects": sometimes}
    with_contract(SEES, declare={"read": ["$WORKDIR/**"]}, capability=capability)
    assert json.loads(call()) == ["docs/c.md"]


def test_the_home_is_no_working_folder_by_default(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    with_contract("print(open(a[0]).read())", declare={"read": ["$INPUT"]})
    for arguments in ({"args": ["outside.txt"]}, {"input": ["outside.txt"]}):
        assert "holds your home" in call(arguments, cwd=None)
    assert (
        call(inputs=["outside.txt"], cwd=None)
        == call({"args": ["outside.txt"]}, cwd=".")
        == "canary\n"
    )


@pytest.mark.parametrize(
    ("cwd", "path", "is_changed"),
    [
        (".", "logs", False),
        (".", "logs/audit.jsonl", False),
        (".", "root", False),
        (".", "root/skills/demo/skill-runtime.json", False),
        (".", "outside.txt", True),
        ("root/skills/demo", "tool.py", False),
        ("root/skills/demo", "notes.txt", True),
    ],
)
def test_no_tool_changes_the_log_or_its_own_skill(cwd, path, is_changed):
    script = "os.rename(a, a + '-moved'); print(1)"
    with_manifest(script, capabilities=["filesystem-write"], files={"notes.txt": ""})
    call({"a": path}, cwd=cwd, audit_log="logs/audit.jsonl")
    assert Path(cwd, path).exists() != is_changed


def test_no_tool_sees_the_verified_copies(monkeypatch):
    os.mkdir("work/tmp")
    monkeypatch.setattr("tempfile.tempdir", os.path.abspath("work/tmp"))
    with_manifest(
        "print(json.dumps([len(os.listdir(p)) for p in Path('tmp').iterdir()]))",
        capabilities=["filesystem-write"],
    )
    assert call() == []


def test_calls_on_one_file_wait_for_one_another():
    with_contract(
        "text = open('a.txt').read(); open('a.txt', 'w').write(text + 'x')",
        declare={"write": ["$WORKDIR/*.txt"]},
    )
    with executor(allow=["filesystem-write"]) as running, ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda _: running.execute("tool", {}), range(6)))
    assert tree()["a.txt"] == "Axxxxxx"


def test_a_database_comes_and_goes_with_its_journal():
    script = "import sqlite3; d = sqlite3.connect(a[0]); d.execute('pragma journal_mode=wal'); d.execute('create table if not exists t(a)')\n"
    script += "d.execute('insert into t values (1)'); d.commit(); print(*d.execute('select count(*) from t').fetchone(), flush=True); os._exit(0)"
    with_contract(script, declare={"read": ["$INPUT"], "write": ["$INPUT"]})
    write("work", {"d.db": ""})
    assert [call({"args": ["d.db"]}) for _ in range(2)] == ["1\n", "2\n"]
    holds_it = "import sqlite3; d = sqlite3.connect('work/d.db'); print(*d.execute('select 1 from t'), flush=True); input()"
    with subprocess.Popen(
        [sys.executable, "-c", holds_it], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as other:
        other.stdout.readline()
        assert "Something else is using" in call({"args": ["d.db"]})


@pytest.mark.parametrize("name", ["a.txt.lock", "__pycache__/a.pyc"])
def test_a_move_loses_nothing(name):
    with_contract(
        f"os.makedirs('__pycache__'); os.rename('a.txt', {name!r})", declare={"write": ["a.txt"]}
    )
    call()
    assert list(tree().values()).count("A") == 1


def test_a_write_reaches_no_other_name_of_the_file_and_any_name_is_found():
    os.link("work/a.txt", "work/twin")
    names = ["9.41\u202fAM *?.png", *(f"{number}.txt" for number in range(1200))]
    write("work", dict.fromkeys(names, ""))
    with_contract(
        "[open(p, 'a').write('x') for p in a if os.stat(p)]", declare={"write": ["$INPUT"]}
    )
    assert call({"args": ["a.txt", *names]}) == ""
    assert tree() == FILES | dict.fromkeys(names, "x") | {"a.txt": "Ax", "twin": "A"}


def test_without_a_sandbox_nothing_runs_unless_the_caller_says_so(monkeypatch, tmp_path):
    with_manifest("print(json.dumps(os.path.exists(a)))")
    monkeypatch.setattr("skillpact.sandbox.machine.find_program", lambda name: None)
    monkeypatch.setenv("SKILLPACT_SANDBOX", "none")
    assert "--no-sandbox" in call({"a": str(tmp_path / "outside.txt")})
    assert call({"a": str(tmp_path / "outside.txt")}, is_confined=False) is True


STEPS = st.sampled_from(["a", "b", "a*", "*", "**"])
PATHS = [f"{x}/{y}/{z}"[:end] for x in "ab" for y in "ab" for z in "ab" for end in (1, 3, 5)]


@given(st.lists(STEPS, min_size=1, max_size=3).map("/".join), st.sampled_from(PATHS))
def test_a_path_set_knows_which_folders_lead_to_it(rest, path):
    path_set, folder = PathSet("/top", rest), os.path.dirname(f"/top/{path}")
    assert path_set.matches(f"/top/{path}") == glob(rest).matches(path)
    assert path_set.enters(folder) or not path_set.matches(f"/top/{path}")
    assert path_set.matches(f"/top/{path}") or not path_set.holds(folder)


SCOPES = st.lists(st.lists(STEPS, min_size=1, max_size=3).map("/".join), max_size=2)
TREE = ["a/a/a", "a/a/b", "a/b", "a/ab", "b/a/b", "b/b", "ab"]


@settings(max_examples=15)
@given(read=SCOPES, written=SCOPES)
def test_for_any_scopes_a_tool_sees_and_changes_just_those(read, written):
    def within(scope):
        return [path for path in TREE if any(glob(entry).matches(path) for entry in scope)]

    shutil.rmtree("work")
    write("work", dict.fromkeys(TREE, "old"))
    declare = {
        e: [f"$WORKDIR/{entry}" for entry in scope]
        for e, scope in (("read", read), ("write", written))
    }
    with_contract(
        f"print(json.dumps([p for p in {TREE} if os.access(p, os.R_OK)]))\nfor p in a: Path(p).write_text('new')",
        declare=declare,
    )
    with executor(allow=["filesystem-write"]) as running:
        assert json.loads(running.execute("tool", {"args": within(written)}).value) == within(
            read + written
        )
        for path in set(TREE) - set(within(written)):
            with pytest.raises(Exception, match="SKILL_"):
                running.execute("tool", {"args": [path]})
    assert tree() == {path: "new" if path in within(written) else "old" for path in TREE}
