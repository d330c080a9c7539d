import shutil
import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import NullPool, create_engine

import ygg_migrations
from ygg.search.analysis import analyse
from ygg.store.sqlite import tables
from ygg.store.sqlite.database import StoreError
from ygg.store.store import Store


def execute(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


def test_migrations_and_tables_agree(local):
    def not_virtual(name, kind, _):
        return kind != "table" or not name.startswith("search_")

    with create_engine(f"sqlite:///{local.store.path}", poolclass=NullPool).connect() as db:
        context = MigrationContext.configure(db, opts={"include_name": not_virtual})
        assert compare_metadata(context, tables.metadata) == []


def test_the_list_of_revisions_is_complete():
    scripts = ScriptDirectory(ygg_migrations.__path__[0]).walk_revisions()
    assert tuple(script.revision for script in scripts)[::-1] == ygg_migrations.REVISIONS


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("UPDATE alembic_version SET version_num = '9999'", "newer ygg"),
        ("DROP TABLE alembic_version", "another program's"),
    ],
)
def test_a_database_that_is_not_ours_to_open_is_left_alone(
    empty_database, tmp_path, statement, message
):
    path = tmp_path / "other.sqlite"
    shutil.copy(empty_database, path)
    execute(path, statement)
    before = path.read_bytes()
    with pytest.raises(StoreError, match=message):
        Store(path, analyse)
    assert path.read_bytes() == before


def test_an_interrupted_migration_changes_nothing(tmp_path, monkeypatch):
    path, upgrade = tmp_path / "new.sqlite", ygg_migrations.upgrade

    def interrupted(connection):
        upgrade(connection)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(ygg_migrations, "upgrade", interrupted)
        with pytest.raises(KeyboardInterrupt):
            Store(path, analyse)
    assert execute(path, "SELECT name FROM sqlite_master") == []
    Store(path, analyse).close()
    assert execute(path, "SELECT * FROM alembic_version") == [(ygg_migrations.HEAD,)]


def test_an_upgrade_gives_each_memory_its_date_origin_and_subject(local):
    local.edit(id=local.save("Fire fast", subject="Firing  Speed"), content="Fire slowly")
    local.write_tool(tool="ygg_remember", given={"content": "Vent it"}, project="shop")
    local.save("Glaze twice", source="ygg-mcp")
    local.engine.close()
    path, asked = local.store.path, "SELECT restated_at, origin, subject FROM memories ORDER BY row"
    before = execute(path, asked)
    execute(path, "DROP INDEX memories_by_subject")
    for column in ("restated_at", "origin", "subject"):
        execute(path, f"ALTER TABLE memories DROP COLUMN {column}")
    execute(path, "UPDATE alembic_version SET version_num = '0004'")
    Store(path, analyse).close()
    assert execute(path, asked) == before
    assert [tuple(map(bool, row)) for row in before] == [(1, 0, 1), (0, 1, 0), (0, 1, 0)]


def test_commits_are_durable(local):
    with local.store.write() as transaction:
        pragmas = ("journal_mode", "synchronous", "secure_delete")
        found = [transaction.db.execute(f"PRAGMA {name}").fetchone()[0] for name in pragmas]
    assert found == ["wal", 2, 1]
