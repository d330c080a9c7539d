"""The link port. It serves pairing to anyone with the code, and sessions to linked machines."""

import asyncio
import socket
import ssl
import sys
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from aiohttp import web

from ygg_certs.identity import fingerprint_of_der
from ygg_sync.link.errors import LinkError
from ygg_sync.link.network.transports import abort
from ygg_sync.link.protocol import frames

PAIR_PATH = "/pair"
OFFER_PATH = "/offer"
WORDS_PATH = "/words"
PROOF_PATH = "/proof"
SURVEY_PATH = "/survey"
VERDICT_PATH = "/verdict"
SESSION_PATH = "/session"
SECRET_HEADER = "Ygg-Secret"
PROTOCOL_HEADER = "Ygg-Protocol"
# A certificate, a name and a few addresses.
MAX_PAIRING_BYTES = 16 * 1024
# Connections that are not yet sessions. Each holds a quarter of a megabyte of TLS buffers.
MAX_STRANGERS = 32
# For the handshake, the request and a pairing's call back, on a slow network.
STRANGER_DEADLINE_S = 15.0
_ACCEPT_RETRY_S = 1.0


def caller_fingerprint(request: web.Request) -> str | None:
    tls = request.get_extra_info("ssl_object")
    der = tls.getpeercert(binary_form=True) if tls else None
    return fingerprint_of_der(der) if der else None


def require_protocol(request: web.Request) -> None:
    if request.headers.get(PROTOCOL_HEADER) != str(frames.PROTOCOL):
        raise web.HTTPUpgradeRequired(headers={PROTOCOL_HEADER: str(frames.PROTOCOL)})


def bind(host: str, ports: list[int]) -> socket.socket:
    """Listen on the first of `ports` that is free, else on any. An empty host means everywhere."""
    dual = not host and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if dual or ":" in host else socket.AF_INET
    failure = None
    for port in [*ports, 0]:
        try:
            return socket.create_server((host, port), family=family, dualstack_ipv6=dual)
        except OSError as error:
            failure = error
    raise LinkError(f"no port can be opened on {host or 'this machine'}: {failure}")


class _Stranger(NamedTuple):
    task: asyncio.Task[None]
    welcomed: asyncio.Event


class Listener:
    """Accepts by hand, so that connections are bounded from before their TLS handshake."""

    def __init__(
        self, host: str, ports: list[int], context: ssl.SSLContext, routes: Iterable[web.RouteDef]
    ) -> None:
        self.host = host
        self.context = context
        self._socket = bind(host, ports)
        self._socket.setblocking(False)
        self.port: int = self._socket.getsockname()[1]
        self._strangers: dict[tuple[str, int], _Stranger] = {}
        self._accepting: asyncio.Task[None] | None = None
        app = web.Application(client_max_size=MAX_PAIRING_BYTES)
        app.add_routes(routes)
        self._runner = web.AppRunner(
            app,
            access_log=None,
            tcp_keepalive=False,  # An idle link sends nothing.
            auto_decompress=False,
            max_headers=32,
            lingering_time=0,
            shutdown_timeout=sys.float_info.epsilon,
        )

    async def open(self) -> None:
        await self._runner.setup()
        self._accepting = asyncio.create_task(self._accept())

    async def close(self) -> None:
        tasks = [each.task for each in self._strangers.values()]
        tasks += [self._accepting] if self._accepting else []
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        self._socket.close()
        await self._runner.cleanup()

    async def welcome(self, request: web.Request) -> web.WebSocketResponse:
        """The caller has proved itself, so its connection may stay, and carry frames."""
        if stranger := self._strangers.pop(request.get_extra_info("peername", ())[:2], None):
            stranger.welcomed.set()
        socket = web.WebSocketResponse(max_msg_size=frames.MAX_FRAME_BYTES, compress=False)
        await socket.prepare(request)
        return socket

    async def _accept(self) -> None:
        loop = asyncio.get_running_loop()
        while True:
            try:
                accepted, address = await loop.sock_accept(self._socket)
            except OSError as error:  # Out of descriptors, or the caller was gone already.
                await asyncio.sleep(0 if isinstance(error, ConnectionError) else _ACCEPT_RETRY_S)
                continue
            if len(self._strangers) >= MAX_STRANGERS:
                # The host with the most connections gives way, so it cannot keep a peer out.
                ((busiest, _),) = Counter(host for host, _ in self._strangers).most_common(1)
                self._strangers.pop(
                    next(key for key in self._strangers if key[0] == busiest)
                ).task.cancel()
            welcomed = asyncio.Event()
            task = asyncio.create_task(self._attend(accepted, address[:2], welcomed))
            self._strangers[address[:2]] = _Stranger(task, welcomed)
            await asyncio.sleep(0)

    async def _attend(
        self, accepted: socket.socket, address: tuple[str, int], welcomed: asyncio.Event
    ) -> None:
        assert self._runner.server is not None
        transport = None
        try:
            with suppress(OSError):
                async with asyncio.timeout(STRANGER_DEADLINE_S):
                    transport, _ = await asyncio.get_running_loop().connect_accepted_socket(
                        self._runner.server, accepted, ssl=self.context
                    )
                    await welcomed.wait()
        finally:
            if address in self._strangers and self._strangers[address].welcomed is welcomed:
                del self._strangers[address]
            if transport and not welcomed.is_set():
                abort(transport)
