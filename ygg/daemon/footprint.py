"""Keeping an idle daemon small: a bulk sync leaves tens of megabytes free but not given back."""

import asyncio
import gc
from collections.abc import AsyncIterator

from aiohttp import web

from ygg.daemon.runtime import RUNTIME
from ygg.search import analysis
from ygg.store.store import Store
from ygg.system import heap

_QUIET_S = 2.0


def _give_back(store: Store) -> None:
    store.drop_caches()
    analysis.drop_large_caches()
    gc.collect()
    heap.trim()


async def _trim_when_quiet(app: web.Application) -> AsyncIterator[None]:
    runtime, loop = app[RUNTIME], asyncio.get_running_loop()
    timer: asyncio.TimerHandle | None = None

    def postpone() -> None:
        nonlocal timer
        if timer:
            timer.cancel()
        timer = loop.call_later(
            _QUIET_S, loop.run_in_executor, None, _give_back, runtime.engine.store
        )

    watchers = [runtime.watchers, *([runtime.link.watchers] if runtime.link else [])]
    for each in watchers:
        each.append(postpone)
    # A search of chats reads megabytes, unlike one of memories.
    has_chats = runtime.engine.store.chats_path.exists
    runtime.call_watchers.append(lambda *_: postpone() if has_chats() else None)
    postpone()
    yield
    for each in watchers:
        each.remove(postpone)
    if timer:
        timer.cancel()


def install(app: web.Application) -> None:
    app.cleanup_ctx.append(_trim_when_quiet)
