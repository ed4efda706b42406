"""The first step of an evaluation: the terms on which all its skills are judged."""

from typing import TYPE_CHECKING, NamedTuple

from skillpact.gate.request import Request, Threshold
from skillpact.gate.results import PolicyFile, Report, SkillResult
from skillpact.support.wording import count
from skillpact.testing.options import TestOptions

if TYPE_CHECKING:
    from skillpact.gate.policy_check import PolicyCheck


class GateSettings(NamedTuple):
    """A request's terms, with the policy and the trust configuration that count."""

    threshold: Threshold = Threshold()
    tests: TestOptions | None = None  # None: run no test
    policy: "PolicyCheck | None" = None
    notes: tuple[str, ...] = ()
    reads_files: bool = True  # for what they can do

    def report(self, *skills: SkillResult) -> Report:
        policy = self.policy
        return Report(
            skills,
            self.threshold.min_level,
            errors=policy.errors if policy else (),
            notes=(*self.notes, *_signed_share(skills), *(policy.notes if policy else ())),
            policy=policy.file if policy else None,
        )


def resolve_settings(request: Request) -> GateSettings | Report:
    """A policy that cannot be used gives the final report instead."""
    threshold, notes = request.threshold, request.notes
    if request.policy is None and not threshold.roots.files:
        return GateSettings(threshold, request.tests, notes=notes)

    from skillpact.gate.base_settings import approved_content, trust_config_doubt
    from skillpact.gate.policy_check import PolicyCheck
    from skillpact.policy.document import InvalidPolicy

    if doubt := trust_config_doubt(request):
        threshold = threshold._replace(roots=threshold.roots._replace(doubt=doubt))
        notes += (f"Sigstore and model signatures count for nothing while {doubt}.",)
    if request.policy is None:
        return GateSettings(threshold, request.tests, notes=notes)
    try:
        check = PolicyCheck(request.policy, approved_content(request.policy, request))
    except InvalidPolicy as invalid:
        error = f"The policy has {count(len(invalid.problems), 'mistake')}, so nothing was checked."
        unusable = PolicyFile(request.policy, errors=invalid.problems)
        return Report((), errors=(error,), shard=request.shard, policy=unusable)
    trusted = threshold.trusted | check.policy.trusted_keys
    threshold = threshold._replace(trusted=trusted, roots=check.policy.roots(threshold.roots))
    return GateSettings(threshold, request.tests, check, notes)


def _signed_share(skills: tuple[SkillResult, ...]) -> list[str]:
    answers = [skill.signature.is_ok for skill in skills if skill.signature]
    share = f"A trusted author has signed {sum(answers):,} of {count(len(answers), 'skill')}."
    return [share] * (len(answers) > 1)
