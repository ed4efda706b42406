"""How strace is started."""

from collections.abc import Iterator

from skillpact.sandbox.calls import EFFECT_CALLS, LOOK_CALLS
from skillpact.sandbox.command import Tracing
from skillpact.sandbox.socket_calls import WRITE_CALLS
from skillpact.support.host import find_program

_OPTIONS = ("-f", "--seccomp-bpf", "-q", "-y", "-s", "300", "--signal=!CHLD")
_UNSHARE = ("--user", "--map-current-user", "--pid", "--fork", "--kill-child", "--mount-proc")
_BWRAP = ("--dev-bind", "/", "/", "--unshare-pid", "--proc", "/proc", "--die-with-parent", "--")
# A new thread is stopped at every call until its first traced one. Runtimes make these at once.
_FIRST_CALLS_OF_A_THREAD = ("set_robust_list", "sigaltstack")


def own_process_lists(bwrap: str) -> Iterator[tuple[str, ...]]:
    """Ways to start strace in a namespace of its own, to be tried in order. The last is none.

    strace searches all of /proc for each new process, so a short list makes it faster.
    """
    if unshare := find_program("unshare"):
        # As the namespace's first process strace would inherit orphans, and it crashes on those.
        yield unshare, *_UNSHARE, "/bin/sh", "-c", '"$@"; exit', "sh"
    # Ubuntu's AppArmor rules refuse `unshare`, and may allow this.
    yield bwrap, *_BWRAP
    yield ()


def tracer_options(tracing: Tracing) -> list[str]:
    calls = [*EFFECT_CALLS, *_FIRST_CALLS_OF_A_THREAD]
    calls += LOOK_CALLS if tracing.includes_looks else ()
    calls += WRITE_CALLS if tracing.includes_writes else ()
    naming = [] if tracing.infers_parents else ["--decode-pids=pidns"]
    # "?" stands for "if this processor has it".
    return [*_OPTIONS, *naming, "--trace=" + ",".join(f"?{call}" for call in calls)]
