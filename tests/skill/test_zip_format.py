"""A stranger's zip is unpacked only if every unpacker would find the same files in it."""

import io
import stat
import struct
import zipfile
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers.skills import check, hash_and_sign, make_skill, skillpact, write
from skillpact.skill import archive
from skillpact.support.errors import Refusal

TEXT = b"some text " * 20


class Pipe(io.BytesIO):
    """A writer cannot go back in it, so it puts each entry's sizes after the data."""

    def seek(self, *_):
        raise OSError


def entry(name, content=TEXT, **fields):
    info = zipfile.ZipInfo("name")
    info.filename, info.compress_type = name, zipfile.ZIP_DEFLATED
    for field, value in fields.items():
        setattr(info, field, value)
    return info, content


def zipped(*entries, into=io.BytesIO, unlisted=0, is_large=False):
    with zipfile.ZipFile(target := into(), "w") as packed:
        for info, content in (entry("demo/a"), *entries):
            with packed.open(info, "w", force_zip64=is_large) as file:
                file.write(content)
        del packed.filelist[1 : 1 + unlisted]
    return target.getvalue()


def with_field(raw, local, central, value):
    """Overwrites a number in both headers of the only entry."""
    changed = bytearray(raw)
    for offset in (local, raw.index(b"PK\1\2") + central):
        changed[offset : offset + len(value)] = value
    return bytes(changed)


def with_data_after_the_stream():
    packer = zlib.compressobj(wbits=-15)
    stream = packer.compress(TEXT) + packer.flush() + b"PK\3\4 hidden"
    with zipfile.ZipFile(target := io.BytesIO(), "w") as packed:
        packed.writestr("demo/a", stream)
    return with_field(with_field(target.getvalue(), 8, 10, b"\x08"), 22, 24, b"\xff")


def unpack(raw, name="a.zip"):
    with TemporaryDirectory() as scratch:
        write(scratch, {name: raw})
        top = archive.unpack(Path(scratch, name), Path(scratch, "out"))
        return {str(p.relative_to(top)): p.read_bytes() for p in top.rglob("*") if p.is_file()}


@pytest.mark.parametrize("into", [io.BytesIO, Pipe])
@pytest.mark.parametrize("is_large", [False, True])
def test_the_forms_that_honest_writers_use(into, is_large):
    big = bytes(300_000)
    entries = (entry("demo/d/", b""), entry("demo/é", big), entry("demo/empty", b""))
    raw = zipped(*entries, into=into, is_large=is_large)
    assert unpack(raw) == {"a": TEXT, "é": big, "empty": b""}


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: zipped(entry("demo/../../canary")), '".."'),
        (lambda: zipped(entry("/canary")), "absolute"),
        (lambda: zipped(entry("demo\\b")), "backslash"),
        (lambda: zipped(entry("demo/b\0.txt")), "control character"),
        (lambda: zipped(entry("demo/link", external_attr=stat.S_IFLNK << 16)), "link"),
        (lambda: zipped(entry("demo/.git/config")), "git's own"),
        (lambda: zipped(entry("demo/a")), "two entries"),
        (lambda: zipped(entry("other/a")), "one folder"),
        (lambda: zipped(entry("__MACOSX/demo/._SKILL.md")), 'holds "__MACOSX" and "demo"'),
        (lambda: zipped(entry("demo/d/")), "false size"),
        (lambda: zipped(entry("demo/b", compress_type=zipfile.ZIP_LZMA)), "deflate"),
        (lambda: with_field(zipped(), 6, 8, b"\1"), "encrypted"),
        (lambda: with_field(zipped(), 22, 24, b"\1"), "false size"),
        (lambda: with_field(zipped(), 14, 16, b"0000"), "checksum"),
        (lambda: zipped().replace(b"demo/a", b"demo/b", 1), "two ways"),
        (lambda: zipped(entry("demo/b", extra=struct.pack("<HH5x", 0x7075, 5))), "two ways"),
        (lambda: zipped(entry("demo/b", compress_type=zipfile.ZIP_STORED), into=Pipe), "two ways"),
        (lambda: zipped(entry("demo/hidden"), entry("demo/b"), unlisted=1), "unlisted data"),
        (lambda: zipped(entry("demo/hidden"), unlisted=1), "after its last entry"),
        (lambda: zipped().replace(b"demo/a", b"dem\xc3\xa9a"), "not marked as UTF-8"),
        (lambda: zipped() + zipped(), "unlisted data"),
        (lambda: zipped() + b"more", "after its last entry"),
        (with_data_after_the_stream, "more after the data"),
        (lambda: b"text", "not a zip"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_strangers_zip_is_unpacked_safely(make, words):
    with pytest.raises(Refusal) as refusal:
        unpack(make())
    assert words in str(refusal.value)


@pytest.mark.parametrize(("limit", "value"), [("MAX_ENTRIES", 1), ("MAX_BYTES", len(TEXT) + 1)])
def test_the_limits_are_those_of_tar(monkeypatch, limit, value):
    monkeypatch.setattr(archive, limit, value)
    with pytest.raises(Refusal, match="over"):
        unpack(zipped(entry("demo/b")))


@settings(max_examples=300)
@given(st.integers(0, 10_000), st.binary(min_size=1, max_size=4), st.booleans())
def test_a_damaged_zip_is_refused_or_gives_the_same_files(offset, noise, is_streamed):
    raw = bytearray(zipped(entry("demo/b"), into=Pipe if is_streamed else io.BytesIO))
    offset %= len(raw)
    raw[offset : offset + len(noise)] = noise
    try:
        files = unpack(bytes(raw))
    except Refusal:
        return
    assert files == {"a": TEXT, "b": TEXT}


def test_the_name_says_which_kind_an_archive_is():
    with pytest.raises(Refusal, match="gzip"):
        unpack(zipped(), "a.tar.gz")
    assert unpack(zipped(), "no-suffix") == {"a": TEXT}


@pytest.mark.parametrize("form", ["zip", "skill"])
def test_a_release_as_a_zip_is_reproducible(sandbox, form):
    key = hash_and_sign(make_skill(files={"run": "#!/bin/sh\n"}))
    for output in ("first", "second"):
        assert skillpact("release", "demo", "-o", output, "--archive-format", form).status == 0
        Path("demo/run").touch()
    first, second = (Path(output, f"demo.{form}") for output in ("first", "second"))
    assert first.read_bytes() == second.read_bytes()
    with zipfile.ZipFile(first) as packed:
        assert (packed.testzip(), packed.getinfo("demo/run").external_attr >> 16) == (
            None,
            0o100755,
        )
    assert check(first, "--trusted-key", key)["level"] == "L3-signed"
