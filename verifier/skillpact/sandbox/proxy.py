"""The only way out of the sandbox: an HTTP proxy that reaches allowed hosts and notes the rest."""

import os
import socket
import threading
from contextlib import ExitStack, suppress

from skillpact.sandbox import proxy_http as http
from skillpact.sandbox.command import PROXY_PORT, Egress
from skillpact.sandbox.destinations import Refused, vetted_addresses
from skillpact.sandbox.listeners import Listeners

_URL = f"http://127.0.0.1:{PROXY_PORT}"
_VARIABLES = {"HTTP_PROXY": _URL, "HTTPS_PROXY": _URL, "ALL_PROXY": _URL, "NO_PROXY": ""}
ENVIRONMENT = {
    **_VARIABLES,
    **{name.lower(): value for name, value in _VARIABLES.items()},
    "NODE_USE_ENV_PROXY": "1",
}

_MAX_CONNECTIONS = 64
_MAX_HOSTS = 200


class Proxy:
    """The proxy of one command."""

    def __init__(self, egress: Egress, listeners: Listeners) -> None:
        self._egress, self._listeners = egress, listeners
        self._allowed: dict[str, None] = {}
        self._refused: dict[str, str] = {}
        self._sockets: set[socket.socket] = set()
        self._slots = threading.Semaphore(_MAX_CONNECTIONS)
        self._listener: socket.socket | None = None
        self._unread = 0  # connections whose request has not been judged yet
        self._changed = threading.Condition()

    def __enter__(self) -> "Proxy":
        self._listeners.prepare()
        return self

    def __exit__(self, *_: object) -> None:
        for each in filter(None, (self._listener, *list(self._sockets))):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def listen_in(self, pids: list[int]) -> None:
        """Serves the first of these processes that has a network namespace of its own."""
        ours = os.readlink("/proc/self/ns/net")
        for pid in pids:
            with suppress(FileNotFoundError):
                if os.readlink(f"/proc/{pid}/ns/net") != ours:
                    self._listener = self._listeners.open_beside(pid)
                    threading.Thread(
                        target=self._accept, args=[self._listener], daemon=True
                    ).start()
                    return

    def hosts(self) -> tuple[tuple[str, ...], dict[str, str]]:
        """The allowed and the refused. A request counts even if the command did not wait for it."""

        def has_read_all() -> bool:
            return not self._unread and not (self._listener and http.readable([self._listener], 0))

        with self._changed:
            if not self._changed.wait_for(has_read_all, http.CONNECT_SECONDS):
                self._refused["(unknown)"] = "the command ended with requests still waiting"
            return tuple(self._allowed), dict(self._refused)

    def _accept(self, listener: socket.socket) -> None:
        with listener, suppress(OSError):
            while http.readable([listener], None) and self._slots.acquire(
                timeout=http.IDLE_SECONDS
            ):
                with self._changed:
                    client = listener.accept()[0]
                    self._unread += 1
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with ExitStack() as cleanup, suppress(OSError):
            cleanup.callback(self._slots.release)
            self._track(client, cleanup)
            try:
                request = http.read_request(client)
                addresses, is_local = self._judge(request.host, request.port)
                if not request.is_servable:
                    raise ValueError(request.method)
            except Refused as refusal:
                return http.answer(client, "403 Forbidden", str(refusal))
            except ValueError:
                return http.answer(client, "400 Bad Request", "use CONNECT or an http:// URL")
            finally:
                with self._changed:
                    self._unread -= 1
                    self._changed.notify_all()
            try:
                upstream = None if is_local else http.upstream_proxy(request)
                server = self._track(http.connect(request, addresses, upstream), cleanup)
            except (OSError, ValueError):
                return http.answer(client, "502 Bad Gateway", f"cannot connect to {request.host}")
            http.forward(request, client, server, upstream)
        return None

    def _judge(self, host: str, port: int) -> tuple[list[str], bool]:
        try:
            if self._egress.ports is not None and port not in self._egress.ports:
                raise Refused(f"the port {port} is closed")
            is_own = (host, port) in self._egress.own_servers
            egress = self._egress._replace(local_refusal=None) if is_own else self._egress
            vetted = vetted_addresses(host, egress)
        except Refused as refusal:
            if len(self._refused) < _MAX_HOSTS:
                self._refused.setdefault(host, str(refusal))
            raise Refused(f"the sandbox refuses {host}: {refusal}") from None
        if len(self._allowed) < _MAX_HOSTS:
            self._allowed[host] = None
        return vetted

    def _track(self, connection: socket.socket, cleanup: ExitStack) -> socket.socket:
        cleanup.enter_context(connection).settimeout(http.IDLE_SECONDS)
        self._sockets.add(connection)
        cleanup.callback(self._sockets.discard, connection)
        return connection
