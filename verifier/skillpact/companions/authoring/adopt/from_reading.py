"""A short and valid contract from what a skill's files show. Nothing of the skill is run."""

from collections.abc import Iterable, Iterator
from typing import Any

from skillpact.analysis.found import Analysis, Found
from skillpact.analysis.imports import package_key
from skillpact.analysis.packages import required_packages, requirement
from skillpact.analysis.project import Project
from skillpact.analysis.reading import analysis_of
from skillpact.analysis.scripts import CodeFile
from skillpact.audit.found_audit import entry_for
from skillpact.companions.authoring import skeleton
from skillpact.companions.authoring.adopt.services import services_at
from skillpact.companions.authoring.widening import capabilities_behind, declare_found, visible_code
from skillpact.skill.allowed_tools import effects_of_tools
from skillpact.skill.contract_writer import add_requirement, declare
from skillpact.skill.loader import Skill
from skillpact.skill.scopes import PATH_EFFECTS, Effect, has_traversal
from skillpact.testing.usage import is_wide

_MAX_NAMED_PACKAGES = 12  # a longer list is that of a project which the skill sets up
_ECOSYSTEMS = ("pypi", "npm", "cargo", "go", "gem")  # that a contract can name
_ORDER = ("contract_version", "kind", "skill", "permissions", "capabilities", "requirements")


class SkillReading:
    """What one skill's files show, and the contract that follows from it."""

    def __init__(self, skill: Skill) -> None:
        self.skill, self.code, self._project = skill, visible_code(skill), Project(skill)
        self.analysis: Analysis = analysis_of(self.code)

    def contract(self) -> dict[str, Any]:
        """With a capability for each program. It has no case yet, and requires nothing."""
        data = skeleton.new_contract(self.skill, self._project)
        for script in self.code.programs():
            declare(data, skeleton.add_script(data, script), "exec", script.cli[:1])
        # Of a sample, only that is declared which would otherwise fail the skill.
        used = {each.path for each in self._scripts_in_use()}
        used |= {path for path, each in self.code.scripts.items() if self.code.is_for_use(each)}
        samples = {path for path in self.code.scripts.keys() - used if not path.startswith("../")}
        for found in (each for each in self.analysis.found if each.path not in samples):
            for effect, entries in _permissions_for(found):
                for capability in capabilities_behind(found, self.code, data):
                    declare(data, capability, effect, entries)
        declare_found(data, self.skill)
        if not data["capabilities"]:
            skeleton.add_guide(data)
        if not any("cli" in each["entry"] for each in data["capabilities"]):
            data["kind"] = "instructions"
        return data

    def finish(self, data: dict[str, Any]) -> dict[str, Any]:
        """Adds the requirements that no case has shown."""
        if data.get("tests", {}).get("cases"):
            _drop_needless_guide(data)
        else:  # with cases, `--install` would fetch each of these on every run
            data.pop("tests", None)
            for package in self._packages():
                add_requirement(data, "packages", package)
        secrets = (e.target for e in self.analysis.found if e.kind == "variable" and e.is_secret)
        for name in sorted(filter(None, secrets)):
            add_requirement(data, "env", {"name": name, "secret": True})
        return {key: data[key] for key in _ORDER if key in data} | data

    def _scripts_in_use(self) -> list[CodeFile]:
        return [each for one in self.code.programs() for each in self.code.with_helpers(one)]

    def _packages(self) -> Iterable[dict[str, Any]]:
        scripts = self._scripts_in_use()
        imported = required_packages(self.code, scripts, self._project.packages * bool(scripts))
        found = (each.package for each in self.analysis.found if each.package)
        named = [each for each in found if each.ecosystem in _ECOSYSTEMS]
        named *= len({each.name for each in named}) <= _MAX_NAMED_PACKAGES
        packages: dict[tuple[str, str], dict[str, Any]] = {}
        for each in (*imported, *(requirement(package, is_optional=True) for package in named)):
            packages.setdefault(package_key(each["ecosystem"], each["name"]), each)
        return packages.values()


def _permissions_for(found: Found) -> Iterator[tuple[Effect, list[str]]]:
    """Only what has a name: a permission without a limit would hide each later widening."""
    if found.kind == "grant":
        grants = effects_of_tools([found.target or ""])
        yield from ((effect, entries) for effect, entries in grants if entries)
    elif found.effect and found.target and (entry := entry_for(found)):
        is_doubtful = found.effect in PATH_EFFECTS and (
            not found.is_certain or has_traversal(entry)
        )
        if not is_doubtful and not is_wide(found.effect, entry):
            yield found.effect, [entry]
        if found.effect == "network":
            yield from ((effect, [name]) for effect, name in services_at(entry).items())


def _drop_needless_guide(data: dict[str, Any]) -> None:
    """No case can test it. What the instructions run stays in the skill's permissions."""
    scripts = [each for each in data["capabilities"] if "cli" in each["entry"]]
    effects = {effect for each in scripts for effect in each["effects"]}
    data["capabilities"] = [
        each
        for each in data["capabilities"]
        if each in scripts or not scripts or not effects.issuperset(each["effects"])
    ]
