"""Keeping ygg from opening, as a plain file, a database that this process has open.

SQLite's locks are POSIX locks, and a process loses those when it closes any descriptor of the file.
Another process then takes itself for the last user, and removes the log. Any path that a person
names may lead there, also by a link, so the check is an audit hook that sees every `open`.
ygg's own lock files are safe: `flock` belongs to one descriptor.
"""

import errno
import os
import sys
import weakref
from collections.abc import Callable
from functools import cache
from types import FrameType
from typing import Any

_held: list[set[tuple[int, int]]] = []


def hold(owner: object, database: os.PathLike[str]) -> Callable[[], object]:
    """Opening it or its index now raises an OSError, as for any file that cannot be read.

    That lasts until the result is called, or the owner is gone.
    """
    files = set(filter(None, [_identity(database), _identity(f"{database}-shm")]))
    _held.append(files)
    if sys.platform != "win32":  # There, a lock belongs to one handle.
        _watch_opens()
    return weakref.finalize(owner, _held.remove, files)


@cache
def _watch_opens() -> None:
    sys.addaudithook(_check)


def _check(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or not _held:
        return
    path, _, flags = arguments
    if isinstance(path, int) or flags & os.O_EXCL:  # Neither opens a file that exists.
        return
    if _identity(path) in set().union(*_held) and _is_ours():
        raise OSError(errno.EBUSY, "it is ygg's own database, which is in use", os.fsdecode(path))


def _is_ours() -> bool:
    """Whether ygg's code is opening it. A program that imports ygg may open what it likes."""
    frame: FrameType | None = sys._getframe(2)
    while frame and not frame.f_globals.get("__name__", "").startswith(("ygg.", "ygg_")):
        frame = frame.f_back
    return frame is not None


def _identity(path: str | bytes | os.PathLike[str]) -> tuple[int, int] | None:
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return None
    return found.st_dev, found.st_ino
