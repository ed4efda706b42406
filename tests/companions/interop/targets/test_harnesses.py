import json
import tomllib
from pathlib import Path

import pytest

from helpers.policies import compiled, loses, policy, rule, save, skill
from helpers.skills import skillpact, write
from skillpact.companions.interop.targets.harnesses import HARNESSES, schema_errors
from skillpact.companions.interop.targets.translation import Translation

SOMETIMES = {"effects": [], "conditional_effects": [{"effect": "send", "when": "asked"}]}


def lists(target, data, *arguments):
    permissions = compiled(target, data, *arguments)["config"]["permissions"]
    return {decision: rules for decision, rules in permissions.items() if rules}


@pytest.fixture
def mixed():
    """A capability that is allowed, and one that is asked about."""

    def add_one(data):
        first = data["capabilities"][0] | {
            "id": "local",
            "effects": ["write", "exec"],
            "entry": {"mcp_tool": "get"},
        }
        data["capabilities"] = [first, data["capabilities"][0] | {"effects": ["network"]}]

    skill(edit=add_one, exec=["git"], write=["$WORKDIR/out/**"], network=["api.a.test"])
    return policy(
        rule("deny", "exec", "rm"), defaults={"network": "ask"}, min_contract_version="0.8"
    )


def test_claude_code(mixed):
    assert lists("claude-code", mixed, "--mcp-server", "srv") == {
        "allow": ["Bash(git *)", "Edit(./out/**)", "mcp__srv__get"],
        "ask": ["WebFetch(domain:api.a.test)", "mcp__srv__post"],
        "deny": ["Bash(rm *)"],
    }


def test_cursor(mixed):
    result = compiled("cursor", mixed, "--mcp-server", "srv")
    assert result["config"] == {
        "permissions": {
            "allow": ["Mcp(srv:get)", "Shell(git)", "Write(out/**)"],
            "deny": ["Shell(rm)"],
        }
    }
    assert loses(result, "ask network", "api.a.test")
    assert loses(result, "ask tool", "post")


def test_codex(mixed):
    result = compiled("codex", mixed, "--mcp-server", "srv")
    assert tomllib.loads(result["files"][".codex/config.toml"]) == {
        "approval_policy": "on-request",
        "sandbox_mode": "workspace-write",
        "sandbox_workspace_write": {
            "network_access": False,
            "exclude_slash_tmp": False,
            "exclude_tmpdir_env_var": False,
        },
        "mcp_servers": {
            "srv": {
                "tools": {"get": {"approval_mode": "approve"}, "post": {"approval_mode": "prompt"}}
            }
        },
    }
    assert (
        result["files"][".codex/rules/skillpact.rules"]
        == 'prefix_rule(pattern=["rm"], decision="forbidden")\n'
    )


def test_gemini_cli(mixed):
    result = compiled("gemini-cli", mixed, "--mcp-server", "srv")
    rules = tomllib.loads(result["files"]["~/.gemini/policies/skillpact.toml"])["rule"]
    assert [
        (each["toolName"], each.get("commandPrefix"), each["decision"], each["priority"])
        for each in rules
    ] == [
        ("run_shell_command", "rm", "deny", 300),
        ("web_fetch", None, "ask_user", 200),
        ("post", None, "ask_user", 200),
        ("run_shell_command", "git", "allow", 100),
        ("get", None, "allow", 100),
    ]
    assert loses(result, "allow write", "$WORKDIR/out/**")
    assert (
        skillpact(
            "policy-compile", "demo", "policy.json", "--target", "gemini-cli", "--mcp-server", "a_b"
        ).status
        == 2
    )


@pytest.mark.parametrize(
    ("effect", "entry", "decision", "claude_code", "cursor"),
    [
        ("read", "~/.ssh/**", "deny", "Read(~/.ssh/**)", "Read(**/.ssh/**) Read(/**/.ssh/**)"),
        ("read", "/etc/**", "allow", "Read(//etc/**)", "Read(/etc/**)"),
        ("write", "$OUTPUT", "deny", "Edit Edit(//**)", "Write(**) Write(/**)"),
        ("write", "$OUTPUT", "allow", "", ""),
        ("write", "$WORKDIR", "allow", "", ""),
        ("write", "$WORKDIR/*", "allow", "", "Write(*)"),
        ("write", "$WORKDIRX/y.md", "allow", "", ""),
        ("write", "$WORKDIR/a)b/**", "allow", "", ""),
        ("write", "$WORKDIR/a)b/**", "deny", "Edit(./a*b/**)", "Write(a*b/**)"),
        ("exec", "*", "allow", "", ""),
        ("exec", "*", "deny", "Bash", "Shell(*)"),
        ("exec", "git*", "allow", "", ""),
        ("exec", "git*", "deny", "Bash(git*)", "Shell(git*)"),
        ("exec", "x), Bash(y", "allow", "", ""),
        (
            "network",
            "**.h.test",
            "allow",
            "WebFetch(domain:*.h.test) WebFetch(domain:h.test)",
            "WebFetch(*.h.test) WebFetch(h.test)",
        ),
        ("network", "10.*.*.*", "allow", "", ""),
        ("network", "a?.h.test", "deny", "WebFetch(domain:*.h.test)", "WebFetch(*.h.test)"),
        (
            "network",
            "@local",
            "allow",
            "WebFetch(domain:127.0.0.1) WebFetch(domain:[::1]) WebFetch(domain:localhost)",
            "WebFetch(127.0.0.1) WebFetch([::1]) WebFetch(localhost)",
        ),
    ],
)
def test_how_an_entry_is_spelt(effect, entry, decision, claude_code, cursor):
    skill(**{effect: [entry]})
    for target, expected in (("claude-code", claude_code), ("cursor", cursor)):
        result = compiled(target, policy(default=decision))
        assert (
            " ".join(rule for rules in result["config"]["permissions"].values() for rule in rules)
            == expected
        )
        assert " ".join(result["config"]["permissions"][decision]) == expected
        assert expected or loses(result, "any program" if entry == "*" else json.dumps(entry))


@pytest.mark.parametrize("default", ["allow", "deny"])
def test_a_permission_that_no_capability_uses_grants_nothing(default):
    skill(capability={"effects": []}, exec="any", network="any", write=["/etc/**"])
    assert lists("claude-code", policy(default=default)) == (
        {"deny": ["Bash", "Edit(//etc/**)", "WebFetch", "WebSearch"]} if default == "deny" else {}
    )


def test_a_narrowed_scope_earns_nothing_for_the_rest():
    skill(
        capability={"effect_scopes": {"write": ["$WORKDIR/**"]}}, write=["$WORKDIR/**", "/etc/**"]
    )
    assert lists("claude-code", policy(rule("allow", "write", "$WORKDIR/**"), default="deny")) == {
        "allow": ["Edit(./**)"],
        "deny": ["Edit(//etc/**)"],
    }


def test_a_tool_and_its_programs_follow_the_capabilitys_worst_case():
    skill(
        capability=SOMETIMES
        | {"effects": ["exec"], "entry": {"mcp_tool": "post", "cli": ["node", "x"]}},
        exec=["curl"],
        send=["slack"],
    )
    result = compiled("claude-code", policy(defaults={"send": "deny"}), "--mcp-server", "srv")
    assert result["config"]["permissions"]["deny"] == [
        "Bash(curl *)",
        "Bash(node *)",
        "mcp__srv__demo_tool",
        "mcp__srv__post",
    ]
    assert loses(result, "deny send", "slack")
    assert loses(result, "demo: Do not install it")


def test_a_destructive_capability_asks_for_its_programs_and_writes():
    skill(
        capability={"destructive": True}, exec=["rm"], write=["$WORKDIR/**"], read=["$WORKDIR/**"]
    )
    assert lists("claude-code", policy()) == {
        "allow": ["Read(./**)"],
        "ask": ["Bash(rm *)", "Edit(./**)"],
    }


def test_a_deny_with_an_exception_above_it_does_not_undo_the_exception():
    skill(exec=["git"])
    result = compiled(
        "claude-code", policy(rule("allow", "exec", "git"), rule("deny", "exec", "*"))
    )
    assert result["config"]["permissions"] == {"allow": ["Bash(git *)"], "ask": [], "deny": []}
    assert loses(result, "deny exec any program", "exception")


@pytest.mark.parametrize("target", HARNESSES)
def test_what_a_harness_has_no_setting_for_is_listed(target):
    skill(spend=["stripe"])
    extras = {
        "limits": {"max_turns": 1},
        "hooks": {"pre_action": [["x"]]},
        "audit": {"otel_genai": True},
    }
    result = compiled(
        target, policy(**extras, sandbox={"network": "allowlist", "egress_allowlist": ["a.test"]})
    )
    for words in (
        ("limits", "hooks", "audit"),
        ("spend", "stripe"),
        ("post", "--mcp-server"),
        ("sandbox",),
    ):
        assert loses(result, *words), words


def test_the_policys_sandbox_caps_what_its_rules_allow():
    skill(network=["a.test", "b.test"], write=["/etc/**"])
    result = compiled("claude-code", policy(sandbox={"network": "off", "filesystem": "read-only"}))
    assert result["config"]["permissions"]["allow"] == []
    assert {"Edit", "WebFetch"} < set(result["config"]["permissions"]["deny"])
    assert result["config"]["sandbox"]["autoAllowBashIfSandboxed"] is False
    assert lists(
        "claude-code",
        policy(
            sandbox={"network": "allowlist", "egress_allowlist": ["a.test"], "filesystem": "repo"}
        ),
    ) == {
        "allow": ["WebFetch(domain:a.test)"],
        "ask": ["Edit(//etc/**)", "WebFetch(domain:b.test)"],
    }


def test_codex_is_capped_by_the_decisions():
    skill(write="any", network="any")
    sandbox = {"filesystem": "any", "network": "on"}
    assert (
        compiled("codex", policy(sandbox=sandbox))["config"]["sandbox_workspace_write"][
            "network_access"
        ]
        is True
    )
    config = compiled("codex", policy(default="deny", sandbox=sandbox), "--mcp-server", "srv")[
        "config"
    ]
    assert (config["sandbox_mode"], config["approval_policy"]["granular"]["sandbox_approval"]) == (
        "read-only",
        False,
    )
    assert config["mcp_servers"] == {"srv": {"disabled_tools": ["post"]}}


def test_render_prints_the_file_alone_and_output_writes_all(mixed):
    command = ["policy-compile", "demo", save(mixed), "--target", "codex"]
    rendered = skillpact(*command, "--render")
    assert "lossy: " in rendered.stderr
    assert "skillpact.rules beside it" in rendered.stderr
    assert len(skillpact(*command, "-o", "out").json["written"]) == 2
    assert Path("out/.codex/config.toml").read_text() == rendered.stdout


@pytest.mark.parametrize("server", ["", "a b", "a__b", "other=srv", "demo=a)"])
def test_a_bad_server(server):
    skill()
    assert (
        skillpact(
            "policy-compile", "demo", save(policy()), "--target", "cursor", "--mcp-server", server
        ).status
        == 2
    )


@pytest.mark.parametrize(
    ("harness", "config"),
    [
        ("claude-code", {"permissions": {"allow": ["Edit(a)b)"]}}),
        ("cursor", {"version": 1, "permissions": {}}),
        ("codex", {"approval_policy": "never", "sandbox_mode": "read-only"}),
        (
            "gemini-cli",
            {
                "rule": [
                    {"toolName": "x", "decision": "deny", "priority": 1, "commandPrefix": "rm "}
                ]
            },
        ),
    ],
)
def test_the_last_look_at_the_settings_can_fail(harness, config):
    assert len(schema_errors(harness, Translation({}, (), config))) == 1


@pytest.mark.parametrize(
    ("sandbox", "decision"),
    [
        ({"network": "off"}, "deny"),
        ({"network": "allowlist", "egress_allowlist": ["b.test"]}, "ask"),
        ({"network": "allowlist", "egress_allowlist": ["a.test"]}, "allow"),
    ],
)
def test_the_policys_sandbox_caps_a_tool_too(sandbox, decision):
    skill(network=["a.test"])
    rules = lists("claude-code", policy(sandbox=sandbox), "--mcp-server", "srv")
    assert "mcp__srv__post" in rules[decision]


@pytest.mark.parametrize("obstacle", ["out", "out/.cursor", "out/.cursor/cli.json/file"])
def test_what_is_in_the_way_of_the_files_is_refused(obstacle):
    write(".", {obstacle: "mine"})
    command = ("policy-compile", skill(), save(policy()), "--target", "cursor")
    ran = skillpact(*command, "-o", "out", "--force")
    assert (ran.status, "in the way" in ran.stderr, Path(obstacle).read_text()) == (1, True, "mine")


def test_a_program_is_compared_only_with_those_of_its_name(monkeypatch):
    skill(exec=[*(f"p{number}" for number in range(300)), "/bin/P7"])
    compared = []
    monkeypatch.setattr("skillpact.policy.joining.may_meet", lambda *pair: compared.append(pair))
    compiled("claude-code", policy(default="ask"))
    assert 0 < len(compared) < 1000
