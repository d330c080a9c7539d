"""Chats among several machines: who gets them, and how they leave again."""

import shutil

import pytest

from tests.support import chats
from tests.support.chats import held, read, said, talk
from tests.support.households import save
from tests.support.spaces import clone
from tests.support.transcripts import claude_tool
from ygg import NotFound

FIRST = "Why does zq001qz fail"


@pytest.fixture
def blog(tmp_path):
    return clone(tmp_path / "blog", "git@github.com:me/blog.git")


@pytest.fixture
def billing(tmp_path):
    return clone(tmp_path / "billing", "git@github.com:acme/billing.git")


def with_work(house, laptop):
    laptop.client.new_space("work", remotes=["github.com/acme/*"])
    house.link(laptop, mate := house.new("mate"), "work")
    return mate


def test_a_chat_leaves_only_after_the_second_consent_and_then_grows(house, blog):
    laptop, hub, desk = house.chain("laptop", "hub", "desk")
    talk(laptop, blog, "s1", FIRST, "A stale lock")
    assert read(laptop)["added"] == 1
    house.settle()
    assert (held(laptop), held(desk), hub.traces()) == ([(FIRST, "local")], [], set())
    assert not desk.engine.store.chats_path.exists()

    desk.go()
    assert read(laptop, "shared")["sync"] == ["shared"]
    house.settle()
    talk(laptop, blog, "s1", "And zq002qz?", "The same")
    assert read(laptop)["updated"] == 1
    house.settle()
    laptop.go()
    desk.come()
    house.settle()
    assert held(desk) == [(FIRST, "shared")]
    assert said(desk, FIRST) == [FIRST, "A stale lock", "And zq002qz?", "The same"]
    [hit] = desk.client.search_chats("stale locks")
    assert (hit["machine"], hit["project"], hit["snippet"]) == ("laptop", "blog", "A stale lock")


def test_in_sync_is_said_only_once_the_chats_have_arrived(house, blog):
    laptop, desk = house.new("laptop"), house.new("desk")
    for number in range(40):
        talk(laptop, blog, f"s{number}", f"Task number {number} of many")
    read(laptop, "shared")
    assert house.link(laptop, desk)["in_sync"]
    assert len(held(desk)) == 40
    talk(desk, blog, "other", "One from the other side")
    read(desk, "shared")
    assert [peer["in_sync"] for peer in laptop.client.sync_peers()] == [True]
    assert len(held(laptop)) == 41


def test_forgetting_leaves_no_bytes_and_reading_again_brings_nothing_back(house, blog):
    laptop, hub, desk = house.chain("laptop", "hub", "desk")
    talk(laptop, blog, "s1", FIRST, rows=claude_tool("Bash", "ok", command="make zq003qz"))
    talk(laptop, blog, "s2", "Keep zq009qz here")
    read(laptop, "shared")
    laptop.client.save_handover("blog", "claude", "s1", {"task": FIRST})
    house.settle()
    laptop.go()
    [doomed] = desk.client.search_chats("zq001qz")
    assert desk.client.forget_chats([doomed["id"][:12]]) == [doomed["id"]]
    house.settle()
    talk(laptop, blog, "s1", "Said while away: zq002qz")
    read(laptop)
    laptop.come()
    house.settle()
    talk(laptop, blog, "s1", "Said afterwards: zq004qz")
    read(laptop, "shared")
    house.settle()
    for machine in (laptop, hub, desk):
        assert held(machine) == [("Keep zq009qz here", "shared")]
        assert len(machine.traces()) == 1
    with pytest.raises(NotFound):
        laptop.client.show_chat(doomed["id"])


def test_each_space_needs_its_own_consent_and_doubts_stay_local(house, blog, billing, tmp_path):
    laptop, desk = house.chain("laptop", "desk")
    mate = with_work(house, laptop)
    peek = claude_tool("Read", "...", file_path=str(billing / ".git" / "config"))
    talk(laptop, blog, "own", "About the blog zq001qz")
    talk(laptop, billing, "work", "About the invoices zq002qz")
    talk(laptop, blog, "both", "About both of them zq003qz", rows=peek)
    talk(laptop, tmp_path / "gone", "lost", "From a removed folder zq004qz")
    read(laptop, "shared")
    house.settle()
    assert (held(desk), held(mate)) == ([("About the blog zq001qz", "shared")], [])
    read(laptop, "work")
    house.settle()
    assert held(mate) == [("About the invoices zq002qz", "work")]
    assert (len(desk.traces()), len(mate.traces()), len(held(laptop))) == (1, 1, 4)


def test_a_chat_that_goes_on_into_another_space_is_taken_back(house, blog, billing):
    laptop, desk = house.chain("laptop", "desk")
    with_work(house, laptop)
    talk(laptop, blog, "s1", FIRST)
    read(laptop, "shared", "work")
    house.settle()
    assert held(desk)
    talk(laptop, billing, "s1", "Now the invoices zq002qz")
    read(laptop)
    house.settle()
    assert (held(laptop), held(desk), desk.traces()) == ([(FIRST, "local")], [], set())
    assert said(laptop, FIRST) == [FIRST, "Now the invoices zq002qz"]


@pytest.mark.parametrize("mover", ["laptop", "desk"])
def test_a_move_takes_chats_from_outsiders_and_gives_them_to_nobody_unasked(house, blog, mover):
    laptop, desk, server = house.chain("laptop", "desk", "server")
    laptop.client.new_space("team")
    laptop.client.share_space("team", "desk")
    house.link(laptop, mate := house.new("mate"), "team")
    save(laptop, "Posts are in Markdown", "blog")
    talk(laptop, blog, "s1", FIRST)
    read(laptop, "shared", "team")
    house.settle()
    if mover == "desk":
        laptop.go()
    {"laptop": laptop, "desk": desk}[mover].client.move_project("blog", "team")
    house.settle()
    assert (server.traces(), mate.traces()) == (set(), set())
    if mover == "desk":
        assert held(desk) == [(FIRST, "local")]
        laptop.come()
        house.settle()
    assert (held(laptop), held(mate)) == ([(FIRST, "local")], [])

    read(laptop, "team")
    house.settle()
    assert held(laptop) == held(desk) == held(mate) == [(FIRST, "team")]
    assert server.traces() == set()
    mate.client.forget_chats(project="blog")
    house.settle()
    assert [each.traces() for each in house.machines] == [set()] * 4


def test_leaving_a_space_erases_its_chats_here_only(house, billing):
    laptop = house.new("laptop")
    mate = with_work(house, laptop)
    save(laptop, "Use cents")
    talk(laptop, billing, "s1", FIRST)
    read(laptop, "work")
    house.settle()
    laptop.client.leave_space("work")
    house.settle()
    read(laptop, "shared")
    house.settle()
    assert (held(laptop), laptop.traces(), held(mate)) == ([], set(), [(FIRST, "work")])


def test_a_copied_transcript_is_one_chat_until_it_goes_on(house, blog):
    laptop, desk = house.chain("laptop", "desk")
    talk(laptop, blog, "s1", FIRST)
    read(laptop, "shared")
    house.settle()
    shutil.copytree(chats.claude_folder(laptop), chats.claude_folder(desk))
    assert read(desk)["added"] == 0
    talk(desk, blog, "s1", "It goes on here zq002qz")
    read(desk)
    house.settle()
    assert held(laptop) == [(FIRST, "shared")]
    assert held(desk) == [(FIRST, "local"), (FIRST, "shared")]


def test_off_with_erase_takes_only_own_chats_and_can_be_undone(house, blog):
    laptop, desk = house.chain("laptop", "desk")
    talk(laptop, blog, "s1", FIRST)
    talk(laptop, blog, "s2", "This one is forgotten")
    talk(desk, blog, "s3", "The desk's own conversation")
    read(laptop, "shared")
    read(desk, "shared")
    house.settle()
    laptop.client.forget_chats([laptop.client.search_chats("forgotten")[0]["id"]])
    assert len(laptop.client.chats_off(erase=True)) == 1
    house.settle()
    assert held(laptop) == held(desk) == [("The desk's own conversation", "shared")]
    assert laptop.traces() == desk.traces() == set()
    read(laptop)
    assert held(laptop) == [("The desk's own conversation", "shared"), (FIRST, "local")]


def test_a_rule_that_a_teammate_adds_later_sends_no_chat(house, blog, billing):
    laptop, mate = house.new("laptop"), house.new("mate")
    mate.client.new_space("work", remotes=["github.com/acme/*"])
    house.link(mate, laptop, "work")
    read(laptop, "work")
    mate.client.set_space("work", remotes=["github.com/me/*"])
    house.settle()
    talk(laptop, blog, "own", "About the blog zq001qz")
    talk(laptop, billing, "work", "About the invoices zq002qz")
    read(laptop)
    house.settle()
    assert held(mate) == [("About the invoices zq002qz", "work")]
