"""Giving way to a new daemon when what this one runs on is replaced.

If that is the store or the whole home, its caches, its lock and its peer list are all of the old
one, and an orderly stop would write some of them into the new. So the process is replaced at once,
which is as safe as a kill.

If it is the install, the daemon would fail or mix two versions, since it imports modules as it
needs them. It then stops at the next call from ygg itself, which can start the next daemon.
"""

import asyncio
import logging
import os
from contextlib import suppress

from aiohttp import web
from aiohttp.typedefs import Handler

from ygg.daemon.boot import install_has_changed
from ygg.daemon.runtime import RUNTIME, Runtime
from ygg.errors import DaemonRetired, YggError
from ygg.store.sqlite.file_guard import Replaced
from ygg.system import processes, thin_client
from ygg_sync import atomic

log = logging.getLogger(__name__)

# For the refusals that are on their way to callers.
_LAST_REPLIES_S = 0.2


def _start_over(runtime: Runtime, folder: str) -> None:
    # A new daemon would create a home in the place of one that is being moved or removed.
    if runtime.stopping.is_set() or not runtime.engine.store.path.exists():
        os._exit(0)
    with suppress(OSError):
        os.chdir(folder)
    try:
        processes.start_again()
    finally:
        os._exit(1)


def exit_if_replaced(runtime: Runtime) -> None:
    """Before an orderly stop."""
    try:
        runtime.engine.store.files.check()
    except Replaced:
        os._exit(0)


def install(app: web.Application) -> None:
    _follow_store(app)
    _follow_install(app)


def _follow_store(app: web.Application) -> None:
    runtime, loop = app[RUNTIME], asyncio.get_running_loop()
    store, folder = runtime.engine.store, str(runtime.engine.context.home.path)
    with suppress(OSError):
        folder = os.getcwd()

    def on_replaced() -> None:
        log.warning("%s was replaced or removed, so this daemon lets go of it", store.path)
        try:
            store.files.leave_for_successor()
        except (OSError, YggError) as error:
            log.error("what only the old file held is lost: %s", error)
        loop.call_soon_threadsafe(loop.call_later, _LAST_REPLIES_S, _start_over, runtime, folder)

    store.files.on_replaced = on_replaced


def _follow_install(app: web.Application) -> None:
    runtime = app[RUNTIME]

    @web.middleware
    async def give_way(request: web.Request, handler: Handler) -> web.StreamResponse:
        is_ygg = request.headers.get("User-Agent") == thin_client.USER_AGENT
        if not is_ygg or request.path == "/shutdown" or not install_has_changed():
            return await handler(request)
        await request.read()
        if request.path == thin_client.COMMAND_PATH:  # Only the full client starts a successor.
            return web.Response(status=thin_client.DECLINED)
        # Before the reply, so that the caller does not find this daemon again.
        atomic.remove(runtime.engine.context.home.address_file)
        runtime.failure = DaemonRetired("the daemon stopped: its install was removed or replaced")
        runtime.stopping.set()
        raise runtime.failure

    app.middlewares.append(give_way)
