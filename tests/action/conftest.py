import json
import os
import sys
from functools import partial
from pathlib import Path

import pytest

from helpers import runner
from helpers.act import act, copy_of_this_repository
from helpers.skills import process, write


@pytest.fixture(scope="session")
def published(tmp_path_factory):
    return copy_of_this_repository(tmp_path_factory.mktemp("published"))


@pytest.fixture
def run_workflow(sandbox, published, tmp_path_factory):
    return partial(act, scratch=tmp_path_factory.mktemp("act"), action=published)


@pytest.fixture
def step(monkeypatch, tmp_path_factory):
    def run(event="push", payload=None, **inputs):
        folder = tmp_path_factory.mktemp("runner")
        runner.set_up_step(monkeypatch, folder)
        write(folder, {"event.json": json.dumps(payload or {})})
        variables = {
            f"SKILLPACT_INPUT_{name.upper()}": str(value) for name, value in inputs.items()
        }
        variables |= {"GITHUB_EVENT_NAME": event, "GITHUB_EVENT_PATH": str(folder / "event.json")}
        ran = process(sys.executable, "-I", "-m", "skillpact.action", env=os.environ | variables)
        outputs = runner.outputs(folder)
        report = json.loads(Path(outputs["report"]).read_text()) if "report" in outputs else None
        return ran, outputs, report

    return run
