"""Codex's configuration and rules.

Inside its sandbox Codex asks about nothing, so the sandbox opens only what is allowed in full. A
rule that allows would run its program outside the sandbox, so the rules only ask and forbid.
"""

import json
from collections.abc import Container
from typing import Any, Literal, NamedTuple

import tomli_w

from skillpact.companions.interop.targets import translation
from skillpact.companions.interop.targets.translation import Spelt, Translation, Translator
from skillpact.policy import spelling
from skillpact.policy.grants import Grant, Grants, RestrictingGrants, has_looser_rule
from skillpact.policy.losses import Losses
from skillpact.policy.matching import covers, split_entry
from skillpact.policy.spelling import Anchor
from skillpact.skill.contract import Argv
from skillpact.skill.globs import glob
from skillpact.skill.scopes import Effect

_PROFILE = "skillpact"
_PROJECT = ":workspace_roots"
_REFUSE_TO_LEAVE = {"sandbox_approval": False, "rules": True, "mcp_elicitations": True}


class _Rule(NamedTuple):
    kind: Literal["no shell", "command", "path", "project path"]
    words: Argv = ()  # a command's first words, or a path alone


_NO_SHELL = _Rule("no shell")  # Codex reads and runs through its shell tool


def translate(grants: Grants) -> Translation:
    effects: tuple[Effect, ...] = ("exec", "read")
    whole = {e: [] if has_looser_rule(grants.policy, e, "ask") else [_NO_SHELL] for e in effects}
    translator = Translator[_Rule](grants, whole)
    translator.add_entries([each for each in grants.entries if each.decision != "allow"], _spell)
    translator.add_commands(lambda command: [_Rule("command", command)])
    restricted = [*translator.at("deny"), *translator.at("ask")]
    is_denied = any(g.is_declared for e in ("write", "network") for g in grants.of(e, "deny"))
    config: dict[str, Any] = {
        "approval_policy": {"granular": _REFUSE_TO_LEAVE} if is_denied else "on-request",
        **_sandbox(grants, restricted, translator.losses),
    }
    if grants.policy.sandbox.network == "off":
        config["web_search"] = "disabled"
    if _NO_SHELL in restricted:
        config["features"] = {"shell_tool": False}
        translator.losses.add("The shell is switched off: the policy allows no read or no program.")
    if servers := _servers(grants, translator.losses):
        config["mcp_servers"] = servers
    rules = "".join(
        f'prefix_rule(pattern={json.dumps(words, ensure_ascii=False)}, decision="{word}")\n'
        for word, each in (("forbidden", translator.at("deny")), ("prompt", translator.at("ask")))
        for kind, words in each
        if kind == "command"
    )
    files = {".codex/config.toml": tomli_w.dumps(config)}
    return translator.finish(
        files | ({".codex/rules/skillpact.rules": rules} if rules else {}),
        config,
        "To keep a denied write or host, nothing may leave the sandbox, even asked." * is_denied,
        "Any program or read that no rule names goes unasked, inside the sandbox.",
        "A project's configuration and rules load only once the project is trusted.",
        translation.FIRST_WORD_ONLY,
    )


def _spell(grant: Grant) -> Spelt[_Rule]:
    if grant.effect == "exec":
        is_plain = spelling.is_plain_program(grant.entry)
        return Spelt([_Rule("command", (grant.entry,))] if is_plain else [])
    anchor, rest, is_exact = spelling.wider_path(grant.entry)
    path = rest.removesuffix("/**")
    is_glob = not glob(path).is_literal
    # Codex does not start with a glob that it would have to look for from the root.
    is_from_the_root = anchor is Anchor.ROOT and not glob(path.partition("/")[0]).is_literal
    if anchor is Anchor.UNKNOWN or is_from_the_root or not spelling.has_a_name(grant.entry):
        return Spelt()
    start = {Anchor.HOME: "~/", Anchor.ROOT: "/"}.get(anchor, "")
    paths = [path, f"{path}/**"] if is_glob else [path]  # a glob finds files only
    rules = [_Rule("path" if start else "project path", (start + each,)) for each in paths]
    return Spelt(rules, is_exact and grant.decision == "deny")


def _sandbox(grants: Grants, restricted: list[_Rule], losses: Losses) -> dict[str, Any]:
    filesystem, network, _ = grants.policy.sandbox
    hidden: dict[str, Any] = {words[0]: "deny" for kind, words in restricted if kind == "path"}
    in_project = {words[0]: "deny" for kind, words in restricted if kind == "project path"}
    if any(path.startswith("**/") for path in in_project):
        losses.add("A read of a name in any folder is kept from the project's files alone.")
    read_only = {g: path for g in grants.of("write", "ask", "deny") if (path := _fixed_path(g))}
    writes = _allows_all_of(grants, "write", "$WORKDIR/**", read_only)
    writes_temporary = _allows_all_of(grants, "write", "$TMPDIR/**")
    # A profile's workspace holds the temporary folders.
    writes &= writes_temporary or not (hidden or in_project or read_only)
    if writes:
        hiding = [glob(f"{path}/**") for path in in_project]
        shown = (p for p in read_only.values() if not any(each.matches(p) for each in hiding))
        in_project |= dict.fromkeys(shown, "read")
    if in_project:
        hidden[_PROJECT] = in_project
    is_online = writes and network == "on" and _allows_all_of(grants, "network", "*")
    opened: dict[Effect, str] = {"write": "$WORKDIR/**" * writes, "network": "*" * is_online}
    for effect, entry in opened.items():
        for grant in grants.of(effect, "allow", "ask", "deny"):
            is_open = entry and grant.decision == "allow" and covers(effect, entry, grant.entry)
            if not is_open and not (writes and grant in read_only):
                losses.of_entry(grant, "has no setting of its own; the sandbox is closed to it")
    if filesystem == "any":
        losses.add('The file system "any" is not written: it would switch the sandbox off.')
    if network == "allowlist":
        losses.add("The policy's list of hosts is not written, so no host is open.")
    if hidden:
        losses.add("The permission profile takes the place of a sandbox_mode in the same file.")
        profile = {
            "extends": ":workspace" if writes else ":read-only",
            "filesystem": hidden,
            "network": {"enabled": is_online},
        }
        return {"default_permissions": _PROFILE, "permissions": {_PROFILE: profile}}
    if not writes:
        return {"sandbox_mode": "read-only"}
    return {
        "sandbox_mode": "workspace-write",
        "sandbox_workspace_write": {
            "network_access": is_online,
            "exclude_slash_tmp": not writes_temporary,
            "exclude_tmpdir_env_var": not writes_temporary,
        },
    }


def _fixed_path(grant: Grant) -> str | None:
    """The one file or folder of the project that an entry names. A glob cannot be read-only."""
    anchor, rest, is_exact = spelling.locate(grant.entry)
    path = rest.removesuffix("/**")
    return path if anchor is Anchor.PROJECT and is_exact and glob(path).is_literal else None


def _allows_all_of(grants: Grants, effect: Effect, entry: str, kept: Container[Grant] = ()) -> bool:
    """Whether a switch as wide as `entry` may be on. The restrictions in `kept` hold anyway."""
    rule, _, exceptions = split_entry(grants.policy.rules[effect], entry)
    restrictions = [
        *grants.of(effect, "ask", "deny"),
        *(Grant(effect, pattern, own.decision, is_declared=False) for own, pattern in exceptions),
    ]
    return (
        bool(grants.of(effect, "allow"))
        and rule.decision == "allow"
        and all(each in kept for each in RestrictingGrants(effect, restrictions).opposing(entry))
    )


def _servers(grants: Grants, losses: Losses) -> dict[str, dict[str, Any]]:
    servers: dict[str, dict[str, Any]] = {}
    for tool, decision in grants.tools.items():
        if not tool.server:
            losses.of_tool(tool.name, decision, translation.NO_SERVER)
            continue
        server = servers.setdefault(tool.server, {})
        if decision == "deny":
            server.setdefault("disabled_tools", []).append(tool.name)
        else:
            mode = "approve" if decision == "allow" else "prompt"
            server.setdefault("tools", {})[tool.name] = {"approval_mode": mode}
    for name in servers:
        losses.add(f"Codex starts only if some file gives mcp_servers.{name} a command or a url.")
    return servers
