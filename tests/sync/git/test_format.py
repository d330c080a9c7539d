"""The format is frozen: a repository made from the documented vector must always be readable."""

import hashlib
import hmac
import re
import zlib
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from tests.support.repositories import (
    attempt,
    bucket_files,
    carry,
    commit_files,
    counts,
    memory_files,
    without_bookkeeping,
)
from ygg_sync.change import tombstone

PAGE = (Path(__file__).parents[3] / "docs" / "formats.md").read_text("utf-8")
VECTOR = dict(re.findall(r"^\| ([\w ]+) \| `([^`]+)` \|$", PAGE, re.MULTILINE))
LINE = tombstone("ygg_" + "0123456789abcdef" * 2).line
NAME, SEALED = VECTOR["encrypted name"], bytes.fromhex(VECTOR["content after the LF"])


def test_the_plain_name(a, stick):
    a.take([LINE])
    carry(a, stick)
    assert memory_files(stick) == [VECTOR["plain name"]]


def test_the_encrypted_vector_is_read_as_it_stands(a, stick, monkeypatch):
    monkeypatch.setenv("YGG_SYNC_PASSPHRASE", "correct horse")
    files = {".ygg.json": VECTOR["marker"].encode(), NAME: NAME.encode() + b"\n" + SEALED}
    commit_files(stick, files)
    assert counts(carry(a, stick)) == (1, 0, 0)
    assert without_bookkeeping(a.shared_lines()) == [LINE]
    assert NAME in bucket_files(stick)


def test_the_vector_follows_from_the_description_alone():
    def mac(key, text):
        return hmac.digest(key, str(text).encode(), "sha256")

    key = hashlib.scrypt(b"correct horse", salt=bytes(range(16)), n=2**10, r=8, p=1, dklen=32)
    assert key.hex() == VECTOR["key"]
    assert mac(key, "check")[:16].hex() in VECTOR["marker"]
    slot = sorted(range(4096), key=lambda bucket: mac(mac(key, "slots"), bucket)).index(1602)
    tag = mac(mac(key, "names"), "1602-1-995406a96a6a3a6f104bdc01e0cc141e")[:16].hex()
    assert f"{slot // 64:02}/{slot % 64:02}-{tag}.sealed" == NAME
    packed = ChaCha20Poly1305(mac(key, "files")).decrypt(SEALED[:12], SEALED[12:], NAME.encode())
    assert zlib.decompress(packed) == LINE + b"\n"


@pytest.mark.parametrize(
    "marker", ["", "[]", VECTOR["marker"].replace('"cost":10', '"cost":60'), "\xff"]
)
def test_a_marker_that_makes_no_sense_is_damage(a, stick, marker):
    commit_files(stick, {".ygg.json": marker.encode("latin-1")})
    assert ".ygg.json cannot be read" in attempt(a, stick)["error"]
