"""Noticing, by file events, that a note in the vault was edited."""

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

# Editors and sync tools save in several steps. A pass waits for them, but not for ever.
_QUIET_S = 0.3
_LONGEST_WAIT_STEPS = 10


class _Watcher:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._due = asyncio.Event()
        self._watching: Watch | None = None
        self._watched: tuple[Path, int] | None = None
        self._events: set[str | None] = set()

    def check(self) -> None:
        """The setting may have changed, or a disk been mounted, which sends no event."""
        if self._place() != self._watched:
            self._due.set()

    def stop(self) -> None:
        if self._watching:
            self._watching.stop()
            self._watching = None

    async def run(self) -> None:
        while True:
            await self._due.wait()
            for _ in range(_LONGEST_WAIT_STEPS):
                self._due.clear()
                await asyncio.sleep(_QUIET_S)
                if not self._due.is_set():
                    break
            names, self._events = self._events, set()
            try:
                # Anew after any folder event: one that is moved in is not watched by itself.
                if None in names or self._place() != self._watched:
                    await self._watch()
                elif await asyncio.to_thread(self._are_own_writes, names):
                    continue
                await self._runtime.call("sync_vault", {})
            except YggError as error:
                log.warning("%s", error)
            except Exception:
                log.exception("the vault was not updated")

    def _notify(self, name: str | None) -> None:
        if name is None or name.lower().endswith(".md"):
            self._events.add(name)
            self._due.set()

    def _are_own_writes(self, names: set[str | None]) -> bool:
        from ygg.mirrors.vault.vault import has_seen

        if not (names and self._watched):
            return not names
        return has_seen(self._runtime.engine.context, self._watched[0], filter(None, names))

    def _place(self) -> tuple[Path, int] | None:
        """The vault, and what tells it from another folder of that name."""
        try:
            folder = os.path.expanduser(self._runtime.engine.context.settings["vault"])
        except YggError:  # A broken config file changes nothing.
            return self._watched
        return (Path(folder), identity_of(folder)) if os.path.isabs(folder) else None

    async def _watch(self) -> None:
        self.stop()
        self._watched = place = self._place()
        if place is None:
            return
        self._watching = Watch(place[0], self._notify)
        await self._watching.start()
        self.check()


async def _lifetime(app: web.Application) -> AsyncIterator[None]:
    watcher = _Watcher(app[RUNTIME])
    app[RUNTIME].watchers.append(watcher.check)
    watcher.check()
    task = asyncio.create_task(watcher.run())
    yield
    task.cancel()
    watcher.stop()


def install(app: web.Application) -> None:
    app.cleanup_ctx.append(_lifetime)
