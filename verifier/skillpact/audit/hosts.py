"""Judges the hosts that a case tries to reach, or whose names it looks up."""

import re

from skillpact.audit.effect_log import Access, EffectLog
from skillpact.sandbox.command import UNDECLARED_HOST, Outcome
from skillpact.sandbox.events import Contacted
from skillpact.sandbox.system import HOSTNAME
from skillpact.skill.scopes import LOCAL, Reach, is_local

_THIS_MACHINE = re.compile(r"(::ffff:)?127\.[0-9.]+|0\.0\.0\.0|::1?")
_OWN_NAMES = re.compile(
    rf"(.+\.)?localhost(\.localdomain)?|{HOSTNAME}|[0-9.]+\.127\.in-addr\.arpa|0\.0\.0\.0\.in-addr\.arpa"
    r"|[01](\.0){31}\.ip6\.arpa"
)
_DNS_PORT = 53
_MAX_NAMED = 5


class HostAudit:
    """The audit of one case's use of the network."""

    def __init__(self, reach: Reach, log: EffectLog) -> None:
        self._reach, self._log = reach, log
        self.tried_directly: list[str] = []  # a few of the declared hosts
        self._own_ports: set[int] = set()
        # A client may knock before its server listens, so these wait for the end of the case.
        self._on_this_machine: dict[int, Contacted] = {}

    def observe_own_port(self, port: int) -> None:
        self._own_ports.add(port)

    def observe(self, event: Contacted) -> None:
        if event.port is None:
            if not _OWN_NAMES.fullmatch(event.host):
                self._judge(event)
        elif _THIS_MACHINE.fullmatch(event.host) and event.port != _DNS_PORT:
            self._on_this_machine.setdefault(event.port, event)
        else:
            self._judge(event)

    def conclude(self, outcome: Outcome) -> None:
        for host in (*outcome.hosts_allowed, *outcome.hosts_refused):
            self._log.see(host)
            if outcome.hosts_refused.get(host) == UNDECLARED_HOST:
                entry = LOCAL if is_local(host) else host
                self._log.add_undeclared(Access("asked the proxy for", host, None, entry))
        for port, event in self._on_this_machine.items():
            if port not in self._own_ports:
                self._judge(event)

    def _judge(self, event: Contacted) -> None:
        host, reach = event.host, self._reach
        self._log.see(host)
        is_this_machine = bool(_THIS_MACHINE.fullmatch(host))
        if not reach.allows(host) and not (is_this_machine and reach.allows("localhost")):
            verb = "looked up" if event.port is None else f"tried to reach port {event.port} of"
            entry = LOCAL if is_this_machine or is_local(host) else host
            self._log.add_undeclared(Access(verb, host, event.program, entry))
        elif len(self.tried_directly) < _MAX_NAMED and host not in self.tried_directly:
            self.tried_directly.append(host)
