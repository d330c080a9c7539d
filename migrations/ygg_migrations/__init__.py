"""The database schema's revisions. Importing this package loads no library."""

import sqlite3
from pathlib import Path
from typing import Any

REVISIONS = ("0001", "0002", "0003", "0004", "0005")
HEAD = REVISIONS[-1]


class _Lent:
    """SQLAlchemy rolls back a connection when it first meets it, and closes it at the end."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def __getattr__(self, name: str) -> Any:
        is_the_owners = name in ("commit", "rollback", "close")
        return (lambda: None) if is_the_owners else getattr(self._connection, name)


def upgrade(connection: sqlite3.Connection, revision: str = HEAD) -> None:
    """Runs inside the caller's transaction, so an interrupted upgrade changes nothing."""
    from alembic import command
    from alembic.config import Config
    from sqlalchemy import create_engine

    with create_engine("sqlite://", creator=lambda: _Lent(connection)).begin() as lent:
        config = Config(attributes={"connection": lent})
        config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
        command.upgrade(config, revision)
