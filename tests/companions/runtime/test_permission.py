"""Who says yes: the policy, the caller's flags, or a person."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers.skills import COMMAND, hash_and_sign, process, skill_md, write
from helpers.tools import (
    call,
    log,
    manifest,
    manifest_tool,
    policy,
    tree,
    with_contract,
    with_manifest,
)
from skillpact.api import SkillError
from skillpact.companions.runtime.allowed_commands import require_allowed_script

pytestmark = pytest.mark.usefixtures("sandbox")


@pytest.mark.parametrize(
    ("capability", "decision"),
    [
        ("filesystem-read", "allow"),
        ("filesystem-write", "ask"),
        ("network", "ask"),
        ("process", "ask"),
    ],
)
def test_without_a_policy_only_reading_is_free(capability, decision):
    with_manifest(capabilities=[capability])
    asked = []
    call(allow=(), ask=asked.append)
    answers = [
        call(allow=[capability]),
        call(allow=(), approved=["tool"]),
        call(allow=(), ask=lambda _: True),
    ]
    yes = "approved" if decision == "ask" else "allow"
    assert ([each["decision"] for each in log()], answers) == ([decision, yes, yes, yes], [1, 1, 1])
    assert [question.tool.name for question in asked] == ["tool"] * (decision == "ask")


@pytest.mark.parametrize(
    ("terms", "unanswered", "answered"),
    [
        ({}, "allow", "allow"),
        ({"defaults": {"write": "ask"}}, "ask", "approved"),
        ({"defaults": {"write": "deny"}}, "deny", "deny"),
        ({"defaults": {"send": "deny"}}, "deny", "deny"),
        (
            {"rules": [{"effect": "read", "scope": ["**/in.txt"], "decision": "deny"}]},
            "deny",
            "deny",
        ),
        (
            {"rules": [{"effect": "read", "scope": ["**/*.pem"], "decision": "deny"}]},
            "allow",
            "allow",
        ),
        ({"skills": {"deny": ["demo"]}}, "deny", "deny"),
        ({"require_signature": True}, "deny", "deny"),
        ({"sandbox": {"filesystem": "read-only"}}, "deny", "deny"),
        ({"compositions": {"persistence": "ask"}}, "ask", "approved"),
    ],
)
def test_the_policy_decides_on_the_worst_case(terms, unanswered, answered):
    def edit(data):
        data["capabilities"][0]["effects"].remove("send")

    declare = {"read": ["$INPUT"], "write": ["~/.demorc"], "send": ["mail"]}
    with_contract(
        "",
        declare=declare,
        capability={"conditional_effects": [{"effect": "send", "when": "asked"}]},
        edit=edit,
    )
    write("work", {"in.txt": "canary"})
    call({"args": ["in.txt"]}, policy=policy(**terms), allow=())
    call({"args": ["in.txt"]}, policy=policy(**terms), approved=["tool"])
    assert [each["decision"] for each in log()] == [unanswered, answered]


def test_the_callers_own_code_can_deny_any_call():
    with_manifest()
    answers = [
        call({"a": n}, veto=lambda tool, arguments: "Too many." if arguments["a"] > 1 else None)
        for n in (1, 2)
    ]
    assert (answers, log()[1]["decision"]) == ([1, "SKILL_POLICY_ERROR: Too many."], "deny")


def test_a_denied_path_is_hidden_in_a_folder_above_it(tmp_path, monkeypatch):
    write(".", {"users/me/diary/day": "canary", "users/me/notes": ""})
    monkeypatch.setenv("HOME", str(tmp_path / "users/me"))
    with_contract("print(os.listdir(a[0] + '/me'))", declare={"read": ["$INPUT"]})
    denying = policy(rules=[{"effect": "read", "scope": ["~/diary"], "decision": "deny"}])
    assert call(inputs=[tmp_path / "users"], policy=denying) == "['notes']\n"
    assert "meets the rule" in call(inputs=[tmp_path / "users/me/diary/day"], policy=denying)


def test_a_signature_that_the_policy_trusts():
    key = hash_and_sign(with_contract("print(1)"))
    assert call(policy=policy(require_signature=True, trusted_keys=[key])) == "1\n"


def test_a_manifest_is_held_against_the_policy_too():
    with_manifest(capabilities=["network"])
    assert call(policy=policy(defaults={"network": "deny"})).startswith("SKILL_POLICY_ERROR")
    assert "it has none" in call(policy=policy(min_contract_version="0.8"))
    assert call(policy=policy(), allow=()) == 1


def shielded(more):
    write("root/demo", {"SKILL.md": skill_md(more=more), "scripts/a.sh": "echo script"})


@pytest.mark.parametrize(
    "block", ["agenshield:\n  required-approval: true\n", "agenshield: {requiredApproval: true}\n"]
)
def test_a_skill_can_ask_for_approval(block):
    shielded(block)
    assert "--approve demo" in call({"command": "echo 1"}, "demo")
    assert call({"command": "echo 1"}, "demo", approved=["demo"]) == "1\n"


ALLOWED = "agenshield:\n  allowed-commands:\n    - echo hello\n    - sort\n    - sh scripts/a.sh\n"
REFUSED = [
    "echo goodbye",
    "echo hello; id",
    "echo hello && id",
    "echo hello | tee x",
    "echo hello\nid",
    "echo hello $(id)",
    "echo hello `id`",
    'echo hello "$(id)"',
    "echo hello <(id)",
    "echo hello ${x:=$(id)}",
    "echo hello $((x[$(id)]))",
    "echo hello 'a' \" '$(id)'\" '$(id)'",
    "sort <<E\n$(id)\nE",
    "echo hellothere",
    "sortx",
    "./sort",
    "$SORT",
    "PATH=. sort",
    "sort() { id; }; sort",
    "echo hello &  id",
    "echo hello '",
    "sh scripts/b.sh",
    "[[ -v x ]]",
    "> x",
]


def test_allowed_commands_are_enforced_on_parsed_words():
    shielded(ALLOWED)
    assert call({"command": "echo   'hello' b 'a;$(x)' | sort"}, "demo") == "hello b a;$(x)\n"
    assert call({"args": ["sh", "$SKILL_DIR/scripts/a.sh"]}, "demo") == "script\n"
    assert call({"command": REFUSED[1]}, "demo").startswith("SKILL_POLICY_ERROR")
    shielded(f"{ALLOWED}command-arg-mode: multi\n")
    assert call({"args": ["echo", "hello", "; id"]}, "demo") == "hello ; id\n"
    shielded(f"{ALLOWED}command-dispatch: python\n")
    assert "cannot be enforced" in call({"command": "sort"}, "demo")


@pytest.mark.parametrize("command", REFUSED)
def test_no_syntax_gets_past_allowed_commands(command):
    with pytest.raises(SkillError):
        require_allowed_script(command, [("echo", "hello"), ("sort",), ("sh", "scripts/a.sh")])


PIECES = [
    "true",
    "true ",
    " ",
    "'",
    '"',
    "$(",
    ")",
    "`",
    ";",
    "\n",
    "|",
    "&&",
    "\\",
    "#",
    "mark",
    "<",
    "{ ",
    "}",
    "$X",
    "(",
    "<<",
    "!",
]


@given(st.lists(st.sampled_from(PIECES), max_size=8).map(lambda pieces: "true " + "".join(pieces)))
def test_bash_runs_nothing_else_in_what_is_let_through(command):
    try:
        require_allowed_script(command, [("true",)])
    except SkillError:
        return
    notices = "command_not_found_handle() { : > ran; }\n"
    process("bash", "-c", notices + command, env={"PATH": "/usr/bin:/bin", "X": "mark"}, input="")
    assert not Path("ran").exists()


def test_a_command_of_the_contract_is_held_to_allowed_commands():
    md = skill_md(more="agenshield: {allowed-commands: [python3 tool.py show]}\n")
    with_contract("print(1)", files={"SKILL.md": md})
    assert (call({"args": ["show", "x"]}), call({"args": ["drop"]})[:18]) == (
        "1\n",
        "SKILL_POLICY_ERROR",
    )


def test_dispatch_is_confined_and_checks_what_it_needs(monkeypatch):
    write("work", {"a.txt": "A"})
    shielded("command-dispatch: node\n")
    assert (call({"command": "console.log(fs.readdirSync('.'))"}, "demo"), tree()) == (
        "[]\n",
        {"a.txt": "A"},
    )
    for needs, said in (
        ("requires: {bins: [sort, no-such]}", "needs no-such"),
        ("requires: {anyBins: [no-such, nor-this]}", "no-such or nor-this"),
        ("metadata: {openclaw: {requires: {env: [TOKEN]},},}", "--pass-env TOKEN"),
        ("metadata: {openclaw: {os: [darwin], always: true}}", "only on darwin"),
        ("metadata: {openclaw: {always: true, requires: {bins: [no-such]}}}", "ran"),
        ("agenshield: {allowed-commands: sort}", "Write a list"),
    ):
        shielded(f"command-dispatch: bash\n{needs}\n")
        assert said in call({"command": "echo ran"}, "demo")


def test_a_skill_dispatches_to_its_tool():
    schema = {"type": "object", "additionalProperties": False}
    schema["properties"] = {
        key: {"type": "string"} for key in ("command", "commandName", "skillName")
    }
    files = {
        "skill-runtime.json": manifest(manifest_tool(inputSchema=schema)),
        "tool.py": "print(input())",
    }
    write(
        "root/demo",
        {"SKILL.md": skill_md(more="command-dispatch: tool\ncommand-tool: tool\n"), **files},
    )
    ran = process(*COMMAND, "run", "demo", "--root", "root", "--", "a", "b")
    assert ran.json == {"command": "a b", "commandName": "demo", "skillName": "demo"}
