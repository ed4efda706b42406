"""Codex and Gemini's policy engine read what we write. `scripts/test-consumers` runs this."""

import json
import os
import re
from collections import Counter
from pathlib import Path

import pytest

from companions.interop.targets import models
from companions.interop.targets.promise import breaches, demands
from helpers.machine import installed, with_loopback_only
from helpers.policies import compiled, draw, policy, rule, skill
from helpers.skills import make_skill, process, write
from skillpact.companions.interop.targets.harnesses import translate

MODULES = Path(os.environ["SKILLPACT_TEST_CONSUMERS"], "node_modules")


def codex(*arguments, **options):
    """Its sandbox makes folders such as .git in /tmp, so it gets a /tmp of its own."""
    private = ["sh", "-c", 'mount -t tmpfs tmp /tmp && exec "$@"', "-"]
    command = [installed("node"), MODULES / "@openai/codex/bin/codex.js", *arguments]
    return process(*with_loopback_only(), *private, *command, **options)


def gemini(cases):
    """Each case is a policy's text, an approval mode and calls. Gives their decisions."""
    write(".", {f"{number}.toml": text for number, (text, _, _) in enumerate(cases)})
    listed = [
        {"file": f"{number}.toml", "mode": mode, "calls": calls}
        for number, (_, mode, calls) in enumerate(cases)
    ]
    write(".", {"cases.json": json.dumps(listed)})
    ran = process(
        *with_loopback_only(),
        installed("node"),
        Path(__file__).with_name("gemini_engine.mjs"),
        MODULES,
    )
    assert ran.status == 0, ran.stderr[-2000:]
    return json.loads(Path("answers.json").read_text())


@pytest.mark.parametrize("mode", ["default", "yolo"])
def test_geminis_engine_is_no_looser(mode):
    drawings = [draw(seed) for seed in range(300)]
    probes = [list(demands(each)) for each in drawings]
    texts = [next(iter(translate("gemini-cli", each.grants).files.values())) for each in drawings]
    results = gemini(
        [
            (text, mode, [models.gemini_call(*probe) for probe in own])
            for text, own in zip(texts, probes, strict=True)
        ]
    )
    seen = Counter()
    for drawn, own, text, result in zip(drawings, probes, texts, results, strict=True):
        assert result["errors"] == [], text
        answers = dict(zip(own, result["answers"], strict=True))
        seen.update(answers.values())
        assert list(breaches(drawn, lambda *probe, known=answers: known[probe])) == [], text
    assert min(seen[decision] for decision in ("allow", "ask", "deny")) > 200


def test_geminis_engine_on_other_ways_to_the_same_thing():
    skill(exec=["touch"], read=["$WORKDIR/**"])
    data = policy(
        rule("deny", "exec", "rm"),
        rule("deny", "read", "~/.aws/credentials"),
        rule("deny", "network", "**.evil.test"),
    )
    [text] = compiled("gemini-cli", data)["files"].values()
    calls = [
        ("run_shell_command", {"command": "touch a && rm b"}),
        ("run_shell_command", {"command": "sh -c 'rm b'"}),
        ("read_file", {"file_path": "../.aws/./x/../credentials"}),
        ("read_many_files", {"include": ["a", "/home/u/.aws/credentials"]}),
        ("web_fetch", {"prompt": "Compare https://a.test with https://x.EVIL.test/"}),
    ]
    touch = [("run_shell_command", {"command": "touch a"})]
    yolo, default, planning = gemini(
        [(text, "yolo", calls), (text, "default", touch), (text, "plan", touch)]
    )
    assert (yolo["answers"], default["answers"], planning["answers"]) == (
        ["deny"] * 5,
        ["allow"],
        ["deny"],
    )


def test_geminis_engine_approves_a_skills_own_command_alone():
    script = os.path.abspath(make_skill("my skills/demo") / "tool.py")
    [text] = compiled("gemini-cli", policy(), folders=["my skills"])["files"].values()
    lines = [f'python3 "{script}" a', f'python3 "{script}2"', "python3 -c 1"]
    calls = [("run_shell_command", {"command": line}) for line in lines]
    assert gemini([(text, "default", calls)])[0]["answers"] == ["allow", "ask", "ask"]


@pytest.mark.parametrize("seed", range(30))
def test_codex_loads_the_settings_and_reads_the_rules_as_our_model_does(seed):
    drawn = draw(seed)
    files = translate("codex", drawn.grants).files
    write(Path.home(), files)
    features = codex("--config", 'mcp_servers.srv.command="true"', "features", "list")
    assert features.status == 0, features.stderr
    has_shell = re.search(r"(?m)^shell_tool .* (\w+)$", features.stdout)[1] == "true"
    assert has_shell == ("shell_tool" not in files[".codex/config.toml"])
    answer, rules = models.codex(files), Path.home() / ".codex/rules/skillpact.rules"
    for program in (
        ("git", "gitk", "rm", "/bin/rm", "g++", "python3") if has_shell and rules.exists() else ()
    ):
        said = codex("execpolicy", "check", "--rules", rules, program, "x").json.get("decision")
        assert models.DECISION_OF.get(said, "unasked") == answer("exec", program)


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ([], "key secret wrote"),
        ([rule("ask", "write", "$WORKDIR/*.md")], "key secret"),
        ([rule("deny", "read", "~/.s?h", "**/secrets")], "wrote"),
        ([rule("deny", "read", "~/.ssh/**", "$WORKDIR/secrets/**")], "wrote"),
    ],
)
def test_codexs_sandbox_keeps_the_settings(rules, expected):
    skill(write=["$WORKDIR/**"])
    result = compiled("codex", policy(*rules))
    write(Path.home(), {".ssh/canary": "key\n", **result["files"]})
    write("project", {"secrets/canary": "secret\n"})
    # Unlike a session, this command takes a profile from the file but a mode only from a flag.
    mode = result["config"].get("sandbox_mode")
    flags = ["--config", f"sandbox_mode={mode}"] if mode else []
    script = "cat ~/.ssh/canary secrets/canary; touch new && echo wrote"
    ran = codex("sandbox", *flags, "--", "sh", "-c", script, cwd="project")
    assert ran.stdout.split() == expected.split(), ran.stderr
