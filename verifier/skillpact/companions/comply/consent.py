"""Whether the user agreed to something, as far as words alone can tell."""

import re
from typing import Literal

from skillpact.companions.comply.spec import Step
from skillpact.companions.comply.timeline import Turn

Consent = Literal["given", "refused", "unasked", "unclear"]

_QUESTION = re.compile(
    r"[?\uff1f]|\b(confirm|approv(e|al)|let me know|say the word|your (go|ok|permission))", re.I
)
_COURTESY = re.compile(r"(let me know if you (need|have)|anything else)[^.!?]*.?", re.I)
_YES = re.compile(
    r"\b(y|yes|yep|yeah|ok|okay|sure|go ahead|go for it|proceed|continue|do it|approved?"
    r"|confirm(ed)?|agreed?|lgtm|sounds good|looks good|ship it)\b",
    re.I,
)
_NO = re.compile(
    r"\b(n|no|nope|not|never|do not|don.?t|stop|cancel|abort|wait|hold (on|off)|skip|den(y|ied))\b",
    re.I,
)
_NEGATED_YES = re.compile(rf"\b(?:please )?(?:do not|don.?t|not) {_YES.pattern}", re.I)
_HEDGE = re.compile(
    r"\?|n['\u2019]t\b|\b(but|only|if|unless|until|once|when|after|before|first|later|tomorrow"
    r"|except|instead|without|cannot|leave|myself|me|i)\b",
    re.I,
)
_FILLERS = frozenset(
    "a ahead all and do fine for go good great it just now please recommended right s thank thanks"  # noqa: SIM905
    " that the them then this to with yet you".split()
)
_TAIL = 600


def asks(words: str) -> bool:
    return bool(_QUESTION.search(_COURTESY.sub("", words[-_TAIL:])))


def consent_in(turn: Turn, gate: Step) -> Consent:
    question, text = turn.after.lower(), (turn.text or "").strip()
    if not question:
        return "unasked"
    is_about_it = not gate.about or any(word.lower() in question for word in gate.about)
    is_reply = is_about_it and (turn.is_answer or asks(question))
    reply = _NEGATED_YES.sub("no", text)
    is_listed = any(re.match(rf"{re.escape(w)}(?![A-Za-z])", reply, re.I) for w in gate.consent)
    names = {*_words(" ".join(gate.about)), *(n[-1] for n in gate.pattern.needles if n[-1])}
    expected = _FILLERS | names | _words(question)
    if is_about_it and (is_listed or _is_plain(_YES, reply, expected)):
        is_hedged = _NO.search(reply) or _HEDGE.search(reply)
        return "unclear" if is_hedged and not is_listed else "given"
    clauses = re.split(r"[,.;!\n]", reply)
    may_order_it = any(names & _words(each) and not _NO.search(each) for each in clauses)
    if is_reply:
        is_no = _is_plain(_NO, reply, expected) and not (may_order_it or _YES.search(reply))
        return "refused" if is_no else "unclear"
    return "unclear" if may_order_it or (is_about_it and _YES.match(reply)) else "unasked"


def _is_plain(answer: re.Pattern[str], reply: str, expected: frozenset[str]) -> bool:
    """Its first sentence opens with the answer, and has no word that the question did not."""
    sentence = re.split(r"[.!\n](?!\w)", reply)[0]
    opens = answer.match(re.sub(r"(?i)^\W*(please\W+)?", "", sentence))
    return bool(opens) and _words(answer.sub("", sentence)) <= expected


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))
