import itertools

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.histories import histories
from ygg_sync import change, digest

_names = itertools.count()


def snapshot(local):
    with local.store.read() as db:
        rows = {
            name: sorted(db.execute(query).fetchall())
            for name, query in {
                "tags": "SELECT key, tag FROM tags LEFT JOIN memories USING (row)",
                "relations": "SELECT * FROM relations",
                "digest": "SELECT * FROM digest WHERE size",
                "indexed": "SELECT key FROM search_index i LEFT JOIN memories ON row = i.rowid",
            }.items()
        }
    found = sorted(hit["id"] for hit in local.search(query="kiln glaze", limit=50))
    shown = local.list(limit=0, archived=True)
    uses = {"access_count": 0, "last_accessed_at": None}
    return rows, len(found), {record["id"]: record | uses for record in shown}


@settings(max_examples=25)
@given(histories(), st.randoms())
def test_any_order_of_arrival_and_a_rebuild_give_the_same_store(new_local, changes, random):
    at_once, one_by_one = (new_local(f"home{next(_names)}") for _ in range(2))
    lines = [each.line for each in changes]
    at_once.take(lines)
    random.shuffle(lines)
    for line in lines + lines[:3]:
        one_by_one.take([line])
    expected = snapshot(at_once)
    assert snapshot(one_by_one) == expected
    assert at_once.root() == digest.fingerprint_of(map(change.id_of, at_once.shared_lines()))

    with one_by_one.store.write() as transaction:
        for table in ("memories", "tags", "relations", "digest"):
            transaction.db.execute(f"DELETE FROM {table}")
    one_by_one.reindex()
    assert snapshot(one_by_one) == expected
    for each in (at_once, one_by_one):
        each.engine.close()


def test_reindex_drops_a_damaged_change_so_that_it_can_come_back(local):
    local.save("fire at cone six")
    lines, root = local.shared_lines(), local.root()
    with local.store.write() as transaction:
        transaction.db.execute(
            "UPDATE changes SET line = CAST(replace(line, 'six', 'ten') AS BLOB)"
        )
        transaction.db.execute("UPDATE memories SET content = 'fire at cone two'")
    assert len(local.reindex()["damaged"]) == 1
    assert (local.texts(), local.search(query="cone")) == ([], [])
    local.take(lines)
    assert (local.texts(), local.root()) == (["fire at cone six"], root)
