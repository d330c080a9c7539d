"""Keeping the rosters, the peers and the revocations in step with each other.

A refresh reads every roster, obeys the revocations and takes up the new names in them, and then
writes what this machine owes each: its listing, and every revocation that it knows.
"""

import asyncio
import logging
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

import msgspec

from ygg_sync import roster
from ygg_sync.change import Change
from ygg_sync.link.errors import LinkError, LinkRefusal
from ygg_sync.link.members import machines
from ygg_sync.link.members.machines import KnownMachine
from ygg_sync.link.members.peers import MAX_NAME_CHARACTERS, clean_name
from ygg_sync.link.parts import Members, Parts
from ygg_sync.replica import ReplicaError
from ygg_sync.roster import Listing, Renaming, Roster
from ygg_sync.space_keys import SHARED, is_roster, space_of

log = logging.getLogger(__name__)

CONTACTS_TOPIC = "contacts"


class Registry:
    def __init__(self, parts: Parts, members: Members) -> None:
        self.refreshed = asyncio.Event()
        """Set, and replaced, after each refresh."""
        self._parts = parts
        self._members = members
        self._stated: dict[str, Listing] = {}
        self._rosters: Mapping[str, Roster] = {}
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
                self._space_names, self._rosters = await asyncio.to_thread(self._read)
                await self._obey()
                self._take_up_names()
                if writes and (self._parts.book.peers or self._has_history()):
                    await asyncio.to_thread(self._write)
            finally:
                self.refreshed.set()
                self.refreshed = asyncio.Event()

    def known(self, answers: Iterable[bytes] = ()) -> list[KnownMachine]:
        """As of the last refresh. `answers` are the peers' own, to CONTACTS_TOPIC."""
        parts, options = self._parts, self._parts.presence.options()
        own = parts.presence.identity.fingerprint
        renaming = machines.renaming_of(own, self._rosters)
        name = clean_name(renaming.name if renaming else options.name)
        this = KnownMachine(name, own, is_this=True, version=options.version or None)
        found = machines.listed(
            this, parts.book.peers, self._rosters, parts.revoked.names, self._space_names
        )
        contacts = [{own: time.time()}]
        for answer in answers:
            with suppress(msgspec.DecodeError, RecursionError):
                contacts.append(msgspec.msgpack.decode(answer, type=dict[str, float]))
        for machine in found:
            times = (machine.last_contact, *(each.get(machine.fingerprint) for each in contacts))
            machine.last_contact = max(filter(None, times), default=None)
        return found

    def others(self) -> list[KnownMachine]:
        """Those that a revocation has to reach."""
        return [m for m in self.known() if m.is_linked and not (m.is_this or m.revoked)]

    def unaware(self) -> dict[str, list[str]]:
        """By each revoked machine's name, the others that are not known to refuse it."""
        if not self._parts.revoked.names:
            return {}
        names = {each.fingerprint: each.name for each in self.known()}
        found: dict[str, list[str]] = {}
        for other in self.others():
            for id in other.unheard:
                found.setdefault(names[id], []).append(other.name)
        return found

    def was_sent_away(self, machine: str) -> bool:
        """Whether a member unlinked it, and nothing leads to it. As of the last refresh."""
        is_reached = any(each.is_linked for each in self.known() if each.fingerprint == machine)
        return not is_reached and any(each.was_unlinked(machine) for each in self._rosters.values())

    def tell_contacts(self, _question: bytes, space: str) -> bytes:
        """Asked for, and never stored in a change: it would be a new one every moment."""
        peers = [p for p in self._parts.book.peers.values() if space in p.common]
        times = {peer.fingerprint: peer.last_contact for peer in peers if peer.last_contact}
        return msgspec.msgpack.encode(times)

    async def find(self, name: str) -> KnownMachine:
        await self.refresh(writes=False)
        return machines.find(self.known(), name)

    async def revoke(self, machine: KnownMachine) -> None:
        if machine.is_this:
            raise LinkRefusal(
                "that is this machine. Revoke it from another, and run `ygg link --new-identity` "
                "here if its key has leaked"
            )
        self._parts.revoked.add({machine.fingerprint: machine.name})
        await self.refresh()

    async def rename(self, machine: KnownMachine, name: str) -> None:
        """In every space that it is in, so that all who know it use the new name."""
        name, id = name.strip(), machine.fingerprint
        if not (name.isprintable() and 0 < len(name) <= MAX_NAME_CHARACTERS):
            raise LinkRefusal(f"a name is one line of 1 to {MAX_NAME_CHARACTERS} characters")
        if any(m.name.casefold() == name.casefold() for m in self.known() if m.fingerprint != id):
            raise LinkRefusal(f"another machine is called {name!r}")
        await self.refresh()
        spaces = [space for space, each in self._rosters.items() if id in each.machines]
        if not (spaces or machine.is_this or machine.direct):
            raise LinkRefusal(f"{machine.name} is in none of this machine's spaces")
        earlier, peer = machines.renaming_of(id, self._rosters), self._parts.book.peers.get(id)
        after = max(earlier.stamp if earlier else 0, peer.named_at if peer else 0)
        renaming = Renaming(max(_now_ms(), after + 1), name)
        if peer:
            self._parts.book.rename(peer, *renaming)
        for space in spaces:
            write = self._parts.membership.write
            await asyncio.to_thread(
                write, self._rosters[space], {f"name:{id}": name}, renaming.stamp
            )
        await self.refresh()

    async def _refresh_while_due(self) -> None:
        while self._is_due:
            self._is_due = False
            await self.try_to_refresh()

    def _read(self) -> tuple[dict[str, str], Mapping[str, Roster]]:
        parts = self._parts
        for peer in list(parts.book.peers.values()):
            with suppress(ReplicaError):  # On a full disk, revocations must still be obeyed.
                parts.membership.fill_in(peer)
                peer.spaces, peer.withheld = list(parts.membership.offers(peer)), []
        return parts.holdings.names(), parts.holdings.rosters()

    def _has_history(self) -> bool:
        """A machine that was never linked has nothing to say, and needs no key."""
        is_listed = any(each.listings for each in self._rosters.values())
        return bool(self._parts.revoked.names) or (is_listed and self._parts.presence.has_identity)

    async def _obey(self) -> None:
        revoked, peers = self._parts.revoked, self._parts.book.peers
        new = self._rosters[SHARED].revoked - revoked.names.keys()
        revoked.add({id: peers[id].name if id in peers else "" for id in new})
        try:
            revoked.save()
        finally:
            # A teammate's revocation counts only in their spaces, which may be all that it had.
            by_any = {id for each in self._rosters.values() for id in each.revoked}
            for id in [p for p in peers if p in revoked or (p in by_any and not peers[p].spaces)]:
                log.info("%s is revoked", peers[id].name)
                await self._members.dismiss(id)

    def _take_up_names(self) -> None:
        for peer in list(self._parts.book.peers.values()):
            renaming = machines.renaming_of(peer.fingerprint, self._rosters)
            if renaming and renaming.stamp > peer.named_at:
                self._parts.book.rename(peer, *renaming)

    def _write(self) -> None:
        parts, options = self._parts, self._parts.presence.options()
        own = parts.presence.identity.fingerprint if parts.presence.has_identity else ""
        peers = list(parts.book.peers.values())
        for space, held in parts.holdings.rosters().items():
            links = {p.fingerprint: "" for p in peers if space in p.spaces and not p.refuses(held)}
            listing = Listing(clean_name(options.name), options.version, links, held.turn_of(own))
            fields, listed = roster.obeying(held, own, parts.revoked.names), held.listings.get(own)
            # Two copies of one home would otherwise correct each other for ever.
            if listing not in (listed, self._stated.get(space)) if listed else links:
                fields[f"machine:{own}"] = listing
            parts.membership.write(held, fields)
            self._stated[space] = listing


def _now_ms() -> int:
    return int(time.time() * 1000)
