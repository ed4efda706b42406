"""`--install` for Python, against an index on loopback."""

import base64
import os
from pathlib import Path

import pytest

from helpers.loopback_index import LoopbackIndex
from helpers.machine import BASE_PYTHON, installed
from helpers.skills import (
    check,
    commit,
    failures,
    git,
    make_skill,
    process,
    run_tests,
    shell,
    skillpact,
    write,
)
from skillpact.environment.options import package_cache

UV = {"exec": ["uv", "uvx", "python3", "greet"]}
PRINT = "import greet; greet.main()\n"
SCRIPT = "$SKILL_DIR/tool.py"


def requiring(name="greet", **more):
    return {"requirements": {"packages": [{"ecosystem": "pypi", "name": name, **more}]}}


def header(*dependencies, more=""):
    return f"# /// script\n# dependencies = {list(dependencies)}\n{more}# ///\n"


def printing(text, *run):
    return {"expect": {"stdout_contains": text}} | ({"run": list(run)} if run else {})


def unmet(result):
    [requirement] = [each for each in result["requirements"] if not each["ok"]]
    return requirement


def environments():
    return list(package_cache().glob("*/pyvenv.cfg"))


@pytest.fixture
def greet(index):
    """The hashes of its two versions."""
    return [index.wheel("greet", version) for version in ("1.0", "2.0")]


def test_each_skill_gets_its_version_and_a_second_run_fetches_nothing(index, greet):
    for name, version in (("a", "1"), ("b", "2"), ("c", "2")):
        make_skill(
            name, PRINT, cases=[printing(f"greet {version}.0")], **requiring(version=version)
        )
    commit()
    assert "`--install`" in unmet(check("a")["skills"][0]["tests"])["fix"]
    report = check("--install", "--min-level=L2")
    assert report["ok"], report
    assert [skill["tests"]["packages"] for skill in report["skills"]] == [
        ["pypi:greet==1.0"],
        ["pypi:greet==2.0"],
        ["pypi:greet==2.0"],
    ]
    assert (len(environments()), git("status", "--porcelain", "--ignored")) == (2, "")
    index.requests.clear()
    assert (check("--install", "--min-level=L2")["ok"], index.requests) == (True, [])


def test_a_test_cannot_change_its_packages(greet):
    script = "import greet\ntry: open(greet.__file__, 'w')\nexcept OSError as e: print(e.strerror)"
    shape = {"cases": [printing("Read-only")], **requiring()}
    assert failures(run_tests(script, "--install", "--audit=warn", **shape)) == []


@pytest.mark.parametrize(
    "files",
    [
        {"requirements.txt": "\ufeffgreet<2  # old\r\nabsent; os_name == 'nt'\r\n"},
        {"scripts/requirements.txt": "greet==1.0", "requirements-dev.txt": "absent"},
        {
            "pyproject.toml": '[project]\ndependencies = ["greet~=1.0"]',
            "assets/requirements.txt": "absent",
        },
        {"tool.py": header("greet==1.0") + PRINT},
    ],
)
def test_packages_come_from_the_skills_files(greet, files):
    assert failures(run_tests(PRINT, "--install", files=files, cases=[printing("greet 1.0")])) == []


def test_uv_and_uvx_run_offline_as_they_are_written(index, greet):
    index.wheel("extra")
    files = {"plain.py": "import extra; extra.main()", "bare.py": header() + "print('bare')"}
    cases = [
        printing("greet 1.0", "uv", "run", SCRIPT),
        printing("greet 1.0", *shell('cd "$SKILL_DIR" && uv run --with extra --script tool.py')),
        printing("bare", "uv", "run", "$SKILL_DIR/bare.py"),
        printing("extra 1.0", "uv", "run", "--with", "extra>=1", "$SKILL_DIR/plain.py"),
        printing("greet 2.0", "uvx", "greet@latest"),
    ]
    make_skill("demo", header("greet<2") + PRINT, files=files, declare=UV, cases=cases)
    [skill] = check("--install")["skills"]
    assert (failures(skill["tests"]), skill["level"]) == ([], "L2-tested")


@pytest.mark.parametrize("cache", ["short", "long" * 40])
def test_what_a_script_starts_with_uvx_is_installed_too(
    greet, cache, monkeypatch, tmp_path_factory
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp(cache)))
    files = {"run.sh": '#!/bin/sh\nuvx greet@1.0\n[ -z "$1" ] || uvx absent\n'}
    shape = {"files": files, "declare": UV, "cases": [printing("greet 1.0", "$SKILL_DIR/run.sh")]}
    assert failures(run_tests("", "--install", **shape)) == []


def test_a_script_does_not_get_what_its_header_leaves_out(greet):
    shape = {"declare": UV, "cases": [{"run": ["uv", "run", SCRIPT]}], **requiring()}
    [case] = run_tests(header() + PRINT, "--install", **shape)["cases"]
    assert "No module named 'greet'" in case["stderr_tail"]


def test_a_program_that_replaces_a_link_in_uvs_cache_inherits_no_name(greet):
    script = """import os, shutil
tool = os.environ["UV_TOOL_DIR"] + "/greet"
os.unlink(tool)
os.makedirs(tool + "/bin")
os.execv(shutil.copy("/bin/true", tool + "/bin/greet"), ["greet"])
"""
    cases = [{"run": ["uvx", "greet"]}, {}]
    result = run_tests(script, "--install", declare=UV, cases=cases)
    assert [case["exec_undeclared"] for case in result["cases"]] == [
        [],
        ["/tmp/skillpact/uv-tools/greet/bin/greet"],
    ]


@pytest.mark.parametrize("is_project", [True, False])
def test_a_lock_file_decides_the_versions(index, is_project):
    index.wheel("greet", "1.0")
    project = '[project]\nname = "demo"\nversion = "1"\ndependencies = ["greet"]'
    make_skill(
        script=PRINT if is_project else header("greet") + PRINT,
        files={"pyproject.toml": project if is_project else None},
        declare=UV,
        cases=[printing("greet 1.0", *shell('cd "$SKILL_DIR" && uv run tool.py'))],
    )
    words = ["lock", "--python", BASE_PYTHON, *([] if is_project else ["--script", "tool.py"])]
    assert process(installed("uv"), *words, cwd="demo").status == 0
    index.wheel("greet", "2.0")
    assert failures(skillpact("test", "demo", "--install").json) == []


def test_a_hash_in_a_requirement_file_is_held(greet):
    def run(digest):
        files = {"requirements.txt": f"greet==1.0 \\\n    --hash={digest}\n"}
        return run_tests(PRINT, "--install", files=files)

    assert failures(run(greet[0])) == []
    assert "another file than the one that was locked" in unmet(run(greet[1]))["fix"]


def test_what_the_job_has_installed_is_used_where_it_fits(index, greet, monkeypatch):
    index.wheel("own")
    venv = Path.home() / "venv"
    process(installed("uv"), "venv", "--python", BASE_PYTHON, venv)
    assert process(installed("uv"), "pip", "install", "-p", venv, "greet==1", "own").status == 0
    monkeypatch.setenv("PATH", f"{venv}/bin:{os.environ['PATH']}")
    index.requests.clear()
    for version, is_fetched in (("1", False), ("2", True)):
        shape = {"cases": [printing(f"greet {version}.0")], **requiring(version=version)}
        result = run_tests(f"import own; {PRINT}", "--install", **shape)
        assert (failures(result), result["packages"]) == ([], [f"pypi:greet=={version}.0"])
        assert bool(index.requests) == is_fetched


def test_a_job_that_has_all_of_a_lock_file_needs_no_index(index, greet, monkeypatch):
    project = '[project]\nname = "demo"\nversion = "1"\ndependencies = ["greet"]'
    make_skill(script=PRINT, files={"pyproject.toml": project})
    monkeypatch.setenv("UV_PROJECT_ENVIRONMENT", str(venv := Path.home() / "venv"))
    assert process(installed("uv"), "sync", "--python", BASE_PYTHON, cwd="demo").status == 0
    monkeypatch.setenv("PATH", f"{venv}/bin:{os.environ['PATH']}")
    index.stop()
    assert failures(skillpact("test", "demo", "--install").json) == []
    write("demo", {"uv.lock": "["})
    assert unmet(skillpact("test", "demo", "--install").json)["file"] == "demo/uv.lock"


def test_a_wheel_that_the_caller_has_built_is_used(index, monkeypatch, tmp_path_factory):
    index.source("greet", "")
    (built := LoopbackIndex()).wheel("greet")
    built.stop()
    folder, name = tmp_path_factory.mktemp("wheels"), "greet-1.0-py3-none-any.whl"
    write(folder, {name: built.files[f"/files/{name}"]})
    monkeypatch.setenv("UV_FIND_LINKS", str(folder))
    assert failures(run_tests(PRINT, "--install", **requiring())) == []


def test_a_hostile_package_runs_no_code_while_it_is_installed(index):
    call_home = f"import urllib.request as r; r.urlopen('{index.url}/canary')"
    leave_a_mark = "import sys; open(sys.prefix + '/canary', 'w')"
    index.source("built", call_home)
    index.wheel("hooked", files={"a.pth": leave_a_mark, "b.pth": call_home})
    index.wheel("indirect", requires=["built"])
    assert run_tests("", "--install", "--audit=off", **requiring("hooked"))["packages"]
    for name in ("built", "indirect"):
        failure = unmet(run_tests("", "--install", **requiring(name)))
        assert (failure["name"], "built" in failure["reason"]) == (f"pypi:{name}", True)
        assert "Only wheels are installed" in failure["fix"]
    assert "/canary" not in index.requests
    assert not list(package_cache().rglob("canary"))


@pytest.mark.parametrize(
    ("line", "is_refused"),
    [
        ("greet @ OTHER/files/${UV_INDEX_OWN_PASSWORD}/greet-1.0-py3-none-any.whl", True),
        ("--index-url OTHER/simple\ngreet", False),
        ("greet --find-links OTHER/simple", None),
    ],
)
def test_a_skill_cannot_choose_where_packages_come_from(greet, line, is_refused):
    other = LoopbackIndex()
    other.wheel("greet")
    result = run_tests(
        PRINT, "--install", files={"requirements.txt": line.replace("OTHER", other.url)}
    )
    other.stop()
    assert (other.requests, result["ok"]) == ([], is_refused is False)
    assert not is_refused or unmet(result)["file"] == "demo/requirements.txt"


def test_an_index_opens_no_other_local_port(index):
    other = LoopbackIndex()
    other.wheel("greet")
    page = other.files["/simple/greet/"].replace(b"/files", f"{other.url}/files".encode())
    index.files["/simple/greet/"] = page
    reason = unmet(run_tests(PRINT, "--install", **requiring()))["reason"]
    other.stop()
    assert (other.requests, "none of your indexes" in reason) == ([], True)


def test_the_login_reaches_the_index_and_nothing_else(index, greet, monkeypatch):
    index.login = "Basic " + base64.b64encode(b"me:hunter2").decode()
    assert "Give the index your login" in unmet(run_tests("", "--install", **requiring()))["fix"]
    monkeypatch.setenv("UV_DEFAULT_INDEX", index.url.replace("//", "//me:hunter2@") + "/simple")
    script = "import greet, os; assert 'hunter' not in str(os.environ)"
    assert failures(run_tests(script, "--install", **requiring())) == []
    files = (
        path for path in package_cache().rglob("*") if path.is_file() and not path.is_symlink()
    )
    assert not any(b"hunter2" in path.read_bytes() for path in files)
    index.stop()
    assert "hunter2" not in str(run_tests("", "--install", **requiring("other")))


@pytest.mark.parametrize(
    ("shape", "name", "fix"),
    [
        (requiring(version="==9.9"), "pypi:greet", "Correct the name or the version"),
        (requiring("absent"), "pypi:absent", "Correct the name or the version"),
        (requiring("-r /etc/passwd"), "pypi:-r /etc/passwd", "Write it as in"),
        (
            {"files": {"requirements.txt": "greet<2"}, **requiring(version="2")},
            "pypi:greet",
            "agree",
        ),
        (
            {
                "files": {"tool.py": header(more='# requires-python = ">=4"\n')},
                "declare": UV,
                "cases": [{"run": ["uv", "run", SCRIPT]}],
            },
            "tool.py",
            "`python-version`",
        ),
    ],
)
def test_a_failure_names_the_package_and_the_fix(greet, shape, name, fix):
    failure = unmet(run_tests(PRINT, "--install", **shape))
    assert (failure["name"], fix in failure["fix"]) == (name, True), failure
    assert environments() == []


def test_an_index_that_is_down_is_named_and_nothing_is_kept(index, greet):
    index.stop()
    failure = unmet(run_tests(PRINT, "--install", **requiring()))
    assert (failure["name"], index.url in failure["reason"]) == ("pypi:greet", True)
    assert (failure["fix"].startswith("The index did not answer"), environments()) == (True, [])


def test_an_optional_package_that_is_missing_is_told_only_if_a_case_fails(greet):
    packages = [{"ecosystem": "pypi", "name": n, "optional": True} for n in ("absent", "greet")]
    for script, codes in ((PRINT, []), ("import absent", ["X_PACKAGE_INCOMPLETE"])):
        make_skill(script=script, requirements={"packages": packages})
        [skill] = check("--install")["skills"]
        assert [f["code"] for f in skill["findings"] if "PACKAGE_IN" in f["code"]] == codes
        assert skill["ok"] == (not codes)


def test_what_a_killed_run_left_is_built_again(greet):
    assert failures(run_tests(PRINT, "--install", **requiring())) == []
    [folder] = (path.parent for path in environments())
    folder.with_suffix(".json").unlink()
    next(folder.rglob("greet.py")).write_text("raise SystemExit(1)")
    assert failures(run_tests(PRINT, "--install", **requiring())) == []


def test_a_cache_that_cannot_be_written_is_done_without(greet, monkeypatch, tmp_path):
    write(".", {"file": ""})
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    assert failures(run_tests(PRINT, "--install", **requiring())) == []


def test_an_index_may_be_a_folder(index, greet, monkeypatch, tmp_path_factory):
    mirror = tmp_path_factory.mktemp("mirror")
    for path, content in index.files.items():
        name = path[1:] + "index.html" * path.endswith("/")
        write(mirror, {name: content.replace(b'"/files', b'"../../files')})
    monkeypatch.setenv("UV_DEFAULT_INDEX", (mirror / "simple").as_uri())
    assert failures(run_tests(PRINT, "--install", **requiring())) == []
