"""Programs in the layouts of runners and of developers' homes."""

import os
import shutil
from pathlib import Path

import pytest

from helpers.machine import installed
from helpers.skills import check, failures, make_skill, run_tests, shell, write

pytestmark = pytest.mark.usefixtures("sandbox")

SCRIPT = "#!/bin/sh\n"
CERTIFICATE = "-----BEGIN CERTIFICATE-----\nQUJD\n-----END CERTIFICATE-----\n"


def put_on_path(monkeypatch, folder):
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")


def assert_clean(*commands, programs, **shape):
    cases = [{"run": shell(command), "capability": ""} for command in commands]
    make_skill(cases=cases, declare={"exec": programs}, **shape)
    [skill] = check()["skills"]
    assert [(c["failures"], c["stderr_tail"]) for c in skill["tests"]["cases"] if not c["ok"]] == []
    codes = [finding["code"] for finding in skill["findings"]]
    assert (skill["level"], codes) == ("L2-tested", ["UNTESTED_CAPABILITY"])


@pytest.mark.parametrize(
    ("program", "marks"),
    [("bin/tool", ["VERSION"]), ("bin/tool", ["release"]), ("tool", ["a.so", "b.so", "c.so.1"])],
)
def test_a_program_with_a_folder_of_its_own(monkeypatch, program, marks):
    top = Path.home() / "sdk/1.0"
    hidden = [".token", "etc/rc", "credentials.json", "../other"]
    body = f"{SCRIPT}{top}/pkg/mkdir -p ~/.config/tool && : > ~/.config/tool/state"
    write(top, dict.fromkeys([*marks, *hidden, "conf/needed", "pkg/mkdir"], "") | {program: body})
    shutil.copy("/bin/mkdir", top / "pkg/mkdir")
    (Path.home() / "bin").mkdir()
    (Path.home() / "bin/tool").symlink_to(top / program)
    put_on_path(monkeypatch, Path.home() / "bin")
    monkeypatch.setenv("TOOL_HOME", str(top))
    monkeypatch.setenv("OTHER_HOME", str(top.parent))
    assert_clean(
        'tool && test -e "$TOOL_HOME/conf/needed" -a -z "$OTHER_HOME"',
        *(f"test ! -e {top}/{name}" for name in hidden),
        programs=["tool"],
    )
    [failure] = failures(
        run_tests(
            f"import os; os.system('{top}/pkg/mkdir /tmp/x')",
            requirements={"binaries": [{"name": "tool"}]},
        )
    )
    assert failure.startswith("undeclared exec"), "its parts are its own, and no other program's"


def test_a_checkout_with_a_version_file_is_no_installation(monkeypatch):
    top = Path.home() / "project"
    write(top, {"bin/tool": SCRIPT, "VERSION": "", ".git/HEAD": "", "notes": ""})
    put_on_path(monkeypatch, top / "bin")
    assert_clean(f"tool && test ! -e {top}/notes", programs=["tool"])


@pytest.mark.parametrize("shells", [[], ["bash"]])
def test_an_installed_scripts_utilities_whether_or_not_its_shell_is_declared(monkeypatch, shells):
    write(Path.home(), {"bin/tool": "#!/usr/bin/env bash\ndirname a | sed 1q"})
    put_on_path(monkeypatch, Path.home() / "bin")
    assert_clean("tool", programs=["tool", *shells])


def test_rustup_is_asked_for_the_toolchain(monkeypatch):
    home = Path.home()
    real = home / ".rustup/toolchains/stable"
    write(real, {"bin/cargo": f"{SCRIPT}rustc", "bin/rustc": SCRIPT, "lib/x": ""})
    answer = f'{SCRIPT}test "$1" = which && echo {real}/bin/$2'
    write(home / ".cargo", {"bin/rustup": answer, "credentials.toml": ""})
    (home / ".cargo/bin/cargo").symlink_to("rustup")
    put_on_path(monkeypatch, home / ".cargo/bin")
    assert_clean(f"cargo && test ! -e {home}/.cargo/credentials.toml", programs=["cargo"])


def test_what_a_compiler_built_is_the_skills_own_code():
    installed("cc")
    build = "cc -o /tmp/a $SKILL_DIR/a.c"
    cases = [
        f"{build} && /tmp/a",
        f"{build} && /tmp/a x",
        f"{build} && cp /bin/id /tmp/a && /tmp/a",
    ]
    source = '#include <stdlib.h>\nint main(int n, char **_) { return n > 1 && system("id"); }'
    result = run_tests(
        cases=[{"run": shell(case)} for case in cases],
        declare={"exec": ["cc"]},
        files={"a.c": source},
    )
    assert [case["exec_undeclared"] for case in result["cases"]] == [[], ["id"], ["/tmp/a"]]
    assert len(failures(result)) == 2


@pytest.mark.parametrize("is_moved", [False, True])
def test_playwrights_browsers_without_their_profiles(monkeypatch, is_moved):
    folder = Path.home() / ("browsers" if is_moved else ".cache/ms-playwright")
    write(folder, {"chromium-1200/linux/chrome": SCRIPT, "mcp-chrome-1234567/Cookies": ""})
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("PLAYWRIGHT_BROWSERS_PATH", str(folder) * is_moved)
    assert_clean(
        '"$PLAYWRIGHT_BROWSERS_PATH/chromium-1200/linux/chrome"',
        'test "$(ls "$PLAYWRIGHT_BROWSERS_PATH")" = chromium-1200',
        programs=["python3", "chrome"],
    )


def test_chrome_calls_nobody_by_itself():
    if not (chrome := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chrome")
    name = os.path.basename(chrome)
    assert_clean(f"{name} --headless --no-sandbox --dump-dom about:blank", programs=[name])


def test_certificates_inside_an_installation_that_is_behind_a_link(monkeypatch):
    write(Path.home() / "tools-1", {"bin/tool": SCRIPT, "lib/ca.pem": CERTIFICATE})
    (Path.home() / "tools").symlink_to("tools-1")
    put_on_path(monkeypatch, Path.home() / "tools/bin")
    monkeypatch.setenv("SSL_CERT_FILE", str(Path.home() / "tools/lib/ca.pem"))
    assert_clean('tool && grep -q QUJD "$SSL_CERT_FILE"', programs=["tool"])


def test_the_callers_certificates_without_the_keys_beside_them(monkeypatch):
    folder = Path.home() / "company"
    files = {"ca.pem": f"CANARY\n{CERTIFICATE}", "all/1a2b3c4d.0": CERTIFICATE, "all/key": "CANARY"}
    write(folder, files)
    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(folder / "ca.pem"))
    monkeypatch.setenv("SSL_CERT_DIR", str(folder / "all"))
    monkeypatch.setenv("CURL_CA_BUNDLE", str(folder / "absent"))
    assert_clean(
        'grep -q QUJD "$NODE_EXTRA_CA_CERTS" && grep -q QUJD "$SSL_CERT_DIR/1a2b3c4d.0"',
        f'! grep -r CANARY {folder} && test -z "$CURL_CA_BUNDLE"',
        programs=["python3"],
    )
