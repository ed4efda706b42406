"""The shell parser, held against Bash itself."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers.machine import installed
from skillpact.analysis.shell import Assignment, Redirection, Word, parse
from skillpact.analysis.shell.flat import read_flat
from skillpact.analysis.shell.reader import read
from skillpact.analysis.shell.tree import MAX_BYTES


def lines(script):
    parsed = parse(script)
    assert parsed.problem is None
    return [" ".join(command.argv) for command in parsed.commands if command.words]


@pytest.mark.parametrize(
    ("script", "commands"),
    [
        ("a 1 && b | c || ! d & e; f\ng", ["a 1", "b", "c", "d", "e", "f", "g"]),
        ('a "$(b `c`)" <(d)', ["c", "b `c`", "d", "a $(b `c`) <(d)"]),
        ("if a; then b; elif c; then d; else e; fi", ["a", "b", "c", "d", "e"]),
        ("for x in $(a); do b; done; while c; do (d; { e; }); done", ["a", "b", "c", "d", "e"]),
        ("case $(a) in x|y) b ;; *) c ;; esac", ["a", "b", "c"]),
        ("f() { a; }; X=$(b) c ${y:-$(d)} $((1 + $(e)))", ["a", "b", "d", "e", "c ${y:-$(d)} $((1 + $(e)))"]),
        ("a <<E && b\n$(c)\nE\nd", ["c", "a", "b", "d"]),
        ("a <<'E' | b\n$(c) `d`\nE", ["a", "b"]),
        ("python3 - <<E\nx\nE", ["python3 -"]),
        ("a -<<E\nx\nE", ["a -"]),
        ("a -$", ["a -$"]),
        ("a - 2>f 0<g", ["a -"]),
        ("a -m \"$(cat <<'E'\nb (c\nE\n)\"", ["cat", "a -m $(cat <<'E'\nb (c\nE\n)"]),
        ("a > out b c", ["a b c"]),
        ("r\\\nm \\\n  x # $(no)", ["rm x"]),
        ("echo 'a; b' \"c && d\" e\\;f", ["echo a; b c && d e;f"]),
        ("echo $a-$b/x", ["echo $a-$b/x"]),
        ("export A=1; unset B; [ -f x ]; [[ a < b ]]", ["export A=1", "unset B", "[ -f x ]", "[[ a < b ]]"]),
        ("", []),
    ],
)  # fmt: skip
def test_every_command_is_found(script, commands):
    assert lines(script) == commands


@pytest.mark.parametrize("word", ["a", "'$a*'", '"a*"', "\\$a", "a$", "{}", "a~", "$'a\\n'", '"\\$a"', "é"])  # fmt: skip
def test_a_literal_word(word):
    assert parse(f"x {word}").commands[-1].words[1].is_literal


@pytest.mark.parametrize("word", ["$a", '"$a"', "a*", "a?", "[ab]", "{a,b}", "{1..3}", "~", "$(a)", '"`a`"', "${a}", "$'\\x41'", "$1", "<(a)"])  # fmt: skip
def test_a_word_that_is_not_literal(word):
    assert not parse(f"x {word}").commands[-1].words[1].is_literal


def test_assignments_redirections_and_functions():
    script = parse("f() { :; }\nA=1 B+=$x c D=2 <<<text <in >'o t' 2>>log 2>&1 >&both")
    command = script.commands[-1]
    assert script.functions == {"f"}
    assert (command.argv, command.line, command.here_text) == (("c", "D=2"), 2, "text")
    assert command.assignments == (Assignment("A", Word("1")), Assignment("B", Word("$x", False)))
    assert command.redirections == tuple(
        Redirection(name != "in", Word(name)) for name in ("in", "o t", "log", "both")
    )


@pytest.mark.parametrize("script", ["> f", "{ a; } > f", "a && b | c > f", "[ a > f ]", "g() { a; } > f", "a <<E > f\nx\nE", "while a; do b; done > f"])  # fmt: skip
def test_no_write_is_lost(script):
    found = [each for command in parse(script).commands for each in command.redirections]
    assert found == [Redirection(True, Word("f"))]


def test_a_cd_in_a_long_script_and_in_a_subshell():
    commands = parse("# a comment\n" * 500 + "(a); cd x && b $(c)").commands
    assert [(len(each.subshells), each.status.always_runs) for each in commands] == [(1, True), (0, True), (1, True), (0, True)]  # fmt: skip


def test_a_loop_assigns():
    assert parse("for PATH in /x; do ls; done").commands[0].assignments[0].name == "PATH"


@pytest.mark.parametrize(
    "script",
    [
        "a 'b",
        "a &&",
        "a\rb",
        "a\n\\\nb",
        "a\n\\b",
        "a \\  b",
        "a ${x:-`b`}",
        "a \"${x:-'$(b)'}\"",
        "a `b \\`c\\``",
        "a x`b` `c`",
        "a <<E\n`b`\nE",
        "a <<-E\n\t$(b)\n\tE",
        "a <<E\n  E\nb '\nE\nc # '",
        "a b\\\n#; c",
        "a ${x:-<(b)}",
        "a <<E\n\\b$(c)\nE",
        "2=1 a",
        "x\\\n=1 a",
        "coproc b",
        pytest.param("a " * MAX_BYTES, id="long"),
        pytest.param("a|" * 20_000, id="pipes"),
        pytest.param("$(" * 5000 + ")" * 5000, id="deep"),
    ],
)
def test_what_may_be_misread_is_a_problem(script):
    assert parse(script).problem


def test_a_long_list_is_not_deep():
    assert len(lines("a >b && " * 5000 + "b")) == 5001


@pytest.mark.parametrize(
    ("script", "always", "success", "failure"),
    [
        ("a", "a", "a", "a"),
        ("a && b", "a", "ab", ""),
        ("a; b", "ab", "b", ""),
        ("a | b", "ab", "b", "b"),
        ("a || b && c", "a", "c", ""),
        ("! a", "a", "", ""),
        ("a &", "a", "", ""),
        ("(a && b) > f", "a", "ab", ""),
        ("b $(a)", "ab", "b", "b"),
        ("set -euo pipefail; a | b; c && d; e", "abce", "abe", ""),
        ("a || exit 1; b", "ab", "b", ""),
        ("a || exit 0; b", "a", "", ""),
        ("cd x && a; b", "ab", "b", ""),
        ("if a; then b; fi", "", "", ""),
    ],
)
def test_what_the_exit_status_tells(script, always, success, failure):
    named = [command for command in parse(script).commands if len("".join(command.argv[:1])) == 1]
    told = ["".join(c.argv[0] for c in named if c.status[index]) for index in (0, 2, 3)]
    assert told == [always, success, failure]


def run_bash(script, folder):
    """The exit status, and the words of each command that ran. Only `t` succeeds."""
    log = folder / "log"
    log.write_bytes(b"")
    prelude = 'PATH=/none; command_not_found_handle() { printf "%s\\1" "$@" $\'\\2\' >> "$LOG"; [[ $1 == t* ]]; }\n'
    done = subprocess.run(
        [installed("bash"), "-c", prelude + script],
        env={"LOG": str(log)}, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=20, check=False,
    )  # fmt: skip
    records = log.read_bytes().decode().split("\2\1")[:-1]
    return done.returncode, [tuple(record.split("\1")[:-1]) for record in records]


FRAGMENTS = [
    "t", "f", "x", " ", " ", " ", "\n", ";", "&&", "||", "'", '"', "\\", "\\\n", "$(", ")", "(", "`",
    "${v:-", "}", "{ ", "#", "$", "$v", "=", "<<E\n", "\nE\n", "<<<", ">o", "! ", "$'", "-", "\t", "[", "]",
]  # fmt: skip


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=10).map("".join))
def test_bash_runs_nothing_that_was_not_found(tmp_path_factory, tail):
    script = parse("t " + tail)
    if script.problem or not all(word.is_literal for c in script.commands for word in c.words[:1]):
        return
    for argv in run_bash("t " + tail, tmp_path_factory.mktemp("bash"))[1]:
        assert any(
            command.argv == argv
            if all(word.is_literal for word in command.words)
            else command.argv[0] == argv[0]
            for command in script.commands
        )


FLAT = ["a", "cd", " ", " b", " -c", " 2", "=", "'d $e'", '"f;g"', "*", "~", " && ", "||", "|", ";", " >h", " 2>>i", " < j", " 2>&1", "''"]  # fmt: skip


@settings(max_examples=500)
@given(st.lists(st.sampled_from(FLAT), max_size=9).map("".join))
def test_the_short_cut_agrees_with_the_grammar(tail):
    quick, thorough = read_flat("cd" + tail), read(f"cd{tail}".encode())
    if quick and not thorough.problem:
        assert quick == thorough


def test_the_short_cut_takes_the_usual_line():
    assert read_flat("cd src && rg -n 'def a' \"b c\" *.py 2>&1 | head -20 > out")


SCRIPTS = st.recursive(
    st.sampled_from(["t@", "f@"]),
    lambda inner: (
        st.tuples(inner, st.sampled_from([" && ", " || ", "; ", "\n"]), inner).map("".join)
        | inner.map("( {} )".format)
        | inner.map("{{ ! ( {} ); }}".format)
    ),
    max_leaves=6,
)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.sampled_from(["", "set -e; "]), SCRIPTS)
def test_bash_agrees_on_what_the_status_proves(tmp_path_factory, options, shape):
    first, *rest = shape.split("@")
    script = options + first + "".join(f"{number}{part}" for number, part in enumerate(rest))
    status, ran = run_bash(script, tmp_path_factory.mktemp("bash"))
    for command in parse(script).commands[bool(options) :]:
        succeeds = command.argv[0].startswith("t")
        if command.status.runs_on_success and status == 0:
            assert command.argv in ran
        if command.status.shares_success and status == 0:
            assert command.argv in ran and succeeds
        if command.status.shares_failure and status != 0:
            assert command.argv in ran and not succeeds
