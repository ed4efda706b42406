"""The options with which strace is started."""

from skillpact.sandbox.calls import EFFECT_CALLS, LOOK_CALLS
from skillpact.sandbox.command import Tracing
from skillpact.sandbox.socket_calls import WRITE_CALLS

_OPTIONS = ("-f", "--seccomp-bpf", "-q", "-y", "-s", "300", "--decode-pids=pidns", "--signal=!CHLD")


def tracer_options(tracing: Tracing) -> list[str]:
    calls = [*EFFECT_CALLS]
    calls += LOOK_CALLS if tracing.includes_looks else ()
    calls += WRITE_CALLS if tracing.includes_writes else ()
    # "?" stands for "if this processor has it".
    return [*_OPTIONS, "--trace=" + ",".join(f"?{call}" for call in calls)]
