"""Telling open pages that something changed. A message never holds memory text.

A WebSocket, since a browser allows only six plain connections to one server, and open tabs would
use them up.
"""

import asyncio
from contextlib import suppress

import msgspec
from aiohttp import WSCloseCode, web

from ygg.daemon.runtime import RUNTIME, Runtime
from ygg.daemon.web.sessions import SESSIONS, Locked, Sessions

LOCKED_CODE = 4401
_KEY_DEADLINE_S = 10.0
_MAX_MESSAGE_BYTES = 1024
# The page hears of a first change at once, and of further ones at most this often.
_GAP_S = 0.2
_CLOSE_DEADLINE_S = 0.5


class _Page:
    def __init__(self, socket: web.WebSocketResponse) -> None:
        self.socket = socket
        self._due = asyncio.Event()
        self._store_changed = False

    def wake(self) -> None:
        self._due.set()

    def on_store(self) -> None:
        self._store_changed = True
        self._due.set()

    async def push(self, runtime: Runtime, sessions: Sessions, key: str) -> None:
        """Includes the peers: if the page fetched them, that would dial them and push again."""
        told = None
        with suppress(ConnectionError):
            while True:
                self._due.clear()
                changed, self._store_changed = self._store_changed, False
                try:
                    sessions.visitor(key)
                except Locked:
                    await self.socket.close(code=LOCKED_CODE)
                    return
                peers = await runtime.link.snapshot() if runtime.link else []
                if changed or peers != told:
                    news = msgspec.json.encode({"changed": changed, "peers": peers})
                    await self.socket.send_str(news.decode())
                    told = peers
                await asyncio.sleep(_GAP_S)
                await self._due.wait()


_PAGES = web.AppKey("pages", set[_Page])


async def serve(request: web.Request) -> web.StreamResponse:
    """A browser cannot set a header here, so the key is the first message."""
    runtime, pages = request.app[RUNTIME], request.app[_PAGES]
    socket = web.WebSocketResponse(
        max_msg_size=_MAX_MESSAGE_BYTES, compress=False, timeout=_CLOSE_DEADLINE_S
    )
    await socket.prepare(request)
    try:
        key = await socket.receive_str(timeout=_KEY_DEADLINE_S)
    except (TimeoutError, TypeError):
        await socket.close(code=LOCKED_CODE)
        return socket
    page = _Page(socket)
    link_watchers = runtime.link.watchers if runtime.link else []
    pages.add(page)
    runtime.watchers.append(page.on_store)
    link_watchers.append(page.wake)
    pushing = asyncio.create_task(page.push(runtime, request.app[SESSIONS], key))
    try:
        async for _ in socket:
            pass
    finally:
        pages.remove(page)
        runtime.watchers.remove(page.on_store)
        link_watchers.remove(page.wake)
        if socket.close_code != LOCKED_CODE:
            pushing.cancel()
    return socket


def wake_all(app: web.Application) -> None:
    for page in app[_PAGES]:
        page.wake()


async def _close_all(app: web.Application) -> None:
    await asyncio.gather(*(page.socket.close(code=WSCloseCode.GOING_AWAY) for page in app[_PAGES]))


def install(app: web.Application) -> None:
    app[_PAGES] = set()
    app.on_shutdown.append(_close_all)
