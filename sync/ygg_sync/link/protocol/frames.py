"""The frames of a session and their encoding. See docs/formats.md."""

import zlib
from typing import Annotated

import msgspec
from msgspec import Meta

from ygg_sync import digest, reconcile, roster
from ygg_sync.change import ID_BYTES
from ygg_sync.digest import Fingerprint
from ygg_sync.link.errors import ProtocolError
from ygg_sync.roster import Entry, Turn
from ygg_sync.space_keys import ID_DIGITS, MAX_SPACES, SHARED, chats_of, holds_chats, space_with

PROTOCOL = 3
MAX_FRAME_BYTES = 16 * 1024 * 1024
# Far more than a batch holds; it keeps a frame of tiny lines from costing much to reject.
MAX_LINES = 32768
# Below this, compression costs more time than it saves.
_COMPRESS_FROM_BYTES = 1024
_COMPRESSION_LEVEL = 4
_PLAIN, _DEFLATED, _IN_SPACE, _IN_SHARED = b"\x00", b"\x01", b"\x02", b"\x03"
_OF_CHATS = b"\x04"
NO_SPACE = ""
"""Stands for the connection itself, as the address of a frame."""

Text = Annotated[str, Meta(max_length=512)]
Texts = Annotated[list[Text], Meta(max_length=256)]
SpaceId = Annotated[str, Meta(pattern=rf"^({SHARED}|[0-9a-f]{{{ID_DIGITS}}})\Z")]
Spaces = Annotated[list[SpaceId], Meta(max_length=MAX_SPACES + 1)]
Lines = Annotated[list[bytes], Meta(max_length=MAX_LINES)]
InnerNodes = Annotated[
    list[Annotated[int, Meta(ge=0, lt=digest.FIRST_LEAF)]],
    Meta(max_length=reconcile.MAX_COMPARE_NODES),
]
Nodes = Annotated[
    list[Annotated[int, Meta(ge=0, lt=digest.NODES)]], Meta(max_length=reconcile.MAX_TRADE_NODES)
]


class _Body(msgspec.Struct, frozen=True, tag=str.lower, tag_field="t", omit_defaults=True):
    pass


class Offer(msgspec.Struct, frozen=True, array_like=True):
    """The sender's roster has the receiver as a member of a space."""

    turn: Turn = 0
    """That of the receiver's entry."""
    roster: bytes = b""
    """The roster's digest."""


class Notice(msgspec.Struct, frozen=True, array_like=True):
    """Why the sender does not offer a space back: one of the two is out."""

    space: SpaceId
    machine: roster.Fingerprint
    entry: Entry


class Hello(_Body, frozen=True):
    """The first frame from each side."""

    instance: Text
    """Random for each process."""
    name: Text = ""
    time_ms: int = 0
    port: Annotated[int, Meta(ge=0, le=65535)] = 0
    hosts: Texts = []
    serial: int = 0
    """Counts the sender's sessions, so that both ends agree on which of two is newer."""
    spaces: Annotated[dict[SpaceId, Offer], Meta(max_length=MAX_SPACES + 1)] = {}


class Notices(_Body, frozen=True):
    """Follows the other side's hello. It gets no reply."""

    notices: Annotated[list[Notice], Meta(max_length=MAX_SPACES + 1)]


class Members(_Body, frozen=True):
    """Changes of the space's roster, ahead of every other frame of it. It gets no reply."""

    lines: Lines


class Problem(_Body, frozen=True):
    """The last frame from a side that cannot go on."""

    message: Text


class Check(_Body, frozen=True):
    """Asks only for the root that every frame carries. Answered by Ack."""

    twin: bool | None = None
    """Whether another running machine has the receiver's identity, if that is being said."""


class Push(_Body, frozen=True):
    """Answered by Ack, after the commit."""

    lines: Lines


class Ack(_Body, frozen=True):
    stored: int = 0
    """How many keys gained a change."""
    rosters: int = 0
    """How many of those are rosters or fences."""


class Compare(_Body, frozen=True):
    """Answered by Children."""

    nodes: InnerNodes


class Children(_Body, frozen=True):
    fingerprints: list[Fingerprint]


class Trade(_Body, frozen=True):
    """Answered by Batch."""

    nodes: Nodes
    have: bytes


class Fetch(_Body, frozen=True):
    """Answered by Batch."""

    nodes: Nodes
    ids: bytes


class Batch(_Body, frozen=True):
    lines: Lines
    rest: bytes = b""
    """Ids that did not fit."""
    want: bytes = b""


class Ask(_Body, frozen=True):
    """A question beside the changes. Answered by Answer."""

    topic: Text
    question: bytes


class Answer(_Body, frozen=True):
    answer: bytes | None = None
    """None for a topic that this side does not know."""


Request = Check | Push | Compare | Trade | Fetch | Ask
Reply = Ack | Children | Batch | Answer
Body = Hello | Notices | Members | Problem | Request | Reply


class Frame(msgspec.Struct, frozen=True, array_like=True):
    body: Body
    root: Fingerprint
    busy: bool = False
    """The sender has more to push, so a difference in roots needs no round yet."""
    stuck: bool = False
    """The sender's last round moved nothing, and neither root has changed since."""


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Frame).decode


def encode(frame: Frame) -> bytes:
    packed = _encode(frame)
    if len(packed) < _COMPRESS_FROM_BYTES:
        return _PLAIN + packed
    return _DEFLATED + zlib.compress(packed, _COMPRESSION_LEVEL)


def decode(data: bytes) -> Frame:
    kind, packed = data[:1], data[1:]
    if kind == _DEFLATED:
        packed = _inflate(packed)
    elif kind != _PLAIN:
        raise ProtocolError("a frame has an unknown encoding")
    try:
        return _decode(packed)
    except (ValueError, RecursionError, msgspec.DecodeError):
        raise ProtocolError("a frame is malformed") from None


def addressed(space: str, data: bytes) -> bytes:
    if holds_chats(space):
        return _OF_CHATS + addressed(space_with(space), data)
    if space in (NO_SPACE, SHARED):
        return _IN_SHARED + data if space else data
    return _IN_SPACE + bytes.fromhex(space) + data


def address_of(data: bytes) -> tuple[str, bytes]:
    """The name of the frame's set, and the frame."""
    if data[:1] == _OF_CHATS:
        space, frame = _space_of(data[1:])
        return chats_of(space), frame
    return _space_of(data)


def _space_of(data: bytes) -> tuple[str, bytes]:
    end = 1 + ID_DIGITS // 2
    if data[:1] == _IN_SPACE:
        return data[1:end].hex(), data[end:]
    return (SHARED, data[1:]) if data[:1] == _IN_SHARED else (NO_SPACE, data)


def _inflate(deflated: bytes) -> bytes:
    inflater = zlib.decompressobj()
    try:
        packed = inflater.decompress(deflated, MAX_FRAME_BYTES + 1)
    except zlib.error:
        raise ProtocolError("a frame does not decompress") from None
    if len(packed) > MAX_FRAME_BYTES:
        raise ProtocolError("a frame is larger than 16 MiB after decompression")
    if not inflater.eof:
        raise ProtocolError("a frame is cut short")
    return packed


def split_ids(joined: bytes) -> list[bytes]:
    if len(joined) % ID_BYTES:
        raise ProtocolError("a list of ids is cut short")
    return [joined[start : start + ID_BYTES] for start in range(0, len(joined), ID_BYTES)]
