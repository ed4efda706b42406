"""The harnesses by name, and a last look at what was written for one."""

import json
from functools import cache
from importlib import import_module
from pathlib import Path

from jsonschema_rs import Draft202012Validator

from skillpact.companions.interop.targets.translation import Translation
from skillpact.policy.grants import Grants
from skillpact.skill.strict_json import render

HARNESSES = ("claude-code", "cursor", "codex", "gemini-cli")


def translate(harness: str, grants: Grants) -> Translation:
    module = import_module(f"{__package__}.{harness.replace('-', '_')}")
    translation: Translation = module.translate(grants)
    return translation


def schema_errors(harness: str, translation: Translation) -> list[str]:
    """A contract's text ends up in these settings, so they are held to the forms that we mean."""
    errors = _validator(harness).iter_errors(translation.config)
    return [f"{render(tuple(error.instance_path))}: {error.message}" for error in errors]


@cache
def _validator(harness: str) -> Draft202012Validator:
    schemas = json.loads(Path(__file__).with_name("settings.schema.json").read_bytes())
    return Draft202012Validator(schemas | {"$ref": f"#/$defs/{harness}"}, offline=True)
