"""How this machine can be reached: its key, its open port, its addresses and its announcements."""

import asyncio
import logging
import secrets
import socket
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from aiohttp import web

from ygg_certs.identity import Identity
from ygg_sync import machine_key
from ygg_sync.link.errors import LinkError
from ygg_sync.link.members.peers import MAX_HOSTS, PeerBook
from ygg_sync.link.network import addresses, dialer
from ygg_sync.link.network.addresses import Announcement
from ygg_sync.link.network.listener import Listener
from ygg_sync.roster import Addresses

if TYPE_CHECKING:
    from ygg_sync.link.network.discovery import Discovery

log = logging.getLogger(__name__)

EVERYWHERE = ""
# Lets a burst of events, or of address changes, be looked at once.
_LOOK_DELAY_S = 0.2
_LINUX_ADDRESS_GROUPS = 0x10 | 0x100  # RTMGRP_IPV4_IFADDR and RTMGRP_IPV6_IFADDR


@dataclass(frozen=True)
class LinkOptions:
    name: str
    host: str
    """The address to advertise, or empty for the interfaces' own."""
    port: int
    version: str = ""


class Presence:
    def __init__(
        self,
        folder: Path,
        options: Callable[[], LinkOptions],
        routes: Callable[[], list[web.RouteDef]],
        on_moved: Callable[[set[str]], None],
    ) -> None:
        """`on_moved` gets the addresses that this machine no longer has."""
        self.folder = folder
        self.options = options
        self.book = PeerBook(folder / "peers.json")
        self.instance = secrets.token_hex(8)
        self.http = dialer.new_http()
        self.listener: Listener | None = None
        self.pairing_hosts: list[str] = []
        """The addresses of the pairings under way. The port stays open as far as they need it."""
        self.watchers: list[Callable[[Announcement], None]] = []
        self._key_file = folder / machine_key.FILE
        self._identity: Identity | None = None
        self._routes = routes
        self._on_moved = on_moved
        self._lock = asyncio.Lock()
        self._addresses: list[addresses.Address] = []
        self._discovery: Discovery | None = None
        self._kernel_events: socket.socket | None = None
        self._looking: asyncio.Task[None] | None = None

    @property
    def identity(self) -> Identity:
        if self._identity is None:
            self._load_identity(new=False)
        assert self._identity is not None
        return self._identity

    @property
    def has_identity(self) -> bool:
        return self._identity is not None or self._key_file.exists()

    def renew_identity(self) -> None:
        self._load_identity(new=True)

    @property
    def is_exposed(self) -> bool:
        return self.listener is not None and self.listener.host == EVERYWHERE

    @property
    def is_local(self) -> bool:
        """Whether a setting or its pairings keep it on loopback, as for homes on one computer."""
        dialed = [each for each in list(self.book.peers.values()) if not each.is_piped]
        is_only_nearby = bool(dialed) and all(each.via_loopback for each in dialed)
        return is_only_nearby or addresses.is_loopback(self.options().host)

    def hosts(self) -> list[str]:
        """What to tell peers."""
        if self.listener and not self.is_exposed:
            return [self.listener.host]
        own = [address.host for address in addresses.worth_telling(self._addresses)]
        return [*filter(None, [self.options().host]), *own][:MAX_HOSTS]

    def lasting_place(self) -> Addresses:
        """Where any member may dial. A pairing that is under way, or a tunnel, opens no port."""
        users, is_local = self.book.port_users(), self.is_local
        if self.listener and (bool(users) if is_local else not all(users)):
            return Addresses(self.book.port, self.hosts(), is_local)
        return Addresses(0, [], is_local)

    def door(self) -> tuple[str, int]:
        """Where a process of this machine reaches the link port."""
        if not self.listener:
            raise LinkError("no machine is linked")
        return self.listener.host or "127.0.0.1", self.listener.port

    @asynccontextmanager
    async def listening_for(self, host: str) -> AsyncIterator[None]:
        """Keeps the port open as far as a machine at `host` needs it."""
        self.pairing_hosts.append(host)
        try:
            await self.adjust()
            yield
        finally:
            self.pairing_hosts.remove(host)
            await self.adjust()

    async def try_to_adjust(self) -> None:
        """If the port cannot be opened, dialing may still work, and the status shows what fails."""
        try:
            await self.adjust()
        except LinkError as error:
            log.warning("%s", error)

    async def adjust(self) -> None:
        """Listen everywhere, on one loopback address or not at all, as is needed now."""
        async with self._lock:
            host = self._host_to_listen_on()
            if host == (self.listener.host if self.listener else None):
                return
            await self._withdraw()
            if host is None:
                return
            certificates = [peer.certificate for peer in self.book.peers.values()]
            context = self.identity.server_context(certificates)
            # The port that peers already know comes first, unless the setting has changed since.
            setting, book = self.options().port, self.book
            known = book.port if book.peers and book.port_setting == setting else 0
            ports = [port for port in (known, setting) if port]
            self.listener = Listener(host, ports, context, self._routes())
            book.port, book.port_setting = self.listener.port, setting
            await self.listener.open()
            if self.is_exposed:
                self._watch_kernel()
                await self._announce(addresses.local_addresses())

    async def close(self) -> None:
        async with self._lock:
            await self._withdraw()
        await self.http.close()

    def look_soon(self) -> None:
        """Something happened: see whether this machine's addresses have changed."""
        if self.is_exposed and not self._looking:
            self._looking = asyncio.create_task(self._look())

    def ask_around(self) -> bool:
        """Whether an answer may come."""
        if self._discovery and self._addresses:
            self._discovery.ask()
            return True
        return False

    def _host_to_listen_on(self) -> str | None:
        """Nothing listens beyond loopback unless a peer or a pairing is beyond it."""
        nearby = [*self.book.port_users(), *map(addresses.is_loopback, self.pairing_hosts)]
        if not nearby:
            return None
        if addresses.is_loopback(setting := self.options().host):
            return setting
        return self.book.loopback_host if all(nearby) else EVERYWHERE

    def _on_announced(self, announcement: Announcement) -> None:
        for watcher in self.watchers:
            watcher(announcement)

    def _load_identity(self, *, new: bool) -> None:
        try:
            self._identity = machine_key.load(self.folder, is_new=new)
            self._identity.server_context([])
        except (OSError, ValueError) as error:
            self._identity = None
            raise LinkError(
                f"this machine's key, {self._key_file}, cannot be used ({error}). "
                "`ygg link --new-identity` makes a new one"
            ) from None

    async def _look(self) -> None:
        await asyncio.sleep(_LOOK_DELAY_S)
        async with self._lock:
            self._looking = None
            before, now = self._addresses, addresses.local_addresses()
            # Containers come and go all day, and change nothing for a peer.
            if self.is_exposed and addresses.worth_telling(now) != addresses.worth_telling(before):
                await self._announce(now)
                self._on_moved({each.host for each in before} - {each.host for each in now})

    async def _announce(self, found: list[addresses.Address]) -> None:
        self._addresses = found
        if found and self.listener:
            from ygg_sync.link.network.discovery import Discovery

            self._discovery = self._discovery or Discovery(self._on_announced)
            told = addresses.worth_telling(found)
            await self._discovery.announce(
                self.identity.fingerprint, self.instance, told, self.listener.port
            )

    def _watch_kernel(self) -> None:
        """Linux says when an address changes. Elsewhere the next read or write finds out."""
        if sys.platform != "linux":
            return

        def on_event() -> None:
            with suppress(OSError):
                events.recv(65536)
            self.look_soon()

        with suppress(OSError):
            events = self._kernel_events = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW)
            events.setblocking(False)
            events.bind((0, _LINUX_ADDRESS_GROUPS))
            asyncio.get_running_loop().add_reader(events, on_event)

    async def _withdraw(self) -> None:
        listener, self.listener, self._addresses = self.listener, None, []
        if self._looking:
            self._looking.cancel()
            self._looking = None
        if self._kernel_events:
            asyncio.get_running_loop().remove_reader(self._kernel_events)
            self._kernel_events.close()
            self._kernel_events = None
        if self._discovery:
            await self._discovery.close()
        if listener:
            await listener.close()
