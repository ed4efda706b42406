"""Cases that run side by side have the results of running in order."""

import shutil
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers.skills import TOOL, check, failures, make_skill, run_tests, shell, skillpact
from skillpact.testing import schedule

pytestmark = pytest.mark.usefixtures("sandbox")

paths = st.sampled_from(
    ["a", "b", "d", "d/a", "d/e", "d/e/a", "d/../a", "$TMPDIR/a", "$HOME/.cache/pip/a"]
)
ACTIONS = [
    *(
        "echo {n} > {0}",
        "echo {n} >> {0}",
        "cat {0}",
        "test -e {0}",
        "test -s {0}",
        "ls -A {0}",
        "ls",
    ),
    *("rm {0}", "rm -r {0}", "mkdir {0}", "rmdir {0}", "mv {0} {1}", "cp {0} {1}", "chmod 700 {0}"),
    *(
        "ln -s $WORKDIR/{0} {1}",
        "ln {0} {1}",
        "stat -c %a,%F {0}",
        "(cd {0} && ls)",
        "readlink {0}",
    ),
]
steps = st.tuples(st.sampled_from(ACTIONS), paths, paths)


def test_any_cases_give_what_they_give_in_order(monkeypatch):
    """Most cases pass whatever they find, so only the decision to accept keeps them right."""
    accept, judge, accepted, copies = schedule.Schedule._accept, schedule.CaseRun._judge, [], []

    def with_its_output(run, result, outcome):
        judged = judge(run, result, outcome)
        on_a_copy = {"is_on_a_copy": run._paths_used is not None}
        return judged._replace(stdout_tail=outcome.stdout.tail(9999), details=on_a_copy)

    def noted(self, attempt):
        result = attempt.result
        accepted.append((result.stdout_tail, result.failures, result.violations))
        copies.append(result.details["is_on_a_copy"] and result.has_passed and result.id != "c0")
        accept(self, attempt)

    def outcomes(jobs):
        accepted.clear()
        skillpact("test", "demo", "--audit", "warn", "--jobs", jobs)
        return list(accepted)

    monkeypatch.setattr(schedule.CaseRun, "_judge", with_its_output)
    monkeypatch.setattr(schedule.Schedule, "_accept", noted)
    scripts = st.tuples(st.lists(steps, min_size=1, max_size=3), st.none() | st.none() | paths)

    @given(st.lists(scripts, min_size=3, max_size=7), st.booleans())
    @settings(max_examples=30)
    def compare(scripts, declares_writes):
        cases, files = [], {}
        for number, (actions, expected) in enumerate(scripts):
            lines = [
                f"{action.format(*targets, n=number)}; echo $?" for action, *targets in actions
            ]
            files[f"{number}.sh"] = "\n".join(["exec 2>&1", *lines])
            expect = {"files": [{"path": expected, "min_bytes": 3}]} if expected else {}
            cases.append({"run": ["sh", f"$SKILL_DIR/{number}.sh"], "expect": expect})
        declare = {"exec": "any", "write": ["$WORKDIR/d/**"] if declares_writes else None}
        shutil.rmtree("demo", ignore_errors=True)
        setup = ["mkdir -p d ~/.cache/pip; echo 0 > d/a; echo 0 > b"]
        make_skill(cases=cases, files=files, declare=declare, setup=setup)
        in_order = outcomes(jobs=1)
        assert len(in_order) == len(cases)
        assert outcomes(jobs=3) == in_order

    compare()
    assert sum(copies) >= 20, "too few results were accepted from a copy"


@pytest.fixture
def runs(monkeypatch):
    """The id of each case that was run, and whether that was on a copy of the work folder."""
    seen = []

    class Spy(schedule.CaseRun):
        def __init__(self, environment, case, *arguments, **options):
            super().__init__(environment, case, *arguments, **options)
            seen.append((case.id, options["paths_used"] is not None))

    monkeypatch.setattr(schedule, "CaseRun", Spy)
    return seen


@pytest.mark.parametrize(
    "command",
    [
        lambda n: [*TOOL, f"out-{n}.txt"],
        lambda n: [*TOOL, "out.txt"],
        lambda n: ["python3", "-c", f"import json; open('out-{n}.txt', 'w')"],
    ],
)
def test_independent_cases_run_once_each_and_on_copies(runs, command):
    shape = {"declare": {"write": ["$OUTPUT"]}, "cases": [{"run": command(n)} for n in range(6)]}
    assert run_tests("import sys; open(sys.argv[1], 'w')", "--jobs", 2, **shape)["passed"] == 6
    assert sorted(runs) == [(f"c{n}", True) for n in range(6)]


def test_a_module_that_an_earlier_case_wrote_is_found():
    cases = [{"run": shell("sleep .2; echo > made.py")}, {"run": ["python3", "-c", "import made"]}]
    assert (
        failures(
            run_tests(
                "", "--jobs", 2, cases=cases, declare={"read": ["$INPUT"], "write": ["$OUTPUT"]}
            )
        )
        == []
    )


@pytest.mark.parametrize(
    "scripts",
    [
        ("sleep .2; touch d/x", "test d -nt stamp"),
        ("sleep .2; echo > ~/.cache/pip/x", "cat ~/.cache/pip/x"),
    ],
)
@pytest.mark.parametrize("negation", ["", "! "])
def test_caches_and_the_times_of_folders_are_as_in_order(scripts, negation):
    first, second = scripts
    cases = [{"run": shell(first)}, {"run": shell(negation + second)}]
    setup = ["mkdir -p d ~/.cache/pip; sleep .1; touch stamp"]
    result = run_tests("", "--jobs", 2, cases=cases, setup=setup, declare={"write": ["$OUTPUT"]})
    assert [case["ok"] for case in result["cases"]] == [True, not negation]


def test_a_later_cases_file_is_the_newer_one():
    cases = [
        {"run": shell(script)} for script in ("sleep .3; echo > a", "echo > b", "test b -nt a")
    ]
    assert failures(run_tests("", "--jobs", 2, cases=cases, declare={"write": ["$OUTPUT"]})) == []


def test_a_chain_of_cases_soon_runs_in_order(runs):
    cases = [{"run": shell(f"cat {n} > {n + 1}")} for n in range(20)]
    assert run_tests("", "--jobs", 2, cases=cases, setup=["echo > 0"])["passed"] == 20
    assert len([case for case, is_on_a_copy in runs if not is_on_a_copy]) >= 14


def test_a_large_work_folder_is_kept_up_to_date_without_copies(runs):
    scripts = ["echo abc > new; rm in/1; echo x >> in/2", "mv in moved", "test -e moved/3"]
    expected = [[("new", True), ("in/1", False)], [("moved/2", True), ("in/2", False)], []]
    cases = [
        {
            "run": shell(script),
            "expect": {"files": [{"path": p, "exists": e, "min_bytes": 1} for p, e in files]},
        }
        for script, files in zip(scripts, expected, strict=True)
    ]
    assert (
        failures(
            run_tests(
                "", "--jobs", 2, cases=cases, setup=["mkdir in; cd in; seq 3000 | xargs touch"]
            )
        )
        == []
    )
    assert runs[0] == ("c0", False)


def test_a_timeout_under_load_is_tried_again_alone(runs):
    cases = [{"run": ["sleep", "9"], "timeout_s": 0.5}, {}]
    [failure] = failures(run_tests("", "--jobs", 2, cases=cases))
    assert failure.startswith("timeout")
    assert [is_on_a_copy for case, is_on_a_copy in runs if case == "c0"] == [True, False]


def test_one_budget_holds_for_cases_and_skills_together(monkeypatch):
    from skillpact.environment.skill_environment import SkillEnvironment

    launch, lock, running, most = SkillEnvironment.launch, threading.Lock(), [], []

    def counted(environment, command):
        with lock:
            running.append(1)
            most.append(len(running))
        try:
            return launch(environment, command)
        finally:
            running.pop()

    monkeypatch.setattr(SkillEnvironment, "launch", counted)
    for name in "dcba":
        make_skill(name, cases=[{"run": ["sleep", "0.1"]}] * 3, setup=["true"])
    report = check("--jobs", 3)
    assert ([skill["name"] for skill in report["skills"]], report["ok"], max(most)) == (
        [*"abcd"],
        True,
        3,
    )
