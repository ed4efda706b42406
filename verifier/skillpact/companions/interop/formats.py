"""The formats that `convert` knows."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from skillpact.companions.interop.autovault import from_autovault, to_autovault
from skillpact.companions.interop.export import Export, Exporter
from skillpact.companions.interop.mda import from_mda, to_mda
from skillpact.companions.interop.os_capability.exporting import to_os_capability
from skillpact.companions.interop.os_capability.importing import from_os_capability
from skillpact.companions.interop.sources import read_frontmatter, read_json
from skillpact.skill.strict_json import JsonDocument


class Format(NamedTuple):
    """How one format is read, imported and exported."""

    title: str
    read: Callable[[Path], JsonDocument]
    to_draft: Callable[[JsonDocument], dict[str, Any]]
    export: Callable[[Exporter], Export]


FORMATS = {
    "mda": Format("MDA", read_frontmatter, from_mda, to_mda),
    "autovault": Format("AutoVault", read_frontmatter, from_autovault, to_autovault),
    "os-capability": Format("os-capability", read_json, from_os_capability, to_os_capability),
}
