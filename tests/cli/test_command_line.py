import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

from helpers.skills import COMMAND, hash_and_sign, make_skill, process, skillpact, write
from skillpact.cli import command_groups

EVERY_COMMAND = [name for group in command_groups() for name in group.commands]
COMPANIONS = (
    "skillpact.authoring skillpact.comply skillpact.interop skillpact.policy skillpact.runtime"
)


def test_a_finding_shows_its_source_line(fixtures):
    ran = skillpact("validate", fixtures / "broken/scope-widened", "--format", "text")
    assert ran.stdout == (
        'error[SCOPE_WIDENED]: This capability asks to run "curl", but the skill declares only "python3".\n'
        "  --> fixtures/broken/scope-widened/skill.contract.json:18:45\n"
        "   |\n"
        '18 |       "effect_scopes": {"exec": ["python3", "curl"]}\n'
        "   |                                             ^^^^^^\n"
        "   = fix: Add it to permissions.exec.scope, or narrow it here.\n"
        "\n"
        "FAIL: 1 error, 0 warnings\n"
    )


def on_a_terminal(*arguments, **variables):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", **variables}
    with subprocess.Popen([*COMMAND, *arguments], stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # which is how a terminal says that its other end has closed
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    return shown.decode()


def test_a_terminal_gets_text_colour_and_progress(sandbox):
    make_skill(cases=[{}, {}])
    shown = on_a_terminal("test", "demo")
    assert "Cases run: 2 (demo)" in shown
    assert shown.endswith("\x1b[1;32mPASS\x1b[0m: cases: 2 passed\r\n")
    assert on_a_terminal("validate", "demo", NO_COLOR="1") == "PASS: 0 errors, 0 warnings\r\n"


@pytest.mark.parametrize("command", EVERY_COMMAND)
def test_every_command_has_help(command):
    assert skillpact(command, "--help").stdout.startswith(f"usage: skillpact {command}")
    assert f"\n  {command} " in skillpact("--help").stdout


@pytest.mark.parametrize(
    ("command", "flag"),
    [
        ("migrate", "--trust-config"),
        ("mcp-annotations", "--trust-config"),
        ("mcp-check", "--trust-config"),
        ("release", "--audit"),
        ("release", "--no-sandbox"),
    ],
)
def test_help_offers_no_flag_that_is_of_no_use(command, flag):
    assert flag in skillpact("test", "--help").stdout
    assert flag not in skillpact(command, "--help").stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["chek"], 'Did you mean "check"?'),
        (["check", "--min-level", "l2"], "Use L1, L2 or L3"),
        (["check", "--min-level", "L2", "--no-tests"], "needs the tests"),
        (["check", "absent"], "Nothing matches"),
        (["check", "--shard", "0/2"], "1/N to N/N"),
        (["check", "--jobs", "0"], "from 1"),
        (["check", "--trusted-key", "canary"], "ed25519:"),
        (["check", "--pass-env", "TOKEN=canary"], "no values"),
        (["check", "--contract", "a/skill.contract.json"], "2 were found"),
    ],
)
def test_wrong_usage(arguments, words):
    make_skill("a"), make_skill("b")
    ran = skillpact(*arguments)
    assert (ran.status, words in ran.stderr, "canary" in ran.stderr) == (2, True, False)


@pytest.mark.parametrize("command", ["validate", "test", "conformance", "hash", "verify", "sign"])
@pytest.mark.parametrize(
    "contract", [None, "{", "[]", '{"contract_version": "0.8", "integrity": 1}']
)
def test_a_missing_or_broken_contract_gives_json_and_status_1(command, contract):
    make_skill(files={"skill.contract.json": contract})
    for folder in ("demo", "absent"):
        ran = skillpact(command, folder, *["key.pem"] * (command == "sign"))
        assert (ran.status, ran.json["ok"]) == (1, False)


@pytest.mark.parametrize("command", ["validate", "test", "conformance"])
@pytest.mark.parametrize(("path", "fix"), [("absent", "Name the folder"), ("a.tgz", "Unpack it")])
def test_what_is_no_folder_gets_the_right_fix(command, path, fix):
    write(".", {"a.tgz": ""})
    said = skillpact(command, path, "--format", "text").stdout
    assert fix in said
    assert "Draft one" not in said


def test_conformance_exits_1_when_a_test_failed(sandbox):
    ran = skillpact("conformance", make_skill(script="raise SystemExit(2)"))
    assert (ran.status, ran.json["level"]) == (1, "L1-declared")


def test_a_fault_of_ours_is_a_message_and_status_3(monkeypatch):
    monkeypatch.delenv("SKILLPACT_DEBUG")
    monkeypatch.setattr("skillpact.cli.validate.validate", lambda *_: 1 / 0)
    ran = skillpact("validate", "demo")
    assert (ran.status, "ZeroDivisionError" in ran.stderr, "Traceback" in ran.stderr) == (
        3,
        True,
        False,
    )


def test_any_locale_can_print_any_name():
    make_skill(os.fsdecode(b"caf\xe9/demo"), capability={"é": 1})
    for form in ("text", "json"):
        ran = process(*COMMAND, "check", "--format", form, env={"PYTHONIOENCODING": "ascii"})
        assert (ran.status, ran.stderr, "SCHEMA" in ran.stdout) == (1, "", True)


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (
            "validate demo",
            "subprocess skillpact.gate skillpact.sandbox pyromark packaging difflib",
        ),
        ("check --no-tests", "skillpact.sandbox.confined skillpact.action sigstore"),
        ("check", f"{COMPANIONS} mcp sigstore tree_sitter ijson skillpact.shell"),
    ],
)
def test_a_command_loads_only_what_it_needs(arguments, unwanted):
    hash_and_sign(make_skill())
    script = f"import sys, skillpact.cli as c; c.main({arguments.split()}); print(*sys.modules, file=sys.stderr)"
    assert (
        set(process(sys.executable, "-c", script).stderr.split()) & set(unwanted.split()) == set()
    )


def test_no_word_is_silently_taken_for_another():
    make_skill()
    assert skillpact("run", "tool", "--audit", "off").status == 2
    assert "Put the paths first" in skillpact("check", "--skills-path", ".", "demo").stderr


@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
@pytest.mark.parametrize(
    "words", ["validate demo", "check --no-tests", "check --no-tests --format=github", "--version"]
)
def test_output_that_cannot_be_written_is_one_line_and_status_3(words, redirection, monkeypatch):
    make_skill()
    monkeypatch.setenv("RUNNER_TEMP", ".")
    ran = process("sh", "-c", f'"$@" {words} {redirection}', "sh", *COMMAND)
    [line] = ran.stderr.splitlines()
    assert (ran.status, line.startswith("skillpact: Standard output")) == (3, True)


@pytest.mark.parametrize("redirection", [">/dev/full", "2>/dev/full", "2>&-"])
def test_an_error_keeps_its_status_where_it_cannot_be_printed(redirection):
    ran = process("sh", "-c", f'"$@" check absent --format=json {redirection}', "sh", *COMMAND)
    assert (ran.status, "Nothing matches" in ran.stdout + ran.stderr) == (2, True)
