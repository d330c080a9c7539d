import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.support.samples import copied, snapshot
from tests.support.stores import exchange
from ygg.importers import formats

MONEY = "ygg_5a7f146d272446339ded8243fd84002c"
KEPT = "id user_id namespace scope project type content source confidence importance created_at"


@pytest.fixture
def old(tmp_path):
    return copied("yggdrasil-0.16", tmp_path)


def bring(local, path, **options):
    return formats.load(local.context, formats.detect(path), path, "x", lambda _: None, **options)


def run_sql(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


@pytest.mark.parametrize("name", ["memory.sqlite", "sync-repo"])
def test_everything_is_kept(name, old, local):
    expected, before = json.loads((old / "expected.json").read_bytes()), snapshot(old)
    report = bring(local, old / name)
    assert (report.added, report.unreadable) == (25, 0)
    # The old tool's git sync keeps the relations of what it deleted.
    named = [each["reason"] for each in report.skipped]
    assert named == ["it is a relation with an end that was deleted in the source"] * (
        name == "sync-repo"
    )
    edges = []
    for wanted in expected["memories"]:
        found = local.show(id=wanted["id"])
        for field in [*KEPT.split(), "pinned", "archived"]:
            assert found[field] == wanted[field], field
        assert found["tags"] == sorted(wanted["tags"])
        assert found["updated_at"] == pytest.approx(wanted["updated_at"], abs=0.001)
        edges += [
            {"from_id": wanted["id"], "rel_type": edge["rel_type"], "to_id": edge["other_id"]}
            for edge in found["relations"]["outgoing"]
        ]
    assert edges == expected["relations"]
    (deleted,) = expected["tombstones"]
    assert b'{"key":"%s","deleted":true}' % deleted.encode() in local.shared_lines()
    root = local.root()
    assert bring(local, old / name).duplicates == 25
    assert (local.root(), snapshot(old)) == (root, before)


def test_two_machines_write_the_same_bytes_from_either_layout(old, new_local):
    laptop, desktop = new_local("laptop"), new_local("desktop")
    bring(laptop, old / "memory.sqlite")
    bring(desktop, old / "sync-repo")
    assert laptop.root() == desktop.root()


def test_rows_that_are_only_in_the_log_are_read(old, local, tmp_path):
    left = tmp_path / "home" / "data"
    left.mkdir(parents=True)
    with closing(sqlite3.connect(old / "memory.sqlite")) as writer:
        writer.executescript(f"UPDATE memories SET content = 'in the log' WHERE id = '{MONEY}'")
        for name in ("memory.sqlite", "memory.sqlite-wal"):
            shutil.copy(old / name, left)
    before = snapshot(left)
    bring(local, left.parent)
    assert local.get(id=MONEY)["content"] == "in the log"
    assert snapshot(left) == before


def test_a_later_import_follows_the_old_store_and_keeps_what_was_done_here(old, new_local):
    laptop, desktop = new_local("laptop"), new_local("desktop")
    bring(laptop, old / "sync-repo")
    laptop.edit(id=MONEY, pinned=False, tag=["mine"])
    laptop.delete(id="ygg_f8860ad5")
    laptop.unrelate(from_id="ygg_a7c3d9a2", to_id="ygg_913715f7", rel_type="solves")
    exchange(laptop, desktop)
    run_sql(
        old / "memory.sqlite",
        f"""UPDATE memories SET content = 'Cents.', updated_at = updated_at + 9
            WHERE id = '{MONEY}';
        UPDATE memories SET archived = 1 WHERE id LIKE 'ygg_c1b0cbf9%';
        INSERT INTO tombstones VALUES ('ygg_1618dda8e8bd4289bc052be41ab2396a', 1, 'local')""",
    )
    report = bring(desktop, old / "memory.sqlite")
    assert (report.added, report.updated, report.deleted, len(report.skipped)) == (0, 2, 1, 2)
    assert bring(desktop, old / "sync-repo").updated == 0, "the older copy undoes nothing"
    money = desktop.get(id=MONEY)
    assert (money["content"], money["pinned"], money["conflict"]) == ("Cents.", False, False)
    assert money["tags"] == ["mine", "payments"]
    assert desktop.get(id="ygg_c1b0cbf9")["archived"]
    assert desktop.relations(id="ygg_a7c3d9a2")["outgoing"] == []


def test_an_emptied_list_of_deletes_makes_the_import_incomplete(old, local):
    (old / "sync-repo" / "tombstones.json").write_bytes(b"")
    report = bring(local, old / "sync-repo")
    assert (report.added, report.unreadable) == (25, 1)
    assert report.skipped[0]["reason"] == "the file is empty"


def test_a_local_project_stays_local(old, local):
    local.set_project(project="checkout-api", local=True)
    bring(local, old / "memory.sqlite")
    assert local.relations(id="loc_a7c3d9a2")["outgoing"][0]["other_id"].startswith("loc_913715f7")
    local.set_project(project="checkout-api", local=False)
    assert bring(local, old / "memory.sqlite").added == 0
    assert not any(b"checkout-api" in line or b"loc_" in line for line in local.shared_lines())


def test_an_early_store_with_bad_rows(tmp_path, local):
    run_sql(
        path := tmp_path / "old.db",
        """CREATE TABLE memories
            (id, user_id, namespace, project, content, created_at, metadata_json);
        INSERT INTO memories VALUES
            ('m-1', 'demo-user', 'yggdrasil-demo', NULL, 'odd id', 1700000000, '{"tags": '),
            ('prj_00000000000000000000000000000000', NULL, NULL, 'a', 'odd kind', NULL, NULL),
            ('m-2', 'local', NULL, 'a', 'password: Tr0ub4dor&3', 1700000000, NULL)""",
    )
    report = bring(local, path)
    assert [each["id"] for each in report.skipped] == ["m-2"]
    assert local.texts() == ["odd id", "odd kind"]
    assert bring(local, path, allow_secret=True).added == 1
