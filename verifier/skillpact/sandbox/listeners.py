"""Our end of `namespace_listener`: one helper, started when first needed, for all the sandboxes."""

import os
import socket
import subprocess
import sys
import threading
from contextlib import suppress

from skillpact.sandbox.command import PROXY_PORT
from skillpact.support.errors import MachineError

_PROGRAM = os.path.join(os.path.dirname(__file__), "namespace_listener.py")


class Listeners:
    """Opens listening sockets inside sandboxes' network namespaces."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._helper: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def prepare(self) -> socket.socket:
        """Called early, the helper is ready when the sandbox is."""
        with self._lock:
            if self._helper and self._helper[0].poll() is not None:
                self.close()
            if not self._helper:
                channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
                with theirs:
                    process = subprocess.Popen(
                        [sys.executable, "-I", "-S", _PROGRAM, str(PROXY_PORT)],
                        stdin=theirs.fileno(),
                        stdout=subprocess.DEVNULL,
                        stderr=subprocess.DEVNULL,
                    )
                self._helper = process, channel
            return self._helper[1]

    def open_beside(self, pid: int) -> socket.socket:
        """A listener in the network namespace of that process."""
        channel, said = self.prepare(), b""
        with self._lock, suppress(ConnectionError):
            channel.send(str(pid).encode())
            said, descriptors, *_ = socket.recv_fds(channel, 1000, 1)
            if descriptors:
                return socket.socket(fileno=descriptors[0])
        reason = said.decode() or "its helper has ended"
        raise MachineError(f"The proxy for network cases cannot start here ({reason}).")

    def close(self) -> None:
        if self._helper:
            process, channel = self._helper
            self._helper = None
            channel.close()
            process.wait()
