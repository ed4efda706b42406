"""The meaning of traced socket calls: which hosts a command tried to reach or look up."""

from itertools import islice

from skillpact.sandbox.events import Bound, Contacted, Observer, Program, UnreadQuery
from skillpact.sandbox.strace_syntax import SystemCall, operands, parse_message, queried_name

SOCKET_CALLS = ("socket", "bind", "getsockname", "connect", "sendto", "sendmsg", "sendmmsg")
# These can send too, but are too frequent to trace in every command.
WRITE_CALLS = ("write", "writev", "pwritev2", "sendfile", "splice")

_DNS_PORT = 53
_RESOLVERS = ("127.0.0.1", "::1")  # where programs ask on a system with no resolv.conf
_MAX_SOCKETS = 10_000


class _DatagramSocket:
    """Connecting one sends nothing, so its peer counts only once something is sent."""

    def __init__(self) -> None:
        self.peer: tuple[str, int] | None = None
        self.has_sent = False


class SocketCalls:
    """Interprets socket calls as events."""

    def __init__(self, observer: Observer) -> None:
        self._emit = observer
        self._datagram_sockets: dict[str, _DatagramSocket] = {}

    def interpret(self, program: Program, call: SystemCall) -> list[str]:
        """Returns the files of the Unix sockets that the call names."""
        if call.name == "socket":
            self._create(call)
            return []
        addresses, socket_files, payloads = parse_message(call.arguments)
        target = next(islice(operands(call.arguments), call.name == "splice", None), None)
        datagram = self._datagram_sockets.get(target.text) if target else None
        if call.name in ("bind", "getsockname"):
            for _, port in addresses if call.error is None else ():
                self._emit(Bound(port))
            return socket_files if call.name == "bind" else []
        if datagram and call.name == "connect":
            datagram.peer = addresses[0] if addresses and call.error is None else None
            return []
        if datagram:
            datagram.has_sent = True
            addresses = addresses or ([datagram.peer] if datagram.peer else [])
        for host, port in addresses:
            names = [queried_name(payload) for payload in payloads] if port == _DNS_PORT else []
            for name in filter(None, names):
                self._emit(Contacted(program, name, None))
            if not any(names) or host not in _RESOLVERS:
                self._emit(Contacted(program, host, port))
        return socket_files

    def finish(self) -> None:
        for datagram in self._datagram_sockets.values():
            self._report_unseen_query(datagram)

    def _create(self, call: SystemCall) -> None:
        is_datagram = "AF_INET" in call.arguments and "SOCK_DGRAM" in call.arguments
        if is_datagram and (socket := call.result_file):
            sockets = self._datagram_sockets
            sockets[socket] = _DatagramSocket()
            if len(sockets) > _MAX_SOCKETS:
                self._report_unseen_query(sockets.pop(next(iter(sockets))))

    def _report_unseen_query(self, datagram: _DatagramSocket) -> None:
        if datagram.peer and datagram.peer[1] == _DNS_PORT and not datagram.has_sent:
            self._emit(UnreadQuery())
