"""The link of one machine: its peers, and the events that drive them."""

import asyncio
import itertools
import logging
import time
from collections import ChainMap
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from aiohttp import web

from ygg_sync.change import Change
from ygg_sync.link import status
from ygg_sync.link.contact import Contact
from ygg_sync.link.errors import LinkError, LinkRefusal
from ygg_sync.link.joining.inviter import Reception
from ygg_sync.link.joining.joiner import Joiner, Meeting
from ygg_sync.link.joining.pairing import REVOKED_HERE
from ygg_sync.link.members.membership import Gate, Holdings, Membership
from ygg_sync.link.members.mesh import SESSIONS_TOPIC, Mesh
from ygg_sync.link.members.peers import Peer, Revocations, clean_name, find
from ygg_sync.link.members.registry import CONTACTS_TOPIC, KnownMachine, Registry
from ygg_sync.link.network import dialer, listener
from ygg_sync.link.network.addresses import Announcement
from ygg_sync.link.network.presence import LinkOptions, Presence
from ygg_sync.link.protocol import frames
from ygg_sync.link.protocol.connection import Connection, WebSocket
from ygg_sync.link.protocol.multiplexer import Lanes
from ygg_sync.link.status import LIST_DEADLINE_S, LOGIN_DEADLINE_S, PeerStatus, at_most
from ygg_sync.link.tunnels.command_dialer import Carrier
from ygg_sync.replica import ReplicaError
from ygg_sync.space_keys import SHARED

log = logging.getLogger(__name__)

# A peer that calls by a command does so again within this, after its session was closed.
_CALL_AGAIN_S = 3.0
# For a revocation to cross a few links, and the word that it is obeyed to come back.
_HEARING_S = 3.0
# Contact times and addresses are hints, so they are saved in batches.
_SAVE_DELAY_S = 1.0
_STORE_THREADS = 3
_UNLINKING_TOPIC = "unlinking"

_Topic = Callable[[bytes, str], bytes]


class Introduced(NamedTuple):
    """The names of the members that only an unlinked or revoked machine had introduced."""

    kept: list[str]
    """They have had a session with this machine, and stay linked."""
    parted: list[str]


class Link:
    def __init__(
        self, folder: Path, holdings: Holdings, options: Callable[[], LinkOptions]
    ) -> None:
        self.topics: dict[str, _Topic] = {}
        """Answers to `ask`, by topic. Each runs in a worker thread, for one space or for none."""
        self.watchers: list[Callable[[], None]] = []
        """Called on the event loop whenever a peer's standing may have changed."""
        self._holdings = holdings
        self._revoked = Revocations(folder / "revoked.json")
        self.presence = Presence(folder, options, self._routes, self._on_moved)
        self.presence.watchers.append(self._on_announced)
        self._book = self.presence.book
        self._contacts: dict[str, Contact] = {}
        self._serials = itertools.count()
        self._executor = ThreadPoolExecutor(_STORE_THREADS, "link")
        self._membership = Membership(
            holdings,
            self._book,
            self._revoked,
            lambda: self.presence.identity.fingerprint,
            lambda: clean_name(options().name),
        )
        self._other_ends: list[tuple[list[str] | None, bool]] = []
        self._saving: asyncio.Task[None] | None = None
        self.registry = Registry(self.presence, self._membership, self._dismiss, self._on_refreshed)
        self._mesh = Mesh(self._contacts, self._membership.own, lambda: self.registry.rosters)
        self.topics[CONTACTS_TOPIC] = self.registry.tell_contacts
        self.topics[SESSIONS_TOPIC] = self._mesh.hear
        self.reception = Reception(self.presence, self._membership, self._executor, self._admit)
        self.joiner = Joiner(self.presence, self._membership, self._executor, self._part_from)

    async def start(self) -> None:
        # A revocation may have come by git, and no session may begin before it is obeyed.
        await self.registry.try_to_refresh(writes=False)
        await self.presence.try_to_adjust()
        for peer in self._book.peers.values():
            if peer.fingerprint not in self._revoked and not peer.is_met:
                self._add_contact(peer).dial()
        self.registry.refresh_soon()

    async def close(self) -> None:
        await self.registry.close()
        if self._contacts:
            await self._save_hints()
        await asyncio.gather(*(contact.close() for contact in self._contacts.values()))
        if self._saving:
            self._saving.cancel()
        await self.joiner.close()
        self.reception.withdraw()
        await self.presence.close()
        self._executor.shutdown(cancel_futures=True)

    # Events

    def on_changes(self, changes: Sequence[Change], origin: object = None) -> None:
        """Changes are new here. Pass none if another process wrote them, or a space was left."""
        for contact in self._contacts.values():
            contact.offer(changes, origin)
        self.registry.on_changes(changes)
        self.presence.look_soon()

    def on_read(self) -> None:
        due = [contact.on_read() for contact in self._contacts.values()]
        if any(due):
            self.presence.look_soon()

    async def freshen(self, deadline_s: float) -> None:
        """As `on_read`, but wait a moment for the peers that answer."""
        self.on_read()
        # An earlier read may have begun the comparison that this one has to wait for.
        unsure = [contact for contact in self._contacts.values() if contact.is_catching_up]
        async with at_most(deadline_s):
            await asyncio.gather(*map(status.catch_up, unsure))

    async def flush(self, deadline_s: float) -> None:
        """Give pushes that are under way a moment to be acknowledged."""
        connected = [contact for contact in self._contacts.values() if contact.live]
        async with at_most(deadline_s):
            await asyncio.gather(*map(status.catch_up, connected))

    def _on_moved(self, lost_hosts: set[str]) -> None:
        for contact in self._contacts.values():
            contact.on_moved(lost_hosts)
        self.registry.refresh_soon()

    def _on_refreshed(self) -> None:
        for id, peer in self._book.peers.items():
            if peer.is_met and id not in self._contacts:
                self._add_contact(peer)
        self._mesh.look()

    def _on_announced(self, announcement: Announcement) -> None:
        for contact in self._contacts.values():
            if announcement.is_from(contact.peer.fingerprint) and not contact.peer.is_piped:
                contact.on_announced(announcement)
                self.presence.look_soon()

    # What a person asks for

    async def accept(self, meeting: Meeting) -> PeerStatus:
        """Link with the machine that was met, and wait for the first sync."""
        async with meeting.cleanup:
            await meeting.give_verdict(is_approved=True)
            await self._admit(meeting.peer, meeting.carrier, is_joining=True)
        contact = self._contacts[meeting.peer.fingerprint]
        report = await status.sync(self._membership, contact, since_linking=True)
        report.warnings += meeting.warnings
        return report

    async def unlink(self, name: str) -> tuple[Peer, Introduced]:
        peer, before = find(self._book.peers.values(), name, "linked"), self.registry.reached()
        # From outside, a machine that has unlinked its last peer looks merely stopped.
        await self._tell_unlinked(peer, frames.NO_SPACE)
        kept = await self._part_from(peer.fingerprint, tells=True)
        await self.registry.try_to_refresh()
        await self.flush(LIST_DEADLINE_S / 2)
        await self.registry.try_to_refresh(writes=False)  # To read what was just written.
        return peer, self._introduced_by(peer.fingerprint, before, kept)

    def _introduced_by(self, gone: str, before: dict[str, str], kept: list[Peer]) -> Introduced:
        """`before` has the machines that links led to, teammates too."""
        parted = before.keys() - self.registry.reached().keys() - {gone}
        return Introduced([each.name for each in kept], sorted(before[id] for id in parted))

    def out_of_reach(self) -> list[str]:
        """The names of the members of `shared` that no session leads to just now."""
        peers = (each.peer for each in self._contacts.values() if not each.live)
        reached = self._mesh.reached
        return [e.name for e in peers if SHARED in e.spaces and e.fingerprint not in reached]

    async def _tell_unlinked(self, peer: Peer, space: str) -> None:
        live = contact.live if (contact := self._contacts.get(peer.fingerprint)) else []
        async with at_most(LIST_DEADLINE_S / 2):
            await asyncio.gather(*(each.ask(_UNLINKING_TOPIC, b"", space) for each in live))

    async def _part_from(self, fingerprint: str, *, tells: bool = False) -> list[Peer]:
        """End its link, if it has one, and have no member meet it. Returns the members kept."""
        kept = []
        if peer := self._book.peers.get(fingerprint):
            kept = await asyncio.to_thread(self.registry.meetings.note_unlink, fingerprint)
            if tells:  # The roster's news goes ahead of the question.
                await self._tell_unlinked(peer, SHARED)
        await self._dismiss(fingerprint)
        return kept

    async def share(self, space: str, name: str, *, is_member: bool) -> tuple[str, PeerStatus]:
        """Make a known machine a member of a space, or take it out, and tell the others.

        Returns the space's id, and the machine as it stands afterwards.
        """
        [id] = await asyncio.to_thread(self._membership.to_pass_on, [space])
        machine = await self.registry.find(name)
        if machine.is_this:
            raise LinkRefusal("that is this machine. `ygg space leave` takes it out of a space")
        if is_member and self._membership.refuses(machine.fingerprint, id):
            raise LinkRefusal(f"{machine.name} is refused: {REVOKED_HERE}")
        if is_member and (peer := self._book.peers.get(machine.fingerprint)):
            peer.apart = [each for each in peer.apart if each != id]
            self._book.save()
        change = self._membership.add if is_member else self._membership.remove
        await asyncio.to_thread(change, id, machine.fingerprint, machine.name)
        await self.registry.try_to_refresh()
        found = [each for each in await self.sync() if each.fingerprint == machine.fingerprint]
        is_met = machine.fingerprint in self._book.peers
        cause = f"it {'has no session' if is_met else 'is not linked'} with this machine"
        return id, found[0] if found else PeerStatus(machine.name, machine.fingerprint, error=cause)

    async def renew_identity(self) -> list[str]:
        """Become a machine that nobody knows. Returns the names of the peers to link again."""
        self.reception.withdraw()
        peers = list(self._book.peers.values())
        self.registry.meetings.is_paused = True
        try:
            for peer in peers:
                await self._dismiss(peer.fingerprint)
            await self.presence.adjust()
            await self.registry.try_to_refresh()  # The old key lists itself with no links.
            self.presence.renew_identity()
            await self.registry.try_to_refresh(writes=False)
        finally:
            self.registry.meetings.is_paused = False
        self._notify()
        return [each.name for each in [peer for peer in peers if not peer.is_met] or peers]

    async def machines(self) -> list[KnownMachine]:
        await self.registry.refresh(writes=False)
        spaces = {id for peer in self._book.peers.values() for id in peer.common}
        answers: list[list[bytes]] = []
        async with at_most(LIST_DEADLINE_S / 2):
            answers = await asyncio.gather(*(self.ask(CONTACTS_TOPIC, b"", id) for id in spaces))
        return self.registry.known(answer for each in answers for answer in each)

    async def revoke(self, name: str) -> tuple[KnownMachine, list[KnownMachine], Introduced]:
        """The machine as it was, and the others after they have had a moment to hear of it."""
        lost, before = await self.registry.find(name), self.registry.reached()
        kept = await self.registry.revoke(lost)
        await self.registry.try_to_refresh(writes=False)  # To read what that has written.
        introduced = self._introduced_by(lost.fingerprint, before, kept)

        away: set[str] = set()
        async with at_most(LOGIN_DEADLINE_S):
            away = {peer.fingerprint for peer in await self.sync() if not peer.connected}
        is_connected = any(each.live for each in self._contacts.values())
        async with at_most(_HEARING_S if is_connected else 0):
            while any(
                lost.fingerprint in each.unheard
                and each.fingerprint not in away
                and (each.direct or each.meets or each.through)
                for each in self.registry.others()
            ):
                await self.registry.refreshed.wait()
        return lost, self.registry.others(), introduced

    async def sync_through(self, fingerprint: str, port: int) -> PeerStatus:
        """By a tunnel that a terminal has opened."""
        contact = self._contacts.get(fingerprint)
        if not (contact and contact.carrier):
            raise LinkRefusal("that machine is no longer linked by a command")
        contact.carrier.lent_port = port
        return await status.sync(self._membership, contact)

    async def sync(self) -> list[PeerStatus]:
        return await self._of_each(status.sync)

    async def statuses(self) -> list[PeerStatus]:
        """As the peers confirm it now."""
        return await self._of_each(status.confirm)

    async def _of_each(
        self, ask: Callable[[Membership, Contact], Awaitable[PeerStatus]]
    ) -> list[PeerStatus]:
        self.presence.look_soon()
        found: dict[Contact, PeerStatus] = {}
        # Asking may show that a session is dead, and the members behind it are then due too.
        while due := [e for e in self._contacts.values() if e not in found and e.is_needed]:
            answers = await asyncio.gather(*(ask(self._membership, each) for each in due))
            found.update(zip(due, answers, strict=True))
        return [answer for each, answer in found.items() if self._is_shown(each, answer.connected)]

    def _is_shown(self, contact: Contact, is_connected: bool) -> bool:
        """An absent member that was never paired is left out if pairings carry all its spaces."""
        if is_connected or not contact.peer.is_met:
            return True
        paired = [e for e in self._book.peers.values() if SHARED in e.spaces and not e.is_met]
        carried = {space for each in paired for space in each.spaces}
        return contact.is_needed and not carried.issuperset(contact.peer.spaces)

    async def snapshot(self) -> list[PeerStatus]:
        """As of each peer's last frame, with no traffic."""
        contacts = [e for e in self._contacts.values() if self._is_shown(e, bool(e.live))]
        return [await status.report(self._membership, each, bool(each.live)) for each in contacts]

    def progress(self) -> list[dict[str, object]]:
        """Sizes on both sides of each session, without asking anyone."""
        return [
            {
                "name": contact.peer.name,
                "here": standing.root.size,
                "there": standing.peer_root.size,
            }
            for contact in self._contacts.values()
            for standing in (connection.standing for connection in contact.live)
            if standing.peer_root
        ]

    async def ask(self, topic: str, question: bytes, space: str = SHARED) -> list[bytes]:
        """The answers of the connected peers that know the topic and hold the space."""
        live = [each for contact in self._contacts.values() for each in contact.live]
        answers = await asyncio.gather(*(each.ask(topic, question, space) for each in live))
        return [answer for answer in answers if answer is not None]

    # Peers

    def _routes(self) -> list[web.RouteDef]:
        return [*self.reception.routes(), web.get(listener.SESSION_PATH, self._serve_session)]

    async def _serve_session(self, request: web.Request) -> web.StreamResponse:
        contact = self._contacts.get(listener.caller_fingerprint(request) or "")
        transport, port = request.transport, self.presence.listener
        if contact is None or transport is None or port is None:
            raise web.HTTPForbidden
        if contact.peer.fingerprint in self.joiner.undecided:
            raise web.HTTPForbidden
        try:
            listener.require_protocol(request)
        except web.HTTPUpgradeRequired:
            contact.error = dialer.mismatch(request.headers)
            raise
        socket = await port.welcome(request)
        await contact.serve(self._connection(contact.peer, socket, transport, leads=False))
        return socket

    async def _admit(
        self, peer: Peer, carrier: Carrier | None = None, *, is_joining: bool = False
    ) -> None:
        await self.registry.try_to_refresh(writes=False)
        if peer.fingerprint not in self._revoked:
            await asyncio.to_thread(self._enter, peer, is_joining=is_joining)
            self._book.add(peer)
            await self.registry.try_to_refresh()  # So that the first sync carries the new listing.
        if peer.fingerprint in self._revoked:  # The refresh may have just learnt it.
            raise LinkRefusal(f"{peer.name} is refused: {REVOKED_HERE}")
        earlier = self._contacts.get(peer.fingerprint)
        self._add_contact(peer, carrier)
        if earlier:
            await earlier.close()
        self._notify()

    def _enter(self, peer: Peer, *, is_joining: bool) -> None:
        """A machine that was unlinked may have a new owner, and gets only what its code gave."""
        machine = peer.fingerprint
        if (earlier := self._book.peers.get(machine)) and not earlier.is_met:
            peer.apart = earlier.apart
        elif earlier or self.registry.was_unlinked(machine):
            carried = earlier.spaces if earlier else []
            peer.apart = [
                space
                for space, each in self._holdings.rosters().items()
                if each.is_member(machine) and space not in carried
            ]
        peer.apart = [space for space in peer.apart if space not in peer.spaces]
        with self._holdings.one_commit():
            self._holdings.join(peer.spaces)
            for space in peer.spaces:
                self._membership.add(space, machine, peer.name, is_joining=is_joining)
            if SHARED in peer.spaces:
                self.registry.meetings.note_pairing(machine)

    async def _dismiss(self, fingerprint: str) -> None:
        """Unlink it, if it is linked."""
        if peer := self._book.peers.get(fingerprint):
            try:
                self._book.remove(peer)
            except LinkError:
                if fingerprint not in self._revoked:  # A full disk must not keep a thief in.
                    raise
                del self._book.peers[fingerprint]
        if contact := self._contacts.pop(fingerprint, None):
            await contact.close()
            self._mesh.look()
            await self.presence.adjust()
            self._notify()

    @property
    def is_revoked(self) -> bool:
        return bool(self._revoked.names) and self.presence.identity.fingerprint in self._revoked

    def _add_contact(self, peer: Peer, carrier: Carrier | None = None) -> Contact:
        if self.presence.listener:
            self.presence.listener.context.load_verify_locations(cadata=peer.certificate)
        if peer.command:
            carrier = carrier or Carrier(peer.command)
            carrier.is_kept = True
        ask_around = (lambda: False) if peer.is_piped else self.presence.ask_around
        contact = Contact(peer, carrier, self._connect, ask_around, self._on_news, self._on_lost)
        self._contacts[peer.fingerprint] = contact
        return contact

    def _connection(
        self, peer: Peer, socket: WebSocket, transport: asyncio.BaseTransport, *, leads: bool
    ) -> Connection:
        hello = frames.Hello(
            instance=self.presence.instance,
            name=self.presence.options().name,
            time_ms=int(time.time() * 1000),
            port=self._book.port,
            hosts=[] if peer.is_piped else self.presence.hosts(),
            serial=next(self._serials),
        )

        def on_unlinking(*_: object) -> bytes:
            peer.has_unlinked = True
            return b""

        peer.has_unlinked = False
        topics = ChainMap[str, _Topic]({_UNLINKING_TOPIC: on_unlinking}, self.topics)
        gate = Gate(self._membership, peer)
        lanes = Lanes(self._holdings, gate, hello, leads=leads, topics=topics)
        return Connection(socket, transport, lanes, self._executor)

    async def _connect(self, peer: Peer) -> Connection:
        if peer.fingerprint in self.joiner.undecided:
            raise LinkError("it is being linked again")
        if not (contact := self._contacts.get(peer.fingerprint)):
            raise LinkError("it was unlinked")
        http, identity = self.presence.http, self.presence.identity
        if carrier := contact.carrier:
            dialed = await carrier.dial(http, identity, peer, lambda: contact.is_retrying)
        elif peer.is_caller:
            await asyncio.sleep(max(0, contact.ended_at + _CALL_AGAIN_S - dialer.uptime()))
            raise LinkError("it reaches this machine by a command, at its next read or write")
        else:
            dialed = await dialer.dial(http, identity, peer)
        return self._connection(peer, dialed.socket, dialed.transport, leads=True)

    def _on_news(self) -> None:
        # Previews read from the file and the rosters which links the other end has narrowed.
        ends = [(peer.offered, peer.has_unlinked) for peer in self._book.peers.values()]
        if ends != self._other_ends:
            self._other_ends = ends
            with suppress(LinkError):  # Saving the hints tries again, and reports it.
                self._book.save()
            self.registry.refresh_soon()
        if not self._saving:
            self._saving = asyncio.create_task(self._save_hints(_SAVE_DELAY_S))
        self._mesh.on_news()
        self._notify()

    def _notify(self) -> None:
        for watcher in self.watchers:
            watcher()

    def _on_lost(self, contact: Contact) -> None:
        """Note now whether it had everything. After the next write, the roots cannot tell."""
        self._executor.submit(status.note_delivered, self._holdings, contact)

    async def _save_hints(self, delay_s: float = 0) -> None:
        await asyncio.sleep(delay_s)
        if delay_s:
            self._saving = None
        try:
            for contact in list(self._contacts.values()):
                await asyncio.to_thread(status.note_delivered, self._holdings, contact)
            self._book.save()
        except (LinkError, ReplicaError) as error:
            log.warning("the peers' addresses were not saved: %s", error)
