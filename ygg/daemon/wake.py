"""Noticing, by file events, that another process wrote to the store."""

import asyncio
import logging
from collections.abc import AsyncIterator

from aiohttp import web
from watchdog import events
from watchdog.observers import Observer

from ygg.daemon.runtime import RUNTIME, Runtime

log = logging.getLogger(__name__)


class _Waker(events.FileSystemEventHandler):
    def __init__(self, runtime: Runtime) -> None:
        self._loop = asyncio.get_running_loop()
        self._runtime = runtime

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        self._loop.call_soon_threadsafe(self._runtime.on_outside_write)


async def _watch(app: web.Application) -> AsyncIterator[None]:
    runtime = app[RUNTIME]
    folder = runtime.engine.context.home.wake_file.parent
    observer = Observer()
    observer.schedule(
        _Waker(runtime),
        str(folder),
        event_filter=[events.FileCreatedEvent, events.FileModifiedEvent],
    )
    try:
        observer.start()
    except OSError as error:
        log.warning(
            "writes by other processes will be sent at the next read, not at once: %s", error
        )
    runtime.on_outside_write()  # One may have come before the watch began.
    yield
    observer.stop()


def install(app: web.Application) -> None:
    app.cleanup_ctx.append(_watch)
