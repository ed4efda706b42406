"""How each harness reads its settings, after its documentation."""

import json
import re
import tomllib
from itertools import product

from helpers.policies import real_path

DECISION_OF = {"ask_user": "ask", "prompt": "ask", "forbidden": "deny", "approve": "allow"}
TOOL_NAMES = {"read": "Read", "network": "WebFetch"}


def wildcards(pattern, star):
    return star.join(re.escape(piece).replace(r"\?", "[^/]") for piece in pattern.split("*"))


def path_matches(pattern, path, *, with_contents=False):
    steps = (
        "(/[^/]+)*" if step == "**" else "/" + wildcards(step, "[^/]*")
        for step in pattern.split("/")[1:]
    )
    return bool(re.fullmatch("".join(steps) + "(/.*)?" * with_contents, path))


def host_matches(pattern, host):
    leading = ".+" if pattern == "*" else r".+\." if pattern.startswith("*.") else ""
    return bool(
        re.fullmatch(leading + wildcards(pattern[2:] if leading else pattern, "[^.]+"), host)
    )


def specifiers(rules, tool):
    return [rule[len(tool) + 1 : -1] for rule in rules if rule.partition("(")[0] == tool]


def claude_code(files):
    permissions = json.loads(files[".claude/settings.json"])["permissions"]
    starts = {"./": "/w/", "~/": "/home/u/", "//": "/"}

    def hits(rules, effect, name):
        if effect == "tool":
            return not {"mcp__srv", f"mcp__srv__{re.sub(r'[^A-Za-z0-9_-]', '_', name)}"}.isdisjoint(
                rules
            )
        found = specifiers(rules, {**TOOL_NAMES, "write": "Edit", "exec": "Bash"}[effect])
        if "" in found and (effect in ("exec", "network") or rules is permissions["allow"]):
            return True  # a bare Read or Edit restricts only one of the tools that read or write
        found = list(filter(None, found))
        if effect == "exec":
            return any(re.fullmatch(wildcards(each, ".*"), f"{name} x") for each in found)
        if effect == "network":
            return any(host_matches(each.removeprefix("domain:"), name) for each in found)
        return any(
            path_matches(starts[each[:2]] + each[2:], real_path(name), with_contents=True)
            for each in found
        )

    def answer(effect, name):
        hit = (
            decision
            for decision in ("deny", "ask", "allow")
            if hits(permissions[decision], effect, name)
        )
        return next(hit, "unasked" if effect == "read" else "ask")

    return answer


def cursor(files):
    permissions = json.loads(files[".cursor/cli.json"])["permissions"]

    def hits(rules, effect, name):
        found = specifiers(
            rules, {**TOOL_NAMES, "write": "Write", "exec": "Shell", "tool": "Mcp"}[effect]
        )
        if effect in ("exec", "tool"):
            patterns = (wildcards(each.removeprefix("srv:"), ".*") for each in found)
            typed = (
                (name.partition(" ")[0], name.replace(" ", ":", 1)) if effect == "exec" else [name]
            )
            return any(re.fullmatch(*pair) for pair in product(patterns, typed))
        if effect == "network":
            return any(host_matches(each, name) for each in found)
        return any(
            path_matches(each if each[0] == "/" else f"/w/{each}", real_path(name))
            for each in found
        )

    return lambda effect, name: next(
        (d for d in ("deny", "allow") if hits(permissions[d], effect, name)), "ask"
    )


def gemini_call(effect, name):
    return {
        "read": ("read_file", {"file_path": real_path(name)}),
        "write": ("write_file", {"file_path": real_path(name), "content": "x"}),
        "network": ("web_fetch", {"prompt": f"Sum up https://{name.upper()}/page"}),
        "exec": ("run_shell_command", {"command": f"{name} x"}),
        "tool": (f"mcp_srv_{name}", {}),
    }[effect]


def gemini_cli(files):
    [text] = files.values()
    rules = sorted(tomllib.loads(text).get("rule", ()), key=lambda rule: -rule["priority"])

    def hits(rule, effect, name):
        tool, arguments = gemini_call(effect, name)
        if "mcpName" in rule:
            return effect == "tool" and rule["toolName"] in ("*", name)
        pattern = rule.get("argsPattern", "")
        if "commandPrefix" in rule or "commandRegex" in rule:
            pattern = '"command":"' + rule.get(
                "commandRegex", re.escape(rule.get("commandPrefix", "")) + r'[\s"]'
            )
        given = "".join(f'\0"{key}":{json.dumps(value)}\0' for key, value in arguments.items())
        return tool in rule["toolName"] and re.search(pattern, given)

    def answer(effect, name):
        said = next((rule["decision"] for rule in rules if hits(rule, effect, name)), None)
        return DECISION_OF.get(said, said) or ("unasked" if effect == "read" else "ask")

    return answer


def codex(files):
    config = tomllib.loads(files[".codex/config.toml"])
    rules = re.findall(
        r'pattern=(.*), decision="(\w+)"', files.get(".codex/rules/skillpact.rules", "")
    )
    profile = config.get("permissions", {}).get("skillpact", {})
    paths = dict(profile.get("filesystem", {}))
    in_project = {f"/w/{path}": mode for path, mode in paths.pop(":workspace_roots", {}).items()}
    paths = in_project | {real_path(path): mode for path, mode in paths.items()}
    hidden = [path for path, mode in paths.items() if mode == "deny"]
    workspace = config.get("sandbox_workspace_write", {})
    writable = ["/w"] * bool(workspace or profile.get("extends") == ":workspace")
    writable += ["/tmp"] * bool(writable and not workspace.get("exclude_slash_tmp"))
    outside = "ask" if config["approval_policy"] == "on-request" else "deny"

    def is_below(folders, name):
        return any(
            path_matches(each, real_path(name), with_contents="*" not in each) for each in folders
        )

    def answer(effect, name):
        if effect == "tool":
            server = config["mcp_servers"]["srv"]
            return (
                "deny"
                if name in server.get("disabled_tools", ())
                else DECISION_OF[server["tools"][name]["approval_mode"]]
            )
        if effect == "write":
            return "unasked" if is_below(writable, name) and not is_below(paths, name) else outside
        if effect == "network":
            return (
                "unasked"
                if workspace.get("network_access") or profile.get("network", {}).get("enabled")
                else outside
            )
        if config.get("features") == {"shell_tool": False}:
            return "deny"
        if effect == "read":
            return "deny" if is_below(hidden, name) else "unasked"
        starts = [name.split()[:length] for length in (1, 2)]
        met = (DECISION_OF[decision] for words, decision in rules if json.loads(words) in starts)
        return next(met, "unasked")

    return answer


def hushspec(text):
    """Not a model: this is the SDK."""
    import hushspec as sdk

    document = sdk.parse_or_raise(text)
    assert sdk.validate(document).is_valid, text
    kinds = {
        "read": "file_read",
        "write": "file_write",
        "network": "egress",
        "exec": "shell_command",
        "tool": "tool_call",
    }

    def answer(effect, name):
        target = (
            real_path(name)
            if effect in ("read", "write")
            else f"{name} x"
            if effect == "exec"
            else name
        )
        said = sdk.evaluate(
            document, sdk.EvaluationAction(type=kinds[effect], target=target)
        ).decision.value
        return "unasked" if (effect, said) == ("exec", "allow") else said.replace("warn", "ask")

    return answer
