"""Being told by the system when files in a folder change."""

import asyncio
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from watchdog import events
from watchdog.observers import Observer

log = logging.getLogger(__name__)

# Not opening or reading, which ygg itself does.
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
"""Gets a file's path inside the folder, or None when a folder changed. Hidden ones do not count."""


def identity_of(folder: str) -> int:
    """What tells it from another folder of that name, as after a disk is mounted. 0 if absent."""
    try:
        stat = os.stat(folder)
    except OSError:
        return 0
    return hash((stat.st_dev, stat.st_ino))


class Watch(events.FileSystemEventHandler):
    """`notify` is called on the event loop."""

    def __init__(self, folder: Path, notify: Notify) -> None:
        self._root, self._notify = Path(os.path.realpath(folder)), notify
        self._loop, self._observer = asyncio.get_running_loop(), Observer()

    async def start(self) -> None:
        self._observer.start()
        await asyncio.to_thread(self._schedule)

    def stop(self) -> None:
        self._observer.stop()

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        for path in (Path(os.fsdecode(each)) for each in (event.src_path, event.dest_path) if each):
            if self._root.is_relative_to(path):
                self._tell(None)
            elif path.is_relative_to(self._root):
                name = path.relative_to(self._root).as_posix()
                if "/." not in f"/{name}":
                    self._tell(None if event.is_directory else name)

    def _tell(self, name: str | None) -> None:
        with suppress(RuntimeError):  # The daemon is stopping.
            self._loop.call_soon_threadsafe(self._notify, name)

    def _schedule(self) -> None:
        # The folder above tells when this one goes, and when it comes back.
        above = next(filter(os.path.isdir, self._root.parents), None)
        for place, recursive in ((self._root, True), (above, False)):
            try:
                if place and os.path.isdir(place):
                    self._observer.schedule(
                        self, str(place), recursive=recursive, event_filter=_EVENTS
                    )
            except OSError as error:
                log.warning("changes in %s may be noticed late: %s", self._root, error.strerror)
