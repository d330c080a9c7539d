"""Changing many memories in one step, and taking that back."""

import pytest

from tests.support.households import held, save
from tests.support.stores import exchange
from ygg.cli import output
from ygg.client import Client
from ygg.errors import NotFound, Refusal
from ygg.operations.memories import bulk
from ygg.store.transaction import Transaction

STEPS = [
    {"action": "archive"},
    {"action": "unarchive"},
    {"action": "pin"},
    {"action": "unpin"},
    {"action": "tag", "name": "acme, inc"},
    {"action": "untag", "name": "API"},
    {"action": "rename_tag", "name": "API", "to": "api"},
    {"action": "move", "to": "global"},
]


def state(local):
    names = ("tags", "pinned", "archived", "project", "scope", "metadata")
    listed = local.list(limit=0, archived=True)
    return {each["id"]: [each[name] for name in names] for each in listed}


def reasons(result):
    return {each["id"]: each["reason"] for each in result["skipped"]}


def test_each_step_does_what_its_preview_said_and_is_undone_whole(local):
    ids = [local.save("one", tags=["API"], pinned=True), local.save("two", tags=["API", "api"])]
    ids += [local.save("three", project="global"), local.save("four", tags=["acme, inc"])]
    local.supersede(id=ids[3], by=ids[2])
    before = state(local)
    for step in STEPS:
        root, plan = local.root(), local.change_many(ids=ids, dry_run=True, **step)
        assert local.root() == root
        done = local.change_many(ids=ids, **step)
        assert done == plan | {"dry_run": False, "undo": done["undo"]}
        differing = {id for id, now in state(local).items() if now != before[id]}
        assert differing == set(done["changed"]) != set()
        assert sorted(done["changed"] + done["unchanged"]) == sorted(ids)
        again = local.change_many(ids=ids, **step)
        assert (again["changed"], again["undo"]) == ([], None)
        assert local.undo() == {"batch": done["undo"], "restored": sorted(differing), "skipped": []}
        assert state(local) == before
    local.change_many(action="rename_tag", name="API", to="api", all=True)
    assert [local.get(id=id)["tags"] for id in ids[:2]] == [["api"], ["api"]]


def test_filters_mean_what_they_do_for_list_and_ids_narrow_them(local):
    old, other = local.save("one", tags=["old"]), local.save("two", tags=["old"], type="fix")
    local.edit(id=local.save("three", tags=["old"]), archived=True), local.save("four")
    for filters in ({"tag": "old"}, {"tag": "old", "archived": True}, {"type": "fix"}):
        plan = local.change_many(action="delete", dry_run=True, **filters)
        assert plan["changed"] == [each["id"] for each in local.list(**filters)]
        assert plan["changed"] == local.list_ids(**filters)
    local.save("late", tags=["old"]), local.edit(id=other, untag=["old"])
    done = local.change_many(action="delete", ids=[old[4:14], old, other, "ygg_0000"], tag="old")
    assert (done["changed"], done["can_undo"], done["undo"]) == ([old], False, None)
    assert [*reasons(done)] == ["ygg_0000", other]
    assert local.texts() == ["four", "late", "two"]


def test_it_is_all_or_nothing_and_bad_requests_change_nothing(local, monkeypatch):
    full = local.save("one", tags=[f"t{number}" for number in range(64)])
    ids, before = [full, local.save("two"), local.save("three")], state(local)
    for wrong in (
        {"action": "delete"},
        {"action": "delete", "project": ""},
        {"action": "delete", "archived": True},
        {"action": "delete", "projet": "shop"},
        {"action": "tag", "ids": ids, "name": " "},
        {"action": "tag", "ids": ids, "name": "x" * 300},
        {"action": "rename_tag", "ids": ids, "name": "t1"},
        {"action": "delete", "ids": ids, "name": "t1"},
        {"action": "pin", "ids": [full] * (bulk.MAX_MEMORIES + 1)},
    ):
        with pytest.raises(Refusal):
            local.change_many(**wrong)
    assert local.change_many(action="delete", ids=[], project="shop")["changed"] == []

    def add_and_fail(transaction, changes, add=Transaction.add):
        add(transaction, changes)
        raise OSError

    with monkeypatch.context() as patch, pytest.raises(OSError):  # noqa: PT011, PT012
        patch.setattr(Transaction, "add", add_and_fail)
        local.change_many(action="archive", ids=ids)
    assert state(local) == before
    done = local.change_many(action="tag", ids=ids, name="new")
    assert (done["changed"], reasons(done)) == (ids[1:], {full: "a memory takes at most 64 tags"})


def test_undo_restores_only_what_was_not_changed_since(local, new_local):
    desktop = new_local("desktop")
    ids = plain, edited, twice, replaced, gone = [local.save(text) for text in "abcde"]
    step = local.change_many(action="archive", ids=ids)["undo"]
    exchange(local, desktop)
    desktop.edit(id=edited, content="b, mended"), desktop.delete(id=gone)
    desktop.edit(id=twice, archived=False), desktop.edit(id=twice, archived=True)
    desktop.supersede(id=replaced)
    exchange(local, desktop)
    # A later step that was undone has changed nothing.
    local.undo(batch=local.change_many(action="unarchive", ids=[plain])["undo"])
    with pytest.raises(NotFound):
        local.review_undo()

    undone = local.undo(batch=step)
    assert undone["restored"] == sorted([plain, edited])
    assert reasons(undone) == {
        twice: "it was changed since",
        replaced: "it was changed since",
        gone: "it was deleted or moved since",
    }
    assert local.texts() == ["a", "b, mended"]
    with pytest.raises(NotFound, match="undone already"):
        local.undo(batch=step)


def test_a_move_to_another_space_shows_its_readers_and_must_name_it(house):
    laptop, hub, desk = house.chain("laptop", "hub", "desk")
    client = laptop.client
    client.new_space("work"), client.share_space("work", "hub"), client.move_project("hr", "work")
    ids = [save(laptop, text, "hr", tags=["pay"])["id"] for text in ("Pay monthly", "Hire slowly")]
    client.relate(ids[0], "solves", save(laptop, "When to pay", "hr")["id"])
    ids += [save(laptop, "Use cents")["id"], save(laptop, "My own", "diary")["id"]]
    ids[3] = client.edit(ids[3], space="local")["id"]
    house.settle()

    plan = client.change_many("move", ids, to="shop", dry_run=True)
    counts = {"space": "shared", "memories": 2, "stay_local": 1, "cut_relations": 1}
    assert plan["move"].items() >= (counts | {"gain": ["desk"], "erase": []}).items()
    assert not plan["can_undo"]
    for named in (None, "work"):
        with pytest.raises(Refusal, match="nothing was moved"):
            client.change_many("move", ids, to="shop", to_space=named)
    done = client.change_many("move", ids, to="shop", to_space="shared")
    house.settle()
    assert sorted(done["changed"]) == sorted(each["id"] for each in client.list("shop"))
    assert [text for text, _ in held(desk)] == ["Hire slowly", "Pay monthly", "Use cents"]
    assert ("My own", "local") in held(laptop)

    back = client.change_many("move", to="hr", to_space="work", tag="pay")
    assert (back["move"]["erase"], back["undo"]) == (["desk"], None)
    step = client.change_many("move", [ids[2]], to="blog")["undo"]
    client.move_project("shop", "work")
    assert "another space" in reasons(client.undo(step))[ids[2]]
    house.settle()
    assert held(desk) == [("Use cents", "shared")]
    assert len(held(hub)) == 4


def test_a_move_within_a_space_names_its_new_readers(local):
    own, plain = local.save("I dislike glazing", project="diary"), local.save("Glaze twice")
    local.set_project(project="diary", private=True)
    local.new_token(name="ci", project="blog"), local.new_token(name="phone")

    def gain(id, to):
        return local.change_many(action="move", ids=[id], to=to, dry_run=True)["move"]["gain"]

    assert (gain(plain, "diary"), gain(plain, "blog")) == ([], ["the token ci"])
    assert gain(own, "shop") == ["agents in other projects", "the token phone"]


def test_the_verbs_take_ids_or_filters_and_ask_first(ygg, monkeypatch):
    ids = [ygg.remember(text, "--tag", "API") for text in ("one", "two", "three")]
    assert ygg.json("pin", ids[0])["pinned"]
    assert ygg("pin", *ids).out == "pinned 2 memories; 1 needed no change\n"
    assert "Add --yes" in ygg("archive", "--tag", "API", code=2).err
    assert "would archive 3 memories" in ygg("archive", "--tag", "API", "--dry-run").out
    for unclear in (["archive"], ["delete", "--archived", "-y"], ["tag", "add", "x", "-y"]):
        ygg(*unclear, code=2)
    step = ygg.json("archive", "--project", "shop", "--yes")["undo"]
    assert ygg("tag", "rename", "API", "api", "-y").out == "retagged 3 memories\n"
    assert ygg("unarchive", "--tag", "api", "-y").out == "restored 3 memories\n"
    assert ygg("undo", step, code=1).out == "nothing was changed back\n"
    assert "no memory has the id ffff" in ygg("tag", "add", "new", ids[0], "ffff", code=1).err
    assert ygg("undo").out == "undone: tag, for 1 memory\n"
    ygg("archive", ids[1])
    assert "1 archived or earlier" in ygg("delete", "--tag", "api", "--dry-run").err
    ygg("unarchive", ids[1])
    ygg("tag", "remove", "api", ids[0])
    assert "It cannot be undone" in ygg("delete", "--tag", "api", code=2).err

    def confirm_late(*_, **__):
        Client().remember("four", tags=["api"])

    monkeypatch.setattr(output, "confirm", confirm_late)
    assert ygg("delete", "--tag", "api").out == "deleted 2 memories\n"
    assert [each["content"] for each in ygg.json("list")] == ["four", "one"]
