"""Undoes, in memory, what `gh skill install` does to SKILL.md.

It sorts and restyles the frontmatter, records its source under `metadata`, drops the blank lines
after the frontmatter, and ends the file with a line break. The values survive and their layout
does not, so `hash` keeps in the contract any layout but the plainest.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from datetime import date
from typing import Any

import yaml

from skillpact.skill.contract import Contract
from skillpact.skill.skill_md import SkillMd, read_skill_md
from skillpact.skill.source import Source, Unreadable

LAYOUT_KEY = "skillpact-frontmatter"  # in the contract's `x`

# An agent reads these values too, so each is held to the shape of what it names.
_WORD = r"[\w./@+~-]{1,200}"
_ADDED_KEYS = {
    "github-repo": rf"https://{_WORD}",
    "github-ref": _WORD,
    "github-pinned": _WORD,
    "github-path": _WORD,
    "github-tree-sha": r"[0-9a-f]{40,64}",
    "local-path": r"(?=.{1,255}$)(/|[A-Za-z]:\\)[\w./\\@+~()-]*( [\w./\\@+~()-]+){0,3}",
}
_HEAD = re.compile(rb"---\r?\n(.*?\n)---\r?\n[\r\n]*", re.DOTALL)
_SAME_IN_EVERY_PARSER = re.compile(r"true|false|null|-?(0|[1-9]\d*)(\.\d+)?|[\d-]{10}T00:00:00Z")


def added_by_gh(md: SkillMd) -> dict[str, Any]:
    """The keys under `metadata` by which gh records where it installed a skill from."""
    metadata = md.get("metadata")
    found = metadata if isinstance(metadata, dict) else {}
    return {key: found[key] for key in _ADDED_KEYS if key in found}


def layout_to_keep(md: SkillMd) -> str | None:
    """The start of the file, up to its body, unless its values alone give it back."""
    head = _HEAD.match(md.source.raw)
    return head[0].decode() if head and head[0] not in _plain_heads(_values(md)) else None


def was_installed_from(md: SkillMd, digest: str, contract: Contract | None) -> bool:
    """Whether this was the file with that hash, and gh's changes to it are the only ones."""
    added, head, values = added_by_gh(md), _HEAD.match(md.source.raw), _values(md)
    if not head or not added or not _holds_only_values(head[1].decode(), values):
        return False
    if not all(re.fullmatch(_ADDED_KEYS[key], str(value)) for key, value in added.items()):
        return False
    values["metadata"] = {k: v for k, v in values["metadata"].items() if k not in added}
    extensions = contract.document.data.get("x") if contract else None
    kept = extensions.get(LAYOUT_KEY) if isinstance(extensions, dict) else None
    heads = [*_plain_heads(values), *([kept.encode()] if isinstance(kept, str) else ())]
    body = md.source.raw[head.end() :]
    return any(
        hashlib.sha256(original + each).hexdigest() == digest and _means(original, values)
        for original in heads
        for each in (body, body.removesuffix(b"\n"))
    )


def _values(md: SkillMd) -> dict[str, Any]:
    return {key: field.value for key, field in md.fields.items()}


def _plain_heads(values: Mapping[str, Any]) -> list[bytes]:
    """`name` and `description`, then the other texts in alphabetical order, each on one line."""
    texts = {key: value for key, value in values.items() if isinstance(value, str)}
    keys = sorted(texts, key=lambda key: (key != "name", key != "description", key))
    in_quotes = {"description": json.dumps(texts.get("description"), ensure_ascii=False)}
    blocks = (
        "".join(f"{key}: {each[key]}\n" for key in keys) for each in (texts, texts | in_quotes)
    )
    return [f"---\n{block}---\n{gap}".encode() for block in blocks for gap in ("", "\n")]


def _holds_only_values(text: str, values: Mapping[str, Any]) -> bool:
    """A comment, a tag or a repeated key is text for an agent that no comparison would see."""
    try:
        tokens: list[Any] = list(yaml.scan(text, yaml.CSafeLoader))
    except yaml.YAMLError:
        return False
    scalars, end = 0, 0
    for token in tokens:
        start = token.start_mark.index
        if text[end:start].strip() or isinstance(token, yaml.AnchorToken | yaml.TagToken):
            return False
        end = max(end, token.end_mark.index)
        if isinstance(token, yaml.ScalarToken):
            scalars += 1
            if token.style in ("|", ">") and "#" in text[start:end].partition("\n")[0]:
                return False
            if token.plain and _is_ambiguous(token.value):
                return False
    return scalars == _count_scalars(values)


def _is_ambiguous(plain: str) -> bool:
    """`on` is true to one parser and text to another."""
    types = yaml.CSafeLoader.yaml_implicit_resolvers.get(plain[:1], ())
    is_typed = any(pattern.match(plain) for _, pattern in types)
    return is_typed and not _SAME_IN_EVERY_PARSER.fullmatch(plain)


def _count_scalars(value: Any) -> int:
    if isinstance(value, dict):
        return len(value) + _count_scalars([*value.values()])
    return sum(map(_count_scalars, value)) if isinstance(value, list) else 1


def _means(head: bytes, values: Mapping[str, Any]) -> bool:
    """The hash vouches for `head`. An agent reads `values`, so they have to say the same."""
    try:
        original = read_skill_md(Source("", head))
    except Unreadable:
        return False
    signed = _values(original)
    signed["metadata"] = signed.get("metadata") or {}
    has_body = bool(original.source.text[original.body_start :].strip())
    return not has_body and bool(_comparable(signed) == _comparable(values))


def _comparable(value: Any) -> Any:
    """gh writes 1.0 as 1 and a date as its midnight, and drops the last value's line break."""
    if isinstance(value, dict):
        return {key: _comparable(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_comparable(each) for each in value]
    if isinstance(value, date):
        return date, value.isoformat().removesuffix("T00:00:00+00:00")
    if isinstance(value, str):
        return value.rstrip("\n")
    return isinstance(value, bool), value
