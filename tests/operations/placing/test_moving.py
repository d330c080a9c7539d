"""Moving a project between spaces, also while other machines are away."""

import itertools

import pytest

from tests.support.spaces import lines_of, move, sync
from tests.support.stores import files_holding
from ygg.errors import NotFound
from ygg.operations.placing import moving
from ygg_sync.change import tombstone


@pytest.fixture
def work(local):
    return local.new_space(name="work")["id"]


def facts(local, id):
    shown = local.show(id=id)
    edges = {
        way: [(edge["rel_type"], edge["other_content"]) for edge in edges]
        for way, edges in shown["relations"].items()
    }
    texts = [entry["set"]["content"] for entry in local.history(id=id) if "content" in entry["set"]]
    kept = ("content", "tags", "pinned", "archived", "created_at", "conflict", "access_count")
    return {name: shown[name] for name in kept}, edges, texts


def test_everything_of_a_memory_stays_and_old_ids_work_through_every_move(local, work):
    old = local.save("Use floats", project="billing")
    id = local.save("Use cents", project="billing", tags=["money"], pinned=True, supersedes=old)
    base = local.get(id=id)["change"]
    local.edit(id=id, content="Use integer cents")
    local.edit(id=id, content="Use whole cents", base=base)
    local.set_project(project="billing", private=True)
    local.search(query="cents", project="billing")
    local.engine.upkeep()
    before, ids = [facts(local, each) for each in (id, old)], [id]
    assert before[0][0]["conflict"]
    for space in ("work", "local", "shared", "work"):
        move(local, "billing", space)
        assert [facts(local, each) for each in (id, old)] == before
        now = local.get(id=id)
        assert (now["space"], local.save(f"New in {space}", project="billing")[:3]) == (
            space,
            now["id"][:3],
        )
        assert local.get(id=old)["metadata"]["superseded_by"] == now["id"]
        for earlier in ids:
            for reference in (earlier, earlier[:12], earlier[:16], earlier[4:]):
                assert local.get(id=reference)["id"] == now["id"]
        ids.append(now["id"])
        assert [each["private"] for each in local.projects()] == [True]


def test_an_outsider_erases_the_project_and_its_name(local, work, new_local):
    desktop = new_local("desktop")
    local.save("Cents, never floats", project="billing")
    local.set_project(project="billing", private=True)
    sync(local, desktop, "shared")
    move(local, "billing", "work")
    sync(local, desktop, "shared")
    desktop.engine.upkeep()
    desktop.engine.close()
    for word in ("floats", "billing", work):
        assert files_holding(desktop.home.path, word) == []


def test_a_relation_that_would_cross_is_cut_until_the_other_end_follows(local, work):
    bug = local.save("Totals are off", project="shop")
    fix = local.save("Round once", project="billing", solves=bug)
    assert local.preview_move(project="billing", space="work")["cut_relations"] == 1
    move(local, "billing", "work")
    assert local.relations(id=fix) == {"outgoing": [], "incoming": []}
    assert bug.encode() not in b"".join(lines_of(local, work))
    move(local, "shop", "work")
    assert local.relations(id=fix)["outgoing"][0]["other_content"] == "Totals are off"


def test_relations_between_shared_and_local_survive_both_ways(local):
    one, two = (local.save(text, project="shop") for text in ("One", "Two"))
    id = local.save("Mine", project="diary", solves=one)
    local.relate(from_id=two, to_id=id, rel_type="contradicts")
    before = facts(local, id)
    for space in ("local", "shared"):
        assert local.preview_move(project="diary", space=space)["cut_relations"] == 0
        move(local, "diary", space)
        assert facts(local, id) == before
        assert b"loc_" not in b"".join(lines_of(local, "shared"))


def test_a_memory_kept_local_on_purpose_does_not_go_with_its_project(local, work):
    local.set_project(project="billing", local=True)
    private = local.save("My salary", project="billing")
    local.set_project(project="billing", local=False)
    local.save("Cents", project="billing")
    assert local.preview_move(project="billing", space="work")["stay_local"] == 1
    move(local, "billing", "work")
    assert local.get(id=private)["space"] == "local"


@pytest.mark.parametrize(
    ("source", "target"), [("shared", "work"), ("local", "work"), ("work", "shared")]
)
def test_a_move_that_stops_half_way_loses_nothing_and_can_be_finished(
    local, work, monkeypatch, source, target
):
    monkeypatch.setattr(moving, "MEMORIES_PER_WRITE", 2)
    move(local, "billing", source)
    ids = [local.save("Note 0", project="billing")]
    ids += [local.save(f"Note {n}", project="billing", solves=ids[0]) for n in range(1, 5)]
    texts = local.texts()
    assert local.move_some(project="billing", space=target) == {"moved": 2, "left": 3}
    assert local.texts() == texts
    move(local, "billing", target)
    assert local.texts(space=target) == texts
    assert len(local.relations(id=ids[0])["incoming"]) == 4


@pytest.fixture
def apart(local, work, new_local):
    """A memory that two members and an outsider hold. The first member then moves it."""
    member, outsider = new_local("member"), new_local("outsider")
    id = local.save("Use floats", project="billing")
    sync(local, member, "shared", work)
    sync(local, outsider, "shared")
    move(local, "billing", "work")
    sync(local, outsider, "shared")
    meetings = {
        "outsider": lambda: sync(member, outsider, "shared"),
        "work": lambda: sync(member, local, work),
        "both": lambda: sync(member, local, "shared", work),
    }
    return id, member, meetings


ORDERS = [*itertools.permutations(["outsider", "work"]), ("both",)]


@pytest.mark.parametrize("order", ORDERS)
def test_a_members_late_edit_is_carried_over_whichever_it_hears_first(local, apart, order):
    id, member, meetings = apart
    member.edit(id=id, content="Use cents", tag=["late"])
    for meeting in (*order, "both"):
        meetings[meeting]()
    for each in (local, member):
        [record] = each.list()
        assert (record["content"], record["tags"], record["space"], record["conflict"]) == (
            "Use cents",
            ["late"],
            "work",
            False,
        )
        assert len(each.history(id=id)) == 2


@pytest.mark.parametrize("order", ORDERS)
def test_a_members_late_delete_reaches_the_moved_memory(local, apart, order):
    id, member, meetings = apart
    member.delete(id=id)
    for meeting in (*order, "both"):
        meetings[meeting]()
    assert local.texts() == member.texts() == []
    with pytest.raises(NotFound):
        local.get(id=id)


def test_two_members_that_make_the_same_move_write_the_same_bytes(local, work, new_local):
    member = new_local("member")
    id = local.save("Use floats", project="billing")
    local.edit(id=id, content="Use cents")
    sync(local, member, "shared", work)
    for each in (local, member):
        move(each, "billing", "work")
    ours, theirs = (
        [line for line in lines_of(each) if b"spm_" in line] for each in (local, member)
    )
    assert ours == theirs != []


def test_an_edit_that_meets_a_true_delete_leaves_no_copy(local, work, new_local):
    member = new_local("member")
    id = local.save("The vault code is in the drawer")
    sync(local, member, "shared", work)
    member.edit(id=id, content="The vault code is under the mat")
    local.delete(id=id)
    sync(local, member, "shared", work)
    for each in (local, member):
        each.engine.upkeep()
        assert [line for line in lines_of(each) if id[4:].encode() in line] == [tombstone(id).line]
        assert each.texts() == []
        each.engine.close()
        assert files_holding(each.home.path, "vault code") == []
