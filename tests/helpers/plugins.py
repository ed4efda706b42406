"""Marketplaces, each with the skills that Claude Code loads from it and those that it does not."""

import json
from typing import NamedTuple

from helpers.skills import uncontracted, write

MARKETPLACE = ".claude-plugin/marketplace.json"


class Layout(NamedTuple):
    entry: dict
    manifests: dict  # by the plugin's folder
    loaded: list
    lost: list
    code: str = "X_SKILL_UNLISTED"


KIT = {"source": "./kit"}
LAYOUTS = {
    "a list at the root replaces the usual folder": Layout(
        {"source": "./", "skills": ["./skills/a"]}, {}, ["skills/a"], ["skills/b"]
    ),
    "a list elsewhere adds to it": Layout(
        KIT | {"skills": ["./skills/a"]}, {}, ["kit/skills/a", "kit/skills/b"], []
    ),
    "so does the plugin's own": Layout(
        KIT, {"kit": {"skills": "./more"}}, ["kit/skills/a", "kit/more/b"], []
    ),
    "groups are not searched": Layout(KIT, {"kit": {}}, ["kit/skills/a"], ["kit/skills/group/b"]),
    "a plugin is one skill": Layout(KIT, {}, ["kit"], ["other"]),
    "a plugin is not listed": Layout(
        KIT, {"kit": {}, "other": {}}, ["kit/skills/a"], ["other/skills/b"]
    ),
    "a skill hides the others": Layout(
        KIT, {"kit": {}}, ["kit/skills"], ["kit/skills/a"], "X_SKILL_HIDDEN"
    ),
    "unless they are listed": Layout(
        KIT, {"kit": {"skills": ["./skills/a"]}}, ["kit/skills", "kit/skills/a"], []
    ),
}


def lay_out(layout):
    entry = {"name": "kit", "strict": bool(layout.manifests), **layout.entry}
    market = {"name": "market", "owner": {"name": "Test"}, "plugins": [entry]}
    write("market", {MARKETPLACE: json.dumps(market)})
    for name, manifest in layout.manifests.items():
        write(
            f"market/{name}", {".claude-plugin/plugin.json": json.dumps({"name": name, **manifest})}
        )
    for folder in layout.loaded + layout.lost:
        uncontracted(f"market/{folder}")
