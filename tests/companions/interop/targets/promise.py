"""The promise that every output keeps, worked out one name at a time from the documents."""

from helpers.policies import DECISIONS, PROBES, real_path
from skillpact.skill.scopes import matches

rank = DECISIONS.index


def first_match(policy, effect, name):
    for rule in policy["rules"]:
        if rule["effect"] == effect and any(names(effect, p, name) for p in rule.get("scope", "*")):
            return rule["decision"]
    return policy["defaults"][effect]


def names(effect, pattern, name):
    return pattern in ("*", "**") or matches(effect, pattern, name)


def stands_for(verdict, name):
    return names(verdict.effect, verdict.entry, name)


def demands(drawn):
    """For each thing that an agent may try: the least that the decisions demand, if any names it."""
    found = {(effect, name): [] for effect in PROBES for name in PROBES[effect]}
    for skill in drawn.decided.skills.values():
        verdicts = [(verdict, verdict.decision) for verdict in skill.permissions]
        for each in skill.capabilities:
            worst, capability = each.decision_worst_case, each.capability
            verdicts += [(v, worst if v.effect == "exec" else v.decision) for v in each.verdicts]
            found.setdefault(("tool", capability.mcp_tool), []).append(worst)
            if capability.cli and worst != "allow" and ("exec", capability.cli[0]) in found:
                found["exec", capability.cli[0]].append(worst)
            if capability.is_destructive:
                verdicts += [(v, "ask") for v in each.verdicts if v.effect == "write"]
        for verdict, decision in verdicts:
            for name in PROBES.get(verdict.effect, ()):
                if stands_for(verdict, name):
                    found[verdict.effect, name].append(decision)
    return {key: max(decisions, key=rank, default=None) for key, decisions in found.items()}


def breaches(drawn, answer):
    """`answer` is the target's: a decision, or "unasked" where its own default lets a thing pass."""
    declared = [v for skill in drawn.decided.skills.values() for v in skill.permissions]
    for (effect, name), demand in demands(drawn).items():
        given = answer(effect, name)
        if demand and rank("allow" if given == "unasked" else given) < rank(demand):
            yield f"{effect} {name}: {given}, but the decision is {demand}"
        if given != "allow" or effect == "tool":
            continue
        aliases = {name, real_path(name), real_path(name).replace("/w/", "$WORKDIR/")}
        if all(first_match(drawn.policy, effect, alias) != "allow" for alias in aliases):
            yield f"{effect} {name}: allowed, but not by the policy"
        if not any(v.effect == effect and stands_for(v, a) for v in declared for a in aliases):
            yield f"{effect} {name}: allowed, but no skill declares it"
