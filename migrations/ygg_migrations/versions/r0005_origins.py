"""A memory's subject, and when and by whom its text was written."""

import json
from contextlib import suppress
from unicodedata import normalize

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    for name, kind in (("restated_at", sa.Float), ("origin", sa.Text), ("subject", sa.Text)):
        default = sa.text("0") if kind is sa.Float else ""
        op.add_column("memories", sa.Column(name, kind, nullable=False, server_default=default))
    has_one = sa.text("subject != ''")
    op.create_index("memories_by_subject", "memories", ["subject"], sqlite_where=has_one)
    _fill_from_texts()
    _fill_subjects()


def _fill_from_texts() -> None:
    """Only the rows that differ from the defaults are rewritten."""
    run = op.get_bind().exec_driver_sql
    texts = """SELECT row, iif(json_valid(CAST(line AS TEXT)), CAST(line AS TEXT), '{}') AS line
        FROM changes JOIN memories ON memories.key = changes.key AND text_change = changes.id"""
    run(
        f"""UPDATE memories SET restated_at = at, origin = who FROM (
            SELECT row AS found, iif(
                json_array_length(line, '$.replaces'),
                coalesce(json_extract(line, '$.set.stated_at'),
                    json_extract(line, '$.stamp') / 1e3),
                0
            ) AS at, CASE
                WHEN json_extract(line, '$.node') = 'import' THEN 'import'
                WHEN json_extract(line, '$.set.origin') GLOB 'agent*'
                    THEN json_extract(line, '$.set.origin')
                WHEN json_extract(line, '$.set.source') = 'ygg-mcp' THEN 'agent' ELSE ''
            END AS who FROM ({texts})
        ) WHERE row = found AND (at OR who != '')"""
    )


def _fill_subjects() -> None:
    """A newer machine may have sent some through git before this upgrade."""
    run = op.get_bind().exec_driver_sql
    for row, extra in run(
        "SELECT row, extra FROM memories WHERE instr(extra, 'ygg.subject')"
    ).all():
        with suppress(ValueError, KeyError, TypeError):
            noted = json.loads(extra)
            words = normalize("NFC", normalize("NFKC", noted["ygg.subject"]).casefold()).split()
            subject = words and f"{''.join(words)} {noted.get('ygg.package', '')}"
            run("UPDATE memories SET subject = ? WHERE row = ?", (subject or "", row))
