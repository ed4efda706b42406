import shlex

import pytest

from skillpact.analysis.shell.inline import command_words, inline_script, inline_shell


@pytest.mark.parametrize(
    "options",
    [
        "-c",
        "-euo pipefail -c",
        "-oe pipefail -c",
        "-O extglob -c",
        "+e +O extglob -c",
        "-co pipefail",
        "--norc --rcfile c -c --",
    ],
)
def test_the_script_behind_any_options(options):
    assert inline_script(["bash", *options.split(), "script", "argument"]) == "script"


@pytest.mark.parametrize("arguments", ["file -c x", "-o noclobber file", "--norc file", "-c", ""])
def test_what_is_no_inline_script(arguments):
    assert inline_script(["bash", *arguments.split()]) is None


@pytest.mark.parametrize(
    ("script", "may"),
    [
        (". a", True),
        ("command -p . a", True),
        ("case 1 in 1) source a;; esac", True),
        ("f() { builtin '.' a; }; f", True),
        ('eval "$(cat a)"', True),
        ("eval '. a'", True),
        ("trap '. a' EXIT", True),
        ("$RUN a", True),
        ("echo . source eval # . a", False),
        ("cat <<'END'\n. a\nEND", False),
        ("trap 'rm -f a' EXIT; eval echo a", False),
        ('"${SKILL_DIR}/tool" > a', False),
    ],
)
def test_which_scripts_may_run_other_code(script, may):
    assert inline_shell(["sh", "-c", script]).may_run_other_code == may


@pytest.mark.parametrize("start", ["bash -lc", "bash --login -c", "env -u A BASH_ENV=a bash -c"])
def test_start_up_files_are_other_code(start):
    assert inline_shell([*start.split(), ":"]).may_run_other_code


def test_the_programs_of_a_script():
    argv = shlex.split("""env A=1 sh -c 'case x in x) a;; esac; B=1 exec b "$(c)" | command d'""")
    assert sorted(command_words(argv)) == [*"abcd"]
