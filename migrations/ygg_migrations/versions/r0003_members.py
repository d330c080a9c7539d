"""Marked moves and members. It rewrites no memory."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    run = op.get_bind().exec_driver_sql
    op.create_table(
        "ended_keys", sa.Column("key", sa.Text, primary_key=True), sqlite_with_rowid=False
    )
    run(
        """INSERT OR IGNORE INTO ended_keys SELECT key FROM changes
        WHERE substr(key, 1, 4) IN ('ygg_', 'loc_', 'spm_')
        AND CAST(line AS TEXT) = '{"key":"' || key || '","deleted":true}'"""
    )
    op.create_table(
        "placements",
        sa.Column("project_key", sa.Text, primary_key=True),
        sa.Column("space", sa.Text, primary_key=True),
        sqlite_with_rowid=False,
    )
    run(
        """INSERT INTO placements SELECT DISTINCT project_key, CASE substr(key, 1, 4)
        WHEN 'ygg_' THEN 'shared' WHEN 'loc_' THEN 'local' ELSE substr(key, -10) END
        FROM memories"""
    )
    # Their rules and claims stay in force. Upkeep records that, and puts up their fences.
    run("INSERT OR REPLACE INTO state SELECT 'trusted_space', id, 'true' FROM spaces")
    version = "json_quote(hex(randomblob(12)))"
    run(f"INSERT OR REPLACE INTO state VALUES ('directory', 'version', {version})")
    # The sealed copies of deleted memories go, and their pages are wiped like any deleted text.
    run("INSERT INTO erasures (key) SELECT '' FROM departures WHERE sealed IS NOT NULL LIMIT 1")
    op.drop_table("departures")
