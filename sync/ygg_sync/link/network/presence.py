"""How this machine can be reached: its key, its open port, its addresses and its announcements."""

import asyncio
import secrets
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from aiohttp import web

from ygg_certs import tls
from ygg_certs.identity import Identity
from ygg_sync import machine_key
from ygg_sync.link.errors import LinkError
from ygg_sync.link.members.peers import MAX_HOSTS, PeerBook
from ygg_sync.link.network import addresses
from ygg_sync.link.network.announcement import Announcement
from ygg_sync.link.network.listener import Listener

if TYPE_CHECKING:
    from ygg_sync.link.network.discovery import Discovery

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


@dataclass(frozen=True)
class Callbacks:
    routes: Callable[[], list[web.RouteDef]]
    moved: Callable[[set[str]], None]
    """Gets the addresses that this machine no longer has."""
    announced: Callable[[Announcement], None]


class Presence:
    def __init__(
        self, folder: Path, book: PeerBook, options: Callable[[], LinkOptions], callbacks: Callbacks
    ) -> None:
        self.instance = secrets.token_hex(8)
        self.options = options
        self.listener: Listener | None = None
        self._key_file = folder / machine_key.FILE
        self._identity: Identity | None = None
        self._book = book
        self._callbacks = callbacks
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

    def hosts(self) -> list[str]:
        """What to tell peers."""
        if self.listener and not self.is_exposed:
            return [self.listener.host]
        own = [address.host for address in addresses.worth_telling(self._addresses)]
        return [*filter(None, [self.options().host]), *own][:MAX_HOSTS]

    async def adjust(self, wanted_host: Callable[[], str | None]) -> None:
        """Listen everywhere, on one loopback address, or (for None) not at all."""
        async with self._lock:
            host = wanted_host()
            if host == (self.listener.host if self.listener else None):
                return
            await self._withdraw()
            if host is None:
                return
            certificates = [peer.certificate for peer in self._book.peers.values()]
            context = tls.server_context(self.identity, certificates)
            # The port that peers already know comes first, unless the setting has changed since.
            setting, book = self.options().port, self._book
            known = book.port if book.peers and book.port_setting == setting else 0
            ports = [port for port in (known, setting) if port]
            self.listener = Listener(host, ports, context, self._callbacks.routes())
            book.port, book.port_setting = self.listener.port, setting
            await self.listener.open()
            if self.is_exposed:
                self._watch_kernel()
                await self._announce(addresses.local_addresses())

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

    def _load_identity(self, *, new: bool) -> None:
        try:
            self._identity = machine_key.load(self._key_file.parent, is_new=new)
            tls.server_context(self._identity, [])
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
                self._callbacks.moved({each.host for each in before} - {each.host for each in now})

    async def _announce(self, found: list[addresses.Address]) -> None:
        self._addresses = found
        if found and self.listener:
            from ygg_sync.link.network.discovery import Discovery

            self._discovery = self._discovery or Discovery(self._callbacks.announced)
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
