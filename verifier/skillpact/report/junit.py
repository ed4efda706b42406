"""JUnit XML: a suite for each skill, holding its cases and then its verdict."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from skillpact.gate.results import Report, SkillResult
from skillpact.report import outline
from skillpact.report.safe_text import one_line


def junit(report: Report) -> str:
    root = Element("testsuites", name="SkillPact")
    for skill in report.skills:
        _add_skill(SubElement(root, "testsuite", name=one_line(skill.path)), skill)
    for plugin in report.plugins:
        widened = [each.problem.located for each in outline.widenings(plugin) if not plugin.is_ok]
        _add_case(SubElement(root, "testsuite", name=one_line(plugin.path)), "plugin", widened)
    if report.errors:
        mistakes = [each.located for each in report.policy.errors] if report.policy else []
        suite = SubElement(root, "testsuite", name="SkillPact")
        _add_case(suite, "the run", [*report.errors, *mistakes])
    for element in (root, *root):
        for attribute, tag in (
            ("tests", "testcase"),
            ("failures", "failure"),
            ("errors", "error"),
            ("skipped", "skipped"),
        ):
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    indent(root)
    return str(tostring(root, encoding="us-ascii", xml_declaration=True), "ascii")


def _add_skill(suite: Element, skill: SkillResult) -> None:
    for case in skill.tests.cases if skill.tests else ():
        element = _add_case(
            suite, case.id, [failure.located for failure in case.failures], case.seconds
        )
        if case.skip_reason:
            SubElement(element, "skipped", message=one_line(case.skip_reason))
        for tag, text in (("system-out", case.stdout_tail), ("system-err", case.stderr_tail)):
            if text:
                SubElement(element, tag).text = _lines(text)
    causes = [
        d.problem.located
        for d in outline.with_verdict(skill)
        if d.severity == "error" and d.rule not in ("CASE_FAILED", "BELOW_THE_BAR")
    ]
    _add_case(suite, "verdict", [] if skill.is_ok else [skill.reason, *causes])


def _add_case(suite: Element, name: str, failures: Sequence[str], seconds: float = 0) -> Element:
    case = SubElement(
        suite,
        "testcase",
        name=one_line(name),
        classname=suite.attrib["name"],
        time=f"{seconds:.3f}",
    )
    if failures:
        SubElement(case, "failure", message=one_line(failures[0])).text = _lines(
            "\n".join(failures)
        )
    return case


def _lines(text: str) -> str:
    return "\n".join(map(one_line, text.split("\n")))
