"""`ygg mcp-http`: a port that serves MCP and nothing else, so that a proxy may be put before it."""

import asyncio
import hmac
import socket
from collections.abc import Callable, Collection
from urllib.parse import urlsplit

from aiohttp import web

from ygg.agents.mcp.protocol import ToolCall
from ygg.agents.mcp.relay import relay
from ygg.client.http import MAX_REQUEST_BYTES
from ygg.daemon import logs, mcp_http
from ygg.domain.jsontype import Json
from ygg.errors import Refusal, YggError, explain
from ygg_sync.link.addresses import is_loopback

_LAST_REQUESTS_S = 2.0


def application(token: str, allowed_hosts: Collection[str], folder: str) -> web.Application:
    allowed = {_host_of(f"//{name}") for name in allowed_hosts} - {""}

    async def run_tool(call: ToolCall, project: str) -> Json:
        return await asyncio.to_thread(relay, call, folder, project)

    async def handle(request: web.Request) -> web.Response:
        places = (
            f"//{request.headers.get('Host', '')}",
            request.headers.get("Origin", "//localhost"),
        )
        if not all(name in allowed or is_loopback(name) for name in map(_host_of, places)):
            return _turn_away(403, "the request's Host or Origin is not allowed. See --allow-host")
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        offered = given.strip().encode(errors="replace")
        if scheme.lower() != "bearer" or not hmac.compare_digest(offered, token.encode()):
            return _turn_away(401, "the bearer token is missing or wrong. `ygg token` prints it")
        return await mcp_http.answer(request, run_tool)

    app = web.Application(client_max_size=MAX_REQUEST_BYTES)
    app.router.add_route("*", "/mcp", handle)
    return app


def serve(app: web.Application, host: str, port: int, announce: Callable[[str], None]) -> None:
    """Until interrupted."""
    if not is_loopback(host):
        raise Refusal(
            "mcp-http listens on loopback only, since it has no TLS. Put a TLS proxy before it, "
            "and name that with --allow-host"
        )
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listening = socket.create_server((host, port), family=family)
    except OSError as error:
        raise YggError(f"cannot listen on port {port}: {explain(error)}. Try --port") from None
    logs.configure()
    with listening:
        announce(f"http://{f'[{host}]' if ':' in host else host}:{listening.getsockname()[1]}/mcp")
        web.run_app(
            app, sock=listening, print=None, access_log=None, shutdown_timeout=_LAST_REQUESTS_S
        )


def _host_of(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def _turn_away(status: int, message: str) -> web.Response:
    challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    return web.json_response({"success": False, "error": message}, status=status, headers=challenge)
