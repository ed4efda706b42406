import sys
import threading

import pytest

from helpers.skills import process
from skillpact.support.threads import map_on_threads

NEVER_ENDS = """
import os, signal, sys, threading
from skillpact import cli
from skillpact.report.console import Console
from skillpact.support import threads

def work(_):
    os.kill(os.getpid(), signal.SIGTERM)
    threading.Event().wait()

threads._GRACE_SECONDS = 0
run = lambda: threads.map_on_threads(work, [1], 1, threading.Event())
sys.exit(cli.guarded(run, Console("text")))
"""


def test_results_come_in_order():
    assert map_on_threads(str, range(50), 4, threading.Event()) == list(map(str, range(50)))


def test_an_error_stops_the_other_work():
    stop = threading.Event()
    with pytest.raises(ZeroDivisionError):
        map_on_threads(lambda n: 1 / n and stop.wait(), [1, 0, 1], 2, stop)
    assert stop.is_set()


def test_a_signal_does_not_wait_for_work_that_cannot_be_stopped():
    assert process(sys.executable, "-c", NEVER_ENDS) == (130, "", "skillpact: interrupted\n")
