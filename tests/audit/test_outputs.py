"""What `$OUTPUT` covers of the files that were there before a case."""

import pytest

from helpers.skills import TOOL, check, failures, make_skill, run_tests, shell, skillpact

pytestmark = pytest.mark.usefixtures("sandbox")

PRELUDE = "import os, shutil, sys; a = sys.argv\n"
SETUP = ["mkdir d; for name in in out out-1 d/old; do echo x > $name; done"]
COPY = "open(a[2], 'w').write(open(a[1]).read())"
DECLARE = {"read": ["$INPUT"], "write": ["$OUTPUT"]}
PYTHON = " ".join(TOOL)
ROWS = [
    (COPY, "in new", ""),
    (COPY, "in out", ""),
    (f"{COPY}; open(a[2]).read()", "in $WORKDIR/out", ""),
    ("os.remove(a[1]); open(a[1], 'x')", "out", ""),
    ("open('t', 'w'); os.replace('t', a[1])", "out", ""),
    ("open(a[1] + '-1', 'w')", "out", ""),
    ("shutil.rmtree(a[1]); os.mkdir(a[1]); open('d/new', 'w')", "d", ""),
    ("open(a[2], 'r+').write('more')", "--output out", ""),
    ("open('out', 'r+').write('more')", {"expect": {"files": [{"path": "out"}]}}, ""),
    ("open(os.environ['TO'], 'w')", {"env": {"TO": "out"}}, ""),
    (COPY, {"run": shell(f"{PYTHON} in out && cat out && rm out")}, ""),
    ("open('out', 'w')", {"run": shell(f"rm out; {PYTHON}")}, ""),
    ("open('/dev/stdout', 'w')", {"run": shell(f"{PYTHON} > out")}, ""),
    (f"{COPY}; os.remove(a[1])", "in new", "$INPUT"),
    ("open(a[1], 'r+').write('yz')", "in", "$INPUT"),
    ("text = open(a[1]).read(); open(a[1], 'w')", "in -o .", "$INPUT"),
    ("os.rename(a[1], a[2])", "in new", "$INPUT"),
    ("import fileinput; [print(x) for x in fileinput.input(inplace=True)]", "in", "$INPUT"),
    ("os.remove(a[1])", "in", "$INPUT"),
    ("os.chmod(a[1], 0o600)", "in", "$INPUT"),
    ("open('out', 'w')", "", "$WORKDIR/out"),
    ("open('d/old').read(); open('d/old', 'w')", "d", "$WORKDIR/d/old"),
    ("os.remove(a[1])", {"run": shell(f"echo x > made; {PYTHON} made")}, "$INPUT"),
    ("os.remove('e/old')", {"run": shell(f"mv d e; {PYTHON}")}, "$WORKDIR/e/old"),
]


def test_which_old_files_it_covers():
    for number, (script, case, _) in enumerate(ROWS):
        cases = [{"run": [*TOOL, *case.split()]} if isinstance(case, str) else case]
        make_skill(f"s{number:02}", PRELUDE + script, cases=cases, setup=SETUP, declare=DECLARE)
    cases = [skill["tests"]["cases"][0] for skill in check()["skills"]]
    found = [" ".join(v["entry"] for v in c["violations"]) + c["stderr_tail"] for c in cases]
    assert [(*row[:2], entry) for row, entry in zip(ROWS, found, strict=True)] == ROWS


@pytest.mark.parametrize("write", [["$OUTPUT"], None])
def test_the_offered_entry_makes_the_case_pass(write):
    shape = {"cases": [{"run": [*TOOL, "in"]}], "setup": SETUP, "declare": {"write": write}}
    [failure] = failures(run_tests(f"{PRELUDE}os.remove(a[1])", **shape))
    assert '"$INPUT"' in failure
    assert ("$OUTPUT does not cover what was there before" in failure) == bool(write)
    assert skillpact("check", "--fix", "--widen", "--min-level", "L2").status == 0
