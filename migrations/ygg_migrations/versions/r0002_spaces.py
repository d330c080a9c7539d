"""Spaces. It rewrites no memory, so it takes a moment whatever the store's size."""

import json
from contextlib import suppress
from hashlib import sha256

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("memories", sa.Column("author", sa.Text, nullable=False, server_default=""))
    op.add_column(
        "projects", sa.Column("claimed", sa.Boolean, nullable=False, server_default=sa.text("0"))
    )
    op.add_column("projects", sa.Column("traces", sa.Text, nullable=False, server_default=""))
    op.create_table(
        "spaces",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("record", sa.Text, nullable=False),
    )
    _add_handovers()
    op.create_table(
        "departures",
        sa.Column("stem", sa.Text, primary_key=True),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("at", sa.Float, nullable=False),
        sa.Column("sealed", sa.LargeBinary),
    )
    sealed = sa.text("sealed IS NOT NULL")
    op.create_index("departures_sealed", "departures", ["at"], sqlite_where=sealed)
    _fold_forwarded_traces()
    _local_flags_become_changes()


def _add_handovers() -> None:
    """With those that a newer machine sent before this upgrade, which must expire here too."""
    op.create_table(
        "handovers",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("project", sa.Text, nullable=False),
        sa.Column("at", sa.Float, nullable=False),
        sqlite_with_rowid=False,
    )
    op.get_bind().exec_driver_sql(
        """INSERT INTO handovers
        SELECT key, coalesce(max(json_extract(line, '$.set.project')), ''),
            max(json_extract(line, '$.stamp')) / 1000.0 AS at
        FROM (SELECT key, CAST(line AS TEXT) AS line FROM changes WHERE key GLOB 'hnd_*')
        WHERE json_valid(line) GROUP BY key HAVING at IS NOT NULL"""
    )


def _local_flags_become_changes() -> None:
    """As changes they are in every backup. This spells out the formats, which may move on.

    The old rows stay, since a daemon of the older release may still be running and obeying them.
    """
    run = op.get_bind().exec_driver_sql
    for folded, value in run("SELECT name, value FROM state WHERE topic = 'local_project'").all():
        name = json.loads(value)
        key = "loc_" + sha256(f"project {folded}".encode()).hexdigest()[:32]
        change = {"key": key, "stamp": 0, "node": "", "set": {"claimed": True, "name": name}}
        line = json.dumps(change, separators=(",", ":"), ensure_ascii=False).encode()
        slot = -1 - (int.from_bytes(sha256(key.encode()).digest()[:8]) >> 4)
        run(
            "INSERT INTO changes (slot, id, key, line) VALUES (?, ?, ?, ?)",
            (slot, sha256(line).digest()[:16], key, line),
        )
        run("INSERT INTO projects VALUES (?, ?, 0, NULL, 1, '')", (key, name))


def _fold_forwarded_traces() -> None:
    """A newer machine may have sent a project's remotes and root commits before this upgrade."""
    run = op.get_bind().exec_driver_sql
    for (key,) in run("SELECT key FROM projects").all():
        slot = int.from_bytes(sha256(key.encode()).digest()[:8]) >> 4
        lines = run("SELECT line FROM changes WHERE slot = ? AND key = ? ORDER BY id", (slot, key))
        fields = {}
        # A damaged change must not stop the upgrade.
        with suppress(ValueError, KeyError, TypeError):
            changes = [json.loads(line) for (line,) in lines]
            for change in sorted(changes, key=lambda change: change["stamp"]):
                fields.update(change["set"])
        traces = sorted(
            name
            for name, is_set in fields.items()
            if is_set is True and name.startswith(("remote:", "root:")) and "\n" not in name
        )
        run("UPDATE projects SET traces = ? WHERE key = ?", ("\n".join(traces), key))
