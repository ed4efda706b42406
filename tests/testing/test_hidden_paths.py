from pathlib import Path

import pytest

from helpers.skills import failures, run_tests, skill_md, skillpact, write

pytestmark = pytest.mark.usefixtures("sandbox")

PRELUDE = "import os, sys\nfrom pathlib import Path\nskill = Path(__file__).parent\n"
QUIETLY = "try: open({})\nexcept OSError: sys.exit(1)"


@pytest.fixture
def outside(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outside")
    write(folder, {"model.bin": ""})
    write(Path.home(), {".cache/tool/model": "", ".toolrc": "", ".aws/credentials": ""})
    write(".", {"shared/data": ""})
    return folder


@pytest.mark.parametrize(
    ("script", "said"),
    [
        (QUIETLY.format("'OUTSIDE/model.bin'"), "OUTSIDE/model.bin, which the sandbox hides"),
        ("os.path.exists(p := 'OUTSIDE/model.bin') or sys.exit(f'No {p}.')", "SANDBOX_KEEP"),
        ("open(Path.home() / '.cache/tool/model')", "~/.cache/tool/model, which"),
        (QUIETLY.format("skill / '../shared/data'"), "$SKILL_DIR/../shared/data, which"),
        (QUIETLY.format("'OUTSIDE/absent'"), None),
        (QUIETLY.format("Path.home() / '.toolrc'"), None),
        ("sys.exit(str(Path.home() / '.aws/credentials'))", None),
        ("raise ValueError(os.__file__)", None),
        ("try: open('OUTSIDE/model.bin')\nexcept OSError: pass\nimport absent", None),
    ],
)
def test_a_failure_names_what_the_sandbox_hid(outside, script, said):
    [failure] = failures(run_tests(PRELUDE + script.replace("OUTSIDE", str(outside))))
    assert said in failure.replace(str(outside), "OUTSIDE") if said else "hides" not in failure


def test_the_fix_works_and_init_gives_it_too(outside, monkeypatch):
    write("demo", {"SKILL.md": skill_md(), "tool.py": f"open('{outside}/model.bin')"})
    arguments = ("init", "demo", "--yes", "--observe", "python3 tool.py")
    assert "SKILLPACT_SANDBOX_KEEP" in skillpact(*arguments).json["error"]
    monkeypatch.setenv("SKILLPACT_SANDBOX_KEEP", str(outside))
    assert skillpact(*arguments).status == 0
