"""The daemon's routes for agents: hooks, commands, and MCP, which loads when first used."""

from typing import Any

from aiohttp import web

from ygg.daemon import commands, hook_http
from ygg.daemon.runtime import RUNTIME
from ygg.errors import YggError
from ygg.system import thin_client


async def _mcp(request: web.Request) -> web.Response:
    from ygg.agents.mcp.protocol import ToolCall
    from ygg.agents.mcp.relay import request_for
    from ygg.daemon import mcp_http

    async def run_tool(call: ToolCall, project: str) -> dict[str, Any]:
        try:
            name, arguments = request_for(call, project or None, None)
            return call.reply(await request.app[RUNTIME].call(name, arguments))
        except YggError as error:
            return call.reply(str(error), failed=True)

    return await mcp_http.answer(request, run_tool)


def install(app: web.Application) -> None:
    app.router.add_post(thin_client.HOOK_PATH, hook_http.answer)
    app.router.add_post(thin_client.COMMAND_PATH, commands.answer)
    app.router.add_route("*", "/mcp", _mcp)
