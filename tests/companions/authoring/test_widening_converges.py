"""`check --fix --widen` writes entries that hold on the next run, and on another machine."""

import json
from pathlib import Path

import pytest

from helpers.skills import make_skill, skillpact

pytestmark = pytest.mark.usefixtures("sandbox")

PRELUDE = "import os, tempfile, uuid\nnoise = os.urandom(9).hex().translate(str.maketrans('0123456789', 'GHIJKLMNOP'))\n"


@pytest.mark.parametrize(
    ("script", "entry"),
    [
        ("open(f'{uuid.uuid4()}.json', 'w')", "$WORKDIR/*.json"),
        ("open(f'run-{noise}.log', 'w')", "$WORKDIR/run-*.log"),
        ("open(tempfile.mkdtemp(prefix='build-', dir='.') + '/a', 'w')", "$WORKDIR/build-*/**"),
        ("[open(f'page-{n}.png', 'w') for n in range(300)]", "$WORKDIR/page-*.png"),
        ("try: open('/home/caller/notes/log', 'w')\nexcept OSError: pass", "/**/notes/log"),
    ],
)
def test_one_round_is_enough(monkeypatch, script, entry):
    monkeypatch.setenv("HOME", "/home/caller")
    make_skill(script=PRELUDE + script)
    assert skillpact("check", "--fix", "--widen", "--min-level", "L2").status == 0
    data = json.loads(Path("demo/skill.contract.json").read_text())
    assert data["permissions"]["write"]["scope"] == [entry]
