"""Noticing, by file events, that a service has changed an automatic synced folder."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator
from pathlib import Path

from aiohttp import web

from ygg.daemon.file_events import Watch, identity_of
from ygg.daemon.runtime import RUNTIME, Runtime
from ygg.errors import YggError

log = logging.getLogger(__name__)

# A service delivers many files in a row. A sync waits for a pause, but not for ever.
_QUIET_S = 0.3
_LONGEST_WAIT_STEPS = 30


class _Watcher:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._context = runtime, runtime.engine.context
        self._due = asyncio.Event()
        self._watches: dict[tuple[str, int], Watch] = {}
        self._has_new_folders = False
        self._told: dict[str, str] = {}
        self._saw: list[int] = []

    def check(self, *_: object) -> None:
        """A folder may have been added, or a disk been mounted, which sends no event."""
        flag = self._context.home.auto_sync_flag  # It is touched whenever the records are saved.
        now = [flag.stat().st_mtime_ns] if os.path.exists(flag) else []
        now += [identity_of(address) for address, _ in self._watches]
        if now != self._saw:
            self._saw = now
            self._due.set()

    def stop(self) -> None:
        while self._watches:
            self._watches.popitem()[1].stop()

    async def run(self) -> None:
        while True:
            await self._due.wait()
            for _ in range(_LONGEST_WAIT_STEPS):
                self._due.clear()
                await asyncio.sleep(_QUIET_S)
                if not self._due.is_set():
                    break
            try:
                await self._look()
            except (YggError, OSError) as error:
                log.warning("synced folders are not watched: %s", error)

    def _notify(self, name: str | None) -> None:
        self._has_new_folders |= name is None
        self._due.set()

    async def _look(self) -> None:
        from ygg.git_sync.records import Records
        from ygg.git_sync.status import new_tip

        records = Records(self._context.home, self._context.settings).all
        automatic = [each for each in records if each.auto and each.kind == "synced"]
        places = {(each.address, identity_of(each.address)) for each in automatic}
        # Anew after any folder event: one that is moved in is not watched by itself.
        if self._has_new_folders or places != self._watches.keys():
            self._has_new_folders = False
            self.stop()
            for place in places:
                self._watches[place] = Watch(Path(place[0]), self._notify)
                await self._watches[place].start()
        for record in automatic:
            # Not after ygg's own writes, nor again and again for one that keeps failing.
            if (tip := await asyncio.to_thread(new_tip, record)) != self._told.get(record.address):
                self._told[record.address] = tip
                if tip:
                    self._runtime.on_news_at(record.address)


async def _lifetime(app: web.Application) -> AsyncIterator[None]:
    watcher = _Watcher(app[RUNTIME])
    app[RUNTIME].watchers.append(watcher.check)
    app[RUNTIME].call_watchers.append(watcher.check)
    watcher.check()
    task = asyncio.create_task(watcher.run())
    yield
    task.cancel()
    watcher.stop()


def install(app: web.Application) -> None:
    app.cleanup_ctx.append(_lifetime)
