"""Noticing, by file events, that a note in the vault was edited."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from pathlib import Path

from aiohttp import web
from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver

from ygg.daemon.runtime import RUNTIME, Runtime
from ygg.errors import YggError

log = logging.getLogger(__name__)

# Editors and sync tools save in several steps. A pass waits for them, but not for ever.
_QUIET_S = 0.3
_LONGEST_WAIT_STEPS = 10
# Not opening or reading, which a pass itself does.
_EVENTS: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileMovedEvent,
    events.FileDeletedEvent,
    events.DirCreatedEvent,
    events.DirMovedEvent,
    events.DirDeletedEvent,
]

Notify = Callable[[str | None], None]
"""Gets a note's path inside the vault, or None when a folder changed."""


class _Relay(events.FileSystemEventHandler):
    def __init__(self, root: Path, notify: Notify) -> None:
        self._root, self._notify = root, notify

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        for path in (Path(os.fsdecode(each)) for each in (event.src_path, event.dest_path) if each):
            if self._root.is_relative_to(path):
                self._notify(None)
            elif path.is_relative_to(self._root):
                name = path.relative_to(self._root).as_posix()
                if "/." not in f"/{name}" and (event.is_directory or name.lower().endswith(".md")):
                    self._notify(None if event.is_directory else name)


class _Watcher:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._loop = asyncio.get_running_loop()
        self._due = asyncio.Event()
        self._observer: BaseObserver | None = None
        self._watched: tuple[Path, int] | None = None
        self._events: set[str | None] = set()

    def check(self) -> None:
        """The setting may have changed, or a disk been mounted, which sends no event."""
        if self._place() != self._watched:
            self._due.set()

    def stop(self) -> None:
        if self._observer:
            self._observer.stop()
            self._observer = None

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

    def _notify_from_thread(self, name: str | None) -> None:
        with suppress(RuntimeError):  # The daemon is stopping.
            self._loop.call_soon_threadsafe(self._notify, name)

    def _notify(self, name: str | None) -> None:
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
        if not os.path.isabs(folder):
            return None
        try:
            stat = os.stat(folder)
        except OSError:
            return Path(folder), 0
        return Path(folder), hash((stat.st_dev, stat.st_ino))

    async def _watch(self) -> None:
        self.stop()
        self._watched = place = self._place()
        if place is None:
            return
        self._observer = Observer()
        self._observer.start()
        await asyncio.to_thread(_schedule, self._observer, place[0], self._notify_from_thread)
        self.check()


def _schedule(observer: BaseObserver, folder: Path, notify: Notify) -> None:
    root = Path(os.path.realpath(folder))
    # The folder above tells when the vault goes, and when it comes back.
    above = next(filter(os.path.isdir, root.parents), None)
    for place, recursive in ((root, True), (above, False)):
        try:
            if place and os.path.isdir(place):
                relay = _Relay(root, notify)
                observer.schedule(relay, str(place), recursive=recursive, event_filter=_EVENTS)
        except OSError as error:
            log.warning("edits in the vault may wait for `ygg vault`: %s", error.strerror)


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
