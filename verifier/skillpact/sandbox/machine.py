"""Finds out, by trying, what this machine can do, and how to fix what it cannot."""

import os
import re
import subprocess
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from skillpact.sandbox.command import Command, Tracing
from skillpact.sandbox.confined import Confined, Tools
from skillpact.sandbox.machine_problems import MachineProblem
from skillpact.sandbox.seccomp import ARCHITECTURES
from skillpact.sandbox.supervisor import Supervisor
from skillpact.sandbox.system import system_view
from skillpact.sandbox.tracer import own_process_lists
from skillpact.sandbox.view import WORKDIR, Mount, View
from skillpact.support.host import find_program

_OLDEST_BWRAP = (0, 8)
_INSTALL = "Install it, for example with `sudo apt-get install {}`."
_CONTAINER_MARKS = ("/.dockerenv", "/run/.containerenv", "/run/secrets/kubernetes.io")
_CONTAINER_FIX = (
    "Run on a virtual machine, such as GitHub's `ubuntu-24.04` (not `ubuntu-slim`), or start the "
    "container with `--security-opt seccomp=unconfined "
    "--security-opt apparmor=unconfined --security-opt systempaths=unconfined`."
)


class Machine(NamedTuple):
    """Whether this machine can confine and trace, and with which programs."""

    tools: Tools | None  # those that work together; None when there is no sandbox
    obstacle: MachineProblem | None  # to the sandbox, or else to the audit

    @property
    def can_trace(self) -> bool:
        return self.tools is not None and self.tools.strace is not None


def probe(supervisor: Supervisor, system: View, *, wants_tracer: bool = True) -> Machine:
    if (processor := os.uname().machine) not in ARCHITECTURES:
        cause = f"The sandbox has no system call filter for {processor}."
        return Machine(None, MachineProblem("platform", cause, "Run on x86-64 or arm64."))
    if not (bwrap := find_program("bwrap")):
        cause = "bubblewrap is not installed."
        return Machine(None, MachineProblem("bubblewrap", cause, _INSTALL.format("bubblewrap")))
    work = supervisor.janitor.new_path("probe")
    work.mkdir()
    view = system.adding(Mount(str(work), WORKDIR, is_writable=True))
    strace = find_program("strace") if wants_tracer else None
    tracer_fault = None
    for around_strace in own_process_lists(bwrap) if strace else ():
        tools = Tools(bwrap, strace, around_strace)
        if not (tracer_fault := _fault(Confined(supervisor, tools), view)):
            return Machine(tools, None)
    tools = Tools(bwrap, None)
    if fault := _fault(Confined(supervisor, tools), view):
        return Machine(None, _explain_sandbox_fault(bwrap, fault))
    return Machine(tools, _explain_tracer_fault(tracer_fault) if wants_tracer else None)


def examine_machine() -> Machine:
    with Supervisor() as supervisor:
        return probe(supervisor, system_view(supervisor.janitor.folder, ()))


def installed_version(name: str) -> str | None:
    return version_of(program) if (program := find_program(name)) else None


def version_of(program: str) -> str | None:
    try:
        said = subprocess.run([program, "--version"], capture_output=True, timeout=10, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return None
    version = re.search(rb"\d+(\.\d+)+", said.stdout)
    return version[0].decode() if version else None


def _fault(launcher: Confined, view: View) -> str | None:
    tracing = Tracing(lambda _: None, {})
    command = Command(("/bin/sh", "-c", ":"), {}, view, timeout=30, tracing=tracing)
    with closing(launcher.run(command)) as outcome:
        said = outcome.stderr.head(300).strip().partition("\n")[0]
        if outcome.exit_code == 0 and not outcome.trace_fault and "seccomp" not in said:
            return None
        return said or outcome.trace_fault or outcome.failure or "it failed without a word"


def _explain_sandbox_fault(bwrap: str, fault: str) -> MachineProblem:
    version = installed_version("bwrap")
    if version and tuple(map(int, version.split("."))) < _OLDEST_BWRAP:
        fix = "Install 0.8 or later, as Debian 12 and Ubuntu 24.04 have."
        fix += " On GitHub, use `runs-on: ubuntu-24.04`."
        return MachineProblem("bubblewrap", f"bubblewrap {version} is too old.", fix)
    if any(map(os.path.exists, _CONTAINER_MARKS)):
        cause = f"This container may not create a sandbox ({fault})."
        return MachineProblem("container", cause, _CONTAINER_FIX)
    is_refused = re.search("uid map|RTM_NEWADDR|Permission denied|not permitted", fault)
    if is_refused and _setting("kernel/apparmor_restrict_unprivileged_userns") == "1":
        fix = (
            "Allow it for bubblewrap alone: echo 'abi <abi/4.0>, profile bwrap "
            f"{os.path.realpath(bwrap)} flags=(unconfined) {{ userns, }}' "
            "| sudo tee /etc/apparmor.d/bwrap | sudo apparmor_parser -r"
        )
        return MachineProblem("apparmor", f"AppArmor refuses user namespaces ({fault}).", fix)
    for name, value in (
        ("user/max_user_namespaces", 15000),
        ("kernel/unprivileged_userns_clone", 1),
    ):
        if _setting(name) == "0":
            fix = f"Run `sudo sysctl {name.replace('/', '.')}={value}`."
            return MachineProblem("namespaces", "User namespaces are switched off.", fix)
    fix = f"It needs user namespaces, which chroots and containers often lack. {_CONTAINER_FIX}"
    return MachineProblem("unknown", f"bubblewrap cannot start ({fault}).", fix)


def _explain_tracer_fault(fault: str | None) -> MachineProblem:
    if fault is None:
        return MachineProblem("strace", "strace is not installed.", _INSTALL.format("strace"))
    if _setting("kernel/yama/ptrace_scope") in ("2", "3"):
        fix = "Run `sudo sysctl kernel.yama.ptrace_scope=1`."
        return MachineProblem("ptrace", f"The kernel forbids tracing ({fault}).", fix)
    fix = "It takes strace 5.15 or later, permission to use ptrace, and no other tracer."
    return MachineProblem("ptrace", f"strace does not work here ({fault}).", fix)


def _setting(name: str) -> str | None:
    path = Path("/proc/sys", name)
    return path.read_text().strip() if os.access(path, os.R_OK) else None
