"""What the hub shares with the two sides of a pairing."""

import asyncio
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import aiohttp

from ygg_sync.link.holdings import Holdings
from ygg_sync.link.joining import pairing
from ygg_sync.link.members.membership import Membership
from ygg_sync.link.members.peers import Peer, PeerBook
from ygg_sync.link.members.revocations import Revocations
from ygg_sync.link.network.presence import Presence
from ygg_sync.link.protocol import frames
from ygg_sync.link.protocol.connection import Connection, WebSocket
from ygg_sync.link.protocol.multiplexer import Gate, Lanes, Replicas, SpaceTopics
from ygg_sync.link.tunnels.command_dialer import Carrier

# A card must name a port.
_NO_PORT = 1


class Members(Protocol):
    async def admit(
        self, peer: Peer, carrier: Carrier | None = None, *, is_joining: bool = False
    ) -> None: ...

    async def dismiss(self, fingerprint: str) -> None:
        """Unlink it, if it is linked."""


@dataclass(frozen=True)
class Parts:
    folder: Path
    book: PeerBook
    revoked: Revocations
    presence: Presence
    holdings: Holdings
    membership: Membership
    http: aiohttp.ClientSession
    executor: Executor

    def card(self, spaces: list[str], *, is_piped: bool, **more: Any) -> pairing.Card:
        """Through a command, addresses are of no use, and none is told."""
        presence = self.presence
        certificate, name = presence.identity.certificate, presence.options().name
        port, hosts = (_NO_PORT, []) if is_piped else (self.book.port, presence.hosts())
        return pairing.Card(certificate, name, port, hosts, spaces=spaces, **more)

    def connection(
        self,
        socket: WebSocket,
        transport: asyncio.BaseTransport,
        replicas: Replicas,
        gate: Gate,
        hello: frames.Hello,
        *,
        leads: bool,
        topics: SpaceTopics | None = None,
    ) -> Connection:
        lanes = Lanes(replicas, gate, hello, leads=leads, topics=topics or {})
        return Connection(socket, transport, lanes, self.executor)
