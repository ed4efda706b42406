"""`policy-compile --output` merges into the user's files."""

import json
import shutil
import tomllib
from pathlib import Path

import pytest

from helpers.policies import draw, policy, rule, save, skill
from helpers.skills import skillpact, write
from skillpact.companions.interop.targets.harnesses import HARNESSES, translate
from skillpact.companions.interop.writing import merge_files

CLAUDE, CODEX = Path(".claude/settings.json"), Path(".codex/config.toml")
MINE = {
    ".claude/settings.json": '{\n    "hooks": {\n        "Stop": []\n    },\n    "permissions": {\n        "deny": [\n            "Read(./café/**)"\n        ]\n    }\n}\n',
    ".cursor/cli.json": '{\n\t"permissions": {\n\t\t"allow": [\n\t\t\t"Shell(make)"\n\t\t]\n\t}\n}\n',
    ".codex/config.toml": '# mine\nmodel = "m" # the fast one\nfeatures.plugins = false\n\n[mcp_servers.srv]\ncommand = "x"\n\n[tui]\nnotifications = true\n\n[mcp_servers.other]\ncommand = "y"\n',
    ".codex/rules/skillpact.rules": '# mine\nprefix_rule(pattern=["make"], decision="prompt")\n',
    ".gemini/policies/skillpact.toml": '# mine\n[[rule]]\ntoolName = "glob"\ndecision = "deny"\npriority = 5\n',
}


def compile_into(target, data, *arguments, folder="demo"):
    return skillpact(
        "policy-compile", folder, save(data), "--target", target, "-o", ".", *arguments
    )


def texts(folder="."):
    files = (path for path in Path(folder).glob(".*/**/*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes().decode() for path in files}


def values(name, text):
    """Each value and each item of a list, with its keys."""

    def walk(value, at):
        if isinstance(value, dict):
            return {each for key, member in value.items() for each in walk(member, (*at, key))}
        items = value if isinstance(value, list) else [value]
        return {(at, json.dumps(item, sort_keys=True, default=str)) for item in items}

    parse = {"json": json.loads, "toml": tomllib.loads, "rules": str.splitlines}
    return walk(parse[name.rpartition(".")[2]](text), ())


def denied():
    return json.loads(CLAUDE.read_text())["permissions"]["deny"]


@pytest.mark.parametrize("harness", HARNESSES)
def test_after_any_runs_a_file_holds_the_users_settings_and_those_of_the_last(harness):
    write("out", MINE)
    for seed in range(40):
        files = translate(harness, draw(seed).grants).files
        assert merge_files(Path("out"), files, [Path("demo")], replaces=False).conflicts == []
        merged = texts("out")
        for name, mine in MINE.items():
            ours = files.get(name) or files.get(f"~/{name}") or mine
            assert values(name, merged[name]) == values(name, mine) | values(name, ours), seed
            remaining = iter(merged[name].replace(",", "").splitlines())
            assert all(line in remaining for line in mine.replace(",", "").splitlines()), seed
        assert merge_files(Path("out"), files, [Path("demo")], replaces=False).files == []
        assert texts("out") == merged


@pytest.mark.parametrize(
    "mine",
    [
        'mcp_servers = { srv = { command = "x" } }\nfeatures = { plugins = false }\n',
        "[permissions.mine.network]\nenabled = true\n[[a]]\nb = 2027-01-01\n[permissions.other]",
        "# only a comment",
    ],
)
def test_each_layout_of_toml_is_merged_into(mine):
    for seed in range(12):
        shutil.rmtree("out", ignore_errors=True)
        write("out", {CODEX: mine})
        for drawn in (draw(seed), draw(seed + 1)):
            files = translate("codex", drawn.grants).files
            merge_files(Path("out"), files, [Path("demo")], replaces=False)
            merged = values(".toml", ("out" / CODEX).read_text())
            assert merged == values(".toml", mine) | values(".toml", files[str(CODEX)])


def test_a_merge_that_would_move_a_key_of_the_users_is_refused():
    write(".", {CODEX: (mine := 'mcp_servers.srv.command = "x"\nmodel = "m"\n')})
    ran = compile_into("codex", policy(), "--mcp-server", "srv", folder=skill())
    assert (ran.status, "--render" in ran.json["error"], CODEX.read_text()) == (1, True, mine)


def test_a_rule_that_the_user_had_first_is_never_taken_out():
    write(".", {CLAUDE: '{"permissions": {"deny": ["Bash(rm *)"]}}'})
    compile_into("claude-code", policy(rule("deny", "exec", "rm", "dd")), folder=skill())
    assert denied() == ["Bash(rm *)", "Bash(dd *)"]
    removed = compile_into("claude-code", policy()).json["removed"]
    assert (denied(), removed) == (
        ["Bash(rm *)"],
        [f'{CLAUDE}: permissions.deny holds "Bash(dd *)"'],
    )


def test_a_run_on_other_skills_keeps_the_rules_of_those_that_are_still_there():
    data = policy(default="deny")
    for name in ("one", "two"):
        compile_into("claude-code", data, folder=skill(name, exec=[name, "both"]))
    compile_into("claude-code", data, folder=skill("two"))
    assert denied() == ["Bash(both *)", "Bash(one *)"]
    shutil.rmtree("one")
    compile_into("claude-code", data, folder="two")
    assert denied() == []


@pytest.mark.parametrize(
    ("mine", "status", "listed"),
    [
        ('sandbox_mode = "read-only"', 0, "kept"),
        ('sandbox_mode = "danger-full-access"', 1, "conflicts"),
        ('default_permissions = "mine"', 1, "conflicts"),
        ("sandbox_workspace_write = { network_access = true }", 1, "conflicts"),
    ],
)
def test_the_users_value_stays_and_fails_the_run_if_it_may_be_looser(mine, status, listed):
    write(".", {CODEX: f"{mine}\n"})
    ran = compile_into("codex", policy(), folder=skill(write=["$WORKDIR/**"]))
    assert (ran.status, len(ran.json[listed])) == (status, 1)
    assert values(".toml", mine) < values(".toml", CODEX.read_text())


@pytest.mark.parametrize(("mode", "status"), [("workspace-write", 0), ("read-only", 1)])
def test_a_profile_does_not_open_a_sandbox_that_the_user_closed(mode, status):
    write(".", {CODEX: f'sandbox_mode = "{mode}"\n'})
    data = policy(rule("deny", "read", "**/.env"))
    ran = compile_into("codex", data, folder=skill(write=["$WORKDIR/**"]))
    assert (ran.status, "default_permissions" in CODEX.read_text()) == (status, not status)


@pytest.mark.parametrize(("target", "file"), [("claude-code", CLAUDE), ("codex", CODEX)])
def test_a_byte_order_mark_and_line_ends_are_kept(target, file):
    write(".", {file: "\ufeff" + MINE[str(file)].replace("\n", "\r\n")})
    assert compile_into(target, policy(rule("deny", "exec", "rm")), folder=skill()).json["written"]
    text = file.read_bytes().decode()
    assert (text[0], text.count("\n")) == ("\ufeff", text.count("\r\n"))


@pytest.mark.parametrize(
    ("target", "name", "text"),
    [
        ("claude-code", ".claude/settings.json", '{"a": 1,\n}'),
        ("claude-code", ".claude/settings.json", "[]"),
        ("claude-code", ".claude/skillpact-added.json", '{"runs": [1]}'),
        (
            "claude-code",
            ".claude/skillpact-added.json",
            '{"runs": [{"skills": [], "added": {".claude/../a": []}}]}',
        ),
        ("codex", ".codex/config.toml", "a = 1\na = 2\n"),
        ("codex", ".codex/config.toml", "a = " + "[" * 5000),
        ("codex", ".codex/rules/skillpact.rules", "\0"),
    ],
    ids=lambda value: value[:30],
)
def test_a_file_that_cannot_be_read_stops_all_writing(target, name, text):
    write(".", {name: text})
    ran = compile_into(target, policy(rule("deny", "exec", "rm")), folder=skill())
    assert (ran.status, f"{name}:" in ran.json["error"], texts()) == (1, True, {name: text})


def test_force_drops_all_that_the_files_held():
    write(".", MINE)
    compile_into("codex", policy(rule("deny", "exec", "rm")), folder=skill())
    ran = compile_into("codex", policy(), "--force")
    assert CODEX.read_text() == ran.json["files"][str(CODEX)]
    assert '"rm"' not in Path(".codex/rules/skillpact.rules").read_text()
