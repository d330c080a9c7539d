"""The files on the branch: a marker, and one file for each bucket. See docs/formats.md.

The buckets of the space's chats are numbered on from its own, and their files are in `CHATS`.

A small file can inflate to any size, so there are limits on what a repository may make us read.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Mapping, Sequence
from typing import Annotated

import msgspec

from ygg_sync.change import Rejected
from ygg_sync.digest import BUCKETS, Fingerprint
from ygg_sync.git.errors import Damaged, Refused
from ygg_sync.space_keys import SHARED, is_named

BRANCH = "refs/heads/ygg"
# The name sorts first, so a bundle that is cut short still has the salt to decrypt the rest.
MARKER = ".ygg.json"
FORMAT = "ygg-repository"
# Every earlier version is read. An older ygg refuses this one, since it would neither carry nor
# erase chats.
VERSION = 4
# Until it has a chat, a ygg that knows no chats can use it too.
_VERSION_WITHOUT_CHATS = 3
CHATS = "chats/"
# 64 folders of 64 files: a change rewrites two small trees.
_FILES_PER_FOLDER = 64
_PART = "([0-5][0-9]|6[0-3])"
BUCKET_FILE = re.compile(rf"(?:{CHATS})?{_PART}/{_PART}-[0-9a-f-]+\.(?:jsonl|sealed)")

MIB = 1024 * 1024
# A file holds 1/4096 of a store, or about 250 edits of one memory of the largest size.
MAX_FILE_BYTES = 64 * MIB
# Short lines cost far more memory than their bytes.
MAX_FILE_LINES = 200_000
# The list of a full branch's files takes a megabyte.
MAX_LISTING_BYTES = 16 * MIB
# Over all files: what is no valid change. Damage or an edit by hand leaves far less.
_MAX_JUNK_BYTES = 64 * MIB
# An invalid line counts as at least this much junk, since each is recorded.
_JUNK_LINE_BYTES = 1024

_Hex = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{32}\Z")]


class Encryption(msgspec.Struct, frozen=True):
    salt: _Hex
    cost: Annotated[int, msgspec.Meta(ge=10, le=20)]
    """Scrypt's N as a power of two. Bounded, so that a stick cannot demand any amount of memory."""
    check: _Hex


class Marker(msgspec.Struct, frozen=True, omit_defaults=True):
    format: str
    version: int
    encryption: Encryption | None = None
    space: str = SHARED
    """Its id. The name is in the space's own record, so encryption covers it."""


class _Version(msgspec.Struct):
    format: str
    version: int


def is_marker(content: bytes) -> bool:
    return content.startswith(b'{"format":"%s"' % FORMAT.encode())


def read_marker(content: bytes) -> Marker:
    try:
        said = msgspec.json.decode(content, type=_Version)
        if said.format == FORMAT and said.version > VERSION:
            raise Refused(
                f"a newer ygg wrote it (format {said.version}; this one knows {VERSION}). "
                "It was left as it is. Update ygg on this machine"
            )
        marker = msgspec.json.decode(content, type=Marker)
        is_space = marker.space == SHARED or is_named(marker.space)
        if is_space and said.format == FORMAT and said.version > 0:
            return marker
    except ValueError:
        pass
    raise Damaged(f"{MARKER} cannot be read")


def slot_of(name: str) -> int:
    if name.startswith(CHATS):
        return BUCKETS + slot_of(name.removeprefix(CHATS))
    return int(name[:2]) * _FILES_PER_FOLDER + int(name[3:5])


def slot_prefix(slot: int) -> str:
    if slot >= BUCKETS:
        return CHATS + slot_prefix(slot - BUCKETS)
    return f"{slot // _FILES_PER_FOLDER:02}/{slot % _FILES_PER_FOLDER:02}"


class Layout:
    """The plain layout, which `git show` can read. The encrypted one extends it."""

    encryption: Encryption | None = None

    def marker(self, space: str = SHARED, *, has_chats: bool = False) -> bytes:
        version = VERSION if has_chats else _VERSION_WITHOUT_CHATS
        marker = Marker(FORMAT, version, self.encryption, space)
        return msgspec.json.encode(marker) + b"\n"

    def slot(self, bucket: int) -> int:
        """Where a bucket's file stands among the others."""
        return bucket

    def name(self, bucket: int, fingerprint: Fingerprint) -> str:
        return f"{slot_prefix(bucket)}-{fingerprint}.jsonl"

    def encode(self, name: str, lines: Sequence[bytes]) -> bytes:
        return b"\n".join(lines) + b"\n"

    def decode(self, content: bytes, name: str | None) -> list[bytes] | None:
        """None if it does not decrypt, or was written under another name than a given one."""
        if len(content) > MAX_FILE_BYTES:
            raise TooLarge
        if max(content.count(b"\n"), content.count(b"\r")) > MAX_FILE_LINES:
            raise TooLarge(f"a file of more than {MAX_FILE_LINES:,} lines")
        return [line for line in content.removeprefix(BOM_UTF8).splitlines() if line.strip()]


class TooLarge(Refused):
    def __init__(self, what: str = f"a file of more than {MAX_FILE_BYTES // MIB} MiB") -> None:
        super().__init__(
            f"it holds {what}, which is more than ygg reads. "
            "It was left as it is. Sync through a new repository or bundle"
        )


def junk_in(size: int, lines: Mapping[bytes, bytes], invalid: Sequence[Rejected]) -> int:
    """How many of a file's bytes are not its valid lines. `lines` are by id."""
    valid = sum(map(len, lines.values())) - sum(len(lines[each.id]) for each in invalid)
    return max(size - valid - 2 * len(lines), len(invalid) * _JUNK_LINE_BYTES)


def check_junk(total: int) -> None:
    if total > _MAX_JUNK_BYTES:
        raise TooLarge("a mass of lines that are not ygg's changes")
