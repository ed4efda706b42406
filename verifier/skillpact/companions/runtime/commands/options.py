"""The flags that the commands which run tools share."""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator

from skillpact.arguments.common import add_repeatable, add_root
from skillpact.arguments.running import add_environment_options, add_install_option, sandbox_options
from skillpact.companions.runtime.bindings import working_folder
from skillpact.companions.runtime.registry import Registry
from skillpact.companions.runtime.settings import Question, Settings
from skillpact.companions.runtime.tools import CAPABILITY_OF
from skillpact.environment.options import EnvironmentOptions
from skillpact.policy.document import load_policy
from skillpact.report.console import Console
from skillpact.report.safe_text import one_line

_PATHS = ("root", "cwd", "add_dir", "policy", "audit_log", "skills_path")
_NAMES = ("manifest", "allow", "approve", "pass_env")
_SWITCHES = ("allow_local", "no_sandbox", "install")


def add_calling(parser: ArgumentParser) -> None:
    parser.allow_abbrev = False  # the gate's `--audit off` must not name a log
    add_root(parser)
    add = parser.add_argument
    add("--cwd", metavar="DIR", help="the working folder (default: the current one)")
    add(
        "--allow",
        action="append",
        default=[],
        choices=list(CAPABILITY_OF.values()),
        help="approve this capability for every tool; repeatable",
    )
    add_repeatable(parser, "--approve", "TOOL", "approve all that it asks")
    add_repeatable(parser, "--add-dir", "DIR", "let arguments name the files in it too")
    add("--policy", metavar="FILE", help="what is allowed, asked about and denied")
    add("--allow-local", action="store_true", help="let tools that declare @local reach it")
    add("--audit-log", metavar="FILE", help="default: in ~/.local/state/skillpact-verifier")
    add("--no-sandbox", "--no-net-sandbox", action="store_true", help="run tools unconfined")
    add_install_option(parser)
    add_environment_options(parser)


def registry_of(arguments: Namespace) -> Registry:
    registry = Registry.load(arguments.root or ".", arguments.manifest).require_sound()
    sys.stderr.writelines(
        f"skillpact: left out: {one_line(p.located)}\n" for p in registry.warnings
    )
    return registry


def settings_within(options: EnvironmentOptions) -> Settings:
    return Settings(
        pass_env=options.pass_env,
        skills_path=options.skills_path,
        extra_folders=options.extra_folders,
        install=options.install,
    )


def settings_of(arguments: Namespace) -> Settings:
    return settings_within(sandbox_options(arguments))._replace(
        cwd=arguments.cwd,
        added_folders=tuple(map(working_folder, arguments.add_dir)),
        allow=arguments.allow,
        approved=arguments.approve,
        policy=load_policy(arguments.policy) if arguments.policy else None,
        audit_log=arguments.audit_log,
        allow_local=arguments.allow_local,
        is_confined=not arguments.no_sandbox,
    )


def asking_at(console: Console, settings: Settings) -> Settings:
    """The settings, with the terminal to ask at."""

    def ask(question: Question) -> bool:
        return console.confirm(
            f"{' '.join(question.reasons)} Run {question.tool.name}?", at_tty=True
        )

    return settings._replace(ask=ask)


def flags_of(arguments: Namespace) -> Iterator[str]:
    """The flags of `add_calling` again, so that they mean the same in any folder."""
    for name in (*_PATHS, *_NAMES, *_SWITCHES):
        flag, value = f"--{name.replace('_', '-')}", getattr(arguments, name)
        for each in filter(None, value if isinstance(value, list) else [value]):
            yield flag
            if name not in _SWITCHES:
                yield os.path.abspath(each) if name in _PATHS else each


def tell_notes(notes: Iterable[str]) -> None:
    sys.stderr.writelines(f"skillpact: {one_line(note)}\n" for note in notes if note)
