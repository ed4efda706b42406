"""Opens a listening socket inside a sandbox's network namespace, from outside it.

A socket stays in the namespace where it was made, so the proxy can serve it with no relay in
the sandbox. Entering a user namespace takes a process with one thread: this file is run as one.
"""

import ctypes
import fcntl
import os
import socket
import sys

_NS_GET_USERNS = 0xB701


def main(port: str) -> None:
    """stdin is a socket, on which a process's id comes in and the listener goes out."""
    libc, channel = ctypes.CDLL(None, use_errno=True), socket.socket(fileno=0)
    if not (pid := channel.recv(32).decode()):
        return
    network = os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)
    for namespace in (fcntl.ioctl(network, _NS_GET_USERNS), network):
        if libc.setns(namespace, 0) != 0:
            sys.exit(f"setns: {os.strerror(ctypes.get_errno())}")
    # Its only interface is loopback, which may not be up yet.
    with socket.create_server(("", int(port)), backlog=128) as listener:
        socket.send_fds(channel, [b"1"], [listener.fileno()])


if __name__ == "__main__":
    main(*sys.argv[1:])
