"""Leaving a space loses nothing, and what is saved afterwards stays on the machine."""

import pytest

from tests.support.households import held, save, summary
from tests.support.spaces import ACME, clone, standing_in
from ygg import Refusal


@pytest.fixture
def three(house):
    """The desk is no member of work."""
    laptop, desk = house.chain("laptop", "desk")
    laptop.client.new_space("work", remotes=[ACME])
    laptop.client.move_project("billing", "work")
    house.link(laptop, server := house.new("server"), "work")
    save(laptop, "Use cents")
    house.settle()
    return laptop, desk, server


def test_what_an_agent_does_during_a_leave_is_kept(house, three):
    laptop, desk, server = three
    edited, deleted = (save(laptop, text)["id"] for text in ("Round twice", "Obsolete"))
    laptop.interruptions += [
        lambda: (save(laptop, "Saved meanwhile"), laptop.client.edit(edited, "Round once")),
        lambda: laptop.client.delete(deleted),
    ]
    assert laptop.client.leave_space("work")["kept_by"] == ["server"]
    assert held(server) == [("Round once", "work"), ("Use cents", "work")]
    house.settle()
    assert (held(laptop), held(desk)) == ([("Saved meanwhile", "local")], [])


def test_it_is_refused_while_the_other_member_is_away(house, three):
    laptop, _, server = three
    server.go()
    save(laptop, "Only here")
    assert laptop.client.leave_space("work", dry_run=True)["kept_by"] == []
    with pytest.raises(Refusal, match="server did not confirm"):
        laptop.client.leave_space("work")
    assert save(laptop, "And this")["space"] == "work"
    server.come()
    house.settle()
    assert summary(server, "work")["machines"] == ["laptop"]
    assert laptop.client.leave_space("work")["kept_by"] == ["server"]
    assert [text for text, _ in held(server)] == ["And this", "Only here", "Use cents"]


def test_a_forced_leave_claims_no_keeper(house, three):
    laptop, _, server = three
    server.go()
    was = laptop.client.leave_space("work", force=True)
    assert (was["kept_by"], was["away"], held(laptop)) == ([], ["server"], [])
    server.come()
    house.settle()
    assert (held(laptop), summary(server, "work")["machines"]) == ([], [])
    with pytest.raises(Refusal, match="no other machine"):
        server.client.leave_space("work")


def test_of_two_that_leave_at_once_one_keeps_it(three):
    laptop, _, server = three

    def the_server_leaves_too():
        with pytest.raises(Refusal, match="nothing was erased"):
            server.client.leave_space("work")

    laptop.interruptions.append(the_server_leaves_too)
    assert laptop.client.leave_space("work")["kept_by"] == ["server"]
    assert (laptop.interruptions, held(server)) == ([], [("Use cents", "work")])


def test_a_member_that_is_leaving_is_no_keeper(three):
    laptop, _, server = three
    server.client.set_leaving(space="work")
    with pytest.raises(Refusal, match="nothing was erased"):
        laptop.client.leave_space("work")
    assert held(laptop) == [("Use cents", "work")]


@pytest.mark.parametrize("leaver", ["laptop", "server"])
def test_later_saves_in_its_projects_stay_local(house, three, tmp_path, leaver):
    machine = {each.name: each for each in three}[leaver]
    machine.client.leave_space("work")
    for name in ("billing", "never-seen"):
        here = standing_in(machine, clone(tmp_path / name, f"git@github.com:acme/{name}.git"))
        saved = here("remember", content=f"About {name}: zq001qz", project=name)
        assert (saved["space"], "stays on this machine" in saved["note"]) == ("local", True)
    assert save(machine, "From elsewhere: zq001qz")["space"] == "local"
    assert save(machine, "The blog uses bun", "blog")["space"] == "shared"
    house.settle()
    assert [each for each in three if each.traces()] == [machine]


@pytest.mark.parametrize("is_away", [False, True])
def test_it_can_be_shared_again_and_left_again(house, three, is_away):
    laptop, _, server = three
    for number in range(2):
        laptop.client.leave_space("work")
        house.settle()
        save(server, f"Note {number}")
        house.settle()
        assert (held(laptop), summary(server, "work")["machines"]) == ([], [])
        if is_away:
            laptop.go()
        server.client.share_space("work", "laptop")
        if is_away:
            assert summary(server, "work")["pending"] == ["laptop"]
            laptop.come()
        house.settle()
        assert save(laptop, f"Back {number}")["space"] == "work"
        house.settle()
        assert held(laptop) == held(server)
        assert len(held(laptop)) == 3 + 2 * number
