"""The trace reader, on lines as strace writes them, including orders that are hard to provoke."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skillpact.sandbox import events
from skillpact.sandbox.command import Tracing
from skillpact.sandbox.trace import TraceReader
from skillpact.sandbox.view import Mount, View

START = """\
2 execve("/usr/bin/bwrap", ["bwrap"], 0x1 /* 0 vars */) = 0
3 mkdirat(AT_FDCWD</>, "/newroot", 0755) = 0
3 clone(child_stack=NULL, flags=SIGCHLD) = 2 /* 4 in strace's PID NS */
4 execve("/opt/tool", ["tool"], 0x1 /* 9 vars */) = 0
"""
END = "4 +++ exited with 0 +++\n2 +++ exited with 0 +++\n"
WORK = "AT_FDCWD</skillpact/work>"


def read(lines, chunk_size=10**6, *, infers_parents=False):
    seen = []
    tracing = Tracing(seen.append, {}, infers_parents=infers_parents)
    reader = TraceReader(View([Mount("/nowhere", "/opt")]), tracing)
    data = (START + lines + END).encode("latin-1")
    for start in range(0, len(data), chunk_size):
        reader.feed(data[start : start + chunk_size])
    reader.finish(was_stopped=False)
    return seen[1:], reader.fault


def changes(lines):
    seen, fault = read(lines)
    assert fault is None
    return [(e.program.label, e.verb, e.path) for e in seen if isinstance(e, events.Changed)]


def test_the_call_names_of_arm64():
    lines = f"""\
4 mkdirat({WORK}, "a", 0777) = 0
4 symlinkat("/elsewhere", 3</skillpact/work/a>, "link") = 0
4 renameat2({WORK}, "a", {WORK}, "b", RENAME_NOREPLACE) = 0
4 unlinkat({WORK}, "b/link/x", 0) = -1 EROFS (Read-only file system)
4 fchmodat({WORK}, "b", 0700) = 0
4 utimensat(5</skillpact/work/c>, NULL, NULL, 0) = 0
"""
    assert [(verb, path.removeprefix("/skillpact/work/")) for _, verb, path in changes(lines)] == [
        ("mkdir", "a"),
        ("create", "a/link"),
        ("move", "b"),
        ("remove", "/elsewhere/x"),
        ("change", "b"),
        ("change", "c"),
    ]


def test_a_child_that_speaks_before_its_parent_has_its_parents_folder():
    lines = """\
4 chdir("sub") = 0
4 vfork( <unfinished ...>
5 execve("/opt/child", ["child"], 0x1 /* 9 vars */) = 0
5 chdir("deeper") = 0
5 mkdir("x", 0777) = 0
4 <... vfork resumed>) = 3 /* 5 in strace's PID NS */
4 mkdir("y", 0777) = 0
"""
    assert changes(lines) == [
        ("child", "mkdir", "/skillpact/work/sub/deeper/x"),
        ("tool", "mkdir", "/skillpact/work/sub/y"),
    ]


def test_an_exec_by_a_thread_whose_line_was_interrupted():
    lines = """\
4 clone(child_stack=0x1, flags=CLONE_VM|CLONE_FS|CLONE_THREAD) = 3 /* 5 in strace's PID NS */
5 execve("/opt/other", ["other"], 0x1 /* 9 vars */ <unfinished ...>
4 +++ superseded by execve in pid 5 +++
4 <... execve resumed>) = -1 (errno 18446744073709551595)
4 mkdir("x", 0777) = 0
"""
    assert changes(lines) == [("other", "mkdir", "/skillpact/work/x")]


def test_calls_count_even_if_their_process_or_its_parent_was_killed_meanwhile():
    lines = '9 rmdir("orphan") = 0\n4 unlink("x" <unfinished ...>\n4 +++ killed by SIGKILL +++\n'
    assert sorted(path[16:] for *_, path in changes(lines)) == ["orphan", "x"]


def test_a_path_that_the_tracer_could_not_read_breaks_the_trace():
    assert read("4 unlink(0x7f00) = -1 EFAULT (Bad address)\n")[1] is None
    assert "unlink" in read("4 unlink(0x7f00) = 0\n")[1]
    assert "openat" in read(f'4 openat({WORK}, "x", O_RDONLY) = 3\n')[1]


TWO_PROGRAMS = """\
4 vfork( <unfinished ...>
5 execve("/opt/child", ["child"], 0x1 /* 9 vars */) = 0
4 <... vfork resumed>) = 3
"""
THREAD = "clone(child_stack=0x1, flags=CLONE_VM|CLONE_FS|CLONE_THREAD"


def test_parents_follow_from_the_order_while_all_candidates_are_alike():
    lines = f"""{TWO_PROGRAMS}\
4 {THREAD}) = -1 EAGAIN (Resource temporarily unavailable)
5 {THREAD}) = 4
5 {THREAD}) = 5
7 chdir("sub") = 0
6 mkdir("x", 0777) = 0
4 mkdir("y", 0777) = 0
"""
    seen, fault = read(lines, infers_parents=True)
    made = [(e.program.label, e.path[16:]) for e in seen if isinstance(e, events.Changed)]
    assert (made, fault) == ([("child", "sub/x"), ("tool", "y")], None)


@pytest.mark.parametrize(
    "lines",
    [
        f'4 {THREAD}) = 4\n5 {THREAD}) = 5\n6 rmdir("x") = 0\n',
        '4 fork() = 4\n4 chdir("sub") = 0\n4 fork() = 5\n6 rmdir("x") = 0\n',
        '4 vfork( <unfinished ...>\n6 rmdir("x") = 0\n4 <... vfork resumed>) = -1 EAGAIN (No)\n',
        '6 rmdir("x") = 0\n',
    ],
)
def test_a_parent_in_doubt_breaks_the_trace(lines):
    seen, fault = read(TWO_PROGRAMS + lines, infers_parents=True)
    assert any(isinstance(event, events.UnknownParent) for event in seen)
    assert "in doubt" in fault


def escaped(name):
    return "".join(
        chr(b) if 32 <= b < 127 and chr(b) not in '"\\<>' else f"\\{b:03o}" for b in name
    )


pieces = st.sampled_from(
    [b") = -1 ENOENT (", b"O_WRONLY", b" <unfinished ...>", b'", "', b"\n4 +++", b"\xff"]
)
names = st.lists(pieces | st.binary(min_size=1, max_size=3), min_size=1, max_size=4).map(b"".join)


@given(names.filter(lambda name: b"/" not in name and b"\0" not in name), st.integers(1, 300))
def test_a_file_name_can_hold_anything(name, chunk_size):
    line = f'4 openat({WORK}, "x{escaped(name)}", O_RDONLY) = 3</skillpact/work/x{escaped(name)}>\n'
    [opened], fault = read(line, chunk_size)
    assert (opened.path, opened.error, opened.writes) == (
        f"/skillpact/work/x{os.fsdecode(name)}",
        None,
        False,
    )
    assert fault is None


def test_a_garbled_string_is_a_fault_of_the_trace():
    assert read('4 mkdir("a\\xZ", 0777) = 0\n')[1] == "a call to mkdir in the trace cannot be read"
