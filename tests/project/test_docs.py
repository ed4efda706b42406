"""The manual's examples are run, and its tables are made from the code."""

import ast
import os
import re
import sys
from pathlib import Path

import pytest
import yaml

from helpers.machine import ROOT
from helpers.skills import check, commit, make_skill, process, skillpact, write
from skillpact.audit import exemptions
from skillpact.cli import command_groups
from skillpact.rules.catalogue import CASE_FAILURES, OUTCOMES, RULES

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def as_pattern(shown):
    """Three dots stand for any text."""
    return ".*".join(map(re.escape, re.split(r"(?m)^\.\.\.\n|\.\.\.", shown)))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "console")], ids=lambda p: p.name
)
def test_each_console_example_prints_what_it_shows(page, sandbox, fixtures, monkeypatch):
    """A page's commands share one shell, as a reader's do."""
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{Path(sys.executable).parent}")
    write(Path.home(), {".gitconfig": "[user]\nname = Test\nemail = test@example.invalid\n"})
    examples = re.split(r"(?m)^\$ ", "".join(blocks(page, "console")))[1:]
    commands, shown = zip(*(example.split("\n", 1) for example in examples), strict=True)
    script = "".join(f"{command}\nprintf '\\0'\n" for command in commands)
    outputs = process("bash", "-c", f"exec 2>&1\n{script}").stdout.split("\0")[:-1]
    for command, text, printed in zip(commands, shown, outputs, strict=True):
        assert re.fullmatch(as_pattern(text), printed, re.DOTALL), f"$ {command}\n{printed}"


def test_the_readmes_pull_request_is_caught(fixtures, monkeypatch):
    readme, skill = ROOT / "README.md", fixtures / "third-party/word-count"
    commit(skill)
    script, lines = skill / "scripts/count.py", blocks(readme, "diff")[0].splitlines(keepends=True)
    before = "".join(line[1:] for line in lines if line[0] == " ")
    script.write_text(script.read_text().replace(before, "".join(line[1:] for line in lines)))
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    flags = ("--base=main", "--fail-on-widen", "--allow-uncontracted", "--format=github")
    ran = skillpact("check", skill, *flags)
    assert ran.status == 1
    assert re.search(r"(?m)^::error file=\S*scripts/count.py,line=8,", ran.stdout)
    quoted = "".join(re.findall(r"(?m)^> (.*\n)", readme.read_text()))
    assert quoted
    assert quoted in Path("summary.md").read_text()


def test_troubleshooting_quotes_real_messages(sandbox, fixtures):
    """Those that need another machine or GitHub are looked up in the source."""
    effects = "open('in').read(); open('out', 'w'); os.system('ls')"
    make_skill("effects", f"import os; {effects}", edit=with_setup("touch", "in"))
    make_skill("setup", edit=with_setup("false"))
    make_skill("import", "import absent")
    make_skill("unused", "def unused():\n    import os; os.system('pandoc')")
    printed = skillpact("check", "effects", "setup", "import", "unused", fixtures / "broken").stdout
    known = "\n".join([printed, *texts_of_the_source()])
    cells = re.findall(r"(?m)^\| (`.*?`) \|", (ROOT / "docs/troubleshooting.md").read_text())
    messages = re.findall(r"`(.*?)`", " ".join(cells))
    assert messages
    assert [each for each in messages if not re.search(as_pattern(each), known)] == []


def with_setup(*command):
    return lambda data: data["tests"].update(setup=[command])


def texts_of_the_source():
    for path in (ROOT / "verifier").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.JoinedStr):
                yield "".join(p.value if isinstance(p, ast.Constant) else "_" for p in node.values)
            elif isinstance(node, ast.Constant):
                yield str(node.value)


def test_the_python_example_runs(sandbox, fixtures):
    exec(blocks(ROOT / "docs/python.md", "python")[0], {})


def test_the_example_contract_reaches_l2(sandbox, fixtures):
    contract = re.sub("//.*", "", blocks(ROOT / "docs/concepts.md", "jsonc")[0])
    write(fixtures, {"skills/csv-summary/skill.contract.json": contract})
    [skill] = check(fixtures / "skills/csv-summary")["skills"]
    assert (skill["level"], skill["findings"]) == ("L2-tested", [])


def table(heading, rows):
    cells = (
        [cell.replace("|", "\\|") for cell in row]
        for row in (heading, ["---"] * len(heading), *rows)
    )
    return "".join(f"| {' | '.join(row)} |\n" for row in cells)


def codes_table():
    return table(
        ["Code", "Severity", "Meaning", "Fix"],
        [
            (f"`{c}`", r.severity, r.meaning, r.fix)
            for c, r in (RULES | OUTCOMES | CASE_FAILURES).items()
        ],
    )


def exemptions_table():
    def code(words):
        return " ".join(f"`{word}`" for word in words.split())

    def on_behalf(rule):
        return "any" if rule.programs == "*" else code(rule.programs)

    kinds = {
        "write": (*exemptions.SCRATCH, *exemptions.CACHES, *exemptions.SIDE_FILES),
        "read": exemptions.OWN_CONFIGURATION,
        "exec": exemptions.HELPERS,
    }
    rows = [
        (
            effect,
            code(each.patterns),
            on_behalf(each),
            each.reason,
        )
        for effect, exemptions in kinds.items()
        for each in exemptions
    ]
    rows += [
        ("exec", f"`{probe.program}` with `{probe.arguments}`", on_behalf(probe), probe.reason)
        for probe in exemptions.PROBES
    ]
    rows.append(
        (
            "exec",
            code(exemptions.SCRIPT_UTILITIES),
            "an installed shell script",
            "Its own work on text.",
        )
    )
    return table(["Effect", "Exempt", "On behalf of", "Reason"], rows)


@pytest.mark.parametrize(
    ("page", "name", "make"),
    [("codes", "codes", codes_table), ("audit", "exemptions", exemptions_table)],
)
def test_generated_tables_are_current(page, name, make):
    path, start = ROOT / f"docs/{page}.md", f"<!-- generated: {name} -->\n"
    before, rest = path.read_text().split(start)
    current = before + start + make() + rest[rest.index("<!-- end -->") :]
    if os.environ.get("UPDATE_DOCS"):
        path.write_text(current)
    assert path.read_text() == current


def test_every_input_output_and_command_is_documented():
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    page = (ROOT / "docs/action.md").read_text()
    assert [
        name for name in (*action["inputs"], *action["outputs"]) if f"`{name}`" not in page
    ] == []
    page = (ROOT / "docs/commands.md").read_text()
    assert [
        name for group in command_groups() for name in group.commands if f"`{name}" not in page
    ] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else []
        assert not anchor or anchor in [
            heading.lower().replace(" ", "-") for heading in headings
        ], anchor


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [
        page.name for page in (ROOT / "docs").iterdir() if f"docs/{page.name}" not in readme
    ] == []


def test_every_code_in_the_catalogue_is_raised_somewhere():
    sources = [path for path in (ROOT / "verifier").rglob("*.py") if path.name != "catalogue.py"]
    text = "".join(path.read_text() for path in sources)
    assert [code for code in RULES | OUTCOMES if f'"{code}"' not in text] == []
    raised = set(re.findall(r'CodedProblem\(\s*"(\w+)"', text))
    assert raised
    assert raised <= RULES.keys()


def test_the_locks_hold_hashes_and_no_address():
    for lock in (ROOT / "requirements").iterdir():
        assert ("://" in lock.read_text(), "--hash=sha256:" in lock.read_text()) == (False, True)
