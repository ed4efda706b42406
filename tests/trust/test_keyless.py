"""The unmodified Sigstore client, against an instance of our own in a namespace with no way out."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from helpers.loopback_sigstore import AMBIENT, ISSUER, SIGNER, WORKFLOW, Instance
from helpers.machine import installed, with_loopback_only
from helpers.skills import (
    COMMAND,
    check,
    codes,
    edit_contract,
    findings,
    make_skill,
    process,
    skillpact,
    write,
)
from skillpact.skill.loader import load_skill
from skillpact.trust import keyless
from skillpact.trust.payload import signed_bytes


def sign(instance, folder, *options, variables=AMBIENT):
    skillpact("hash", folder, "--trust-config", instance.config_file)
    command = [*COMMAND, "sign-sigstore", folder, "--trust-config", instance.config_file, *options]
    return process(*with_loopback_only(), *instance.serving(), *command, env=os.environ | variables)


@pytest.fixture(scope="module")
def signed_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("signed")
    instance = Instance(folder / "instance")
    ran = sign(instance, make_skill(folder / "demo"))
    assert ran.json["trusted_key"] == SIGNER, ran
    return instance, folder / "demo"


@pytest.fixture
def instance(signed_once):
    shutil.copytree(signed_once[1], "demo")
    return signed_once[0]


def entry():
    return json.loads(Path("demo/skill.contract.json").read_text())["integrity"]["signatures"][0]


def edit_entry(change):
    edit_contract(lambda data: change(data["integrity"]["signatures"][0]))


def test_only_the_whole_identity_and_issuer_give_l3(instance, sandbox):
    others = [
        SIGNER[:-1],
        SIGNER + "x",
        SIGNER.replace(ISSUER, "https://a.invalid"),
        SIGNER.replace("sigstore:", "sigstore-staging:"),
    ]
    config = ("--trust-config", instance.config_file)
    assert check(*config, "--trusted-key", SIGNER)["level"] == "L3-signed"
    assert check(*config, "--trusted-key", *others)["level"] == "L2-tested"


@pytest.mark.parametrize(
    "forge",
    [
        lambda entry: entry.update(identity=entry["identity"].replace("acme", "other")),
        lambda entry: entry.update(issuer="https://a.invalid"),
        lambda entry: entry.update(issuer=""),
        lambda entry: entry.update(role="reviewer"),
        lambda entry: entry.update(bundle={}),
        lambda entry: entry["bundle"]["verificationMaterial"]["tlogEntries"][0].update(
            logIndex="2"
        ),
        lambda entry: entry["bundle"]["verificationMaterial"]["tlogEntries"][0].pop(
            "inclusionProof"
        ),
    ],
)
def test_a_forgery_is_invalid(instance, forge):
    edit_entry(forge)
    assert codes("demo", "--trust-config", instance.config_file) == ["SIGNATURE_INVALID"]


def test_a_changed_file_is_refused_with_or_without_a_new_hash(instance):
    write("demo", {"tool.py": "changed"})
    [finding] = findings("demo", "--trust-config", instance.config_file)
    assert "skillpact sign-sigstore demo" in finding["message"]
    original = entry()
    skillpact("hash", "demo")
    edit_contract(lambda data: data["integrity"].update(signatures=[original]))
    assert codes("demo", "--trust-config", instance.config_file) == ["SIGNATURE_INVALID"]


def test_another_root_is_an_unknown_log_and_not_a_forgery(instance, sandbox):
    for config in ([], ["--trust-config", Instance("other").config_file]):
        [finding] = findings("demo", *config)
        assert (finding["code"], "unknown log" in finding["message"]) == (
            "SIGSTORE_UNVERIFIED",
            True,
        )
        assert skillpact("verify", "demo", *config).json["signatures"] == {SIGNER: None}
        assert check("--trusted-key", SIGNER, *config)["level"] == "L2-tested"


@pytest.mark.parametrize(
    ("part", "words"),
    [("certificateAuthorities", "certificate authority"), ("ctlogs", "certificate log")],
)
def test_a_key_that_sigstore_has_changed_is_not_taken_for_a_forgery(instance, part, words):
    config, other = (
        json.loads(each.config_file.read_text()) for each in (instance, Instance("other"))
    )
    config["trustedRoot"][part] = other["trustedRoot"][part]
    write(".", {"mixed.json": "\ufeff" + json.dumps(config)})
    [finding] = findings("demo", "--trust-config", "mixed.json")
    assert (finding["code"], words in finding["message"]) == ("SIGSTORE_UNVERIFIED", True)
    edit_contract(lambda data: data["skill"].update(version="2.0.0"))
    assert codes("demo", "--trust-config", "mixed.json") == ["SIGNATURE_INVALID"]


def test_a_release_is_verified_under_the_root_that_signing_fetched(sandbox):
    """The loopback instance stands for the public one after a change of keys."""
    instance = Instance("instance")
    script = (
        "import sys; from sigstore.models import ClientTrustConfig as Config\n"
        "from skillpact.cli import main\n"
        "Config.production = lambda: Config.from_json(open('instance/trust.json').read())\n"
        "sys.exit(main())"
    )
    release = ("release", make_skill(), "-o", "out", "--sign", "sigstore", "--format", "json")
    command = (*with_loopback_only(), *instance.serving(), sys.executable, "-c", script, *release)
    assert process(*command, env=os.environ | AMBIENT).json["level"] == "L3-signed"


def test_many_skills_are_signed_with_one_login():
    instance = Instance("instance")
    skills = [str(make_skill(f"skills/{name}")) for name in "abc"]
    assert sign(instance, "skills").json["skills"] == skills
    assert Path("instance/logins").read_text() == "login\n"
    for skill in skills:
        assert skillpact("verify", skill, "--trust-config", instance.config_file).status == 0


def test_signing_goes_on_when_its_certificate_expires():
    instance = Instance("instance")
    skills = [make_skill(f"skills/{name}") for name in "abc"]
    skillpact("hash", "skills")
    script = """if True:
        import sys
        from sigstore import sign
        from skillpact.cli import main
        real, calls = sign.Signer.sign_artifact, []
        def expiring(signer, payload):
            calls.append(payload)
            if len(calls) == 2:
                raise sign.ExpiredCertificate
            return real(signer, payload)
        sign.Signer.sign_artifact = expiring
        sys.exit(main())
    """
    config = ("--trust-config", instance.config_file)
    command = (sys.executable, "-c", script, "sign-sigstore", "skills", *config)
    process(*with_loopback_only(), *instance.serving(), *command, env=os.environ | AMBIENT)
    assert Path("instance/logins").read_text() == "login\n" * 2
    assert [skillpact("verify", skill, *config).status for skill in skills] == [0, 0, 0]


def test_a_stranger_who_calls_a_reusable_workflow_does_not_sign_as_its_owner(instance, sandbox):
    token = instance.token(caller="stranger/skills")
    signer = sign(instance, "demo", "--identity-token", token, variables={}).json["trusted_key"]
    assert signer == f"{SIGNER}|https://github.com/stranger/skills"
    trusting = ("--trust-config", instance.config_file, "--trusted-key")
    assert [check(*trusting, key)["level"] for key in (SIGNER, signer)] == [
        "L2-tested",
        "L3-signed",
    ]


def test_a_contract_cannot_choose_the_staging_root(instance):
    edit_entry(lambda entry: entry.update(instance="staging"))
    assert "did not ask for" in findings()[0]["message"]
    assert "unknown log" in skillpact("verify", "demo", "--staging").json["findings"][0]["message"]


def test_a_token_a_role_and_staging(instance):
    token = instance.token("acme/review/.github/workflows/r.yml@refs/heads/main")
    ran = sign(
        instance, "demo", "--identity-token", token, "--role", "reviewer", "--staging", variables={}
    )
    assert ran.json["trusted_key"].startswith(
        f"sigstore-staging:{ISSUER}|https://github.com/acme/review/"
    )
    assert sign(instance, "demo").status == 0
    verified = skillpact("verify", "demo", "--trust-config", instance.config_file).json
    assert verified["signatures"] == {SIGNER: True, ran.json["trusted_key"]: True}


def test_a_service_that_is_down_leaves_the_contract_as_it_was(instance):
    before = Path("demo/skill.contract.json").read_bytes()
    command = [*COMMAND, "sign-sigstore", "demo", "--trust-config", instance.config_file]
    ran = process(*with_loopback_only(), *command, "--identity-token", instance.token())
    assert (ran.status, ran.json["error"][:22]) == (3, "Sigstore did not sign:")
    assert Path("demo/skill.contract.json").read_bytes() == before


def test_a_missing_permission_is_named_first(monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    assert "id-token: write" in skillpact("sign-sigstore", "absent").json["error"]


def test_a_bad_trust_configuration_is_wrong_usage(instance):
    write(".", {"bad.json": '{\n"mediaType": 1}'})
    assert (
        skillpact("verify", "demo", "--trust-config", "bad.json")
        .json["error"]
        .startswith("bad.json:2:14")
    )
    assert [
        skillpact("verify", "demo", "--trust-config", name).status
        for name in ("bad.json", "absent")
    ] == [2, 2]


def test_without_the_library_a_signature_is_unchecked(instance, monkeypatch):
    monkeypatch.setattr("skillpact.support.extras.has_extra", lambda name: False)
    [finding] = findings()
    assert (finding["code"], ".[sigstore]" in finding["message"]) == (
        "SIGSTORE_UNVERIFIED",
        True,
    )


def test_cosign_accepts_the_bundle(instance):
    root = json.loads(instance.config_file.read_text())["trustedRoot"]
    payload = signed_bytes(load_skill("demo").contract, "author")
    write(
        ".",
        {
            "root.json": json.dumps(root),
            "bundle.json": json.dumps(entry()["bundle"]),
            "payload": payload,
            "other": "x",
        },
    )
    cosign = [
        *with_loopback_only(),
        installed("cosign"),
        "verify-blob",
        "--trusted-root",
        "root.json",
        "--bundle",
        "bundle.json",
    ]
    cosign += [
        "--certificate-identity",
        f"https://github.com/{WORKFLOW}",
        "--certificate-oidc-issuer",
        ISSUER,
    ]
    assert (process(*cosign, "payload").status, process(*cosign, "other").status) == (0, 1)


@pytest.mark.parametrize("is_staging", [False, True])
def test_the_library_still_ships_its_roots(is_staging):
    assert json.loads(keyless.packaged_root(is_staging=is_staging).read_text())["tlogs"]


def test_a_production_bundle_verifies_offline(public_data):
    data = public_data / "facts/data"
    fields = dict(re.findall(r"(?m)^(identity|issuer): (.*)", (data / "SOURCE.txt").read_text()))
    fields["bundle"] = json.loads((data / "bundle.sigstore.json").read_text())
    script = (
        "from skillpact.trust import keyless, roots\n"
        f"for payload in ({(data / 'artifact.txt').read_bytes()!r}, b'other'):\n"
        f"    print(keyless.check({fields!r}, payload, roots.Roots())[0])"
    )
    assert process(*with_loopback_only(), sys.executable, "-c", script).stdout == "True\nFalse\n"
    assert list(Path.home().iterdir()) == []
