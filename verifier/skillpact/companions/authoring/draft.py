"""Drafts a contract from a skill's code and from what it states. Nothing of the skill is run."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from skillpact.analysis.markdown import blocks
from skillpact.analysis.packages import required_packages
from skillpact.analysis.project import Project
from skillpact.analysis.scripts import Code, CodeFile
from skillpact.analysis.sensitive import is_secret
from skillpact.audit.found_audit import entry_for
from skillpact.companions.authoring import skeleton
from skillpact.companions.authoring.widening import declare_found
from skillpact.skill.allowed_tools import effects_of_tools, split_tools
from skillpact.skill.contract_writer import NO_VERSION, add_requirement, contract_bytes, declare
from skillpact.skill.harness_fields import Needs, read_harness_fields
from skillpact.skill.loader import MANIFEST_NAME, Skill
from skillpact.skill.manifest import ENGINES, Manifest, ManifestTool
from skillpact.skill.scopes import EFFECTS, PATH_EFFECTS, Effect
from skillpact.skill.skill_md import SkillMd
from skillpact.support.wording import listing

UNKNOWN = "TODO(init)"  # a program or a host that only a run would show
_MAX_HEADINGS = 12
_GENERIC_HEADING = re.compile(
    r"overview|introduction|about|purpose|summary|description|when (not )?to use.*|usage|examples?"
    r"|quick (start|reference)|(additional |related )?(references?|resources|skills)|see also"
    r"|(table of )?contents|prerequisites|requirements|dependencies|installation|setup|licen[cs]e"
    r"|troubleshooting|faq|tips|best practices|keywords|changelog|next steps|notes?",
    re.IGNORECASE,
)
_SYSTEMS = {"linux": "linux", "darwin": "macos", "win32": "windows"}


class ContractDraft:
    """A contract that is being built from a skill's code."""

    def __init__(self, skill: Skill) -> None:
        self.code, self.project = Code(skill), Project(skill)
        self.data = skeleton.new_contract(skill, self.project)
        self._skill = skill
        self._md = skill.skill_md if isinstance(skill.skill_md, SkillMd) else None
        self._evidence: dict[Effect, dict[str, None]] = {effect: {} for effect in EFFECTS}
        self._scripts: dict[str, CodeFile] = {}  # those that some capability runs

    def from_code(self) -> dict[str, Any]:
        manifest = self._skill.manifest
        tools = manifest.tools if isinstance(manifest, Manifest) else ()
        for tool in tools:
            self._add_manifest_tool(tool)
        taken = {tool.path for tool in tools} | set(self._add_console_scripts())
        for script in self.code.scripts.values():
            if script.path not in taken and self._add_mcp_tools(script):
                taken.add(script.path)
        for script in self.code.programs():
            if script.path not in taken:
                self._add_program(script)
        return self.finish("code")

    def guess(
        self, capability: dict[str, Any], effect: Effect, entries: Sequence[str] | None, source: str
    ) -> None:
        declare(self.data, capability, effect, entries)
        self._evidence[effect][source] = None
        for name in entries or () if effect == "exec" else ():
            if re.fullmatch(r"[\w.+-]+", name):
                skeleton.require_program(self.data, name)

    def learn_from(self, capability: dict[str, Any], script: CodeFile) -> None:
        self.guess(capability, "exec", script.cli[:1], script.path)
        for effect, entry, source in self._uses(script):
            self.guess(capability, effect, [entry], source)

    def add_help_case(self, capability: dict[str, Any], script: CodeFile) -> None:
        """Only where there is a parser: any other script would take `--help` for work."""
        if script.traits.has_help:
            run = [*capability["entry"]["cli"], "--help"]
            case = {"id": f"{capability['id']}-help", "capability": capability["id"], "run": run}
            skeleton.add_case(self.data, case | {"expect": {"exit_code": 0}})

    def finish(self, source: str) -> dict[str, Any]:
        data = self.data
        self._add_guides()
        for found in declare_found(data, self._skill):
            self._evidence[found.effect or "exec"][f"{found.path}:{found.place.line}"] = None
        self._add_needs()
        uncertain = ["/capabilities"]
        for effect, evidence in self._evidence.items():
            if evidence:
                seen = skeleton.unmarked(listing(evidence, limit=3))
                data["permissions"][effect]["why"] = f"TODO(init): guessed from {seen}"
                uncertain.append(f"/permissions/{effect}")
        if len(uncertain) == 1 or any("opaque" in s.traits.uses for s in self._scripts.values()):
            uncertain.append("/permissions")
        uncertain += ["/requirements"] * ("requirements" in data)
        uncertain += ["/skill/version"] * (data["skill"]["version"] == NO_VERSION)
        data["tests"] = data.pop("tests", {"cases": []})
        return data | {
            "x": {"init": {"source": source, "digest": _digest(data), "uncertain": uncertain}}
        }

    def _uses(self, script: CodeFile) -> Iterator[tuple[Effect, str, str]]:
        for each in self.code.with_helpers(script):
            self._scripts[each.path] = each
            for found in each.traits.found:
                if effect := found.effect:
                    yield effect, entry_for(found) or UNKNOWN, f"{each.path}:{found.place.line}"

    def _add_program(self, script: CodeFile) -> None:
        named = [name for name in script.traits.subcommands if name]
        for subcommand in named or [""]:
            capability = skeleton.add_script(self.data, script, subcommand)
            self.learn_from(capability, script)
            self.add_help_case(capability, script)

    def _add_console_scripts(self) -> Iterator[str]:
        for name, file in self.project.console_scripts.items():
            path = self.code.locate(file) or self.code.locate(f"{file[:-3]}/__init__.py")
            if not path or not re.fullmatch(r"[\w.+-]+", name):
                continue
            script = self.code.scripts[path]
            is_installed = script.traits.is_program is False  # only its launcher can start it
            cli = [name] if is_installed else [*script.cli]
            summary = script.traits.summary or f"Runs {name}."
            capability = skeleton.add_capability(self.data, ("cli", name), summary, {"cli": cli})
            self.guess(capability, "exec", cli[:1], path)
            self.learn_from(capability, script)
            self.add_help_case(capability, script)
            yield path

    def _add_mcp_tools(self, script: CodeFile) -> bool:
        tools = {n: text for n, text in script.traits.mcp_tools.items() if n}
        if not self.code.is_for_use(script):
            return False
        for name, summary in tools.items():
            entry = {"mcp_tool": skeleton.unmarked(name)}
            summary_ = summary or f"The MCP tool {name}."
            self.learn_from(
                skeleton.add_capability(self.data, ("mcp", name), summary_, entry), script
            )
        return bool(tools)

    def _add_manifest_tool(self, tool: ManifestTool) -> None:
        """The manifest says which effects there are, and the code which hosts and programs."""
        entry = {"cli": [*tool.cli], "mcp_tool": tool.name}
        capability = skeleton.add_capability(self.data, ("mcp", tool.name), tool.description, entry)
        self.guess(capability, "exec", [ENGINES[tool.engine].program], MANIFEST_NAME)
        script = self.code.scripts.get(tool.path)
        uses = list(self._uses(script)) if script else []
        if script and tool.engine == "python-uv":  # its packages come from `prepare`
            self._scripts = {p: s for p, s in self._scripts.items() if p != script.path}
        for effect in tool.effects:
            seen = [entry for kind, entry, _ in uses if kind == effect] or [UNKNOWN]
            entries = ["$WORKDIR/**"] if effect in PATH_EFFECTS else seen
            self.guess(capability, effect, entries, MANIFEST_NAME)
        capability |= tool.declared_shape

    def _add_guides(self) -> None:
        """For what the agent itself does on the skill's instructions."""
        md, data = self._md, self.data
        stated = list(effects_of_tools(split_tools(md.get("allowed-tools")))) if md else []
        commands = read_harness_fields(md).allowed_commands if md else None
        if is_prose := not data["capabilities"]:
            data["kind"] = "instructions"
        elif not stated and not commands:
            return
        guides = [
            skeleton.add_capability(data, ("guide", heading), heading, {"doc": "SKILL.md"})
            for heading in (_headings(md) if md and is_prose else ())
        ] or [skeleton.add_guide(data)]
        for guide in guides:
            for effect, entries in stated:
                self.guess(guide, effect, entries, "allowed-tools")
            for words in commands or ():
                self.guess(guide, "exec", [skeleton.unmarked(words[0])], "allowed-commands")

    def _add_needs(self) -> None:
        data, scripts = self.data, list(self._scripts.values())
        needs = read_harness_fields(self._md).needs if self._md else Needs()
        for name in needs.programs:
            skeleton.require_program(data, name)
        if needs.one_of_programs:
            first, *others = needs.one_of_programs
            skeleton.require_program(data, first, alternatives=others)
        if systems := [_SYSTEMS[name] for name in needs.systems if name in _SYSTEMS]:
            data["compat"] = {"os": systems}
        for package in required_packages(self.code, scripts, self.project.packages * bool(scripts)):
            add_requirement(data, "packages", package)
        used = sorted(
            {name for script in scripts for name in script.traits.uses.get("variable", ())}
        )
        for name in (*needs.variables, *used):
            traits = {"required": name in needs.variables, "secret": is_secret(name)}
            add_requirement(data, "env", {"name": name} | {k: v for k, v in traits.items() if v})


def is_untouched_draft(data: Mapping[str, Any]) -> bool:
    """Such a draft holds nothing of the author's."""
    extensions = data.get("x", {})
    marks = extensions.get("init") if extensions.keys() == {"init"} else None
    return isinstance(marks, dict) and marks.get("digest") == _digest(data)


def _digest(data: Mapping[str, Any]) -> str:
    content = contract_bytes({key: value for key, value in data.items() if key != "x"})
    return hashlib.sha256(content).hexdigest()[:16]


def _headings(md: SkillMd) -> Iterable[str]:
    found = blocks(md.source.text[md.body_start :])
    titles = (re.sub(r"^[\W\d_]+|`", "", each.text).strip() for each in found if each.label == "H2")
    specific = (title for title in titles if title and not _GENERIC_HEADING.fullmatch(title))
    return list(dict.fromkeys(specific))[:_MAX_HEADINGS]
