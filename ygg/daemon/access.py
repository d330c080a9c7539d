"""Who may call the local API, and the envelope of its replies."""

import hmac
import json
import logging
from collections.abc import Callable, Collection
from typing import Any, TypeVar
from urllib.parse import urlsplit

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from ygg.errors import Refusal, YggError
from ygg.system.thin_client import MAX_REQUEST_BYTES
from ygg_sync.link.errors import LinkError, LinkRefusal
from ygg_sync.link.network.addresses import is_loopback

log = logging.getLogger(__name__)

Shape = TypeVar("Shape")
AnyHandler = TypeVar("AnyHandler", bound=Callable[..., Any])
_TOKENLESS: set[Callable[..., Any]] = set()
_TOKENS = web.AppKey("tokens", list[str])
_OTHER_HOSTS = web.AppKey("other hosts", set[str])


def guarded_application(tokens: list[str], other_hosts: Collection[str] = ()) -> web.Application:
    """Its routes need one of `tokens`, and a Host that is loopback or one of `other_hosts`."""
    app = web.Application(middlewares=[_guard], client_max_size=MAX_REQUEST_BYTES)
    app[_TOKENS] = tokens
    app[_OTHER_HOSTS] = {_host_of(f"//{name}") for name in other_hosts} - {""}
    return app


def tokenless(handler: AnyHandler) -> AnyHandler:
    """Marks a route that shows no memory, or that checks a credential of its own."""
    _TOKENLESS.add(handler)
    return handler


def json_response(body: object, status: int = 200) -> web.Response:
    return web.Response(
        body=msgspec.json.encode(body), status=status, content_type="application/json"
    )


def success(data: object) -> web.Response:
    return json_response({"success": True, "data": data})


def failure(status: int, message: str) -> web.Response:
    return json_response(
        {"success": False, "error": message.encode(errors="replace").decode()}, status
    )


async def read_body(request: web.Request) -> dict[str, Any]:
    """The JSON object in the body, or the query string of a GET."""
    if request.method == "GET":
        return {name: value for name, value in request.query.items() if value}
    if (request.content_length or 0) > request.client_max_size:
        raise web.HTTPRequestEntityTooLarge(request.client_max_size, request.content_length or 0)
    try:
        body = json.loads(await request.read() or b"{}")
    except (ValueError, RecursionError):
        raise Refusal("the request's body is not valid JSON") from None
    if not isinstance(body, dict):
        raise Refusal("the request's body must be a JSON object")
    return body


def parsed(given: dict[str, Any], shape: type[Shape]) -> Shape:
    try:
        return msgspec.convert(given, shape)
    except msgspec.ValidationError as error:
        raise Refusal(f"bad arguments: {error}") from None


def bearer(request: web.Request) -> str:
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    return given.strip() if scheme.lower() == "bearer" else ""


def has_token(request: web.Request) -> bool:
    """Whether it has one that opens everything."""
    given = bearer(request).encode(errors="replace")
    return bool(given) and any(
        hmac.compare_digest(given, token.encode()) for token in request.app[_TOKENS]
    )


def unauthorized() -> web.Response:
    refusal = failure(401, "the bearer token is missing, wrong or revoked. See `ygg token --help`")
    refusal.headers["WWW-Authenticate"] = "Bearer"
    return refusal


def _host_of(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def _turn_away(request: web.Request) -> web.Response | None:
    # A page on the web can make its own name resolve to 127.0.0.1, but cannot forge these headers.
    places = f"//{request.headers.get('Host', '')}", request.headers.get("Origin", "//localhost")
    others = request.app[_OTHER_HOSTS]
    if not all(name in others or is_loopback(name) for name in map(_host_of, places)):
        return failure(403, "the request's Host or Origin is not this machine, nor an allowed one")
    if request.match_info.handler not in _TOKENLESS and not has_token(request):
        return unauthorized()
    return None


@web.middleware
async def _guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        refusal = _turn_away(request)
        return await handler(request) if refusal is None else refusal
    except YggError as error:
        return failure(error.http_status, str(error))
    except LinkError as error:
        return failure(400 if isinstance(error, LinkRefusal) else 502, str(error))
    except web.HTTPRequestEntityTooLarge:
        return failure(413, "the request is larger than the limit of 16 MiB")
    except web.HTTPError as error:
        return failure(error.status, error.reason.lower())
    except (web.HTTPException, ConnectionError):
        raise
    except Exception as error:
        log.exception("a request failed")
        return failure(500, f"ygg failed with {type(error).__name__}. See `ygg logs`")
