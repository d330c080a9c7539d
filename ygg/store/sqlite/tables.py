"""The schema as queries see it. Migrations create it; a test keeps the two alike."""

from sqlalchemy import (
    Boolean,
    Column,
    Float,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    column,
    table,
    text,
)

metadata = MetaData()

changes = Table(
    "changes",
    metadata,
    Column("position", Integer, primary_key=True),
    # The key's space and hash, so that a bucket of a space is a range. See `changes.slot_of`.
    Column("slot", Integer, nullable=False),
    Column("id", LargeBinary, nullable=False),
    Column("key", Text, nullable=False),
    Column("line", LargeBinary, nullable=False),
    Index("changes_by_slot", "slot", "id", unique=True),
    sqlite_autoincrement=True,
)

# Projections

digest = Table(
    "digest",
    metadata,
    Column("node", Integer, primary_key=True),
    Column("size", Integer, nullable=False),
    Column("total", LargeBinary, nullable=False),
)

memories = Table(
    "memories",
    metadata,
    Column("row", Integer, primary_key=True),
    Column("key", Text, nullable=False),
    Column("user_id", Text, nullable=False),
    Column("namespace", Text, nullable=False),
    Column("scope", Text, nullable=False),
    Column("project", Text, nullable=False),
    Column("project_key", Text, nullable=False),
    Column("type", Text, nullable=False),
    Column("source", Text, nullable=False),
    Column("confidence", Float),
    Column("importance", Float, nullable=False),
    Column("created_at", Float, nullable=False),
    Column("updated_at", Float, nullable=False),
    Column("pinned", Boolean, nullable=False),
    Column("archived", Boolean, nullable=False),
    Column("conflict", Boolean, nullable=False),
    Column("text_hash", Integer, nullable=False),
    Column("text_change", LargeBinary, nullable=False),
    Column("tags", Text, nullable=False),
    Column("extra", Text, nullable=False),
    # After those that filters read, so that they never walk a long text's pages.
    Column("content", Text, nullable=False),
    Column("author", Text, nullable=False, server_default=""),
    Column("restated_at", Float, nullable=False, server_default=text("0")),
    Column("origin", Text, nullable=False, server_default=""),
    Column("subject", Text, nullable=False, server_default=""),
    Index("memories_by_subject", "subject", sqlite_where=text("subject != ''")),
    Index("memories_by_key", "key", unique=True),
    Index("memories_by_text", "text_hash"),
    Index("memories_by_age", "created_at"),
    Index("memories_by_project", "project_key", "created_at"),
    Index("memories_by_type", "project_key", "type", "created_at"),
    Index("memories_pinned", "project_key", "created_at", sqlite_where=text("pinned = 1")),
    Index("memories_in_conflict", "created_at", sqlite_where=text("conflict = 1")),
)

tags = Table(
    "tags",
    metadata,
    Column("row", Integer, primary_key=True),
    Column("tag", Text, primary_key=True),
    Index("tags_by_tag", "tag"),
    sqlite_with_rowid=False,
)

relations = Table(
    "relations",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("from_key", Text, primary_key=True),
    Column("to_key", Text, primary_key=True),
    Column("type", Text, primary_key=True),
    Column("created_at", Float, nullable=False),
    Index("relations_by_from", "from_key"),
    Index("relations_by_to", "to_key"),
    sqlite_with_rowid=False,
)

projects = Table(
    "projects",
    metadata,
    Column("key", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("private", Boolean, nullable=False),
    Column("merged_into", Text),
    Column("claimed", Boolean, nullable=False, server_default=text("0")),
    Column("traces", Text, nullable=False, server_default=""),
)

# Which spaces have memories of each project.
placements = Table(
    "placements",
    metadata,
    Column("project_key", Text, primary_key=True),
    Column("space", Text, primary_key=True),
    sqlite_with_rowid=False,
)

# One row for each named space that this machine holds.
spaces = Table(
    "spaces",
    metadata,
    Column("id", Text, primary_key=True),
    Column("record", Text, nullable=False),
)

# The keys of memories that were deleted or moved, so that they can be found by their start.
ended_keys = Table(
    "ended_keys", metadata, Column("key", Text, primary_key=True), sqlite_with_rowid=False
)

handovers = Table(
    "handovers",
    metadata,
    Column("key", Text, primary_key=True),
    Column("project", Text, nullable=False),
    Column("at", Float, nullable=False),
    sqlite_with_rowid=False,
)

# In the file of chats: what filters and ranking read. The rest is folded from the changes.
chats = Table(
    "chats",
    metadata,
    Column("row", Integer, primary_key=True),
    Column("key", Text, nullable=False),
    Column("project_key", Text, nullable=False),
    Column("home", Text, nullable=False),
    Column("user_id", Text, nullable=False),
    Column("namespace", Text, nullable=False),
    Column("host", Text, nullable=False),
    Column("machine", Text, nullable=False),
    Column("is_apart", Boolean, nullable=False),
    Column("started_at", Integer, nullable=False),
    Column("ended_at", Integer, nullable=False),
    Column("length", Integer, nullable=False),
    Index("chats_by_key", "key", unique=True),
    Index("chats_by_age", "ended_at"),
)

# A byte for each term of a chat's entry in the search index: how often it occurs.
chat_counts = Table(
    "chat_counts",
    metadata,
    Column("row", Integer, primary_key=True),
    Column("counts", LargeBinary, nullable=False),
)

cures = Table(
    "cures",
    metadata,
    Column("row", Integer, nullable=False),
    Column("signature", Text, nullable=False),
    Column("cure", Text, nullable=False),
    Index("cures_by_row", "row"),
    Index("cures_by_signature", "signature"),
)

# FTS5. It keeps its own copy of the words, so a delete works whatever analysed them.
search_index_content = table("search_index_content", column("id"), column("c0"))

search_terms = table("search_terms", column("term"), column("memories"))
search_recent_terms = table("search_recent_terms", column("term"), column("memories"))

# All of one model, each for its memory's present text.
vectors = Table(
    "vectors",
    metadata,
    Column("position", Integer, primary_key=True),
    Column("row", Integer, nullable=False),
    Column("text_hash", Integer, nullable=False),
    Column("vector", LargeBinary, nullable=False),
    Index("vectors_by_row", "row", "text_hash", unique=True),
    sqlite_autoincrement=True,
)

# This machine's own state

usage = Table(
    "usage",
    metadata,
    Column("key", Text, primary_key=True),
    Column("uses", Integer, nullable=False),
    Column("last_used_at", Float, nullable=False),
    sqlite_with_rowid=False,
)

chat_sources = Table(
    "chat_sources",
    metadata,
    Column("name", Text, primary_key=True),
    Column("stem", Text, nullable=False),
    Column("record", Text, nullable=False),
    Index("chat_sources_by_stem", "stem"),
)

erasures = Table(
    "erasures",
    metadata,
    Column("position", Integer, primary_key=True),
    Column("key", Text, nullable=False),
    sqlite_autoincrement=True,
)

rejects = Table(
    "rejects",
    metadata,
    Column("id", LargeBinary, primary_key=True),
    Column("reason", Text, nullable=False),
    Column("source", Text, nullable=False),
    Column("at", Float, nullable=False),
)

state = Table(
    "state",
    metadata,
    Column("topic", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
    sqlite_with_rowid=False,
)
