import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from tests.support import platforms, spaces
from tests.support.damage import page_holding, root_of, zero
from tests.support.stores import Local, files_holding, spoil
from ygg import Client, YggError
from ygg.setup.doctor import machine
from ygg.store.sqlite import state
from ygg.system.home import new_damaged_path
from ygg_sync import change

LONG = "glaze " * 3000
COUNT = 120
LOST_TEXT = b'"content":"note 60"'


def contents(home):
    local = Local(home)
    with closing(local.engine), local.store.read() as db:
        ended = db.execute("SELECT key FROM ended_keys ORDER BY key").fetchall()
        own = state.get(db, "test", "fact"), ended
        return local.texts(), set(spaces.lines_of(local)), own, len(local.search(query="glaze"))


@pytest.fixture(scope="module")
def filled(tmp_path_factory, empty_database):
    home = tmp_path_factory.mktemp("filled")
    shutil.copy(empty_database, home)
    local = Local(home)
    local.take(
        change.write(f"ygg_{number:032x}", 1, "n", {"content": f"note {number}"}).line
        for number in range(COUNT)
    )
    local.save(LONG, project="studio")
    local.new_space(name="work")
    spaces.move(local, "studio", "work")
    local.delete(id=local.save("zqxjkvcanary"))
    local.context.save_facts("test", {"fact": "kept"})
    local.engine.upkeep()
    local.engine.close()
    return home / "ygg.sqlite", contents(home)


@pytest.fixture
def database(ygg, filled):
    return Path(shutil.copy(filled[0], ygg.home))


@pytest.mark.parametrize("tree", [None, "changes", "changes_by_slot", "search_index_data"])
def test_everything_comes_back_when_the_page_held_no_change(ygg, database, filled, tree):
    zero(database, root_of(database, tree) if tree else 1)
    damaged = database.read_bytes()
    result = ygg.json("repair", "--yes")
    assert (bool(result["found"]), result["lost"], result["warnings"]) == (True, [], [])
    assert contents(ygg.home) == filled[1]
    assert [Path(path).read_bytes() for path in result["damaged_files"]] == [damaged]


def test_lost_changes_are_named_and_their_memories_kept(ygg, database, filled):
    zero(database, page_holding(database, LOST_TEXT))
    assert "ygg repair" in ygg("history", f"ygg_{60:032x}", code=1).err
    assert f"of ygg_{60:032x} (the memory is there" in ygg("repair", code=1).out
    assert contents(ygg.home)[0] == filled[1][0]
    ygg("edit", f"ygg_{60:032x}", "--content", "edited since")
    ygg("repair", code=1)
    assert "edited since" in contents(ygg.home)[0]
    ygg("repair", "--yes")
    assert ygg.json("repair")["lost"] == []


@pytest.mark.parametrize("source", ["backup", "repository"])
def test_lost_changes_come_from_a_copy(ygg, database, filled, tmp_path, source):
    client = Client(ygg.home)
    if source == "backup":
        client.backup(tmp_path / "copy")
    else:
        platforms.require("git")
        client.sync_repositories(repo=tmp_path / "copy", init=True)
    before = contents(ygg.home)
    zero(database, page_holding(database, LOST_TEXT))
    result = client.repair()
    assert (result["lost"], len(result["recovered"])) == ([], 1)
    assert contents(ygg.home) == before


def test_lost_changes_come_from_a_peer(linked, monkeypatch):
    laptop, desktop = linked
    # The repair starts the daemon, which under another name would add to the roster.
    monkeypatch.setenv("YGG_MACHINE_NAME", laptop.name)
    laptop.fill(COUNT, "note {}")
    assert laptop.client.sync_peers()[0]["in_sync"]
    laptop.stop()
    database = laptop.home / "ygg.sqlite"
    zero(database, page_holding(database, b'"content":"laptop note 60"'))
    laptop.start().errors_expected = True
    with pytest.raises(YggError, match="damaged"):
        [laptop.client.history(each["id"]) for each in desktop.client.list(limit=0)]
    (peer,) = laptop.client.sync_peers()
    assert (peer["in_sync"], "ygg repair" in peer["error"]) == (False, True)
    with pytest.raises(YggError, match="ygg repair"):
        laptop.client.health()
    laptop.stop()
    digest, result = desktop.digest(), laptop.client.repair()
    assert (result["lost"], list(result["recovered"])) == ([], ["linked machines"])
    assert laptop.client.call_here("summary", {})["digest"] == digest


def test_a_lost_tombstone_lets_no_backup_bring_the_text_back(ygg, database, tmp_path):
    client, key = Client(ygg.home), f"ygg_{7:032x}"
    client.backup(tmp_path / "copy")
    with client.in_process() as context, context.store.write() as transaction:
        transaction.add([change.tombstone(key)])
    zero(database, page_holding(database, change.tombstone(key).line))
    client.repair()
    with pytest.raises(YggError, match="was deleted"):
        client.show(key)


def test_a_file_of_noise_is_filled_from_the_newest_backup(ygg, database, filled, tmp_path):
    Client(ygg.home).backup(tmp_path / "copy")
    database.write_bytes(b"\x0d\xff\x02\x0a" * 50_000)
    assert ygg.json("repair", code=1)["unnamed_loss"]
    assert contents(ygg.home)[:2] == filled[1][:2]


@pytest.mark.parametrize(
    ("verb", "text"),
    [
        (("delete", f"ygg_{60:032x}"), "note 60"),
        (("space", "leave", "work", "--yes", "--force"), "glaze"),
    ],
)
def test_the_damaged_file_does_not_outlive_an_erasure(ygg, database, verb, text):
    zero(database, root_of(database, "memories"))
    [kept] = ygg.json("repair")["damaged_files"]
    ygg("remember", "no reason to remove it")
    assert Path(kept) in files_holding(ygg.home, text)
    ygg(*verb)
    assert not files_holding(ygg.home, text)


def test_a_delete_during_a_repair_stays_owed(local):
    kept = new_damaged_path(local.store.path)
    kept.touch()
    local.delete(id=local.save("gone"))
    with local.home.lock("repair", "repairing"), pytest.raises(YggError, match="repairing"):
        local.engine.upkeep()
    assert (kept.exists(), local.summary()["erasure_pending"]) == (True, True)
    local.engine.upkeep()
    assert (kept.exists(), local.summary()["erasure_pending"]) == (False, False)


@pytest.mark.parametrize("damage", ["a zeroed page", "changed bytes"])
def test_flags_and_rules_outlive_their_changes(ygg, damage):
    ygg("project", "set", "diary", "--local")
    ygg("project", "set", "shop", "--private")
    ygg("space", "new", "work", "--remote", spaces.ACME, "--local-models")
    ygg("remember", "a note", "--project", "billing")
    ygg("space", "move", "billing", "work", "--yes")

    def records():
        with closing(sqlite3.connect(ygg.home / "ygg.sqlite")) as db:
            tables = ("projects", "spaces")
            return [sorted(db.execute(f"SELECT * FROM {table}")) for table in tables]

    before = records()
    if damage == "a zeroed page":
        zero(ygg.home / "ygg.sqlite", root_of(ygg.home / "ygg.sqlite", "changes"))
    else:
        local = Local(ygg.home)
        spoil(local, '"stamp"', '"stump"')
        local.engine.close()
    assert ygg.json("repair", code=1)["lost"]
    assert (records(), len(before[0])) == (before, 3)


@pytest.mark.parametrize("verb", [("repair",), ("delete", f"ygg_{60:032x}")])
def test_saves_in_a_log_that_was_set_aside_come_back(local, ygg, database, verb):
    local.save("only in the log")
    shutil.copy(f"{local.store.path}-wal", ygg.home)
    assert "only in the log" not in ygg("list").out
    ygg(*verb)
    assert "only in the log" in contents(ygg.home)[0]


@pytest.mark.parametrize(("table", "column"), [("changes", "line"), ("memories", "content")])
def test_doctor_finds_a_changed_digit_and_repair_undoes_it(ygg, database, filled, table, column):
    Client(ygg.home).backup(ygg.home.with_name("copy"))
    local = Local(ygg.home)
    spoil(local, "note 60", "note 69", column, table)
    local.engine.close()
    [finding] = machine.database(Client(ygg.home))
    assert f"ygg_{60:032x}" in finding.detail
    assert ygg.json("repair")["damaged_files"] == []
    texts, lines, *rest = contents(ygg.home)
    rescued = {line for line in lines if table == "changes" and b'"node":"repair"' in line}
    assert (texts, lines - rescued, *rest) == filled[1]


@pytest.mark.parametrize(
    "slip",
    [
        "UPDATE memories SET archived = 1 WHERE row = 7",
        "UPDATE memories SET type = CAST(x'ff' AS TEXT) WHERE row = 7",
        "UPDATE memories SET extra = '{' WHERE row = 7",
        "INSERT INTO tags VALUES (7, 'stray')",
        "INSERT INTO relations SELECT key, key, key, 'SOLVES', 1 FROM memories WHERE row = 7",
        "DELETE FROM search_index WHERE rowid = 7",
        "UPDATE search_index_content SET c0 = ' other | ' WHERE id = 7",
        "DELETE FROM search_terms; DELETE FROM search_recent_terms",
    ],
)
def test_a_wrong_row_in_a_file_that_seems_sound_is_put_right(ygg, database, slip):
    def folded():
        terms = "(SELECT * FROM search_terms UNION SELECT * FROM search_recent_terms)"
        # Without row numbers. A recent SQLite sees a wrong index entry as damage to the file,
        # and the new file that repair then makes has other numbers.
        queries = (
            "SELECT key, tag FROM tags LEFT JOIN memories USING (row)",
            "SELECT key, c0 FROM search_index_content LEFT JOIN memories ON row = id",
            "SELECT * FROM relations",
            f"SELECT * FROM {terms}",
        )
        with closing(sqlite3.connect(database)) as db:
            held = Counter(row[1:] for row in db.execute("SELECT * FROM memories"))
            return [held, *(Counter(db.execute(query)) for query in queries)]

    ygg("reindex")
    before = folded()
    with closing(sqlite3.connect(database)) as db:
        db.executescript(slip)
    ygg("repair")
    assert folded() == before


def test_a_sound_store_is_checked_without_folding_a_memory_again(ygg, database, monkeypatch):
    monkeypatch.setattr("ygg.operations.maintenance.repair.analyse", lambda *_: pytest.fail("ran"))
    assert f"sound: {COUNT + 1} memories" in ygg("repair").out
