"""Imported memories, and a vault's notes, stay in their project's space."""

import pytest

from tests.support.samples import write, write_rows
from tests.support.spaces import lines_of, move
from tests.support.vaults import change, saved, sync
from ygg.importers import formats


@pytest.fixture
def bring(local, tmp_path):
    local.new_space(name="work")
    note = write(tmp_path / "source/Cents.md", "Never floats")

    def run(text=None, **options):
        if text:
            write(note, text)
        return formats.load(local.context, "basic-memory", note, "billing", int, **options)

    return run


@pytest.mark.parametrize("is_moved_first", [True, False])
def test_a_note_is_imported_updated_and_revived_in_its_space(local, bring, is_moved_first):
    if not is_moved_first:
        bring()
    move(local, "billing", "work")
    assert bring().added == is_moved_first
    assert bring("Never floats, ever").updated == 1
    (memory,) = local.list()
    assert (memory["space"], memory["content"]) == ("work", "Cents\n\nNever floats, ever")

    local.delete(id=memory["id"])
    assert (bring().added, bring(revive=True).added, bring(revive=True).added) == (0, 1, 0)
    assert b"floats" not in b"".join(lines_of(local, "shared"))


def test_nothing_shared_names_a_duplicate_or_a_relation_in_a_space(local, bring, tmp_path):
    move(local, "billing", "work")
    local.save("Cents\n\nNever floats", project="billing", type="reference")
    assert bring().duplicates == 1
    observations = [
        {"sync_id": name, "content": name, "project": name} for name in ("billing", "shop")
    ]
    relation = {"source_id": "shop", "relation": "conflicts_with", "target_id": "billing"}
    path = write_rows(tmp_path / "e.json", {"observations": observations, "relations": [relation]})
    (skipped,) = formats.load(local.context, "engram", path, "x", int).skipped
    assert "between two spaces" in skipped["reason"]
    assert b"spm_" not in b"".join(lines_of(local, "shared"))


def test_a_vault_knows_the_note_of_a_memory_in_a_space(local, bring, tmp_path):
    local.set_vault(folder=str(vault := tmp_path / "notes"), spaces=["shared", "work"])
    saved(local, vault, "Never floats", project="billing")
    move(local, "billing", "work")
    assert sync(local) == []
    (path,) = vault.rglob("*.md")
    change(path, "floats", "doubles")
    path = path.rename(vault / "cents.md")
    assert (sync(local), local.texts()) == ([], ["Never doubles"])
    assert formats.load(local.context, "basic-memory", path, "x", int).added == 0
    local.delete(id=local.list()[0]["id"])
    assert (sync(local), list(vault.rglob("*.md"))) == ([], [])
