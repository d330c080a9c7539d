"""What two machines did while apart, after they meet."""

import pytest

from tests.support.stores import exchange
from ygg import NotFound


@pytest.fixture
def apart(new_local):
    laptop, desktop = new_local("laptop"), new_local("desktop")
    laptop.set_clock(1000)
    desktop.set_clock(2000)
    key = laptop.save("original", tags=["old"])
    exchange(laptop, desktop)
    return laptop, desktop, key


def test_different_fields_both_survive(apart):
    laptop, desktop, key = apart
    laptop.edit(id=key, content="edited", tag=["a"])
    desktop.edit(id=key, pinned=True, tag=["b"], untag=["old"])
    exchange(laptop, desktop)
    shown = laptop.show(id=key)
    assert shown == desktop.show(id=key)
    assert [shown[name] for name in ("content", "pinned", "tags", "conflict")] == [
        "edited",
        True,
        ["a", "b"],
        False,
    ]


@pytest.mark.parametrize("kept", [0, 1])
def test_two_text_edits_are_a_conflict_until_one_is_chosen(apart, kept):
    laptop, desktop, key = apart
    laptop.edit(id=key, content="earlier")
    desktop.edit(id=key, content="later")
    exchange(laptop, desktop)
    shown = laptop.show(id=key)
    assert (shown["content"], shown["conflict"]) == ("later", True)
    assert [entry["set"]["content"] for entry in desktop.history(id=key)] == [
        "original",
        "earlier",
        "later",
    ]
    laptop.revert(id=key, change=shown["versions"][kept]["change"])
    exchange(laptop, desktop)
    shown = desktop.show(id=key)
    assert (shown["content"], shown["conflict"]) == (["earlier", "later"][kept], False)


def test_editing_a_text_that_both_wrote_is_no_conflict(apart):
    laptop, desktop, key = apart
    for each in (laptop, desktop):
        each.edit(id=key, content="same fix")
    exchange(laptop, desktop)
    assert not laptop.edit(id=key, content="next")["conflict"]


@pytest.mark.parametrize("flag", ["pinned", "archived"])
def test_clearing_a_flag_travels_from_a_slower_clock(apart, flag):
    laptop, desktop, key = apart
    desktop.edit(id=key, **{flag: True})
    exchange(laptop, desktop)
    laptop.edit(id=key, **{flag: False})
    exchange(laptop, desktop)
    assert desktop.get(id=key)[flag] is False


def test_a_relation_may_arrive_before_its_target(apart):
    laptop, desktop, key = apart
    before = set(laptop.shared_lines())
    target = laptop.save("the problem")
    targets = set(laptop.shared_lines()) - before
    laptop.relate(from_id=key, to_id=target, rel_type="solves")
    desktop.take([line for line in laptop.shared_lines() if line not in targets])
    assert desktop.relations(id=key)["outgoing"] == []
    exchange(laptop, desktop)
    assert desktop.relations(id=target)["incoming"][0]["other_id"] == key
    desktop.delete(id=target)
    assert desktop.relations(id=key)["outgoing"] == []


def test_a_delete_beats_a_later_edit_and_the_text_can_be_saved_again(apart):
    laptop, desktop, key = apart
    laptop.delete(id=key)
    desktop.edit(id=key, content="too late")
    again = laptop.save("original")
    exchange(desktop, laptop)
    with pytest.raises(NotFound, match="was deleted"):
        desktop.get(id=key)
    assert [record["id"] for record in desktop.list()] == [again]
    assert laptop.root() == desktop.root()


def test_one_text_saved_twice_shows_once_and_is_deleted_singly(apart):
    laptop, desktop, _ = apart
    keys = [each.save("fire slowly") for each in (laptop, desktop)]
    exchange(laptop, desktop)
    assert len(laptop.search(query="fire")) == 1
    assert laptop.delete(id=keys[0])["copies"] == [keys[1]]
    assert laptop.get(id=keys[1])["content"] == "fire slowly"


def test_private_travels_and_opposite_merges_end_in_one_project(apart):
    laptop, desktop, _ = apart
    desktop.save("other", project="store")
    laptop.set_project(project="shop", private=True)
    laptop.merge_projects(project="shop", into="store")
    desktop.merge_projects(project="store", into="shop")
    exchange(laptop, desktop)
    assert desktop.projects() == [{"name": "shop", "private": True, "local": False, "memories": 2}]
    assert laptop.texts(project="store") == ["original", "other"]
