import json
import os
from pathlib import Path

import pytest

from helpers.plugins import LAYOUTS, MARKETPLACE, lay_out
from helpers.skills import check, text_at, uncontracted, write


def warnings(*arguments):
    report = check(*arguments, "--allow-uncontracted")
    assert report["ok"]
    return [each for plugin in report.get("plugins", ()) for each in plugin["findings"]]


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_exactly_the_skills_that_do_not_load_are_named(layout):
    lay_out(layout)
    found = warnings("market")
    assert [each["code"] for each in found] == [layout.code] * bool(layout.lost)
    named = [s for s in layout.loaded + layout.lost if any(f'"{s}"' in f["message"] for f in found)]
    assert named == layout.lost


def test_a_plugin_without_a_marketplace():
    write("kit", {".claude-plugin/plugin.json": '{"name": "kit"}'})
    for folder in ("skills", "skills/plan"):
        uncontracted(f"kit/{folder}")
    [found] = warnings("kit")
    assert (found["code"], found["file"]) == ("X_SKILL_HIDDEN", "kit/skills/SKILL.md")


def test_templates_and_excluded_skills_are_not_unlisted():
    lay_out(LAYOUTS["a list at the root replaces the usual folder"])
    for folder in ("template", "skills/.drafts/c", "skills/a/tests/sample", ".claude/skills/own"):
        uncontracted(f"market/{folder}")
    assert warnings("market", "--exclude", "market/skills/b") == []


@pytest.mark.parametrize("save", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_dead_paths(save):
    entries = [
        {"name": "kit", "source": "kit", "agents": ["./agents/gone.md"]},
        {"name": "gone", "source": "./gone"},
        {"name": "far", "source": {"source": "github", "repo": "a/b"}},
    ]
    market = {"metadata": {"pluginRoot": "./plugins"}, "plugins": entries}
    own = {"skills": "./skills/", "hooks": "./hooks.json", "mcpServers": "https://a.example/a.mcpb"}
    files = {MARKETPLACE: market, "plugins/kit/.claude-plugin/plugin.json": own}
    write(".", {name: save(json.dumps(data, indent=1)) for name, data in files.items()})
    uncontracted("plugins/kit/skills/a")
    found = warnings()
    assert {each["code"] for each in found} == {"X_PLUGIN_PATH"}
    assert sorted(map(text_at, found)) == ['"./agents/gone.md"', '"./gone"', '"./hooks.json",']


@pytest.mark.parametrize(
    "plugins",
    [7, [7, None, {}], [{"source": "../up"}, {"source": "/none"}, {"source": "./\0", "skills": 7}]],
)
def test_malformed_entries_and_paths_outside_are_left_alone(plugins):
    write("market", {MARKETPLACE: json.dumps({"plugins": plugins})})
    uncontracted("market/a")
    assert warnings("market") == []


def test_a_manifest_outside_the_checkout_is_not_quoted():
    write(".", {"canary/plugin.json": '{"skills": "./feathers"}', "kit/.git/HEAD": ""})
    uncontracted("kit/skills/a")
    os.symlink(Path("canary").resolve(), "kit/.claude-plugin")
    assert "feathers" not in str(check("kit", "--allow-uncontracted"))


@pytest.mark.parametrize("name", [MARKETPLACE, ".claude-plugin/plugin.json"])
def test_a_manifest_that_is_not_json(name):
    write("kit", {name: '{\n"name": "kit",\n}'})
    uncontracted("kit/skills/a")
    assert [(f["code"], f["file"]) for f in warnings("kit")] == [("X_PLUGIN_JSON", f"kit/{name}")]
