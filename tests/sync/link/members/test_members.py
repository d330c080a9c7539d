"""Who holds a space: sharing, unsharing and revoking among three, and what the previews say."""

import pytest

from tests.support.households import held, save, summary
from ygg import Refusal, YggError


def standing(machine, space):
    found = summary(machine, space)
    return found["machines"], found["pending"], found["cut_off"]


def preview(machine, space):
    plan = machine.client.plan_move("billing", space)
    return plan["gain"], plan["erase"], plan["keep"]


@pytest.mark.parametrize("attempt", range(5))
@pytest.mark.parametrize("verb", ["revoke", "unshare"])
def test_one_who_was_away_passes_nothing_on_to_one_who_is_out(house, verb, attempt):
    """The order of frames varies with the keys, hence the attempts."""
    a, b, c = house.mesh("a", "b", "c")
    a.client.new_space("work", like="shared")
    a.client.move_project("billing", "work")
    house.settle()
    b.go()
    a.client.revoke("c") if verb == "revoke" else a.client.unshare_space("work", "c")
    for number in range(8):
        save(a, f"Secret {number}: zq001qz")
        save(a, f"Private {number}: zq002qz", "blog")
    a.go()
    b.come()
    assert [each["in_sync"] for each in b.client.sync_peers()] == [False, True]
    a.come()
    house.settle()
    assert held(b) == held(a)
    assert c.traces() == (set() if verb == "revoke" else {"zq002qz"})


def test_an_unshare_holds_for_every_member_and_in_both_directions(house):
    a, b, c = house.mesh("a", "b", "c")
    a.client.new_space("work", like="shared")
    a.client.move_project("billing", "work")
    save(a, "Before")
    house.settle()
    a.client.unshare_space("work", "c")
    house.settle()
    assert [save(each, f"From {each}")["space"] for each in (a, b, c)] == ["work", "work", "local"]
    house.settle()
    assert [text for text, _ in held(b)] == ["Before", "From a", "From b"]
    assert [text for text, _ in held(c)] == ["Before", "From c"]
    assert (standing(b, "work"), summary(c, "work")["state"]) == ((["a"], [], ["c"]), "removed")
    with pytest.raises(Refusal, match="taken out"):
        c.client.share_space("work", "b")
    with pytest.raises(Refusal, match="nothing was erased"):
        c.client.leave_space("work")

    b.client.share_space("work", "c")
    house.settle()
    assert held(a) == held(b) == [each for each in held(c) if each[0] != "From c"]
    assert save(c, "Back again")["space"] == "work"


def test_a_revocation_outlasts_restarts_and_keeps_the_thiefs_deletes_out(house):
    a, b, lost = house.mesh("a", "b", "lost")
    id = save(a, "Before")["id"]
    house.settle()
    a.client.revoke("lost")
    house.settle()
    lost.client.delete(id)
    for each in (a, b, lost):
        each.go()
        save(each, f"From {each}")
        each.come()
    house.settle()
    assert [text for text, _ in held(a)] == ["Before", "From a", "From b"]
    assert (held(b), held(lost)) == (held(a), [("From lost", "shared")])


def test_lists_and_previews_follow_each_machine(house):
    laptop, hub, desk = house.chain("laptop", "hub", "desk")
    save(laptop, "Use cents")
    laptop.client.new_space("work")
    assert standing(laptop, "shared") == (["desk", "hub"], [], [])
    assert preview(laptop, "work") == ([], ["desk", "hub"], [])

    desk.go()
    for name in ("hub", "desk"):
        laptop.client.share_space("work", name)
    house.settle()
    assert standing(laptop, "work") == (["desk", "hub"], ["desk"], [])
    assert preview(laptop, "work") == ([], [], [])
    laptop.client.move_project("billing", "work")
    desk.come()
    house.settle()
    assert held(desk) == [("Use cents", "work")]
    assert standing(laptop, "work") == (["desk", "hub"], [], [])
    assert preview(laptop, "local") == ([], ["desk", "hub"], [])

    hub.client.leave_space("work")
    house.settle()
    assert standing(laptop, "work") == (["desk"], [], [])
    assert preview(laptop, "shared") == (["hub"], [], [])

    hub.client.unlink("desk")
    house.settle()
    assert standing(laptop, "work") == ([], [], ["desk"])
    assert preview(laptop, "local") == ([], [], ["desk"])
    assert preview(laptop, "shared") == (["hub"], [], ["desk"])


def test_a_member_that_no_link_leads_to_gets_it_once_one_does(house):
    laptop, hub, mate = house.new("laptop"), house.new("hub"), house.new("mate")
    house.link(laptop, hub)
    hub.client.new_space("club", like="shared")
    house.link(hub, mate, "club")
    laptop.client.new_space("work")
    laptop.client.move_project("billing", "work")
    save(laptop, "Use zq001qz")
    house.settle()
    laptop.client.share_space("work", "mate")
    house.settle()
    assert standing(laptop, "work") == (["mate"], ["mate"], [])
    assert hub.traces() == mate.traces() == set()
    house.link(laptop, mate, "club")
    house.settle()
    assert (held(mate), hub.traces()) == ([("Use zq001qz", "work")], set())


def test_two_spaces_of_one_name_are_never_mixed_up(house):
    laptop, desk = house.chain("laptop", "desk")
    mine = laptop.client.new_space("work", like="shared")["id"]
    mate = house.new("mate")
    theirs = mate.client.new_space("work")["id"]
    house.link(mate, laptop, "work")
    save(laptop, "Use cents")
    house.settle()
    assert [standing(laptop, id)[0] for id in (mine, theirs)] == [["desk"], ["mate"]]
    assert preview(laptop, mine) == ([], [], [])
    assert preview(laptop, theirs) == (["mate"], ["desk"], [])
    for act in (
        lambda: laptop.client.move_project("billing", "work"),
        lambda: laptop.client.share_space("work", "desk"),
        lambda: laptop.client.leave_space("work", force=True),
        lambda: laptop.client.invite(spaces=["work"]),
    ):
        with pytest.raises(Refusal, match=f"{mine}|{theirs}"):
            act()
    laptop.client.move_project("billing", mine)
    house.settle()
    assert (held(desk), held(mate)) == ([("Use cents", "work")], [])


def test_a_space_like_another_has_its_present_members_only(house):
    laptop, hub, desk = house.chain("laptop", "hub", "desk")
    laptop.client.new_space("work", like="shared")
    out, gone = house.new("out"), house.new("gone")
    for each in (out, gone):
        house.link(laptop, each, "work")
    laptop.client.unshare_space("work", "out")
    gone.client.leave_space("work")
    house.settle()
    assert laptop.client.new_space("client", like="work")["machines"] == ["desk", "hub"]
    laptop.client.move_project("billing", "client")
    save(laptop, "Use zq001qz")
    house.settle()
    assert [each for each in house.machines if each.traces()] == [laptop, hub, desk]
    with pytest.raises(YggError, match="nowhere"):
        laptop.client.new_space("other", like="nowhere")
    assert "other" not in [each["name"] for each in laptop.client.spaces()]


@pytest.mark.parametrize("is_unshared", [False, True])
def test_a_lost_store_is_filled_again_with_what_it_may_have(house, is_unshared):
    laptop, desk = house.chain("laptop", "desk")
    laptop.client.new_space("work", like="shared")
    house.settle()
    house.link(desk, server := house.new("server"), "work")
    laptop.client.move_project("billing", "work")
    save(laptop, "Use cents")
    save(laptop, "The blog uses zq001qz", "blog")
    house.settle()
    if is_unshared:
        laptop.client.unshare_space("work", "desk")
        house.settle()

    desk = house.with_an_empty_store(desk)
    house.settle()
    assert held(desk) == held(laptop)[: 1 if is_unshared else 2]
    assert standing(desk, "shared") == (["laptop"], [], [])
    assert server.traces() == set()


@pytest.mark.parametrize("unlinking", [["laptop"], ["desk"], ["laptop", "desk"]])
def test_a_new_pairing_with_fewer_spaces_carries_only_those(house, unlinking):
    laptop, desk = house.chain("laptop", "desk")
    laptop.client.new_space("work", like="shared")
    laptop.client.move_project("billing", "work")
    house.settle()
    for one, other in ((laptop, desk), (desk, laptop)):
        if one.name in unlinking:
            one.client.unlink(other.name)
    save(laptop, "The blog uses zq001qz", "blog")
    save(laptop, "Use cents")
    assert house.link(laptop, desk, "work")["spaces"] == ["work"]
    house.settle()
    assert (held(desk), desk.traces()) == ([("Use cents", "work")], set())
    assert standing(laptop, "shared") == ([], [], ["desk"])
    assert standing(desk, "shared") == ([], [], ["laptop"])
    laptop.client.share_space("shared", "desk")
    desk.client.share_space("shared", "laptop")
    house.settle()
    assert held(desk) == held(laptop)


@pytest.mark.parametrize("unlinking", ["hub", "desk"])
def test_an_unlinked_machine_is_said_to_keep_an_old_copy(house, unlinking):
    laptop, hub, desk = house.chain("laptop", "hub", "desk")
    save(laptop, "Use cents")
    house.settle()
    hub.client.unlink("desk") if unlinking == "hub" else desk.client.unlink("hub")
    house.settle()
    assert preview(laptop, "local") == ([], ["hub"], ["desk"])
    assert preview(hub, "local") == ([], ["laptop"], ["desk"])
    assert preview(desk, "local") == ([], [], ["hub", "laptop"])


def test_previews_name_a_member_that_got_it_by_a_link_not_heard_of_here(house):
    laptop, _ = house.chain("laptop", "desk")
    laptop.client.new_space("work")
    laptop.client.move_project("billing", "work")
    save(laptop, "Use cents")
    save(laptop, "Use hugo", "blog")
    house.link(laptop, mate := house.new("mate"), "work")
    laptop.client.share_space("work", "desk")
    house.link(laptop, nas := house.new("nas"))
    nas.client.unlink("laptop")
    house.settle()
    laptop.client.share_space("work", "nas")
    house.settle()
    laptop.go()
    mate.client.new_space("club")
    house.link(mate, nas, "club")
    house.settle()
    assert ("Use cents", "work") in held(nas)
    assert preview(laptop, "local") == ([], ["desk", "mate"], ["nas"])
    assert laptop.client.plan_move("blog", "work")["gain"] == ["mate", "nas"]


def test_the_roster_tells_each_machines_state(house):
    a, b = house.chain("a", "b")
    b.client.new_space("club", like="shared")
    c, _, e = teammates = [house.new(name) for name in "cde"]  # They reach `a` only through `b`.
    for each in teammates:
        house.link(b, each, "club")
    house.settle()
    a.client.new_space("work")
    for name in "bcd":
        a.client.share_space("work", name)
    house.settle()
    e.go()
    a.client.share_space("work", "e")

    def states():
        return {each["name"]: each["state"] for each in summary(a, "work")["roster"]}

    assert states() == {"b": "holds", "c": "holds", "d": "holds", "e": "pending"}
    c.client.leave_space("work")
    house.settle()
    a.client.unshare_space("work", "b")
    assert states() == {"b": "removed", "c": "left", "d": "unreached", "e": "pending"}
