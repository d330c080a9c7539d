import itertools

import pytest

from tests.support.stores import exchange
from ygg.errors import NotFound, Refusal
from ygg.operations.review import actions
from ygg.store.sqlite import state


def live(local):
    return sorted(record["id"] for record in local.list(limit=0))


def edges(local, key):
    found = local.relations(id=key)
    return {(way, edge["rel_type"], edge["other_id"]) for way in found for edge in found[way]}


def snapshot(local):
    names = ("content", "tags", "pinned", "archived", "metadata")
    return {
        record["id"]: ([record[name] for name in names], edges(local, record["id"]))
        for record in local.list(limit=0, archived=True)
    }


def test_the_survivor_gains_everything_and_undo_takes_it_back(local, put):
    old = put(local, "Glaze twice", at=1, tags=["glaze"])
    new = put(local, "Glaze twice", at=2, tags=["glaze", "kiln"], pinned=True)
    question, doubt = local.save("Why is it patchy"), local.save("Once is enough", contradicts=new)
    local.relate(from_id=new, to_id=question, rel_type="solves")
    before = snapshot(local)
    assert local.review_apply()["archived"] == [new]
    kept = local.get(id=old)
    assert (kept["tags"], kept["pinned"], kept["archived"]) == (["glaze", "kiln"], True, False)
    assert edges(local, old) == {
        ("outgoing", "SOLVES", question),
        ("outgoing", "SUPERSEDES", new),
        ("incoming", "CONTRADICTS", doubt),
    }
    assert local.get(id=new)["archived"]
    assert local.review_apply() == {"batch": None, "merged": 0, "archived": [], "skipped": 0}
    local.review_undo()
    assert snapshot(local) == before
    with pytest.raises(NotFound):
        local.review_undo()


def test_an_edge_between_two_merged_groups_joins_their_survivors(local, put, monkeypatch):
    monkeypatch.setattr(actions, "_MERGES_AT_ONCE", 1)
    question, copied_question = (put(local, "Why is it patchy", at=at) for at in (1, 2))
    answer, copied_answer = (put(local, "Glaze twice", at=at) for at in (3, 4))
    local.relate(from_id=copied_answer, to_id=copied_question, rel_type="solves")
    before = snapshot(local)
    assert local.review_apply()["merged"] == 2
    assert ("outgoing", "SOLVES", question) in edges(local, answer)
    local.review_undo()
    assert snapshot(local) == before


def test_undo_leaves_later_changes_and_deletes_alone(local, put):
    old, new, gone = (put(local, "Glaze twice", at=at, tags=[f"t{at}"]) for at in (1, 2, 3))
    local.review_apply()
    with local.store.read() as db:
        journal = state.all_of(db, f"review_steps:{local.review()['undo']}")
    assert journal
    assert "Glaze" not in str(journal)
    assert "t2" not in str(journal)
    local.edit(id=old, tag=["mine"], content="Glaze thrice"), local.delete(id=gone)
    [step] = local.review_steps()
    assert (step["action"], step["id"]) == ("archived", new)
    undone = local.review_undo()
    assert undone["restored"] == sorted([old, new])
    assert [each["id"] for each in undone["skipped"]] == [gone]
    assert local.get(id=old)["tags"] == ["mine", "t1"]
    assert local.texts() == ["Glaze thrice", "Glaze twice"]


def test_machines_apart_keep_the_same_one(local, new_local):
    desktop = new_local("desktop")
    first = local.save("Glaze twice", tags=["a"])
    desktop.save("Glaze twice", tags=["b"])
    exchange(local, desktop)
    assert local.review_apply()["archived"] == desktop.review_apply()["archived"]
    exchange(local, desktop)
    assert live(local) == live(desktop) == [first]
    assert local.get(id=first)["tags"] == ["a", "b"]
    desktop.review_undo()
    assert len(live(desktop)) == 2


def test_opposite_choices_never_archive_both(local, new_local, put):
    desktop, pairs = new_local("desktop"), []
    clocks = [*itertools.product((100, 100.001, 200), repeat=2)] * 3
    for number in range(len(clocks)):
        pairs.append([put(local, f"text {number}"), put(local, f"text {number}")])
    exchange(local, desktop)
    for offset, (pair, times) in enumerate(zip(pairs, clocks, strict=True)):
        for machine, keep, at in zip((local, desktop), pair, times, strict=True):
            machine.set_clock(at + 4e9 * (offset % 2))
            machine.review_merge(keep=keep, ids=pair)
    exchange(local, desktop)
    for pair in pairs:
        (kept,) = set(pair) & set(live(local))
        assert [way for way, *_ in edges(local, kept)] == ["outgoing"]


def test_an_edit_that_a_merge_hid_is_raised(local, new_local, put):
    desktop = new_local("desktop")
    _, new = (put(local, "Glaze twice", at=at) for at in (1, 2))
    exchange(local, desktop)
    local.review_apply(), desktop.edit(id=new, content="Wax the foot first")
    assert local.review()["total"] == 0
    exchange(local, desktop)
    (issue,) = local.review()["issues"]
    assert (issue["kind"], issue["ids"]) == ("edited_after_merge", [new])
    local.edit(id=new, archived=False), local.edit(id=new, archived=True)
    assert local.review()["total"] == 0


def test_a_memory_whose_age_is_not_yet_known_is_not_merged(local, new_local):
    desktop = new_local("desktop")
    key = desktop.save("Glaze")
    first_change = desktop.shared_lines()
    local.save("Glaze twice", type="memory")
    desktop.edit(id=key, content="Glaze twice")
    desktop.edit(id=key, project="SHOP")
    local.take([line for line in desktop.shared_lines() if line not in first_change])
    assert local.review_apply()["skipped"] == 1
    local.take(first_change), local.review_apply()
    assert live(local) == [key]


def test_nothing_local_reaches_a_shared_change(local, put):
    hidden = put(local, "Glaze twice", at=1, local=True, tags=["hush"], pinned=True)
    shared, other = put(local, "Glaze twice", at=2), put(local, "Why is it patchy")
    local.relate(from_id=hidden, to_id=other, rel_type="solves")
    (issue,) = local.review()["issues"]
    assert (issue["keep"], issue["safe"]) == (shared, False)
    with pytest.raises(Refusal, match="keep the shared"):
        local.review_merge(keep=hidden, ids=issue["ids"])
    before = local.shared_lines()
    local.review_dismiss(ids=issue["ids"])
    assert local.shared_lines() == before
    local.review_archive(keep=hidden, ids=issue["ids"]), local.review_undo()
    local.review_merge(keep=shared, ids=issue["ids"])
    assert live(local) == sorted([shared, other])
    assert not any(b"loc_" in line or b"hush" in line for line in local.shared_lines())


def test_a_denial_is_never_merged_but_may_replace(local):
    use, avoid = local.save("Use port 80", tags=["old"]), local.save("Do not use port 80")
    with pytest.raises(Refusal, match="denies"):
        local.review_merge(keep=use, ids=[use, avoid])
    local.review_archive(keep=avoid, ids=[use, avoid])
    assert (live(local), local.get(id=avoid)["tags"]) == ([avoid], [])


def test_a_dismissal_travels_and_lasts_until_an_edit(local, new_local):
    desktop = new_local("desktop")
    use, _ = local.save("Use port 80"), local.save("Do not use port 80")
    (issue,) = local.review()["issues"]
    local.review_dismiss(ids=issue["ids"], issue=issue["id"])
    exchange(local, desktop)
    assert desktop.review()["total"] == 0
    desktop.edit(id=use, content="Always use port 80")
    assert desktop.review()["total"] == 1
    with pytest.raises(Refusal, match="edited meanwhile"):
        desktop.review_archive(ids=issue["ids"], keep=use, issue=issue["id"])
    local.review_undo()
    assert local.review()["total"] == 1


def test_a_merge_never_drops_tags_to_fit(local, put):
    pair = [put(local, "Glaze", tags=[f"{side}{n}" for n in range(40)]) for side in "ab"]
    assert local.review_apply()["merged"] == 0
    with pytest.raises(Refusal, match="64 tags"):
        local.review_merge(keep=pair[0], ids=pair)


def test_a_merge_keeps_cues_files_and_the_subject(local, put):
    old = put(local, "Glaze twice", at=1, **{"meta:ygg.when": "glazing"})
    new = local.save("glaze twice", when="firing", files=["kiln.py"])
    before = snapshot(local)
    for merge in (local.review_apply, lambda: local.review_merge(keep=old, ids=[old, new])):
        assert merge()["archived"] == [new]
        kept = local.get(id=old)
        assert (kept["when"], kept["files"]) == ("glazing; firing", ["kiln.py"])
        local.review_undo()
        assert snapshot(local) == before

    local.edit(id=new, subject="coats")
    assert local.review_merge(keep=old, ids=[old, new])["kept"] == old
    assert local.get(id=old)["subject"] == "coats"
    local.review_undo()
    put(local, "One coat will do", at=2, **{"meta:ygg.subject": "coats"})
    with pytest.raises(Refusal, match="would not be current"):
        local.review_merge(keep=old, ids=[old, new])
    assert local.review_apply()["archived"] == [old]
    assert local.texts() == ["glaze twice"]


@pytest.mark.parametrize("ending", ["", " today"])
def test_keeping_both_outlasts_a_move_and_a_third_copy(local, put, ending):
    text = "Cool the kiln slowly overnight before opening the heavy front door"
    both = [put(local, text, at=2), put(local, text + ending, at=3)]
    local.edit(id=both[0], content="Cool it"), local.edit(id=both[0], content=text)
    local.review_dismiss(ids=both)
    local.new_space(name="work")
    for space in ("work", "local", "shared"):
        local.move_some(project="shop", space=space)
        assert local.review()["total"] == 0
    both = live(local)
    third = put(local, text + ending, at=1)
    assert local.review_apply()["archived"] == [third]
    assert (live(local), local.review()["total"]) == (both, 0)
