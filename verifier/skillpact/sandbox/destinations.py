"""Where the proxy may connect. What a name resolves to counts as much as the name."""

import ipaddress
import socket
from ipaddress import IPv4Address, IPv6Address

from skillpact.sandbox.command import UNDECLARED_HOST, Egress

# Cloud machines hand out their credentials at these, and on link-local addresses.
_METADATA_SERVICES = {"168.63.129.16", "100.100.100.200", "fd00:ec2::254", "fd20:ce::254"}
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


class Refused(Exception):
    """The proxy may not connect there."""


def vetted_addresses(host: str, egress: Egress) -> tuple[list[str], bool]:
    """The addresses to connect to, and whether any is local. No addresses: an unknown name."""
    if not egress.allows(host):
        raise Refused(UNDECLARED_HOST)  # before any look-up, which could itself carry data out
    try:
        answers = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        answers = []
    addresses = list(dict.fromkeys(str(answer[4][0]) for answer in answers))
    has_local = False
    for text in addresses:
        address = _innermost(ipaddress.ip_address(text))
        it = "it is" if text == host else f"it resolves to {text},"
        if address.is_link_local or str(address) in _METADATA_SERVICES:
            raise Refused(f"{it} a link-local or metadata address, which is always refused")
        if not address.is_global or address.is_multicast or _is_this_machine(address):
            has_local = True
            if egress.local_refusal:
                raise Refused(f"{it} a local address, and {egress.local_refusal}")
    return addresses, has_local


def _innermost(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """The IPv4 address that an IPv6 one only wraps."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def _is_this_machine(address: IPv4Address | IPv6Address) -> bool:
    """A public address of this machine reaches its services from behind the firewall."""
    family = socket.AF_INET if address.version == 4 else socket.AF_INET6
    try:
        with socket.socket(family, socket.SOCK_DGRAM) as probe:
            probe.connect((str(address), 9))  # asks for a route and sends nothing
            return bool(probe.getsockname()[0] == str(address))
    except OSError:
        return False
