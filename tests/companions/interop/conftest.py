import json
from pathlib import Path

import jsonschema
import pytest
from referencing import Registry, Resource

from helpers.skills import skillpact, write


@pytest.fixture(scope="session")
def export():
    def convert(data, target, *options):
        write("demo", {"skill.contract.json": json.dumps(data)})
        return skillpact("convert", "demo", "--to", target, *options).json

    return convert


@pytest.fixture(scope="session")
def imported():
    """Text is frontmatter without its fences; anything else is saved as JSON."""

    def convert(source, origin):
        is_text = isinstance(source, str)
        file = Path("source.md" if is_text else "source.json")
        file.write_text(f"---\n{source}\n---\n" if is_text else json.dumps(source), "utf-8")
        return skillpact("convert", file, "--from", origin).json

    return convert


@pytest.fixture(scope="session")
def published_mda_schema(public_data):
    files = (public_data / "facts/schemas/mda").rglob("*.json")
    schemas = {path.name: json.loads(path.read_text()) for path in files}
    resources = ((each["$id"], Resource.from_contents(each)) for each in schemas.values())
    return jsonschema.Draft202012Validator(
        schemas["frontmatter-skill-md.schema.json"], registry=Registry().with_resources(resources)
    )


@pytest.fixture(scope="session")
def published_contract_schema(public_data):
    schema = json.loads((public_data / "suite/schemas/contract-v0.8.json").read_text())
    return jsonschema.Draft202012Validator(schema)
