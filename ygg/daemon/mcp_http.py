"""MCP's Streamable HTTP, without sessions or streams: each POST gets one JSON reply."""

import asyncio
import base64
import json
import socket
import threading
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from typing import Any

from aiohttp import web

from ygg.agents.mcp import protocol
from ygg.agents.mcp.protocol import ToolCall
from ygg.agents.mcp.relay import Holder, relay, relay_with_token
from ygg.daemon import event_loop, logs
from ygg.daemon.access import bearer, guarded_application, has_token, tokenless, unauthorized
from ygg.domain.jsontype import Json
from ygg.errors import Refusal, YggError, explain
from ygg.operations.tools import catalog
from ygg.store import tokens
from ygg.system.home import Home
from ygg_sync.link.network.addresses import is_loopback

RunTool = Callable[[ToolCall, str, Holder | None], Awaitable[Json]]
"""Gets the call, the project that the URL names and the named token, if any. Returns the reply."""

_VERSION_HEADER = "MCP-Protocol-Version"
_ENCODED = ("=?base64?", "?=")
_LONGEST_BATCH = 100


async def answer_on_loopback(request: web.Request, home: Home, run_tool: RunTool) -> web.Response:
    """The only route that takes a named token."""
    if has_token(request):
        return await answer(request, run_tool, None)
    if token := tokens.holding(home, bearer(request)):
        return await answer(request, run_tool, Holder(token.id, token.grant.read_only))
    return unauthorized()


async def answer(request: web.Request, run_tool: RunTool, holder: Holder | None) -> web.Response:
    if request.method != "POST":
        return web.Response(status=405, headers={"Allow": "POST"})
    try:
        message = protocol.decode(await request.read())
    except ValueError:
        return _reply(protocol.error(None, protocol.PARSE_ERROR, "the body is not JSON"), 400)
    version = request.headers.get(_VERSION_HEADER)
    is_stateless = version not in (None, *protocol.HANDSHAKE_VERSIONS)

    async def reply_to(each: Any) -> Json | None:
        outcome = _check_headers(request, each, version) or protocol.handle(
            each, is_stateless=is_stateless
        )
        if isinstance(outcome, ToolCall):
            return await run_tool(outcome, request.query.get("project", "").strip(), holder)
        if holder and outcome and "tools" in outcome.get("result", ()):
            usable = catalog.for_token(read_only=holder.read_only)
            return outcome | {"result": outcome["result"] | {"tools": usable}}
        return outcome

    if isinstance(message, list) and len(message) > _LONGEST_BATCH:
        problem = f"a batch takes at most {_LONGEST_BATCH} messages"
        return _reply(protocol.error(None, protocol.INVALID_REQUEST, problem), 400)
    if isinstance(message, list) and message and not is_stateless:
        return _reply([reply for each in message if (reply := await reply_to(each))], 200)
    reply = await reply_to(message)
    if not reply or "error" not in reply:
        return _reply(reply, 200)
    if reply["error"]["code"] == protocol.METHOD_NOT_FOUND:
        return _reply(reply, 404 if is_stateless else 200)
    # Before the stateless versions, clients take any other status for a broken transport.
    is_answer = not is_stateless and reply["error"]["code"] == protocol.INVALID_PARAMS
    return _reply(reply, 200 if is_answer else 400)


def _reply(body: object, status: int) -> web.Response:
    if not body:
        return web.Response(status=202)
    return web.Response(
        body=json.dumps(body).encode(), status=status, content_type="application/json"
    )


def _check_headers(request: web.Request, message: Any, version: str | None) -> Json | None:
    """A stateless request repeats its version, method and tool in headers, for proxies."""
    if not isinstance(message, dict) or "id" not in message:
        return None
    meta = protocol.meta_of(message)
    if protocol.VERSION_KEY not in meta:
        known = (None, *protocol.HANDSHAKE_VERSIONS, *protocol.STATELESS_VERSIONS)
        return None if version in known else protocol.unsupported(message["id"], str(version))
    expected = {_VERSION_HEADER: meta[protocol.VERSION_KEY], "Mcp-Method": message.get("method")}
    if message.get("method") == "tools/call":
        expected["Mcp-Name"] = protocol.params_of(message).get("name")
    for name, value in expected.items():
        if value is not None and list(map(_plain, request.headers.getall(name, ()))) != [value]:
            problem = f"the {name} header is missing or differs from the body"
            return protocol.error(message["id"], protocol.HEADER_MISMATCH, problem)
    return None


def _plain(header: str) -> str:
    start, end = _ENCODED
    if header.startswith(start) and header.endswith(end):
        with suppress(ValueError):
            return base64.b64decode(header[len(start) : -len(end)], validate=True).decode()
    return header.strip()


_LAST_REQUESTS_S = 2.0


def application(token: str, allowed_hosts: Collection[str], folder: str) -> web.Application:
    home = Home()

    async def run_tool(call: ToolCall, project: str, holder: Holder | None) -> Json:
        if holder:
            return await asyncio.to_thread(relay_with_token, call, project, holder)
        return await asyncio.to_thread(relay, call, folder, project)

    @tokenless
    async def mcp(request: web.Request) -> web.Response:
        return await answer_on_loopback(request, home, run_tool)

    app = guarded_application([token], allowed_hosts)
    app.router.add_route("*", "/mcp", mcp)
    return app


def listen(host: str, port: int) -> socket.socket:
    if not is_loopback(host):
        raise Refusal(
            "mcp-http listens on loopback only, since it has no TLS. Put a TLS proxy before it, "
            "and name that with --public-url or --allow-host"
        )
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise YggError(f"cannot listen on port {port}: {explain(error)}. Try --port") from None


def url_of(listening: socket.socket) -> str:
    host, port = listening.getsockname()[:2]
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/mcp"


def serve(app: web.Application, listening: socket.socket) -> None:
    """Until interrupted."""
    logs.configure()
    web.run_app(
        app,
        sock=listening,
        print=None,
        access_log=None,
        shutdown_timeout=_LAST_REQUESTS_S,
        handle_signals=threading.current_thread() is threading.main_thread(),
        loop=event_loop.new(),
    )
