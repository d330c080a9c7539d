"""Chats among several machines: who gets them, and how they leave again."""

import shutil
from unittest.mock import patch

import pytest

from tests.support import chats
from tests.support.chats import held, read, said, talk
from tests.support.households import save
from tests.support.spaces import clone
from tests.support.transcripts import claude_tool
from ygg import NotFound
from ygg.domain.chat import Chat, Heading, Turn
from ygg.operations.chats import finding
from ygg.store.chats import index, keys, placing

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


@pytest.mark.parametrize("at", [0, 1])
def test_making_a_project_local_takes_back_no_chat_but_moving_it_does(house, blog, at):
    laptop, desk, server = house.mesh("laptop", "desk", "server")
    talk(laptop, blog, "s1", FIRST)
    read(laptop, "shared")
    house.settle()
    (laptop, desk)[at].client.set_project("blog", local=True)
    house.settle()
    assert held(server) == held(laptop) == [(FIRST, "shared")]
    (laptop, desk)[at].client.move_project("blog", "local")
    house.settle()
    assert (held(laptop), server.traces()) == ([(FIRST, "local")], set())


@pytest.mark.parametrize("kept_in", ["client", "local"])
def test_a_namesake_in_another_space_takes_no_chat_from_a_team(house, billing, kept_in):
    laptop, mate = house.new("laptop"), house.new("mate")
    save(laptop, "Use cents")
    if kept_in == "local":
        laptop.client.set_project("billing", local=True)
    else:
        laptop.client.new_space(kept_in)
        laptop.client.move_project("billing", kept_in)
    mate.client.new_space("work", remotes=["github.com/acme/*"])
    talk(mate, billing, "s1", FIRST)
    read(mate, "work")
    house.link(mate, laptop, "work")
    house.settle()
    assert held(mate) == held(laptop) == [(FIRST, "work")]
    laptop.client.leave_space("work")
    house.settle()
    assert laptop.traces() == set()


def test_a_chat_follows_its_project_out_of_a_named_space_while_its_author_is_away(house, billing):
    laptop, desk = house.chain("laptop", "desk")
    mate = with_work(house, desk)
    desk.client.share_space("work", "laptop")
    desk.client.new_space("own")
    house.settle()
    save(laptop, "Use cents")
    laptop.client.move_project("billing", "work")
    talk(laptop, billing, "s1", FIRST)
    read(laptop, "work")
    house.settle()
    assert held(mate)
    laptop.go()
    desk.client.move_project("billing", "own")
    house.settle()
    assert (held(desk), mate.traces()) == ([(FIRST, "local")], set())


def test_an_outsider_that_hears_of_a_move_first_does_not_erase_the_last_copy(house, billing):
    laptop, desk, server = house.mesh("laptop", "desk", "server")
    save(desk, "Use cents")
    talk(laptop, billing, "s1", FIRST)
    read(laptop, "shared")
    house.settle()
    laptop.go()
    desk.client.new_space("work")
    with patch.object(placing, "settle"):
        desk.client.move_project("billing", "work")
        desk.client.sync_peers()
    server.keep_up()
    server.client.sync_peers()
    house.settle()
    assert (held(desk), server.traces()) == ([(FIRST, "local")], set())


@pytest.mark.parametrize("damage", ["half", "whole lines", "zeros"])
def test_a_damaged_transcript_takes_nothing_from_its_chat(house, blog, damage):
    laptop, desk = house.chain("laptop", "desk")
    spoken = [FIRST, "A stale lock", "And what happened then?", "It was fixed"]
    path = talk(laptop, blog, "s1", *spoken)
    read(laptop, "shared")
    whole = path.read_bytes()
    first = whole.splitlines(keepends=True)[0]
    left = {"half": whole[: len(first) + 40], "zeros": first.ljust(len(whole), b"\0")}
    path.write_bytes(left.get(damage, first).rstrip(b"\n") + b"\n")
    read(laptop)
    talk(laptop, blog, "s1", "It goes on after the crash")
    read(laptop)
    house.settle()
    assert said(desk, FIRST) == [*spoken, "It goes on after the crash"]


def test_a_consent_given_during_upkeep_is_not_overlooked(house, blog):
    laptop, desk = house.chain("laptop", "desk")
    talk(laptop, blog, "s1", FIRST)
    read(laptop)
    laptop.client.new_space("other")
    context, batches = laptop.engine.as_owner(), placing.batches
    store = context.store.chats()

    def after_its_snapshot(items, *size):
        if size:
            with context.store.read() as db, store.write() as transaction:
                placing.give_consents(db, transaction.db, ["shared"])
        return batches(items, *size)

    with patch.object(placing, "batches", after_its_snapshot):
        placing.settle(context, store)
    laptop.client.settle_chats()
    house.settle()
    assert held(desk) == [(FIRST, "shared")]


def test_off_with_erase_finds_own_chats_after_the_store_was_refilled(house, blog):
    laptop, desk = house.chain("laptop", "desk")
    path = talk(laptop, blog, "s1", FIRST)
    read(laptop, "shared")
    house.settle()
    path.unlink()
    laptop = house.with_an_empty_store(laptop)
    house.settle()
    assert len(laptop.client.chats_off(erase=True)) == 1
    house.settle()
    assert desk.traces() == set()


def test_a_teammate_cannot_put_a_chat_before_the_agents_of_another_space(house):
    mate = with_work(house, laptop := house.new("laptop"))
    [work] = [each["id"] for each in mate.client.spaces() if each["name"] == "work"]
    chat = Chat(Heading(project="any", home="shared", title=FIRST), [Turn("prompt", FIRST)])
    with mate.engine.store.chats_to_write().write() as transaction:
        transaction.add(keys.changes_for(chat, "a" * 20, work, keys.Line(), {}, ("mate", 1)))
    house.settle()
    with finding.view(laptop.engine.as_owner(), seen_from="blog") as seen:
        assert [seen.passes(row) for row in index.newest_first(seen.db)] == [False]


def test_a_chat_of_two_spaces_reaches_no_agent_even_after_one_is_left(house, blog, billing):
    laptop, desk = house.chain("laptop", "desk")
    with_work(house, laptop)
    talk(laptop, blog, "s1", FIRST)
    talk(laptop, billing, "s1", "Now the invoices zq002qz")
    read(laptop, "shared")
    laptop.client.leave_space("work")
    read(laptop, "shared")
    house.settle()
    assert (held(laptop), desk.traces()) == ([(FIRST, "local")], set())
    with finding.view(laptop.engine.as_owner(), seen_from="blog") as seen:
        assert [seen.passes(row) for row in index.newest_first(seen.db)] == [False]


def test_a_hand_over_that_began_in_a_local_project_stays_here(house):
    laptop, desk = house.chain("laptop", "desk")
    laptop.client.set_project("blog", local=True)
    laptop.client.save_handover("blog", "claude", "s1", {"task": FIRST})
    laptop.client.set_project("blog", local=False)
    laptop.client.save_handover("blog", "claude", "s1", {"task": FIRST, "answer": "Later"})
    house.settle()
    assert desk.traces() == set()
