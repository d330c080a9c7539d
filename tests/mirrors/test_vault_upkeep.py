"""In a large vault, or in the daemon, a write visits only the notes that it concerns."""

import shutil
import time
from dataclasses import replace

import pytest

from tests.support.spaces import move
from tests.support.stores import exchange, files_holding
from ygg.mirrors.vault import files
from ygg.mirrors.vault.vault import has_seen


@pytest.fixture
def key(local, vault, monkeypatch):
    """Of the one memory in a vault that counts as large."""
    monkeypatch.setattr("ygg.mirrors.vault.vault._LARGE_NOTES", 1)
    local.set_clock(time.time())  # So that no sweep falls due while a slow test runs.
    key = local.save("Fire at dawn")
    local.engine.upkeep()
    return key


@pytest.fixture
def note(key, vault):
    return next(vault.rglob("*.md"))


def contents(vault):
    return {path: path.read_text() for path in vault.rglob("*.md")}


def rewrite(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_writes_walk_no_folder_and_leave_what_a_sweep_would(local, vault, key, note, monkeypatch):
    (vault / "Idea.md").write_text("Build a shelf")
    local.new_space(name="work")
    move(local, "billing", "work")
    local.sync_vault()
    [idea] = (each["id"] for each in local.list() if "shelf" in each["content"])
    with monkeypatch.context() as patch:
        patch.delattr(files, "walk")
        for write in (
            lambda: local.save("Light it earlier", solves=key),
            lambda: local.edit(id=key, content="Fire at noon", project="blog"),
            lambda: local.edit(id=key, content="Fire at dusk", tag=["kiln"]),
            lambda: local.edit(id=idea, content="Build two shelves"),
            lambda: local.save("Cents, never floats", project="billing"),
            lambda: local.engine.run("remember", {"content": "Theirs"}, namespace="other"),
        ):
            write(), local.engine.upkeep()
    written = contents(vault)
    assert (len(written), "Fire at dusk" in written[note]) == (3, True)
    assert len(files_holding(vault, f"[[{note.stem}]]")) == 1
    assert (local.sync_vault()["problems"], contents(vault)) == ([], written)


def test_an_unread_edit_meets_a_write_as_a_conflict(local, key, note):
    rewrite(note, "Fire at dawn", "Fire at noon")
    local.edit(id=key, content="Fire at dusk"), local.engine.upkeep()
    assert local.show(id=key)["conflict"]
    assert "Fire at noon" in [each["set"].get("content") for each in local.history(id=key)]


@pytest.mark.parametrize("is_swept", [False, True])
def test_a_renamed_note_is_found_and_not_written_twice(local, vault, key, note, is_swept):
    renamed = note.rename(vault / "Kiln.md")
    if is_swept:
        local.sync_vault()
    local.edit(id=key, content="Fire at dusk"), local.engine.upkeep()
    assert list(contents(vault)) == files_holding(vault, "Fire at dusk") == [renamed]
    local.save("Light it earlier", solves=key), local.engine.upkeep()
    assert len(files_holding(vault, "[[Kiln|")) == 1


def test_a_delete_takes_copies_that_no_sweep_has_seen(local, vault, key):
    new = local.save("Zebrafish at dawn")
    local.engine.upkeep()
    local.edit(id=new, content="Zebrafish at noon"), local.engine.upkeep()
    [path] = files_holding(vault, "Zebrafish")
    shutil.copy(path, vault / "Copy.md")
    path.rename(vault / "Renamed.md")
    local.delete(id=new), local.engine.upkeep()
    assert (files_holding(vault, "Zebrafish"), local.texts()) == ([], ["Fire at dawn"])
    assert list(local.context.facts("vault_place")) == [key]


def test_a_note_that_came_before_its_memory_is_not_written_again(local, new_local, vault, key):
    exchange(local, other := new_local("desktop"))
    other.set_vault(folder=str(vault))
    (vault / "Idea.md").write_text("Build a shelf")
    other.save("Oil the wheel"), other.sync_vault()
    files_holding(vault, "Oil the wheel")[0].rename(vault / "Wheel.md")
    assert len(local.sync_vault()["problems"]) == 2
    exchange(local, other), local.engine.upkeep()
    assert (len(contents(vault)), local.vault_status()["left_alone"]) == (3, 0)


def test_with_no_daemon_a_later_write_reads_every_edit(local, note):
    rewrite(note, "Fire at dawn", "Fire at noon")
    local.set_clock(time.time() + 61)
    local.save("Oil the wheel"), local.engine.upkeep()
    assert local.texts() == ["Fire at noon", "Oil the wheel"]


def test_nothing_is_written_where_the_folder_was(local, vault, key):
    away = vault.rename(vault.with_name("away"))
    local.save("Oil the wheel"), local.engine.upkeep()
    assert (vault.exists(), local.vault_status()["is_behind"]) == (False, True)
    away.rename(vault)
    local.engine.upkeep()
    assert (len(contents(vault)), local.vault_status()["is_behind"]) == (2, False)


def test_the_watcher_tells_an_own_rewrite_from_an_edit(local, vault, key, note):
    names = [note.relative_to(vault).as_posix()]
    local.edit(id=key, content="Fire at dusk"), local.engine.upkeep()
    assert has_seen(local.context, vault, names)
    for old, new in (("at dusk", "at noon"), ("at noon", "at dusk")):
        rewrite(note, old, new)
        assert not has_seen(local.context, vault, names)
        local.sync_vault()


@pytest.fixture
def walks(monkeypatch):
    """The folders that were walked."""
    walked, walk = [], files.walk
    monkeypatch.setattr(files, "walk", lambda *given: walked.append(given[0]) or walk(*given))
    return walked


def test_a_new_project_or_space_walks_no_folder(local, vault, key, walks):
    local.save("Post on Mondays", project="blog"), local.engine.upkeep()
    local.new_space(name="work"), local.engine.upkeep()
    assert (walks, len(files_holding(vault / "blog", "Post on Mondays"))) == ([], 1)


def test_the_daemon_walks_no_small_vault_but_a_command_does(local, vault, walks):
    local.engine.context = replace(local.context, in_daemon=True)
    local.save("Fire at dawn"), local.engine.upkeep()
    assert (walks, len(contents(vault))) == ([], 1)
    local.engine.context = replace(local.context, in_daemon=False)
    local.save("Oil the wheel"), local.engine.upkeep()
    assert (walks, len(contents(vault))) == ([vault], 2)


def test_a_save_outside_the_vault_neither_opens_it_nor_records_a_pass(local, vault, key):
    before, away = local.context.facts("vault"), vault.rename(vault.with_name("away"))
    for number in range(70):  # More than would be followed at once without a sweep.
        local.engine.run("remember", {"content": f"Theirs {number}"}, namespace="other")
        local.engine.upkeep()
    assert local.context.facts("vault") == before
    away.rename(vault)
    local.save("Oil the wheel"), local.engine.upkeep()
    assert len(contents(vault)) == 2


@pytest.mark.parametrize("is_the_vault", [True, False])
def test_a_delete_walks_each_tree_once(local, vault, tmp_path, key, walks, is_the_vault):
    tree = vault if is_the_vault else tmp_path / "other"
    (tree / ".obsidian").mkdir(parents=True)
    for folder in ("a", "b"):
        local.write_note(id=key, output_dir=str(tree / folder))
    local.delete(id=key), local.engine.upkeep()
    assert sorted(walks) == sorted({vault, tree})
    assert files_holding(vault, "Fire at dawn") + files_holding(tree, "Fire at dawn") == []
