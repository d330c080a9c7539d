"""A stored change whose bytes were altered on disk."""

import io

import pytest

from tests.support import spaces
from tests.support.stores import exchange, files_holding, spoil
from ygg.operations.maintenance import backup_format
from ygg.store.sqlite.database import Damaged
from ygg_sync import change, digest

TEXT = "the port is 5432"
FALSE_TEXT = ("is 5432", "is 5433")
FALSE_NODE = ('"laptop"', '"lapdog"')
BROKEN_JSON = ('"set":{', '"set":[')


@pytest.fixture(params=["shared", "named"])
def space(request, local):
    if request.param == "shared":
        return "shared"
    made = local.new_space(name="work")["id"]
    local.save("a first note")
    spaces.move(local, "shop", "work")
    return made


def test_a_false_text_never_reaches_a_peer_and_the_true_one_does(local, new_local, space):
    key, other = local.save(TEXT), new_local("desktop")
    spoil(local, *FALSE_TEXT)
    spaces.sync(local, other, space)
    assert spaces.lines_of(local, space) == spaces.lines_of(other, space)
    assert FALSE_TEXT[1].encode() not in b"".join(spaces.lines_of(other, space))
    assert local.get(id=key)["content"] == other.get(id=key)["content"] == TEXT


def test_a_dropped_change_is_named_until_a_peer_heals_it(local, new_local, space):
    key, other = local.save(TEXT), new_local("desktop")
    spaces.sync(local, other, *{space, "shared"})
    lines = spaces.lines_of(local, space)
    spoil(local, *FALSE_NODE)
    out = io.BytesIO()
    assert backup_format.export(local.store, out).damaged
    assert b"lapdog" not in out.getvalue()
    local.engine.upkeep()
    assert key in [each["key"] for each in local.summary()["lost"]]
    spaces.sync(local, other, *{space, "shared"})
    assert set(lines) <= set(spaces.lines_of(local, space))
    assert (local.summary()["lost"], local.get(id=key)["conflict"]) == ([], False)


@pytest.mark.parametrize("damage", [FALSE_TEXT, FALSE_NODE, BROKEN_JSON])
@pytest.mark.parametrize("then", ["reindex", "pin"])
def test_the_only_good_copy_is_kept(local, damage, then):
    key = local.save("the port is 80", tags=["db"], type="decision")
    local.edit(id=key, content=TEXT)
    before = local.get(id=key)
    spoil(local, *damage)
    local.reindex() if then == "reindex" else local.edit(id=key, pinned=True)
    after = local.get(id=key)
    for field in ("content", "tags", "type", "project", "created_at", "conflict"):
        assert after[field] == before[field]
    assert local.root() == digest.fingerprint_of(map(change.id_of, local.shared_lines()))


@pytest.mark.parametrize("column", ["id", "key", "slot"])
def test_a_good_line_outlives_damage_beside_it(local, column):
    local.save(TEXT)
    lines, root = local.shared_lines(), local.root()
    wrong = {
        "id": "CAST(substr(id, 1, 14) || x'5a5a' AS BLOB)",
        "key": "CAST(x'ff' || key AS TEXT)",
        "slot": "slot / 2",
    }[column]
    with local.store.write() as transaction:
        transaction.db.execute(f"UPDATE changes SET {column} = {wrong}")
    assert local.reindex()["damaged"] == []
    assert (local.shared_lines(), local.root()) == (lines, root)


def test_a_damaged_tombstone_still_refuses_the_text(local):
    key = local.save(TEXT)
    lines = local.shared_lines()
    local.delete(id=key)
    spoil(local, "true", "trux")
    local.take(lines)
    assert local.texts() == []


@pytest.mark.parametrize("deleter", ["here", "a peer"])
def test_a_delete_erases_a_change_with_broken_json(local, space, deleter):
    key = local.save("zqxjkvcanary")
    spoil(local, *BROKEN_JSON)
    if deleter == "here":
        local.delete(id=key)
    else:
        with local.store.write() as transaction:
            assert transaction.add([change.tombstone(key)]) == [change.tombstone(key)]
    local.engine.upkeep()
    assert key not in [each["key"] for each in local.summary()["lost"]]
    local.engine.close()
    assert not files_holding(local.home.path, "canar")


def test_a_move_waits_for_a_damaged_history(local):
    key = local.save(TEXT)
    local.new_space(name="work")
    spoil(local, *FALSE_TEXT)
    with pytest.raises(Damaged, match=key):
        spaces.move(local, "shop", "work")
    local.engine.upkeep()
    spaces.move(local, "shop", "work")
    assert local.texts() == [TEXT]


def test_a_memory_with_the_highest_stamp_can_be_edited(local, new_local):
    key, other = local.save("first"), new_local("desktop")
    local.take([change.write(key, change.MAX_STAMP, "n", {"content": "stuck"}).line])
    for number in range(20):
        local.edit(id=key, content=f"edit {number}")
        assert local.texts() == [f"edit {number}"]
    exchange(local, other)
    local.new_space(name="work")
    spaces.move(local, "shop", "work")
    assert local.texts() == other.texts() == ["edit 19"]


@pytest.mark.parametrize(
    "beyond", [b'"far"', b"-1", b"1e400", b"9" * 400, b"%d" % change.MAX_STAMP]
)
def test_no_value_beyond_the_highest_stamp_stops_an_edit(local, beyond):
    key = f"ygg_{1:032x}"
    line = change.write(key, change.MAX_STAMP, "n", {"content": "stuck"}).line
    local.take([line[:-1] + b',"beyond":%s}' % beyond])
    local.edit(id=key, content="free")
    assert local.texts() == ["free"]
