"""The tables of chats. They stay empty in the file of memories, which has the same schema."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def upgrade() -> None:
    op.create_table(
        "chats",
        sa.Column("row", sa.Integer, primary_key=True),
        *_required(
            sa.Text, "key", "project_key", "home", "user_id", "namespace", "host", "machine"
        ),
        *_required(sa.Boolean, "is_apart"),
        *_required(sa.Integer, "started_at", "ended_at", "length"),
    )
    op.create_index("chats_by_key", "chats", ["key"], unique=True)
    op.create_index("chats_by_age", "chats", ["ended_at"])
    op.create_table(
        "chat_counts",
        sa.Column("row", sa.Integer, primary_key=True),
        *_required(sa.LargeBinary, "counts"),
    )
    op.create_table(
        "cures", *_required(sa.Integer, "row"), *_required(sa.Text, "signature", "cure")
    )
    op.create_index("cures_by_row", "cures", ["row"])
    op.create_index("cures_by_signature", "cures", ["signature"])
    op.create_table(
        "chat_sources",
        sa.Column("name", sa.Text, primary_key=True),
        *_required(sa.Text, "stem", "record"),
    )
    op.create_index("chat_sources_by_stem", "chat_sources", ["stem"])
