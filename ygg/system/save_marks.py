"""Files by which a hook tells, without opening the store, that all saves have been sent."""

import os
from contextlib import suppress

from ygg.system.home import Home
from ygg_sync import atomic

ERRAND = "send"
# The subjects of that errand: one that keeps the gap between connections, and one that does not.
SOON, NOW = "soon", "now"
# Random bytes from the latest save, and a copy of them from when nothing was unsent.
_SAVED, _SENT = "saved", "sent"
_NEW_MEMORY = "saved-in-turn"


def note_save(home: Home, *, is_memory: bool) -> None:
    with suppress(OSError):
        _write(home, _SAVED, os.urandom(8))
        if is_memory:
            _write(home, _NEW_MEMORY, b"")


def latest(home: Home) -> bytes:
    """Read it before looking at the store, so that a save made meanwhile stays unsent."""
    return _read(home, _SAVED) or bytes(8)


def note_sent(home: Home, mark: bytes) -> None:
    with suppress(OSError):
        _write(home, _SENT, mark)


def is_all_sent(home: Home) -> bool:
    return _read(home, _SENT) == latest(home)


def take_new_memory(home: Home) -> bool:
    """Whether a memory was saved since this was last asked."""
    is_new = (home.run / _NEW_MEMORY).exists()
    with suppress(OSError):
        atomic.remove(home.run / _NEW_MEMORY)
    return is_new


def _read(home: Home, name: str) -> bytes:
    with suppress(OSError):
        return (home.run / name).read_bytes()
    return b""


def _write(home: Home, name: str, mark: bytes) -> None:
    """In place, since replacing or truncating a file would flush the disk at every save."""
    descriptor = os.open(home.run / name, os.O_WRONLY | os.O_CREAT, atomic.PRIVATE_FILE)
    with open(descriptor, "wb") as file:
        file.write(mark)
