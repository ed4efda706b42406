"""Opens listening sockets inside sandboxes' network namespaces, from outside them.

A socket stays in the namespace where it was made, so the proxy can serve it with no relay in
the sandbox. Entering a user namespace takes a process with one thread, and there is no way back:
this file is run as such a process, and forks for each sandbox.
"""

import ctypes
import fcntl
import os
import socket
import sys

_NS_GET_USERNS = 0xB701


def main(port: str) -> None:
    """Serves the socket on stdin: a process's id comes in, and a listener or a reason goes out."""
    channel = socket.socket(fileno=0)
    while pid := channel.recv(32).decode():
        if child := os.fork():
            if os.waitpid(child, 0)[1]:
                return  # it has not answered, and our end is what tells so
            continue
        try:
            socket.send_fds(channel, [b"1"], [_listener_beside(pid, int(port)).detach()])
        except OSError as error:
            channel.send(str(error).encode())
        os._exit(0)


def _listener_beside(pid: str, port: int) -> socket.socket:
    libc = ctypes.CDLL(None, use_errno=True)
    network = os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)
    for namespace in (fcntl.ioctl(network, _NS_GET_USERNS), network):
        if libc.setns(namespace, 0) != 0:
            raise OSError(f"setns: {os.strerror(ctypes.get_errno())}")
    # Its only interface is loopback, which may not be up yet.
    return socket.create_server(("", port), backlog=128)


if __name__ == "__main__":
    main(*sys.argv[1:])
