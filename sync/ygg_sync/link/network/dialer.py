"""Reaching a machine at whichever of its addresses answers."""

import asyncio
import errno
import ssl
import sys
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import aiohttp

from ygg_certs.code import bracketed
from ygg_certs.identity import Identity
from ygg_sync.link.errors import LinkError
from ygg_sync.link.members.peers import Peer
from ygg_sync.link.network.listener import PROTOCOL_HEADER, SESSION_PATH
from ygg_sync.link.protocol import frames

CONNECT_DEADLINE_S = 8.0
# After these waits a peer is left alone until something happens.
REDIAL_WAITS_S = (0.2, 1.0, 3.0, 8.0)
# The head start of each address over the next, as in RFC 8305.
_STAGGER_S = 0.25
_NOT_LINKED = "it no longer knows this machine; pair again with `ygg link`"

# Python gives all of these the errno EINVAL.
_WINDOWS_ERRORS = {
    121: errno.ETIMEDOUT,
    1225: errno.ECONNREFUSED,
    1231: errno.ENETUNREACH,
    1232: errno.EHOSTUNREACH,
}

Result = TypeVar("Result")


@dataclass(frozen=True)
class Dialed:
    socket: aiohttp.ClientWebSocketResponse
    transport: asyncio.Transport


def uptime() -> float:
    """Seconds on a clock that runs on during suspend, so the first read after waking counts."""
    if sys.platform == "linux":
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    if sys.platform == "darwin":
        return time.clock_gettime(time.CLOCK_MONOTONIC)
    return time.monotonic()


def new_http() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(force_close=True, limit=0, use_dns_cache=False),
        timeout=aiohttp.ClientTimeout(total=None),
        auto_decompress=False,
    )


def url(host: str, port: int, path: str) -> str:
    return f"https://{bracketed(host)}:{port}{path}"


def mismatch(headers: Mapping[str, str]) -> str:
    theirs = headers.get(PROTOCOL_HEADER, "?")[:8]
    is_newer = theirs.isdecimal() and int(theirs) > frames.PROTOCOL
    return (
        f"it speaks link protocol {theirs} and this machine {frames.PROTOCOL}; "
        f"update ygg {'here' if is_newer else 'there'}"
    )


def describe(error: BaseException) -> str:
    """Why a connection failed, in words for a person."""
    cause = getattr(error, "os_error", error)
    if number := _WINDOWS_ERRORS.get(getattr(cause, "winerror", 0)):
        error = OSError(number, "")
    match error:
        case LinkError():
            return str(error)
        case aiohttp.ServerFingerprintMismatch() | ssl.SSLCertVerificationError():
            return "another machine answers there: its certificate does not match the pin"
        case aiohttp.WSServerHandshakeError(status=426, headers=headers) if headers:
            return mismatch(headers)
        case aiohttp.WSServerHandshakeError(status=403):
            return _NOT_LINKED
        case aiohttp.ClientConnectorDNSError():
            return "its name does not resolve"
        case TimeoutError():
            return "no answer: it is asleep, on another network or behind a firewall"
        case OSError(errno=errno.ECONNREFUSED):
            return "connection refused: ygg is stopped there, or has unlinked this machine"
        case OSError(errno=errno.EHOSTUNREACH) if sys.platform == "darwin":
            return (
                "no route to it, or macOS keeps ygg off the local network: allow Python under "
                "Privacy & Security > Local Network, or run `ygg restart` in Terminal"
            )
        case OSError(errno=errno.ENETUNREACH | errno.EHOSTUNREACH):
            return "no route to it from this network"
        case aiohttp.ServerDisconnectedError() | aiohttp.ClientOSError():
            # TLS 1.3 turns a client certificate down only after the handshake seems done.
            return (
                "it closed the connection; if it unlinked this machine, pair again with `ygg link`"
            )
    return f"the connection failed ({type(error).__name__})"


async def first_to_answer(
    hosts: Sequence[str],
    attempt: Callable[[str], Awaitable[Result]],
    discard: Callable[[Result], None] = lambda _: None,
    deadline_s: float = CONNECT_DEADLINE_S,
) -> Result:
    """Try every host, each a moment after the last. Raises LinkError naming each failure."""
    failures: dict[str, str] = {}
    results: list[Result] = []

    async def try_host(host: str) -> None:
        try:
            async with asyncio.timeout(deadline_s):
                results.append(await attempt(host))
        except (OSError, ValueError, aiohttp.ClientError, LinkError) as error:
            failures[host] = describe(error)

    waiting, running = list(hosts), set[asyncio.Task[None]]()
    try:
        while (waiting or running) and not results:
            if waiting:
                running.add(asyncio.create_task(try_host(waiting.pop(0))))
            _, running = await asyncio.wait(
                running, timeout=_STAGGER_S if waiting else None, return_when="FIRST_COMPLETED"
            )
        if results:
            return results.pop(0)
    finally:
        for task in running:
            task.cancel()
        for unused in results:
            discard(unused)
    by_cause: dict[str, list[str]] = {}
    for host in hosts:
        by_cause.setdefault(failures[host], []).append(host)
    causes = [f"{cause} ({', '.join(tried)})" for cause, tried in by_cause.items()]
    raise LinkError("; ".join(causes) or "no address is known for it")


async def dial(http: aiohttp.ClientSession, identity: Identity, peer: Peer) -> Dialed:
    context = identity.client_context(peer.certificate)

    async def attempt(host: str) -> Dialed:
        return await open_socket(http, url(host, peer.port, SESSION_PATH), context)

    return await first_to_answer(peer.hosts, attempt, lambda dialed: dialed.transport.abort())


async def open_socket(
    http: aiohttp.ClientSession,
    address: str,
    trusted: ssl.SSLContext | aiohttp.Fingerprint,
    headers: dict[str, str] | None = None,
) -> Dialed:
    socket = await http.ws_connect(
        address,
        ssl=trusted,
        headers={PROTOCOL_HEADER: str(frames.PROTOCOL), **(headers or {})},
        max_msg_size=frames.MAX_FRAME_BYTES,
    )
    # aiohttp has no public way to abort a client WebSocket.
    connection = socket._conn
    if connection is None or connection.transport is None:
        raise aiohttp.ServerDisconnectedError
    return Dialed(socket, connection.transport)
