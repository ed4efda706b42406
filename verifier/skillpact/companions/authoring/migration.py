"""Moves a contract to a later version of the format. It never signs."""

import re
from collections.abc import Iterator
from copy import deepcopy
from typing import Any, NamedTuple

from skillpact.skill.contract import Contract
from skillpact.support.errors import Refusal
from skillpact.support.wording import count, show


class Migration(NamedTuple):
    """A migrated contract, with what changed and what is left to do."""

    data: dict[str, Any]
    changes: list[str]
    advice: list[str]
    needs_resign: bool


def migrate(contract: Contract, target: str) -> Migration:
    if contract.version != target and contract.is_at_least(target):
        raise Refusal(
            f"The contract is at {contract.version}, which is past {target}. It only moves forward."
        )
    data = deepcopy(contract.document.data)
    changes = list(_upgrade(data, contract, target))
    signatures = len(contract.integrity.signatures) if changes and contract.integrity else 0
    if signatures:
        data["integrity"]["signatures"] = []
        changes.append(f"dropped {count(signatures, 'signature')} that would no longer hold")
    return Migration(data, changes, list(_advice(contract, target)), bool(signatures))


def _upgrade(data: dict[str, Any], contract: Contract, target: str) -> Iterator[str]:
    if contract.version != target:
        data["contract_version"] = target
        yield f"contract_version {contract.version} -> {target}"
        address = data.get("$schema")
        if isinstance(address, str) and (found := re.search(r"v0\.[0-9]+(?=\.json$)", address)):
            data["$schema"] = f"{address[: found.start()]}v{target}.json"
            yield f"$schema -> {data['$schema']}"
    for effect, permission in contract.permissions.items():
        if permission.level == "scoped" and not data["permissions"][effect].get("scope"):
            data["permissions"][effect]["scope"] = ["TODO(migrate)"]
            yield f"permissions.{effect}.scope was empty: replace TODO(migrate) with its entries"
    if contract.integrity and not contract.is_at_least("0.4") and target >= "0.4":
        data["integrity"]["canonicalization"] = "jcs"
        yield "integrity.canonicalization -> jcs"


def _advice(contract: Contract, target: str) -> Iterator[str]:
    if contract.integrity and not contract.is_at_least("0.8") and target >= "0.8":
        yield "from 0.8 the hashes must cover every file: run `skillpact hash`"
    for case in contract.cases:
        if case.expect.json_mode == "last":
            yield f'the case {show(case.id)} has the legacy JSON mode "last": prefer "strict"'
