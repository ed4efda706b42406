"""Recognises dates and times in output, so that no test expects them."""

import re

# With the machine's own, these give an example other hours and two dates.
TIME_ZONES = ("Etc/GMT+12", "Etc/GMT-14")

NAMES = (
    r"(?<![A-Za-z])(?:(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?"
    r"|Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?"
    r"|Sep(?:tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?|UTC|[AP]M)(?![A-Za-z])"
)
_DATE = re.compile(rf"(?:{NAMES}|(?<![0-9])20[0-9]{{2}}(?![0-9]))(?:[-_]?(?:[0-9]+|{NAMES}))*")


def without_dates(path: str) -> str:
    return _DATE.sub("*", path)
