from pathlib import Path

import pytest
import yaml

from ygg.errors import Refusal


def test_the_note_has_the_documented_name_and_form(ygg):
    key = ygg.remember("Use café: yes", "--project", "Checkout API", "--type", "decision")
    path = Path(ygg("materialize", "--id", key, "--project", "checkout api").out.strip())
    assert path == Path(f"vault/04-learnings/checkout-api-decision-ygg-{key[4:8]}.md").resolve()
    _, head, body = path.read_text("utf-8").split("---\n")
    fields = yaml.safe_load(head)
    assert list(fields) == "id type project scope confidence created_at source".split()
    assert (fields["id"], fields["confidence"]) == (key, "")
    assert body == "\n# decision: Checkout API\n\nUse café: yes\n"
    assert "not in that project" in ygg("materialize", key, "--project", "mill", code=2).err


def test_it_is_refreshed_unless_a_person_edited_it(local, tmp_path):
    key = local.save("Fire at dawn")
    first = Path(local.write_note(id=key, output_dir=str(tmp_path))["path"])
    local.edit(id=key, content="Fire at noon")
    assert local.write_note(id=key, output_dir=str(tmp_path))["path"] == str(first)
    edited = first.read_text().replace("at noon", "at noon, says Ada")
    first.write_text(edited)
    second = Path(local.write_note(id=key, output_dir=str(tmp_path))["path"])
    assert second != first
    assert first.read_text() == edited
    assert "says Ada" in edited


def test_memories_whose_short_ids_match_get_two_notes(local, tmp_path):
    keys = [f"ygg_abcd{digit * 28}" for digit in "01"]
    with local.store.write() as transaction:
        transaction.add(
            local.context.change(key, {"content": key, "project": "CON"}) for key in keys
        )
    paths = [Path(local.write_note(id=key, output_dir=str(tmp_path))["path"]) for key in keys]
    assert [path.read_text().split()[-1] for path in paths] == keys


@pytest.mark.needs("symlinks")
def test_a_root_confines_it(local, tmp_path):
    root, outside = tmp_path / "root", tmp_path / "outside"
    root.mkdir(), outside.mkdir()
    (root / "door").symlink_to(outside)
    key = local.save("Fire at dawn", project="../..")
    for folder in ("../outside", str(outside), "door", "door/deeper"):
        with pytest.raises(Refusal, match="must be inside"):
            local.write_note(id=key, output_dir=folder, root=str(root))
    path = Path(local.write_note(id=key, output_dir="notes", root=str(root))["path"])
    path.unlink(), path.symlink_to(outside / "target.md")
    assert (
        Path(local.write_note(id=key, output_dir="notes", root=str(root))["path"]).parent
        == root / "notes"
    )
    assert not list(outside.iterdir())


def test_a_delete_takes_it_even_if_it_was_filed_elsewhere(ygg):
    key, other = ygg.remember("Fire at dawn"), ygg.remember("Glaze twice")
    path, kept = (Path(ygg("materialize", each).out.strip()) for each in (key, other))
    moved = path.rename(path.parent.parent / "Firing.md")
    Path("vault/Diary.md").write_text(f"Today I saved\n\nid: {key}\n")
    ygg("delete", key)
    assert not moved.exists()
    assert kept.exists()
    assert Path("vault/Diary.md").exists()
    moved = kept.rename(moved)
    kept.parent.rmdir()
    ygg("delete", other)
    assert not moved.exists()


def test_a_folder_that_was_away_is_cleared_when_it_is_back(ygg, tmp_path):
    key = ygg.remember("Fire at dawn")
    path = Path(ygg("materialize", key, "--output-dir", tmp_path / "stick").out.strip())
    away = path.parent.rename(tmp_path / "away")
    ygg("delete", key)
    away.rename(path.parent)
    assert path.exists()
    ygg("list")
    assert not path.exists()
