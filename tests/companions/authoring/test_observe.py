"""`init --observe` writes what it saw, and the gate agrees."""

import json
import os
import pty
import sys
from pathlib import Path

import pytest

from helpers.machine import with_loopback_only
from helpers.skills import (
    COMMAND,
    check,
    hash_and_sign,
    make_skill,
    process,
    skill_md,
    skillpact,
    write,
)

pytestmark = pytest.mark.usefixtures("sandbox")

PRELUDE = "import os, sys, json, time, uuid, glob, subprocess, socket, sqlite3\nfrom pathlib import Path\na = sys.argv[1:]\n"


def observe(script, *commands, files=None, options=("--yes",)):
    write("demo", {"SKILL.md": skill_md(), "tool.py": PRELUDE + script, **(files or {})})
    write(".", {"data.csv": "a,b\n", "docs/a.md": "A", "docs/deep/b.md": "B"})
    flags = [word for command in commands for word in ("--observe", command)]
    return skillpact("init", "demo", *flags, *options, "--input", "data.csv", "docs")


def contract():
    return json.loads(Path("demo/skill.contract.json").read_text())


def scopes():
    return {e: sorted(p["scope"]) for e, p in contract()["permissions"].items() if "scope" in p}


def assert_l2_with_nothing_unused():
    [skill] = check("demo")["skills"]
    assert (skill["level"], skill["findings"]) == ("L2-tested", [])
    assert [
        row["unexercised"] for row in skill["tests"]["effects"].values() if row["unexercised"]
    ] == []


@pytest.mark.parametrize(
    ("script", "arguments", "expected"),
    [
        ("print('hello')", "data.csv", {}),
        ("Path(a[2]).write_text(Path(a[0]).read_text())", "data.csv -o out.txt", {"read": ["$INPUT"], "write": ["$OUTPUT"]}),
        ("os.mkdir('new'); open(a[0][6:], 'w')", "--out=new/x.txt", {"write": ["$OUTPUT"]}),
        ("open(a[0], 'w')", "/tmp/x.txt", {"write": ["$OUTPUT"]}),
        ("p = Path(a[0]); p.write_text(p.read_text() * 2)", "data.csv", {"read": ["$INPUT"], "write": ["$INPUT"]}),
        ("open(a[0]).read(); open('data_sum.json', 'w')", "data.csv", {"read": ["$INPUT"], "write": ["$INPUT_DIR/*_sum.json"]}),
        ("[p.read_text() for p in Path(a[0]).rglob('*.md')]", "docs", {"read": ["$INPUT/**"]}),
        ("open('docs/a.md').read(); os.mkdir('docs/site'); open('docs/site/a', 'w')", "docs", {"read": ["$INPUT/**"], "write": ["$INPUT/site/**"]}),
        ("[open(p).read() for p in glob.glob('docs/*.md')]", "", {"read": ["$WORKDIR/docs/**"]}),
        ("open('data.csv').read(); open('run.log', 'w'); open(a[0], 'w')", "o", {"read": ["$WORKDIR/data.csv"], "write": ["$OUTPUT", "$WORKDIR/run.log"]}),
        ("[open(f'page-{n}.png', 'w') for n in range(300)]", "", {"write": ["$WORKDIR/page-*.png"]}),
        ("[open(f'{a[0]}_{n}.png', 'w') for n in 'ab']", "page", {"write": ["$OUTPUT*"]}),
        ("os.mkdir(a[0]); [open(f'{a[0]}/{n}', 'w') for n in range(300)]", "out", {"write": ["$OUTPUT/**"]}),
        ("open(time.strftime('log-%Y-%m-%d.txt'), 'w')", "", {"write": ["$WORKDIR/log-*.txt"]}),
        ("open(os.urandom(9).hex().translate(str.maketrans('0123456789', 'ghijklmnop')) + '.txt', 'w')", "", {"write": ["$WORKDIR/*.txt"]}),
        ("open(time.strftime('report-%b-%d.txt'), 'w'); open(time.strftime('%A.log'), 'w')", "", {"write": ["$WORKDIR/*.log", "$WORKDIR/report-*.txt"]}),
        ("open(time.strftime('day%d.txt'), 'w')", "", {"write": ["$WORKDIR/day*.txt"]}),
        ("os.remove(a[0])", "data.csv", {"write": ["$INPUT"]}),
        ("sys.stdin.read(); open('/dev/stdin')", "< data.csv", {"read": ["$INPUT"]}),
        ("open(f'note-{a[0].lower().replace(chr(32), chr(45))}.md', 'w')", "'My List'", {"write": ["$WORKDIR/note-*.md"]}),
        ("d = sqlite3.connect('state.db'); d.execute('create table t(a)'); d.commit()", "", {"write": ["$WORKDIR/state.db"]}),
        ("open(os.path.dirname(__file__) + '/cache.txt', 'w')", "", {"write": ["$SKILL_DIR/cache.txt"]}),
        ("(Path.home() / '.demorc').write_text('x')", "", {"write": ["~/.demorc"]}),
        ("subprocess.run(['sort', '--version'])", "", {"exec": ["python3", "sort"]}),
    ],
)  # fmt: skip
def test_the_contract_is_what_was_seen_in_general_terms(script, arguments, expected):
    ran = observe(script, f"python3 tool.py {arguments}")
    assert ran.status == 0, ran.stderr
    assert scopes() == {"exec": ["python3"], **expected}
    assert_l2_with_nothing_unused()


@pytest.mark.parametrize(
    "command",
    [
        "python3 demo/tool.py ./data.csv",
        "python3 {baseDir}/tool.py $PWD/data.csv",
        "MODE=x python3 -m tool data.csv",
        "python3 ./tool.py samples/own.csv | wc -l",
        "cat data.csv > copy.csv && python3 tool.py copy.csv",
        "./run.sh data.csv",
        "timeout 5 python3 -W ignore tool.py data.csv",
        "python3 tool.py data.csv | head -1",
    ],
)
def test_commands_work_as_authors_type_them(command):
    files = {"samples/own.csv": "x", "run.sh": '#!/bin/sh\nexec python3 "${0%/*}/tool.py" "$@"'}
    ran = observe(
        "print(len(open(a[0]).read()))", command.replace("$PWD", os.getcwd()), files=files
    )
    assert ran.status == 0, ran.stderr
    assert scopes().get("read") == (None if "copy" in command else ["$INPUT"])
    assert os.getcwd() not in json.dumps(contract())
    assert_l2_with_nothing_unused()


def test_expectations_leave_out_what_changes_and_catch_what_breaks():
    script = """
if a: print(json.dumps({'ok': True, 'day': time.strftime('%A'), 'id': str(uuid.uuid4()), 'kind': 'csv'}))
else: print(time.strftime('%b %d'), os.getcwd(), 'Report is ready in', time.time()); Path('r.txt').write_text('x')"""
    observe(script, "python3 tool.py", "python3 tool.py --json")
    text, as_json = (case["expect"] for case in contract()["tests"]["cases"])
    assert text == {
        "exit_code": 0,
        "stdout_contains": "Report is ready in",
        "files": [{"path": "r.txt", "min_bytes": 1}],
    }
    assert [list(each.values()) for each in as_json["stdout_json"]] == [
        ["ok", True],
        ["day", True],
        ["id", True],
        ["kind", "csv"],
    ]
    assert ["equals" in each for each in as_json["stdout_json"]] == [True, False, False, True]
    write("demo", {"tool.py": "print('{}')"})
    assert check("demo")["skills"][0]["tests"]["passed"] == 0


def test_requirements_are_those_that_were_used(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("tools")
    write(folder, {"rare": "#!/bin/sh\necho rare 1.0"})
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{folder}:{os.environ['PATH']}")
    observe(
        "import yaml\nsubprocess.run(['RARE'.lower()])\nif a: import packaging; os.system('git')",
        "python3 tool.py",
    )
    assert contract()["requirements"] == {
        "runtimes": [{"name": "python3"}],
        "binaries": [{"name": "rare"}],
        "packages": [{"ecosystem": "pypi", "name": "PyYAML", "import": "yaml"}],
    }


def test_hosts_are_recorded_and_not_reached():
    script = "import urllib.request\nprint('usage') if a else urllib.request.urlopen('http://app.test:8000')"
    write(
        ".",
        {
            "demo/SKILL.md": skill_md(),
            "demo/tool.py": PRELUDE + script,
            "hosts": "127.0.0.1 app.test",
            "log": "",
        },
    )
    world = with_loopback_only("--hosts", "hosts", "--log", "log")
    examples = ("--observe", "python3 tool.py", "--observe", "python3 tool.py --help")
    result = process(*world, *COMMAND, "init", "demo", *examples, "--yes").json
    assert (scopes()["network"], Path("log").read_text()) == (["app.test"], "")
    assert [case.get("network") for case in contract()["tests"]["cases"]] == [True, None]
    assert "not yet seen to pass" in result["notes"][0]
    assert check("demo", "--skip-network")["level"] == "L2-tested"


def test_a_touched_credential_is_pointed_out():
    write(Path.home(), {".ssh/id_rsa": "canary"})
    ran = observe(
        "p = Path.home() / '.ssh/id_rsa'\nprint(p.exists() and p.read_text())", "python3 tool.py"
    )
    assert ran.json["credentials"] == ["~/.ssh/id_rsa"]
    assert "It tried to read credentials: ~/.ssh/id_rsa" in ran.stderr
    assert "canary" not in json.dumps(contract())


def test_a_passed_secret_stays_out_of_the_contract(monkeypatch):
    monkeypatch.setenv("TOKEN", "correct-horse")
    observe(
        "print(os.environ['TOKEN'], 'is accepted')",
        "python3 tool.py",
        options=("--yes", "--pass-env", "TOKEN"),
    )
    [case] = contract()["tests"]["cases"]
    assert (case["skip_unless_env"], case["expect"]["stdout_contains"]) == (
        ["TOKEN"],
        "is accepted",
    )


@pytest.mark.parametrize("answer", [None, b"n\n", b"\n", b"y\n"])
def test_nothing_is_written_without_a_yes(answer):
    write(".", {"demo/SKILL.md": skill_md(), "demo/tool.py": "open('x', 'w')", "in.txt": ""})
    keyboard, terminal = pty.openpty()
    os.write(keyboard, answer or b"")
    stdin = {"stdin": terminal} if answer else {"input": "y\n"}
    ran = process(
        *COMMAND, "init", "demo", "--observe", "python3 tool.py", "--input", "in.txt", **stdin
    )
    assert "write    $WORKDIR/x" in ran.stderr
    written = (
        ["SKILL.md", "skill.contract.json", "tests", "tool.py"]
        if answer == b"y\n"
        else ["SKILL.md", "tool.py"]
    )
    assert (sorted(os.listdir("demo")), ran.status) == (written, 0 if answer == b"y\n" else 1)


def test_it_adds_to_a_contract_and_keeps_the_authors_text():
    def edit(data):
        data["permissions"]["write"]["why"] = "Mine."
        data["capabilities"][0]["summary"] = "Mine too."
        data["x"] = {"notes": "Kept."}

    make_skill(
        script="open('a.log', 'w')",
        declare={"write": ["$WORKDIR/a.log"]},
        edit=edit,
        files={"b.py": "open('b.log', 'w')"},
    )
    skillpact("hash", "demo")
    before = contract()
    assert (
        skillpact(
            "init", "demo", "--observe", "python3 b.py", "--observe", "python3 tool.py", "--yes"
        ).status
        == 0
    )
    after = contract()
    assert after["permissions"]["write"] == {
        "level": "scoped",
        "scope": ["$WORKDIR/a.log", "$WORKDIR/b.log"],
        "why": "Mine.",
    }
    assert after["capabilities"][0] == before["capabilities"][0] | {
        "effect_scopes": {"write": ["$WORKDIR/a.log"]}
    }
    assert (after["x"], [case["id"] for case in after["tests"]["cases"]]) == (
        before["x"],
        ["c0", "b"],
    )
    assert_l2_with_nothing_unused()
    skillpact("init", "demo", "--observe", "python3 b.py", "--yes")
    assert contract() == after
    hash_and_sign()
    assert (
        "skillpact sign"
        in skillpact("init", "demo", "--observe", "python3 b.py x", "--yes").json["notes"][-1]
    )


def test_an_untouched_draft_gives_way():
    write("demo", {"SKILL.md": skill_md(), "tool.py": PRELUDE + "a and open('x', 'w')"})
    skillpact("init", "demo")
    observe("\n\na and open('x', 'w')", "python3 tool.py")
    assert scopes() == {"exec": ["python3"]}
    assert_l2_with_nothing_unused()


def test_setup_and_an_input_that_is_a_skill():
    write(
        ".",
        {
            "other/SKILL.md": skill_md("other"),
            "demo/SKILL.md": skill_md(),
            "demo/tool.py": "import sys\nprint(open(sys.argv[1]).read())",
        },
    )
    steps = ("--setup", "echo more >> other/SKILL.md") * 2
    skillpact(
        "init",
        "demo",
        *steps,
        "--observe",
        "python3 tool.py other/SKILL.md",
        "--yes",
        "--input",
        "other",
    )
    assert len(contract()["tests"]["setup"]) == 4
    assert_l2_with_nothing_unused()


@pytest.mark.parametrize(
    ("command", "options", "said"),
    [
        ("python3 tool.py", (), "exit code 3"),
        ("python3 tool.py | head -1", (), "exit code 3"),
        ("python3 tool.py; echo done", (), "exit code 3"),
        ("API_TOKEN=ghp_12345678 python3 tool.py", (), "--pass-env API_TOKEN"),
        ("python3 tool.py", ("--pass-env", "UNSET_ONE"), "is not set"),
        ("python3 tool.py", ("--input", "project"), "may hold secrets"),
        ("python3 tool.py", ("--input", "token.json"), "may hold secrets"),
        ("python3 tool.py 'open", (), "Check its quotes"),
        ("python3 -c 'import absent'", (), "Give `--install`"),
        ("no-such-program", (), "did not finish"),
        ("cat secret.txt", (), "give secret.txt with `--input`"),
        ("python3 tool.py", ("--setup", "false"), "The step was `false`"),
        ("python3 tool.py", ("--input", "absent"), "does not exist"),
        ("python3 tool.py", ("--input", "."), "holds the skill itself"),
    ],
)
def test_an_example_that_fails_writes_nothing(command, options, said):
    write(".", {"secret.txt": "canary", "project/.env": "canary", "token.json": "canary"})
    ran = observe("sys.exit(3)", command, options=("--yes", *options))
    assert said in ran.json["error"]
    assert sorted(os.listdir("demo")) == ["SKILL.md", "tool.py"]


def test_an_exit_code_can_be_meant():
    observe("sys.exit(3)", "python3 tool.py", options=("--yes", "--allow-exit", "3"))
    assert contract()["tests"]["cases"][0]["expect"] == {"exit_code": 3}


def test_an_input_never_replaces_another_file():
    ran = observe("", "python3 tool.py", files={"tests/inputs/data.csv": "mine"})
    assert (ran.status, Path("demo/tests/inputs/data.csv").read_text()) == (1, "mine")


def test_the_hour_is_no_expectation():
    observe(
        "print('Good', ['morning', 'evening'][time.localtime().tm_hour // 12])\nprint('All done')",
        "python3 tool.py",
    )
    assert contract()["tests"]["cases"][0]["expect"]["stdout_contains"] == "All done"


def test_a_script_is_found_after_cd():
    observe("", "cd scripts && python3 t.py", files={"scripts/t.py": "print('Ran it')"})
    assert (scopes(), [each["id"] for each in contract()["capabilities"]]) == (
        {"exec": ["python3"]},
        ["tool.t"],
    )


def test_removing_an_input_is_destructive():
    observe("os.remove(a[0])", "python3 tool.py data.csv")
    assert contract()["capabilities"][0]["destructive"] is True


def test_new_setup_must_not_break_an_earlier_case():
    script = "print(open('f').read())"
    observe(script, "python3 tool.py", options=("--yes", "--setup", "echo first > f"))
    before = contract()
    ran = observe(script, "python3 tool.py x", options=("--yes", "--setup", "echo second > f"))
    assert ("would no longer pass" in ran.json["error"], contract()) == (True, before)


def test_nothing_is_written_through_a_link():
    write(".", {"demo/SKILL.md": skill_md(), "victim.json": "mine"})
    os.symlink("../victim.json", "demo/skill.contract.json")
    assert [
        observe("", "python3 tool.py", options=("--yes", "--force")).status,
        skillpact("init", "demo", "--force").status,
    ] == [1, 1]
    assert Path("victim.json").read_text() == "mine"
