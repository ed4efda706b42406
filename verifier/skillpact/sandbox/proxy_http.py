"""The HTTP that the proxy speaks: one request on each connection, then bytes both ways."""

import base64
import re
import select
import socket
import ssl
import urllib.request
from typing import NamedTuple
from urllib.parse import SplitResult, unquote, urlsplit

CONNECT_SECONDS = 30
IDLE_SECONDS = 300

_MAX_HEAD_BYTES = 2**16
_CHUNK = 2**16
_HEADER = re.compile(r"[\w-]+:[^\r\0]*")
_REPLACED_HEADER = re.compile(r"(?i)(proxy-[\w-]+|connection|keep-alive|host)\s*:")


class ProxyRequest(NamedTuple):
    """The parsed head of one HTTP request."""

    method: str
    host: str
    port: int
    path: str
    version: str
    headers: list[str]
    early_data: bytes
    is_servable: bool

    @property
    def authority(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == 80 and self.method != "CONNECT" else f"{host}:{self.port}"


def read_request(client: socket.socket) -> ProxyRequest:
    """Reads a request's head. Raises ValueError if it names no host."""
    lines, early_data = _read_head(client)
    method, target, version = lines[0].split()
    url = urlsplit(f"//{target}" if method == "CONNECT" else target)
    host = (url.hostname or "").removesuffix(".")
    if not re.fullmatch(r"[\w.:%-]{1,253}", host, re.ASCII):
        raise ValueError(target)
    port = url.port or (443 if method == "CONNECT" else 80)
    path = (url.path or "/") + (f"?{url.query}" if url.query else "")
    is_servable = method == "CONNECT" or url.scheme == "http"
    return ProxyRequest(method, host, port, path, version, lines[1:], early_data, is_servable)


def answer(client: socket.socket, status: str, reason: str) -> None:
    body = f"{reason}\n".encode()
    head = f"HTTP/1.1 {status}\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n"
    client.sendall(head.encode() + body)


def upstream_proxy(request: ProxyRequest) -> SplitResult | None:
    """The operator's own proxy for this request, if there is one."""
    proxies = urllib.request.getproxies()
    url = proxies.get("http") if request.method != "CONNECT" else None
    if not (url := url or proxies.get("https")) or urllib.request.proxy_bypass(request.authority):
        return None
    return urlsplit(url if "://" in url else f"http://{url}")


def connect(
    request: ProxyRequest, addresses: list[str], upstream: SplitResult | None
) -> socket.socket:
    """Connects to the vetted addresses, never to the name, which could resolve otherwise now."""
    if upstream:
        default_port = 443 if upstream.scheme == "https" else 80
        server = socket.create_connection(
            (upstream.hostname, upstream.port or default_port), CONNECT_SECONDS
        )
        if upstream.scheme != "https":
            return server
        return ssl.create_default_context().wrap_socket(server, server_hostname=upstream.hostname)
    for address in addresses:
        try:
            return socket.create_connection((address, request.port), CONNECT_SECONDS)
        except OSError:
            continue
    raise ConnectionError(request.host)


def forward(
    request: ProxyRequest,
    client: socket.socket,
    server: socket.socket,
    upstream: SplitResult | None,
) -> None:
    if upstream and request.method != "CONNECT":
        return _forward_one_request(request, client, server, upstream)
    early_answer = b""
    if upstream:
        server.sendall(_head(request._replace(headers=[]), request.authority, upstream))
        lines, early_answer = _read_head(server)
        if lines[0].split()[1:2] != ["200"]:
            return answer(client, "502 Bad Gateway", f"the upstream proxy refuses {request.host}")
    if request.method == "CONNECT":
        client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n" + early_answer)
    else:
        server.sendall(_head(request, request.path, None))
    server.sendall(request.early_data)
    return _relay({client: server, server: client})


def readable(sockets: list[socket.socket], seconds: float | None) -> list[socket.socket]:
    poller = select.poll()
    for each in sockets:
        poller.register(each, select.POLLIN)
    ready = dict(poller.poll(None if seconds is None else seconds * 1000))
    return [each for each in sockets if each.fileno() in ready]


def _forward_one_request(
    request: ProxyRequest, client: socket.socket, server: socket.socket, upstream: SplitResult
) -> None:
    """Sends no byte past the body: the upstream proxy would take it for a request to any host."""
    framing = [h for h in request.headers if re.match(r"(?i)content-length|transfer-encoding", h)]
    length = re.fullmatch(r"(?i)content-length: *([0-9]{1,15}) *", "".join(framing))
    if framing and not length:
        return answer(client, "411 Length Required", "send one Content-Length")
    remaining, chunk = int(length[1]) if length else 0, request.early_data
    server.sendall(_head(request, f"http://{request.authority}{request.path}", upstream))
    while remaining and (chunk := chunk or client.recv(_CHUNK)):
        server.sendall(chunk[:remaining])
        remaining, chunk = max(0, remaining - len(chunk)), b""
    return _relay({server: client})


def _read_head(connection: socket.socket) -> tuple[list[str], bytes]:
    received = b""
    while not (end := re.search(rb"\r?\n\r?\n", received)):
        if len(received) > _MAX_HEAD_BYTES or not (chunk := connection.recv(_CHUNK)):
            raise ConnectionError("no complete head")
        received += chunk
    return re.split(r"\r?\n", received[: end.start()].decode("latin-1")), received[end.end() :]


def _head(request: ProxyRequest, target: str, upstream: SplitResult | None) -> bytes:
    well_formed = filter(_HEADER.fullmatch, request.headers)
    lines = [f"{request.method} {target} {request.version}", f"Host: {request.authority}"]
    lines += [header for header in well_formed if not _REPLACED_HEADER.match(header)]
    if request.method != "CONNECT":
        lines.append("Connection: close")
    if upstream and upstream.username:
        login = unquote(f"{upstream.username}:{upstream.password or ''}")
        lines.append(f"Proxy-Authorization: Basic {base64.b64encode(login.encode()).decode()}")
    return "\r\n".join([*lines, "", ""]).encode("latin-1")


def _relay(routes: dict[socket.socket, socket.socket]) -> None:
    while routes and (ready := readable(list(routes), IDLE_SECONDS)):
        for source in ready:
            if chunk := source.recv(_CHUNK):
                routes[source].sendall(chunk)
            else:
                routes.pop(source).shutdown(socket.SHUT_WR)
