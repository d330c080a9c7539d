"""Keeping an idle daemon small: a bulk sync leaves tens of megabytes free but not given back."""

import asyncio
import ctypes
import gc
import sys
from collections.abc import AsyncIterator

from aiohttp import web

from ygg.daemon.runtime import RUNTIME
from ygg.store.store import Store

_M_ARENA_MAX = -8


def _glibc(function: str, *arguments: int) -> None:
    """With another C library, this does nothing."""
    if sys.platform == "linux" and (call := getattr(ctypes.CDLL(None), function, None)):
        call(*arguments)


def share_heap_between_threads() -> None:
    """Otherwise each thread keeps a heap of its own, as large as its largest job."""
    _glibc("mallopt", _M_ARENA_MAX, 1)


_QUIET_S = 2.0


def _give_back(store: Store) -> None:
    store.drop_caches()
    gc.collect()
    _glibc("malloc_trim", 0)  # It would hold on to what a large job freed.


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
    postpone()
    yield
    for each in watchers:
        each.remove(postpone)
    if timer:
        timer.cancel()


def install(app: web.Application) -> None:
    app.cleanup_ctx.append(_trim_when_quiet)
