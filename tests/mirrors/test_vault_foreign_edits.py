"""What plugins and git do to a note."""

import subprocess

import pytest

from tests.support.vaults import change, saved, sync

PLUGIN = "---\nid: 202601021200\nupdated: 2026-01-02\ntags: []\n---\n"


def put_on_top(path, block=PLUGIN):
    path.write_text(block + path.read_text("utf-8"), "utf-8")


@pytest.mark.parametrize("text", ["Fire at dawn", "---\nkiln: hot\n---\nFire at dawn"])
@pytest.mark.parametrize("block", [PLUGIN, PLUGIN + "\n", "---\n---\n"])
def test_a_block_on_top_changes_nothing_and_is_kept(local, vault, text, block):
    key, path = saved(local, vault, text, tags=["kiln"])
    before = local.root()
    put_on_top(path, block)
    assert (sync(local), local.root()) == ([], before)

    local.edit(id=key, pinned=True)
    sync(local)
    assert path.read_text("utf-8").startswith(block + "---\nid:")
    assert "pinned: true" in path.read_text("utf-8")
    change(path, "dawn", "noon")
    assert (sync(local), local.texts()) == ([], [text.replace("dawn", "noon")])


def test_a_delete_reaches_notes_and_links_under_a_plugins_block(local, vault):
    key, path = saved(local, vault, "Zebra question")
    _, answer = saved(local, vault, "An answer", solves=key)
    put_on_top(path), put_on_top(answer)
    path.rename(vault / "moved.md")
    (vault / "answer.md.bak").write_bytes(answer.read_bytes())
    sync(local)
    local.delete(id=key)
    sync(local)
    assert not any("zebra" in each.read_text("utf-8").lower() for each in vault.rglob("*.md*"))


def test_a_new_note_with_two_blocks_and_joined_tags(local, vault):
    (vault / "Beans.md").write_text("---\nday: 1\n---\n---\ntags: #seeds#beans\n---\nSow early\n")
    assert sync(local) == sync(local) == []
    (memory,) = local.list()
    assert (memory["content"], memory["tags"]) == ("Sow early", ["beans", "seeds"])


@pytest.mark.needs("git")
@pytest.mark.parametrize("style", [[], ["--diff3"]])
@pytest.mark.parametrize(
    ("old", "ours", "theirs"),
    [("dawn", "noon", "dusk"), ('"memory"', '"fix"', '"lesson"'), ("900", "950", "980")],
)
def test_a_conflict_is_left_alone_until_it_is_resolved(
    local, vault, tmp_path, style, old, ours, theirs
):
    _, path = saved(local, vault, "Fire at dawn\n\n```\nheat 900\n```")
    text, before = path.read_text("utf-8"), local.root()
    head, _, tail = text.rpartition(old)
    (tmp_path / "base").write_text(text, "utf-8")
    (tmp_path / "theirs").write_text(head + theirs + tail, "utf-8")
    path.write_text(head + ours + tail, "utf-8")
    subprocess.run(["git", "merge-file", *style, path, tmp_path / "base", tmp_path / "theirs"])
    conflicted = path.read_bytes()

    (problem,) = sync(local)
    assert "conflict markers" in problem
    assert (local.root(), path.read_bytes()) == (before, conflicted)
    path.write_text(head + theirs + tail, "utf-8")
    assert sync(local) == []
    assert local.root() != before


def test_markers_may_be_a_memorys_own_text_but_not_a_new_notes(local, vault):
    conflict = "<<<<<<< HEAD\nours\n=======\ntheirs\n>>>>>>> main"
    _, path = saved(local, vault, f"Git writes\n{conflict}")
    change(path, "writes", "leaves")
    (vault / "New.md").write_text(conflict)
    (problem,) = sync(local)
    assert "conflict markers" in problem
    assert local.texts() == [f"Git leaves\n{conflict}"]
