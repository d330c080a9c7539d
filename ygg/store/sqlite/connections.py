"""A store's connections. They open when they are first needed."""

import os
import sqlite3
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import cast

from sqlalchemy import Engine, QueuePool, create_engine

from ygg.store.sqlite import database

_KEPT_READERS = 3
_Connect = Callable[[], sqlite3.Connection]


class Connections:
    def __init__(self, path: Path, verify: Callable[[], None], *, read_only_folder: bool) -> None:
        connect = partial(database.connect, path, verify)
        self._connect_reader: _Connect = partial(
            connect, writes=False, read_only_folder=read_only_folder
        )
        self._connect_writer: _Connect = partial(connect, writes=True)
        self._copy: sqlite3.Connection | None = None
        """Holds a database in memory, which lasts as long as one connection does."""
        self._engines: dict[object, Engine] = {}
        self._lock = threading.Lock()

    @property
    def readers(self) -> Engine:
        return self._engine(self._connect_reader, _KEPT_READERS)

    @property
    def writer(self) -> Engine:
        return self._engine(self._connect_writer, 1)

    def move_into_memory(self) -> None:
        """From now on, every connection opens a copy of the database that is on no disk."""
        uri = f"file:{os.urandom(8).hex()}?mode=memory&cache=shared"

        def connect() -> sqlite3.Connection:
            connection = sqlite3.connect(
                uri, uri=True, isolation_level=None, check_same_thread=False
            )
            connection.execute("PRAGMA temp_store = MEMORY")
            return connection

        self.close()
        self._copy = connect()
        with closing(self._connect_reader()) as file:
            file.backup(self._copy)
        self._connect_reader = self._connect_writer = connect

    def shrink(self) -> None:
        """Free the pages that idle connections hold."""
        for engine in list(self._engines.values()):
            with ExitStack() as stack:
                for _ in range(cast(QueuePool, engine.pool).checkedin()):
                    stack.enter_context(engine.connect()).exec_driver_sql("PRAGMA shrink_memory")

    def close(self) -> None:
        for connect in (self._connect_reader, self._connect_writer):
            if engine := self._engines.get(connect):
                engine.dispose()
        if self._copy:
            self._copy.close()

    def _engine(self, connect: _Connect, kept: int) -> Engine:
        with self._lock:
            if connect not in self._engines:
                self._engines[connect] = create_engine(
                    "sqlite://",
                    creator=connect,
                    poolclass=QueuePool,
                    pool_size=kept,
                    max_overflow=-1,
                    pool_use_lifo=True,
                    hide_parameters=True,
                )
            return self._engines[connect]
