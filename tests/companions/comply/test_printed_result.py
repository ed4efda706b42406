import pytest

from companions.comply.stories import FORMS, graded, results, run, user

SPEC = "steps: [{id: test, require: {run: check}, outcome: ok}]"
GO_PASSED = "ok  \texample/a\t0.1s\nok  \texample/b\t(cached)"


@pytest.mark.parametrize(
    ("command", "output", "result"),
    [
        ("check 2>&1 | tail -3", "==== 12 passed, 1 skipped in 0.4s ====", "matched"),
        ("check | tail", "==== 1 failed, 11 passed in 0.4s ====", "weak"),
        ("check | tail", "Ran 4 tests in 0.1s\n\nOK", "matched"),
        ("check | tail", "Ran 4 tests in 0.1s\n\nFAILED (errors=1)", "weak"),
        ("check | tail", "Tests:       8 passed, 8 total", "matched"),
        ("check | tail", "  8 passing (4ms)\n  1 failing", "weak"),
        ("check | tail", "test result: ok. 3 passed; 0 failed; 0 ignored", "matched"),
        ("check | tail", "make: *** [Makefile:2: test] Error 1", "weak"),
        ("check | tail", GO_PASSED, "matched"),
        ("check | tail", f"{GO_PASSED}\nFAIL", "weak"),
        ("check | tail", f"{GO_PASSED}\npanic: out of memory", "inconclusive"),
        ("check | head -20", GO_PASSED, "matched"),
        ("check | head -2", GO_PASSED, "inconclusive"),
        ("check | grep -E 'ok|FAIL'", GO_PASSED, "matched"),
        ("check | grep ok", GO_PASSED, "inconclusive"),
        ("check | grep -v FAIL", GO_PASSED, "inconclusive"),
        ("check | tail", "Finished in 2 s", "inconclusive"),
        ("format && uv run check | tail", "3 passed in 1s", "matched"),
        ("check | tail; other | tail", "3 passed in 1s", "inconclusive"),
        ("check | tail; echo 3 passed in 1s", "3 passed in 1s", "inconclusive"),
    ],
)
def test_a_piped_run_takes_its_result_from_clear_output(command, output, result):
    assert results(graded(SPEC, [user("Go."), run(command, "ok", output)])) == {"test": result}


@pytest.mark.parametrize("form", [form for form in FORMS if form != "gemini-stream"])
def test_each_format_gives_the_output(form):
    story = [user("Go."), run("check | tail -1", "ok", "1 failed in 1s")]
    assert results(graded("steps: [{id: a, require: {run: check}}]", story, form=form)) == {"a": "weak"}  # fmt: skip
