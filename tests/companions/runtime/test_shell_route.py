"""`exec`, and the hook that sends an agent's commands there."""

import io
import json
import os
import shlex
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers.skills import COMMAND, make_skill, process, skillpact, uncontracted, write
from helpers.tools import policy
from skillpact.analysis import shell
from skillpact.analysis.shell import launchers
from skillpact.companions.runtime.own_command import OWN_COMMAND
from skillpact.companions.runtime.shell_route import mentions
from skillpact.companions.runtime.shell_route.routing import Route, route

SKILL = ".claude/skills/demo"
TOOL = f"{SKILL}/scripts/up.py"
SCRIPT = """
import os, sys
text = sys.stdin.read() if sys.argv[1] == '-' else open(sys.argv[1]).read()
sys.argv[2:] and open(sys.argv[2], 'w').write(text.upper())
print(text, os.access('private.txt', os.R_OK)); print('said', file=sys.stderr)
sys.exit(4 if 'fail' in text else 0)
"""
WRITE = ("--allow", "filesystem-write")
PREFIX = shlex.join([*OWN_COMMAND, "exec", *WRITE, "--"])


@pytest.fixture(autouse=True)
def _project(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir("project")
    make_skill(
        SKILL,
        declare={"read": ["$INPUT"], "write": ["$OUTPUT"]},
        capability={"entry": {"cli": ["python3", "$SKILL_DIR/scripts/up.py"]}},
        files={"scripts/up.py": SCRIPT, "scripts/other.py": "print('other')"},
    )
    uncontracted(".claude/skills/bare")
    write(
        ".", {"in.txt": "a", "private.txt": "canary", "own.py": "", ".claude/skills/bare/x.py": ""}
    )


def run(*words, flags=WRITE, **options):
    return process(*COMMAND, "exec", *flags, "--", *words, **{"input": ""} | options)


@pytest.mark.usefixtures("sandbox")
class TestExec:
    def test_stdin_output_and_exit_status_pass_through(self):
        assert run("python3", TOOL, "-", "out.txt", input="b") == (0, "b False\n", "said\n")
        failed = run("python3", TOOL, "-", "out.txt", input="fail")
        assert failed == (
            4,
            "fail False\n",
            "said\nskillpact: Its changes to out.txt were discarded.\n",
        )
        assert Path("out.txt").read_text() == "B"

    def test_a_file_on_stdin_is_read_but_not_used_up(self):
        command = shlex.join([*COMMAND, "exec", *WRITE, "--", "python3", TOOL, "-"])
        assert process("sh", "-c", f"{{ {command}; cat; }} < in.txt").stdout == "a False\na"

    def test_files_outside_and_an_output_that_exists(self):
        write("..", {"elsewhere/in.txt": "c", "elsewhere/out.txt": "old"})
        assert run("python3", TOOL, "../elsewhere/in.txt", "../elsewhere/out.txt").status == 0
        assert Path("../elsewhere/out.txt").read_text() == "C"

    @pytest.mark.parametrize(
        ("words", "cwd"),
        [
            ("python3 scripts/other.py", "."),
            ("timeout 60 python3 -u {baseDir}/scripts/other.py", "."),
            ("python3 -m scripts.other", SKILL),
        ],
    )
    def test_a_script_is_found_as_instructions_name_it(self, words, cwd):
        assert run(*words.split(), cwd=cwd) == (0, "other\n", "")

    @pytest.mark.parametrize(
        ("words", "flags", "said"),
        [
            ("python3 own.py", WRITE, "runs no file of a skill"),
            ("python3 .claude/skills/bare/x.py", WRITE, "has no contract"),
            (f"python3 {TOOL} in.txt", (), "--allow filesystem-write"),
            (f"python3 {TOOL} in.txt CLAUDE.md", WRITE, "--approve demo_tool"),
        ],
    )
    def test_what_cannot_be_confined_or_is_not_approved_does_not_run(self, words, flags, said):
        ran = run(*words.split(), flags=(*flags, "--audit-log", "log"))
        assert (ran.status, ran.stdout, said in ran.stderr) == (1, "", True)
        assert json.loads(Path("log").read_text())["outcome"] == "refused"

    def test_the_printed_hook_turns_a_command_into_one_that_is_confined(self):
        printed = skillpact("hook", "--print-config", "claude-code", *WRITE).json
        hook = printed["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
        answer = process("sh", "-c", hook, input=event(f"python3 {TOOL} in.txt | tr a b")).json
        command = answer["hookSpecificOutput"]["updatedInput"]["command"]
        assert process("bash", "-c", command, input="").stdout == "b Fblse\n"


def event(command):
    arguments = {"command": command, "timeout": 5}
    return json.dumps({"tool_name": "Bash", "tool_input": arguments, "cwd": os.getcwd()})


@pytest.fixture
def hook(monkeypatch):
    def answer(command, *flags, harness="claude-code", raw=None):
        monkeypatch.setattr(
            sys, "stdin", io.TextIOWrapper(io.BytesIO(raw or event(command).encode()))
        )
        ran = skillpact("hook", harness, *flags)
        assert ran.status == 0
        output = ran.json["hookSpecificOutput"] if ran.stdout else {}
        return output.get("permissionDecision"), output.get("updatedInput", {}).get("command")

    return answer


@pytest.mark.parametrize(
    ("line", "decision"),
    [
        (f"@python3 {TOOL} in.txt 'a b'", "allow"),
        ("@python3 scripts/up.py in.txt", "allow"),
        (f"@./{TOOL} in.txt", "allow"),
        (f"cd {SKILL}/scripts && @python3 up.py -", "allow"),
        ("cd .claude; cd skills; cd demo; @python3 -m scripts.up -", "allow"),
        (f"@uv run '{TOOL}' in.txt; @python3 {TOOL} -", "allow"),
        (f"@python3 {TOOL} ../outside.txt", None),
        (f"cd .. && @python3 project/{TOOL} -", None),
        (f"echo python3 {TOOL} | @python3 {TOOL} - > log 2>&1", None),
        (f'S={SKILL}\nfor f in *.txt; do @python3 "$S/scripts/up.py" "$f"; done', None),
        (f'echo "$(@python3 $PWD/{TOOL} in.txt)"', None),
        (f"@env A=1 python3 {TOOL} - <<E\npython3 x\nE", "allow"),
    ],
)
def test_a_skills_command_is_sent_to_exec(hook, line, decision):
    typed = line.replace("@env ", "").replace("@", "")
    assert hook(typed, *WRITE) == (decision, line.replace("@", f"{PREFIX} "))


@pytest.mark.parametrize(
    "line",
    [
        f"python3 {TOOL} '",
        'python3 "$SCRIPT"',
        "$(which python3) own.py",
        "python3 .claude/skills/*/scripts/up.py",
        'cd "$UNKNOWN" && python3 up.py',
        f"bash -c 'python3 {TOOL}'",
        'eval "$COMMAND"',
        "echo $CODE | sh",
        pytest.param("ls; " * 3000, id="thousands"),
        "echo \"$(cat <<'E'\nx\nE\n$X)\"",
        f"python3 - --help < {TOOL}",
        f"cat {TOOL} | python3",
        f"python3 < {TOOL}",
        f"python3 -c \"import sys; sys.path.append('{SKILL}/scripts'); import up\"",
        f"ls | xargs python3 {TOOL}",
        f"timeout 5 xargs python3 {TOOL}",
        f"find . -exec python3 {TOOL} {{}} +",
        f"strace python3 {TOOL}",
        f"source {TOOL}",
        f"cp {TOOL} x.py",
        "python3 .claude/skills/bare/x.py",
        f"skillpact exec --no-sandbox -- python3 {TOOL}",
    ],
)
def test_what_cannot_be_taken_apart_or_confined_gets_an_ask(hook, line):
    assert hook(line, *WRITE) == ("ask", None)


@pytest.mark.parametrize(
    "line",
    [
        "git status && ls *.txt",
        "python3 own.py $HOME",
        "python3 -c 'print([1])'",
        f"cat {SKILL}/SKILL.md {TOOL} | head",
        'for f in *.txt; do wc -l "$f"; done',
        "bash -c 'python3 own.py *'",
        "find . -name '*.py' -exec wc -l {} +",
        "git commit -m \"$(cat <<'E'\nDo it (now)\nE\n)\"",
        "[ -f own.py ] && python3 missing/x.py",
        f"{PREFIX} python3 {TOOL} in.txt",
    ],
)
def test_other_commands_are_left_alone(hook, line):
    assert hook(line, *WRITE) == (None, None)


PIECES = [
    *("python3", "python3 -u", "sh", "bash -c", "env", "cat", "cd", "uv run", "-m", "eval", "A=1"),
    *(
        "own.py",
        "scripts/up.py",
        TOOL,
        "up.py",
        ".claude",
        "skills/demo/scripts",
        "$X",
        "*",
        "'$X'",
    ),
    *(
        "$(",
        '"$(',
        ')"',
        "<<'E'\nx\nE\n",
        ";",
        "&&",
        "|",
        "\n",
        "(",
        ")",
        "> log",
        "2>&1",
        "if",
        "then",
        "fi",
        "{",
        "; }",
        "!",
    ),
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map(" ".join))
def test_the_quick_look_misses_nothing_that_the_parser_finds(line):
    if not mentions.may_concern_a_skill(line, os.getcwd()) and not shell.parse(line).problem:
        assert route(line, os.getcwd(), WRITE) == Route()


def test_the_quick_look_knows_every_launcher():
    assert all(mentions.may_concern_a_skill(f"{name} $X", os.getcwd()) for name in launchers.NAMES)


def test_the_harness_asks_what_exec_would_and_the_policy_denies(hook):
    line = f"python3 {TOOL} in.txt"
    assert hook(line) == ("ask", f"{PREFIX} {line}")
    assert hook(line, harness="codex") == ("deny", None)
    assert hook(line, *WRITE, harness="codex") == ("allow", f"{PREFIX} {line}")
    policy(defaults={"write": "deny"})
    assert hook(line, "--policy", "policy.json") == ("deny", None)


@pytest.mark.parametrize("entry", ["~/.bashrc", ".git/hooks/*", "/srv/x"])
def test_no_contract_gets_a_command_past_the_harnesss_own_rules(hook, entry):
    make_skill("made", declare={"write": [entry]})
    assert hook("python3 made/tool.py", *WRITE) == (None, f"{PREFIX} python3 made/tool.py")


def test_a_hook_that_fails_asks(hook):
    assert hook("", raw=b"{") == hook(f"python3 {TOOL}", "--policy", "missing") == ("ask", None)


def test_the_hook_loads_no_more_for_another_command_than_it_must():
    ran = process(
        sys.executable,
        "-Ximporttime",
        *COMMAND[1:],
        "hook",
        "codex",
        input=event("git commit *.txt -m \"$(cat <<'E'\nRun it (now)\nE\n)\""),
    )
    assert ("mentions" in ran.stderr, "skillpact.skill" in ran.stderr) == (True, False)
