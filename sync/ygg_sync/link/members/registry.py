"""Every known machine, from the rosters, the peers and the revocations, which it keeps in step.

A refresh reads every roster, obeys the revocations, takes up the members that are introduced and
the new names, and then writes what this machine owes each: its listing, every revocation that it
knows, and in `shared` what the other members need to meet it.
"""

import asyncio
import logging
import re
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress

import msgspec

from ygg_sync import roster
from ygg_sync.change import Change
from ygg_sync.link.errors import LinkError, LinkRefusal
from ygg_sync.link.members import introductions
from ygg_sync.link.members.meetings import Meetings
from ygg_sync.link.members.membership import Membership
from ygg_sync.link.members.peers import (
    MAX_NAME_CHARACTERS,
    SHOWN_DIGITS,
    Peer,
    clean_name,
    find,
    name_of,
    renaming_of,
)
from ygg_sync.link.network.presence import Presence
from ygg_sync.replica import ReplicaError
from ygg_sync.roster import MET, Listing, Roster
from ygg_sync.space_keys import SHARED, is_roster, space_of

log = logging.getLogger(__name__)

CONTACTS_TOPIC = "contacts"


class KnownMachine(msgspec.Struct):
    name: str
    fingerprint: str
    revoked: bool = False
    is_this: bool = False
    direct: bool = False
    through: list[str] = []
    """The other machines that are paired with it."""
    meets: bool = False
    """It links with this one by itself, whenever no other machine joins the two."""
    spaces: list[str] = []
    space_ids: list[str] = []
    version: str | None = None
    by_git: bool = False
    """It syncs through a repository."""
    last_contact: float | None = None
    """With this machine, or with a connected peer."""
    unheard: list[str] = []
    """The fingerprints of the revoked machines that it is not known to refuse."""

    @property
    def is_linked(self) -> bool:
        return self.is_this or self.direct or self.meets or bool(self.through) or self.by_git


class Registry:
    def __init__(
        self,
        presence: Presence,
        membership: Membership,
        dismiss: Callable[[str], Awaitable[None]],
        on_refreshed: Callable[[], None],
    ) -> None:
        self.rosters: Mapping[str, Roster] = {}
        """As of the last refresh."""
        self.meetings = Meetings(presence, membership)
        self.refreshed = asyncio.Event()
        """Set, and replaced, after each refresh."""
        self._presence, self._book = presence, presence.book
        self._membership, self._revoked = membership, membership.revoked
        self._dismiss, self._on_refreshed = dismiss, on_refreshed
        self._stated: dict[str, Listing] = {}
        self._space_names: dict[str, str] = {}
        self._lock = asyncio.Lock()
        self._is_due = self._is_closed = False
        self._refreshing: asyncio.Task[None] | None = None

    def on_changes(self, changes: Sequence[Change]) -> None:
        def matters(key: str) -> bool:
            return is_roster(key) or space_of(key) not in self._space_names

        if not changes or any(matters(each.key) for each in changes):
            self.refresh_soon()

    def refresh_soon(self) -> None:
        self._is_due = not self._is_closed
        if self._is_due and (self._refreshing is None or self._refreshing.done()):
            self._refreshing = asyncio.create_task(self._refresh_while_due())

    async def close(self) -> None:
        """It waits, since a refresh that is cancelled would leave its write running."""
        self._is_due, self._is_closed = False, True
        if self._refreshing:
            await self._refreshing

    async def try_to_refresh(self, *, writes: bool = True) -> None:
        """A full disk must not stop the link. The next refresh makes up for it."""
        try:
            await self.refresh(writes=writes)
        except (LinkError, ReplicaError) as error:
            log.warning("the list of machines was not brought up to date: %s", error)

    async def refresh(self, *, writes: bool = True) -> None:
        async with self._lock:
            try:
                verified = self._book.verified
                self._space_names, self.rosters = await asyncio.to_thread(self._read)
                await self._obey()
                for id in self.meetings.take_up(self.rosters):
                    await self._dismiss(id)
                if verified != self._book.verified:
                    self._book.save()
                self._take_up_names()
                if writes and (self._book.peers or self._has_history()):
                    await asyncio.to_thread(self._write)
            finally:
                self._on_refreshed()
                self.refreshed.set()
                self.refreshed = asyncio.Event()

    def known(self, answers: Iterable[bytes] = ()) -> list[KnownMachine]:
        """As of the last refresh: this machine first, then by name.

        `answers` are the peers' own, to CONTACTS_TOPIC.
        """
        own, peers = self._presence.identity.fingerprint, self._book.peers
        contacts = [{own: time.time()}, {id: peer.last_contact or 0 for id, peer in peers.items()}]
        for answer in answers:
            with suppress(msgspec.DecodeError, RecursionError):
                contacts.append(msgspec.msgpack.decode(answer, type=dict[str, float]))
        ids = {own, *peers, *self._revoked.names}
        ids = ids.union(*(each.machines for each in self.rosters.values()))
        found = {id: self._describe(id, is_this=id == own) for id in ids}
        for id, machine in found.items():
            machine.last_contact = max(each.get(id, 0) for each in contacts) or None
            linked = {
                other
                for each in self.rosters.values()
                for other, listing in each.listings.items()
                if id in listing.links and not each.is_out(other)
                # A teammate's machines may have met, and no other link then explains one.
                if listing.links[id] != MET or id not in self.rosters[SHARED].machines
            }
            machine.through = sorted(found[other].name for other in linked - {own, id})
        return sorted(
            found.values(), key=lambda m: (not m.is_this, m.name.casefold(), m.fingerprint)
        )

    def _describe(self, id: str, *, is_this: bool) -> KnownMachine:
        rosters, peers, revoked = self.rosters, self._book.peers, self._revoked.names
        if is_this:
            options, renaming = self._presence.options(), renaming_of(id, rosters)
            name, version = renaming.name if renaming else options.name, options.version or None
        else:
            name = revoked.get(id) or name_of(id, peers, rosters) or id[:SHOWN_DIGITS]
            listings = (each.listings[id] for each in rosters.values() if id in each.listings)
            version = next((each.version for each in listings), None)
        was_in = [each for each in rosters.values() if is_this or id in each.machines]
        is_revoked = id in revoked or (bool(was_in) and all(id in each.revoked for each in was_in))
        is_in = [e for e in was_in if is_revoked or not (e.is_out(id) or e.is_leaving(id))]
        heard = set().union(*(each.heard.get(id, ()) for each in rosters.values()))
        return KnownMachine(
            clean_name(name),
            id,
            revoked=is_revoked,
            is_this=is_this,
            direct=id in peers and not peers[id].is_met,
            meets=id in peers and peers[id].is_met,
            spaces=sorted(self._space_names.get(each.space, each.space) for each in is_in),
            space_ids=sorted(each.space for each in is_in),
            version=version,
            by_git=any(id in each.by_git for each in is_in),
            unheard=[] if is_revoked or is_this else sorted(revoked.keys() - heard),
        )

    def others(self) -> list[KnownMachine]:
        """Those that a revocation has to reach."""
        return [m for m in self.known() if m.is_linked and not (m.is_this or m.revoked)]

    def unaware(self) -> dict[str, list[str]]:
        """By each revoked machine's name, the others that are not known to refuse it."""
        if not self._revoked.names:
            return {}
        names = {each.fingerprint: each.name for each in self.known()}
        found: dict[str, list[str]] = {}
        for other in self.others():
            for id in other.unheard:
                found.setdefault(names[id], []).append(other.name)
        return found

    def was_unlinked(self, machine: str) -> bool:
        """Whether a member unlinked it, and no link leads to it. As of the last refresh."""
        is_reached = any(each.is_linked for each in self.known() if each.fingerprint == machine)
        is_noted = machine in self._book.unlinked or machine in self.rosters[SHARED].unlinked
        was_dropped = any(each.was_unlinked(machine) for each in self.rosters.values())
        return not is_reached and (is_noted or was_dropped)

    def reached(self) -> dict[str, str]:
        """By fingerprint, the names of the machines that links lead to. As of the last refresh."""
        own, found = self._membership.own(), set[str]()
        strangers = introductions.strangers(self.rosters[SHARED], own, self._book.verified)
        for space, held in self.rosters.items():
            links = [id for id, peer in self._book.peers.items() if space in peer.spaces]
            holders = held.holders(
                own, links, uses_git=False, revoked=self._revoked.names, strangers=strangers
            )
            found.update(each.fingerprint for each in holders if each.is_reached)
        return {id: name_of(id, self._book.peers, self.rosters) for id in found}

    def ways_to(self, machine: str) -> list[str]:
        """The machines that are paired with it, and through which it syncs with this one."""
        reached = self.reached()
        return sorted(
            name
            for id, name in (reached.items() if machine in reached else ())
            if any(
                e.are_linked(id, machine) and e.are_paired(id, machine)
                for e in self.rosters.values()
            )
        )

    def tell_contacts(self, _question: bytes, space: str) -> bytes:
        """When each peer was last heard. It changes too often to be kept in a roster."""
        peers = [p for p in self._book.peers.values() if space in p.common]
        times = {peer.fingerprint: peer.last_contact for peer in peers if peer.last_contact}
        return msgspec.msgpack.encode(times)

    async def find(self, name: str) -> KnownMachine:
        await self.refresh(writes=False)
        known, wanted = self.known(), name.strip().casefold()
        # A whole fingerprint can be revoked although this machine has never heard of it.
        if re.fullmatch("[0-9a-f]{64}", wanted) and all(m.fingerprint != wanted for m in known):
            known.append(KnownMachine(wanted[:SHOWN_DIGITS], wanted))
        return find(known, name, "known")

    async def revoke(self, machine: KnownMachine) -> list[Peer]:
        """Returns the members that only it had introduced, and that stay linked."""
        if machine.is_this:
            raise LinkRefusal(
                "that is this machine. Revoke it from another, and run `ygg link --new-identity` "
                "here if its key has leaked"
            )
        kept: list[Peer] = []
        with suppress(ReplicaError):  # A full disk must not keep a thief in.
            kept = await asyncio.to_thread(self.meetings.keep_without, machine.fingerprint)
        self._revoked.add({machine.fingerprint: machine.name})
        await self.refresh()
        return kept

    async def rename(self, machine: KnownMachine, name: str) -> None:
        """In every space that it is in, so that all who know it use the new name."""
        name, id = name.strip(), machine.fingerprint
        if not (name.isprintable() and 0 < len(name) <= MAX_NAME_CHARACTERS):
            raise LinkRefusal(f"a name is one line of 1 to {MAX_NAME_CHARACTERS} characters")
        if any(m.name.casefold() == name.casefold() for m in self.known() if m.fingerprint != id):
            raise LinkRefusal(f"another machine is called {name!r}")
        await self.refresh()
        rosters = [each for each in self.rosters.values() if id in each.machines]
        if not (rosters or machine.is_this or machine.direct):
            raise LinkRefusal(f"{machine.name} is in none of this machine's spaces")
        earlier, peer = renaming_of(id, self.rosters), self._book.peers.get(id)
        after = max(earlier.stamp if earlier else 0, peer.named_at if peer else 0)
        stamp = max(int(time.time() * 1000), after + 1)
        if peer:
            self._book.rename(peer, stamp, name)
        for each in rosters:
            await asyncio.to_thread(self._membership.write, each, {f"name:{id}": name}, stamp)
        await self.refresh()

    async def _refresh_while_due(self) -> None:
        while self._is_due:
            self._is_due = False
            await self.try_to_refresh()

    def _read(self) -> tuple[dict[str, str], Mapping[str, Roster]]:
        with suppress(ReplicaError):
            self.meetings.read_signatures()
        for peer in list(self._book.peers.values()):
            with suppress(ReplicaError):  # On a full disk, revocations must still be obeyed.
                self._membership.fill_in(peer)
                peer.spaces, peer.withheld = list(self._membership.offers(peer)), []
        return self._membership.holdings.names(), self._membership.holdings.rosters()

    def _has_history(self) -> bool:
        """A machine that was never linked has nothing to say, and needs no key."""
        is_listed = any(each.listings for each in self.rosters.values())
        return bool(self._revoked.names) or (is_listed and self._presence.has_identity)

    async def _obey(self) -> None:
        revoked, peers = self._revoked, self._book.peers
        new = self.rosters[SHARED].revoked - revoked.names.keys()
        revoked.add({id: peers[id].name if id in peers else "" for id in new})
        try:
            revoked.save()
        finally:
            # A teammate's revocation counts only in their spaces, which may be all that it had.
            by_any = {id for each in self.rosters.values() for id in each.revoked}
            for id in [p for p in peers if p in revoked or (p in by_any and not peers[p].spaces)]:
                log.info("%s is revoked", peers[id].name)
                await self._dismiss(id)

    def _take_up_names(self) -> None:
        for peer in list(self._book.peers.values()):
            renaming = renaming_of(peer.fingerprint, self.rosters)
            if renaming and renaming.stamp > peer.named_at:
                self._book.rename(peer, *renaming)

    def _write(self) -> None:
        presence, options = self._presence, self._presence.options()
        own = presence.identity.fingerprint if presence.has_identity else ""
        peers = list(self._book.peers.values())
        due = []
        for space, held in self._membership.holdings.rosters().items():
            linked = [each for each in peers if space in each.spaces and not each.refuses(held)]
            links = {each.fingerprint: MET if each.is_met else "" for each in linked}
            listing = Listing(clean_name(options.name), options.version, links, held.turn_of(own))
            fields, listed = roster.obeying(held, own, self._revoked.names), held.listings.get(own)
            # Two copies of one home would otherwise correct each other for ever.
            if listing not in (listed, self._stated.get(space)) if listed else links:
                fields[f"machine:{own}"] = listing
            if space == SHARED:
                fields |= self.meetings.owed(held, linked)
            due.append((held, fields, listing))
        with self._membership.holdings.one_commit():
            for held, fields, _ in due:
                self._membership.write(held, fields)
        self._stated |= {held.space: listing for held, _, listing in due}
