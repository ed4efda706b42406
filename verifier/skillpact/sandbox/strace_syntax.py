"""The syntax of strace's output: lines, quoted strings, descriptors and socket addresses."""

import codecs
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

_STRING = r'"((?:[^"\\]++|\\.)*)"'
# File names can hold ") = ", so the arguments are read token by token. The group is atomic
# rather than possessive, which Debian 12's Python 3.11.2 gets wrong.
_CALL = re.compile(
    r'(\w+)\(((?>(?:[^"<)]++|"(?:[^"\\]++|\\.)*"|<[^<>]*+>|<|\)(?! += ))*))\) += (.*)'
)
_OPERAND = re.compile(rf"(AT_FDCWD|\d+)<([^>]*+)>|{_STRING}")
_RESULT_FILE = re.compile(r"\d+<([^>]*)>")
_ADDRESS = re.compile(
    r"sin6?_port=htons\((\d+)\), "
    r'(?:sin_addr=inet_addr\(|sin6_flowinfo=[^,]*, inet_pton\(AF_INET6, )"([^"]*)"'
    rf"|sun_path={_STRING}|{_STRING}"
)


class SystemCall(NamedTuple):
    """One system call, as strace printed it."""

    name: str
    arguments: str
    result: str

    @property
    def error(self) -> str | None:
        """None for success, and for a call that its process did not outlive."""
        if self.result.startswith(("-1 E", "? E")):
            return self.result.split()[1]
        return None

    @property
    def result_file(self) -> str | None:
        annotated = _RESULT_FILE.match(self.result)
        return _file_name(annotated[1]) if annotated else None

    @property
    def flags(self) -> str:
        """The arguments without those parts that a command can word as it likes."""
        return _OPERAND.sub("", self.arguments)


class Operand(NamedTuple):
    """One argument of a system call: text, or a descriptor."""

    text: str
    descriptor: str | None  # set when `text` is the file behind a descriptor


class Message(NamedTuple):
    """The addresses and data among a socket call's arguments."""

    addresses: list[tuple[str, int]]
    socket_files: list[str]
    payloads: list[bytes]


def parse_call(text: str) -> SystemCall | None:
    call = _CALL.fullmatch(text)
    return SystemCall(*call.groups()) if call else None


def operands(arguments: str) -> Iterator[Operand]:
    for descriptor, file, string in _OPERAND.findall(arguments):
        yield Operand(_file_name(file), descriptor) if descriptor else Operand(_text(string), None)


def parse_message(arguments: str) -> Message:
    message = Message([], [], [])
    for port, address, socket_file, payload in _ADDRESS.findall(arguments):
        if port:
            message.addresses.append((address, int(port)))
        elif socket_file:
            message.socket_files.append(_text(socket_file))
        elif payload:
            message.payloads.append(_bytes(payload))
    return message


def queried_name(packet: bytes) -> str | None:
    """The name that a DNS query asks about."""
    labels, offset = [], 12
    while offset < len(packet) and 0 < packet[offset] < 64:
        end = offset + 1 + packet[offset]
        labels.append(packet[offset + 1 : end].decode(errors="replace"))
        offset = end
    return ".".join(labels).lower() or None


def _file_name(annotation: str) -> str:
    return _text(annotation).removesuffix(" (deleted)")


def _bytes(escaped: str) -> bytes:
    return codecs.decode(escaped, "unicode_escape").encode("latin-1")


def _text(escaped: str) -> str:
    return os.fsdecode(_bytes(escaped)) if "\\" in escaped else escaped
