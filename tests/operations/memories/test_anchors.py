import json

import pytest

from tests.support.checkouts import repository
from tests.support.spaces import standing_in
from ygg.errors import Refusal
from ygg.store.projections import search_index
from ygg.store.writes.applicability_fields import file_metadata
from ygg.system.places import anchors

FILES = ["src/pay.py", "src/tax/vat.py", "app/[id].tsx"]


@pytest.fixture
def shop(tmp_path):
    return repository(tmp_path / "shop", files=FILES)


def save(run, content, **fields):
    return run("remember", content=content, project="shop", **fields)


def test_a_cue_is_searched_and_can_be_changed(local):
    key = local.save("Amounts are whole cents", when="adding a money column")
    assert local.injection(prompt="add a money column for fees", project="shop")["ids"] == [key]
    assert local.edit(id=key, when="")["when"] is None
    assert local.search(query="money column") == []


def test_files_count_from_the_top_however_they_are_named(local, shop):
    given = ["pay.py", str(shop / "src" / "tax"), "../app/[id].tsx", "*.sql", "new.py"]
    saved = save(standing_in(local, shop / "src"), "Mind these", files=given)
    assert saved["files"] == ["*.sql", "app/[id].tsx", "src/new.py", "src/pay.py", "src/tax"]
    assert saved["file_marks"] == {}


def test_paths_in_the_text_count_if_they_exist(local, shop):
    text = "See `src/pay.py:12`, (src/tax/vat.py). Not src/no.py, and/or ../shop, e.g. /etc/hosts"
    assert save(standing_in(local, shop), text)["files"] == ["src/pay.py", "src/tax/vat.py"]


@pytest.mark.parametrize("path", ["../other.py", "/etc/hosts", "a\0b", "x" * 2000])
def test_a_bad_path_is_refused(local, shop, path):
    with pytest.raises(Refusal, match=r"inside its project|at most"):
        save(standing_in(local, shop), "Mind it", files=[path])
    assert local.texts() == []


def test_a_file_is_marked_only_in_its_own_checkout_until_it_is_named_again(local, shop, tmp_path):
    run = standing_in(local, shop)
    key = save(run, "Mind these", files=FILES)["id"]
    (shop / FILES[0]).write_text("other text")
    (shop / FILES[1]).unlink()
    (shop / FILES[2]).write_bytes(f"{FILES[2]}\r\n".encode())

    assert run("get", id=key)["file_marks"] == {FILES[0]: "changed", FILES[1]: "gone"}
    for elsewhere in (tmp_path, tmp_path / "user" / "shop"):
        elsewhere.mkdir(exist_ok=True)
        assert standing_in(local, elsewhere)("get", id=key)["file_marks"] == {}
    renewed = run("edit", id=key, files=FILES[:1])
    assert (renewed["files"], renewed["file_marks"]) == (FILES[:1], {})


def test_a_new_text_follows_a_renamed_file(local, shop):
    run = standing_in(local, shop)
    key = save(run, "Payments are in src/pay.py")["id"]
    (shop / "src/pay.py").rename(shop / "src/payments.py")
    edited = run("edit", id=key, content="Payments are in src/payments.py")
    assert (edited["files"], edited["file_marks"]) == (["src/payments.py"], {})


def test_saving_again_adds_the_cue_and_the_files(local, shop):
    run = standing_in(local, shop)
    key = save(run, "Mind it")["id"]
    again = save(run, "Mind it", when="paying", files=FILES[:1])
    assert (again["id"], again["when"], again["files"]) == (key, "paying", FILES[:1])


def test_the_memories_about_a_file(local):
    keys = [
        local.save(f"About {path}", metadata=file_metadata([path]))
        for path in ("src/tax/vat.py", "src", "*.py", "src/*.py", "src/ta", "docs/**")
    ]
    local.save("Elsewhere", project="kiln", files=["src"])
    with local.store.read() as db:
        found = search_index.about_file(
            db, "src/tax/vat.py", local.context.scope(db).of_project("shop")
        )
    assert [memory.key for memory in found] == [keys[0], keys[2], keys[1]]


@pytest.mark.parametrize(
    ("glob", "matches"),
    [("src/**/*.{ts,tsx}", True), ("**/a.tsx", True), ("src/*", True), ("*.ts", False)],
)
def test_globs(glob, matches):
    assert anchors.covers(glob, "src/a.tsx") is matches


def test_the_command_line_saves_shows_and_edits_them(ygg, shop):
    saved = json.loads(ygg("remember", "Mind it", "--about", FILES[0], "--when", "paying").out)
    (shop / FILES[0]).unlink()
    assert "when: paying\nabout: src/pay.py (gone)" in ygg("show", saved["id"]).out
    assert "src/pay.py (gone)" in ygg("recall", "paying").out
    assert json.loads(ygg("edit", saved["id"], "--about", "", "--json").out)["files"] == []
