"""Reading every page of the database, to find damage that no query has met yet."""

from contextlib import suppress
from sqlite3 import DatabaseError

from sqlalchemy import LargeBinary, cast, func, select

from ygg.domain.memory import text_hash
from ygg.store.log import changes, digests
from ygg.store.recovery.damage import key_of, named
from ygg.store.sqlite.sql import Db, Prepared
from ygg.store.sqlite.tables import chat_sources, memories, state
from ygg_sync import digest
from ygg_sync.space_keys import SHARED

_MAX_FINDINGS = 5


def damaged_pages(db: Db) -> list[str]:
    """SQLite's findings, which name pages and rows but no text. Empty for a sound file."""
    # Recent SQLite checks the search index against the layout that this connection last saw, and
    # takes another connection's write for damage. A search makes it look again.
    with suppress(DatabaseError):  # The check names real damage.
        db.execute("SELECT 1 FROM search_index WHERE search_index MATCH 'a' LIMIT 1").fetchall()
    findings = [line for (line,) in db.execute(f"PRAGMA integrity_check({_MAX_FINDINGS})")]
    if findings != ["ok"]:
        return findings
    # SQLite does not look inside values.
    unreadable = sum(
        Prepared(select(func.count()).where(func.json_valid(column) == 0)).value(db)
        for column in (state.c.value, chat_sources.c.record)
    )
    return [f"{unreadable} of this machine's own records cannot be read"] if unreadable else []


def false_rows(db: Db) -> list[str]:
    """Changes, texts and digests that do not match their hashes, in a file with sound pages."""
    findings = [
        f"{named(row.id, key_of(row)).reason} ({row.id.hex()})" for row in changes.find_damaged(db)
    ]
    shown = select(memories.c.key, memories.c.text_hash, cast(memories.c.content, LargeBinary))
    findings += [
        f"the text shown for {key} is not the one that was saved"
        for key, hashed, content in Prepared(shown).run(db)
        if text_hash((content or b"").decode(errors="replace")) != hashed
    ]
    for space in (SHARED, *changes.named_spaces(db)):
        held = (change_id for change_id, _ in changes.ids_in(db, [changes.ALL_BUCKETS], space))
        if digests.root(db, space) != digest.fingerprint_of(held):
            findings.append(f"the digest of the space {space} does not match its changes")
    return findings
