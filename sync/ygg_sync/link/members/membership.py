"""Which spaces a link carries: those whose rosters have both of its ends as members.

Each side offers the spaces that its own rosters allow, and the link carries what both offer. Where
only one side offers a space, the other takes it up or says why not.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from ygg_sync import roster as rosters
from ygg_sync.digest import Fingerprint
from ygg_sync.link.errors import LinkRefusal
from ygg_sync.link.members.introductions import may_carry
from ygg_sync.link.members.peers import Peer, PeerBook, Revocations
from ygg_sync.link.protocol.frames import Notice, Offer
from ygg_sync.link.protocol.multiplexer import Replicas
from ygg_sync.roster import Entry, Roster
from ygg_sync.space_keys import LOCAL, MAX_SPACES, SHARED, called


class Holdings(Replicas, Protocol):
    """The store, as the link sees it."""

    def names(self) -> dict[str, str]:
        """Of the spaces that this machine holds, by id."""

    def rosters(self) -> Mapping[str, Roster]:
        """Of each space that it holds, but `local`. Cheap, unless one of them has changed."""

    def left(self) -> dict[str, int]:
        """Each space that it has left, with the turn of that entry."""

    def join(self, spaces: Sequence[str], /) -> None:
        """Hold these from now on, even if they were left."""

    def position(self, spaces: Sequence[str], /) -> tuple[int, Fingerprint]:
        """A number that grows with each change stored, and these spaces' summed root then."""

    def known_damage(self) -> str:
        """Why the roots may cover changes that cannot be read. Empty if nothing is known."""

    def in_conflict(self, keys: Collection[str], /) -> list[str]: ...

    def count_after(self, position: int, spaces: Sequence[str], /) -> int:
        """Lets the status say how many changes wait for a peer. Syncing never relies on it."""


def ids_of(wanted: Iterable[str], names: dict[str, str]) -> list[str]:
    """Of the spaces that a person named."""
    found = []
    for name in wanted:
        if (same := called(names, name)) == [LOCAL]:
            raise LinkRefusal("local memories never leave this machine")
        if len(same) > 1:
            raise LinkRefusal(f"several spaces are called {name!r}. Give its id: {', '.join(same)}")
        if not same:
            known = ", ".join(each for each in names.values() if each != LOCAL)
            raise LinkRefusal(f"there is no space {name[:64]!r}. There are: {known}")
        found += same
    return list(dict.fromkeys(found))


@dataclass(frozen=True)
class Membership:
    """This machine's side of its rosters. Each method may use the store, so call it in a thread."""

    holdings: Holdings
    book: PeerBook
    revoked: Revocations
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

    def to_pass_on(self, wanted: Iterable[str], ids: Iterable[str] = ()) -> dict[str, str]:
        """The names by id of the `wanted` spaces and of `ids`, if this machine may share them."""
        held = self.holdings.names()
        names = {id: held.get(id, id) for id in [*ids, *ids_of(wanted, held)]}
        for space, roster in self.holdings.rosters().items():
            entry = roster.entries.get(self.own())
            if space in names and entry and entry.state == "removed":
                raise LinkRefusal(
                    f"this machine was taken out of {names[space]}, and cannot pass it on. "
                    "A member can share it again, or run `ygg link --new-identity`"
                )
        return names

    def all_to_pass_on(self) -> list[str]:
        own = self.own()
        held = self.holdings.rosters().items()
        return [id for id, e in held if id == SHARED or not (e.is_out(own) or e.is_leaving(own))]

    def offers(self, peer: Peer, held: Mapping[str, Roster] | None = None) -> dict[str, Offer]:
        held, machine = held or self.holdings.rosters(), peer.fingerprint
        if machine in self.revoked or machine in held[SHARED].revoked:
            return {}
        own, verified = self.own(), self.book.verified
        return {
            space: Offer(roster.turn_of(machine), roster.digest)
            for space, roster in held.items()
            if roster.is_member(machine) and not roster.is_out(own) and space not in peer.apart
            if not peer.is_met or may_carry(roster, held[SHARED], own, machine, verified)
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
        """Give a peer its roster entries, in a store that is new, restored or upgraded."""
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
        """A notice counts only from a member, and only if it says that one end is out."""
        for each in notices:
            offers, held = self.look()
            is_an_end = each.machine in (self.membership.own(), self.peer.fingerprint)
            if each.space in offers and is_an_end and each.entry.state != "in":
                self._enter(held[each.space], each.machine, each.entry)

    def _answer(self, space: str, offer: Offer, roster: Roster | None) -> Notice | None:
        holdings = self.membership.holdings
        own, other = self.membership.own(), self.peer.fingerprint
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
            if self.peer.is_met and roster.is_member(other) and offer.turn > roster.turn_of(own):
                self._enter(roster, own, shared_with_us)  # Shared again, after an unlink.
        return None

    def _enter(self, roster: Roster, machine: str, entry: Entry) -> bool:
        is_news = machine not in roster.entries or entry.order > roster.entries[machine].order
        if is_news:
            self.membership.write(roster, {f"member:{machine}": entry})
        return is_news
