"""Which spaces a link carries: those whose rosters have both of its ends as members.

Each side offers the spaces that its own rosters allow, and the link carries what both offer. Where
only one side offers a space, the other takes it up or says why not.
"""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass
from typing import Any

from ygg_sync import roster as rosters
from ygg_sync.link.errors import LinkRefusal
from ygg_sync.link.holdings import Holdings
from ygg_sync.link.members.peers import Peer
from ygg_sync.link.protocol.frames import Notice, Offer
from ygg_sync.roster import Entry, Roster
from ygg_sync.space_keys import MAX_SPACES, SHARED


@dataclass(frozen=True)
class Membership:
    """This machine's side of its rosters. Each method may use the store, so call it in a thread."""

    holdings: Holdings
    revoked: Container[str]
    own: Callable[[], str]
    """Its fingerprint."""
    name: Callable[[], str]

    def write(self, roster: Roster, fields: dict[str, Any], at_ms: int = 0) -> None:
        if changes := rosters.changes_for(roster, fields, self.name(), at_ms):
            self.holdings.of(roster.space).add(changes, None)

    def refuses(self, machine: str, space: str) -> bool:
        """A revocation in `shared` is this person's own, and counts in every space."""
        held = self.holdings.rosters()
        in_rosters = (machine in held[each].revoked for each in (SHARED, space) if each in held)
        return machine in self.revoked or any(in_rosters)

    def require_member(self, names: Mapping[str, str]) -> None:
        """Before this machine passes on the spaces with these ids and names."""
        for space, roster in self.holdings.rosters().items():
            entry = roster.entries.get(self.own())
            if space in names and entry and entry.state == "removed":
                raise LinkRefusal(
                    f"this machine was taken out of {names[space]}, and cannot pass it on. "
                    "A member can share it again, or run `ygg link --new-identity`"
                )

    def offers(self, peer: Peer, held: Mapping[str, Roster] | None = None) -> dict[str, Offer]:
        held, machine = held or self.holdings.rosters(), peer.fingerprint
        if machine in self.revoked or machine in held[SHARED].revoked:
            return {}
        return {
            space: Offer(roster.turn_of(machine), roster.digest)
            for space, roster in held.items()
            if roster.is_member(machine) and not roster.is_out(self.own())
            if space not in peer.apart
        }

    def add(self, space: str, machine: str, name: str, *, is_joining: bool = False) -> None:
        """With `is_joining`, that machine has invited this one, which may have been out."""
        roster, own = self.holdings.rosters()[space], self.own()
        fields = rosters.filling_in(roster, {own: self.name()})
        if is_joining and (roster.is_out(own) or roster.is_leaving(own)):
            fields = rosters.entering(roster, own, self.name())
        self.write(roster, fields | rosters.entering(roster, machine, name))

    def remove(self, space: str, machine: str, name: str) -> None:
        roster = self.holdings.rosters()[space]
        self.write(roster, rosters.removing(roster, machine, name))

    def fill_in(self, peer: Peer) -> None:
        """From the list of peers, for a store that is new, restored, or from before the entries."""
        for space, roster in self.holdings.rosters().items():
            if space in peer.withheld and not roster.turn_of(peer.fingerprint):
                self.remove(space, peer.fingerprint, peer.name)
            elif space in peer.spaces:
                names = {self.own(): self.name(), peer.fingerprint: peer.name}
                self.write(roster, rosters.filling_in(roster, names))


@dataclass(frozen=True)
class Gate:
    """The membership as one connection sees it."""

    membership: Membership
    peer: Peer

    def look(self) -> tuple[dict[str, Offer], Mapping[str, Roster]]:
        held = self.membership.holdings.rosters()
        return self.membership.offers(self.peer, held), held

    def consider(self, offered: Mapping[str, Offer]) -> list[Notice]:
        """Takes up what this machine was made a member of. Returns why it declines the rest."""
        own, held = self.look()
        answers = (self._answer(s, o, held.get(s)) for s, o in offered.items() if s not in own)
        return [notice for notice in answers if notice]

    def hear(self, notices: list[Notice]) -> None:
        """Only from a member, and only that one of the two ends is out."""
        for each in notices:
            offers, held = self.look()
            is_an_end = each.machine in (self.membership.own(), self.peer.fingerprint)
            if each.space in offers and is_an_end and each.entry.state != "in":
                self._enter(held[each.space], each.machine, each.entry)

    def _answer(self, space: str, offer: Offer, roster: Roster | None) -> Notice | None:
        holdings, own, other = (
            self.membership.holdings,
            self.membership.own(),
            self.peer.fingerprint,
        )
        shared_with_us = Entry(offer.turn, "in", self.membership.name())
        if roster is None:
            if offer.turn < (turn := holdings.left().get(space, 0)):
                return Notice(space, own, Entry(turn, "left"))
            if len(holdings.rosters()) <= MAX_SPACES:
                holdings.join([space])
                roster = holdings.rosters()[space]
                fields = rosters.filling_in(roster, {other: self.peer.name})
                self.membership.write(roster, fields | {f"member:{own}": shared_with_us})
        elif other in roster.entries and roster.entries[other].state != "in":
            return Notice(space, other, roster.entries[other])
        else:
            # From anyone but a member, an offer of a space that is here could be a guess at its id.
            is_out = (
                roster.is_member(other) and roster.entries.get(own, shared_with_us).state != "in"
            )
            if is_out and not self._enter(roster, own, shared_with_us):
                return Notice(space, own, roster.entries[own])
        return None

    def _enter(self, roster: Roster, machine: str, entry: Entry) -> bool:
        is_news = machine not in roster.entries or entry.order > roster.entries[machine].order
        if is_news:
            self.membership.write(roster, {f"member:{machine}": entry})
        return is_news
