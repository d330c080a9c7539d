"""Keeps a person's machines joined by as few sessions as it takes.

Each machine tells its peers in `shared` whom it has sessions with, and they pass that on. They do
so only when a session begins or ends. From that, each works out the same tree for each space:
the pairings first, and then the other sessions in the order of their fingerprints.

    a member that the tree does not reach     is dialed, like a paired machine
    a session that no space's tree needs      is closed by its dialer, unless they are paired

A session counts only if both of its ends report it, so old news can cause a needless dial, and
never a missing one for longer than it takes to notice a dead session.
"""

import asyncio
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Annotated, NamedTuple

import msgspec

from ygg_sync.link.contact import Contact
from ygg_sync.link.members.introductions import FEWEST_MACHINES
from ygg_sync.link.protocol.connection import Connection
from ygg_sync.roster import Fingerprint, Roster, Turn
from ygg_sync.space_keys import SHARED

SESSIONS_TOPIC = "sessions"
# A session that is being made anew, as after a change of members, is back within this.
_GRACE_S = 0.5
# Pairs take turns to dial, so that the first session makes most of the others needless.
_TURN_S = 0.15
# Far more than one person has.
_MOST_MACHINES = 1000

Edge = tuple[str, str]


class Report(msgspec.Struct, frozen=True, array_like=True):
    """The machines that one has sessions with."""

    serial: Turn
    peers: Annotated[list[Fingerprint], msgspec.Meta(max_length=_MOST_MACHINES)]


_Reports = Annotated[dict[Fingerprint, Report], msgspec.Meta(max_length=_MOST_MACHINES)]


class Plan(NamedTuple):
    reached: dict[str, set[str]]
    """By space, the machines that sessions lead to."""
    needless: set[str]
    """Those whose session with this machine is in no space's tree."""


def plan(own: str, reports: Mapping[str, Report], rosters: Mapping[str, Roster]) -> Plan:
    both_ways = (
        (one, other)
        for one, report in reports.items()
        for other in report.peers
        if one < other and other in reports and one in reports[other].peers
    )
    edges = sorted(both_ways, key=lambda edge: (not rosters[SHARED].are_paired(*edge), edge))
    reached, needed = {}, set()
    for space, roster in rosters.items():
        groups, tree = _span(each for each in edges if space == SHARED or _carries(roster, each))
        reached[space] = groups.get(own, set())
        needed.update(tree)
    return Plan(reached, {end for edge in set(edges) - needed if own in edge for end in edge})


def _carries(roster: Roster, edge: Edge) -> bool:
    one, other = edge
    is_listed = roster.are_linked(one, other) or roster.are_linked(other, one)
    return is_listed and all(map(roster.is_member, edge))


def _span(edges: Iterable[Edge]) -> tuple[dict[str, set[str]], list[Edge]]:
    """Each machine's group, and the first edges that make those groups."""
    groups: dict[str, set[str]] = {}
    tree = []
    for one, other in edges:
        if other not in groups.get(one, ()):
            joined = groups.get(one, {one}) | groups.get(other, {other})
            groups.update(dict.fromkeys(joined, joined))
            tree.append((one, other))
    return groups, tree


class Mesh:
    def __init__(
        self,
        contacts: Mapping[str, Contact],
        own: Callable[[], str],
        rosters: Callable[[], Mapping[str, Roster]],
    ) -> None:
        self.reached: set[str] = set()
        """The machines that sessions in `shared` lead to."""
        self._contacts, self._own, self._rosters = contacts, own, rosters
        self._loop = asyncio.get_running_loop()
        self._reports: dict[str, Report] = {}
        self._told: dict[Connection, dict[str, Report]] = {}
        """For each session, the reports that its other end has."""
        self._has_caught_up = False

    def hear(self, question: bytes, space: str) -> bytes:
        """In a worker thread."""
        if space == SHARED:
            with suppress(msgspec.DecodeError, RecursionError):
                reports = msgspec.msgpack.decode(question, type=_Reports)
                self._loop.call_soon_threadsafe(self._take, reports)
        return b""

    def on_news(self) -> None:
        """After each step of each session, so it has to be quick."""
        if self._sessions().keys() != self._told.keys():
            self.look()

    def look(self) -> None:
        sessions, rosters = self._sessions(), self._rosters()
        self._told = {each: self._told.get(each, {}) for each in sessions}
        is_meeting = any(each.peer.is_met for each in self._contacts.values())
        if not rosters or not (is_meeting or len(rosters[SHARED].machines) >= FEWEST_MACHINES):
            return
        own = self._own()
        self._tell(own, sorted(set(sessions.values())))
        found, ranks = plan(own, self._reports, rosters), sorted(rosters[SHARED].certificates)
        self.reached = found.reached[SHARED]
        for id, contact in self._contacts.items():
            if not contact.peer.is_met:
                continue
            is_reached = all(id in found.reached.get(each, ()) for each in contact.peer.spaces)
            turn = sum(ranks.index(each) for each in (own, id) if each in ranks)
            contact.set_turn(None if is_reached else _GRACE_S + turn * _TURN_S)
            for each in contact.live:
                if id in found.needless and is_reached and each.session.leads:
                    each.close()

    def _sessions(self) -> dict[Connection, str]:
        return {
            each: id
            for id, contact in self._contacts.items()
            for each in contact.live
            if SHARED in each.standing.spaces
        }

    def _take(self, reports: dict[str, Report]) -> None:
        for id, report in reports.items():
            is_news = id not in self._reports or report.serial > self._reports[id].serial
            if is_news and id != self._own():
                self._reports[id] = report
            elif is_news and not self._has_caught_up:
                # From before this machine's clock was set back. Only once: a copied home would
                # otherwise outbid this one for ever.
                self._reports[id], self._has_caught_up = report, True
        self.look()

    def _tell(self, own: str, peers: list[str]) -> None:
        last = self._reports.get(own, Report(0, []))
        if peers != last.peers:
            self._reports[own] = Report(max(int(time.time() * 1000), last.serial + 1), peers)
        for connection, told in self._told.items():
            if news := {id: each for id, each in self._reports.items() if told.get(id) != each}:
                told.update(news)
                connection.tell(SESSIONS_TOPIC, msgspec.msgpack.encode(news), SHARED)
