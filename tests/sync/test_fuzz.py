"""Our parsers either give a value or raise their own error, whatever they are fed."""

import json
import zlib

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.certs.test_certs import CODE
from tests.support.histories import KEYS
from tests.sync.simulation.replica import MemoryReplica
from ygg_certs.code import InvalidCode, PairingCode
from ygg_sync import change, digest
from ygg_sync.link.errors import LinkError, ProtocolError
from ygg_sync.link.protocol import frames
from ygg_sync.link.protocol.session import Session

LINE = change.write(KEYS[0], 5, "n", {"content": "é", "tag:a": True}, [bytes(16)]).line
SCALARS = (
    st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.text(max_size=8)
)
VALUES = st.recursive(
    SCALARS,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3)
    ),
    max_leaves=5,
)


@st.composite
def mutated(draw, original, pieces):
    for _ in range(draw(st.integers(0, 3))):
        start = draw(st.integers(0, len(original)))
        original = original[:start] + draw(pieces) + original[start + draw(st.integers(0, 4)) :]
    return original


@settings(max_examples=300)
@given(mutated(CODE, st.text(max_size=3) | st.sampled_from(list("[]:,/#%@.0"))) | st.text())
def test_codes(text):
    try:
        code = PairingCode.parse(text)
    except InvalidCode:
        return
    assert PairingCode.parse(str(code)) == code


@settings(max_examples=300)
@given(mutated(LINE, st.binary(max_size=3) | st.sampled_from([b"\\", b'"', b"[", b"9" * 30])))
def test_changes(line):
    try:
        parsed = change.parse(line)
    except change.InvalidChange:
        return
    assert (parsed.line, parsed.key) == (line, json.loads(line)["key"])


NAMES = "content project type source confidence importance pinned archived created_at name"
NAMES += " tag:a meta:a rel:A: rel::"


@settings(max_examples=100)
@given(
    st.dictionaries(st.sampled_from(NAMES.split()), VALUES | st.just(10**30)),
    st.integers(0, change.MAX_STAMP),
)
def test_the_store_takes_any_valid_change(local, fields, stamp):
    lines = [change.write(key, stamp, "n", fields).line for key in (KEYS[0], f"prj_{0:032x}")]
    local.take(lines)
    assert set(lines) <= set(local.shared_lines())
    assert msgspec.json.encode([local.list(archived=True), local.projects()])


BODIES = st.sampled_from(
    [
        frames.Push([LINE]),
        frames.Compare([0, 5]),
        frames.Children([digest.EMPTY] * 16),
        frames.Trade([0, 300], bytes(32)),
        frames.Fetch([1], bytes(16)),
        frames.Batch([LINE], bytes(16), bytes(16)),
        frames.Ask("links", b""),
        frames.Ack(1),
        frames.Hello("again"),
    ]
)
FRAMES = BODIES.flatmap(
    lambda body: mutated(
        frames.encode(frames.Frame(body, digest.Fingerprint(40, bytes(16)))), st.binary(max_size=2)
    )
)


@settings(max_examples=300)
@given(st.lists(FRAMES | st.binary(), max_size=4), st.booleans())
def test_frames(incoming, leads):
    session = Session(MemoryReplica(), frames.Hello("a"), leads=leads)
    hello = frames.encode(frames.Frame(frames.Hello("b"), digest.Fingerprint(9000, bytes(16))))
    try:
        for data in [hello, *incoming]:
            session.receive(data)
            assert all(map(frames.decode, session.frames_to_send()))
    except LinkError:
        return


def test_decompression_is_bounded():
    with pytest.raises(ProtocolError, match="16 MiB"):
        frames.decode(b"\x01" + zlib.compress(bytes(frames.MAX_FRAME_BYTES + 2)))
