"""Builds a Contract from its JSON document."""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from typing import Any

from skillpact.skill import contract as model
from skillpact.skill import schema
from skillpact.skill.scopes import EFFECTS, MAX_ENTRIES
from skillpact.skill.source import Unreadable
from skillpact.skill.strict_json import JsonDocument, Pointer
from skillpact.support.wording import show

DEFAULT_TIMEOUT = 120.0
_NO_RUNTIME = model.Runtime(None, {}, "error.code", None)


class UnsupportedVersion(Unreadable):
    """The contract is of a version that we do not read."""


class _Node:
    """An object of the contract, in which an absent member and a damaged one both read None."""

    def __init__(self, members: dict[str, Any] | None, at: Pointer = ()) -> None:
        self.members = members or {}
        self.at = at

    def get(self, key: str, default: Any = None) -> Any:
        value = self.members.get(key)
        return default if value is None else value

    def strings(self, key: str) -> tuple[Any, ...]:
        return _whole(self.members.get(key))

    def child(self, key: str) -> "_Node":
        return _Node(self.members.get(key), (*self.at, key))

    def children(self, key: str, *, having: str = "") -> Iterator["_Node"]:
        for index, members in enumerate(self.get(key, ())):
            if members and (not having or members.get(having) is not None):
                yield _Node(members, (*self.at, key, index))


def read_contract(document: JsonDocument) -> model.Contract:
    """Builds the contract. Raises Unreadable for a document that is none of a known version."""
    version = _version(document)
    problems = schema.schema_problems("contract", document)
    runtime_problems = schema.schema_problems("x-runtime", document)
    for problem, damaged in problems + runtime_problems:
        if not damaged:
            raise Unreadable(*problem)
    root = _Node(_without(document.data, [v.damaged for v in problems + runtime_problems]))
    runtime = _runtime(root, _NO_RUNTIME)
    tests = root.child("tests")
    contract = model.Contract(
        document=document,
        schema_problems=tuple(problems),
        runtime_problems=tuple(runtime_problems),
        version=version,
        kind=root.get("kind", "tool"),
        name=root.child("skill").get("name"),
        skill_version=root.child("skill").get("version"),
        permissions={e: _permission(root.child("permissions").child(e)) for e in EFFECTS},
        capabilities=tuple(_capability(node, runtime) for node in root.children("capabilities")),
        requirements=_requirements(root.child("requirements")),
        setup=tuple(map(_whole, tests.get("setup", ()))),
        cases=tuple(map(_case, tests.children("cases"))),
        integrity=None if root.get("integrity") is None else _integrity(root.child("integrity")),
        runtime=runtime,
    )
    if sum(map(len, contract.scopes)) > MAX_ENTRIES:
        message = f"The scopes of this contract hold over {MAX_ENTRIES:,} entries."
        raise Unreadable(message, "Join some with wildcards.", contract.key_place("permissions"))
    return contract


def _version(document: JsonDocument) -> str:
    data = document.data
    version = data.get("contract_version") if isinstance(data, dict) else None
    if isinstance(version, str) and version in model.VERSIONS:
        return version
    oldest, newest = model.VERSIONS[0], model.VERSIONS[-1]
    message = f"Contract version {show(version)} is unknown; we read {oldest} to {newest}."
    fix = f'Use "{newest}", or upgrade the verifier.'
    if not isinstance(data, dict):
        message, fix = "A contract must be a JSON object.", "Start the file with {."
    elif version is None:
        message, fix = 'The key "contract_version" is missing.', f'Add it with "{newest}".'
    elif str(version) in model.VERSIONS:
        message, fix = "The contract version must be a string.", f'Write "{version}", in quotes.'
    raise UnsupportedVersion(message, fix, document.place(("contract_version",)))


def _without(data: Any, damaged: list[Pointer]) -> Any:
    """A copy with None in place of each damaged value."""
    if not damaged:
        return data
    data = deepcopy(data)
    for pointer in sorted(damaged, key=len, reverse=True):
        parent = data
        for step in pointer[:-1]:
            parent = parent[step]
        parent[pointer[-1]] = None
    return data


def _whole(items: Iterable[Any] | None) -> tuple[Any, ...]:
    """An array with a damaged item reads as empty, so that no index can be off."""
    values = tuple(items or ())
    return () if None in values else values


def _permission(node: _Node) -> model.Permission:
    return model.Permission(
        node.at, node.get("level"), node.strings("scope"), node.get("why", ""), node.get("confirm")
    )


def _runtime(owner: _Node, inherited: model.Runtime) -> model.Runtime:
    node = owner.child("x").child("runtime")
    errors, progress = node.child("errors"), inherited.progress
    if node.get("progress") is not None:
        own = node.child("progress")
        progress = model.Progress(own.get("stream"), own.strings("steps")) if own.members else None
    own_classes = {code: kind for code, kind in errors.get("classes", {}).items() if kind}
    return model.Runtime(
        progress=progress,
        error_classes={**inherited.error_classes, **own_classes},
        code_path=errors.get("code_path", inherited.code_path),
        idempotency=node.get("idempotency"),
    )


def _capability(node: _Node, root_runtime: model.Runtime) -> model.Capability:
    entry, scopes = node.child("entry"), node.child("effect_scopes")
    return model.Capability(
        at=node.at,
        id=node.get("id", ""),
        effects=node.strings("effects"),
        effect_scopes={e: scopes.strings(e) for e in EFFECTS if scopes.get(e) is not None},
        conditional_effects=tuple(
            model.ConditionalEffect(each.at, each.get("effect"), each.strings("scope"))
            for each in node.children("conditional_effects", having="effect")
        ),
        cli=entry.strings("cli"),
        mcp_tool=entry.get("mcp_tool"),
        doc=entry.get("doc"),
        is_destructive=node.get("destructive", False),
        is_idempotent=node.get("idempotent"),
        inputs=node.get("inputs"),
        outputs=node.get("outputs"),
        requires=node.strings("requires"),
        requires_features=node.strings("requires_features"),
        optional_features=_whole(
            (f or {}).get("feature") for f in node.get("optional_features", ())
        ),
        runtime=_runtime(node, root_runtime),
        summary=node.get("summary", ""),
        mcp_annotations={k: v for k, v in node.get("mcp_annotations", {}).items() if v is not None},
    )


def _requirements(node: _Node) -> model.Requirements:
    def named(key: str) -> Iterator[_Node]:
        return node.children(key, having="name")

    return model.Requirements(
        programs=tuple(map(_program, [*named("binaries"), *named("runtimes")])),
        packages=tuple(map(_package, named("packages"))),
        skills=tuple(map(_dependency, named("skills"))),
        variables=tuple(map(_variable, named("env"))),
    )


def _program(node: _Node) -> model.RequiredProgram:
    features = node.child("features_check")
    return model.RequiredProgram(
        at=node.at,
        name=node.get("name"),
        version=node.get("version"),
        check=node.strings("check") or (node.get("name"), "--version"),
        version_regex=node.get("version_regex"),
        alternatives=node.strings("alternatives"),
        features_check={kind: features.strings(kind) for kind in features.members},
        is_optional=node.get("optional", False),
    )


def _package(node: _Node) -> model.Package:
    return model.Package(
        at=node.at,
        ecosystem=node.get("ecosystem", ""),
        name=node.get("name"),
        version=node.get("version"),
        module=node.get("import"),
        is_optional=node.get("optional", False),
    )


def _dependency(node: _Node) -> model.Dependency:
    return model.Dependency(
        node.at, node.get("name"), node.get("version"), node.get("env"), node.get("optional", False)
    )


def _variable(node: _Node) -> model.Variable:
    return model.Variable(
        node.at, node.get("name"), node.get("required", False), node.get("secret", False)
    )


def _case(node: _Node) -> model.Case:
    return model.Case(
        at=node.at,
        id=node.get("id", ""),
        capability=node.get("capability") or None,
        run=node.strings("run"),
        expect=_expect(node.child("expect")),
        timeout=node.get("timeout_s", DEFAULT_TIMEOUT),
        uses_network=node.get("network", False),
        env=node.get("env", {}),
        skip_unless_env=node.strings("skip_unless_env"),
        tags=node.strings("tags"),
    )


def _expect(node: _Node) -> model.Expect:
    is_confined = node.get("no_writes_outside") is not None
    return model.Expect(
        at=node.at,
        exit_code=int(node.get("exit_code", 0)),
        stdout_contains=node.get("stdout_contains", ""),
        stderr_contains=node.get("stderr_contains", ""),
        json_mode=node.get("stdout_json_mode", "strict"),
        validate_outputs=node.get("validate_outputs", False),
        json_schema=node.get("stdout_json_schema"),
        json_checks=tuple(map(_json_check, node.children("stdout_json", having="path"))),
        files=tuple(map(_file_check, node.children("files", having="path"))),
        no_writes_outside=node.strings("no_writes_outside") if is_confined else None,
    )


def _json_check(node: _Node) -> model.JsonCheck:
    equals = (node.members["equals"],) if "equals" in node.members else None
    return model.JsonCheck(
        node.at,
        node.get("path"),
        node.get("exists", True),
        equals,
        node.get("min"),
        node.get("max"),
    )


def _file_check(node: _Node) -> model.FileCheck:
    return model.FileCheck(
        node.at, node.get("path"), node.get("exists", True), int(node.get("min_bytes", 0))
    )


def _integrity(node: _Node) -> model.Integrity:
    signatures = tuple(
        model.Signature(each.at, each.get("type"), each.get("role", "author"), each.members)
        for each in node.children("signatures", having="type")
    )
    return model.Integrity(node.get("files", {}), node.strings("exclude"), signatures)
