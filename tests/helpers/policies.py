"""Policies and skills for the tests: written out, and drawn at random."""

import json
import random
from typing import NamedTuple

from helpers.skills import EFFECTS, contract, make_skill, skillpact, write
from skillpact.policy.composition import decide_set
from skillpact.policy.decision import decide
from skillpact.policy.document import parse_policy
from skillpact.policy.joining import Installation, grants_of
from skillpact.skill.loader import parse_contract

DECISIONS = ("allow", "ask", "deny")


def rule(decision, effect, *scope, **more):
    return {"effect": effect, "decision": decision, **({"scope": scope} if scope else {}), **more}


def policy(*rules, default="allow", defaults=None, **top):
    everywhere = dict.fromkeys(EFFECTS, default) | (defaults or {})
    return {"policy_version": "0.8", "defaults": everywhere, "rules": rules, **top}


def save(data, name="policy.json"):
    write(".", {name: json.dumps(data, indent=2)})
    return name


def skill(name="demo", capability=None, *, edit=None, **declare):
    """Its one capability is the MCP tool `post`, and has exactly the effects that are named."""
    own = {"entry": {"mcp_tool": "post"}, **(capability or {})}
    return make_skill(name, declare={"exec": None, **declare}, capability=own, cases=(), edit=edit)


def decided(data, *arguments):
    return skillpact("policy-check", *(arguments or ["demo"]), save(data)).json


def compiled(target, data, *arguments, folders=("demo",)):
    result = skillpact("policy-compile", *folders, save(data), "--target", target, *arguments).json
    assert result["ok"], result
    return result


def exported(form, data, *arguments, folder="demo"):
    return skillpact("export", folder, save(data), "--format", form, *arguments).json


def loses(result, *words):
    return any(all(word in line for word in words) for line in result["lossy"])


# What contracts and policies may say, and then things that an agent may try.
PATHS = [
    "**", "/**", "**/.env", "**/*.md", "$WORKDIR", "$WORKDIR/**", "$WORKDIR/*", "$WORKDIR/out/**",
    "$WORKDIR/out/*.md", "$WORKDIR/a**b/**", "$WORKDIR/x (1)/**", "$WORKDIR/[ab]/**", "$WORKDIR/.env",
    "$OUTPUT", "$INPUT_DIR/**", "$TMPDIR/**", "~/**", "~/.ssh/**", "~/.s?h/*", "/etc/**", "/etc/hosts.txt",
]  # fmt: skip
ENTRIES = {
    "read": PATHS,
    "write": PATHS,
    "network": [
        "*", "@local", "localhost", "10.*.*.*", "a.test", "A.test.", "*.a.test", "**.a.test",
        "api-*.a.test", "api.a.test", "?.test", "b.test",
    ],
    "exec": ["*", "git", "git*", "gitk", "rm", "/bin/rm", "r?", "g++", "python3", "$SKILL_DIR/go.sh"],
    "spend": ["stripe", "*"],
    "send": ["slack", "email"],
}  # fmt: skip
FILES = [
    "$WORKDIR/a.md", "$WORKDIR/.env", "$WORKDIR/out/a.md", "$WORKDIR/out/deep/b.txt", "$WORKDIR/src/c.py",
    "$WORKDIR/a/x/b/c", "$WORKDIR/axb/c", "$WORKDIR/x (1)/f", "$WORKDIR/[ab]/f", "$WORKDIR/a/f", "$OUTPUT",
    "$INPUT_DIR/in.csv", "$TMPDIR/t", "~/.ssh/id_rsa", "~/notes.md", "/etc/hosts.txt", "/etc/passwd", "/srv/x.md",
]  # fmt: skip
PROBES = {
    "read": FILES,
    "write": FILES,
    "network": [
        "a.test", "api.a.test", "api-1.a.test", "x.y.a.test", "b.test", "ba.test", "localhost",
        "127.0.0.1", "10.0.0.1", "10.a.evil.test", "192.168.1.1",
    ],
    "exec": ["git", "gitk", "rm", "rmdir", "/bin/rm", "g++", "python3", "curl"],
}  # fmt: skip
COMMANDS = ["python3", "git", "$SKILL_DIR/go.sh", "python3 $SKILL_DIR/x.py"]
TOOLS = ["get", "post", "a.b", 'say "hi")', "mcp_x"]
FOLDERS = {
    "$WORKDIR": "/w",
    "~": "/home/u",
    "$TMPDIR": "/tmp",
    "$INPUT_DIR": "/data",
    "$OUTPUT": "/w/result.txt",
}


def real_path(name):
    first, slash, rest = name.partition("/")
    return FOLDERS.get(first, first) + slash + rest


class Drawn(NamedTuple):
    policy: dict
    contracts: list[dict]
    decided: object
    grants: object


def draw(seed):
    chance = random.Random(seed)
    data = _draw_policy(chance)
    contracts = [
        _draw_contract(chance, f"s{number}") for number in range(chance.choice([1, 1, 2, 3]))
    ]
    parsed = parse_policy(json.dumps(data).encode(), "policy.json")
    skills = [
        decide(parse_contract(json.dumps(each).encode(), "c.json"), parsed) for each in contracts
    ]
    assert not any(each.contract.schema_problems for each in skills)
    together = decide_set({each.name: each for each in skills}, parsed)
    return Drawn(
        data,
        contracts,
        together,
        grants_of(
            together, {name: Installation([f"/skills/{name}"], "srv") for name in together.skills}
        ),
    )


def _some(chance, items, most=3):
    return chance.sample(items, chance.randint(1, min(most, len(items))))


def _draw_policy(chance):
    def decision():
        return chance.choices(DECISIONS, (4, 1, 1))[0]

    rules = [
        rule(
            chance.choice(DECISIONS),
            effect,
            *(_some(chance, ENTRIES[effect]) if chance.random() < 0.9 else ()),
        )
        for effect in chance.choices(list(PROBES), k=chance.randint(0, 6))
    ]
    rare = {
        "compositions": {"exfiltration": decision(), "persistence": decision()},
        "sandbox": {
            "filesystem": chance.choice(["read-only", "workdir", "any"]),
            "network": chance.choice(["off", "allowlist", "on"]),
        },
        "skills": {"deny": ["s1"]},
    }
    top = {key: value for key, value in rare.items() if chance.random() < 0.25}
    return policy(*rules, defaults={effect: decision() for effect in EFFECTS}, **top)


def _draw_contract(chance, name):
    declare = {
        effect: "any" if chance.random() < 0.12 else _some(chance, ENTRIES[effect])
        for effect in _some(chance, EFFECTS, 4)
    }
    data = contract(name, declare={"exec": None, **declare}, cases=())
    data["capabilities"] = [
        _draw_capability(chance, n, declare) for n in range(chance.randint(1, 3))
    ]
    return data


def _draw_capability(chance, number, declare):
    def narrowed(effect):
        return _some(chance, ENTRIES[effect] if declare[effect] == "any" else declare[effect])

    effects = _some(chance, list(declare), 4)
    conditional = effects.pop() if chance.random() < 0.3 else None
    entry = {"mcp_tool": chance.choice(TOOLS)}
    if chance.random() < 0.3:
        entry["cli"] = chance.choice(COMMANDS).split()
    return {
        "id": f"c{number}",
        "summary": "A tool.",
        "entry": entry,
        "effects": effects,
        "destructive": chance.random() < 0.15,
        "effect_scopes": {effect: narrowed(effect) for effect in effects if chance.random() < 0.3},
        "conditional_effects": [
            {"effect": conditional, "when": "asked", "scope": narrowed(conditional)}
        ]
        if conditional
        else [],
    }
