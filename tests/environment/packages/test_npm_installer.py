"""`--install` for npm, against a registry on loopback."""

import json
from pathlib import Path

import pytest

from helpers.machine import installed
from helpers.skills import check, commit, failures, make_skill, run_tests, write
from skillpact.environment.options import package_cache

NODE = {"exec": ["node", "npx", "greet", "tool"]}


@pytest.fixture(autouse=True)
def _npm():
    installed("npm")


def skill(dependencies, expected="1.0.0", files=None, **more):
    return {
        "declare": {"exec": ["node"]},
        "cases": [{"run": ["node", "$SKILL_DIR/a.mjs"], "expect": {"stdout_contains": expected}}],
        "files": {
            "a.mjs": "import version from 'greet'; console.log(version);",
            "package.json": json.dumps({"dependencies": dependencies}),
            **(files or {}),
        },
        **more,
    }


def unmet(result):
    [requirement] = [each for each in result["requirements"] if not each["ok"]]
    return requirement


def lock(entry):
    packages = {"": {}, "node_modules/greet": {"version": "1.0.0", **entry}}
    return {"package-lock.json": json.dumps({"lockfileVersion": 3, "packages": packages})}


def test_the_contract_and_package_json_both_hold_and_a_second_run_fetches_nothing(index):
    for version in ("1.0.0", "1.1.0", "2.0.0"):
        index.npm("greet", version)
    requirements = {"packages": [{"ecosystem": "npm", "name": "greet", "version": "!=3,<1.1"}]}
    shape = skill({"greet": "^1 || ^2"}, requirements=requirements)
    for has_fetched in (True, False):
        index.requests.clear()
        result = run_tests("", "--install", **shape)
        assert (failures(result), result["packages"]) == ([], ["npm:greet@1.0.0"])
        assert bool(index.requests) == has_fetched
    assert not Path("demo/node_modules").exists()


def test_a_lock_file_gives_versions_and_hashes_but_no_address(index):
    first, second = index.npm("greet"), index.npm("greet", "1.1.0")
    elsewhere = {"resolved": f"{index.url}/elsewhere/-/greet-1.0.0.tgz"}
    good, bad = (lock({**elsewhere, "integrity": each["integrity"]}) for each in (first, second))
    assert failures(run_tests("", "--install", **skill({"greet": "^1"}, files=good))) == []
    failure = unmet(run_tests("", "--install", **skill({"greet": "^1"}, files=bad)))
    assert "another file than the one that was locked" in failure["fix"]
    assert not any("elsewhere" in path for path in index.requests)


def test_npx_runs_offline_as_it_is_written(index):
    index.npm("greet")
    index.npm("@scope/tool", "2.0.0")
    cases = [
        {"run": ["npx", "-y", spec], "expect": {"stdout_contains": printed}}
        for spec, printed in (("greet@1", "greet 1.0.0"), ("@scope/tool@latest", "tool 2.0.0"))
    ]
    make_skill(declare=NODE, cases=cases)
    [result] = check("--install")["skills"]
    assert (failures(result["tests"]), result["level"]) == ([], "L2-tested")


def test_an_install_script_never_runs_and_is_named_if_a_case_fails(index):
    mark = f"touch canary; node -e \"fetch('{index.url}/canary')\""
    hooks = dict.fromkeys(("preinstall", "install", "postinstall", "prepare"), mark)
    index.npm("greet", scripts=hooks)
    own = {"package.json": json.dumps({"dependencies": {"greet": "1"}, "scripts": hooks})}
    for expected, is_named in (("1.0.0", False), ("what its script builds", True)):
        make_skill(**skill({}, expected, own))
        said = str(check("--install")["skills"][0]["findings"])
        assert ("The install script of greet was not run" in said) == is_named
    assert "/canary" not in index.requests
    assert not list(package_cache().rglob("canary"))


@pytest.mark.parametrize(
    ("version", "files"),
    [
        *((each, None) for each in ("URL/a.tgz", "git+URL/a.git", "owner/repo", "file:..", "..")),
        ("1", lock({"resolved": "git+ssh://git@host.invalid/a.git"})),
        ("1", lock({"link": True})),
    ],
)
def test_only_the_registry_is_a_source(index, version, files):
    shape = skill({"greet": version.replace("URL", index.url)}, files=files)
    failure = unmet(run_tests("", "--install", **shape))
    assert (failure["name"], index.requests) == ("npm:greet", [])
    assert "names an address or a folder" in failure["reason"]


def test_a_missing_version_and_a_missing_login_are_told(index):
    index.npm("greet")
    index.login = "Bearer hunter2"
    assert "your login" in unmet(run_tests("", "--install", **skill({"greet": "9"})))["fix"]
    write(Path.home(), {".npmrc": f"{index.url[5:]}/:_authToken=hunter2\n"})
    failure = unmet(run_tests("", "--install", **skill({"greet": "9"})))
    assert (failure["name"], failure["file"]) == ("npm:greet", "demo/package.json")
    assert "Correct the name or the version" in failure["fix"]


def test_what_the_job_has_installed_is_used_where_it_fits(index):
    index.npm("greet", "2.0.0")
    commit()
    for name in ("greet", "own"):
        files = {"package.json": '{"version": "1.2.0"}', "index.js": "module.exports = '1.2.0'"}
        write(f"node_modules/{name}", files)
    script = {"a.mjs": "import 'own'; import version from 'greet'; console.log(version);"}
    for wanted, expected in (("^1.1", "1.2.0"), ("^2", "2.0.0")):
        assert index.requests == []
        assert (
            failures(run_tests("", "--install", **skill({"greet": wanted}, expected, script))) == []
        )


@pytest.mark.parametrize("content", ['{"dependencies": {"greet": "1",}}', "{}".encode("utf-16")])
def test_a_package_file_that_cannot_be_read_is_named_if_a_case_fails(index, content):
    make_skill(**skill({}, files={"package.json": content}))
    assert "No package of package.json was installed" in str(
        check("--install")["skills"][0]["findings"]
    )
