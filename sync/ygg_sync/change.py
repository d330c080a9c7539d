"""A change: one line of JSON, stored and forwarded byte for byte. See docs/formats.md."""

import re
from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256
from typing import Annotated, Any

import msgspec

from ygg_sync.space_keys import LOCAL, SHARED, is_roster, set_of, space_of

ID_BYTES = 16
# 256 KiB of control characters take six times as much in JSON.
MAX_LINE_BYTES = 2 * 1024 * 1024
# The largest integer that every JSON reader keeps exact.
MAX_STAMP = 2**53 - 1
# Keeps a marked tombstone far below the longest line.
_IDS_PER_MARK = 10_000
# A fixed bound, because the depth at which a parser gives up differs between machines.
MAX_DEPTH = 32

ALIVE, MOVED, DELETED = 0, 1, 2
_KEY_START = b'{"key":"'
_KEY_END = len(_KEY_START) + len("ygg_") + 32

_KEY = re.compile(r"[a-z]{3}_[0-9a-f]{32}")
_CHANGE_ID = re.compile(r"[0-9a-f]{32}")
_NO_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))


class InvalidChange(ValueError):
    """A line that no machine accepts. The message never quotes the line."""


class Change(msgspec.Struct, frozen=True, gc=False):
    id: bytes
    key: str
    line: bytes
    deleted: bool = False
    """It is a tombstone, plain or marked: the key has ended."""
    stamp: int = 0
    """Above MAX_STAMP, the line has the rest in `beyond`."""
    node: str = ""
    set: Mapping[str, Any] = {}
    replaces: tuple[bytes, ...] = ()
    moved: tuple[bytes, ...] = ()
    """In the tombstone of a move, the ids of the changes that went along."""


class Rejected(msgspec.Struct, frozen=True):
    """Names an invalid line without keeping it, since it may hold text that is later deleted."""

    id: bytes
    reason: str


class _Envelope(msgspec.Struct, gc=False):
    key: str
    stamp: Annotated[int, msgspec.Meta(ge=0, le=MAX_STAMP)] | None = None
    node: str | None = None
    set: dict[str, Any] | None = None
    replaces: tuple[str, ...] = ()
    deleted: Any = None
    moved: tuple[str, ...] | None = None


class _Beyond(msgspec.Struct):
    beyond: Annotated[int, msgspec.Meta(ge=0, le=MAX_STAMP)] = 0


_decode = msgspec.json.Decoder(_Envelope).decode
_encode = msgspec.json.Encoder().encode


def id_of(line: bytes) -> bytes:
    return sha256(line).digest()[:ID_BYTES]


def is_key(text: str) -> bool:
    return _KEY.fullmatch(text) is not None


def is_local(key: str) -> bool:
    return space_of(key) == LOCAL


def tombstone(key: str) -> Change:
    """Has no stamp or node, so that every machine writes the same bytes for one delete."""
    line = b'{"key":"%s","deleted":true}' % key.encode()
    return Change(id_of(line), key, line, deleted=True)


def marked_tombstones(key: str, ids: Iterable[bytes]) -> list[Change]:
    """Says that the key's memory has moved with these changes, but not where to."""
    ordered = sorted(set(ids))
    parts = (ordered[at : at + _IDS_PER_MARK] for at in range(0, len(ordered), _IDS_PER_MARK))
    return [_marked(key, tuple(part)) for part in parts]


def _marked(key: str, ids: tuple[bytes, ...]) -> Change:
    line = _encode({"key": key, "moved": [each.hex() for each in ids]})
    return Change(id_of(line), key, line, deleted=True, moved=ids)


def leading_key(line: bytes) -> str:
    """Of a valid line, without parsing it. So it is empty unless ygg wrote the line."""
    return line[len(_KEY_START) : _KEY_END].decode() if line.startswith(_KEY_START) else ""


def rank(line: bytes) -> int:
    """Of a valid line, without parsing it. A key keeps only its lines of the highest rank."""
    if line.startswith(b'","deleted":', _KEY_END):
        return DELETED
    return MOVED if line.startswith(b'","moved":', _KEY_END) else ALIVE


def write(
    key: str, stamp: int, node: str, fields: Mapping[str, Any], replaces: Sequence[bytes] = ()
) -> Change:
    """Encode a new change. Fields are sorted, so equal input gives equal bytes anywhere."""
    envelope = {"key": key, "stamp": stamp, "node": node, "set": dict(sorted(fields.items()))}
    if stamp > MAX_STAMP:
        envelope |= {"stamp": MAX_STAMP, "beyond": min(stamp - MAX_STAMP, MAX_STAMP)}
    if replaces:
        envelope["replaces"] = sorted(replaced.hex() for replaced in replaces)
    return parse(_encode(envelope))


def next_stamp(now_ms: int, known: Iterable[Change]) -> int:
    """Later than every change seen for this key, whatever the clock says."""
    return max(now_ms, 1 + max((change.stamp for change in known), default=-1))


def _beyond(line: bytes) -> int:
    try:
        return msgspec.json.decode(line, type=_Beyond).beyond
    except msgspec.DecodeError:  # Stored lines may have any value there, and must stay valid.
        return 0


def parse(line: bytes) -> Change:
    envelope = _read_envelope(line)
    if not _KEY.fullmatch(envelope.key):
        raise InvalidChange("its key is malformed")
    if envelope.deleted is not None or envelope.moved is not None or rank(line) != ALIVE:
        canonical = tombstone(envelope.key)
        if envelope.moved and all(map(_CHANGE_ID.fullmatch, envelope.moved)):
            canonical = _marked(envelope.key, tuple(map(bytes.fromhex, envelope.moved)))
        if canonical.line != line:
            raise InvalidChange("it is a tombstone in another form than the fixed one")
        return canonical
    if envelope.stamp is None or envelope.node is None or envelope.set is None:
        raise InvalidChange("it lacks stamp, node or set")
    replaces: tuple[bytes, ...] = ()
    if envelope.replaces:
        if not all(map(_CHANGE_ID.fullmatch, envelope.replaces)):
            raise InvalidChange("it replaces something that is not a change id")
        replaces = tuple(map(bytes.fromhex, envelope.replaces))
    return Change(
        id_of(line),
        envelope.key,
        line,
        False,
        envelope.stamp + (_beyond(line) if envelope.stamp == MAX_STAMP else 0),
        envelope.node,
        envelope.set,
        replaces,
    )


def parse_shared(
    lines: Iterable[bytes], space: str = SHARED
) -> tuple[list[Change], list[Rejected]]:
    """Sort what a transport brought into valid changes of the set that it carries, and the rest."""
    changes, rejected = [], []
    for line in lines:
        try:
            change = parse(line)
            if is_local(change.key):
                raise InvalidChange("it belongs to a local memory of another machine")
            if set_of(change.key) != space:
                raise InvalidChange("it belongs to another space")
            if change.deleted and is_roster(change.key):
                raise InvalidChange("it would erase the list of members and revocations")
            changes.append(change)
        except InvalidChange as error:
            rejected.append(Rejected(id_of(line), str(error)))
    return changes, rejected


def _read_envelope(line: bytes) -> _Envelope:
    if len(line) > MAX_LINE_BYTES:
        raise InvalidChange(f"it is longer than {MAX_LINE_BYTES} bytes")
    if b"\n" in line or b"\r" in line or line[:1] != b"{" or line[-1:] != b"}":
        raise InvalidChange("it is not one JSON object on one line")
    if line.count(b"{") + line.count(b"[") > MAX_DEPTH and _is_too_deep(line):
        raise InvalidChange(f"it nests deeper than {MAX_DEPTH} levels")
    try:
        if not line.isascii():
            line.decode()  # The decoder does not check the fields that it skips.
        return _decode(line)
    except UnicodeError:
        raise InvalidChange("it is not UTF-8") from None
    except msgspec.DecodeError as error:
        raise InvalidChange(f"it is malformed: {error}") from None


def _is_too_deep(line: bytes) -> bool:
    unescaped = line.replace(b"\\\\", b"").replace(b'\\"', b"")
    outside_strings, depth = b"".join(unescaped.split(b'"')[::2]), 0
    for bracket in outside_strings.translate(None, _NO_BRACKETS):
        depth += 1 if bracket in b"[{" else -1
        if depth > MAX_DEPTH:
            return True
    return False
