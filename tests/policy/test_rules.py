"""Which entries of a contract a rule applies to."""

import json

import pytest

from helpers.policies import decided, policy, rule, save, skill
from helpers.skills import contract
from skillpact.policy.decision import decide
from skillpact.policy.document import load_policy
from skillpact.skill.loader import parse_contract


@pytest.mark.parametrize(
    ("effect", "declared", "pattern", "meets"),
    [
        ("exec", ["git", "rm"], "rm", True),
        ("exec", ["r*"], "rm", True),
        ("exec", ["/bin/rm"], "rm", True),
        ("exec", ["rm"], "/bin/rm", True),
        ("exec", ["../../bin/rm"], "rm", True),
        ("exec", ["$SKILL_DIR/bin/*"], "rm", False),
        ("exec", "any", "rm", True),
        ("exec", ["rmdir"], "rm", False),
        ("exec", ["rm -rf /tmp/a"], "rm", True),
        ("exec", ["RM.exe"], "rm", True),
        ("exec", ["git rm"], "rm", False),
        ("read", ["${WORKDIR}/secrets/a"], "$WORKDIR/secrets/**", True),
        ("read", ["~root/.ssh/id_rsa"], "~/.ssh/**", True),
        ("read", ["$WORKDIR/.home/.ssh/*"], "~/.ssh/**", True),
        ("read", ["~/.ssh/id_rsa"], "~/.ssh", True),
        ("write", ["/etc/cron.d/**"], "/etc", True),
        ("write", ["$WORKDIR/.git/hooks/*"], "**/.git", True),
        ("read", ["~/.sshd/a", "$WORKDIR/**"], "~/.ssh", False),
        ("read", ["$WORKDIR/**/*.md"], "$WORKDIR/.env", False),
        ("read", ["$WORKDIR/out/a"], "$WORKDIR/*", False),
        ("network", ["evil.test:443"], "evil.test", True),
        ("network", ["https://me@evil.test/a"], "evil.test", True),
        ("network", ["[::1]:8080"], "@local", True),
        ("network", ["fe80::1"], "@local", True),
        ("network", ["fe80::1"], "fe80:*", True),
        ("network", ["https://a.test/evil.test"], "evil.test", False),
        ("read", ["~/**"], "~/.ssh/**", True),
        ("read", "any", "/**", True),
        ("read", ["/**"], "~/.ssh/**", True),
        ("read", ["/home/**"], "~/.ssh/**", True),
        ("read", ["/root/.ssh/id_rsa"], "~/.ssh/**", True),
        ("read", ["$HOME/.SSH/config"], "~/.ssh/**", True),
        ("read", ["/srv/app/.env"], "**/.env", True),
        ("read", ["~/.config/tool/a", "$WORKDIR/.home/b"], "**/.env", False),
        ("read", ["~/notes.md"], "**/secrets/**", False),
        ("read", ["~/secrets/a"], "**/secrets", True),
        ("read", ["~/notes.md"], "**/home/*/notes.md", True),
        ("read", ["/home/*/a"], "**/bob/**", True),
        ("read", ["secrets/a"], "$WORKDIR/secrets/**", True),
        ("read", ["$WORKDIR/**"], "**/.env", True),
        ("read", ["$WORKDIR/**", "/etc/**", "$INPUT"], "~/.ssh/**", False),
        ("network", ["a.b.test"], "**", True),
        ("network", ["*.test"], "evil.test", True),
        ("network", ["LocalHost."], "@local", True),
        ("network", ["@local"], "169.254.169.254", True),
        ("network", ["*.a.test"], "a.test", False),
    ],
)
@pytest.mark.parametrize("decision", ["ask", "deny"])
def test_an_ask_or_deny_applies_to_any_overlap(effect, declared, pattern, meets, decision):
    skill(**{effect: declared})
    assert decided(policy(rule(decision, effect, pattern)))["decision"] == (
        decision if meets else "allow"
    )


@pytest.mark.parametrize(
    ("effect", "declared", "pattern", "is_covered"),
    [
        ("network", ["**.h.test"], "*.h.test", False),
        ("network", ["*.h.test"], "?.h.test", False),
        ("network", ["*.a.h.test"], "**.h.test", True),
        ("network", ["10.0.0.1"], "@local", True),
        ("network", "any", "*", True),
        ("read", ["a/**"], "a/*/*", False),
        ("read", ["a/*"], "a/???", False),
        ("read", ["a/*"], "a/**", True),
        ("read", "any", "*", False),
        ("read", "any", "**", True),
        ("exec", ["RM"], "rm", False),
        ("exec", ["/tmp/git"], "git", False),
    ],
)
def test_an_allow_needs_the_whole_entry(effect, declared, pattern, is_covered):
    skill(**{effect: declared})
    result = decided(policy(rule("allow", effect, pattern), default="deny"))
    assert result["decision"] == ("allow" if is_covered else "deny")


@pytest.mark.parametrize(
    ("entry", "pattern", "is_a_part"),
    [
        ("$WORKDIR/**", "**/.env", True),
        ("$INPUT/**", "**/*.pem", True),
        ("**", "~/.ssh/**", True),
        ("~/**", "~/.ssh/**", True),
        ("$WORKDIR/.env", "**/.env", False),
        ("/srv/**/.env", "**/.env", False),
        ("$HOME/.SSH/*", "~/.ssh/**", False),
        ("~/.ssh/*", "~/.ssh", False),
        ("**", "~/**", False),
    ],
)
def test_a_deny_of_a_part_of_an_entry_can_be_split_off(entry, pattern, is_a_part):
    parsed = parse_contract(json.dumps(contract(declare={"read": [entry]})).encode(), "memory")
    rules = load_policy(save(policy(rule("deny", "read", pattern), defaults={"read": "ask"})))
    assert decide(parsed, rules).decision == "deny"
    verdict = decide(parsed, rules, splits_paths=True).permissions[0]
    assert (verdict.decision, [each for _, each in verdict.exceptions]) == (
        ("ask", [pattern]) if is_a_part else ("deny", [])
    )
