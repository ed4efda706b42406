"""What an ask or a deny of one skill's entry takes from the whole agent.

An entry such as `$INPUT` or `python3` has no setting short of a whole tool. To close that tool
would also stop all that the policy allows, and the other skills with it.
"""

from skillpact.policy.grants import Grant, has_looser_rule, within_sandbox
from skillpact.policy.losses import Losses
from skillpact.policy.matching import split_entry
from skillpact.policy.model import STRICTNESS, Decision, Policy
from skillpact.policy.spelling import Anchor, has_a_name, locate, wider_program
from skillpact.skill.scopes import PATH_EFFECTS

_CARRIED = "kept by the rule on the skill's command or tool alone"
_BY_DEFAULT = "left to the target's default, since the policy allows a part of it"
_ONLY_ASKED = "only asked about, since a deny would also close what the policy leaves open"


def for_the_agent(
    grant: Grant, policy: Policy, losses: Losses, *, is_carried: bool
) -> Grant | None:
    """The grant to write, if any. `is_carried`: a command or a tool has this decision too."""
    effect, entry, decision, _ = grant
    if decision == "allow" or effect not in (*PATH_EFFECTS, "exec"):
        return grant
    own = _of_the_policy(grant, policy)
    is_wide = not (wider_program(entry) if effect == "exec" else has_a_name(entry))
    if is_wide and has_looser_rule(policy, effect, decision):
        if is_carried or (own != "allow" and _is_asked_by_default(grant, policy)):
            losses.of_entry(grant, _CARRIED if is_carried else _BY_DEFAULT)
            return None
        if decision == "deny":
            losses.of_entry(grant, _ONLY_ASKED)
        return grant._replace(decision="ask")
    if effect == "exec" and is_carried and STRICTNESS[own] < STRICTNESS[decision]:
        return None if own == "allow" else grant._replace(decision=own)
    return grant


def _of_the_policy(grant: Grant, policy: Policy) -> Decision:
    """The decision on the entry by itself, whatever else its skill does."""
    rule, _, _ = split_entry(policy.rules[grant.effect], grant.entry)
    return within_sandbox(policy, grant._replace(decision=rule.decision)).decision


def _is_asked_by_default(grant: Grant, policy: Policy) -> bool:
    """A harness asks by itself about programs, and about paths outside the project."""
    if grant.effect == "exec":
        return True
    is_outside = locate(grant.entry).anchor not in (Anchor.PROJECT, Anchor.UNKNOWN)
    rule, _, _ = split_entry(policy.rules[grant.effect], "$WORKDIR/**")
    return is_outside and rule.decision == "allow"
