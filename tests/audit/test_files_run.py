import py_compile

import pytest

from helpers.skills import TOOL, make_skill, run_tests, shell, skillpact
from skillpact.testing.schedule import Schedule

pytestmark = pytest.mark.usefixtures("sandbox")


@pytest.fixture
def ran(monkeypatch):
    accept, seen = Schedule._accept, []

    def noted(schedule, attempt):
        seen.append(attempt.result.ran)
        accept(schedule, attempt)

    monkeypatch.setattr(Schedule, "_accept", noted)
    return seen


def test_started_imported_and_sourced_files_count_but_not_what_the_test_reads(ran):
    files = {"lib/used.py": "", "unused.py": "", "a.sh": "#!/bin/sh", "b.sh": ""}
    commands = [
        TOOL,
        ["$SKILL_DIR/a.sh"],
        shell(". $SKILL_DIR/b.sh"),
        shell("cat $SKILL_DIR/a.sh; wc < $SKILL_DIR/b.sh"),
    ]
    make_skill(script="import lib.used", files=files, cases=[{"run": run} for run in commands])
    py_compile.compile("demo/lib/used.py", invalidation_mode=py_compile.PycInvalidationMode(3))
    assert skillpact("test", "demo").status == 0
    assert ran == [{"tool.py", "lib/used.py"}, {"a.sh"}, {"b.sh"}, set()]


def test_nothing_is_known_without_the_tracer(ran):
    run_tests("", "--audit", "off")
    assert ran == [set()]
