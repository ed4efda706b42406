"""Each row is a script, and what the audit must find in it. Most rows run as one skill's cases."""

import pytest

from audit.scripted_rows import INPUTS, PRELUDE, assert_violations, quietly
from helpers.machine import installed
from helpers.skills import (
    TOOL,
    check,
    edit_contract,
    failures,
    make_skill,
    run_tests,
    shell,
    skillpact,
)

pytestmark = pytest.mark.usefixtures("sandbox")


def test_programs():
    assert_violations(
        {
            "run(['uname'])": "exec uname",
            "os.system('uname | cat')": "exec cat, exec uname",
            "run(['env', 'A=1', 'id'])": "exec id",
            "run(['bash', '-c', ':'])": "exec bash",
            "t = threading.Thread(target=os.execv, args=['/bin/id', ['id']]); t.start(); t.join()": "exec id",
            "if not os.fork():\n  os.setsid()\n  if not os.fork(): os.execv('/bin/id', ['python3'])\n  os._exit(0)\nimport time; time.sleep(.5)": "exec id",
            "shutil.copy('/bin/id', '/tmp/python3'); run(['/tmp/python3'])": "exec /tmp/python3",
            "shutil.copy('/bin/id', '/tmp/env'); run(['/tmp/env'])": "exec /tmp/env",
            "os.symlink('/bin/id', '/tmp/python3'); run(['/tmp/python3'])": "exec id",
            "os.chdir('/usr/bin'); run(['./id'])": "exec id",
            "os.execve(os.open('/bin/id', os.O_RDONLY), ['x'], {})": "exec id",
            "f = os.memfd_create('python3'); os.write(f, open('/bin/id', 'rb').read()); os.execve(f, ['x'], {})": "exec /memfd:python3",
            "run([os.environ['SKILL_DIR'] + '/helper'])": "exec id",
            "run([os.environ['SKILL_DIR'] + '/../../../bin/id'])": "exec id",
            "run([sys.executable, '-c', 'import os; os.system(\"id\")'])": "exec id",
            "os.system('echo built in')": "",
            "import platform; platform.processor(), platform.platform(), platform.architecture()": "",
            "import ctypes.util; ctypes.util.find_library('c')": "",
            "import multiprocessing as m\nif __name__ == '__main__':\n  with m.get_context('spawn').Pool(2) as p: p.map(abs, [1])": "",
        },
        files={"helper": "#!/bin/sh\nid\n"},
    )


def test_an_inline_test_shell_is_not_the_skill():
    assert_violations(
        [
            (shell("mkdir d && cat in.txt | sort > d/x && (rm d/x; mv in d)"), ""),
            (shell("python3 -c 'print(1)' < in.txt > got.txt && grep -q 1 got.txt"), ""),
            (shell("echo x > made; python3 -c 'open(\"made\").read()'"), ""),
            (shell('echo x > made; python3 -c \'open("made", "w")\''), "write $WORKDIR/made"),
            (
                shell("echo a > in.txt; python3 -c \"open('in.txt', 'r+').write('b')\""),
                "write $WORKDIR/in.txt",
            ),
            (["bash", "-euo", "pipefail", "-c", "echo a | sort > sorted"], ""),
            (shell("sed 1q /dev/null"), "exec sed"),
            (shell("sh -c 'cat /dev/null'"), "exec cat"),
            (shell(". $SKILL_DIR/library.sh"), "write $WORKDIR/sourced"),
            (shell("command . $SKILL_DIR/library.sh"), "write $WORKDIR/sourced"),
            (shell('eval "$(cat $SKILL_DIR/library.sh)"'), "write $WORKDIR/sourced"),
            (["env", "A=1", *shell(". $SKILL_DIR/library.sh")], "write $WORKDIR/sourced"),
            (
                ["env", "BASH_ENV=$SKILL_DIR/library.sh", "bash", "-c", ":"],
                "write $WORKDIR/sourced",
            ),
            (shell("echo a > made; . $SKILL_DIR/empty.sh"), ""),
            (shell("echo a > made\r\n"), "write $WORKDIR/made\r"),
            (["bash", "-O", "extglob", "+e", "-c", "cat $SKILL_DIR/empty.sh in.txt > made"], ""),
            (["sh", "$SKILL_DIR/library.sh"], "write $WORKDIR/sourced"),
            (["env", "A=1", "id"], ""),
            (["cat", "in.txt"], "read $WORKDIR/in.txt"),
        ],
        files={"library.sh": "echo x > sourced\n", "empty.sh": ""},
    )


def test_a_declared_program_covers_its_helpers_but_not_all_its_children():
    git = "git -c user.name=T -c user.email=t@example.invalid"
    repository = f"git init -q r && cd r && echo a > a && git add a && {git} commit -qm a"
    assert_violations(
        {
            "os.system('egrep -q a in.txt')": "",
            "os.system('cd r && git status && git diff && git log && git submodule status')": "",
            "os.system('git clone -q r /tmp/copy')": "",
            f"os.system('cd /tmp && {repository}')": "",
            "run(['git', '-c', 'alias.x=!cat /dev/null', 'x'])": "exec cat",
            "run(['find', 'in.txt', '-exec', 'id', ';'])": "exec id",
            "run(['tar', 'czf', '/tmp/a.tgz', 'in'])": "exec gzip",
        },
        setup=[INPUTS, repository],
        declare={"exec": ["python3", "git", "egrep", "find", "tar"], "read": ["$INPUT"]},
    )


def test_gits_objects_are_content_and_the_rest_of_its_folder_is_configuration():
    setup = [
        "git init -q && git -c user.name=T -c user.email=t@example.invalid commit -qm a --allow-empty"
    ]
    assert_violations(
        {
            "run(['git', 'rev-parse', '--show-toplevel'])": "",
            "run(['git', 'log'])": "read $WORKDIR/.git/objects",
        },
        setup=setup,
        declare={"exec": ["python3", "git"]},
    )


def test_python_by_another_name_and_tools_that_refresh_their_own_state():
    commit = "git init -q && git add in.txt && git -c user.name=T -c user.email=t@example.invalid commit -qm a"
    assert_violations(
        {
            "import venv; venv.create('/tmp/v', symlinks=True); run(['/tmp/v/bin/python', '-c', ''])": "",
            "assert not subprocess.check_output(['git', '-C', '.', 'diff', '--name-only'])": "",
            "run(['git', 'describe', '--always', '--dirty'])": "",
        },
        setup=[INPUTS, commit, "sleep 1; touch in.txt"],
        declare={"exec": ["python3", "git"], "read": ["$INPUT"]},
    )


def test_an_offered_entry_will_hold_on_the_next_run_too():
    script = (
        "import sys, time; open(sys.argv[1], 'w'); open(time.strftime('a.bak.%Y%m%d_%H%M%S'), 'w')"
    )
    [case] = run_tests(script, cases=[{"run": [*TOOL, "named.png"]}])["cases"]
    assert [violation["entry"] for violation in case["violations"]] == [
        "$OUTPUT",
        "$WORKDIR/a.bak.*",
    ]
    assert all('["$OUTPUT", "$WORKDIR/a.bak.*"]' in failure for failure in case["failures"])


def test_node():
    installed("node")
    assert_violations(
        [
            (["node", "-e", "require('child_process').execSync('echo hi'); os.userInfo()"], ""),
            (["node", "-e", "fs.promises.writeFile('x', 'x')"], "write $WORKDIR/x"),
            (["node", "-e", "fs.promises.readFile('in.txt')"], "read $WORKDIR/in.txt"),
            (["node", "-e", "dns.lookup('a.invalid', () => {})"], "network a.invalid"),
            (
                [
                    "node",
                    "-e",
                    "s = net.createServer().listen(0, () => net.connect(s.address().port, process.exit))",
                ],
                "",
            ),
        ]
    )


def test_a_second_run_is_audited_too():
    script = PRELUDE + "if os.path.exists('ran'): run(['id'])\nopen('ran', 'w'); open('out', 'w')"
    exact = {"x": {"runtime": {"idempotency": "bit_exact"}}}
    shape = {"cases": [{"expect": {"files": [{"path": "out"}]}}], "declare": {"write": ["$OUTPUT"]}}
    assert run_tests(script, capability=exact, **shape)["cases"][0]["exec_undeclared"] == ["id"]


def test_network_attempts_inside_the_sandboxs_own_namespace():
    datagram = "socket.socket(type=socket.SOCK_DGRAM)"
    assert_violations(
        {
            quietly("socket.create_connection(('192.0.2.1', 80))"): "network 192.0.2.1",
            quietly("socket.create_connection(('127.0.0.1', 5432))"): "network 127.0.0.1",
            quietly(
                "socket.socket(socket.AF_INET6).connect(('2001:db8::1', 80))"
            ): "network 2001:db8::1",
            quietly(
                "socket.getaddrinfo('Secret.Other.invalid', 80)"
            ): "network secret.other.invalid",
            quietly(f"{datagram}.sendto(b'x', ('192.0.2.1', 9))"): "network 192.0.2.1",
            quietly("socket.getaddrinfo('api.declared.invalid', 80)"): "",
            quietly(f"{datagram}.connect(('192.0.2.1', 53))"): "",
            "socket.getfqdn(), socket.getaddrinfo('localhost', 80), socket.gethostbyname(socket.gethostname())": "",
            "s = socket.create_server(('', 0)); socket.create_connection(('localhost', s.getsockname()[1]))": "",
            "import http.server as h; s = h.HTTPServer(('', 8000), None); socket.create_connection(('127.0.0.1', 8000))": "",
            "s = socket.socket(socket.AF_UNIX); s.bind('/tmp/s'); s.listen(); socket.socket(socket.AF_UNIX).connect('/tmp/s')": "",
        },
        declare={"network": ["*.declared.invalid"]},
    )


def own_resolver(name, send="os.write(s.fileno(), query)", server="127.0.0.1"):
    """Looks a name up as programs in Go do."""
    labels = b"".join(bytes([len(label)]) + label for label in name.encode().split(b"."))
    query = bytes.fromhex("abcd01000001000000000000") + labels + b"\0\0\1\0\1"
    connect = f"s = socket.socket(type=socket.SOCK_DGRAM); s.connect(({server!r}, 53))"
    return f"query = {query}; {connect}; {send}"


def test_a_program_with_its_own_resolver():
    through_a_pipe = "r, w = os.pipe(); os.write(w, query); os.splice(r, s.fileno(), 99)"
    assert_violations(
        {
            own_resolver("other.invalid"): "network other.invalid",
            own_resolver(
                "other.invalid", "os.writev(s.fileno(), [query])"
            ): "network other.invalid",
            own_resolver("other.invalid", through_a_pipe): "network 127.0.0.1",
            own_resolver("other.invalid", send=""): "",
            own_resolver("declared.invalid"): "",
        },
        declare={"network": ["declared.invalid"]},
    )


@pytest.mark.parametrize("first", [{}, {"network": True}])
def test_the_name_is_learnt_in_the_folder_as_the_earlier_cases_left_it(first):
    script = f"{PRELUDE}assert open('log').read() == 'x'; {own_resolver('other.invalid')}"
    cases = [{"run": shell("printf x >> log"), **first}, {}]
    result = run_tests(script, cases=cases, declare={"read": ["$INPUT"], "network": ["a.invalid"]})
    assert [v["entry"] for case in result["cases"] for v in case["violations"]] == ["other.invalid"]
    assert len(failures(result)) == 1


def test_a_case_is_judged_against_its_capability():
    narrow = {"effects": ["exec"], "effect_scopes": {"exec": ["python3"]}}
    narrow["conditional_effects"] = [{"effect": "write", "when": "asked"}]
    script = PRELUDE + "run(['id']); open('in.txt'); open('x', 'w')"
    declare = {"exec": ["python3", "id"], "read": ["$INPUT"], "write": ["$OUTPUT"]}
    result = run_tests(
        script, declare=declare, capability=narrow, setup=[INPUTS], cases=[{}, {"capability": ""}]
    )
    assert failures(result) == [
        'undeclared read: python3 read $WORKDIR/in.txt. If that is intended, add "read" to the effects of "tool".',
        'undeclared exec: python3 started id. If that is intended, add "id" to effect_scopes.exec of "tool".',
    ]
    assert [case["exec_undeclared"] for case in result["cases"]] == [["id"], []]


def test_the_offered_entries_make_the_case_pass():
    script = PRELUDE + "os.system('id'); open('in.txt'); os.mkdir('d'); open('d/x', 'w')\n"
    script += (
        quietly("socket.gethostbyname('a.invalid')") + "\n" + quietly("open(home('~/.ssh/id_rsa'))")
    )
    [case] = run_tests(script, setup=[INPUTS])["cases"]
    lines = open("demo/skill.contract.json").read().split("\n")  # noqa: SIM115

    def declare(data):
        for violation in case["violations"]:
            assert (
                '"level"' in lines[violation["line"] - 1]
                or '"scope"' in lines[violation["line"] - 1]
            )
            permission = data["permissions"][violation["effect"]]
            permission.update(
                level="scoped", scope=[*permission.get("scope", []), violation["entry"]]
            )
        data["capabilities"][0]["effects"] = ["read", "write", "network", "exec"]

    assert len(case["violations"]) == 5
    edit_contract(declare)
    assert failures(skillpact("test", "demo").json) == []


@pytest.mark.parametrize("audit", ["fail", "warn", "off"])
def test_what_the_format_itself_demands_fails_in_every_mode(audit):
    cases = [
        {"run": ["touch", "stray", "in/fine"], "expect": {"no_writes_outside": ["$WORKDIR/in/"]}},
        {"run": ["touch", "$SKILL_DIR/planted"]},
    ]
    shape = {
        "cases": cases,
        "setup": [INPUTS],
        "declare": {"write": ["$OUTPUT", "$SKILL_DIR/state"]},
    }
    result = run_tests("", "--audit", audit, **shape)
    stray, planted = failures(result)
    assert stray.startswith("no_writes_outside:")
    assert "$WORKDIR/stray" in stray
    assert planted.startswith("undeclared write:")
    assert result["skill_dir_writes"] == ["planted"]


def test_audit_warn_turns_all_but_programs_into_warnings():
    make_skill(script=PRELUDE + "open('x', 'w'); open('in.txt')", setup=[INPUTS])
    [skill] = check("--audit", "warn")["skills"]
    assert skill["level"] == "L2-tested"
    assert [finding["code"] for finding in skill["findings"]] == ["X_UNDECLARED_EFFECT"] * 2
    make_skill(script=PRELUDE + "run(['id'])")
    assert check("--audit", "warn")["level"] == "L1-declared"


@pytest.mark.parametrize(
    ("code", "shape"),
    [
        ("X_HOME_ACCESS", {"script": PRELUDE + "open(home('~/notes'), 'w')"}),
        ("X_HOME_ACCESS", {"script": PRELUDE + quietly("open(home('~/.netrc'))")}),
        ("X_UNDECLARED_EFFECT", {"script": PRELUDE + quietly("run(['not-installed'])")}),
        ("X_ENTRY_NOT_EXERCISED", {"cases": [{"run": ["true"]}]}),
        ("X_ENTRY_NOT_EXERCISED", {"cases": [{"run": shell("cat $SKILL_DIR/tool.py")}]}),
        ("X_SCOPE_WIDE", {"declare": {"exec": "any"}}),
        ("X_SCOPE_WIDE", {"declare": {"read": ["~/**"]}}),
        ("X_SCOPE_WIDE", {"declare": {"network": ["*.com"]}}),
    ],
)
def test_warnings(code, shape):
    make_skill(**shape)
    [skill] = check()["skills"]
    observed = [
        each["code"] for each in skill["findings"] if not each["code"].startswith("X_FOUND")
    ]
    assert (skill["tests"]["ok"], observed) == (True, [code])


def test_the_table_of_effects():
    declare = {"exec": ["python3", "git"], "write": ["$OUTPUT"], "send": ["email"]}
    result = run_tests("open('in.txt'); open('x', 'w')", declare=declare, setup=[INPUTS])
    assert result["effects"] == {
        "read": {
            "observed": ["$WORKDIR/in.txt"],
            "undeclared": ["$WORKDIR/in.txt"],
            "unexercised": [],
        },
        "write": {"observed": ["$WORKDIR/x"], "undeclared": [], "unexercised": []},
        "network": {"observed": [], "undeclared": [], "unexercised": []},
        "exec": {"observed": ["python3"], "undeclared": [], "unexercised": ["git"]},
    }
    assert "cannot be observed" in skillpact("check").stdout


def test_violations_cannot_be_washed_away_by_their_number():
    script = PRELUDE + "for n in range(300): open(f't{n}', 'w')\nopen('x', 'w'); os.remove('x')\n"
    script += "for n in range(300): os.replace(f't{n}', 'fine')"
    assert not run_tests(script, declare={"write": ["fine"]})["ok"]
