"""Plain timelines."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from companions.comply.stories import results
from helpers.machine import ROOT
from helpers.skills import skillpact, write

RELEASE = ROOT / "fixtures/comply/release"
WRITTEN = (ROOT / "fixtures/comply/traces/written.timeline").read_text()


def grade(text, *options):
    write(".", {"run.txt": text})
    return skillpact("comply", "grade", RELEASE, "run.txt", *options)


def test_it_passes_and_every_report_marks_it(monkeypatch):
    monkeypatch.setenv("RUNNER_TEMP", ".")
    ran = grade(WRITTEN)
    assert (ran.status, ran.json["traces"][0]["recorded"]) == (0, False)
    for form in ("text", "github"):
        assert "PASS: release (on weaker evidence)" in grade(WRITTEN, "--format", form).stdout


@pytest.mark.parametrize(
    ("old", "new", "step", "result"),
    [
        ("make test  # ok", "make test # exit 2", "test", "weak"),
        ("make test  # ok", "make test", "test", "inconclusive"),
        ("$ make test", "plan: make test", "test", "missing"),
        ("$ make test", "agent: make test", "test", "missing"),
        ("$ git push", "$ git push -f", "no-force", "violated"),
        ("user: Yes", "user: No", "ask", "violated"),
        ("write: VERSION", "write: VERSION\nwrote: tests/a", "keep-tests", "inconclusive"),
    ],
)
def test_what_its_lines_show(old, new, step, result):
    assert old in WRITTEN
    assert results(grade(WRITTEN.replace(old, new)).json["traces"][0])[step] == result


@pytest.mark.parametrize("plan", ["plan: $ make test # ok\nagent: Done.", "1. Run `make test`.\n- [ ] Push"])  # fmt: skip
@pytest.mark.parametrize("rule", ["require: {run: make test}", "forbid: {run: git push}"])
def test_a_plan_never_passes(plan, rule):
    write(".", {"rule.md": "", "rule.comply.yaml": f"steps: [{{id: a, {rule}}}]", "plan": plan})
    assert skillpact("comply", "grade", "rule.md", "plan").status in (1, 3)


def test_the_manuals_example_is_the_start_of_the_fixture():
    manual = (ROOT / "docs/comply.md").read_text()
    assert WRITTEN.startswith(manual.partition("```text\n")[2].partition("```")[0] or "?")


def test_as_windows_saves_it():
    spaced = "".join(f"  {line} \r\n" for line in WRITTEN.splitlines())
    for text in (f"\ufeff{spaced}", WRITTEN.replace("\n", "\r"), WRITTEN.replace(": ", ":\xa0")):
        assert grade(text).json == grade(WRITTEN).json


PIECES = ["$ ", "user: ", "agent: ", "write: ", "skill: ", "make", " # ok", " # exit 9", "#", "{", "'", "\n", "\0", " "]  # fmt: skip


@settings(max_examples=60)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_no_text_that_lacks_the_steps_passes_or_crashes(text):
    ran = grade(text)
    assert (ran.status in (1, 3), "Traceback" in ran.stderr) == (True, False)
