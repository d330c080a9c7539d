"""Notes and instruction blocks hold only the spaces that are meant for them."""

from pathlib import Path

import pytest

from tests.support import spaces
from tests.support.repositories import git
from tests.support.spaces import lines_of, move
from tests.support.vaults import change, contents, note_of, properties, saved, sync
from ygg import Client, Refusal
from ygg.mirrors.instructions import blocks
from ygg.setup.doctor.external import instruction_files


@pytest.fixture
def work(local):
    id = local.new_space(name="work")["id"]
    move(local, "billing", "work")
    return id


@pytest.fixture
def both(local, vault, work):
    local.set_vault(folder=str(vault), spaces=["shared", "work"])
    return vault


def test_a_vault_holds_only_the_spaces_named_for_it(local, vault, work, tmp_path):
    saved(local, vault, "The blog uses bun")
    key = local.save("Cents, never floats", project="billing")
    assert (sync(local), len(contents(vault))) == ([], 1)
    with pytest.raises(Refusal, match="not one that the vault holds"):
        local.write_note(id=key, output_dir=str(vault / "copies"))
    assert local.set_vault(folder=str(vault), spaces=["work"])["spaces"] == ["work"]
    assert list(contents(vault)) == [note_of(vault, key)]
    assert len(local.texts()) == 2
    local.set_vault(folder=str(tmp_path / "next"))
    assert "floats" not in str(contents(tmp_path / "next"))


def test_a_new_note_for_another_space_is_left_alone(local, vault, work):
    (vault / "billing").mkdir()
    (vault / "billing" / "idea.md").write_text("Round half up")
    assert "not one that the vault holds" in sync(local)[0]
    assert (local.texts(), list(contents(vault).values())) == ([], [b"Round half up"])


def test_a_note_follows_a_move_with_its_unread_edits(local, both):
    key, note = saved(local, both, "Port 80")
    local.edit(id=key, content="Port 81", tags=["old"])
    sync(local)
    note = note.rename(both / "Mine.md")
    change(note, "Port 81", "Port 82")
    change(note, '  - "old"\n', '  - "new"\nmood: good\n')
    stale = note.read_text()
    move(local, "shop", "work")
    assert sync(local) == []
    now = local.get(id=key)
    assert (now["content"], now["tags"], now["conflict"]) == ("Port 82", ["new"], False)
    assert list(contents(both)) == [note]
    assert (properties(note)["id"], properties(note)["mood"]) == (now["id"], "good")

    note.write_text(stale.replace("Port 82", "Port 83"))  # An editor still had it open.
    assert sync(local) == []
    assert local.texts() == ["Port 83"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_note_leaves_with_its_project_once_its_edit_is_read(local, vault, work, encoding):
    key, note = saved(local, vault, "Port 80")
    note.write_text(note.read_text().replace("Port 80", "Port 82"), encoding, newline="\r\n")
    move(local, "shop", "work")
    assert sync(local) == []
    assert local.get(id=key)["content"] == "Port 82"
    assert (contents(vault), note.parent.exists()) == ({}, False)


def test_an_edit_that_cannot_be_read_outlasts_the_move(local, vault, work):
    key, note = saved(local, vault, "Port 80")
    change(note, "Port 80", "Port 82")
    change(note, "pinned: false", "pinned: [")
    move(local, "shop", "work")
    assert "not valid YAML" in sync(local)[0]
    change(note, "pinned: [", "pinned: true")
    assert (sync(local), contents(vault)) == ([], {})
    assert local.get(id=key)["content"] == "Port 82"


def test_a_note_never_moves_its_memory_across_spaces(local, both):
    key, note = saved(local, both, "Cents, never floats", project="billing")
    change(note, '"billing"', '"blog"')
    assert "space" in sync(local)[0]
    assert local.get(id=key)["project"] == "billing"
    assert b"floats" not in b"".join(lines_of(local, "shared"))


def test_notes_go_with_a_leave_and_no_copy_becomes_shared(local, both, work, new_local, tmp_path):
    key, note = saved(local, both, "Cents, never floats", project="billing")
    local.write_note(id=key, output_dir=str(tmp_path / "copies"))
    spaces.sync(local, member := new_local("member"), work)
    (copy := both / "draft.md").write_text(note.read_text().replace("floats", "doubles"))
    local.erase_space(space="work", force=True)
    local.engine.upkeep()
    assert sync(local) == []
    assert copy.read_text() == "---\nygg_ignore: true\n---\n\nCents, never doubles\n"
    assert (list(contents(both)), contents(tmp_path / "copies")) == ([copy], {})
    assert (local.texts(), member.texts()) == ([], ["Cents, never floats"])


def test_a_materialized_note_outlasts_a_move_and_still_goes_with_a_delete(local, work, tmp_path):
    key = local.save("Port 80")
    note = Path(local.write_note(id=key, output_dir=str(tmp_path / "copies"))["path"])
    change(note, "Port 80", "Port 80, I think")
    move(local, "shop", "work")
    local.engine.upkeep()
    assert "I think" in note.read_text()
    local.delete(id=key)
    local.engine.upkeep()
    assert not note.exists()


def test_a_block_holds_no_other_space_and_goes_with_a_leave(local, work, new_local, tmp_path):
    rival = new_local("rival")
    other = rival.new_space(name="other")["id"]
    local.save("Cents, never floats", project="billing")
    file = tmp_path / "AGENTS.md"
    file.write_text("Mine\n")
    blocks.export(local.context, file, blocks.BlockContents("billing", None, 10, 2000, False))
    with rival.store.write() as transaction:
        key = f"spm_{'1' * 22}{other}"
        transaction.add([rival.context.change(key, {"content": "Stray", "project": "billing"})])
    spaces.sync(local, rival, other)
    local.engine.upkeep()
    assert "floats" in file.read_text()
    assert "Stray" not in file.read_text()
    local.erase_space(space="work", force=True)
    local.engine.upkeep()
    assert file.read_text() == "Mine\n"


def test_global_memories_stay_out_of_a_file_that_git_would_commit(ygg):
    ygg.remember("I am interviewing at Initech", "--project", "global")
    for name in ("AGENTS.md", "ignored.md"):
        ygg("export-native", "--out", name)
    git(".", "init", "-q")
    Path(".gitignore").write_text("ignored.md\n")
    [found] = instruction_files(Client())
    assert "AGENTS.md" in found.detail
    assert "--include-global adds" in ygg("export-native").err
    ygg("export-native", "--out", "ignored.md")
    ygg.remember("I live in Lyon", "--project", "global")
    assert "Initech" not in Path("AGENTS.md").read_text()
    assert "Lyon" not in Path("AGENTS.md").read_text()
    assert "Lyon" in Path("ignored.md").read_text()
    ygg("export-native", "--include-global")
    assert "Initech" in Path("AGENTS.md").read_text()
    assert list(instruction_files(Client())) == []
