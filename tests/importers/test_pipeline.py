import gzip
import json
import os
import shutil
import sqlite3
import zipfile
from contextlib import closing

import pytest

from tests.support.samples import copied, texts, write, write_rows
from tests.support.stores import exchange, files_holding
from ygg.importers import formats
from ygg.importers.record import as_time


def bring(local, path, project="imported", **options):
    kind = formats.detect(path)
    return formats.load(local.context, kind, path, project, lambda _: None, **options)


def note(path, text, time):
    os.utime(write(path, text), (time, time))
    return path.parent


def only(local):
    (memory,) = local.list()
    return memory


def test_a_delete_holds_on_a_linked_machine_and_keeps_no_text(new_local, tmp_path):
    laptop, desktop = new_local("laptop"), new_local("desktop")
    bring(laptop, note(tmp_path / "notes/Zebra.md", "zebra crossing", 1000))
    laptop.delete(id=only(laptop)["id"])
    exchange(laptop, desktop)
    report = bring(desktop, note(tmp_path / "elsewhere/Zebra.md", "zebra crossing, edited", 2000))
    assert (report.added, report.unreadable) == (0, 0)
    assert "--revive" in report.skipped[0]["reason"]
    laptop.engine.upkeep()
    laptop.engine.close()
    assert files_holding(laptop.home.path, "ebra") == []


def test_deleting_the_memory_that_a_record_duplicated_holds_too(new_local, tmp_path):
    laptop, desktop = new_local("laptop"), new_local("desktop")
    key = laptop.save("said by hand", type="reference")
    path = write_rows(tmp_path / "a.jsonl", {"content": "said by hand", "project": "SHOP"})
    assert bring(laptop, path).duplicates == 1
    laptop.edit(id=key, content="said better")
    assert bring(laptop, path).duplicates == 1
    laptop.delete(id=key)
    exchange(laptop, desktop)
    assert (bring(desktop, path).added, desktop.texts()) == (0, [])
    assert bring(desktop, path, revive=True).added == 1
    assert bring(desktop, path).duplicates == 1


def test_two_machines_that_import_apart_hold_one_memory(new_local, tmp_path):
    laptop, desktop = new_local("laptop"), new_local("desktop")
    bring(laptop, note(tmp_path / "one/a.md", "text", 1000))
    bring(desktop, note(tmp_path / "two/a.md", "text", 2000))
    exchange(laptop, desktop)
    assert bring(laptop, note(tmp_path / "one/a.md", "new text", 3000)).updated == 1
    exchange(laptop, desktop)
    assert bring(desktop, tmp_path / "two").duplicates == 1, "a copy that lags undoes nothing"
    assert (only(desktop)["content"], only(desktop)["conflict"]) == ("a\n\nnew text", False)


def test_a_changed_note_updates_its_memory_and_an_edit_on_both_sides_keeps_both(local, tmp_path):
    path = tmp_path / "notes/a.md"
    bring(local, note(path, "one #old", 1000))
    local.edit(id=only(local)["id"], pinned=True, project="moved")
    for text, time in (("two #new", 2000), ("one #old", 3000), ("restored #new", 500)):
        assert bring(local, note(path, text, time)).updated == 1
        assert only(local)["content"] == f"a\n\n{text}"
    memory = only(local)
    assert (memory["pinned"], memory["project"], memory["created_at"]) == (True, "moved", 1000)
    assert memory["tags"] == ["basic-memory", "imported", "new"]
    local.edit(id=memory["id"], content="mine")
    assert bring(local, path).duplicates == 1
    bring(local, note(path, "theirs", 4000))
    assert (only(local)["content"], only(local)["conflict"]) == ("mine", True)


def test_one_name_in_two_folders_is_two_memories_but_a_moved_folder_is_not(local, tmp_path):
    bring(local, note(tmp_path / "work/Index.md", "work", 1000))
    bring(local, note(tmp_path / "home/Index.md", "home", 2000))
    bring(local, note(tmp_path / "home/Index.md", "home again", 3000))
    shutil.move(tmp_path / "work", tmp_path / "job")
    bring(local, note(tmp_path / "job/Index.md", "job", 4000))
    assert local.texts() == ["Index\n\nhome again", "Index\n\njob"]


def test_a_local_project_never_travels(local, tmp_path):
    local.set_project(project="diary", local=True)
    local.save("a\n\nsame", project="diary", type="reference")
    note(tmp_path / "notes/a.md", "same", 1000)
    assert bring(local, note(tmp_path / "notes/b.md", "other", 1000), "diary").added == 1
    assert local.shared_lines() == []


def test_nothing_is_cut(local, tmp_path):
    words = [f"wörd{number}" for number in range(60_000)]
    tags = [f"t{number}" for number in range(70)]
    text = f"---\ntags: {tags}\n---\n{' '.join(words)}"
    assert bring(local, write(tmp_path / "long.md", text)).added == 3
    parts = local.list()
    assert {word for part in parts for word in part["content"].split()} >= set(words)
    assert {*parts[0]["tags"], *parts[0]["metadata"]["more_tags"]} >= set(tags)
    bring(local, write(tmp_path / "wide.md", f"---\nlog: {'x' * 70_000}\n---\nbody"))
    assert any("x" * 70_000 in text for text in local.texts())


@pytest.mark.needs("symlinks")
def test_notes_that_cannot_be_read_are_named(ygg, tmp_path):
    folder = write(tmp_path / "notes/good.md", "text").parent
    (folder / "binary.md").write_bytes(bytes(range(256)))
    (folder / "dangling.md").symlink_to("nowhere")
    (folder / "loop").symlink_to(folder)
    write(folder / "key.md", "password: Tr0ub4dor&3")
    result = ygg("import", folder, code=1)
    assert all(name in result.err for name in ("binary.md", "dangling.md", "key.md"))
    assert texts(ygg) == ["good\n\ntext"]
    assert ygg.json("import", folder / "key.md", "--allow-secret")["added"] == 1


def test_a_source_that_is_no_source_is_refused(ygg, tmp_path):
    rows = write_rows(tmp_path / "a.jsonl", {"content": "text"})
    with closing(sqlite3.connect(tmp_path / "other.db")) as connection:
        connection.execute("CREATE TABLE a (b)")
    shutil.copy(ygg.home / "ygg.sqlite", tmp_path / "copy.db")
    for arguments, said in [
        (["nowhere"], "no such file"),
        ([write(tmp_path / "a.csv", "a,b\n1,2\n")], "--from"),
        ([tmp_path / "other.db"], "--from"),
        ([tmp_path / "other.db", "--from", "engram"], "no table"),
        ([tmp_path / "copy.db"], "ygg export"),
        ([ygg.home / "ygg.sqlite"], "own store"),
        ([rows, "--from", "yggdrasil"], "no database"),
        ([tmp_path / "shop", "--from", "jsonl"], "folder"),
        ([rows, "--project", " "], "project"),
    ]:
        assert said in ygg("import", *arguments, code=2).err
    for kind in ("mcp-memory", "mem0", "claude-mem"):
        assert "it has no" in ygg("import", rows, "--from", kind, code=1).err
    assert texts(ygg) == []


def test_a_pipe_is_detected_too(new_machine):
    machine = new_machine("laptop", start=False)
    machine.run("import", "-", stdin='{"name": "kiln", "entityType": "", "observations": ["hot"]}')
    assert machine.texts() == ["kiln\n\n- hot"]


def test_a_damaged_database_gives_the_rows_before_the_damage(ygg, tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "service.db")) as connection, connection:
        connection.execute("CREATE TABLE memories (content, content_hash, tags, deleted_at)")
        rows = [(f"{n} {'x' * 500}", n, "a,b", 1 if n == 0 else None) for n in range(100)]
        connection.executemany("INSERT INTO memories VALUES (?, ?, ?, ?)", rows)
    path.write_bytes(path.read_bytes()[:-4096] + b"\xff" * 4096)
    report = ygg.json("import", path, code=1)
    assert (report["format"], report["unreadable"]) == ("mcp-memory-service", 1)
    assert 80 < report["added"] < 99
    assert {"a", "b"} < set(ygg.json("list")[0]["tags"])


def test_engram_mutations_pins_and_relations(local, tmp_path):
    def row(name, text, **more):
        return {"sync_id": name, "content": text, "created_at": "2026-03-05 17:20:00", **more}

    def mutation(op, payload):
        key = payload["sync_id"]
        return {
            "entity": "observation",
            "entity_key": key,
            "op": op,
            "payload": json.dumps(payload),
        }

    chunk = {
        "sessions": None,
        "observations": [row("a", "old"), row("b", "gone"), row("c", "kept", pinned=True)],
        "relations": [{"source_id": "c", "target_id": "a", "relation": "conflicts_with"}],
        "mutations": [mutation("upsert", row("a", "new")), mutation("delete", {"sync_id": "b"})],
    }
    folder = write(tmp_path / ".engram/manifest.json", '{"chunks": [{"id": "1"}]}').parent
    (folder / "chunks").mkdir()
    (folder / "chunks/1.jsonl.gz").write_bytes(gzip.compress(json.dumps(chunk).encode()))
    bring(local, folder)
    assert local.texts() == ["kept", "new"]
    (kept,) = [memory for memory in local.list() if memory["pinned"]]
    (edge,) = local.relations(id=kept["id"])["outgoing"]
    assert (edge["rel_type"], edge["other_content"]) == ("CONTRADICTS", "new")


def test_either_file_of_an_openmemory_export_is_the_same_memories(local, tmp_path):
    folder = copied("imports/openmemory-zip/input", tmp_path)
    with zipfile.ZipFile(next(folder.iterdir())) as archive:
        archive.extractall(folder)
    assert bring(local, folder / "memories.json").added == 2
    report = bring(local, folder / "memories.jsonl.gz")
    assert (report.duplicates, report.updated) == (2, 0)


@pytest.mark.parametrize(
    "value",
    [1750118400, 1750118400000, "1750118400", "2025-06-17", "20250617", "2025-06-17 02:00+02:00"],
)
def test_times_in_every_spelling(value):
    assert as_time(value) == 1750118400


def test_a_time_that_cannot_be_read_is_kept_as_written(local, tmp_path):
    bring(local, write_rows(tmp_path / "a.jsonl", {"content": "a", "created_at": "1/2/2024"}))
    assert only(local)["metadata"]["created_as_written"] == "1/2/2024"


def test_a_compressed_backup(ygg, tmp_path):
    key = ygg.remember("kept")
    (path := tmp_path / "backup.gz").write_bytes(gzip.compress(ygg("export").out.encode()))
    ygg("delete", key)
    assert ygg.json("import", path, "--revive")["added"] == 1
    path.write_bytes(path.read_bytes()[:-6])
    assert "cannot be read" in ygg("import", path, code=1).err
