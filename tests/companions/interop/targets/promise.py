"""The promise that every output keeps, worked out one name at a time from the documents."""

from helpers.policies import DECISIONS, PROBES, real_path
from skillpact.policy.decision import decide
from skillpact.skill.scopes import matches

rank = DECISIONS.index
# The entries for which a target has nothing short of a whole tool.
WHOLE = "* ** /** ~/** $WORKDIR $WORKDIR/* $WORKDIR/** $OUTPUT $INPUT_DIR/** $TMPDIR/**".split()  # noqa: SIM905
PROGRAM_GLOBS = ("git*", "r?", "$SKILL_DIR/go.sh")


def first_match(policy, effect, name):
    for rule in policy["rules"]:
        if rule["effect"] == effect and any(names(effect, p, name) for p in rule.get("scope", "*")):
            return rule["decision"]
    return policy["defaults"][effect]


def names(effect, pattern, name):
    return pattern in ("*", "**") or matches(effect, pattern, name)


def stands_for(verdict, name):
    return names(verdict.effect, verdict.entry, name)


def is_partly_open(policy, effect, decision):
    rules = [rule for rule in policy["rules"] if rule["effect"] == effect]
    rules.append({"decision": policy["defaults"][effect]})
    last = next(number for number, rule in enumerate(rules) if "scope" not in rule)
    return any(rank(rule["decision"]) < rank(decision) for rule in rules[: last + 1])


def has_own_command(capability):
    return any("$SKILL_DIR" in word for word in capability.cli)


def on_entry(policy, verdict, decision, is_carried, is_codex):
    """What is left of a decision once it may not close all that the policy leaves open."""
    effect, entry = verdict.effect, verdict.entry
    if decision == "allow" or effect == "network":
        return decision
    needs_the_shell = effect != "write" and (entry in WHOLE or entry in PROGRAM_GLOBS)
    if is_codex and needs_the_shell and is_partly_open(policy, effect, "ask"):
        return None
    if entry in WHOLE and is_partly_open(policy, effect, decision):
        return "ask" if entry.startswith("$") and not is_carried else None
    return decision


def on_name(policy, verdict, demand, name, is_carried, is_codex):
    """The demands of one verdict on a path, a host or a program that it stands for."""
    effect, own = verdict.effect, first_match(policy, verdict.effect, name)

    def is_kept(entry):  # Codex looks for a name in the project alone
        return not (is_codex and effect == "read" and entry[:3] == "**/" and "$WORK" not in name)

    if demand and is_kept(verdict.entry):
        yield min(demand, own, key=rank) if is_carried and effect == "exec" else demand
    if any(names(effect, each, name) and is_kept(each) for _, each in verdict.exceptions):
        yield min(own, "ask", key=rank) if is_codex and effect == "write" else own


def demands(drawn, is_codex=False):
    """For each thing that an agent may try: the least that the decisions demand, if any names it."""
    found = {(effect, name): [] for effect in PROBES for name in PROBES[effect]}
    for whole in drawn.decided.skills.values():
        for each in whole.capabilities:  # another server hides nothing from its tool
            tool = ("tool", each.capability.mcp_tool)
            found.setdefault(tool, []).append(each.decision_worst_case)
        skill = decide(whole.contract, drawn.decided.policy, splits_paths=True)
        are_carried = all(has_own_command(each.capability) for each in skill.capabilities)
        verdicts = [(v._replace(exceptions=()), v.decision, are_carried) for v in skill.permissions]
        for each in skill.capabilities:
            worst, capability = each.decision_worst_case, each.capability
            is_carried = has_own_command(capability)
            verdicts += [
                (v, worst if v.effect == "exec" else v.decision, is_carried) for v in each.verdicts
            ]
            line = " ".join(capability.cli).replace("$SKILL_DIR", f"/skills/{skill.name}")
            if is_carried or (worst != "allow" and ("exec", line) in found):
                found.setdefault(("exec", line), []).append(worst)
            if capability.is_destructive:
                verdicts += [(v, "ask", is_carried) for v in each.verdicts if v.effect == "write"]
        for verdict, decision, is_carried in verdicts:
            demand = on_entry(drawn.policy, verdict, decision, is_carried, is_codex)
            for name in PROBES.get(verdict.effect, ()):
                if stands_for(verdict, name):
                    own = on_name(drawn.policy, verdict, demand, name, is_carried, is_codex)
                    found[verdict.effect, name] += own
    return {key: max(decisions, key=rank, default=None) for key, decisions in found.items()}


def breaches(drawn, answer, is_codex=False):
    """`answer` is the target's: a decision, or "unasked" where its own default lets a thing pass."""
    declared = [v for skill in drawn.decided.skills.values() for v in skill.permissions]
    for (effect, name), demand in demands(drawn, is_codex).items():
        given = answer(effect, name)
        if demand and rank("allow" if given == "unasked" else given) < rank(demand):
            yield f"{effect} {name}: {given}, but the decision is {demand}"
        if given != "allow" or effect == "tool" or "/skills/" in name:
            continue
        aliases = {name, real_path(name), real_path(name).replace("/w/", "$WORKDIR/")}
        if all(first_match(drawn.policy, effect, alias) != "allow" for alias in aliases):
            yield f"{effect} {name}: allowed, but not by the policy"
        if not any(v.effect == effect and stands_for(v, a) for v in declared for a in aliases):
            yield f"{effect} {name}: allowed, but no skill declares it"
