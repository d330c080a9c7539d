"""A store's connections. They open, and SQLAlchemy loads, when they are first needed."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

from ygg.store import database
from ygg.store.sql import Db

if TYPE_CHECKING:
    from sqlalchemy import Engine, QueuePool

_KEPT_READERS = 3


class Connections:
    def __init__(self, path: Path, verify: Callable[[], None], *, read_only_folder: bool) -> None:
        connect = partial(database.connect, path, verify)
        self._connect_reader = partial(connect, writes=False, read_only_folder=read_only_folder)
        self._connect_writer = partial(connect, writes=True)
        self._engines: dict[object, Engine] = {}
        self._light: list[sqlite3.Connection] = []
        self._lock = threading.Lock()

    @property
    def readers(self) -> "Engine":
        return self._engine(self._connect_reader, _KEPT_READERS)

    @property
    def writer(self) -> "Engine":
        return self._engine(self._connect_writer, 1)

    @contextmanager
    def light_reader(self) -> Iterator[Db]:
        """The driver's own connection, for one thread."""
        connection = self._light.pop() if self._light else self._connect_reader()
        try:
            yield cast(Db, connection)
        finally:
            self._light.append(connection)
            connection.rollback()

    def shrink(self) -> None:
        """Free the pages that idle connections hold."""
        for connection in self._light:
            connection.execute("PRAGMA shrink_memory")
        for engine in list(self._engines.values()):
            with ExitStack() as stack:
                for _ in range(cast("QueuePool", engine.pool).checkedin()):
                    stack.enter_context(engine.connect()).exec_driver_sql("PRAGMA shrink_memory")

    def close(self) -> None:
        while self._light:
            self._light.pop().close()
        for connect in (self._connect_reader, self._connect_writer):
            if engine := self._engines.get(connect):
                engine.dispose()

    def _engine(self, connect: Callable[[], sqlite3.Connection], kept: int) -> "Engine":
        with self._lock:
            if connect not in self._engines:
                from sqlalchemy import QueuePool, create_engine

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
