"""Starting again when the store, or the whole home, is replaced under the daemon.

Its caches, its lock and its peer list are all of the old one, and an orderly stop would write
some of them into the new. So the process is replaced at once, which is as safe as a kill.
"""

import asyncio
import logging
import os
from contextlib import suppress

from aiohttp import web

from ygg.daemon.runtime import RUNTIME, Runtime
from ygg.errors import YggError
from ygg.store.identity import Replaced
from ygg.system import processes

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
        if not runtime.is_throwaway:
            os._exit(0)


def install(app: web.Application) -> None:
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

    if not runtime.is_throwaway:
        store.files.on_replaced = on_replaced
