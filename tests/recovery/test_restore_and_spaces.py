"""A restore puts no text in a wider place, and costs what is asked for."""

import pytest

from tests.recovery.test_restore import places, restore
from tests.released.make import FIXTURES
from tests.support.repositories import carry
from tests.support.spaces import ACME, clone, lines_of, move, standing_in, sync
from tests.support.stores import files_holding
from ygg.operations.maintenance import backups
from ygg.operations.restore import plan
from ygg.store.placing import directory


@pytest.fixture
def back_up(tmp_path):
    return lambda local: backups.back_up(local.context, str(tmp_path / "disk"))["path"]


@pytest.mark.parametrize("wish", [{"all": True}, {"project": "billing"}])
def test_an_outsider_gets_a_moved_project_back_only_as_local(local, new_local, back_up, wish):
    desk, nas = new_local("desk"), new_local("nas")
    local.save("cents", project="billing")
    deleted = local.save("deleted before the move", project="billing")
    sync(local, desk, "shared")
    path = back_up(desk)
    local.delete(id=deleted)
    local.new_space(name="work")
    move(local, "billing", "work")
    sync(local, desk, "shared")
    for _ in range(2):
        restore(desk, path, **wish)
        sync(desk, nas, "shared")
        sync(desk, local, "shared")
        assert places(desk) == {"cents": "local", "deleted before the move": "local"}
        assert (places(nas), places(local)) == ({}, {"cents": "work"})


def test_an_outsider_gets_back_what_was_deleted_revived_and_then_moved(local, new_local, back_up):
    desk = new_local("desk")
    id = local.save("cents", project="billing")
    sync(local, desk, "shared")
    path = back_up(desk)
    local.delete(id=id)
    restore(local, path, all=True)
    local.new_space(name="work")
    move(local, "billing", "work")
    sync(local, desk, "shared")
    assert [restore(desk, path, all=True)["restored"] for _ in range(2)] == [1, 0]
    assert (places(desk), places(local)) == ({"cents": "local"}, {"cents": "work"})


def test_an_outsider_that_is_set_up_from_its_backup_has_its_fences(
    local, new_local, back_up, tmp_path
):
    desk, fresh = new_local("desk"), new_local("fresh")
    local.new_space(name="work", remotes=[ACME])
    local.save("static", project="blog")
    sync(local, desk, "shared")
    restore(fresh, back_up(desk))
    run = standing_in(fresh, clone(tmp_path / "api", "git@github.com:acme/api.git"))
    assert run("remember", content="cents", project="api")["space"] == "local"


@pytest.mark.parametrize("source", ["backup", "repository"])
def test_a_rule_that_waited_still_waits(local, new_local, back_up, tmp_path, source):
    mate, fresh = new_local("mate"), new_local("fresh")
    mate.new_space(name="team", folders=[str(tmp_path / "code")])
    move(mate, "api", "team")
    mate.save("theirs", project="api")
    for each in (mate, local):
        carry(each, stick := tmp_path / "team.git", space="team", init=True)
    waiting = local.spaces()[1]["waiting"]
    restore(fresh, back_up(local) if source == "backup" else stick)
    assert fresh.spaces()[1]["waiting"] == waiting != {}
    run = standing_in(fresh, clone(tmp_path / "code" / "diary", "git@example.com:me/diary.git"))
    assert run("remember", content="mine", project="diary")["space"] != "team"


def test_the_rules_in_a_backup_of_release_02_stay_in_force(local):
    restore(local, FIXTURES / "0.2" / "export.jsonl")
    local.engine.upkeep()
    with local.store.read() as db:
        known = directory.of(db)
    assert known.items
    assert all(known.has_consent(*item) for item in known.items)


def test_only_what_is_asked_for_is_traced(local, back_up, monkeypatch):
    ids = [local.save(f"note {number}", project=f"p{number % 5}") for number in range(20)]
    path, traced, trace = back_up(local), [], plan._trace
    local.reset(all=True)
    monkeypatch.setattr(plan, "_trace", lambda *given: traced.extend(given[2]) or trace(*given))
    assert restore(local, path, ids=ids[:1])["restored"] == len(traced) == 1
    assert restore(local, path, project="p1")["restored"] == len(traced) - 1 == 4


def test_an_older_export_opens_nothing_that_a_peer_edited_in_and_deleted(local, new_local, back_up):
    peer = new_local("peer")
    local.new_space(name="work")
    id = local.save("first text")
    path = back_up(local)
    sync(local, peer, "shared")
    peer.edit(id=id, content="the vault code is in the drawer")
    sync(local, peer, "shared")
    peer.delete(id=id)
    sync(local, peer, "shared")
    restore(local, path)
    move(local, "shop", "work")
    assert places(local) == {"first text": "work"}
    assert not any(b"drawer" in line for line in lines_of(local))
    local.engine.upkeep()
    local.engine.close()
    assert files_holding(local.home.path, "drawer") == []
