"""AutoVault, whose frontmatter says in three coarse switches what a whole skill does."""

from collections.abc import Iterator, Mapping
from typing import Any

from skillpact.companions.interop.draft import ImportDraft
from skillpact.companions.interop.export import Export, Exporter
from skillpact.companions.interop.sources import refuse_any
from skillpact.skill import schema
from skillpact.skill.scopes import Effect
from skillpact.skill.strict_json import JsonDocument

_TOOLS: Mapping[Effect, str] = {
    "read": "fs.read",
    "write": "fs.write",
    "exec": "proc.exec",
    "network": "http.fetch",
}


def to_autovault(exporter: Exporter) -> Export:
    exporter.keep("skill", "version")
    tools = [tool for effect, tool in _TOOLS.items() if exporter.uses(effect)]
    capabilities: dict[str, Any] = {"network": exporter.uses("network")}
    if exporter.uses("write"):
        capabilities["filesystem"] = "readwrite"
        if not exporter.uses("read"):
            why = '"readwrite" also says that the skill reads'
            exporter.lose(("permissions", "read", "level"), why)
    elif exporter.uses("read"):
        capabilities["filesystem"] = "readonly"
    fragment: dict[str, Any] = {
        "metadata": {"version": exporter.contract.skill_version},
        "tools_required": tools,
        "capabilities": capabilities | {"tools": tools},
    }
    if secrets := list(_secrets(exporter)):
        fragment["requires-secrets"] = secrets
    if "transformations" in (stored := exporter.extension("autovault")):
        exporter.keep("x", "autovault", "transformations")
        fragment["transformations"] = stored["transformations"]
    return exporter.finish_as_frontmatter(fragment | {"x-skillpact": exporter.pointer})


def _secrets(exporter: Exporter) -> Iterator[dict[str, Any]]:
    for variable in exporter.contract.requirements.variables:
        if variable.is_secret and variable.name:
            exporter.keep(*variable.at)
            written = exporter.contract.document.value(variable.at)
            secret = {key: value for key, value in written.items() if key != "secret"}
            yield secret | {"required": variable.is_required}  # the two defaults are opposite


def from_autovault(document: JsonDocument) -> dict[str, Any]:
    refuse_any(schema.problems("autovault", document))
    data = document.data
    version = data.get("metadata", {}).get("version", data.get("version"))
    draft = ImportDraft("autovault", data.get("name", ""), version)
    capabilities = data.get("capabilities", {})
    if "network" in capabilities:
        draft.permit("network", None if capabilities["network"] else ())
    if "filesystem" in capabilities:
        draft.permit("read", None)
        draft.permit("write", None if capabilities["filesystem"] == "readwrite" else ())
    draft.permit_tools([*data.get("tools_required", ()), *capabilities.get("tools", ())])
    for secret in data.get("requires-secrets", ()):
        variable = {key: secret[key] for key in ("name", "description") if key in secret}
        draft.require("env", variable | {"required": secret.get("required", True), "secret": True})
    if data.get("bin"):
        draft.doubt("capabilities", 'the programs under "bin" are not imported; declare each')
    if "transformations" in data:
        draft.extensions["autovault"] = {"transformations": data["transformations"]}
    return draft.finish_as_one_capability(data)
