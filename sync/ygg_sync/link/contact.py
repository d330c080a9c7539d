"""Staying in touch with one peer: its sessions, dialing, and backing off.

States, worked out from the fields and never stored:
    connected    at least one session is live
    dialing      a dial to the peer's known addresses is under way
    waiting      a dial failed or the last session ended, and a timer will dial again
    quiet        REDIAL_WAITS_S is used up: no timer runs until the next event
    closed       for good; a session that still arrives is closed at once

Events:             when connected                     otherwise
    offer           push the changes                   dial
    on_read         compare roots, rate-limited        dial, rate-limited
    on_moved        drop sessions on lost addresses,   dial anew
                    and check the others
    on_announced    dial there if the address or       dial there, once
                    the process is new
    confirm         wait for the peer's root           dial, and wait for the result
    serve           add the session that the peer dialed, in either case

A member that was never paired is dialed only while no session leads to it (see `mesh.py`), and
only when its turn comes. Once its retries are used up, an event dials it just once.

Invariants:
    - Nothing is polled: every dial follows an event, within a fixed number of retries.
    - At most one dial to the known addresses runs, and the first hello cancels it.
    - An address is remembered only from a session, after the pinned certificate was shown.
    - Of two sessions with one process, both machines close the same one. Sessions with two
      processes that share a key (a copied home) both stay, marked as twins.
    - Everything here runs on the event loop, so nothing is locked.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import suppress
from typing import Any

from msgspec import structs

from ygg_sync.change import Change
from ygg_sync.digest import Fingerprint
from ygg_sync.link.errors import LinkError
from ygg_sync.link.members.peers import Peer
from ygg_sync.link.network import addresses
from ygg_sync.link.network.addresses import Announcement
from ygg_sync.link.network.dialer import REDIAL_WAITS_S, uptime
from ygg_sync.link.protocol.connection import Connection
from ygg_sync.link.protocol.session import Session
from ygg_sync.link.tunnels.command_dialer import Carrier
from ygg_sync.space_keys import space_of

log = logging.getLogger(__name__)

CONNECTED_READ_GAP_S = 30.0
UNCONNECTED_READ_GAP_S = 5.0
# A dial that has taken this long is probably to an old address, so ask the network meanwhile.
_ASK_AFTER_S = 1.0
# An mDNS responder may hold its answer for a second.
_ANSWER_WAIT_S = 1.5
# The least time between dials, since announcements come in threes and writes in bursts.
_REPEAT_GAP_S = 1.0
# Shorter sessions do not renew the retries, or a machine that fails each would be dialed for ever.
_STEADY_S = 5.0
MAX_SESSIONS = 8
_MAX_HINTED_DIALS = 4


class Contact:
    def __init__(
        self,
        peer: Peer,
        carrier: Carrier | None,
        connect: Callable[[Peer], Awaitable[Connection]],
        ask_around: Callable[[], bool],
        on_news: Callable[[], None],
        on_lost: Callable[["Contact"], None],
    ) -> None:
        self.peer = peer
        self.carrier = carrier
        """For a peer that is reached by a command."""
        self.connections: list[Connection] = []
        self.error: str | None = None
        self.clock_offset_s = 0.0
        self.last_peer_root: Fingerprint | None = None
        self.ended_at = float("-inf")
        """The `uptime` at which a session last ended."""
        self.sessions_begun = 0
        self.edited: set[str] = set()
        """The keys that it has sent edits of, since a sync last reported their conflicts."""
        self.turn_s: float | None = None if peer.is_met else 0
        """How long a dial waits after its event. None while it is reached through others."""
        self._reached_at = float("-inf")
        self._connect = connect
        self._ask_around = ask_around
        self._on_news = on_news
        self._on_lost = on_lost
        self._ended_received = self._ended_sent = 0
        self._dialing: asyncio.Task[None] | None = None
        self._redial: asyncio.TimerHandle | None = None
        self._hinted: set[Announcement] = set()
        self._hint_error = ""
        self._failures = 0
        self._read_at = self._failed_at = self._asked_at = float("-inf")
        self._dial_ended = asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()
        self._closed = False

    @property
    def live(self) -> list[Connection]:
        return [connection for connection in self.connections if not connection.closed]

    @property
    def is_needed(self) -> bool:
        return self.turn_s is not None or bool(self.live)

    @property
    def is_retrying(self) -> bool:
        """Whether no event has come since the last failure."""
        return self._failures > 0

    @property
    def is_catching_up(self) -> bool:
        return any(each.is_busy for each in self.live) if self.live else bool(self._dialing)

    @property
    def received(self) -> int:
        return self._ended_received + sum(each.standing.received for each in self.connections)

    @property
    def sent(self) -> int:
        return self._ended_sent + sum(each.standing.sent for each in self.connections)

    def offer(self, changes: Sequence[Change], origin: object) -> None:
        """Push what is new here. With no changes given, comparing roots finds what to send."""
        hello = origin.hello if isinstance(origin, Session) else None
        if any(connection.session.hello is hello for connection in self.connections):
            self.edited.update(change.key for change in changes if change.replaces)
        for connection in self.live:
            connection.offer(changes, origin)
        is_for_peer = not changes or any(space_of(new.key) in self.peer.spaces for new in changes)
        # The machine that made a change looks for the missing members, and not each that gets it.
        if self.live or not is_for_peer or (self.peer.is_met and hello):
            return
        if not self.peer.is_met and self._redial and uptime() - self._failed_at < _REPEAT_GAP_S:
            self._failures = 0
            self._schedule_redial(_REPEAT_GAP_S - (uptime() - self._failed_at))
        else:
            self.dial()

    def on_read(self) -> bool:
        """Compare roots or dial, unless a read did so a moment ago."""
        gap = CONNECTED_READ_GAP_S if self.live else UNCONNECTED_READ_GAP_S
        if uptime() - self._read_at < gap:
            return False
        self._read_at = uptime()
        self._check_or_dial()
        return True

    def on_moved(self, lost_hosts: set[str]) -> None:
        for connection in self.live:
            if addresses.plain(connection.local_host) in lost_hosts:
                connection.close()
        self._cancel_dial()
        self._check_or_dial()

    def on_announced(self, announcement: Announcement) -> None:
        """Anyone can announce anything, so the address is kept only if the pin holds there."""
        is_full = len(self._hinted) >= _MAX_HINTED_DIALS
        if announcement in self._hinted or is_full or self.turn_s is None:
            return
        for connection in self.live:
            hello = connection.session.peer_hello
            same_process = hello is None or hello.instance == announcement.instance
            if same_process and addresses.plain(connection.remote_host) in announcement.hosts:
                return
        self._hinted.add(announcement)
        self._spawn(self._dial_hint(announcement))

    def dial(self) -> None:
        """Dial now, and start the retries again from the shortest wait."""
        if not self.peer.is_met:
            self._failures = 0
            self._start_dialing()
        elif self.turn_s is not None and not (self._redial or self._dialing):
            self._schedule_redial(self.turn_s)

    def set_turn(self, turn_s: float | None) -> None:
        was_reached, self.turn_s = self.turn_s is None, turn_s
        if turn_s is None and not was_reached:
            self._reached_at = uptime()
            self._cancel_dial()
        elif turn_s is not None and was_reached:
            if uptime() - self._reached_at > _STEADY_S:
                self._failures = 0
            if self._failures < len(REDIAL_WAITS_S) and not self.live:
                self.dial()

    async def confirm(self) -> list[Connection]:
        """The sessions that answer now, after dialing if none does."""
        await asyncio.gather(*(connection.confirm() for connection in self.live))
        if not self.live:
            self._start_dialing() if self.peer.is_met else self.dial()
            await self._wait_for_session()
            await asyncio.gather(*(connection.confirm() for connection in self.live))
        return self.live

    async def serve(self, connection: Connection) -> None:
        self._add(connection)
        await self._run(connection)

    async def close(self) -> None:
        self._closed = True
        self._cancel_dial()
        for connection in self.connections:
            connection.close()
        tasks = list(self._tasks)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        if self.carrier:
            self.carrier.close()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    # Dialing

    def _check_or_dial(self) -> None:
        for connection in self.live:
            connection.check()
        if not self.live:
            self.dial()

    def _cancel_dial(self) -> None:
        for pending in (self._redial, self._dialing):
            if pending:
                pending.cancel()
        self._redial = self._dialing = None
        self._signal()

    def _schedule_redial(self, wait_s: float) -> None:
        if self._redial:
            self._redial.cancel()
        self._redial = asyncio.get_running_loop().call_later(wait_s, self._start_dialing)

    def _start_dialing(self) -> None:
        if self.turn_s is None or (self.peer.is_met and self.live):
            self._cancel_dial()
        elif not (self._closed or self._dialing):
            self._cancel_dial()
            self._dialing = self._spawn(self._dial())

    async def _dial(self) -> None:
        asking = asyncio.get_running_loop().call_later(_ASK_AFTER_S, self._ask)
        try:
            connection = await self._connect(self.peer)
        except LinkError as error:
            self._dialing = None
            self._ask()
            self._lost(str(error))
        else:
            self._dialing = None
            self._add(connection)
            self._spawn(self._run(connection))
        finally:
            asking.cancel()
            self._signal()

    async def _dial_hint(self, announcement: Announcement) -> None:
        """No mDNS query and no retry: those cause announcements, which would cause dials."""
        hinted = structs.replace(self.peer, hosts=list(announcement.hosts), port=announcement.port)
        try:
            await asyncio.sleep(self.turn_s or 0)
            if self.turn_s is None:
                return
            try:
                connection = await self._connect(hinted)
            except LinkError as error:
                if not self.live and str(error) != self._hint_error:
                    log.info("%s was announced by mDNS, but: %s", self.peer.name, error)
                self._hint_error = str(error)
            else:
                self._add(connection)
                self._spawn(self._run(connection))
            await asyncio.sleep(_REPEAT_GAP_S)
        finally:
            self._hinted.discard(announcement)

    def _ask(self) -> None:
        if uptime() - self._asked_at > _ANSWER_WAIT_S and self._ask_around():
            self._asked_at = uptime()

    def _signal(self) -> None:
        self._dial_ended.set()
        self._dial_ended = asyncio.Event()

    async def _wait_for_session(self) -> None:
        """Return once a session is live, or a dial has failed and mDNS had time to answer."""
        began = uptime()
        while self._dialing and self._failed_at < began and not self.live:
            await self._dial_ended.wait()
        with suppress(TimeoutError):
            async with asyncio.timeout(max(0, self._asked_at + _ANSWER_WAIT_S - uptime())):
                while not (self.live or self._closed):
                    await self._dial_ended.wait()

    def _lost(self, error: str | None) -> None:
        if self._closed or self.live:
            return
        if error and error != self.error and self.turn_s is not None:
            log.info("%s: %s", self.peer.name, error)
            self.error = error
        self._failed_at = uptime()
        self._on_news()
        if self._failures < len(REDIAL_WAITS_S):
            self._schedule_redial(REDIAL_WAITS_S[self._failures] + (self.turn_s or 0))
            self._failures += 1

    # Sessions

    def _add(self, connection: Connection) -> None:
        if self._closed:
            connection.close()
        self.connections.append(connection)
        self.sessions_begun += 1
        for oldest in self.live[:-MAX_SESSIONS]:
            oldest.close()
        self._signal()

    async def _run(self, connection: Connection) -> None:
        greeted = False

        def after_step() -> None:
            nonlocal greeted
            if connection.heard_at and not greeted:
                greeted = True
                self._greet(connection)
            if greeted:
                self.peer.last_contact = connection.heard_at
                self.last_peer_root = connection.standing.peer_root
            if connection.standing.in_sync:
                self._failures, self.error = 0, None
            self._on_news()

        try:
            await connection.run(after_step)
        finally:
            self.connections.remove(connection)
            self.ended_at = uptime()
            self._ended_received += connection.standing.received
            self._ended_sent += connection.standing.sent
            if len(twins := [each for each in self.live if each.twin]) == 1:
                twins[0].twin = False
                twins[0].check()
            if not self._closed:
                self._on_lost(self)
            self._lost(connection.error)

    def _greet(self, connection: Connection) -> None:
        hello = connection.session.peer_hello
        assert hello is not None
        self._cancel_dial()
        self.clock_offset_s = hello.time_ms / 1000 - time.time()
        self.peer.port = hello.port or self.peer.port
        self.peer.offered = list(hello.spaces)
        self.peer.learn_hosts(connection.remote_host, hello.hosts)
        for other in self.live:
            if other is not connection and other.heard_at:
                self._spawn(self._settle(other, connection))

    async def _settle(self, old: Connection, new: Connection) -> None:
        """Two sessions with one identity: a dead one, a crossed dial, or a copied machine."""
        if not await old.confirm() or new.closed:
            return
        instances = {hello.instance for each in (old, new) if (hello := each.session.peer_hello)}
        if len(instances) == 1:
            max(old, new, key=_precedence).close()
            return
        for twin in (old, new):
            twin.twin = True
            twin.check()


def _precedence(connection: Connection) -> tuple[str, int]:
    """The lowest is kept, on both machines: the latest dial by the lower instance id."""
    session = connection.session
    dialer = session.hello if session.leads else session.peer_hello
    assert dialer is not None
    return dialer.instance, -dialer.serial
