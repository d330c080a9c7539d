import os
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.vaults import change, contents, note_of, properties, saved, sync
from ygg.errors import Refusal
from ygg.mirrors.vault import markdown
from ygg.system.files import userfiles


def test_notes_have_portable_names_tags_and_links(local, vault):
    question = local.save("Why: is it <patchy>?", project="CON")
    key, path = saved(local, vault, "Glaze twice", tags=["a b", "#x"], solves=question)
    assert path == vault / "shop" / f"glaze-twice-{key[4:12]}.md"
    assert (
        note_of(vault, question) == vault / "con-project" / f"why-is-it-patchy-{question[4:12]}.md"
    )
    assert properties(path)["tags"] == ["a-b", "x"]
    assert properties(path)["solves"] == [f"[[{note_of(vault, question).stem}]]"]
    before = local.root(), contents(vault)
    assert sync(local) == []
    assert (local.root(), contents(vault)) == before


def test_no_memory_is_changed_by_its_own_note(local, vault):
    awkward = st.sampled_from(
        [
            "---\n",
            "\r\n",
            "\r",
            "\ufeff",
            "\0",
            "\x85",
            "\u2028",
            ": ",
            '"',
            "#",
            "null",
            " ",
            "\x1a",
            "é",
        ]
    )
    text = st.lists(awkward | st.text(max_size=3), max_size=5).map("".join)

    @settings(max_examples=40)
    @given(text, text, text)
    def save(content, name, tag):
        local.save(f"{content}x{content}", project=f"p{name}", type=f"{name}t{name}", tags=[tag])

    save()
    before = local.root()
    assert sync(local) == []
    written = contents(vault)
    for path in written:
        os.utime(path, (1, 1))
    assert sync(local) == []
    assert (local.root(), contents(vault)) == (before, written)


def test_edits_reach_the_memory_and_the_file_is_left_as_saved(local, vault):
    key, path = saved(local, vault, "Fire at dawn", tags=["old", "a b"])
    for old, new in [("dawn", "noon"), ("noon", "dusk"), ("dusk", "dawn"), ("dawn", "ten")]:
        change(path, old, new)
        typed = path.read_bytes()
        assert sync(local) == []
        assert (local.get(id=key)["content"], path.read_bytes()) == (f"Fire at {new}", typed)
    change(path, '"old"', "new"), change(path, "pinned: false", "pinned: true")
    change(path, '"memory"', "lesson")
    sync(local)
    record = local.get(id=key)
    assert [record[name] for name in ("tags", "pinned", "type", "conflict")] == [
        ["a b", "new"],
        True,
        "lesson",
        False,
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_saving_in_another_encoding_is_no_edit(local, vault, encoding):
    key, path = saved(local, vault, "Café first\nthen glaze")
    text = path.read_text("utf-8")
    path.write_text(text + "\n\n", encoding, newline="\r\n")
    assert sync(local) == []
    assert len(local.history(id=key)) == 1
    path.write_text(text.replace("glaze", "thé"), encoding, newline="\r\n")
    sync(local)
    assert local.texts() == ["Café first\nthen thé"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1251"])
def test_a_note_keeps_its_encoding_while_that_can_spell_it(local, vault, encoding):
    text = "Привет, это заметка о сборке проекта."
    (path := vault / "mine.md").write_text(f"{text}\n", encoding, newline="\r\n")
    assert (sync(local), local.texts()) == ([], [text])
    note = path.read_bytes().decode(encoding)
    assert note.startswith("---\r\nid: ")
    assert note.endswith(f"{text}\r\n")
    key = note.split()[2].strip('"')
    local.edit(id=key, content="灌溉 🌱"), local.engine.upkeep()
    assert (sync(local), local.texts()) == ([], ["灌溉 🌱"])
    assert "灌溉 🌱" in path.read_text("utf-8" if encoding == "cp1251" else encoding)


def test_a_note_with_a_stray_byte_is_named_and_still_goes_with_its_memory(local, vault):
    key, path = saved(local, vault, "Привет")
    path.write_bytes(content := path.read_bytes() + b"\xff")
    assert "is not valid UTF-8" in sync(local)[0]
    assert (local.texts(), path.read_bytes()) == (["Привет"], content)
    local.delete(id=key), local.engine.upkeep()
    assert not path.exists()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_link_to_a_deleted_note_is_dropped_in_any_encoding(encoding):
    start, link = '---\ntitle: "Café"\nsolves:\n', '  - "[[secret-words-0123abcd]]"\n'
    note = f"{start}{link}---\nText".encode(encoding)
    assert markdown.without_links_to(note, {"0123abcd"}) == f"{start}---\nText".encode(encoding)


def test_an_edit_on_both_sides_keeps_both(local, vault):
    key, path = saved(local, vault, "Fire at dawn")
    change(path, "dawn", "dusk"), change(path, "tags: []", "tags: [mine]")
    local.edit(id=key, content="Fire at noon", tag=["theirs"], pinned=True)
    local.engine.upkeep()
    shown = local.show(id=key)
    assert {each["set"]["content"] for each in shown["versions"]} == {
        "Fire at dusk",
        "Fire at noon",
    }
    assert (properties(path)["tags"], properties(path)["pinned"]) == (["mine", "theirs"], True)
    assert "ygg_conflict" in properties(path)
    local.edit(id=key, content="Fire at ten", resolve=True), local.engine.upkeep()
    assert path.read_text().endswith("\nFire at ten\n")
    assert "ygg_conflict" not in properties(path)


def test_an_editor_that_missed_a_rewrite_undoes_nothing(local, vault):
    key, path = saved(local, vault, "Fire at dawn")
    buffer = path.read_text().replace("dawn", "noon")
    path.write_text(buffer), sync(local)
    local.edit(id=key, pinned=True), sync(local)
    path.write_text(buffer.replace("noon", "dusk")), sync(local)
    record = local.get(id=key)
    assert (record["content"], record["pinned"], record["conflict"]) == (
        "Fire at dusk",
        True,
        False,
    )


def test_a_save_during_a_rewrite_is_not_overwritten(local, vault, monkeypatch):
    key, path = saved(local, vault, "Fire at dawn")
    local.edit(id=key, pinned=True)
    stage = userfiles.create
    with monkeypatch.context() as patch:
        patch.setattr(
            userfiles, "create", lambda *given: (stage(*given), change(path, "dawn", "dusk"))
        )
        local.sync_vault()
    sync(local)
    assert local.texts() == ["Fire at dusk"]
    assert properties(path)["pinned"]


def test_a_new_note_becomes_a_memory_and_keeps_what_is_its_own(local, vault):
    saved(local, vault, "Glaze twice", project="My Shop")
    path = vault / "my-shop" / "Idea.md"
    typed = "---\n# mine\nid: 2024-01\naliases: [Plan]\ntags: kiln, #hot\n---\nBuild a shelf\n"
    typed = typed.replace(" #hot", " hot")
    path.write_text(typed)
    for name in ("Untitled.md", ".trash/Old.md", "Plan.excalidraw.md", "a.sync-conflict-1.md"):
        (vault / name).parent.mkdir(exist_ok=True)
        (vault / name).write_text("" if name == "Untitled.md" else "Not a memory")
    assert sync(local) == []
    record, _ = local.list()
    assert [record[name] for name in ("content", "project", "tags")] == [
        "Build a shelf",
        "My Shop",
        ["hot", "kiln"],
    ]
    assert note_of(vault, record["id"]) == path
    assert set(typed.splitlines()) <= set(path.read_text().splitlines())
    path.write_text(typed.replace("a shelf", "two shelves")), sync(local)
    assert local.texts() == ["Build two shelves", "Glaze twice"]
    assert not local.get(id=record["id"])["conflict"]


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("tags: []", "tags: [open", "not valid YAML"),
        ("---\nid", "id", "not valid YAML"),
        ("\n---\n\n", "\n\n", "not valid YAML"),
        ("pinned: false", "pinned: perhaps", "true or false"),
        ("tags: []", 'solves: "[[Nowhere]]"', "names no memory"),
        ("Fire at dawn", "", "blank"),
        ("Fire at dawn", "key ghp_" + "a1B2" * 9, "secret"),
        ('ygg_version: "', 'ygg_version: "0badf00d ', "has not reached"),
    ],
)
def test_a_bad_note_is_reported_and_left_alone_until_its_memory_goes(
    local, vault, old, new, reason
):
    key, path = saved(local, vault, "Fire at dawn")
    change(path, old, new)
    before = contents(vault)
    local.edit(id=key, content="Fire at noon"), local.engine.upkeep()
    (problem,) = sync(local)
    assert reason in problem
    assert local.vault_status()["left_alone"] == 1
    assert (contents(vault), local.texts()) == (before, ["Fire at noon"])
    local.delete(id=key), local.engine.upkeep()
    assert contents(vault) == {}


def test_links_are_read_and_follow_a_rename(local, vault):
    question, question_path = saved(local, vault, "Why is it patchy")
    key, path = saved(local, vault, "Glaze twice")
    question_path.rename(vault / "Patches.md")
    change(path, "tags: []", "solves: [[patches]]")
    (vault / "Doubt.md").write_text('---\ncontradicts: "[[Later]]"\n---\nOnce is enough')
    (vault / "Later.md").write_text("Thrice")
    assert sync(local) == []
    assert [edge["other_id"] for edge in local.relations(id=key)["outgoing"]] == [question]
    assert len(local.relations(id=properties(vault / "Doubt.md")["id"])["outgoing"]) == 1
    (vault / "Patches.md").rename(vault / "Spots.md"), sync(local)
    (link,) = properties(path)["solves"]
    assert link.startswith("[[Spots|")
    change(path, f'  - "{link}"\n', ""), sync(local)
    assert local.relations(id=key)["outgoing"] == []


def test_a_missing_file_or_folder_deletes_nothing(local, vault):
    key, path = saved(local, vault, "Fire at dawn")
    gone, gone_path = saved(local, vault, "Glaze twice")
    outside = path.rename(vault.parent / "aside.md")
    sync(local)
    assert path.exists()
    back = outside.rename(vault / "Firing.md")
    change(back, "dawn", "noon"), sync(local)
    assert note_of(vault, key) == back
    away = vault.rename(vault.parent / "away")
    local.delete(id=gone), local.edit(id=key, pinned=True), local.engine.upkeep()
    assert not vault.exists()
    assert local.vault_status()["is_behind"]
    vault.mkdir()
    assert "missing or empty" in sync(local)[0]
    assert not list(vault.iterdir())
    vault.rmdir()
    away.rename(vault), local.engine.upkeep()
    assert not gone_path.exists()
    assert (local.texts(), properties(back)["pinned"]) == (["Fire at noon"], True)


def test_a_copy_with_another_text_is_a_new_memory(local, vault):
    key, path = saved(local, vault, "Fire at dawn")
    copy = shutil.copy(path, vault / "Copy.md")
    sync(local), change(copy, "Fire at dawn", "Sweep up"), sync(local)
    assert local.texts() == ["Fire at dawn", "Sweep up"]
    assert note_of(vault, key) == path


def test_some_folders_are_refused(local, scratch_home):
    for folder in (scratch_home, local.home.path, "relative"):
        with pytest.raises(Refusal):
            local.set_vault(folder=str(folder))


def test_a_folder_that_cannot_be_listed_costs_only_itself(local, vault, monkeypatch):
    (vault / "locked").mkdir()
    scandir = os.scandir

    def guarded(path):
        if path == vault / "locked":
            raise PermissionError(13, "Permission denied", str(path))
        return scandir(path)

    monkeypatch.setattr(os, "scandir", guarded)
    local.save("Fire at dawn")
    assert sync(local) == ["it cannot be listed: Permission denied"]
    assert len(os.listdir(vault / "shop")) == 1
