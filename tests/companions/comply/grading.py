"""Calls `comply grade`, for the tests of grading."""

from companions.comply.stories import lines, user
from helpers.machine import ROOT
from helpers.skills import skillpact, write

RELEASE = ROOT / "fixtures/comply/release"
TRACES = ROOT / "fixtures/comply/traces"
GO = user("Go.")


def grade(*arguments):
    return skillpact("comply", "grade", *arguments)


def of_rows(spec, found):
    write(".", {"rule.md": "", "rule.comply.yaml": spec, "trace.jsonl": lines(found)})
    return grade("rule.md", "trace.jsonl").json["traces"][0]
