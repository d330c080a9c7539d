"""What a teammate can do to a shared space, and cannot do to one's own machines."""

import pytest

from tests.support.households import held, save, summary
from tests.support.spaces import clone, standing_in
from ygg.setup.doctor import external


@pytest.fixture
def team(house):
    laptop, desk = house.chain("laptop", "desk")
    laptop.client.new_space("team", like="shared")
    laptop.client.move_project("api", "team")
    save(laptop, "Rebase, never merge", "api")
    house.link(laptop, mate := house.new("mate"), "team")
    house.settle()
    return laptop, desk, mate


def adds_a_folder(mate):
    mate.client.set_space("team", folders=["~/code"])


def adds_every_owner(mate):
    mate.client.set_space("team", remotes=["github.com/*"])


def adds_my_owner(mate):
    mate.client.set_space("team", remotes=["github.com/me/*"])


def claims_my_project(mate):
    mate.client.move_project("diary", "team")


def moves_their_global(mate):
    save(mate, "I like coffee", "global")
    mate.client.move_project("global", "team")


def merges_my_project(mate):
    mate.client.move_project("diary", "team")
    mate.client.merge_projects(project="diary", into="api")


@pytest.mark.parametrize(
    "act",
    [
        adds_a_folder,
        adds_every_owner,
        adds_my_owner,
        claims_my_project,
        moves_their_global,
        merges_my_project,
    ],
)
def test_it_takes_no_save_of_mine_until_i_accept(house, team, scratch_home, act):
    laptop, desk, mate = team
    diary = clone(scratch_home / "code" / "diary", "git@github.com:me/diary.git")
    project = "global" if act is moves_their_global else "diary"

    def saved_in(machine, text):
        return standing_in(machine, diary)("remember", content=text, project=project)

    first = saved_in(laptop, "Before: zq001qz")["id"]
    house.settle()
    act(mate)
    house.settle()
    for each in (laptop, desk):
        assert saved_in(each, f"On {each}: zq002qz")["space"] == "shared"
        assert each.client.edit(first, f"Edited on {each}: zq003qz")["space"] == "shared"
        assert summary(each, "team")["waiting"]
        assert "ygg space accept team" in repr(list(external.spaces(each.client)))
    house.settle()
    assert mate.traces() == set()

    assert laptop.client.accept_space("team")["waiting"] == {}
    house.settle()
    assert summary(desk, "team")["waiting"] == {}
    assert saved_in(desk, "For all: zq004qz")["space"] == "team"
    house.settle()
    assert mate.traces() == {"zq004qz"}


def test_accepting_takes_only_what_was_shown(house, team):
    laptop, _, mate = team
    adds_a_folder(mate)
    house.settle()
    shown = list(summary(laptop, "team")["waiting"])
    moves_their_global(mate)
    house.settle()
    waiting = laptop.client.accept_space("team", only=shown)["waiting"]
    assert list(waiting.values()) == ["project global"]
    assert save(laptop, "I like tea", "global")["space"] == "shared"


def test_a_new_project_of_theirs_and_my_own_rule_need_no_accepting(house, team, scratch_home):
    laptop, desk, mate = team
    mate.client.move_project("web", "team")
    laptop.client.set_space("team", folders=["~/team"])
    house.settle()
    (folder := scratch_home / "team" / "app").mkdir(parents=True)
    assert save(desk, "Use vite", "web")["space"] == "team"
    assert standing_in(desk, folder)("remember", content="Use go", project="app")["space"] == "team"
    assert summary(desk, "team")["waiting"] == {}


def test_their_revocation_holds_for_the_team_and_does_not_part_my_machines(house, team):
    laptop, desk, mate = team
    mate.client.revoke("desk")
    house.settle()
    save(mate, "Not for the desk", "api")
    save(desk, "From the desk", "blog")
    save(laptop, "From the laptop", "blog")
    house.settle()
    mine = [("From the desk", "shared"), ("From the laptop", "shared")]
    assert held(desk) == [*mine, ("Rebase, never merge", "team")]
    assert held(laptop) == sorted([*held(desk), ("Not for the desk", "team")])
    assert [(each["spaces"], each["in_sync"]) for each in desk.client.sync_peers()] == [
        (["shared"], True)
    ]
    assert summary(laptop, "shared")["machines"] == ["desk"]
    assert summary(laptop, "team")["cut_off"] == ["desk"]


@pytest.mark.parametrize("target", ["local", "shared"])
def test_my_own_claim_moves_with_the_project_before_its_consent_has_arrived(house, team, target):
    laptop, desk, mate = team
    house.link(mate, desk, "team")
    laptop.client.unlink("desk")
    save(desk, "Use hugo", "blog")
    laptop.client.move_project("blog", "team")
    save(laptop, "Use tags", "blog")
    house.settle()
    assert list(summary(desk, "team")["waiting"].values()) == ["project blog"]

    assert "team" in desk.client.move_project("blog", target)["sources"]
    assert {("Use hugo", target), ("Use tags", target)} <= set(held(desk))
    house.link(laptop, desk)
    house.settle()
    assert held(mate) == [("Rebase, never merge", "team")]
    assert save(desk, "Use drafts", "blog")["space"] == target


@pytest.mark.parametrize("name", ["stranger", "laptop"])
def test_what_a_teammate_saved_under_my_projects_name_does_not_move(house, team, name):
    laptop, desk, _ = team
    save(desk, "Mine", "blog")
    (other := house.new("other")).client.settings.set("machine_name", name)
    house.link(laptop, other, "team")
    other.client.move_project("blog", "team")
    save(other, "Theirs", "blog")
    house.settle()
    assert desk.client.move_project("blog", "local")["sources"] == ["shared"]
    assert ("Theirs", "team") in held(desk)
