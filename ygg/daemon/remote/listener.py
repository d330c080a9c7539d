"""The routes of `mcp-http --public-url`: MCP, the approval page, and the SDK's OAuth endpoints.

Whoever shows a secret that this machine gave out has an allowance of their own. Everyone else
shares one, so strangers can hold up a new sign-in, but never a client that is approved.
"""

import asyncio
import html
import logging
from collections.abc import Collection
from urllib.parse import parse_qsl, urlsplit

import httpx2
from aiohttp import web
from mcp.server.auth import routes
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from starlette.applications import Starlette

from ygg.agents.mcp.protocol import ToolCall
from ygg.agents.mcp.relay import Holder, relay_with_token
from ygg.daemon import mcp_http
from ygg.daemon.access import bearer, failure, guarded_application, tokenless
from ygg.daemon.remote.allowance import PERIOD_S, Allowance
from ygg.daemon.remote.provider import APPROVAL_PATH, Provider
from ygg.domain.jsontype import Json
from ygg.errors import Refusal, YggError
from ygg.store import sign_ins, tokens
from ygg.system.home import Home

log = logging.getLogger(__name__)

# Requests in a minute. A whole sign-in takes three as a stranger.
_EACH_CLIENT, _EACH_STRANGER, _ALL_STRANGERS = 600, 20, 120
# The longest memory fits, however it is escaped.
_MCP_BYTES = 2 * 1024 * 1024
_OAUTH_BYTES = 16 * 1024
# For a body to arrive. A stranger must not keep a connection open for long.
_MCP_BODY_S, _OAUTH_BODY_S = 30, 5
_RELOAD_S = 2
_PAGE_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
}
_PAGE = """\
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>Connect to ygg</title>
{}
"""
_WAITING = """\
<h1>{code}</h1>
<p>A client that returns to <b>{host}</b> asks for your memory. To let it in, type this code where
<code>ygg mcp-http</code> runs, or run this on that machine:
<pre>ygg token approve {code}</pre>
<p>This page then goes on by itself. If you did not begin this yourself just now, close it."""
_OVER = "<p>This sign-in is over. To try again, begin in the client."


def application(home: Home, public_url: str, allowed_hosts: Collection[str]) -> web.Application:
    listener = _Listener(home, origin_of(public_url))
    # It has no token that opens everything.
    app = guarded_application([], [urlsplit(listener.origin).netloc, *allowed_hosts])

    @tokenless
    async def handle(request: web.Request) -> web.Response:
        try:
            return await listener.handle(request)
        except web.HTTPRequestEntityTooLarge:
            return failure(413, "the request is too large")
        except (TimeoutError, web.RequestPayloadError):
            return failure(400, "the request's body did not arrive whole")
        except (YggError, OSError) as error:  # Its text may name this machine's files.
            log.error("a request failed: %s", error)
            return failure(503, "ygg cannot answer now")

    app.router.add_route("*", "/{path:.*}", handle)
    # These would write a line for each malformed request, and so let a stranger fill a log.
    for name in ("aiohttp.server", "mcp", "python_multipart"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    return app


def origin_of(public_url: str) -> str:
    """As clients spell it. The URL may end in /mcp."""
    try:
        given = AuthSettings.model_validate({"issuer_url": public_url, "resource_server_url": None})
        routes.validate_issuer_url(url := given.issuer_url)
    except ValueError:
        raise Refusal("--public-url must be an https address, with no query") from None
    if (url.path or "").rstrip("/") not in ("", "/mcp") or url.username or url.password:
        raise Refusal("--public-url takes no path and no user: ygg needs the whole host")
    return f"{url.scheme}://{urlsplit(str(url)).netloc}"


class _Listener:
    def __init__(self, home: Home, origin: str) -> None:
        self.origin, self._home = origin, home
        self._provider = provider = Provider(home, origin)
        self._known = Allowance(_EACH_CLIENT)
        self._strangers = Allowance(_EACH_STRANGER, _ALL_STRANGERS)
        urls = {"issuer_url": origin, "resource_server_url": provider.resource}
        settings = AuthSettings.model_validate(urls | {"validate_token_resource": True})
        issuer, resource = settings.issuer_url, settings.resource_server_url
        assert resource
        endpoints = routes.create_auth_routes(
            provider,
            issuer,
            client_registration_options=ClientRegistrationOptions(enabled=True),
            revocation_options=RevocationOptions(enabled=True),
        )
        endpoints += routes.create_protected_resource_routes(
            resource, [issuer], resource_name="ygg"
        )
        self._oauth_paths = {each.path for each in endpoints}
        # The SDK's endpoints are an ASGI application, which this calls with no socket between.
        self._oauth = httpx2.ASGITransport(Starlette(routes=endpoints), raise_app_exceptions=False)
        self._challenge = (
            f'Bearer resource_metadata="{routes.build_resource_metadata_url(resource)}"'
        )

    async def handle(self, request: web.Request) -> web.Response:
        if request.path == "/mcp":
            return await self._mcp(request.clone(client_max_size=_MCP_BYTES))
        if request.path == APPROVAL_PATH:
            return self._approval(request)
        if request.path in self._oauth_paths:
            return await self._pass_on(request.clone(client_max_size=_OAUTH_BYTES))
        return failure(404, "not found")

    def _over_limit(self, request: web.Request, known_as: str | None) -> web.Response | None:
        # The last entry is the proxy's own. The caller may have made up the others.
        address = ",".join(request.headers.getall("X-Forwarded-For", ())).rpartition(",")[2]
        if self._known.take(known_as) if known_as else self._strangers.take(address.strip()):
            return None
        refusal = failure(429, "too many requests. Try again in a minute")
        refusal.headers["Retry-After"] = str(PERIOD_S)
        return refusal

    async def _mcp(self, request: web.Request) -> web.Response:
        secret = bearer(request)
        token = tokens.holding(self._home, secret, self._provider.resource)
        # With no token at all, a client only asks where to sign in.
        if secret:
            known_as = token.id if token else self._provider.owner_of(secret)
            if (refusal := self._over_limit(request, known_as)) is not None:
                return refusal
        if not token:
            refusal = failure(401, "sign in, or send a token from `ygg token new`")
            problem = ', error="invalid_token"' if secret else ""
            refusal.headers["WWW-Authenticate"] = self._challenge + problem
            return refusal
        holder = Holder(token.id, token.grant.read_only, is_remote=True)

        async def run_tool(call: ToolCall, project: str, _: object) -> Json:
            return await asyncio.to_thread(relay_with_token, call, project, holder)

        await asyncio.wait_for(request.read(), _MCP_BODY_S)
        return await mcp_http.answer(request, run_tool, holder)

    def _approval(self, request: web.Request) -> web.Response:
        sign_in = sign_ins.by_ticket(self._home, request.query.get("ticket", ""))
        if (refusal := self._over_limit(request, sign_in.id if sign_in else None)) is not None:
            return refusal
        if not sign_in:
            return _page(_OVER, 404)
        if way_back := self._provider.way_back(sign_in):
            return _page("", 302, Location=way_back)
        text = _WAITING.format(code=sign_in.code, host=html.escape(sign_in.client.returns_to))
        return _page(text, 200, Refresh=str(_RELOAD_S))

    async def _pass_on(self, request: web.Request) -> web.Response:
        body = await asyncio.wait_for(request.read(), _OAUTH_BODY_S)
        # An approved client may read the metadata again before it refreshes. It never changes.
        if not request.path.startswith("/.well-known/"):
            is_for_token = request.path in (routes.TOKEN_PATH, routes.REVOCATION_PATH)
            form = dict(parse_qsl(body.decode(errors="replace"))) if is_for_token else {}
            secret = form.get("refresh_token") or form.get("code") or form.get("token")
            known_as = self._provider.owner_of(secret) if secret else None
            if (refusal := self._over_limit(request, known_as)) is not None:
                return refusal
        url = httpx2.URL(self.origin + request.path, params=list(request.query.items()))
        passed = httpx2.Request(request.method, url, headers=request.raw_headers, content=body)
        reply = await self._oauth.handle_async_request(passed)
        return web.Response(
            body=await reply.aread(), status=reply.status_code, headers=reply.headers
        )


def _page(text: str, status: int, **headers: str) -> web.Response:
    return web.Response(
        text=_PAGE.format(text),
        status=status,
        content_type="text/html",
        headers=_PAGE_HEADERS | headers,
    )
