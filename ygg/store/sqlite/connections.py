"""A store's connections: one that writes, and some that read. Each opens when first needed."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from ygg.store.sqlite import database
from ygg.store.sqlite.sql import Db

_KEPT_READERS = 3


class Pool:
    def __init__(self, connect: Callable[[], Db], kept: int) -> None:
        self.connect = connect
        self._kept = kept
        self._idle: list[Db] = []

    @contextmanager
    def borrow(self) -> Iterator[Db]:
        """What is not committed by the end is rolled back."""
        db = self._take() or self.connect()
        try:
            yield db
        finally:
            db.rollback()
            if len(self._idle) < self._kept:
                self._idle.append(db)
            else:
                db.close()

    def shrink(self) -> None:
        """Free the pages that idle connections hold."""
        for db in list(iter(self._take, None)):
            db.execute("PRAGMA shrink_memory")
            self._idle.append(db)

    def close(self) -> None:
        for db in iter(self._take, None):
            db.close()

    def _take(self) -> Db | None:
        try:
            return self._idle.pop()  # One step, so two threads never get the same.
        except IndexError:
            return None


class Connections:
    def __init__(self, path: Path, verify: Callable[[], None], *, read_only_folder: bool) -> None:
        connect = partial(database.connect, path, verify)
        reader = partial(connect, writes=False, read_only_folder=read_only_folder)
        self.readers = Pool(reader, _KEPT_READERS)
        self.writer = Pool(partial(connect, writes=True), 1)

    def move_into_memory(self) -> None:
        """From now on, every connection opens a copy of the database that is on no disk."""
        uri = f"file:{os.urandom(8).hex()}?mode=memory&cache=shared"

        def connect() -> Db:
            db = sqlite3.connect(
                uri, uri=True, isolation_level=None, check_same_thread=False, factory=Db
            )
            db.execute("PRAGMA temp_store = MEMORY")
            return db

        self.close()
        # The copy lasts as long as one connection does, and the pool keeps the writer open.
        self.writer.connect = connect
        with self.writer.borrow() as copy, closing(self.readers.connect()) as file:
            file.backup(copy)
        self.readers.connect = connect

    def shrink(self) -> None:
        self.readers.shrink()
        self.writer.shrink()

    def close(self) -> None:
        self.readers.close()
        self.writer.close()
