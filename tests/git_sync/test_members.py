"""Moves, revocations, unsharing and leaving, among machines that meet in a repository."""

import pytest

from tests.support.machine import eventually
from tests.support.repositories import PASSPHRASE, bare, every_object, use_passphrase
from ygg import NotFound
from ygg.errors import Refusal
from ygg.git_sync.reading import changes_in
from ygg.system.settings import Settings

NEW = "ten kilns in a ring"


def attempt(client, place, **options):
    option = "bundle" if place.suffix == ".bundle" else "repo"
    return client.sync_repositories(**{option: place}, **options)["repositories"][0]


def sync(place, *clients, **options):
    for client in clients:
        result = attempt(client, place, **options)
        assert (result["error"], result["in_sync"]) == (None, True)


def save(client, text, project="billing"):
    return client.remember(text, project=project)["id"]


def places(client):
    return {each["content"]: each["space"] for each in client.list(limit=0)}


def carried(client, place):
    found = changes_in(client.home, Settings(client.home), str(place))
    return {each.set["content"] for each in found if "content" in each.set}


def space(client, name):
    return next(each for each in client.spaces() if each["name"] == name)


@pytest.fixture
def stick(tmp_path):
    return bare(tmp_path / "m.git")


@pytest.fixture
def three(fleet):
    return fleet("laptop", "hub", "desk")


@pytest.fixture
def team(three, tmp_path):
    """The repository of the space `work`, which all three hold."""
    laptop, hub, desk = three
    laptop.new_space("work")
    laptop.move_project("billing", "work")
    save(laptop, "cents")
    sync(path := bare(tmp_path / "work.git"), laptop, hub, desk, laptop, hub, space="work")
    for each in (hub, desk):
        each.accept_space("work")
    return path


@pytest.mark.parametrize("by", ["move", "edit"])
@pytest.mark.parametrize("is_member", [True, False])
def test_a_move_loses_nothing_of_a_machine_on_a_stick(three, stick, tmp_path, is_member, by):
    laptop, hub, desk = three
    edited, deleted = save(laptop, "first draft"), save(laptop, "doomed")
    laptop.new_space("work")
    work, members = bare(tmp_path / "work.git"), [laptop, desk] if is_member else [laptop]
    sync(stick, laptop, hub, desk)
    sync(work, *members, space="work")
    desk.edit(edited, "second draft")
    desk.delete(deleted)
    laptop.move_project("billing" if by == "move" else "ledger", "work")
    for id in (edited, deleted) if by == "edit" else ():
        laptop.edit(id, project="ledger")
    for _ in range(3):
        sync(stick, laptop, hub, desk)
        sync(work, *members)
    assert places(desk) == {"second draft": "work" if is_member else "local"}
    assert places(laptop) == {"second draft" if is_member else "first draft": "work"}
    assert places(hub) == {}
    assert "draft" not in every_object(stick)
    assert "doomed" not in every_object(stick) + every_object(work)
    with pytest.raises(NotFound, match="deleted"):
        laptop.show(deleted)


@pytest.mark.parametrize("first", ["mover", "outsider"])
def test_an_edit_whose_only_copy_is_on_the_stick_survives_a_move(three, stick, tmp_path, first):
    laptop, hub, desk = three
    id = save(laptop, "first draft")
    sync(stick, laptop, hub, desk)
    sync(other := bare(tmp_path / "other.git"), laptop, hub)
    desk.edit(id, "second draft")
    sync(stick, desk)
    stick.rename(pocket := tmp_path / "pocket")
    laptop.new_space("work")
    assert laptop.move_project("billing", "work")["away"] == [str(stick)]
    sync(other, hub)
    pocket.rename(stick)
    if first == "mover":
        sync(stick, laptop, hub)
        assert (places(laptop), places(hub)) == ({"second draft": "work"}, {})
    else:
        sync(stick, hub, laptop, desk)
        assert places(desk) == {"second draft": "local"}
    assert "draft" not in every_object(stick)


def test_previews_name_machines_that_sync_only_by_git(three, team, stick, fleet):
    laptop, hub, _ = three
    (nas,) = fleet("nas")
    save(laptop, "static", "blog")
    sync(stick, laptop, hub, nas)
    plan = laptop.plan_move("blog", "work")
    assert plan["gain"] == [str(team), "desk"]
    assert (plan["erase"], plan["keep"]) == ([str(stick), "nas"], [])
    assert space(laptop, "work")["machines"] == ["desk", "hub"]
    laptop.revoke("nas")
    assert laptop.plan_move("blog", "work")["keep"] == [str(stick), "hub", "nas"]


@pytest.mark.parametrize("name", ["m.git", "m.bundle"])
@pytest.mark.parametrize("way", ["rekey", "encrypt", "resume"])
def test_a_revocation_pauses_a_place_on_each_machine(three, tmp_path, monkeypatch, name, way):
    use_passphrase(monkeypatch)
    laptop, hub, lost = three
    save(laptop, "before")
    sync(place := tmp_path / name, laptop, init=True, encrypt=way == "rekey")
    sync(place, hub, lost, laptop)
    monkeypatch.delenv("YGG_SYNC_PASSPHRASE")
    assert [each["paused"] for each in laptop.revoke("desk")["repositories"]] == [True]
    if way != "resume":
        lost.reset(all=True)
        sync(place, lost)
    was = carried(laptop, place)
    for client, text in ((laptop, "after"), (hub, "from the hub")):
        save(client, text)
        for options in ({}, {"dry_run": True}, {"repair": True}):
            result = attempt(client, place, **options)
            assert (result["paused"], result["in_sync"]) == (True, False)
        assert places(client).keys() == {"before", text}
        assert [(e["paused"], e["in_sync"]) for e in client.repositories()] == [(True, False)]
    assert carried(laptop, place) == was
    assert "taken out" in attempt(lost, place)["error"]

    if way == "resume":
        sync(place, laptop, resume=True)
        assert attempt(hub, place)["paused"]
        sync(place, hub, resume=True)
    else:
        renewing = {"rekey": True, "new_passphrase": NEW}
        if way == "encrypt":
            renewing = {"encrypt": True, "repair": True, "passphrase": NEW}
        sync(place, laptop, **renewing)
        sync(place, hub, passphrase=NEW)
        assert "wrong" in attempt(lost, place, passphrase=PASSPHRASE)["error"]
    sync(place, laptop, hub)
    assert places(laptop).keys() == places(hub).keys() == {"before", "after", "from the hub"}
    assert attempt(lost, place)["error"]
    assert places(lost).keys() <= {"before"}


def test_a_delete_that_a_rekey_passed_over_is_sent_again(three, stick, monkeypatch):
    use_passphrase(monkeypatch)
    laptop, hub, desk = three
    id = save(laptop, "doomed")
    sync(stick, laptop, hub, desk, laptop, encrypt=True)
    hub.delete(id)
    sync(stick, hub)
    laptop.revoke("desk")
    done = attempt(laptop, stick, rekey=True, new_passphrase=NEW)
    assert "1 of its deletes may be a revoked machine's" in " ".join(done["warnings"])
    sync(stick, hub, laptop, passphrase=NEW)
    assert places(laptop) == places(hub) == {}


def test_a_revocation_pauses_the_places_of_every_space_that_it_used(three, team, stick, tmp_path):
    laptop, hub, desk = three
    sync(stick, laptop, hub, desk, laptop)
    laptop.new_space("club")
    sync(club := bare(tmp_path / "club.git"), laptop, space="club")
    laptop.revoke("desk")
    assert attempt(laptop, stick)["paused"]
    assert attempt(hub, stick)["paused"]
    save(hub, "after")
    assert attempt(hub, team)["paused"]
    assert "after" not in carried(hub, team)
    assert "taken out" in attempt(desk, team)["error"]
    sync(club, laptop)


def test_forgetting_a_place_does_not_lift_its_pause(three, stick, tmp_path):
    laptop, hub, desk = three
    sync(stick, laptop, hub, desk, laptop)
    laptop.revoke("desk")
    save(laptop, "after")
    laptop.forget_repository(stick)
    assert attempt(laptop, stick)["paused"]
    assert "after" not in carried(laptop, stick)
    sync(bare(tmp_path / "new.git"), laptop)


def test_a_daemon_stops_feeding_a_revoked_machine_and_tells_the_others(fleet, new_machine, stick):
    quick = "from ygg.daemon import auto_sync; auto_sync.SETTLE_S = 0.05\nauto_sync.GAP_S = 0.05"
    (hub, lost), laptop = fleet("hub", "lost"), new_machine("auto", prelude=quick)
    save(hub, "before")
    sync(stick, hub, lost)
    laptop.run("sync", "--repo", stick, "--auto", "on")
    assert "--resume" in laptop.run("revoke", "lost", "--yes", code=None).out
    laptop.save("after")
    eventually(lambda: "revoked:" in every_object(stick))
    assert attempt(hub, stick)["paused"]
    assert "paused" in laptop.run("sync", code=1).err
    assert carried(hub, stick) == {"before"}
    laptop.run("sync", "--repo", stick, "--resume")
    laptop.save("later")
    eventually(lambda: laptop.client.repositories()[0]["in_sync"])
    assert carried(hub, stick) == {"before", "after", "later"}


def test_a_machine_that_is_unshared_stops_until_it_is_shared_again(three, team):
    laptop, hub, desk = three
    save(desk, "unsent")
    laptop.unshare_space("work", "desk")
    save(laptop, "after")
    sync(team, laptop, hub)
    for options in ({}, {"space": "work"}, {"resume": True}, {"repair": True}):
        assert "taken out" in attempt(desk, team, **options)["error"]
    assert places(desk).keys() == {"cents", "unsent"}
    assert carried(hub, team) == {"cents", "after"}
    assert (space(hub, "work")["machines"], space(hub, "work")["cut_off"]) == (["laptop"], ["desk"])
    assert not desk.repositories()[0]["in_sync"]
    with pytest.raises(Refusal, match="nothing was erased"):
        desk.leave_space("work")
    hub.share_space("work", "desk")
    sync(team, hub, desk, laptop)
    assert places(desk).keys() == places(laptop).keys() == {"cents", "unsent", "after"}


def test_leaving_does_not_undo_an_unshare(three, team):
    laptop, _, desk = three
    laptop.unshare_space("work", "desk")
    sync(team, laptop)
    desk.leave_space("work", force=True)
    assert "taken out" in attempt(desk, team, space="work")["error"]
    assert places(desk) == {}


def test_a_leave_sends_everything_first_and_the_others_hear_of_it(three, team, tmp_path):
    laptop, hub, desk = three
    save(desk, "last words")
    desk.delete(next(each["id"] for each in desk.list() if each["content"] == "cents"))
    team.rename(pocket := tmp_path / "pocket")
    with pytest.raises(Refusal, match="did not confirm"):
        desk.leave_space("work")
    assert desk.remember("still here", project="billing")["space"] == "work"
    pocket.rename(team)
    assert desk.leave_space("work")["kept_by"] == [str(team)]
    assert places(desk) == {}
    assert desk.remember("since", project="billing")["space"] == "local"
    sync(team, laptop, hub)
    assert places(laptop).keys() == {"last words", "still here"}
    assert (space(laptop, "work")["machines"], space(laptop, "work")["cut_off"]) == (["hub"], [])
    sync(team, desk, laptop, space="work")
    assert space(laptop, "work")["machines"] == ["desk", "hub"]
    assert places(desk) == {"last words": "work", "still here": "work", "since": "local"}
