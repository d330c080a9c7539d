"""The spaces of one connection, each synced by a Session of its own. No socket and no clock.

Each hello offers the spaces that have both ends as members, and a lane opens for each that both
offer. One more lane carries the hellos and the questions about the machine, and syncs nothing.
A space's chats get a lane of their own if either side has any, once the memories are in sync.

Invariants:
    - No frame is sent for, or read from, a space that this side's rosters do not allow just then.
      After a change of members the connection is made anew.
    - The peer gets every change of a roster before any change that was stored after it here. So
      whoever passes a change on has heard of each revocation and unshare that came before it.
    - The answer to `confirm` gives the peer's root in every space, as of that moment.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from itertools import groupby
from typing import Protocol

import msgspec

from ygg_sync import digest
from ygg_sync.change import Change, Rejected, id_of
from ygg_sync.digest import Fingerprint
from ygg_sync.link.errors import MembersChanged, ProtocolError
from ygg_sync.link.protocol import frames
from ygg_sync.link.protocol.frames import NO_SPACE
from ygg_sync.link.protocol.session import OnAnswer, Session
from ygg_sync.replica import Held, Replica
from ygg_sync.roster import Roster
from ygg_sync.space_keys import chats_of, holds_chats, is_roster, set_of, space_with

SpaceTopics = Mapping[str, Callable[[bytes, str], bytes]]
"""Answers by topic. Each gets the question and the space that it may speak of."""

_ROOTS_TOPIC = "roots"
_MEMBERS_PER_FRAME = 1000


class Replicas(Protocol):
    """All that a machine may sync."""

    def of(self, space: str) -> Replica: ...

    def roots(self, spaces: Sequence[str], /) -> dict[str, Fingerprint]:
        """Of these sets, at one instant. A set of chats that is empty is left out."""

    def snapshot(self) -> AbstractContextManager[object]:
        """All reads within it see one instant."""

    def one_commit(self) -> AbstractContextManager[object]:
        """All writes within it are on disk when it ends, after a single flush."""


class Gate(Protocol):
    """Decides what a connection carries. See `membership.py`."""

    def look(self) -> tuple[dict[str, frames.Offer], Mapping[str, Roster]]:
        """What this side offers now, and the rosters that say so."""

    def consider(self, offered: Mapping[str, frames.Offer], /) -> list[frames.Notice]: ...

    def hear(self, notices: list[frames.Notice], /) -> None: ...


class _Nothing:
    """What the first lane syncs."""

    space = NO_SPACE

    def fingerprints(self, nodes: Sequence[int]) -> list[Fingerprint]:
        return [digest.EMPTY] * len(nodes)

    def ids(self, buckets: Sequence[range]) -> list[bytes]:
        return []

    def read(
        self, buckets: Sequence[range], ids: Collection[bytes], limit_bytes: int
    ) -> tuple[list[Held], list[bytes]]:
        return [], []

    def add(self, changes: Sequence[Change], origin: object) -> list[Change]:
        return []

    def set_aside(self, rejected: Sequence[Rejected], source: str) -> None:
        pass


class Lanes:
    def __init__(
        self,
        replicas: Replicas,
        gate: Gate,
        hello: frames.Hello,
        *,
        leads: bool,
        topics: SpaceTopics,
    ) -> None:
        self.offers = gate.look()[0]
        self.common: list[str] = []
        self._replicas = replicas
        self._gate = gate
        self._topics = topics
        self._notices: list[frames.Notice] = []
        self._told: dict[str, set[bytes]] = defaultdict(set)
        """For each space, the roster's changes that the peer has."""
        self._told_digests: dict[str, bytes] = {}
        self._peer_chats: set[str] = set()
        """The sets of chats that the peer is known to have."""
        hello = msgspec.structs.replace(hello, spaces=self.offers)
        self.first = Session(_Nothing(), hello, leads=leads, answer=partial(self._answer, NO_SPACE))
        self.sessions = {NO_SPACE: self.first}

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
        session = self.sessions.get(set_of(change.key), origin)
        return session is not origin and not is_roster(change.key)

    def offer(self, changes: Sequence[Change]) -> None:
        for name in {set_of(change.key) for change in changes}.intersection(self.sessions):
            self.sessions[name].offer([each for each in changes if set_of(each.key) == name])

    def confirm(self, on_answer: OnAnswer) -> None:
        """One question for all spaces, so that checking many costs no more than checking one."""

        def take_roots(answer: bytes | None) -> None:
            for name, root in _roots_in(answer).items():
                if name and name in self.sessions:
                    self.sessions[name].peer_root = root
                elif space_with(name) in self.common:
                    self._peer_chats.add(name)
            on_answer(answer)

        self.first.ask(_ROOTS_TOPIC, b"", take_roots)

    def ask(self, space: str, topic: str, question: bytes, on_answer: OnAnswer) -> None:
        """With NO_SPACE, a question about the machine itself."""
        if space in (NO_SPACE, *self.common):
            self.sessions[space].ask(topic, question, on_answer)
        else:
            on_answer(None)

    def receive(self, *incoming: bytes) -> None:
        """Many spaces send many small frames, and a flush for each would take most of the time."""
        addressed = map(frames.address_of, incoming)
        # Chats are in another file, and a roster that came before them must be on disk first.
        for _, alike in groupby(addressed, lambda each: holds_chats(each[0])):
            with self._replicas.one_commit():
                for name, frame in alike:
                    self._receive(name, frame)

    def _receive(self, space: str, frame: bytes) -> None:
        if space not in self.sessions and space_with(space) in self.common:
            self._open_lane(space)
        if space not in self.sessions:
            raise ProtocolError("a frame is of a space that this link does not carry")
        self._check_members()
        match self.sessions[space].receive(frame):
            case frames.Hello() as hello:
                self._notices = self._gate.consider(hello.spaces)
                self._open_lanes(hello)
            case frames.Notices(notices):
                self._gate.hear(notices)
            case frames.Members(lines):
                self._told[space].update(map(id_of, lines))

    def frames_to_send(self) -> list[bytes]:
        """The first lane's come first: the roots in its answer are older than those after it."""
        # In one snapshot, the rosters are as new as any change that is sent.
        with self._replicas.snapshot():
            roots = self._roots()
            due = {
                space: session.frames_to_send(roots.get(space, digest.EMPTY))
                for space, session in self.sessions.items()
            }
            if self.in_sync or self.stuck:
                for name in sorted({*roots, *self._peer_chats} - self.sessions.keys()):
                    due[name] = self._open_lane(name).frames_to_send(roots.get(name, digest.EMPTY))
            rosters = self._check_members()
        if self._notices:
            due[NO_SPACE].append(self.first.encode(frames.Notices(self._notices)))
            self._notices = []
        return [
            frames.addressed(space, data)
            for space, own in due.items()
            for data in (*self._roster_news(space, rosters.get(space)), *own)
        ]

    def _check_members(self) -> Mapping[str, Roster]:
        now, rosters = self._gate.look()
        # A space that the peer declined may have been shared with it again.
        if now.keys() != self.offers.keys() or any(
            now[space].turn != self.offers[space].turn
            for space in (now.keys() - self.common if self.first.peer_hello else ())
        ):
            raise MembersChanged
        return rosters

    def _roster_news(self, space: str, roster: Roster | None) -> list[bytes]:
        if roster is None or self._told_digests.get(space) == roster.digest:
            return []
        new = [each.line for each in roster.changes if each.id not in self._told[space]]
        self._note_told(roster)
        return [
            self.sessions[space].encode(frames.Members(new[at : at + _MEMBERS_PER_FRAME]))
            for at in range(0, len(new), _MEMBERS_PER_FRAME)
        ]

    def _note_told(self, roster: Roster) -> None:
        self._told[roster.space].update(each.id for each in roster.changes)
        self._told_digests[roster.space] = roster.digest

    def _roots(self) -> dict[str, Fingerprint]:
        return self._replicas.roots([*self.common, *map(chats_of, self.common)])

    def _open_lanes(self, theirs: frames.Hello) -> None:
        common, rosters = sorted(self.offers.keys() & theirs.spaces.keys()), self._gate.look()[1]
        for space in common:
            self._open_lane(space)
            if space in rosters and rosters[space].digest == theirs.spaces[space].roster:
                self._note_told(rosters[space])
        self.common = common

    def _open_lane(self, name: str) -> Session:
        assert self.first.peer_hello
        replica, answer = self._replicas.of(name), partial(self._answer, space_with(name))
        session = Session(replica, self.first.hello, leads=self.first.leads, answer=answer)
        session.skip_greeting(self.first.peer_hello)
        # A new dictionary, since the event loop may be walking the old one.
        self.sessions = self.sessions | {name: session}
        return session

    def _answer(self, space: str, topic: str, question: bytes) -> bytes | None:
        if topic == _ROOTS_TOPIC:
            return msgspec.msgpack.encode(self._roots())
        return self._topics[topic](question, space) if topic in self._topics else None


def _roots_in(answer: bytes | None) -> dict[str, Fingerprint]:
    try:
        return msgspec.msgpack.decode(answer or b"", type=dict[str, Fingerprint])
    except (msgspec.DecodeError, RecursionError):
        raise ProtocolError("a list of roots is malformed") from None
