import sys
import time
import uuid

from helpers.machine import installed, processes_with
from helpers.skills import process

# As a sandbox is for a moment at its start: in a group of its own, and not bound to its parent.
DIES_AS_ONE_STARTS = """
import os, subprocess, sys
from skillpact.sandbox.janitor import Janitor

janitor = Janitor()
(work := janitor.new_path("work")).mkdir()
mounts = ["--dev-bind", "/", "/", "--bind", work, "/mnt"]
script = ["sh", "-c", "echo started; sleep 100; exit", os.environ["MARKER"]]
quiet = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "start_new_session": True}
print(subprocess.Popen([sys.argv[1], *mounts, *script], **quiet).stdout.readline(), flush=True)
os.kill(os.getpid(), 9)
"""


def test_a_sandbox_that_is_just_starting_ends_with_the_verifier(sandbox, monkeypatch):
    monkeypatch.setenv("MARKER", marker := uuid.uuid4().hex)
    assert "started" in process(sys.executable, "-c", DIES_AS_ONE_STARTS, installed("bwrap")).stdout
    deadline = time.monotonic() + 60
    while processes_with(marker):
        assert time.monotonic() < deadline
        time.sleep(0.02)
