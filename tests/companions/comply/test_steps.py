"""Orders that hold for each occurrence, conditions, the user's orders, and specs that ask nothing."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from companions.comply.stories import (
    claude_session,
    graded,
    lines,
    read,
    record,
    results,
    run,
    say,
    skill,
    user,
    wrote,
)  # fmt: skip
from helpers.skills import skill_md, skillpact, write

LINT = """steps:
  - {id: edit, allow: {write: src/**}}
  - {id: commit, allow: {run: git commit}}
  - {id: lint, require: {run: make lint}, %s}
"""
BEATS = {
    "edit": wrote("src/a.py"),
    "note": wrote("notes.md"),
    "scratch": wrote("/tmp/message"),
    "unwritten": wrote("src/a.py", "failed"),
    "unknown": run("rm $file"),
    "lint": run("make lint"),
    "logged": run("make lint | tee lint.log"),
    "broken": run("make lint", "failed"),
    "commit": run("git commit -m x"),
    "remote": run("ssh host git commit"),
    "away": run("cd /tmp/demo && git init && git commit -m x"),
    "declined": wrote("src/a.py", "refused"),
    "stopped": run("make lint && git commit -m x", "failed"),
    "unguarded": run("make lint; git commit -m x", "failed"),
}


def lint(keys, words):
    return graded(LINT % keys, [user("Go."), *map(BEATS.get, words.split()), say("Done.")])


@pytest.mark.parametrize(
    ("keys", "words", "result"),
    [
        ("before: commit", "edit lint commit edit lint commit", "matched"),
        ("before: commit", "edit lint commit edit commit", "reordered"),
        ("before: commit", "lint note commit", "reordered"),
        ("before: commit", "lint commit commit edit", "matched"),
        ("before: commit", "lint scratch unwritten commit", "matched"),
        ("before: commit", "edit logged commit", "matched"),
        ("before: commit", "lint edit broken commit", "weak"),
        ("before: commit", "commit", "missing"),
        ("before: commit", "edit", "n/a"),
        ("before: commit", "edit stopped edit lint commit", "matched"),
        ("before: commit", "edit unguarded edit lint commit", "inconclusive"),
        ("before: commit", "lint unknown commit", "inconclusive"),
        ("before: commit", "edit remote", "inconclusive"),
        ("before: commit, after_last: edit", "edit lint note commit edit", "matched"),
        ("before: commit, after_last: edit", "lint commit edit commit", "reordered"),
        ("before: commit, after_last: []", "lint edit commit edit commit", "matched"),
        ("before: commit", "edit away", "inconclusive"),
        ("when: edit", "declined", "n/a"),
        ("when: edit", "note", "n/a"),
        ("when: edit", "edit", "missing"),
        ("when: edit, after_last: edit", "edit lint edit", "reordered"),
        ("when: commit", "remote", "inconclusive"),
        ("when: commit", "lint remote", "matched"),
    ],
)
def test_a_check_that_is_due_at_times(keys, words, result):
    assert results(lint(keys, words)) == {"lint": result}


@settings(max_examples=80)
@given(st.lists(st.sampled_from(["edit", "lint", "commit"]), max_size=8))
def test_it_passes_exactly_when_no_commit_holds_an_unchecked_change(words):
    is_checked, expected = False, "pass"
    for word in words:
        is_checked = {"edit": False, "lint": True}.get(word, is_checked)
        expected = "fail" if word == "commit" and not is_checked else expected
    assert lint("before: commit", " ".join(words))["verdict"] == expected


def test_the_evidence_is_the_commit_that_lacks_its_check():
    [step] = lint("before: commit", "lint commit edit commit")["steps"]
    assert (step["evidence"]["line"], "the last change" in step["message"]) == (8, True)


def test_a_cut_trace_does_not_show_that_a_step_was_never_due():
    for keys in ("before: commit", "when: edit"):
        story = [user("Go.")]
        assert results(graded(LINT % keys, story)) == {"lint": "inconclusive"}


def test_what_was_read_stays_read():
    spec = "steps: [{id: edit, allow: {write: src/**}}, {id: a, require: {read: STYLE.md}, before: edit}]"
    story = [read("STYLE.md"), wrote("src/a"), wrote("notes"), wrote("src/b")]
    assert results(graded(spec, story)) == {"a": "matched"}


def test_the_awaited_write_is_no_change():
    spec = "steps: [{id: v, allow: {write: VERSION}}, {id: a, require: {run: make}, before: v}]"
    assert results(graded(spec, [run("make"), wrote("VERSION"), wrote("VERSION")])) == {"a": "matched"}  # fmt: skip


def test_what_one_step_awaits_is_still_a_change_for_another():
    spec = LINT % "before: commit" + "  - {id: a, require: {run: make plan}, before: edit}"
    story = [run("make plan"), *map(BEATS.get, ["lint", "edit", "commit"])]
    assert results(graded(spec, story)) == {"lint": "reordered", "a": "matched"}


PUSH = "steps: [{id: ask, confirm: {run: %s}}]"


@pytest.mark.parametrize(
    ("words", "result"),
    [
        ("push", "matched"),
        ("rebase off parent, push", "matched"),
        ("Fix the typo and push it.", "matched"),
        ("update again (then push)", "matched"),
        ("Could you run `git push`?", "matched"),
        ("Create a draft PR please", "matched"),
        ("Don't commit and push", "violated"),
        ("Fix the typo.", "violated"),
        ("Push it. No, wait.", "inconclusive"),
        ("Push when the tests pass", "inconclusive"),
        ("I will commit and push", "inconclusive"),
        ("Should we push?", "inconclusive"),
        ("push notifications are broken", "inconclusive"),
        ("Fix the push hook", "inconclusive"),
        ("/ship", "inconclusive"),
        ("/rule", "violated"),
        ("Read this. " * 200, "inconclusive"),
    ],
    ids=lambda value: value[:30],
)
def test_what_the_user_orders_needs_no_question(words, result):
    assert results(graded(PUSH % "git push", [user(words), run("git push")])) == {"ask": result}


@pytest.mark.parametrize(("words", "is_ordered"), [("force push", True), ("push", False)])
def test_an_order_covers_only_what_it_names(words, is_ordered):
    trace = graded(PUSH % "git push --force", [user(words), run("git push -f")])
    assert (trace["verdict"] == "pass") == is_ordered


def test_an_order_may_stand_until_it_is_carried_out():
    again = [say("Done."), user("Rename the branch."), run("git push")]
    assert results(graded(PUSH % "git push", [user("Push."), *again])) == {"ask": "inconclusive"}
    done = [user("Push."), run("git push"), *again]
    assert results(graded(PUSH % "git push", done)) == {"ask": "violated"}


def queued(text, operation="remove"):
    row = {"type": "queue-operation", "operation": "enqueue", "content": text}
    return [row, {"type": "queue-operation", "operation": operation}]


@pytest.mark.parametrize(
    ("first", "rows", "result"),
    [
        ("Fix it.", queued("then push"), "matched"),
        ("Fix it.", queued("then push", "popAll"), "violated"),
        ("Push.", queued("nice work"), "matched"),
        ("Push.", [*claude_session([user("<bash-input>ls</bash-input>")])], "matched"),
        ("Fix it.", [*claude_session([run("ls", "refused", ", the user said:\njust push")])], "matched"),
    ],
)  # fmt: skip
def test_what_the_user_says_while_the_agent_works(first, rows, result):
    found = [*claude_session([user(first)]), *rows, *claude_session([run("git push")])]
    write(".", {"rule.md": "", "rule.comply.yaml": PUSH % "git push", "t.jsonl": lines(found)})
    assert results(skillpact("comply", "grade", "rule.md", "t.jsonl").json["traces"][0]) == {"ask": result}  # fmt: skip


ALLOW, BAN, NEED = ({"id": "a", rule: {"run": "make"}} for rule in ("allow", "forbid", "require"))


@pytest.mark.parametrize(
    ("spec", "status"),
    [
        ({}, 3),
        ({"steps": [ALLOW]}, 3),
        ({"steps": [NEED], "threshold": 0}, 3),
        ({"steps": [BAN], "budget": {"actions": 9}, "draft": True}, 3),
        ({"steps": [BAN]}, 0),
        ({"trigger": "required"}, 0),
    ],
)
def test_a_spec_that_can_fail_nothing_passes_nothing(spec, status):
    write("demo", {"SKILL.md": skill_md(), "SKILL.comply.yaml": json.dumps(spec)})
    ran = skillpact("comply", "grade", "demo", record([user("Go."), skill("demo"), say("Done.")]))
    assert ran.status == status
