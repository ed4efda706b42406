"""The system call filter: closes the ways round the tracer and round the namespaces."""

import errno
import struct
from typing import NamedTuple

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_ALLOW, _FAIL_WITH = 0x7FFF0000, 0x00050000
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16  # offsets in the kernel's seccomp_data

ARCHITECTURES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
# Later calls, and x32's, may be unknown to the installed strace. Programs fall back on older ones.
_FIRST_UNKNOWN_CALL = 452


class _Refusal(NamedTuple):
    name: str
    x86_64: int
    aarch64: int
    error: int = errno.ENOSYS
    only_if: tuple[int, int, int] | None = None  # an argument's index, a comparison and a value


_REFUSALS = (
    # These act on files and sockets, or inside other processes, without a traced call.
    _Refusal("io_uring_setup", 425, 425),
    _Refusal("ptrace", 101, 117, errno.EPERM),
    _Refusal("process_vm_writev", 311, 271, errno.EPERM),
    _Refusal("pidfd_getfd", 438, 438),
    # These start a process that is not traced, or answer a call before the tracer sees it.
    _Refusal("clone(CLONE_UNTRACED)", 56, 220, errno.EPERM, (0, _IF_ANY_BIT, 0x00800000)),
    _Refusal("clone3", 435, 435),  # its flags are in memory, where a filter cannot look
    _Refusal("seccomp(NEW_LISTENER)", 317, 277, errno.EINVAL, (1, _IF_ANY_BIT, 8)),
    # These hide a call's arguments from the tracer. Programs insist that the last one succeeds.
    _Refusal("userfaultfd", 323, 282),
    _Refusal("memfd_secret", 447, 447),
    _Refusal("prctl(PR_SET_DUMPABLE)", 157, 167, 0, (0, _IF_EQUAL, 4)),
    # No namespace separates these from the host.
    _Refusal("add_key", 248, 217),
    _Refusal("request_key", 249, 218),
    _Refusal("keyctl", 250, 219),
    _Refusal("syslog", 103, 116, errno.EPERM),
    _Refusal("bpf", 321, 280),
    _Refusal("perf_event_open", 298, 241),
    _Refusal("socket(AF_VSOCK)", 41, 198, errno.EAFNOSUPPORT, (0, _IF_EQUAL, 40)),
    # This fills a disk faster than it can be watched. The C library falls back on writing.
    _Refusal("fallocate", 285, 47, errno.EOPNOTSUPP),
)


# For kernels that cannot tell the host's Unix sockets from a command's own.
NO_UNIX_SOCKETS = (
    _Refusal("socket(AF_UNIX)", 41, 198, errno.EACCES, (0, _IF_EQUAL, 1)),
    _Refusal("socketpair(SOCK_DGRAM)", 53, 199, errno.EACCES, (1, _IF_ANY_BIT, 2)),
)


def compile_filter(machine: str, refusals: tuple[_Refusal, ...] = _REFUSALS) -> bytes:
    """A classic BPF program. Each instruction is an opcode, two jump lengths and a value."""
    unknown = (_RETURN, 0, 0, _FAIL_WITH | errno.ENOSYS)
    program = [
        (_LOAD, 0, 0, _ARCHITECTURE),
        (_IF_EQUAL, 1, 0, ARCHITECTURES[machine]),
        unknown,
        (_LOAD, 0, 0, _NUMBER),
        (_IF_AT_LEAST, 0, 1, _FIRST_UNKNOWN_CALL),
        unknown,
    ]
    for refusal in refusals:
        verdict = [(_RETURN, 0, 0, _FAIL_WITH | refusal.error)]
        if refusal.only_if:
            index, comparison, value = refusal.only_if
            test = [(_LOAD, 0, 0, _ARGUMENTS + 8 * index), (comparison, 0, 1, value)]
            verdict = [*test, *verdict, (_RETURN, 0, 0, _ALLOW)]
        program += [(_IF_EQUAL, 0, len(verdict), getattr(refusal, machine)), *verdict]
    program.append((_RETURN, 0, 0, _ALLOW))
    return b"".join(struct.pack("HBBI", *instruction) for instruction in program)
