"""Network cases, in a network namespace that holds only our own loopback servers."""

import os
import sys
from pathlib import Path

import pytest

from helpers.machine import with_loopback_only
from helpers.skills import COMMAND, TOOL, make_skill, process, run_tests, write

pytestmark = pytest.mark.usefixtures("sandbox")

HOSTS = """
127.0.0.1 localhost app.test
10.1.2.3 private.test
169.254.7.7 link-local.test
::ffff:169.254.7.7 wrapped.test
"""
CLIENT = """
    import http.client, socket, sys, urllib.request
    how, target = sys.argv[1:]
    try:
        if how == "tunnel":
            connection = http.client.HTTPConnection("127.0.0.1", 18080)
            connection.set_tunnel(target)
            connection.request("GET", "/inside")
            print(connection.getresponse().read())
        elif how == "raw":
            connection = socket.create_connection(("127.0.0.1", 18080))
            connection.sendall(target.encode())
            if "wait" in target:
                print(connection.makefile().read())
        else:
            print(urllib.request.urlopen(target, b"body" if how == "post" else None).read())
    except OSError as error:
        print(error)
"""


def run(requests, scope, *arguments, variables=None, **shape):
    """The cases' results, and the requests that our servers got."""
    cases = [
        {"run": [*TOOL, how, target], "network": True, "expect": {"stdout_contains": expected}}
        for how, target, expected in requests
    ]
    make_skill(script=CLIENT, cases=cases, declare={"network": scope}, **shape)
    write(".", {"hosts": HOSTS, "log": ""})
    world = with_loopback_only("--hosts", "hosts", "--log", "log")
    environment = {"PATH": os.environ["PATH"], **(variables or {})}
    result = process(*world, *COMMAND, "test", "demo", *arguments, env=environment).json
    return result["cases"], Path("log").read_text().splitlines()


def test_declared_hosts_are_reached_and_others_fail_the_case():
    requests = [
        ("post", "http://app.test:8000/a?b", "hello"),
        ("tunnel", "APP.test:8000", "hello"),
        ("get", "http://app.test:1/", "502"),
        ("raw", "wait\r\n\r\n", "400"),
        ("get", "http://other.test:8000/", "403"),
        ("raw", "CONNECT hasty.test:443 HTTP/1.1\r\n\r\n", ""),
    ]
    cases, log = run(requests, ["app.test", "@local"], "--allow-local", "--audit", "warn")
    assert [case["ok"] for case in cases] == [True, True, True, True, False, False]
    assert log == ["8000 POST /a?b body", "8000 GET /inside"]
    assert cases[1]["network_hosts"] == {"allowed": ["app.test"], "denied": []}
    assert cases[5]["network_hosts"] == {"allowed": [], "denied": ["hasty.test"]}
    [failure] = cases[4]["failures"]
    assert failure.startswith("undeclared host: the case asked the proxy for other.test.")


@pytest.mark.parametrize(
    ("scope", "arguments", "words"),
    [
        (["*"], ["--allow-local"], 'does not declare "@local"'),
        ("any", ["--allow-local"], 'does not declare "@local"'),
        (["*", "@local"], [], "--allow-local"),
    ],
)
def test_a_local_address_needs_both_the_contract_and_the_caller(scope, arguments, words):
    hosts = ("app.test", "127.0.0.1", "2130706433", "0.0.0.0", "[::1]", "private.test")
    cases, log = run([("get", f"http://{host}:8000/", "403") for host in hosts], scope, *arguments)
    assert [[words in failure for failure in case["failures"]] for case in cases] == [[True]] * len(
        hosts
    )
    assert log == []


def test_a_link_local_address_is_always_refused():
    hosts = ("link-local.test", "wrapped.test", "169.254.7.7", "[fe80::1]")
    cases, _ = run(
        [("get", f"http://{host}/", "403") for host in hosts], ["*", "@local"], "--allow-local"
    )
    assert [["always refused" in failure for failure in case["failures"]] for case in cases] == [
        [True]
    ] * 4


def test_a_capability_narrows_the_hosts():
    narrow = {"effect_scopes": {"network": ["a.far.test"]}}
    [case], _ = run([("get", "http://b.far.test/", "403")], "any", capability=narrow)
    assert case["network_hosts"]["denied"] == ["b.far.test"]


def test_the_operators_proxy_is_used_but_cannot_be_asked_for_more():
    smuggled = "GET http://far.test/wait HTTP/1.1\r\nHost: x\r\n\r\nGET http://other.test/ HTTP/1.1\r\n\r\n"
    requests = [
        ("post", "http://far.test/a", "hello"),
        ("tunnel", "far.test:443", "hello"),
        ("raw", smuggled, "hello"),
    ]
    cases, log = run(requests, ["far.test"], variables={"https_proxy": "http://a:b@127.0.0.1:3128"})
    assert [case["failures"] for case in cases] == [[]] * 3
    assert log == [
        "3128 POST http://far.test/a Basic YTpi body",
        "3128 CONNECT far.test:443 Basic YTpi",
        "3128 GET /inside",
        "3128 GET http://far.test/wait Basic YTpi",
    ]


def test_a_public_address_is_not_local():
    """Only the decision is asked for; the namespace has no route to anywhere."""
    script = (
        "from skillpact.sandbox.command import Egress\n"
        "from skillpact.sandbox.destinations import vetted_addresses\n"
        "print(vetted_addresses('11.0.0.1', Egress(bool, 'closed')))"
    )
    assert (
        process(*with_loopback_only(), sys.executable, "-c", script).stdout
        == "(['11.0.0.1'], False)\n"
    )


def test_a_client_that_ignores_the_proxy_is_told_so():
    script = "import socket; socket.gethostbyname('a.invalid')"
    result = run_tests(script, cases=[{"network": True}], declare={"network": ["a.invalid"]})
    assert [finding["code"] for finding in result["findings"]] == ["X_PROXY_IGNORED"]


def test_network_cases_can_be_skipped():
    [case], log = run([("get", "http://app.test:8000/", "")], ["app.test"], "--skip-network")
    assert (case["skipped"], log) == (True, [])
