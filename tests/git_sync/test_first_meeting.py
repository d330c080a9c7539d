"""A first sync that would delete many memories asks, on a terminal."""

import pytest

from tests.support.repositories import bare, carry, notes, snapshot
from ygg_sync.change import parse, tombstone


@pytest.fixture
def answers(monkeypatch):
    typed = []
    monkeypatch.setattr("ygg.cli.output.can_ask", lambda: True)
    monkeypatch.setattr("click.termui.visible_prompt_func", lambda _: typed.pop(0))
    return typed


@pytest.fixture
def here(ygg, new_local, monkeypatch):
    local = new_local("here")
    monkeypatch.setenv("YGG_HOME", str(local.home.path))
    return local


def tombstones(lines):
    return [tombstone(parse(line).key).line for line in lines]


def test_no_changes_nothing_and_yes_deletes_on_both_sides(ygg, here, local, tmp_path, answers):
    here.take([*notes(6), *tombstones(notes(5, 100))])
    local.take([*tombstones(notes(6)), *notes(5, 100), *notes(1, 200)])
    carry(local, stick := bare(tmp_path / "m.git"))
    before = snapshot(stick), here.root()
    answers.append("n")
    said = ygg("sync", "--repo", stick, "--auto", "on", code=2).err
    assert "would delete 11 memories" in said
    assert said.index("erased here") < said.index("note 5") < said.index("erased there")
    assert "note 104" in said
    assert (snapshot(stick), here.root()) == before
    assert here.repositories() == []
    answers.append("y")
    assert "deleted 11" in ygg("sync", "--repo", stick).out
    assert here.texts() == ["note 200"]


@pytest.mark.parametrize("why", ["ten", "--yes", "met before", "no terminal"])
def test_when_it_does_not_ask(ygg, here, local, tmp_path, answers, monkeypatch, why):
    stick, count = bare(tmp_path / "m.git"), 10 if why == "ten" else 11
    here.take(notes(count))
    if why == "met before":
        ygg("sync", "--repo", stick)
    if why == "no terminal":
        monkeypatch.setattr("ygg.cli.output.can_ask", lambda: False)
    local.take(tombstones(notes(30)))
    carry(local, stick)
    ygg("sync", "--repo", stick, *(["--yes"] if why == "--yes" else []))
    assert here.texts() == []


def test_what_is_salvaged_from_a_cut_bundle_is_asked_about_too(ygg, here, local, tmp_path, answers):
    here.take(notes(60))
    local.take(tombstones(notes(60)))
    carry(local, bundle := tmp_path / "m.bundle")
    bundle.write_bytes(bundle.read_bytes()[:-30])
    answers.append("")
    assert "more in global" in ygg("sync", "--bundle", bundle, code=2).err
    assert len(here.texts()) == 60
