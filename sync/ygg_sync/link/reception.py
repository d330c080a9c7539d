"""Letting machines in: codes, pairings under way, and how far the port is open for them."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager

import aiohttp
from aiohttp import web

from ygg_certs.code import InvalidCode, PairingCode, is_host
from ygg_sync.link import addresses, grants, pairing
from ygg_sync.link.errors import LinkError, LinkRefusal
from ygg_sync.link.peers import Peer, PeerBook
from ygg_sync.link.presence import EVERYWHERE, Presence
from ygg_sync.spaces import SHARED

log = logging.getLogger(__name__)


class Reception:
    def __init__(
        self,
        book: PeerBook,
        presence: Presence,
        http: aiohttp.ClientSession,
        admit: Callable[[Peer], Awaitable[None]],
        holdings: grants.Holdings,
    ) -> None:
        self._holdings = holdings
        self._book = book
        self._presence = presence
        self._http = http
        self._admit = admit
        self._invitation: pairing.Invitation | None = None
        self._expiry: asyncio.Task[None] | None = None
        self._pairing_hosts: list[str] = []

    async def invite(
        self, host: str = "", *, tailscale: bool = False, spaces: Sequence[str] = ()
    ) -> pairing.Invitation:
        """The code grants exactly `spaces`, by default `shared`."""
        names = await asyncio.to_thread(self._holdings.names)
        granted = {id: names[id] for id in grants.ids_of(spaces or [SHARED], names)}
        own = addresses.local_addresses()
        setting = self._presence.options().host
        host = addresses.tailscale_host(own) if tailscale else host.strip("[]") or setting
        if host and not is_host(host):
            raise LinkRefusal(f"{host!r} is not an address or a host name")
        if addresses.is_loopback(setting) and not addresses.is_loopback(host):
            raise LinkRefusal(
                f"the setting sync_host keeps the link on {setting}. "
                "Run `ygg config unset sync_host`"
            )
        hosts = [host] if host else addresses.hosts_for_code(own)
        if not hosts:
            raise LinkError("this machine has no network address. Connect it, or pass --host")
        if addresses.is_loopback(host):
            self._book.loopback_host = host
        async with self._pairing(hosts[0]):
            code = PairingCode.new(hosts, self._book.port, self._presence.identity.fingerprint)
            invitation = self._invitation = pairing.Invitation(code, granted)
        if self._expiry:
            self._expiry.cancel()
        self._expiry = asyncio.create_task(self._expire_invitation())
        return invitation

    async def offer_of(self, code_text: str) -> pairing.Offer:
        """What a code grants, without spending it."""
        code = self._parse(code_text)
        return await pairing.offer_of(self._http, code, await pairing.reach(self._http, code))

    async def join(
        self, code_text: str, name: str = "", spaces: Sequence[str] = ()
    ) -> tuple[Peer, list[str]]:
        """The new peer, and any warnings. `spaces` takes only some of what the code grants."""
        code = self._parse(code_text)
        async with self._pairing(min(code.hosts, key=addresses.is_loopback)):
            host = await pairing.reach(self._http, code)
            offer = await pairing.offer_of(self._http, code, host)
            taken = grants.ids_of(spaces, offer) or list(offer)
            card = self._card(taken, secret=code.secret)
            peer, answer = await pairing.redeem(self._http, code, host, card)
            peer.name = name or peer.name
            await self._admit(peer)
        if answer.closed_to and self._presence.is_exposed:
            return peer, [pairing.closed_port_warning(answer.closed_to, self._book.port)]
        return peer, []

    def _parse(self, code_text: str) -> PairingCode:
        try:
            code = PairingCode.parse(code_text)
        except InvalidCode as error:
            raise LinkRefusal(f"that is not a pairing code: {error}") from None
        if code.fingerprint == self._presence.identity.fingerprint:
            raise LinkRefusal(
                "this code is this machine's own. Paste it on the other machine; if that one is "
                "a copy of this one, first run `ygg link --new-identity` on the copy"
            )
        return code

    async def serve_offer(self, request: web.Request) -> web.StreamResponse:
        return await pairing.tell_offer(request, lambda: self._invitation)

    async def serve_pairing(self, request: web.Request) -> web.StreamResponse:
        peer = await pairing.receive(request, lambda: self._invitation)
        self._invitation = None
        await self._admit(peer)
        log.info("linked with %s", peer.name)
        return pairing.respond(
            self._card(peer.spaces, closed_to=await pairing.call_back(self._http, request, peer))
        )

    def withdraw(self) -> None:
        self._invitation = None
        if self._expiry:
            self._expiry.cancel()

    async def try_to_adjust(self) -> None:
        """If the port cannot be opened, dialing may still work, and the status shows what fails."""
        try:
            await self.adjust()
        except LinkError as error:
            log.warning("%s", error)

    async def adjust(self) -> None:
        await self._presence.adjust(self._host_to_listen_on)

    def _host_to_listen_on(self) -> str | None:
        """Nothing listens beyond loopback unless a peer or a pairing is beyond it."""
        pairing_hosts = self._pairing_hosts + list(
            self._invitation.code.hosts if self._invitation else ()
        )
        nearby = [peer.via_loopback for peer in self._book.peers.values()]
        nearby += map(addresses.is_loopback, pairing_hosts)
        if not nearby:
            return None
        if addresses.is_loopback(setting := self._presence.options().host):
            return setting
        return self._book.loopback_host if all(nearby) else EVERYWHERE

    @asynccontextmanager
    async def _pairing(self, host: str) -> AsyncIterator[None]:
        self._pairing_hosts.append(host)
        try:
            await self.adjust()
            yield
        finally:
            self._pairing_hosts.remove(host)
            await self.adjust()

    async def _expire_invitation(self) -> None:
        await asyncio.sleep(pairing.CODE_LIFETIME_S)
        self._invitation = None
        await self.try_to_adjust()

    def _card(self, spaces: list[str], secret: str = "", closed_to: str = "") -> pairing.Card:
        presence = self._presence
        certificate, name = presence.identity.certificate, presence.options().name
        return pairing.Card(
            certificate, name, self._book.port, presence.hosts(), secret, closed_to, spaces
        )
