"""Chats in repositories and bundles."""

import json
from contextlib import ExitStack

import pytest

from tests.promises.machines import markers_in
from tests.support.chats import held, read, said, talk
from tests.support.households import save
from tests.support.machine import eventually
from tests.support.repositories import (
    PASSPHRASE,
    bare,
    bucket_files,
    every_object,
    git,
    served,
    use_passphrase,
)
from tests.support.spaces import clone
from ygg.cli.syncing import sync_report
from ygg.domain.chat import key_for
from ygg.git_sync import visit
from ygg.git_sync.admission import ThisMachine
from ygg_sync import change
from ygg_sync.git import layout
from ygg_sync.git.media import folder, packs
from ygg_sync.git.salvage import streams_in

FIRST, KEPT = "Why does zq001qz fail", "Keep zq009qz here"
QUICK = "from ygg.daemon import auto_sync; auto_sync.SETTLE_S = auto_sync.GAP_S = 0.05"


@pytest.fixture
def blog(tmp_path):
    return clone(tmp_path / "blog", "git@github.com:me/blog.git")


@pytest.fixture
def stick(tmp_path):
    return bare(tmp_path / "memory.git")


@pytest.fixture
def place(request, stick, tmp_path):
    with ExitStack() as serving:
        if request.param == "remote":
            yield serving.enter_context(served(stick))
        else:
            yield stick if request.param == "folder" else tmp_path / "memory.bundle"


@pytest.fixture
def laptop(house, blog):
    """It has two chats to send."""
    machine = house.new("laptop")
    talk(machine, blog, "s1", FIRST, "A stale lock")
    talk(machine, blog, "s2", KEPT)
    read(machine, "shared")
    return machine


def attempt(machine, place, **options):
    option = "bundle" if str(place).endswith(".bundle") else "repo"
    [result] = machine.client.sync_repositories(**{option: place}, **options)["repositories"]
    machine.keep_up()
    return result


def carry(machine, place, **options):
    result = attempt(machine, place, **options)
    assert (result["error"], result["in_sync"]) == (None, True)
    return tuple(result["chats"].values())


def forget(machine):
    machine.client.forget_chats([machine.client.search_chats("zq001qz")[0]["id"]])
    machine.keep_up()


def inflated(path):
    """The markers in every object of these files, reachable or not."""
    files = [path] if path.is_file() else [each for each in path.rglob("*") if each.is_file()]
    return markers_in(b"\n".join(content for each in files for content in streams_in(each)))


def cached(machine):
    return inflated(machine.home.path / "git")


def version(stick):
    return json.loads(git(stick, "show", f"ygg:{layout.MARKER}"))["version"]


def chat_packs(path):
    return {each.name: each.stat().st_ino for each in path.rglob("pack-chats-*.pack")}


@pytest.mark.parametrize("place", ["folder", "remote", "bundle"], indirect=True)
def test_chats_travel_grow_and_are_forgotten_though_a_machine_is_away(
    house, laptop, blog, place, stick
):
    desk, away = house.new("desk"), house.new("away")
    talk(laptop, blog.with_name("gone"), "s3", "This one is local: zq005qz")
    read(laptop)
    assert carry(laptop, place) == (0, 2, 0)
    assert carry(desk, place) == carry(away, place) == (2, 0, 0)
    talk(laptop, blog, "s1", "And zq002qz?")
    read(laptop)
    assert (carry(laptop, place), carry(desk, place)) == ((0, 1, 0), (1, 0, 0))
    assert said(desk, FIRST) == [FIRST, "A stale lock", "And zq002qz?"]

    forget(desk)
    assert cached(desk) == set()
    assert carry(desk, place) == (0, 1, 1)
    talk(laptop, blog, "s1", "Said meanwhile: zq003qz")
    read(laptop)
    assert carry(laptop, place) == carry(away, place) == (1, 0, 1)
    if isinstance(place, str):  # Only its host can prune a remote.
        git(stick, "gc", "--prune=now")
    assert inflated(stick if isinstance(place, str) else place) == {"zq009qz"}
    for machine in (desk, away):
        assert held(machine) == [(KEPT, "shared")]
        assert machine.traces() | cached(machine) == {"zq009qz"}
    assert laptop.traces() | cached(laptop) == {"zq005qz", "zq009qz"}


def test_a_repository_needs_a_newer_ygg_only_once_it_has_a_chat(house, laptop, stick, monkeypatch):
    desk = house.new("desk")
    save(desk, "Use cents")
    carry(desk, stick)
    assert (version(stick), desk.engine.store.chats_path.exists()) == (3, False)
    assert git(stick, "rev-list", "--count", "ygg") == "1\n"
    carry(laptop, stick)
    save(laptop, "Use tabs")
    carry(laptop, stick)
    assert version(stick) == 4
    git(stick, "fsck", "--strict")
    monkeypatch.setattr(layout, "VERSION", 3)
    assert "Update ygg" in attempt(desk, stick, repair=True)["error"]


def test_the_state_the_plan_and_the_counts_tell_chats_from_memories(laptop, blog, stick):
    save(laptop, "Use cents")
    result = attempt(laptop, stick, dry_run=True)
    assert result["chats_plan"]["send"] == sorted(each["id"] for each in laptop.client.chats())
    assert (result["in_sync"], result["chats"]["sent"]) == (False, 2)
    assert not any(key.startswith("cht_") for key in result["plan"]["send"])
    assert "chats: received 0, sent 2," in sync_report._summary(attempt(laptop, stick), False)

    def ask_daemon(space):
        return laptop.client.space_standing(space=space)

    closed = ThisMachine(laptop.home, laptop.client.settings, pytest.fail, ask_daemon)
    assert visit.sync(closed, visit.Request())["in_sync"]
    talk(laptop, blog, "s1", "And zq002qz?")
    read(laptop)
    [state] = laptop.client.repositories()
    assert (state["in_sync"], state["unsent"]) == (False, 0)
    assert sync_report.standing(state).endswith(": chats unsent")
    assert carry(laptop, stick) == (0, 1, 0)
    assert laptop.client.repositories()[0]["in_sync"]


@pytest.mark.parametrize("place", ["folder", "remote"], indirect=True)
def test_a_deleted_memory_leaves_the_chats_where_they_are(house, laptop, blog, place, stick):
    desk = house.new("desk")
    doomed = save(laptop, "The key is zq007qz")["id"]
    carry(laptop, place)
    talk(laptop, blog, "s1", "And zq002qz?")
    read(laptop)
    carry(laptop, place)
    carry(desk, place)
    homes = [each.home.path / "git" for each in (laptop, desk)]
    keepers = homes if isinstance(place, str) else [stick]
    before = list(map(chat_packs, keepers))
    laptop.client.delete(doomed)
    laptop.keep_up()
    assert "zq007qz" not in cached(laptop)
    for machine in (laptop, desk, laptop):
        carry(machine, place)
    assert all(before)
    assert list(map(chat_packs, keepers)) == before
    for keeper in keepers:
        assert inflated(keeper) == {"zq001qz", "zq002qz", "zq009qz"}
        for pack in set(keeper.rglob("pack-*.pack")):
            assert pack.name.startswith("pack-chats") or not inflated(pack)  # None came again.
    git(stick, "fsck", "--strict")


def test_a_forget_that_was_pushed_is_erased_by_a_machine_that_uses_the_folder(house, laptop, stick):
    desk = house.new("desk")
    doomed = save(laptop, "The key is zq007qz")["id"]
    carry(laptop, stick)
    with served(stick) as url:
        carry(desk, url)
        forget(desk)
        carry(desk, url)
        desk.client.delete(doomed)
        carry(desk, url)
    carry(laptop, stick)
    assert markers_in(every_object(stick).encode("latin-1")) == {"zq009qz"}


@pytest.mark.parametrize("place", ["folder", "remote"], indirect=True)
def test_the_chats_packs_are_joined(house, laptop, blog, place, stick, monkeypatch):
    monkeypatch.setattr(folder, "MAX_PACKS", 2)
    monkeypatch.setattr(packs, "MAX_PACKS", 2)
    for number in range(5):
        talk(laptop, blog, "s1", f"Turn {number}")
        read(laptop)
        carry(laptop, place)
    assert 0 < len(chat_packs(laptop.home.path if isinstance(place, str) else stick)) < 4
    git(stick, "fsck", "--strict")
    carry(desk := house.new("desk"), place)
    assert said(desk, FIRST) == said(laptop, FIRST)


def test_encrypting_and_a_new_key_cover_chats(house, laptop, stick, monkeypatch):
    use_passphrase(monkeypatch)
    carry(laptop, stick)
    carry(laptop, stick, encrypt=True, repair=True)
    assert inflated(stick) == set()
    old = set(bucket_files(stick))
    carry(laptop, stick, rekey=True, new_passphrase="another long passphrase")
    assert not any(name in every_object(stick) for name in old)
    desk = house.new("desk")
    assert "passphrase is wrong" in attempt(desk, stick, passphrase=PASSPHRASE)["error"]
    assert carry(desk, stick, passphrase="another long passphrase") == (2, 0, 0)


def test_chats_are_salvaged_from_a_damaged_bundle(house, laptop, tmp_path):
    carry(laptop, bundle := tmp_path / "memory.bundle")
    bundle.write_bytes(bundle.read_bytes()[:-10])
    desk = house.new("desk")
    assert "--repair" in attempt(desk, bundle)["error"]
    carry(desk, bundle, repair=True)
    assert carry(house.new("server"), bundle) == (2, 0, 0)


def test_no_chat_goes_to_a_paused_repository_and_none_is_dropped(house, laptop, blog, stick):
    house.link(laptop, lost := house.new("lost"))
    carry(lost, stick)
    house.settle()
    carry(laptop, stick)
    lost.go()
    laptop.client.revoke("lost")
    talk(laptop, blog, "s1", "And zq002qz?")
    read(laptop)
    assert attempt(laptop, stick)["paused"]
    assert (inflated(stick), version(stick)) == ({"zq001qz", "zq009qz"}, 4)
    assert carry(laptop, stick, resume=True) == (0, 1, 0)


def test_a_move_by_link_takes_chats_out_of_the_repository(house, laptop, stick, tmp_path):
    house.link(laptop, desk := house.new("desk"))
    server, teams = house.new("server"), bare(tmp_path / "team.git")
    save(laptop, "Posts are in Markdown", "blog")
    house.settle()
    assert (carry(desk, stick), carry(server, stick)) == ((0, 2, 0), (2, 0, 0))
    laptop.client.new_space("team")
    laptop.client.move_project("blog", "team")
    house.settle()
    carry(desk, stick)
    carry(server, stick)
    assert carry(laptop, teams, space="team") == (0, 0, 0)
    assert inflated(stick) == inflated(teams) == server.traces() == set()
    read(laptop, "team")
    carry(laptop, teams)
    carry(mate := house.new("mate"), teams, space="team")
    assert held(mate) == [(KEPT, "team"), (FIRST, "team")]


def test_leaving_waits_for_a_forget_that_came_after_the_sync(house, blog, stick):
    laptop = house.new("laptop")
    laptop.client.new_space("team", remotes=["github.com/me/*"])
    talk(laptop, blog, "s1", FIRST)
    read(laptop, "team")
    carry(laptop, stick, space="team")
    call_here, interruptions = laptop.client.call_here, [forget]

    def interrupted(name, arguments):
        if name == "erase_space" and interruptions:
            interruptions.pop()(laptop)
        return call_here(name, arguments)

    laptop.client.call_here = interrupted
    assert laptop.client.leave_space("team")["kept_by"] == [str(stick)]
    assert (interruptions, inflated(stick)) == ([], set())


def test_a_forget_stops_a_handover_that_was_not_sent_yet(house, laptop, stick):
    carry(laptop, stick)
    carry(desk := house.new("desk"), stick)
    forget(desk)
    carry(desk, stick)
    laptop.client.save_handover("blog", "claude", "s1", {"task": FIRST})
    carry(laptop, stick)
    assert inflated(stick) == {"zq009qz"}
    assert laptop.client.repositories()[0]["in_sync"]


def test_the_daemon_sends_a_new_chat_by_itself(new_machine, stick):
    laptop = new_machine("auto", prelude=QUICK)
    laptop.client.sync_repositories(repo=stick, auto=True)
    eventually(lambda: laptop.client.repositories()[0]["in_sync"])
    with laptop.client.in_process() as context, context.store.chats_to_write().write() as writing:
        fields = {"home": "shared", "start": 0, "turns": [["prompt", FIRST]]}
        writing.add([change.write(key_for("0" * 20, "shared"), 1, "desk", fields)])
    eventually(lambda: laptop.client.repositories()[0]["in_sync"])
    assert inflated(stick) == {"zq001qz"}
