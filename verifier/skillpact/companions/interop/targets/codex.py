"""Codex's configuration and rules.

Inside its sandbox Codex asks about nothing, so the sandbox opens only what is allowed in full. A
rule that allows would run its program outside the sandbox, so the rules only ask and forbid.
"""

import json
import re
from typing import Any

import tomli_w

from skillpact.companions.interop.targets import translation
from skillpact.companions.interop.targets.translation import Spelt, Translation, Translator
from skillpact.policy import spelling
from skillpact.policy.grants import Grant, Grants
from skillpact.policy.losses import Losses
from skillpact.policy.matching import covers
from skillpact.policy.spelling import Anchor
from skillpact.skill.scopes import Effect

_PROFILE = "skillpact"
_NO_SHELL = ("shell", "")  # Codex reads and runs through its shell tool
_PROJECT = ":workspace_roots"
_REFUSE_TO_LEAVE = {"sandbox_approval": False, "rules": True, "mcp_elicitations": True}

_Rule = tuple[str, str]  # a kind, and a program or a path


def translate(grants: Grants) -> Translation:
    translator = Translator[_Rule](grants, {"exec": [_NO_SHELL], "read": [_NO_SHELL]})
    translator.add_entries([each for each in grants.entries if each.decision != "allow"], _spell)
    restricted = [rule for _, rule in translator.rules]
    is_denied = any(g.is_declared for e in ("write", "network") for g in grants.of(e, "deny"))
    config: dict[str, Any] = {
        "approval_policy": {"granular": _REFUSE_TO_LEAVE} if is_denied else "on-request",
        **_sandbox(grants, restricted, translator.losses),
    }
    if grants.policy.sandbox.network == "off":
        config["web_search"] = "disabled"
    if _NO_SHELL in restricted:
        config["features"] = {"shell_tool": False}
        translator.losses.add("The shell is switched off: nothing less keeps such an ask or deny.")
    if servers := _servers(grants, translator.losses):
        config["mcp_servers"] = servers
    rules = "".join(
        f"prefix_rule(pattern={json.dumps([program])}, decision={json.dumps(word)})\n"
        for word, each in (("forbidden", translator.at("deny")), ("prompt", translator.at("ask")))
        for kind, program in each
        if kind == "program"
    )
    files = {".codex/config.toml": tomli_w.dumps(config)}
    return translator.finish(
        files | ({".codex/rules/skillpact.rules": rules} if rules else {}),
        config,
        "To keep a denied write or host, nothing may leave the sandbox, even asked." * is_denied,
        "Any program that no rule names runs unasked, inside the sandbox.",
        "A project's configuration and rules load only once the project is trusted.",
        translation.FIRST_WORD_ONLY,
    )


def _spell(grant: Grant) -> Spelt[_Rule]:
    if grant.effect == "exec":
        is_plain = spelling.is_plain_program(grant.entry)
        return Spelt([("program", grant.entry)] if is_plain else [])
    anchor, rest, _ = spelling.locate(grant.entry)
    folder = re.sub(r"(^|/)[^/]*[*?].*", "", rest)  # the sandbox hides whole files and folders
    is_exact = rest in (folder, f"{folder}/**") and grant.decision == "deny"
    is_wanted = folder and (grant.is_declared or rest in (folder, f"{folder}/**"))
    places = {
        Anchor.PROJECT: (_PROJECT, folder),
        Anchor.HOME: ("path", f"~/{folder}"),
        Anchor.ROOT: ("path", f"/{folder}"),
    }
    return Spelt([places[anchor]], is_exact) if is_wanted and anchor in places else Spelt()


def _sandbox(grants: Grants, restricted: list[_Rule], losses: Losses) -> dict[str, Any]:
    filesystem, network, _ = grants.policy.sandbox
    writes = grants.allows_all_of("write", "$WORKDIR/**")
    writes_temporary = grants.allows_all_of("write", "$TMPDIR/**")
    hidden: dict[str, Any] = {path: "deny" for kind, path in restricted if kind == "path"}
    if in_project := {path: "deny" for kind, path in restricted if kind == _PROJECT}:
        hidden[_PROJECT] = in_project
    writes &= writes_temporary or not hidden  # a profile's workspace holds the temporary folders
    is_online = writes and network == "on" and grants.allows_all_of("network", "*")
    opened: dict[Effect, str] = {"write": "$WORKDIR/**" * writes, "network": "*" * is_online}
    for effect, entry in opened.items():
        for grant in grants.of(effect, "allow", "ask", "deny"):
            if not (entry and grant.decision == "allow" and covers(effect, entry, grant.entry)):
                losses.of_entry(grant, "has no setting of its own; the sandbox is closed to it")
    if filesystem == "any":
        losses.add('The file system "any" is not written: it would switch the sandbox off.')
    if network == "allowlist":
        losses.add("The policy's list of hosts is not written, so no host is open.")
    if hidden:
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
