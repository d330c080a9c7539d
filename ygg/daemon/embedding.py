"""Embedding in the background. Until a model is chosen there is no thread, and no import."""

import asyncio
import logging
import threading
import time
from collections.abc import AsyncIterator
from concurrent.futures import CancelledError
from contextlib import suppress

from aiohttp import web

from ygg.daemon.access import success, tokenless
from ygg.daemon.runtime import RUNTIME, Runtime
from ygg.errors import YggError
from ygg.models import catalog
from ygg.search import semantic

log = logging.getLogger(__name__)

_RETRIES_S = (1, 5, 15, 60, 300)
_ASK_S = 10.0
# A burst of writes is embedded, and its vectors are committed, as one batch.
_GATHER_S = 0.05
_LAST_BATCH_S = 3.0


class _Worker:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._context = runtime.engine.context
        self._loop = asyncio.get_running_loop()
        self._due = threading.Event()
        self._stopped = False
        # A daemon thread, so that a download or a silent server cannot hold up a stop.
        self._thread = threading.Thread(target=self._run, name="embedding", daemon=True)

    def wake(self) -> None:
        self._due.set()
        if self._thread.ident is None and self._choice():
            self._thread.start()

    def stop(self) -> None:
        self._stopped = True
        self._due.set()
        if embedding := self._context.resident.get(semantic.RESIDENT):
            embedding.stopping.set()
        if self._thread.ident is not None:
            self._thread.join(_LAST_BATCH_S)

    def _choice(self) -> catalog.ModelChoice | None:
        try:
            return catalog.chosen(self._context.settings)
        except YggError:
            return None

    def _ask(self, question: bytes, space: str) -> list[bytes]:
        from ygg.search.embedding import TOPIC

        if self._runtime.link and not self._stopped:
            asking = self._runtime.link.ask(TOPIC, question, space)
            with suppress(TimeoutError, CancelledError):
                return asyncio.run_coroutine_threadsafe(asking, self._loop).result(_ASK_S)
        return []

    def _run(self) -> None:
        from ygg.search.embedding import TOPIC

        embedding = semantic.embedding_of(self._context)
        embedding.on_failure, embedding.borrower.ask = self._due.set, self._ask
        if self._runtime.link:
            self._runtime.link.topics[TOPIC] = embedding.borrower.answer
        failures = 0
        while not self._stopped:
            self._due.clear()
            tried = self._choice()
            try:
                embedding.catch_up()
            except Exception as error:
                if not isinstance(error, YggError):
                    log.exception("embedding failed")
                elif not (failures or self._stopped):
                    log.warning("search uses keywords alone: %s", error)
                self._rest(_RETRIES_S[min(failures, len(_RETRIES_S) - 1)], tried)
                failures = failures + 1 if self._choice() == tried else 0
            else:
                failures = 0
                self._due.wait()
                time.sleep(_GATHER_S)

    def _rest(self, seconds: float, tried: catalog.ModelChoice | None) -> None:
        """Writes do not shorten the wait; a change of model does."""
        until = time.monotonic() + seconds
        while not self._stopped and self._choice() == tried:
            if not self._due.wait(max(0.0, until - time.monotonic())):
                return
            self._due.clear()


async def _lifetime(app: web.Application) -> AsyncIterator[None]:
    worker = _Worker(app[RUNTIME])
    app[RUNTIME].watchers.append(worker.wake)
    worker.wake()
    yield
    app[RUNTIME].watchers.remove(worker.wake)
    await asyncio.to_thread(worker.stop)


@tokenless
async def _progress(request: web.Request) -> web.Response:
    status = await request.app[RUNTIME].call("model_status", {})
    done, remaining = status["embedded"], status["missing"]
    running = bool(remaining) and status["state"] in ("loading", "ready") and not status["error"]
    return success(
        {"running": running, "done": done, "total": done + remaining, "remaining": remaining}
    )


def install(app: web.Application) -> None:
    app.router.add_get("/reindex/status", _progress)
    app.cleanup_ctx.append(_lifetime)
