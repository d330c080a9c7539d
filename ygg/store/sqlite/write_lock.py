"""Writers take turns. One that is kept waiting gives up in time, and learns who holds the store."""

import os
import sqlite3
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from ygg.store.sqlite.database import StoreError
from ygg_sync import atomic

# With a command's start, an agent has its answer within ten seconds.
PATIENCE_S = 7.0
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.001, 0.02
_NOTE_BYTES = 64
_patience_s: ContextVar[float | None] = ContextVar("patience_s", default=None)


class StoreBusy(StoreError):
    """Another process is in the middle of a write."""


@contextmanager
def patience(seconds: float) -> Iterator[None]:
    """How long each write in this block waits for another process."""
    token = _patience_s.set(seconds)
    try:
        yield
    finally:
        _patience_s.reset(token)


def _own_name() -> str:
    """The verb alone, since the other arguments can hold a memory's text."""
    program = Path(sys.argv[0] if sys.argv else "")
    if (program.parent.name, program.stem) == ("daemon", "__main__"):
        return "the daemon"
    if "ygg" not in (program.stem, program.parent.name):
        return "a program that uses ygg"
    verb = "".join(sys.argv[1:2])
    return f"`ygg {verb}`" if verb.replace("-", "").isalpha() else "ygg"


class WriteLock:
    def __init__(self, database: Path) -> None:
        self.in_process = threading.Lock()
        self._database = database
        self._note = Path(f"{database}-writer")
        self._name = _own_name()

    def attempts(self) -> Iterator[None]:
        """Yields until patience ends. Waiting happens between attempts, with no lock held."""
        wait_s = _patience_s.get()
        deadline = time.monotonic() + (PATIENCE_S if wait_s is None else wait_s)
        pause_s = _FIRST_PAUSE_S
        yield
        while time.monotonic() < deadline:
            time.sleep(pause_s)
            pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)
            yield

    def begin(self, writer: sqlite3.Connection) -> bool:
        try:
            writer.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                raise
            return False
        return True

    @contextmanager
    def signed(self) -> Iterator[None]:
        """Leave this process's name for as long as it holds the store."""
        own = f"{os.getpid()} {self._name}".encode()[:_NOTE_BYTES].ljust(_NOTE_BYTES)
        descriptor = None
        with suppress(OSError):  # The note is only a courtesy.
            descriptor = os.open(self._note, os.O_RDWR | os.O_CREAT, atomic.PRIVATE_FILE)
            os.write(descriptor, own)
        try:
            yield
        finally:
            if descriptor is not None:
                with suppress(OSError):
                    os.lseek(descriptor, 0, os.SEEK_SET)
                    if os.read(descriptor, _NOTE_BYTES) == own:  # The next writer may have begun.
                        os.lseek(descriptor, 0, os.SEEK_SET)
                        os.write(descriptor, b" " * _NOTE_BYTES)
                os.close(descriptor)

    def refusal(self) -> StoreBusy:
        holder = "another program"
        with suppress(OSError, ValueError):
            process, name = self._note.read_text("utf-8").strip().split(" ", 1)
            holder = f"{name} (process {int(process)})"
        return StoreBusy(
            f"nothing was saved: {holder} holds {self._database} for writing. "
            "If it is suspended, resume or end it; then try again"
        )
