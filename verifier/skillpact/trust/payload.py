"""The bytes that a signature covers."""

import json
from typing import Any

import rfc8785

from skillpact.skill.contract import Contract
from skillpact.skill.strict_json import MAX_INTEGER


class Unsignable(Exception):
    """The contract has no signed form: versions 0.1 to 0.3 have none for a fraction."""


def signed_bytes(contract: Contract, role: str) -> bytes:
    content = dict(contract.document.data)
    if "integrity" in content:
        content["integrity"] = {k: v for k, v in content["integrity"].items() if k != "signatures"}
    if contract.is_at_least("0.8"):
        return rfc8785.dumps({"contract": content, "role": role})
    if contract.is_at_least("0.4"):
        return rfc8785.dumps(content)
    legacy = json.loads(json.dumps(content), parse_float=_whole_number)
    return json.dumps(legacy, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()


def _whole_number(literal: str) -> Any:
    number = float(literal)
    if not number.is_integer() or abs(number) > MAX_INTEGER:
        raise Unsignable(
            f"A contract below version 0.4 cannot be signed while it holds the number {literal}."
        )
    return int(number)
