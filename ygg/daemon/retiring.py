"""Giving way when the install that the daemon runs from is removed or upgraded.

The daemon imports modules as it needs them, so it would fail, or mix two versions. It gives way
only to a call from ygg itself, since that caller can start the next daemon.
"""

from aiohttp import web
from aiohttp.typedefs import Handler

from ygg.daemon import installed
from ygg.daemon.runtime import RUNTIME
from ygg.errors import DaemonRetired
from ygg.system import thin_client
from ygg_sync import atomic


def install(app: web.Application) -> None:
    runtime = app[RUNTIME]

    @web.middleware
    async def give_way(request: web.Request, handler: Handler) -> web.StreamResponse:
        is_ygg = request.headers.get("User-Agent") == thin_client.USER_AGENT
        if not is_ygg or request.path == "/shutdown" or not installed.has_changed():
            return await handler(request)
        await request.read()
        if request.path == thin_client.COMMAND_PATH:  # Only the full client starts a successor.
            return web.Response(status=thin_client.DECLINED)
        # Before the reply, so that the caller does not find this daemon again.
        atomic.remove(runtime.engine.context.home.address_file)
        runtime.failure = DaemonRetired("the daemon stopped: its install was removed or replaced")
        runtime.stopping.set()
        raise runtime.failure

    if not runtime.is_throwaway:
        app.middlewares.append(give_way)
