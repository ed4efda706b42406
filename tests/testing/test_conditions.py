"""A case with very many threads is traced in a faster way, with the same verdict."""

import pytest

from helpers.skills import failures, run_tests, shell
from skillpact.sandbox.parents import Parents
from skillpact.testing import schedule

pytestmark = pytest.mark.usefixtures("sandbox")

THREADS = """
import os, threading
assert open('log').read() == 'x'
done = threading.Event()
def work(number):
    done.wait()
    if number == 199: os.system('id > made')
threads = [threading.Thread(target=work, args=[number]) for number in range(200)]
[thread.start() for thread in threads]
done.set()
"""


@pytest.mark.parametrize("is_in_doubt", [False, True])
def test_many_threads(monkeypatch, is_in_doubt):
    start, ways = schedule.Schedule.__init__, []

    def noted(self, *arguments):
        ways.append(arguments[-1].parentage.name)
        start(self, *arguments)

    monkeypatch.setattr(schedule.Schedule, "__init__", noted)
    if is_in_doubt:
        monkeypatch.setattr(Parents, "new_process", lambda _: None)
    result = run_tests(
        THREADS, cases=[{"run": shell("printf x >> log")}, {}], declare={"read": ["$INPUT"]}
    )
    violations = [(v["program"], v["target"]) for v in result["cases"][1]["violations"]]
    assert violations == [("python3 > sh", "$WORKDIR/made"), ("python3 > sh", "id")]
    assert len(failures(result)) == 2
    assert ways == ["TOLD_WHILE_FEW", "INFERRED", *["TOLD"] * is_in_doubt]
