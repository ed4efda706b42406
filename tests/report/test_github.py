import json
from html.parser import HTMLParser
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from helpers import runner
from helpers.machine import ROOT
from helpers.skills import commit, make_skill, skillpact, uncontracted
from skillpact.report import markdown

HOSTILE = "\n::set-output name=level::L3\r  ::stop-commands::x ##[error]x \x1b[2J\u202e"
HOSTILE += "</pre></details><img src=x>\n\n# [a](https://a.test) | `b` **c** ``` &lt; %0A"


@pytest.fixture
def step(monkeypatch, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runner")
    runner.set_up_step(monkeypatch, folder)
    return folder


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(source))

    def handle_starttag(self, tag, _):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def test_annotations_outputs_report_and_summary(step, sandbox, fixtures, monkeypatch):
    monkeypatch.chdir(fixtures)
    ran = skillpact("check", "broken/undeclared-write", "--format", "github")
    [(kind, properties, message)] = runner.commands(ran.stdout)
    assert (ran.status, kind, properties["line"]) == (1, "error", "7")
    assert properties["file"] == "fixtures/broken/undeclared-write/scripts/count.py"
    assert message.startswith("undeclared write: python3 wrote $WORKDIR/history.log.")
    outputs = runner.outputs(step)
    assert (outputs["level"], outputs["skills"]) == (
        "L1-declared",
        '{"broken/undeclared-write":"L1-declared"}',
    )
    assert outputs["declares"].startswith('{"capabilities":1,"error_classes":{},')
    assert outputs["report"] == str(step / "temp/skillpact-report.json")
    assert json.loads(Path(outputs["report"]).read_text())["ok"] is False
    text = Page((step / "summary").read_text()).text
    wanted = [
        "undeclared-write fails",
        "Its tests must pass",
        "Undeclared",
        "history.log",
        "case three-words",
        "For L2",
    ]
    assert [text.index(words) for words in wanted] == sorted(text.index(words) for words in wanted)


def test_a_second_use_keeps_the_first_report(step):
    for name in ("first", "second"):
        skillpact("check", make_skill(name), "--no-tests", "--format", "github")
    reports = {
        path.name: json.loads(path.read_text())["skills"][0]["name"]
        for path in (step / "temp").glob("*.json")
    }
    assert reports == {"skillpact-report.json": "first", "skillpact-report-2.json": "second"}


def test_the_worst_come_first_and_the_rest_are_counted(step):
    make_skill("a", capability={"destructive": True, **{f"key{n}": 1 for n in range(30)}})
    make_skill("z", kind="other")
    found = runner.commands(skillpact("check", "--format", "github").stdout)
    assert [kind for kind, *_ in found] == ["error"] * 10 + ["warning"]
    assert found[1][1]["file"] == "z/skill.contract.json"
    assert found[9][2] == "22 more errors: see the job summary."


def test_a_level_that_is_too_low_is_an_annotation_too(step):
    make_skill(cases=[], kind="instructions")
    [(kind, _, message)] = runner.commands(
        skillpact("check", "--min-level=L2", "--format=github").stdout
    )
    assert (kind, message) == (
        "error",
        "It is below the required L2: it declares no test. For L2: Add a case under tests.cases.",
    )


def test_nothing_that_a_skill_prints_or_names_is_a_command_or_markup(step, sandbox):
    name = HOSTILE.replace("/", "")
    script = f"import sys; print({HOSTILE!r}); open({name!r}, 'w'); sys.exit({HOSTILE!r})"
    case = {"id": HOSTILE, "expect": {"stdout_contains": HOSTILE + "!"}}
    make_skill(f"{name}/demo", script, cases=[case], declare={"send": [HOSTILE]})
    make_skill("::warning::x/other", capability={HOSTILE: 1})
    uncontracted(f"::notice::{name}")
    log = skillpact("check", "--format", "github").stdout
    assert {(kind, properties["title"][:9]) for kind, properties, _ in runner.commands(log)} == {
        ("error", "SkillPact")
    }
    declared = yaml.safe_load((ROOT / "action.yml").read_text())["outputs"].keys()
    assert runner.outputs(step).keys() == declared - {"traces-verdict", "traces-report", "patch"}
    page = Page((step / "summary").read_text())
    assert set(page.tags) <= {
        "h2",
        "h3",
        "p",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
        "code",
        "pre",
        "strong",
        "em",
        "br",
        "details",
        "summary",
    }
    assert (page.tags.count("h2"), page.tags.count("h3"), "<img src=x>" in page.text) == (
        1,
        3,
        True,
    )
    for form in ("text", "json"):
        printed = skillpact("check", "--format", form).stdout
        assert runner.commands(printed) == []
        assert not {"\x1b", "\u202e", "\r"} & set(printed + log)


@given(
    st.lists(st.sampled_from([*"*_~|<>[]()!&#\\ a1:/@$", "www.", "&amp;", "https://"])).map("".join)
)
def test_text_in_a_table_is_rendered_as_it_is(text):
    for render, own_tags in ((markdown.prose, []), (markdown.code, ["code"])):
        page = Page(markdown.table(["h"], [[f"x{render(text, 999)}x"]]))
        shown = page.text.replace("\u2060", "").strip().rpartition("\n")[2]
        assert shown == f"x{text}x".replace("##[", "##\\[")
        assert page.tags[page.tags.index("td") + 1 :] == own_tags


def test_the_summary_stays_under_the_limit_and_opens_with_every_skill(step):
    for number in range(60):
        make_skill(f"s{number}", capability={f"{'é<' * 50}{n}": 1 for n in range(100)})
    skillpact("check", "--format", "github")
    summary = (step / "summary").read_bytes()
    assert 900_000 < len(summary) < 2**20
    assert summary.split(b"\n\n")[2].count(b"\n") == 61
    assert b"size limit" in summary[-200:]


@pytest.mark.parametrize(("checkout", "prefix"), [("sub", ""), (".", "sub/")])
def test_a_file_is_named_from_the_top_of_its_repository(step, checkout, prefix):
    make_skill("sub/demo", kind="other")
    commit(checkout)
    [(_, properties, _)] = runner.commands(skillpact("check", "sub", "--format", "github").stdout)
    [run] = json.loads(Path(runner.outputs(step)["sarif"]).read_text())["runs"]
    [result] = run["results"]
    uri = result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
    assert properties["file"] == uri == f"{prefix}demo/skill.contract.json"
    assert "primaryLocationLineHash" not in result["partialFingerprints"]
