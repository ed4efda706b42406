"""`skillpact convert`: convert a contract to or from MDA, AutoVault or os-capability."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from skillpact.arguments.common import add_contract, add_format, readable_contract
from skillpact.companions.interop.export import Export, Exporter
from skillpact.companions.interop.formats import FORMATS
from skillpact.companions.interop.os_capability import document as os_document
from skillpact.companions.interop.os_capability.exporting import schema_errors
from skillpact.companions.interop.sources import read_json, refuse_any
from skillpact.report.console import Console
from skillpact.report.terminal import Terminal
from skillpact.skill.contract_writer import contract_bytes
from skillpact.skill.loader import load_skill
from skillpact.support import atomic
from skillpact.support.errors import Refusal, UsageError
from skillpact.support.yaml_writer import as_yaml

_OS_CAPABILITY = "os-capability"
_LISTS = {
    "uncertain": ("A draft. It fails validation until you settle x.import.uncertain", "warning"),
    "lossy": ("Not carried over", "warning"),
    "guessed": ("Guessed", "warning"),
    "schema_errors": ("Invalid, so correct x.os in the contract", "error"),
    "mismatches": ("Differences", "error"),
}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="PATH", help="a skill's folder; with --from, a file will do too")
    add("--to", choices=FORMATS, help="export the skill's contract")
    add("--from", choices=FORMATS, dest="origin", help="import, as a draft contract")
    add("--against", type=Path, metavar="FILE", help="an os-capability file that must agree")
    add("-o", "--output", type=Path, metavar="FILE", help="write the document or the draft here")
    add("--force", action="store_true", help="replace that file if it exists")
    add_contract(parser)
    add_format(parser)


def run(arguments: Namespace, console: Console) -> int:
    _refuse_wrong_usage(arguments)
    data, content = _export(arguments) if arguments.to else _import(arguments)
    if arguments.output and not data.get("schema_errors"):
        _write(arguments.output, content, may_replace=arguments.force)
        data["path"] = arguments.output.as_posix()
    return console.result(data, partial(_text, data, content, arguments.against))


def _refuse_wrong_usage(arguments: Namespace) -> None:
    if bool(arguments.to) == bool(arguments.origin):
        raise UsageError("Give either `--to FORMAT` or `--from FORMAT`.")
    if arguments.against and arguments.to != _OS_CAPABILITY:
        raise UsageError("`--against` compares os-capability files. Give `--to os-capability`.")
    if arguments.contract and arguments.origin:
        raise UsageError("An import reads no contract. To say where the draft goes, use `-o`.")
    if arguments.force and not arguments.output:
        raise UsageError("`--force` replaces the file that `-o` names. Give both.")
    if arguments.output and arguments.output.suffix.lower() in (".md", ".mda"):
        raise UsageError("`-o` writes a whole file, and merges nothing. Name a .json or .yaml one.")


def _import(arguments: Namespace) -> tuple[dict[str, Any], bytes]:
    origin = FORMATS[arguments.origin]
    draft = origin.to_draft(origin.read(Path(arguments.source)))
    data = {"ok": True, "contract": draft, "uncertain": draft["x"]["import"]["uncertain"]}
    return data, contract_bytes(draft)


def _export(arguments: Namespace) -> tuple[dict[str, Any], bytes]:
    skill = load_skill(arguments.source, arguments.contract)
    export = FORMATS[arguments.to].export(Exporter(skill, readable_contract(skill)))
    document, account = export.document, {"lossy": export.lossy, "guessed": export.guessed}
    if arguments.to == _OS_CAPABILITY:
        faults = _faults(export, arguments.against)
        data = {"ok": not any(faults.values()), "document": document, **account, **faults}
        return data, contract_bytes(document)
    fragment = document if arguments.to == "mda" else {"frontmatter": document}
    wants_json = arguments.output and arguments.output.suffix.lower() == ".json"
    content = contract_bytes(document) if wants_json else as_yaml(document).encode()
    return {"ok": True, **fragment, **account}, content


def _faults(export: Export, against: Path | None) -> dict[str, list[str]]:
    faults = {"schema_errors": schema_errors(export)}
    if against:
        theirs = read_json(against)
        refuse_any(os_document.problems(theirs))
        faults["mismatches"] = list(os_document.mismatches(export.document, theirs.data))
    return faults


def _write(path: Path, content: bytes, *, may_replace: bool) -> None:
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise Refusal(f"Cannot write {path}. Name a regular file, in a folder that exists.")
    try:
        (atomic.replace if may_replace else atomic.create)(path, content)
    except FileExistsError:
        raise Refusal(f"{path} exists. Name another file, or give `--force`.") from None


def _text(
    data: Mapping[str, Any], content: bytes, against: Path | None, terminal: Terminal
) -> Iterator[str]:
    is_only_comparing = against and "path" not in data
    if "path" in data:
        yield terminal.paint(f"Wrote {data['path']}.")
    elif not is_only_comparing:
        yield from map(terminal.paint, content.decode().split("\n"))
    for key, (title, style) in _LISTS.items():
        if data.get(key) and (style == "error" or not is_only_comparing):
            yield terminal.paint(f"{title}:", style)
            yield from (f"  {terminal.paint(line)}" for line in data[key])
    if against:
        verb = "disagree" if data["mismatches"] else "agree"
        yield terminal.verdict(data["ok"], f"the contract and {against} {verb}")
