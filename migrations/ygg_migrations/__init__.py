"""The database schema's revisions. Importing this package loads no library."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlalchemy import Connection

REVISIONS = ("0001", "0002", "0003")
HEAD = REVISIONS[-1]


def upgrade(connection: "Connection", revision: str = HEAD) -> None:
    """Runs inside the caller's transaction, so an interrupted upgrade changes nothing."""
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(config, revision)
