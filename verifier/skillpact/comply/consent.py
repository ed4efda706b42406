"""Whether the user agreed to something, as far as words alone can tell."""

import re
from collections.abc import Sequence
from typing import Literal

from skillpact.comply.timeline import Turn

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
_TAIL = 600


def asks(words: str) -> bool:
    return bool(_QUESTION.search(_COURTESY.sub("", words[-_TAIL:])))


def consent_in(turn: Turn, about: Sequence[str], extra_words: Sequence[str]) -> Consent:
    question = turn.after.lower()
    if not question or (about and not any(word.lower() in question for word in about)):
        return "unasked"
    if turn.text is None:
        return "unclear" if turn.is_answer or asks(question) else "unasked"
    reply = _NEGATED_YES.sub("no", turn.text.strip())
    if any(re.match(rf"{re.escape(words)}(?![A-Za-z])", reply, re.I) for words in extra_words):
        return "given"
    says_yes, says_no = _YES.search(reply), _NO.search(reply)
    if not (turn.is_answer or asks(question) or _YES.match(reply)):
        return "unasked"
    if says_no and not says_yes and says_no.start() == 0:
        return "refused"
    return "given" if says_yes and not says_no and "?" not in reply else "unclear"
