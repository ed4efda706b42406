import gzip
import io
import os
import shutil
import tarfile
from pathlib import Path

import pytest

from helpers.loopback_sigstore import AMBIENT, SIGNER, Instance
from helpers.machine import with_loopback_only
from helpers.policies import policy, rule, save
from helpers.skills import (
    COMMAND,
    check,
    commit,
    hash_and_sign,
    instructions_only,
    make_skill,
    process,
    skill_md,
    skillpact,
    uncontracted,
    write,
)

pytestmark = pytest.mark.usefixtures("sandbox")


def release(path, output, *options):
    return skillpact("release", path, "--output", output, *options, "--format", "json").json


def signed_release(path, output, *options):
    instance = Instance("instance")
    options = (
        "--sign",
        "sigstore",
        "--trust-config",
        instance.config_file,
        "--format",
        "json",
        *options,
    )
    command = [*COMMAND, "release", path, "--output", output, *options]
    return process(*with_loopback_only(), *instance.serving(), *command, env=os.environ | AMBIENT)


def members(archive):
    with tarfile.open(archive) as tar:
        return {member.name: tar.extractfile(member).read() for member in tar}


def test_an_archive_is_reproducible_and_holds_only_what_is_hashed():
    files = {"run": "#!/bin/sh\n", ".gitignore": ".env\n", ".env": "secret", "notes.log": ""}
    skill = make_skill(files=files, integrity={"exclude": ["*.log"]}).rename("checkout")
    commit(skill)
    before = (skill / "skill.contract.json").read_bytes()
    first = release(skill, "first")["release"]
    os.utime(skill / "tool.py", (1, 1))
    (skill / "run").chmod(0o700)
    assert release(skill, "second")["release"]["digest"] == first["digest"]
    assert list(members(first["archive"])) == [
        f"demo/{n}" for n in (".gitignore", "SKILL.md", "run", "skill.contract.json", "tool.py")
    ]
    assert (skill / "skill.contract.json").read_bytes() == before
    assert skillpact("release", skill, "--output", "first").status == 1
    [unpacked] = check("first/*.tar.gz")["skills"]
    assert "sign DIR KEYFILE && skillpact release DIR" in unpacked["next_step"]
    assert (unpacked["path"], unpacked["level"]) == ("first/demo.tar.gz/demo", "L2-tested")


@pytest.mark.parametrize("shape", [{"script": "open('x', 'w')"}, {"cases": []}, {"kind": "other"}])
def test_only_what_reached_l2_is_released(shape):
    report = signed_release(make_skill(**shape), "out").json
    assert (report["ok"], report["release"], Path("out").exists()) == (False, None, False)


def test_what_is_signed_is_what_was_tested_and_no_test_sees_the_credentials():
    script = "import os; assert not [name for name in os.environ if 'ACTIONS' in name]\n"
    script += "open(os.environ['SKILL_DIR'] + '/state', 'w')"
    hash_and_sign(make_skill(script=script, declare={"write": ["$SKILL_DIR/state"]}))
    tested = members(release("demo", "unsigned")["release"]["archive"])
    report = signed_release("demo", "out").json
    assert (report["level"], report["release"]["trusted_key"]) == ("L3-signed", SIGNER)
    signed = members(report["release"]["archive"])
    assert [name for name in signed if signed[name] != tested[name]] == ["demo/skill.contract.json"]
    assert signed["demo/skill.contract.json"] == Path(report["release"]["contract"]).read_bytes()
    consumer = ("out/demo.tar.gz", "--trust-config", "instance/trust.json", "--trusted-key", SIGNER)
    assert check(*consumer)["level"] == "L3-signed"
    assert (
        signed_release("demo", "again", "--pass-env", "ACTIONS_ID_TOKEN_REQUEST_TOKEN").status == 2
    )


def test_what_could_not_reach_l3_is_refused_before_anything_is_signed():
    script = "import os; open(os.environ['SKILL_DIR'] + '/state', 'w')"
    make_skill("writer", script, files={"state": "old"}, declare={"write": ["$SKILL_DIR/state"]})
    assert "change state" in release("writer", "out")["error"]
    assert "version 0.8" in release(make_skill("old", contract_version="0.7"), "out")["error"]


def test_a_release_does_not_guess_what_is_secret():
    make_skill("dist/demo", files={".env": "secret"})
    write(".", {".gitignore": "dist/\n"})
    commit()
    assert "`--force` if git ignores them" in release("dist/demo", "out")["error"]
    assert "inside the skill" in release("dist/demo", "dist/demo/out")["error"]
    write(".git", {"index": "damaged"})
    assert "Git cannot say" in release("dist/demo", "out")["error"]


def test_an_archive_is_one_skill_and_none_of_its_files_is_exempt_from_the_hashes():
    key = hash_and_sign(
        make_skill(files={"examples/x/SKILL.md": ""}, integrity={"exclude": ["*.log"]})
    )
    for name in ("whole", "padded"):
        assert process("tar", "czf", f"{name}.tgz", "demo").status == 0
        write("demo", {"added.log": ""})
    assert [s["level"] for s in check("*.tgz", "--trusted-key", key)["skills"]] == [
        "none",
        "L3-signed",
    ]


def test_with_a_digest_no_skill_code_runs():
    tested = release(make_skill(), "tested")["release"]
    assert signed_release(tested["archive"], "out", "--archive-digest", "").status == 2
    wrong = signed_release(tested["archive"], "out", "--archive-digest", "sha256:" + "0" * 64)
    assert (wrong.status, "digest differs" in wrong.json["error"]) == (1, True)
    [skill] = signed_release(tested["archive"], "out", "--archive-digest", tested["digest"]).json[
        "skills"
    ]
    assert (skill["level"], skill["tests"]) == ("L3-signed", None)


def mixed_repository():
    make_skill("skills/tool", requirements={"skills": [{"name": "style"}]})
    instructions_only("guides/style")
    commit()


def test_a_repository_is_released_in_two_steps_with_one_login():
    mixed_repository()
    tested = release(".", "tested")
    assert [skill["level"] for skill in tested["skills"]] == ["L1-declared", "L2-tested"]
    assert process("sha256sum", "--check", "SHA256SUMS", cwd="tested").stdout.count("OK") == 2
    digest = tested["release"]["digest"]
    assert process("sha256sum", "tested/SHA256SUMS").stdout[:64] == digest.removeprefix("sha256:")
    signed = signed_release("tested", "out", "--archive-digest", digest).json
    assert [skill["level"] for skill in signed["skills"]] == ["L1-declared", "L3-signed"]
    assert Path("instance/logins").read_text() == "login\n"
    trust = ("--trust-config", "instance/trust.json", "--trusted-key", SIGNER)
    verified = skillpact("verify", "out/*.tar.gz", *trust).json
    assert [skill["ok"] for skill in verified["skills"]] == [True, True]
    shutil.copy("tested/tool.tar.gz", "tested/planted.tar.gz")
    assert "digest differs" in signed_release("tested", "b", "--archive-digest", digest).stderr


@pytest.mark.parametrize(
    "spoil",
    [
        lambda: write("guides/style", {"run.py": "print(1)"}),
        lambda: write("guides/style", {"SKILL.md": skill_md("style", body="!`date`\n")}),
        lambda: write("skills/tool", {"tool.py": "exit(1)"}),
        lambda: uncontracted("skills/new"),
        lambda: make_skill("other/tool"),
    ],
)
def test_nothing_is_released_if_one_skill_fails(spoil):
    mixed_repository()
    spoil()
    commit()
    assert (skillpact("release", ".", "-o", "out").status, Path("out").exists()) == (1, False)


def member(name, kind=tarfile.REGTYPE, **fields):
    info = tarfile.TarInfo(name)
    info.type = kind
    for field, value in fields.items():
        setattr(info, field, value)
    return info.tobuf(tarfile.PAX_FORMAT if "pax_headers" in fields else tarfile.GNU_FORMAT)


def long_name(name):
    return member("././@LongLink", tarfile.GNUTYPE_LONGNAME, size=512) + name.encode().ljust(
        512, b"\0"
    )


def renamed(name):
    return member("x", pax_headers={"path": name})


def with_prefix(header, prefix):
    """GNU tar ignores this field in its own format, and Python does not."""
    header = header[:148] + b" " * 8 + header[156:345] + prefix.ljust(167, b"\0")
    return header[:148] + b"%06o\0 " % sum(header) + header[156:]


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        (member("demo/../../canary"), '".."'),
        (member("/canary"), "absolute"),
        (member("demo/link", tarfile.SYMTYPE, linkname=".."), "link"),
        (member("demo/hard", tarfile.LNKTYPE, linkname="demo/tool.py"), "link"),
        (member("demo/pipe", tarfile.FIFOTYPE), "regular"),
        (member("demo/.git/config"), "git's own"),
        (member("demo/tool.py"), "two entries"),
        (member("other/SKILL.md"), "one folder"),
        (member("demo/huge", size=2**40), "4 GiB"),
        (member("././@LongLink", tarfile.GNUTYPE_LONGNAME, size=2**30), "too large"),
        (b"\1" * 512 + member("demo/hidden.py"), "after its last entry"),
        (long_name("demo/.DS_Store") + renamed("demo/tool.py"), "two ways"),
        (with_prefix(member("tool.py"), b"demo/logs"), "two ways"),
        (tarfile.TarInfo.create_pax_global_header({"path": "demo/x"}) + member("y"), "overrides"),
        (member("demo/" + "x" * 300), "255 bytes"),
        (member("demo/cut", size=100_000), "unexpected end"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_strangers_archive_is_unpacked_safely(extra, words):
    plain = io.BytesIO()
    with tarfile.open(fileobj=plain, mode="w") as tar:
        tar.add(make_skill())
        whole = plain.getvalue()
    write(
        ".",
        {
            "good.tgz": gzip.compress(whole + bytes(1024)),
            "bad.tgz": gzip.compress(whole + extra + bytes(1024)),
        },
    )
    report = check("good.tgz", "bad.tgz", "--no-tests")
    assert (report["ok"], [skill["ok"] for skill in report["skills"]]) == (False, [True])
    assert words in report["errors"][0]


def test_a_file_that_is_no_archive():
    write(".", {"a.tar.gz": "text"})
    assert "cannot be unpacked" in check("a.tar.gz")["errors"][0]


def test_what_the_policy_denies_is_not_released():
    report = release(make_skill(), "out", "--policy", save(policy(rule("deny", "exec", "python3"))))
    assert (report["ok"], report["skills"][0]["policy"]["decision"]) == (False, "deny")
    assert not Path("out").exists()


def test_a_policys_demand_for_a_signature_is_held_against_the_signed_archive():
    ours = ("--policy", save(policy(require_signature=True, trusted_keys=[SIGNER])))
    other = (
        "--policy",
        save(policy(require_signature=True, trusted_keys=["ed25519:x"]), "other.json"),
    )
    unsigned = release(make_skill(), "unsigned", *ours)
    assert (unsigned["ok"], "has yet to get" in unsigned["notes"][0]) == (True, True)
    assert signed_release("demo", "signed", *ours).json["level"] == "L3-signed"
    shutil.rmtree("instance")
    refused = signed_release("demo", "refused", *other).json
    assert (refused["release"], refused["skills"][0]["policy"]["cause"]["rule"]) == (
        None,
        "require_signature",
    )


@pytest.mark.parametrize("flags", [("--audit", "warn"), ("--audit", "off"), ()])
def test_nothing_is_released_without_the_full_audit(flags, monkeypatch):
    monkeypatch.setenv("SKILLPACT_EXEC_AUDIT", "0")
    make_skill(script="open('x', 'w')")
    assert skillpact("release", "demo", "--output", "out", *flags).status == 2
    assert not Path("out").exists()


@pytest.mark.parametrize(("flags", "variable"), [(["--no-sandbox"], ""), ([], "none")])
def test_a_release_runs_nothing_unconfined(flags, variable, monkeypatch):
    monkeypatch.setenv("SKILLPACT_SANDBOX", variable)
    canary = Path("canary").absolute()
    make_skill(script=f"open({str(canary)!r}, 'w')")
    ran = skillpact("release", "demo", "--output", "out", *flags)
    assert (canary.exists(), ran.status, "in the sandbox" in ran.stderr) == (False, 2, True)
