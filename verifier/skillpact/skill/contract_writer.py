"""The parts from which commands build a contract, and the one form in which they save it."""

import json
import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

from skillpact.skill.contract import VERSIONS
from skillpact.skill.scopes import EFFECTS

_MAX_NAME = 64


def contract_bytes(data: Mapping[str, Any]) -> bytes:
    return f"{json.dumps(data, indent=2, ensure_ascii=False)}\n".encode()


def blank_contract(name: str, version: str) -> dict[str, Any]:
    """It permits nothing, and still lacks its capabilities."""
    return {
        "contract_version": VERSIONS[-1],
        "kind": "tool",
        "skill": {"name": name, "version": version},
        "permissions": {effect: permission(()) for effect in EFFECTS},
        "capabilities": [],
    }


def permission(scope: Iterable[str] | None) -> dict[str, Any]:
    """None stands for no limit."""
    if scope is None:
        return {"level": "any"}
    entries = list(dict.fromkeys(scope))
    return {"level": "scoped", "scope": entries} if entries else {"level": "none"}


def valid_name(text: str) -> str:
    """The nearest name that a skill may have. Empty if the text has no letter or digit for one."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    return "-".join(re.findall("[a-z0-9]+", plain))[:_MAX_NAME].rstrip("-")
