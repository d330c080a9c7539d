"""The spaces of one connection, each synced by a Session of its own. No socket and no clock.

Each hello lists the spaces that its sender grants. A lane opens for each space that both list.
The first lane always exists, since it carries the hellos: it syncs `shared` if both list that, and
otherwise an empty set that takes nothing.

Invariants:
    - No frame is sent for, or read from, a space that is not in both lists.
    - The lists hold for the connection's life. After a change of grant it is made anew.
    - The answer to `confirm` gives the peer's root in every space, as of that moment.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Protocol

import msgspec

from ygg_sync import digest
from ygg_sync.change import Change, Rejected
from ygg_sync.digest import Fingerprint
from ygg_sync.link import frames
from ygg_sync.link.errors import GrantChanged, ProtocolError
from ygg_sync.link.session import OnAnswer, Session
from ygg_sync.replica import Held, Replica
from ygg_sync.spaces import SHARED, space_of

SpaceTopics = Mapping[str, Callable[[bytes, str], bytes]]
"""Answers by topic. Each gets the question and the space that it may speak of."""

_ROOTS_TOPIC = "roots"
NO_SPACE = ""


class Replicas(Protocol):
    """All that a machine may sync."""

    def of(self, space: str) -> Replica: ...

    def roots(self, spaces: Sequence[str], /) -> dict[str, Fingerprint]:
        """At one instant. A space that this machine has left is missing."""


class _FirstLane:
    """`shared` once both sides have listed it. Until then it is empty, and takes no line."""

    def __init__(self, shared: Replica) -> None:
        self._shared = shared
        self.space = NO_SPACE

    def fingerprints(self, nodes: Sequence[int]) -> list[Fingerprint]:
        return self._shared.fingerprints(nodes) if self.space else [digest.EMPTY] * len(nodes)

    def ids(self, buckets: Sequence[range]) -> list[bytes]:
        return self._shared.ids(buckets) if self.space else []

    def read(
        self, buckets: Sequence[range], ids: Collection[bytes], limit_bytes: int
    ) -> tuple[list[Held], list[bytes]]:
        return self._shared.read(buckets, ids, limit_bytes) if self.space else ([], [])

    def add(self, changes: Sequence[Change], origin: object) -> list[Change]:
        return self._shared.add(changes, origin)

    def set_aside(self, rejected: Sequence[Rejected], source: str) -> None:
        if self.space:
            self._shared.set_aside(rejected, source)


class Lanes:
    def __init__(
        self, replicas: Replicas, hello: frames.Hello, *, leads: bool, topics: SpaceTopics
    ) -> None:
        self.granted = [SHARED] if hello.spaces is None else hello.spaces
        self.common: list[str] = []
        self._replicas = replicas
        self._topics = topics
        self._first_lane = _FirstLane(replicas.of(SHARED))
        answer = partial(self._answer, self._first_lane)
        self.first = Session(self._first_lane, hello, leads=leads, answer=answer)
        self.sessions = {SHARED: self.first}

    @property
    def offered(self) -> list[str]:
        """The spaces that the peer grants."""
        hello = self.first.peer_hello
        return [] if hello is None else [SHARED] if hello.spaces is None else hello.spaces

    @property
    def in_sync(self) -> bool:
        return all(session.in_sync for session in self.sessions.values())

    @property
    def stuck(self) -> bool:
        """Nothing more will move, yet some roots differ."""
        lanes = self.sessions.values()
        return not self.in_sync and all(session.in_sync or session.stuck for session in lanes)

    @property
    def awaiting(self) -> list[frames.Request]:
        return [each.request for session in self.sessions.values() for each in session.awaiting]

    def total_roots(self) -> tuple[Fingerprint, Fingerprint | None]:
        """Ours and the peer's over all lanes. Spaces share no change, so roots add up."""
        theirs = [session.peer_root for session in self.sessions.values()]
        ours = digest.total(session.root for session in self.sessions.values())
        return ours, None if None in theirs else digest.total(filter(None, theirs))

    def is_news(self, change: Change, origin: object) -> bool:
        """Whether the peer may have this change and did not bring it. Safe from any thread."""
        space = space_of(change.key)
        return space in self.common and self.sessions[space] is not origin

    def offer(self, changes: Sequence[Change]) -> None:
        for space in {space_of(change.key) for change in changes}.intersection(self.common):
            self.sessions[space].offer([each for each in changes if space_of(each.key) == space])

    def confirm(self, on_answer: OnAnswer) -> None:
        """One question for all spaces, so that checking many costs no more than checking one."""

        def take_roots(answer: bytes | None) -> None:
            for space, root in _roots_in(answer).items():
                if space in self.common:
                    self.sessions[space].peer_root = root
            on_answer(answer)

        self.first.ask(_ROOTS_TOPIC, b"", take_roots)

    def ask(self, space: str, topic: str, question: bytes, on_answer: OnAnswer) -> None:
        """With NO_SPACE, a question about the machine itself."""
        if space in (NO_SPACE, *self.common):
            self.sessions[space or SHARED].ask(topic, question, on_answer)
        else:
            on_answer(None)

    def receive(self, data: bytes) -> None:
        space, frame = frames.address_of(data)
        if space not in self.sessions:
            raise ProtocolError("a frame is of a space that this link does not carry")
        was_greeted = self.first.peer_hello is not None
        self.sessions[space].receive(frame)
        if not was_greeted:
            self._open_lanes()

    def frames_to_send(self) -> list[bytes]:
        """The first lane's come first: the roots in its answer are older than those after it."""
        roots = self._roots(self.common if self.first.peer_hello else self.granted)
        return [
            frames.addressed(space, data)
            for space, session in self.sessions.items()
            for data in session.frames_to_send(roots.get(space, digest.EMPTY))
        ]

    def _roots(self, spaces: list[str]) -> dict[str, Fingerprint]:
        roots = self._replicas.roots(spaces)
        if len(roots) < len(spaces):
            raise GrantChanged
        return roots

    def _open_lanes(self) -> None:
        assert self.first.peer_hello is not None
        common = sorted(set(self.granted).intersection(self.offered))
        for space in common:
            if space == SHARED:
                self._first_lane.space = SHARED
                continue
            replica = self._replicas.of(space)
            answer = partial(self._answer, replica)
            session = Session(replica, self.first.hello, leads=self.first.leads, answer=answer)
            session.skip_greeting(self.first.peer_hello)
            self.sessions[space] = session
        if SHARED not in common:
            self.first.peer_root = digest.EMPTY  # Its hello may have told its root of `shared`.
        self.common = common

    def _answer(self, lane: Replica, topic: str, question: bytes) -> bytes | None:
        if topic == _ROOTS_TOPIC:
            return msgspec.msgpack.encode(self._roots(self.common))
        return self._topics[topic](question, lane.space) if topic in self._topics else None


def _roots_in(answer: bytes | None) -> dict[str, Fingerprint]:
    """A release that knows only `shared` has no answer, and its frame's root is all there is."""
    try:
        return msgspec.msgpack.decode(answer, type=dict[str, Fingerprint]) if answer else {}
    except (msgspec.DecodeError, RecursionError):
        raise ProtocolError("a list of roots is malformed") from None
