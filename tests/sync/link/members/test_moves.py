"""A move among three machines, of which one is away."""

import pytest

from tests.support.households import held, save
from ygg import Refusal
from ygg.operations.placing import moving
from ygg.operations.tools.catalog import operation_for
from ygg.setup.doctor import external


def tool(machine, name, here="billing", **given):
    return machine.engine.run(operation_for(name), {"tool": name, "given": given, "project": here})


def handovers(machine):
    return [(each["task"], each["space"]) for each in machine.client.handovers(all=True)]


def hand_over(machine, **work):
    machine.client.save_handover(current_project="billing", host="claude", session="s-1", work=work)


@pytest.mark.parametrize("by_edit", [False, True])
@pytest.mark.parametrize("members", [["hub", "desk"], ["hub"], []])
def test_what_an_absent_machine_did_outlasts_the_move(house, members, by_edit):
    laptop, hub, desk = house.chain("laptop", "hub", "desk")
    laptop.client.new_space("work")
    for name in members:
        laptop.client.share_space("work", name)
    laptop.client.move_project("ledger", "work")
    edited, deleted = (save(laptop, text)["id"] for text in ("Use floats", "The pin is zq001qz"))
    house.settle()
    desk.go()
    desk.client.edit(edited, "Use cents")
    desk.client.delete(deleted)

    if by_edit:
        plan = laptop.client.change_many("move", [edited], to="ledger", dry_run=True)["move"]
        for id in (edited, deleted):
            assert laptop.client.edit(id, project="ledger")["space"] == "work"
    else:
        plan = laptop.client.move_project("billing", "work")
    assert (plan["gain"], plan["erase"]) == ([], sorted({"hub", "desk"} - set(members)))
    house.settle()
    desk.come()
    house.settle()

    if "desk" in members:
        assert held(laptop) == held(hub) == held(desk) == [("Use cents", "work")]
    else:
        assert held(desk) == [("Use cents", "local")]
        assert [space for _, space in held(laptop)] == ["work"]
        for name in sorted({"hub", "desk"} - set(members)):
            laptop.client.share_space("work", name)
        house.settle()
        assert held(laptop) == held(hub) == held(desk) == [("Use cents", "work")]
    assert laptop.traces() == hub.traces() == desk.traces() == set()


def test_an_edit_in_the_new_space_and_a_late_one_are_both_kept(house):
    laptop, hub, desk = house.chain("laptop", "hub", "desk")
    laptop.client.new_space("work", like="shared")
    id = save(laptop, "Use floats")["id"]
    house.settle()
    desk.go()
    desk.client.edit(id, "Use zq001qz")
    laptop.client.move_project("billing", "work")
    hub.client.edit(id, "Use zq002qz")
    desk.come()
    house.settle()
    for each in (laptop, hub, desk):
        [record] = each.client.list()
        assert (record["conflict"], each.texts()) == (True, {"zq001qz", "zq002qz"})


@pytest.mark.parametrize("chosen", ["work", "team", "shared"])
def test_two_moves_fail_the_doctor_and_its_advice_leaves_one_copy(house, chosen):
    laptop, hub, desk = everyone = house.chain("laptop", "hub", "desk")
    for name in ("work", "team"):
        laptop.client.new_space(name, like="shared")
    ids = [save(laptop, f"Note {number}")["id"] for number in range(3)]
    house.settle()
    desk.go()
    laptop.client.move_project("billing", "work")
    desk.client.move_project("billing", "team")
    laptop.client.edit(ids[0], "From the laptop")
    desk.client.edit(ids[1], "From the desk")
    desk.come()
    house.settle()
    for each in everyone:
        [found] = external.spaces(each.client)
        assert "team and work both claim billing" in found.detail
        assert "ygg space move billing SPACE" in repr(found)
        with pytest.raises(Refusal, match="both claim"):
            save(each, "One more")

    hub.client.move_project("billing", chosen)
    house.settle()
    for each in everyone:
        assert held(each) == [
            (text, chosen) for text in ("From the desk", "From the laptop", "Note 2")
        ]
        assert list(external.spaces(each.client)) == []
    assert save(desk, "One more")["space"] == chosen


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("shared", "work"),
        ("work", "shared"),
        ("work", "team"),
        ("local", "work"),
        ("work", "local"),
    ],
)
def test_an_agents_tools_work_throughout_a_move(house, monkeypatch, source, target):
    monkeypatch.setattr(moving, "MEMORIES_PER_WRITE", 2)
    laptop = house.new("laptop")
    for name in ("work", "team"):
        laptop.client.new_space(name)
    laptop.client.move_project("billing", source)
    ids = [save(laptop, f"Zeppelin {number} at first")["id"] for number in range(5)]
    rounds = []

    def call_tools(*_):
        rounds.append(word := f"round{len(rounds)}")
        for number, id in enumerate(ids):
            assert f"Zeppelin {number}" in tool(laptop, "ygg_get", id=id)
            tool(laptop, "ygg_update", id=id, content=f"Zeppelin {number} in {word}")
        assert tool(laptop, "ygg_search", query="zeppelin", limit=10).count(f"in {word}") == 5
        if len(rounds) == 1:
            tool(laptop, "ygg_remember", content="Saved meanwhile")

    laptop.client.move_project("billing", target, progress=call_tools)
    texts = ["Saved meanwhile", *(f"Zeppelin {number} in {rounds[-1]}" for number in range(5))]
    assert held(laptop) == [(text, target) for text in texts]


def test_a_hand_over_gets_no_new_reader_by_a_move(house):
    laptop, desk = house.chain("laptop", "desk")
    for name in ("mine", "team"):
        laptop.client.new_space(name, like="shared")
    house.link(laptop, mate := house.new("mate"), "team")
    save(laptop, "Use cents")
    hand_over(desk, task="Ask for zq001qz")
    house.settle()

    plan = laptop.client.move_project("billing", "mine")
    house.settle()
    assert (plan["handovers"], plan["local_handovers"]) == (1, 0)
    assert handovers(laptop) == handovers(desk) == [("Ask for zq001qz", "mine")]

    plan = laptop.client.move_project("billing", "team")
    house.settle()
    assert (plan["handovers"], plan["local_handovers"], plan["gain"]) == (0, 1, ["mate"])
    assert handovers(laptop) == [("Ask for zq001qz", "local")]
    assert held(mate) == [("Use cents", "team")]
    assert mate.traces() == desk.traces() == set()


@pytest.mark.parametrize("target", ["shared", "work"])
def test_a_memory_that_was_saved_as_local_is_not_published_by_a_move(house, target):
    laptop, desk = house.chain("laptop", "desk")
    laptop.client.new_space("work", like="shared")
    laptop.client.set_project(project="billing", local=True)
    save(laptop, "My salary is zq001qz")
    laptop.client.set_project(project="billing", local=False)
    save(laptop, "Use cents")
    assert laptop.client.move_project("billing", target)["stay_local"] == 1
    house.settle()
    assert held(laptop) == [("My salary is zq001qz", "local"), ("Use cents", target)]
    assert (held(desk), desk.traces()) == ([("Use cents", target)], set())


def test_a_delete_takes_the_hand_overs_that_quote_it_also_one_written_meanwhile(house):
    laptop, hub, desk = everyone = house.chain("laptop", "hub", "desk")
    text = "The staging door opens with zq001qz"
    id = save(laptop, text)["id"]
    hand_over(laptop, task="Deploy", answer=f"I noted this: {text}. Done.")
    house.settle()
    desk.go()
    desk.client.save_handover(
        current_project="billing", host="codex", session="s-2", work={"task": f"Check: {text}"}
    )
    assert "zq001qz" in laptop.client.brief(project="billing")["text"]
    assert len(hub.client.delete(id=id)["handovers"]) == 1
    house.settle()
    desk.come()
    house.settle()
    for each in everyone:
        assert "zq001qz" not in each.client.brief(project="billing")["text"]
        assert (handovers(each), each.traces()) == ([], set())
