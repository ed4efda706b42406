"""Reviewing a pull request: the label that accepts, the comment, and what is said first."""

import pytest

from helpers import runner
from helpers.loopback_github import STRANGER, TOKEN, loopback_github
from helpers.skills import commit, instructions_only, make_skill, skill_md, uncontracted, write

GATE = {"fail_on_widen": "true", "allow_uncontracted": "true", "run_tests": "false", "token": TOKEN}


@pytest.fixture
def github(monkeypatch):
    with loopback_github() as hub:
        monkeypatch.setenv("GITHUB_API_URL", hub.url)
        monkeypatch.setenv("GITHUB_REPOSITORY", "o/r")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield hub


def pull_request(base, head, source="o/r", **more):
    sides = {
        "base": {"sha": base, "repo": {"full_name": "o/r"}},
        "head": {"sha": head, "ref": "topic", "repo": {"full_name": source}},
    }
    return {"pull_request": {"number": 7, "labels": [{"name": "ok"}], **sides}, **more}


@pytest.fixture
def widened():
    uncontracted("demo")
    base = commit()
    write("demo", {"a.sh": "curl https://a.test"})
    return base, commit()


@pytest.mark.parametrize(
    ("label", "sender", "status"), [("OK", "User", 0), ("ok", "Bot", 1), ("other", "User", 1)]
)
def test_adding_the_label_accepts(step, widened, label, sender, status):
    event = pull_request(*widened, action="labeled", label={"name": label}, sender={"type": sender})
    ran, outputs, _ = step("pull_request", event, **GATE, accept_label="ok")
    assert (ran.status, outputs["widened"]) == (status, "true")


def test_the_label_holds_until_a_push_widens_further(step, github, widened):
    base, labelled = widened
    run = {"head_repository": {"full_name": "o/r"}}
    github.runs = [run | {"head_sha": labelled, "created_at": "2027-01-01T10:00:00Z"}]
    github.events = [{"event": "mentioned"}] * 150 + [
        {
            "event": "labeled",
            "label": {"name": "ok"},
            "actor": {"type": "User"},
            "created_at": "2027-01-01T11:00:00Z",
        }
    ]

    def push(files):
        write("demo", files)
        github.runs.append(
            run | {"head_sha": (head := commit()), "created_at": "2027-01-01T12:00:00Z"}
        )
        return step("pull_request", pull_request(base, head), **GATE, accept_label="ok")

    assert push({"b.sh": "curl https://a.test/other"})[0].status == 0
    github.refusals = {"GET": 403}
    ran, _, report = push({})
    assert (ran.status, "add it again" in report["notes"][0]) == (1, True)
    github.refusals = {}
    assert push({"b.sh": "curl https://b.test"})[0].status == 1


def test_one_comment_is_kept_up_to_date(step, github, widened):
    base, head = widened

    def run(head):
        return step("pull_request", pull_request(base, head), **GATE, comment="true")[0].status

    github.comments = [{"id": n, "body": "Thanks.", **STRANGER} for n in range(130)]
    assert run(head) == 1
    assert "demo can now reach a.test (a.sh:1)" in github.comments[130]["body"]
    github.comments[0]["body"] = copied = github.comments[130]["body"]
    assert (run(head), github.writes) == (1, ["POST"])
    write("demo", {"a.sh": "true"})
    assert (run(commit()), github.writes) == (0, ["POST", "PATCH"])
    assert ("✅" in github.comments[130]["body"], github.comments[0]["body"]) == (True, copied)


@pytest.mark.parametrize("refusals", [{"POST": 403}, {"GET": 404}, {"GET": 502}])
def test_a_comment_that_cannot_be_written_is_a_note(step, github, widened, refusals):
    github.refusals = refusals
    event = pull_request(widened[1], widened[1], source="stranger/r")
    ran, _, report = step("pull_request", event, **GATE, comment="true")
    assert (ran.status, "a fork's token cannot write" in report["notes"][-1]) == (0, True)


def test_what_has_to_be_mended_comes_before_what_widens(step):
    for number in range(12):
        uncontracted(f"s{number}")
    write("old", {"SKILL.md": skill_md("old", body="[Gone](gone.md)")})
    base = commit()
    for number in range(12):
        make_skill(f"s{number}")
    write("s9", {"a.sh": "jq -n 1"})
    ran, outputs, _ = step("pull_request", pull_request(base, commit()), **GATE)
    annotations = runner.commands(ran.stdout)
    assert annotations[0][1]["file"] == "s9/a.sh"
    assert not any("gone.md" in message for _, _, message in annotations)
    summary = (runner.folder_of(outputs) / "summary").read_text()
    assert summary.split("\n\n")[1].startswith("- ❌ s9: This code can run jq")
    assert "1 skill that this change does not touch" in summary


@pytest.mark.parametrize(
    ("ignore", "left"),
    [
        ("X_LINK_BROKEN, BODY_LONG", []),
        ("X_LINK_BROKEN a", ["b"]),
        ("X_LINK_BROKEN:*/SKILL.md", []),
    ],
)
def test_warnings_can_be_ignored(step, ignore, left):
    for name in "ab":
        write(name, {"SKILL.md": skill_md(name, body="[Gone](gone.md)")})
    report = step(allow_uncontracted="true", ignore=ignore)[2]
    assert [skill["name"] for skill in report["skills"] if skill["findings"]] == left


@pytest.mark.parametrize("ignore", ["SCHEMA", "X_LINK_BROKE", "x"])
def test_only_warnings_that_exist_can_be_ignored(step, ignore):
    uncontracted("demo")
    assert step(ignore=ignore)[0].status == 2


def test_instructions_have_a_level_of_their_own(step, sandbox):
    make_skill(), instructions_only("style")
    ran = step(min_level="L2")[0]
    assert (ran.status, "instructions-min-level" in ran.stdout) == (1, True)
    ran = step(min_level="L2", instructions_min_level="L1")[0]
    assert (ran.status, "Add a case" in ran.stdout) == (0, False)
    write("style", {"a.sh": "true"})
    assert step(min_level="L2", instructions_min_level="L1")[0].status == 1
