import os
import shutil

import pytest

from tests.support.vaults import change, contents, saved, sync
from ygg.errors import YggError
from ygg.store.sqlite import state


@pytest.mark.parametrize("is_former", [False, True])
def test_a_delete_leaves_no_word_in_the_folder(local, vault, is_former):
    key, path = saved(local, vault, "Zebrafish tank at dawn")
    _, linking = saved(local, vault, "Glaze twice", solves=key)
    local.write_note(id=key, output_dir=str(vault / "copies"))
    (vault / ".trash").mkdir()
    for name in (".trash/old.md", "x.md~", "x.sync-conflict-1.md"):
        shutil.copy(path, vault / name)
    shutil.copy(linking, vault / ".trash/other.md")
    assert sync(local) == []
    assert len(local.texts()) == 2
    with local.store.read() as db:
        assert "ebrafish" not in str(state.all_of(db, "vault_file"))
    if is_former:
        local.set_vault()
    path.rename(vault / "Moved.md")
    local.delete(id=key), local.engine.upkeep()
    assert "ebrafish" not in str(contents(vault))
    assert len(contents(vault)) == 2


@pytest.mark.parametrize("is_former", [False, True])
def test_a_delete_spares_a_copy_that_was_changed_and_not_yet_read(local, vault, is_former):
    key, path = saved(local, vault, "Zebrafish at dawn")
    shutil.copy(path, vault.parent / "Older.md")
    path = path.rename(vault / "Own.md")
    change(path, "dawn", "noon"), sync(local)
    if is_former:
        local.set_vault()
    (vault.parent / "Older.md").rename(vault / "Older.md")
    shutil.copy(path, vault / "Same.md")
    change(shutil.copy(path, vault / "New.md"), "Zebrafish at noon", "Sweep up")
    change(path, "noon", "dusk")
    local.delete(id=key), local.engine.upkeep()
    assert list(contents(vault)) == [vault / "New.md"]
    assert local.texts() == ([] if is_former else ["Sweep up"])
    assert is_former or sync(local) == []
    with local.store.read() as db:
        assert key not in str([state.all_of(db, name) for name in ("vault_file", "note_marks")])


def test_a_copy_that_arrives_after_the_delete_is_named_and_left(local, vault):
    key, path = saved(local, vault, "Fire at dawn")
    copy = path.read_text().replace("Fire at dawn", "Sweep up")
    local.delete(id=key), local.engine.upkeep()
    (vault / "Late.md").write_text(copy)
    assert "was deleted" in sync(local)[0]
    assert (local.texts(), (vault / "Late.md").read_text()) == ([], copy)


def test_a_delete_spares_a_changed_copy_of_a_materialized_note(local, tmp_path):
    key, folder = local.save("Fire at dawn"), tmp_path / "out"
    path = local.write_note(id=key, output_dir=str(folder))["path"]
    shutil.copy(path, folder / "Same.md")
    change(shutil.copy(path, folder / "New.md"), "Fire at dawn", "Sweep up")
    local.delete(id=key), local.engine.upkeep()
    assert list(contents(folder)) == [folder / "New.md"]


def test_a_note_that_cannot_be_removed_keeps_the_erasure_owed(local, vault, monkeypatch):
    key, path = saved(local, vault, "Fire at dawn")
    local.delete(id=key)

    def refuse(*_, **__):
        raise PermissionError(13, "Permission denied")

    with monkeypatch.context() as patch:
        patch.setattr(os, "unlink", refuse)
        with pytest.raises(YggError, match="still in the vault"):
            local.engine.upkeep()
    assert local.summary()["erasure_pending"]
    local.engine.upkeep()
    assert not path.exists()
