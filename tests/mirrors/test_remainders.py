"""When a memory goes where a folder cannot follow, ygg's part of its notes goes, and no more."""

import re
from pathlib import Path

import pytest

from tests.support import spaces
from tests.support.spaces import lines_of, move
from tests.support.vaults import change, contents, note_of, properties, saved, sync
from ygg.importers import formats
from ygg.importers.report import Report
from ygg.mirrors.instructions import blocks
from ygg.mirrors.vault import hashes

TEXT = "Zebra invoices round up\n\nQuagga refunds round down"
YGGS = re.compile("zebra|quagga|billing|lesson|money|ygg-cli|ygg_version|[0-9a-f]{8}", re.I)


@pytest.fixture(params=["moved elsewhere", "moved here", "left"])
def departure(request, local, new_local):
    """Runs before anything is saved, and returns what takes `billing` out of the notes' reach."""
    other = new_local("desktop")
    mover = other if request.param == "moved elsewhere" else local
    work = mover.new_space(name="work")["id"]
    if request.param == "left":
        move(local, "billing", "work")

    def depart():
        if request.param == "left":
            spaces.sync(local, other, work)
            local.erase_space(space="work", force=True)
        else:
            spaces.sync(local, other, "shared")
            move(mover, "billing", "work")
            spaces.sync(local, other, "shared")
        local.engine.upkeep()

    depart.kind = request.param
    return depart


@pytest.fixture
def notes(local, vault, departure):
    if departure.kind == "left":
        local.set_vault(folder=str(vault), spaces=["shared", "local", "work"])
    return vault


def note_in(local, notes, text=TEXT):
    return saved(local, notes, text, project="billing", type="lesson", tags=["money"])


def append(path, text):
    path.write_text(path.read_text() + text)


def all_that_is_in(folder):
    return "\n".join(
        f"{path.relative_to(folder)}\n{path.read_text() if path.is_file() else ''}"
        for path in folder.rglob("[!.]*")
    )


def test_own_front_matter_stays_and_never_becomes_a_memory(local, notes, departure):
    _, note = note_in(local, notes)
    note_in(local, notes, "Zebra with nothing of mine")
    change(note, "pinned: false", "pinned: false\n# ask Sam\nmood: good")
    assert sync(local) == []
    departure()
    assert sync(local) == []
    (kept,) = contents(notes)
    assert kept.read_text() == "---\n# ask Sam\nmood: good\nygg_ignore: true\n---\n"
    assert not YGGS.search(all_that_is_in(notes))

    before = lines_of(local)
    append(kept.rename(notes / "Mine.md"), "\nA later thought\n")
    assert sync(local) == []
    read = formats.READERS["obsidian"](notes, Report())
    assert (list(read), lines_of(local)) == ([], before)


def test_unread_commentary_and_tags_are_kept(local, notes, departure):
    key, note = note_in(local, notes)
    change(note, '  - "money"\n', '  - "money"\n  - mine\n')
    append(note, "\nI doubt that.\n")
    departure()
    assert sync(local) == []
    if departure.kind == "moved here":
        now = local.get(id=key)
        assert ("I doubt that." in now["content"], "mine" in now["tags"]) == (True, True)
        assert contents(notes) == {}
    else:
        (kept,) = contents(notes)
        assert ("I doubt that." in kept.read_text(), properties(kept)["tags"]) == (True, ["mine"])
        assert not YGGS.search(all_that_is_in(notes))
        assert local.texts() == []


def test_an_unread_edit_of_the_text_is_saved(local, notes, departure):
    _, note = note_in(local, notes)
    change(note, "round down", "round to even")
    change(note, "pinned: false", "pinned: false\nmood: good")
    departure()
    assert sync(local) == []
    (memory,) = local.list()
    assert (memory["content"], memory["conflict"]) == (TEXT.replace("down", "to even"), False)
    assert not any(b"to even" in line for line in lines_of(local, "shared"))
    if departure.kind != "moved here":
        assert properties(note_of(notes, memory["id"]))["mood"] == "good"
        assert memory["id"] in str(local.review())


def test_a_former_vault_keeps_only_the_persons_part(local, notes, departure, tmp_path):
    _, note = note_in(local, notes)
    note_in(local, notes, "Zebra with nothing of mine")
    local.set_vault(folder=str(tmp_path / "next"))
    change(note, "round up\n", "round up\nWhy, though?\n")
    change(note, "pinned: false", "pinned: false\nmood: good")
    departure()
    (kept,) = contents(notes)
    assert kept.read_text() == "---\nmood: good\nygg_ignore: true\n---\n\nWhy, though?\n"
    assert not YGGS.search(all_that_is_in(notes))


@pytest.mark.parametrize("departure", ["moved elsewhere", "left"], indirect=True)
@pytest.mark.parametrize("where", ["copies", "notes/copies"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_so_does_a_materialized_copy(local, notes, departure, tmp_path, where, encoding):
    folder = tmp_path / where
    keys = [note_in(local, notes, text)[0] for text in (TEXT, "Zebra with nothing of mine")]
    copy, _ = (Path(local.write_note(id=key, output_dir=str(folder))["path"]) for key in keys)
    change(copy, "---\n\n", "tags: [mine]\n---\n\nAbove.\n")
    change(copy, "round down", "round down (says Sam)")
    copy.write_text(copy.read_text() + "\nBelow.\n", encoding, newline="\r\n")
    departure()
    assert sync(local) == []
    (kept,) = contents(folder)
    assert kept.read_text().split() == (
        "--- tags: [mine] ygg_ignore: true --- Above. (says Sam) Below.".split()
    )
    assert (YGGS.search(all_that_is_in(folder)), local.texts()) == (None, [])


@pytest.mark.parametrize("departure", ["moved elsewhere"], indirect=True)
def test_a_note_that_began_as_the_persons_keeps_its_name_and_properties(local, notes, departure):
    mine = notes / "Rounding.md"
    mine.write_text(f"---\nid: 7\nsource: the wiki\nproject: billing\n---\n{TEXT}\n")
    assert sync(local) == []
    departure()
    assert mine.read_text() == "---\nid: 7\nsource: the wiki\nygg_ignore: true\n---\n"


@pytest.mark.parametrize("departure", ["moved elsewhere"], indirect=True)
@pytest.mark.parametrize(
    "damage", [("pinned: false", "mood: [good"), ("\n---\n", "\nmood: good\n")]
)
def test_broken_front_matter_loses_nothing_of_the_persons(local, notes, departure, damage):
    change(note_in(local, notes)[1], *damage)
    departure()
    assert (sync(local), local.texts()) == ([], [])
    assert "good" in all_that_is_in(notes)
    assert not re.search("(?i)zebra|billing|[0-9a-f]{8}", all_that_is_in(notes))


@pytest.mark.parametrize("departure", ["moved elsewhere"], indirect=True)
def test_an_instruction_file_keeps_what_is_around_its_block(local, departure, tmp_path):
    local.save(TEXT, project="billing")
    (file := tmp_path / "AGENTS.md").write_text("Mine\n")
    blocks.export(local.context, file, blocks.BlockContents("billing", None, 10, 2000, False))
    append(file, "Also mine\n")
    assert "Zebra" in file.read_text()
    departure()
    assert not re.search("(?i)zebra|ygg_[0-9a-f]{8}", left := file.read_text())
    assert (left.startswith("Mine\n"), left.endswith("Also mine\n")) == (True, True)


def test_hashes_of_whole_texts_alone_find_them(local):
    """Release 0.2 took no others."""
    key = local.save(TEXT, tags=["money"])
    with local.store.read() as db:
        known = [each for each in hashes.of_texts(spaces.changes.of_key(db, key)) if len(each) == 8]
    assert hashes.without_text(f"A\n{TEXT}\nB", known).split() == ["A", "B"]
    assert hashes.has_property(known, "tags", "money")
