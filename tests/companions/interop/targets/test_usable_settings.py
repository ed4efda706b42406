"""Settings restrict what the policy names, and approve a skill's own commands and no more."""

import os
import tomllib
from pathlib import Path

import pytest

from companions.interop.targets import models
from helpers.machine import ROOT
from helpers.policies import compiled, loses, policy, rule, save, skill
from helpers.skills import TOOL, make_skill, skillpact
from skillpact.companions.interop.targets.harnesses import HARNESSES

NO_DOTENV = rule("deny", "read", "**/.env")


def answers(harness, data, *probes, folders=("demo",)):
    """Each probe is an effect and a name."""
    result = compiled(harness, data, "--mcp-server", "srv", folders=folders)
    answer = getattr(models, harness.replace("-", "_"))(result["files"])
    return [answer(*probe.split(" ", 1)) for probe in probes]


def rules_for(data, *arguments, **options):
    return compiled("claude-code", data, *arguments, **options)["config"]["permissions"]


def run_of(folder):
    return f"exec python3 {os.path.abspath(folder)}/tool.py"


@pytest.mark.parametrize("harness", HARNESSES)
@pytest.mark.parametrize("scope", [["$INPUT/**"], ["$WORKDIR/**"], "any"], ids=str)
@pytest.mark.parametrize("entry", [{"cli": TOOL}, {}], ids=["script", "instructions"])
def test_a_deny_of_a_path_denies_that_path_alone(harness, scope, entry):
    make_skill(declare={"read": scope}, capability={"entry": entry})
    probes = ("read $WORKDIR/a/.env", "read $WORKDIR/a.md", "exec git", run_of("demo"))
    dotenv, *others = answers(harness, policy(NO_DOTENV), *probes)
    assert (dotenv, "deny" in others) == ("deny", False)


def test_only_what_hides_a_denied_path_may_run_a_skill_that_reaches_it():
    make_skill(
        declare={"read": ["$WORKDIR/**"]}, capability={"entry": {"cli": TOOL, "mcp_tool": "other"}}
    )
    assert rules_for(policy(NO_DOTENV), "--mcp-server", "srv") == {
        "allow": ["Read(./**)", "mcp__srv__demo_tool"],
        "ask": [],
        "deny": ["Read(./**/.env)", "Read(//**/.env)", "mcp__srv__other"],
    }
    assert loses(compiled("claude-code", policy(NO_DOTENV)), "allow command", "skillpact exec")


def test_an_ask_of_a_path_asks_about_that_path_and_the_tool():
    make_skill(declare={"read": ["$INPUT/**"]})
    rules = rules_for(policy(rule("ask", "read", "$INPUT/.env")), "--mcp-server", "srv")
    assert rules == {
        "allow": [],
        "ask": ["Read(./**/.env)", "Read(//**/.env)", "mcp__srv__demo_tool"],
        "deny": [],
    }


def test_a_deny_that_an_allow_relies_on_is_written_in_spite_of_an_exception():
    skill(read=["$WORKDIR/**"])
    data = policy(rule("allow", "read", "**/.env.example"), rule("deny", "read", "**/.env*"))
    assert rules_for(data) == {
        "allow": ["Read(./**)"],
        "ask": [],
        "deny": ["Read(./**/.env*)", "Read(//**/.env*)"],
    }


@pytest.mark.parametrize("harness", HARNESSES)
def test_each_skill_decides_its_own_command_and_not_the_interpreter(harness):
    effects = {"allowed": {}, "asked": {"network": ["a.test"]}, "denied": {"spend": ["stripe"]}}
    folders = [make_skill(name, declare=declare) for name, declare in effects.items()]
    data = policy(defaults={"network": "ask", "spend": "deny"})
    probes = (*map(run_of, folders), "exec python3 -c")
    assert answers(harness, data, *probes, folders=folders) == (
        ["unasked", "ask", "deny", "unasked"]
        if harness == "codex"
        else ["allow", "ask", "deny", "ask"]
    )


def test_the_spellings_of_a_command():
    here = os.path.abspath(
        make_skill(
            "my skills/demo", capability={"entry": {"cli": ["sh", "$SKILL_DIR/tool.py", "go"]}}
        )
    )
    allowed = [f'Bash(sh "{here}/tool.py" go *)', 'Bash(sh "my skills/demo/tool.py" go *)']
    assert rules_for(policy(), folders=[here])["allow"] == allowed
    denied = rules_for(policy(skills={"deny": ["demo"]}), folders=[here])["deny"]
    assert denied == [*allowed, "Bash(sh ./tool.py go *)", "Bash(sh tool.py go *)"]


def test_settings_for_every_project_approve_no_relative_path():
    folder = make_skill(Path.home() / "skills/demo")
    allowed = rules_for(policy(), "-o", Path.home(), folders=[folder])["allow"]
    assert [each for each in allowed if "python3" in each] == [
        f"Bash(python3 {folder}/tool.py *)",
        "Bash(python3 ~/skills/demo/tool.py *)",
    ]


@pytest.mark.parametrize(
    ("folder", "cli"),
    [
        ("demo", ["python3", "-c"]),
        ("demo", ["sh", "-c", "cat $SKILL_DIR/tool.py"]),
        ("demo", [*TOOL, "$INPUT", "--dry-run"]),
        ("demo", [*TOOL, "*"]),
        ("a) Bash(b/demo", TOOL),
    ],
)
def test_a_command_that_cannot_be_written_exactly_is_not_approved(folder, cli):
    make_skill(folder, capability={"entry": {"cli": cli}})
    assert rules_for(policy(), folders=[folder])["allow"] == []


@pytest.mark.parametrize("trait", [{"destructive": True}, {"effects": ["exec", "read"]}], ids=str)
def test_an_allow_does_not_cover_a_longer_command_that_is_not_approved(trait):
    def add_longer(data):
        longer = {"id": "all", "entry": {"cli": [*TOOL, "--all"]}, **trait}
        data["capabilities"].append(data["capabilities"][0] | longer)

    make_skill(declare={"read": ["$INPUT/**"]}, capability={"effects": ["exec"]}, edit=add_longer)
    assert rules_for(policy(NO_DOTENV))["allow"] == []


def test_a_scripts_programs_are_approved_only_where_a_rule_names_them():
    make_skill(declare={"exec": ["python3", "rm", "pdftotext"]})
    allowed = rules_for(policy(rule("allow", "exec", "python3", "pdftotext")))["allow"]
    assert [each for each in allowed if "tool.py" not in each] == ["Bash(pdftotext *)"]


@pytest.mark.parametrize("entry", [{"cli": TOOL}, {}], ids=["script", "instructions"])
@pytest.mark.parametrize("name", ["personal", "strict-ci"])
def test_a_skill_that_wants_everything_leaves_the_agent_able_to_work(name, entry):
    wide = {"read": "any", "write": ["$INPUT"], "exec": "any"}
    folders = [make_skill("wide", declare=wide, capability={"entry": entry}), make_skill("plain")]
    command = ("policy-compile", *folders, ROOT / f"policies/{name}.json", "--target")
    rules = skillpact(*command, "claude-code").json["config"]["permissions"]
    assert {"Read", "Edit", "Bash", "Bash(python3 *)"}.isdisjoint(rules["deny"] + rules["allow"])
    assert "features" not in skillpact(*command, "codex").json["config"]


@pytest.mark.parametrize("name", ["personal", "strict-ci"])
def test_the_example_policies_approve_the_commands_of_ordinary_skills(name, fixtures):
    make_skill(fixtures / "skills/installer", declare={"write": ["~/.config/tool/**"]})
    ran = skillpact(
        "policy-compile",
        fixtures / "skills",
        ROOT / f"policies/{name}.json",
        "--target",
        "claude-code",
    )
    allowed = ran.json["config"]["permissions"]["allow"]
    assert "Bash(python3 fixtures/skills/csv-summary/scripts/summarise.py *)" in allowed
    assert "Bash(node fixtures/skills/json-tidy/scripts/tidy.js *)" in allowed


def test_codex_keeps_a_folder_read_only_and_the_rest_writable():
    skill(write=["$WORKDIR/**"])
    files = compiled("codex", policy(rule("deny", "write", "$WORKDIR/.github/**")))["files"]
    profile = tomllib.loads(files[".codex/config.toml"])["permissions"]["skillpact"]
    assert (profile["extends"], profile["filesystem"]) == (
        ":workspace",
        {":workspace_roots": {".github": "read"}},
    )


def test_a_skill_with_neither_a_contract_nor_a_tool_is_refused():
    make_skill(files={"skill.contract.json": None})
    assert skillpact("policy-compile", "demo", save(policy()), "--target", "cursor").status == 1
