"""What an English sentence does with the code that follows it: orders it, or warns against it."""

import re

_USING = r"run|use|execute|call|invoke|do|type|paste|pipe|install|try|suggest|allow|write|read"
_FORBIDS = re.compile(
    r"\b(never|(do|must|should|may)\s*n[o\u2019']?t|not to)\b(\s+(ever|just|\w+ly))?"
    rf"(\s+({_USING})\w*\b[^.;]{{0,120}}|\W*)$"
    rf"|(?<!\bor )\bnot\W*$|\b(not|without|stop)(\s+({_USING}|using)\w*)?\s*$"
    r"|\b((?<!\bto )avoid|instead of|rather than|forbid\w*|prohibit\w*|refuse\w*)\b[^.;,]{0,80}$",
    re.IGNORECASE,
)
_CONDITION = re.compile(r"\b(if|when|in case)\b[^,]*", re.IGNORECASE)  # its "not" bans nothing
_TURNS_TO_ADVICE = re.compile(r"\b(instead(?! of)|but|always|then|unless|until|before)\b", re.I)
_MARKS_A_BAD_SAMPLE = re.compile(
    r"^\W*(bad|wrong|incorrect|anti-?patterns?|don[\u2019']?ts?\W*$|insecure|unsafe|dangerous)\b"
    r"|[\u274c\u2717\u2718\U0001f6ab]|\b(attacker|red flags?)\b"
    r"|\b(vulnerable|malicious|attack|exploit)(\W*$|\s+(code|command|example|pattern"
    r"|payload|script|skill|workflow|scenario|vector))",
    re.IGNORECASE,
)
_ORDERS = re.compile(
    r"(?<!\bthe )(?<!\ba )\b(run|re-?run|running|execute|executing)\b"
    r"(\s+(the|this|command|first))*\W*$",
    re.IGNORECASE,
)
_OFFERS = re.compile(r"\b(use|using|with|via|call|invoke|try)\W*$", re.IGNORECASE)
_DESCRIBES = re.compile(r"\b(that|which|who|could|might|attempts?|tries)\b[^,:]*$", re.IGNORECASE)
_VERBS_OF_RUNNING = re.compile(r"[Rr]un|[Ee]xecut")
_SUGGESTS = re.compile(
    r"\b(use|using|with|via|call|try|invoke|install\w*|then|run\w*|and|or)\b\W*$|[:|(\u2192]\W*$|^\W*$",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"(?s).*(?:[.!?]\s|;\s|\s[\u2014\u2013]\s|\n\n)")
_CODE = re.compile(r"`[^`]*`")


def lead_up(text: str, end: int | None = None) -> str:
    """The start of the sentence that is under way at `end`, with any code in it blanked."""
    end = len(text.rstrip(". \n")) if end is None else end
    return _SENTENCE_END.sub("", _CODE.sub("``", text[max(0, end - 400) : end]), count=1)


def forbids(lead: str) -> bool:
    """Whether the words before some code warn against it."""
    lead = _CONDITION.sub("", lead)
    found = _FORBIDS.search(lead)
    is_forbidden = found is not None and not _TURNS_TO_ADVICE.search(lead, found.start() + 7)
    return is_forbidden or bool(_MARKS_A_BAD_SAMPLE.search(lead))


def orders(lead: str) -> bool:
    """Whether they say to run it."""
    return bool(_ORDERS.search(lead))


def may_order(paragraph: str) -> bool:
    """A quick test that most paragraphs fail."""
    return bool(_VERBS_OF_RUNNING.search(paragraph))


def suggests(lead: str) -> bool:
    """Whether they offer it as the way to do something, as a colon or "use" does."""
    return bool(_SUGGESTS.search(lead))


def offers(lead: str) -> bool:
    """Whether they say in so many words to use it."""
    return bool(_OFFERS.search(lead))


def is_imperative(lead: str) -> bool:
    """Whether the verb after them is said to the reader, and not of a skill that is described."""
    return not _DESCRIBES.search(lead)
