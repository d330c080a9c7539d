"""The page's routes. Its files hold no memory; every other route checks the origin and a secret."""

import asyncio
from contextlib import suppress
from pathlib import Path

import msgspec
from aiohttp import WSCloseCode, web

from ygg.daemon.access import failure, parsed, read_body, success, tokenless
from ygg.daemon.runtime import RUNTIME, Runtime
from ygg.daemon.web.sessions import SESSIONS, Locked, Sessions, Visitor
from ygg.errors import Refusal

KEY_HEADER = "X-Ygg-Key"
_ROUTES = web.RouteTableDef()
_STATIC = Path(__file__).with_name("static")
# Not from `mimetypes`, which on Windows can call a script plain text.
_CONTENT_TYPES = {
    "html": "text/html",
    "css": "text/css",
    "js": "text/javascript",
    "svg": "image/svg+xml",
}
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    # With no policy allowed, the browser refuses to parse any string as HTML or script.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    # Not "no-referrer", under which a browser may send the page's own requests with a null Origin.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}
LOCKED_CODE = 4401
_KEY_DEADLINE_S = 10.0
_MAX_MESSAGE_BYTES = 1024
# The page hears of a first change at once, and of further ones at most this often.
_GAP_S = 0.2
_CLOSE_DEADLINE_S = 0.5


class _Foreign(Refusal):
    http_status = 403


def _require_own_origin(request: web.Request) -> None:
    """Any other page on this machine is on loopback too, so the port must match as well."""
    if request.headers.get("Origin") != f"http://{request.host}":
        raise _Foreign("only ygg's own page may call this. Run `ygg ui` to open it")


@_ROUTES.get("/")
# No dot before the suffix, so a name cannot leave the folder.
@_ROUTES.get(r"/ui/static/{name:(?:[a-z]+/)*[a-z_]+\.(?:css|js|svg)}")
@tokenless
async def _file(request: web.Request) -> web.Response:
    name = request.match_info.get("name", "index.html")
    try:
        body = await asyncio.to_thread((_STATIC / name).read_bytes)
    except OSError:
        return failure(404, "not found")
    content_type = _CONTENT_TYPES[name.rpartition(".")[2]]
    return web.Response(body=body, content_type=content_type, charset="utf-8")


@_ROUTES.post("/ui/ticket")
async def _ticket(request: web.Request) -> web.Response:
    """What `ygg ui` calls, with the bearer token."""
    visitor = parsed(await read_body(request), Visitor)
    ticket = request.app[SESSIONS].issue_ticket(visitor)
    return success({"url": f"http://{request.host}/#ticket={ticket}"})


@_ROUTES.post("/ui/unlock")
@tokenless
async def _unlock(request: web.Request) -> web.Response:
    _require_own_origin(request)
    ticket = str((await read_body(request)).get("ticket"))
    return success({"key": request.app[SESSIONS].redeem(ticket)})


@_ROUTES.post("/ui/lock")
@tokenless
async def _lock(request: web.Request) -> web.Response:
    _require_own_origin(request)
    ended = request.app[SESSIONS].end(request.headers.get(KEY_HEADER, ""))
    if ended and ended.code and (link := request.app[RUNTIME].link):
        link.reception.cancel(ended.code["code"])
    for page in request.app[_PAGES]:
        page.wake()
    return success({"locked": True})


@_ROUTES.post("/ui/call/{name}")
@tokenless
async def _call(request: web.Request) -> web.Response:
    _require_own_origin(request)
    session = request.app[SESSIONS].of(request.headers.get(KEY_HEADER, ""))
    from ygg.daemon.web import calls  # An idle daemon does without it.

    name, arguments = request.match_info["name"], await read_body(request)
    return success(await calls.answer(request.app[RUNTIME], session, name, arguments))


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    if request.path == "/" or request.path.startswith("/ui/"):
        response.headers.update(_HEADERS)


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
                    sessions.of(key)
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


@_ROUTES.get("/ui/live")
@tokenless
async def _live(request: web.Request) -> web.StreamResponse:
    """Tells an open page that something changed. A message never holds memory text.

    It is a WebSocket, since open tabs would use up a browser's six plain connections to a server.
    A browser cannot set a header here, so the key is the first message.
    """
    _require_own_origin(request)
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


async def _close_all(app: web.Application) -> None:
    await asyncio.gather(*(page.socket.close(code=WSCloseCode.GOING_AWAY) for page in app[_PAGES]))


def install(app: web.Application) -> None:
    app[SESSIONS] = Sessions()
    app[_PAGES] = set()
    app.on_shutdown.append(_close_all)
    app.on_response_prepare.append(_add_headers)
    app.add_routes(_ROUTES)
