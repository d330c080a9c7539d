"""The page's routes. Its files hold no memory; every other route checks the origin and a secret."""

import asyncio
from pathlib import Path

from aiohttp import web

from ygg.daemon.access import failure, parsed, read_body, success, tokenless
from ygg.daemon.runtime import RUNTIME
from ygg.daemon.web import live
from ygg.daemon.web.sessions import SESSIONS, Sessions, Visitor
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
    request.app[SESSIONS].end(request.headers.get(KEY_HEADER, ""))
    live.wake_all(request.app)
    return success({"locked": True})


@_ROUTES.post("/ui/call/{name}")
@tokenless
async def _call(request: web.Request) -> web.Response:
    _require_own_origin(request)
    visitor = request.app[SESSIONS].visitor(request.headers.get(KEY_HEADER, ""))
    from ygg.daemon.web import calls  # An idle daemon does without it, and without Markdown.

    name, arguments = request.match_info["name"], await read_body(request)
    return success(await calls.answer(request.app[RUNTIME], visitor, name, arguments))


@_ROUTES.get("/ui/live")
@tokenless
async def _live(request: web.Request) -> web.StreamResponse:
    _require_own_origin(request)
    return await live.serve(request)


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    if request.path == "/" or request.path.startswith("/ui/"):
        response.headers.update(_HEADERS)


def install(app: web.Application) -> None:
    app[SESSIONS] = Sessions()
    live.install(app)
    app.on_response_prepare.append(_add_headers)
    app.add_routes(_ROUTES)
