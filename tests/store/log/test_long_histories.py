"""An edit that reads only a few changes must end like one that reads them all."""

import random

import pytest

from tests.support.stores import spoil
from ygg.domain.memory import edges_of, fold, memory_of
from ygg.store.log import changes, long_histories
from ygg.store.projections import memories
from ygg.store.sqlite import state
from ygg_sync import change

OTHER = f"ygg_{0:032x}"
VALUES = {
    "content": ["kiln", "glaze", "clay", "slip", 7],
    "pinned": [True, False, "yes"],
    "tag:a": [True, False],
    "meta:title": [None, "t"],
    f"rel:SOLVES:{OTHER}": [True, False],
}


@pytest.fixture(autouse=True)
def _three_changes_are_many(monkeypatch):
    monkeypatch.setattr(long_histories, "LONG_CHANGES", 3)


def next_change(chance, key, made):
    """Mostly one that follows the rest. Sometimes a late one, a fork, or a twin."""
    names = [name for name in VALUES if chance.random() < (0.7 if name == "content" else 0.3)]
    folded = fold(made)
    heads = [each for each in (folded.heads if folded else []) if chance.random() < 0.8]
    if made and chance.random() < 0.1:
        heads.append(chance.choice(made))
    stamp = len(made) if chance.random() < 0.9 else chance.randint(0, len(made))
    fields = {name: chance.choice(VALUES[name]) for name in names}
    return change.write(key, stamp, "n", fields, [each.id for each in heads])


def test_the_projection_is_the_fold_of_the_whole_history(local):
    in_brief = 0
    for seed in range(1, 31):
        chance, key, made = random.Random(seed), f"ygg_{seed:032x}", []
        for _ in range(20):
            made.append(next_change(chance, key, made))
        made.insert(chance.randrange(20), made.pop(chance.randrange(20)))
        with local.store.write() as transaction:
            db = transaction.db
            for count, new in enumerate(made, 1):
                in_brief += bool(long_histories.before(db, new))
                transaction.add([new])
                folded, shown = fold(made[:count]), memories.get(db, key)
                assert shown == memory_of(shown and shown.row, key, folded), seed
                query = "SELECT to_key, created_at FROM relations WHERE owner = ?"
                edges = [(each.to_key, each.created_at) for each in edges_of(key, folded)]
                assert db.execute(query, (key,)).fetchall() == (edges if shown else [])
    assert in_brief > 150


@pytest.fixture
def key(local):
    made = local.save("version 0")
    for number in range(1, 9):
        local.edit(id=made, content=f"version {number}")
    return made


def test_an_edit_reads_no_old_version(local, key, monkeypatch):
    base = local.history(id=key)[-1]["change"]
    read = []
    monkeypatch.setattr(changes, "parse", lambda line: read.append(line) or change.parse(line))
    local.edit(id=key, content="from the editor", base=base)
    assert not local.edit(id=key, content="the last")["conflict"]
    assert (bool(read), b"version 4" in b"".join(read)) == (True, False)


def test_an_edit_from_an_old_version_is_a_conflict(local, key):
    assert local.edit(id=key, content="late", base=local.history(id=key)[4]["change"])["conflict"]


def test_a_writer_that_keeps_no_note_is_not_overlooked(local, key):
    with local.store.write() as transaction:
        unseen = change.write(key, 1, "n", {"tag:old": True})
        changes.insert(transaction.db, [unseen], {key: changes.slot_of(key)})
    local.edit(id=key, content="the last")
    assert [each["id"] for each in local.list(tag="old")] == [key]


def test_a_damaged_head_is_mended(local, key):
    spoil(local, "version 8", "version 9")
    assert local.edit(id=key, pinned=True)["content"] == "version 8"


def test_a_delete_takes_the_note_along(local, key):
    assert list(local.context.facts(long_histories.TOPIC)) == [key]
    local.delete(id=key)
    with local.store.read() as db:
        assert state.all_of(db, long_histories.TOPIC) == {}
