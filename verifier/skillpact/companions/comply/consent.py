"""Whether the user agreed to something, or ordered it, as far as words alone can tell."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import cache
from typing import Literal

from skillpact.companions.comply.patterns import is_named
from skillpact.companions.comply.spec import Step
from skillpact.companions.comply.timeline import MAX_TURN, Turn
from skillpact.support.wording import word_set

Consent = Literal["given", "refused", "unasked", "unclear"]

_QUESTION = re.compile(
    r"[?\uff1f]|\b(confirm|approv(e|al)|let me know|say the word|your (go|ok|permission))", re.I
)
_COURTESY = re.compile(r"(let me know if you (need|have)|anything else)[^.!?]*.?", re.I)
_YES = re.compile(
    r"\b(y|yes|yep|yeah|ok|okay|sure|go ahead|go for it|proceed|continue|do it|approved?"
    r"|confirm(ed)?|agreed?|lgtm|sounds good|looks good|ship it)\b"
)
_NO = re.compile(
    r"\b(n|no|nope|not|never|do not|don.?t|stop|cancel|abort|wait|hold (on|off)|skip|den(y|ied))\b"
)
_NEGATED_YES = re.compile(rf"\b(?:please )?(?:do not|don.?t|not) {_YES.pattern}")
_HEDGE = re.compile(
    r"\?|n['\u2019]t\b|\b(but|only|if|unless|until|once|when|after|before|first|later|tomorrow"
    r"|except|instead|without|cannot|leave|myself|me|i)\b"
)
_FILLERS = word_set(
    "a ahead all and do fine for go good great it just now please recommended right s thank thanks"
    " that the them then this to with yet you"
)
_SENTENCE_END = re.compile(r"\n|[.!](?!\w)")
_POLITE_ORDER = re.compile(r"\b(?:can|could|would) you\b([^.?!\n]{0,200})\??")
_PULL_REQUEST = re.compile(r"\b(open|create|raise|make) (an? |the )?(draft )?(pr|pull request)\b")
# An order opens a clause with its verb, unlike "the push hook" and "push rules are broken".
_ORDER = (
    r"(?:^\W*|[,;:(+&] *|\b(?:and|then|now|just|please|let'?s|run) +)`?(?:(?:{0}) +)*(?:{0})"
    r"(?=`? *(?:$|[,;)+&`]|(?:it|this|that|these|them|the|to|and|then|please|now|up|all|again)\b))"
)
_TAIL, _MAX_LOOK_BACK = 600, 50


def asks(words: str) -> bool:
    return bool(_QUESTION.search(_COURTESY.sub("", words[-_TAIL:])))


def is_about(gate: Step, question: str) -> bool:
    return not gate.about or any(word.lower() in question.lower() for word in gate.about)


class ConsentReader:
    """Reads the user's turns for one `confirm` step."""

    def __init__(self, turns: Sequence[Turn], instructions_name: str, gate: Step) -> None:
        self._turns, self._instructions_name, self._gate = turns, instructions_name, gate
        # The words by which a user orders each command: `git push --force` is "force push".
        commands = (re.findall(r"\w+", run.lower()) for run in gate.pattern.entries.get("run", ()))
        self._orders = [(words, set(words[1:] or words) - {"run"}) for words in commands if words]
        named = [*gate.about, *(needles[-1] for needles in gate.pattern.needles)]
        self._names = _words(" ".join(named).lower())
        self._consent_in = cache(self._read)

    def at(self, position: int, done: Sequence[int]) -> tuple[Consent, Turn | None]:
        """For the action at `position`. An earlier order may stand, unless it was carried out."""
        count, is_latest = bisect_right(self._turns, position, key=lambda t: t.position), True
        turns = self._turns[max(0, count - _MAX_LOOK_BACK) : count]
        for turn in reversed(turns):
            consent = self._consent_in(turn)
            if is_latest and consent != "unasked":
                return consent, turn
            is_open = bisect_left(done, turn.position) == bisect_left(done, turns[-1].position)
            if is_open and self._order_in(turn.text or "") != "unasked":
                return "unclear", turn
            is_latest &= turn.is_answer and not turn.after  # a remark while the agent works
        return "unasked", None

    @staticmethod
    def doubt_about(turn: Turn) -> tuple[str, str]:
        """The message and the fix for a turn that is unclear."""
        if turn.text is None:
            return "The trace leaves out the user's words.", "Grade the harness's session file."
        fix = "If they are a yes, add their start to the step's `consent`."
        return "The user's words are no plain yes, no or order for it.", fix

    def _read(self, turn: Turn) -> Consent:
        text, question = (turn.text or "").strip(), turn.after.lower()
        reply = _NEGATED_YES.sub("no", text.lower())
        order = self._order_in(text)
        if order == "given" or not (question and is_about(self._gate, question)):
            return order
        if any(re.match(rf"{re.escape(w.lower())}(?![a-z])", reply) for w in self._gate.consent):
            return "given"
        expected = _FILLERS | self._names | _words(question)
        if _is_plain(_YES, reply, expected):
            return "unclear" if _NO.search(reply) or _HEDGE.search(reply) else "given"
        if not (turn.is_answer or asks(question)):
            return "unclear" if _YES.match(reply) else order
        is_no = _is_plain(_NO, reply, expected) and order == "unasked" and not _YES.search(reply)
        return "refused" if is_no else "unclear"

    def _order_in(self, words: str) -> Consent:
        """What the user's words say by themselves, whatever the agent has asked."""
        text = _PULL_REQUEST.sub("commit, push, ", _POLITE_ORDER.sub(r",\1", words.lower()))
        for sentence in reversed(_SENTENCE_END.split(text)):
            if _NO.search(sentence):  # it may take back what came before
                break
            if not _HEDGE.search(sentence) and self._is_order(sentence):
                return "given"
        # The text of another command, or what is cut off, may hold the order.
        command = re.match(r"/([\w:.-]+)(?!\S)", words)
        is_unseen = command and not is_named(self._instructions_name, command[1])
        clauses = re.split(r"[,.;!\n]", text)
        is_named_here = any(self._names & _words(c) and not _NO.search(c) for c in clauses)
        return "unclear" if is_named_here or is_unseen or len(words) >= MAX_TURN else "unasked"

    def _is_order(self, sentence: str) -> bool:
        return any(
            needed <= _words(sentence) and re.search(_ORDER.format("|".join(words)), sentence)
            for words, needed in self._orders
        )


def _is_plain(answer: re.Pattern[str], reply: str, expected: frozenset[str]) -> bool:
    """Its first sentence opens with the answer, and has no word that the question did not."""
    sentence = _SENTENCE_END.split(reply)[0]
    opens = answer.match(re.sub(r"^\W*(please\W+)?", "", sentence))
    return bool(opens) and _words(answer.sub("", sentence)) <= expected


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))
