"""The files, programs and variables that one skill's commands get."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from skillpact.analysis.shell.inline import command_words
from skillpact.environment import dependencies
from skillpact.environment.packages.model import NODE_MODULES, InstalledPackages
from skillpact.environment.paths import DECOYS, PathScope
from skillpact.environment.session import Session
from skillpact.environment.workspace import Workspace
from skillpact.sandbox.command import Command, Outcome
from skillpact.sandbox.toolchain import build_toolchain
from skillpact.sandbox.view import HOME, SKILLS, TMPDIR, WORKDIR, Mount, View, resolve
from skillpact.skill.contract import Argv, Contract
from skillpact.skill.contract_writer import valid_name
from skillpact.skill.files import Kind
from skillpact.skill.globs import glob
from skillpact.skill.loader import Skill
from skillpact.skill.strict_json import Pointer
from skillpact.support import host
from skillpact.support.shebang import interpreter_of

if TYPE_CHECKING:
    from skillpact.environment.packages.wanted import Wanted

_FROM_THE_HOST = ("LANG", "LC_ALL", "TZ", "TERM")
_SAME_EVERYWHERE = {
    "WORKDIR": WORKDIR,
    "HOME": HOME,
    "TMPDIR": TMPDIR,
    "LANG": "C.UTF-8",
    # Without these, runtimes write and call home in ways that no author chose.
    "PYTHONDONTWRITEBYTECODE": "1",
    "npm_config_update_notifier": "false",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_CONFIG_SYSTEM": "/etc/gitconfig",
}
_COMMON_RUNTIMES = ("python3", "python", "node", "npm", "npx", "uv")
_RUNTIME_OF = {"pypi": "python3", "npm": "node"}
_MAX_PROGRAMS = 500


class SkillEnvironment:
    """Where one skill's commands run. `skill` must be a snapshot, as they see its folder."""

    def __init__(
        self,
        session: Session,
        skill: Skill,
        contract: Contract,
        *,
        commands: Sequence[Argv] = (),
    ) -> None:
        """`commands` will be run beside the contract's own."""
        self.session, self.skill, self.contract = session, skill, contract
        self._name = valid_name(skill.name) or "skill"  # a draft's name may be any text
        self.skill_dir = f"{SKILLS}/{self._name}"
        self.dependencies = {
            each.name: dependencies.locate(each, skill, session.options)
            for each in contract.requirements.skills
        }
        declares_own_writes = PathScope.of(contract.reach("write")).reaches_into("$SKILL_DIR")
        self.is_skill_writable = declares_own_writes or not session.options.is_confined
        programs = list(dict.fromkeys(self._needed_programs(commands)))[:_MAX_PROGRAMS]
        wanted = self._wanted_packages(commands, programs) if session.options.install else None
        programs += wanted.runtimes if wanted else ()
        toolchain = build_toolchain(
            session.system, programs, session.private, session.options.extra_folders
        )
        self.decoy_folder = session.new_path("decoys")
        self.decoy_folder.mkdir()
        self.view = toolchain.view.adding(
            Mount(str(skill.files.root), self.skill_dir),
            Mount(str(self.decoy_folder), DECOYS),
            *self._dependency_mounts(),
            *(self._shared_node_modules() if "node" in programs else ()),
        )
        self.variables = {
            **_SAME_EVERYWHERE,
            **{name: os.environ[name] for name in _FROM_THE_HOST if name in os.environ},
            **toolchain.environment,
            "SKILL_DIR": self.skill_dir,
            **{
                each.variable: f"{SKILLS}/{each.name}"
                for each in contract.requirements.skills
                if each.variable and self.dependencies[each.name]
            },
        }
        self.packages = self._install(wanted) if wanted else InstalledPackages()

    def new_workspace(self, *, is_for_cases: bool) -> Workspace:
        work = self.session.new_path("work")
        for folder in (HOME, TMPDIR):
            (work / os.path.relpath(folder, WORKDIR)).mkdir(parents=True)
        folders = {WORKDIR: work}
        if self.is_skill_writable and (is_for_cases or not self.session.options.is_confined):
            folders[self.skill_dir] = self.copy_of_skill()
        workspace = Workspace(folders)
        workspace.rescan()
        return workspace

    def copy_of_skill(self) -> Path:
        return self.session.snapshot(self.skill, self._name).files.root

    def substitute(self, text: str) -> str:
        return text.replace("$SKILL_DIR", self.skill_dir).replace("$WORKDIR", WORKDIR)

    def command(
        self, argv: Argv, workspace: Workspace, timeout: float, env: Mapping[str, str] | None = None
    ) -> Command:
        view = self.view.adding(*workspace.mounts)
        return Command(
            tuple(map(self.substitute, argv)), {**self.variables, **(env or {})}, view, timeout
        )

    def launch(self, command: Command) -> Outcome:
        assert self.session.launcher, "nothing runs without a sandbox"
        return self.session.launcher.run(command)

    def has_program(self, name: str) -> bool:
        """Whether a command would find it."""
        name = self.substitute(name)
        folders = [WORKDIR] if "/" in name else self.variables["PATH"].split(":")
        for folder in folders if "\0" not in name else ():
            path = resolve(os.path.join(folder, name), self.view.read_link).path
            file = self.view.host_path(path)
            if file and os.path.isfile(file) and os.access(file, os.X_OK):
                return True
        return False

    def _wanted_packages(self, others: Sequence[Argv], programs: list[str]) -> "Wanted":
        from skillpact.environment.packages.wanted import Wanted

        contract = self.contract
        commands: list[tuple[Argv, Pointer]] = [(argv, ()) for argv in others]
        commands += [(argv, ("tests", "setup", n)) for n, argv in enumerate(contract.setup)]
        commands += [(case.run, (*case.at, "run")) for case in contract.cases]
        return Wanted(self.skill, contract, dict(reversed(commands)), programs)

    def _install(self, wanted: "Wanted") -> InstalledPackages:
        if not wanted.runtimes:
            return InstalledPackages(wanted.doubts)
        from skillpact.environment.packages.provision import Provision

        provision = Provision(self.session, wanted, self.skill_dir, self.view, self.variables)
        installed = provision.install(self.contract.place())
        mounts = self.view.adding(*installed.mounts).mounts.values()
        self.view = View(mounts, [*self.view.links.values(), *installed.links])
        search_path = ":".join([*installed.program_folders, self.variables["PATH"]])
        self.variables |= {**installed.variables, "PATH": search_path}
        return installed

    def _needed_programs(self, others: Iterable[Argv]) -> Iterator[str]:
        contract, requirements = self.contract, self.contract.requirements
        commands = [*others, *contract.setup, *(case.run for case in contract.cases)]
        for program in requirements.programs:
            yield from (program.name, *program.alternatives)
            commands += [program.check, *program.features_check.values()]
        yield from (
            _RUNTIME_OF[p.ecosystem] for p in requirements.packages if p.ecosystem in _RUNTIME_OF
        )
        may_run = contract.reach("exec")
        yield from (entry for entry in may_run.entries if glob(entry).is_literal)
        yield from filter(may_run.allows, _COMMON_RUNTIMES)
        for capability in contract.capabilities:
            yield from capability.effect_scopes.get("exec", ())
        for argv in dict.fromkeys(commands):
            yield from self._programs_in(argv)

    def _programs_in(self, argv: Argv) -> Iterator[str]:
        words = [argv[0]]
        if os.path.basename(argv[0]) == "env":
            words += [word for word in argv[1:] if "=" not in word][:1]
        words += command_words(argv)
        for word in words:
            script = word.removeprefix("$SKILL_DIR/")
            if self.skill.files.entries.get(script) is not Kind.FILE or script == word:
                yield word
            elif interpreter := interpreter_of(self.skill.files.locate(script)):
                yield interpreter

    def _dependency_mounts(self) -> Iterator[Mount]:
        for name, found in self.dependencies.items():
            if found and name != self.skill.name:
                copy = self.session.snapshot(found, name)
                yield Mount(str(copy.files.root), f"{SKILLS}/{name}")

    def _shared_node_modules(self) -> Iterator[Mount]:
        """Node finds packages in the folders above a script, as far up as the checkout goes."""
        top = host.repository_root(self.skill.folder)
        above: list[Path] = [f for f in self.skill.folder.parents if top and f.is_relative_to(top)]
        for modules in (folder / "node_modules" for folder in above):
            if modules.is_dir() and not modules.is_symlink():
                yield Mount(str(modules), NODE_MODULES)
                return
