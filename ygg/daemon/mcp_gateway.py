"""`ygg mcp-http`: a port that serves MCP and nothing else, so that a proxy may be put before it."""

import asyncio
import socket
from collections.abc import Callable, Collection
from functools import partial

from aiohttp import web

from ygg.agents.mcp.protocol import ToolCall
from ygg.agents.mcp.relay import relay
from ygg.daemon import logs, mcp_http
from ygg.daemon.access import guarded_application
from ygg.domain.jsontype import Json
from ygg.errors import Refusal, YggError, explain
from ygg.system import event_loop
from ygg_sync.link.network.addresses import is_loopback

_LAST_REQUESTS_S = 2.0


def application(token: str, allowed_hosts: Collection[str], folder: str) -> web.Application:
    async def run_tool(call: ToolCall, project: str) -> Json:
        return await asyncio.to_thread(relay, call, folder, project)

    app = guarded_application([token], allowed_hosts)
    app.router.add_route("*", "/mcp", partial(mcp_http.answer, run_tool=run_tool))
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
            app,
            sock=listening,
            print=None,
            access_log=None,
            shutdown_timeout=_LAST_REQUESTS_S,
            loop=event_loop.new(),
        )
