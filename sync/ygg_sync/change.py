"""A change: one line of JSON, stored and forwarded byte for byte. See docs/formats.md."""

import re
from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256
from typing import Annotated, Any

import msgspec

from ygg_sync.spaces import LOCAL, SHARED, space_of

ID_BYTES = 16
# 256 KiB of control characters take six times as much in JSON.
MAX_LINE_BYTES = 2 * 1024 * 1024
# The largest integer that every JSON reader keeps exact.
MAX_STAMP = 2**53 - 1
# Of the search for an id that wins a tie: how many tries are compared, and when it gives up.
_TIE_TRIES = 2**12
_MOST_TIE_TRIES = 2**18
# A fixed bound, because the depth at which a parser gives up differs between machines.
MAX_DEPTH = 32

_KEY = re.compile(r"[a-z]{3}_[0-9a-f]{32}")
_CHANGE_ID = re.compile(r"[0-9a-f]{32}")
_STRING = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?', re.DOTALL)
_BRACKET = re.compile(rb"[\[\]{}]")


class InvalidChange(ValueError):
    """A line that no machine accepts. The message never quotes the line."""


class Change(msgspec.Struct, frozen=True, gc=False):
    id: bytes
    key: str
    line: bytes
    deleted: bool = False
    stamp: int = 0
    """Above MAX_STAMP, the line has the rest in `beyond`."""
    node: str = ""
    set: Mapping[str, Any] = {}
    replaces: tuple[bytes, ...] = ()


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


def winning_ties(change: Change, known: Iterable[Change]) -> Change:
    """At the highest stamp, salt the line until its id is above the others'.

    Release 0.1 ignores `beyond` and decides by id alone. The lowest id that wins is taken, to
    leave room for later edits.
    """
    rival = max((each.id for each in known if each.stamp >= MAX_STAMP), default=None)
    if rival is None:
        return change
    start = change.line[:-1] + b',"salt":'
    hashed, winners = sha256(start), []
    for salt in range(_MOST_TIE_TRIES):
        attempt = hashed.copy()
        attempt.update(b"%d}" % salt)
        if (salted := attempt.digest()[:ID_BYTES]) > rival:
            winners.append((salted, salt))
        if winners and salt >= _TIE_TRIES:
            break
    return parse(start + b"%d}" % min(winners)[1]) if winners else change


def _beyond(line: bytes) -> int:
    try:
        return msgspec.json.decode(line, type=_Beyond).beyond
    except msgspec.DecodeError:  # Release 0.1 accepts any value there, so this must too.
        return 0


def parse(line: bytes) -> Change:
    envelope = _read_envelope(line)
    if not _KEY.fullmatch(envelope.key):
        raise InvalidChange("its key is malformed")
    if envelope.deleted is not None:
        canonical = tombstone(envelope.key)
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
    """Sort what a transport brought into valid changes of the space it carries, and the rest."""
    changes, rejected = [], []
    for line in lines:
        try:
            change = parse(line)
            if is_local(change.key):
                raise InvalidChange("it belongs to a local memory of another machine")
            if space_of(change.key) != space:
                raise InvalidChange("it belongs to another space")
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
    depth = 0
    for bracket in _BRACKET.findall(_STRING.sub(b"", line)):
        depth += 1 if bracket in b"[{" else -1
        if depth > MAX_DEPTH:
            return True
    return False
