"""Model signatures that the `model-signing` library has made."""

import base64
import json
import os
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import model_signing
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from helpers.loopback_sigstore import SIGNER, Instance
from helpers.machine import with_loopback_only
from helpers.skills import check, commit, make_skill, process, skill_md, skillpact, write

ROOT = "x509:root.pem"
SIGNATURE = Path("demo/skill.oms.sig")
LENIENT = ("--no-tests", "--allow-uncontracted")


def certificate(name, issuer=None):
    """Writes NAME.pem and NAME.key, and returns what it takes to issue another."""
    key, subject = (
        ec.generate_private_key(ec.SECP256R1()),
        x509.Name.from_rfc4514_string(f"CN={name}"),
    )
    issuer_key, issuer_name = issuer or (key, subject)
    start = datetime.now(UTC) - timedelta(days=1 if issuer else 2)
    made = (
        x509.CertificateBuilder(
            issuer_name, subject, key.public_key(), 1, start, start + timedelta(days=9)
        )
        .add_extension(x509.BasicConstraints(not issuer, None), True)
        .add_extension(x509.KeyUsage(True, *[False] * 4, not issuer, *[False] * 3), True)
        .sign(issuer_key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    write(".", {f"{name}.pem": made.public_bytes(pem), f"{name}.key": private})
    return key, subject


def sign():
    signer = model_signing.signing.Config().use_certificate_signer(
        private_key="signer.key", signing_certificate="signer.pem", certificate_chain=["root.pem"]
    )
    SIGNATURE.unlink(missing_ok=True)
    signer.sign("demo", SIGNATURE)


@pytest.fixture(autouse=True)
def _signed():
    write("demo", {"SKILL.md": skill_md(), "scripts/tool.py": "print(1)", ".gitignore": ""})
    certificate("signer", certificate("root"))
    certificate("other")
    sign()


def verify(*keys):
    return skillpact("verify", "demo", "--trusted-key", *keys)


def codes_of(report):
    return [finding["code"] for finding in report["skills"][0]["findings"]]


def test_it_counts_under_the_root_that_the_caller_names():
    [signer] = verify("x509:other.pem", ROOT).json["skills"][0]["signers"]
    assert (signer["key"], signer["trusted"], "CN=signer" in signer["detail"]) == (ROOT, True, True)
    keys = (ROOT, "x509:other.pem", "ed25519:x", "x509:absent.pem", "x509:signer.key")
    assert [verify(key).status for key in keys] == [0, 1, 1, 2, 2]
    required = (*LENIENT, "--require-signature", "--trusted-key")
    assert [check(*required, key)["ok"] for key in keys[:2]] == [True, False]


def test_it_gives_no_l3(sandbox):
    make_skill()
    sign()
    report = check("--require-signature", "--trusted-key", ROOT)
    assert (report["ok"], report["level"]) == (True, "L2-tested")


def test_one_that_was_not_checked_is_reported_as_such(monkeypatch):
    assert codes_of(check(*LENIENT)) == ["X_MODEL_SIGNATURE_UNCHECKED"]
    assert skillpact("verify", "demo").json["signatures"] == {"skill.oms.sig": None}
    monkeypatch.setattr("skillpact.support.extras.has_extra", lambda name: False)
    ran = verify(ROOT)
    assert (ran.status, ".[model-signing]" in ran.json["skills"][0]["reason"]) == (1, True)


@pytest.mark.parametrize(
    "tamper",
    [
        lambda: write("demo", {"scripts/tool.py": "print(2)"}),
        lambda: write("demo", {"notes.txt": ""}),
        lambda: write("demo", {".github/hook.sh": ""}),
        lambda: os.remove("demo/scripts/tool.py"),
        lambda: os.symlink("SKILL.md", "demo/link"),
        lambda: os.symlink("scripts", "demo/.github"),
    ],
)
def test_a_tampered_copy_is_named_even_without_a_root_and_fails_with_one(tamper):
    tamper()
    assert "X_MODEL_SIGNATURE_BROKEN" in codes_of(check(*LENIENT))
    assert not check(*LENIENT, "--trusted-key", ROOT)["ok"]
    ran = verify(ROOT)
    assert (ran.status, "never sign it yourself" in ran.stdout) == (1, True)


def test_a_list_of_files_that_was_edited_does_not_hold():
    old = json.loads(SIGNATURE.read_text())
    write("demo", {"scripts/tool.py": "print(2)"})
    sign()
    old["dsseEnvelope"]["payload"] = json.loads(SIGNATURE.read_text())["dsseEnvelope"]["payload"]
    SIGNATURE.write_text(json.dumps(old))
    assert verify(ROOT).json["signatures"] == {ROOT: False}


@pytest.mark.parametrize("payload", [b"", b"[]", b'{"predicate": 1}', b"\xff"])
def test_a_file_that_is_no_model_signature_is_unchecked(payload):
    for content in (
        payload,
        json.dumps({"dsseEnvelope": {"payload": base64.b64encode(payload).decode()}}),
    ):
        write("demo", {SIGNATURE.name: content})
        assert verify(ROOT).json["signatures"] == {"skill.oms.sig": None}


def test_a_change_cannot_bring_its_own_root():
    base = commit()
    flags = (*LENIENT, "--base", base, "--require-signature", "--trusted-key", ROOT)
    assert check(*flags)["ok"]
    certificate("signer", certificate("root"))
    sign()
    assert "not as the base has it" in check(*flags)["skills"][0]["reason"]


def test_a_sigstore_identity():
    """The library's own signer asks for a login page, which the loopback instance lacks."""
    instance = Instance("instance")
    script = """if True:
        import base64, json, pathlib, sys
        from sigstore import dsse, models, oidc, sign
        file = pathlib.Path("demo/skill.oms.sig")
        statement = base64.b64decode(json.loads(file.read_text())["dsseEnvelope"]["payload"])
        config = models.ClientTrustConfig.from_json(open("instance/trust.json").read())
        context = sign.SigningContext.from_trust_config(config)
        with context.signer(oidc.IdentityToken(sys.argv[1])) as signer:
            file.write_text(signer.sign_dsse(dsse.Statement(statement)).to_json())
    """
    command = (sys.executable, "-c", script, instance.token())
    assert process(*with_loopback_only(), *instance.serving(), *command).stderr == ""
    config = ("--trust-config", instance.config_file)
    assert [verify(key, *config).status for key in (SIGNER, f"{SIGNER}x")] == [0, 1]
    assert verify(SIGNER).json["signatures"] == {"skill.oms.sig": None}
