"""Members of `shared` that never paired. The loop has a clock of its own, so waiting is cheap."""

import asyncio
from unittest import mock

import pytest

from tests.support.households import held, save, summary
from ygg.operations.machines import aftermath
from ygg_sync import roster
from ygg_sync.link.members import introductions
from ygg_sync.link.network import dialer
from ygg_sync.link.protocol import frames
from ygg_sync.link.protocol.session import Session
from ygg_sync.space_keys import SHARED


def let_pass(house, seconds):
    house.loop.wait_for(asyncio.sleep(seconds))


def until(house, condition):
    deadline = house.loop.time() + 60
    while not condition():
        assert house.loop.time() < deadline, "the condition never held"
        let_pass(house, 0.1)


def link_of(machine):
    return machine.runtime.link


def peers(machine):
    """Every machine that it would dial or let in."""
    return sorted(each.name for each in link_of(machine).presence.book.peers.values())


def sessions(machine):
    return sorted(each["name"] for each in link_of(machine).progress())


def listed(machine):
    return {each["name"]: each["in_sync"] for each in machine.client.peers()}


def meet_without(house, middle, one, other):
    middle.go()
    until(house, lambda: other.name in sessions(one) and one.name in sessions(other))


@pytest.fixture
def received(monkeypatch):
    """The body of every frame that any machine gets."""
    bodies, receive = [], Session.receive

    def note(session, data):
        bodies.append(body := receive(session, data))
        return body

    monkeypatch.setattr(Session, "receive", note)
    return bodies


def test_they_meet_while_the_machine_between_them_is_away_and_only_then(house):
    desk, old, new = house.chain("desk", "old", "new")
    assert (sessions(new), listed(new)) == (["old"], {"old": True})
    [known] = [each for each in new.client.machines() if each["name"] == "desk"]
    assert (known["direct"], known["meets"], known["through"]) == (False, True, ["old"])

    old.go()
    doomed = save(new, "Use zq001qz")["id"]
    save(desk, "From the desk")
    until(house, lambda: len(held(desk)) == 2)
    new.client.delete(doomed)
    until(house, lambda: held(desk) == held(new) == [("From the desk", "shared")])
    assert listed(new) == {"old": False, "desk": True}

    for each in (desk, new):
        each.go()
    save(desk, "While all were off")
    for each in (desk, new):
        each.come()
    until(house, lambda: len(held(new)) == 2)

    old.come()
    until(house, lambda: held(old) == held(new) and sessions(new) == sessions(desk) == ["old"])
    assert listed(new) == {"old": True}


def test_homes_that_only_a_code_keeps_on_loopback_meet_there(house):
    desk, old, new = map(house.new, ("desk", "old", "new"))
    for each in (desk, old, new):
        each.client.settings.set("sync_host", None)
    for each in (desk, new):
        each.client.link(old.client.invite(host="127.0.0.1")["code"])
    house.settle()
    meet_without(house, old, new, desk)
    assert not any(link_of(each).presence.is_exposed for each in (desk, new))


def test_a_space_goes_to_its_members_only_and_past_one_that_is_none(house):
    laptop, hub, desk, nas = house.chain("laptop", "hub", "desk", "nas")
    laptop.client.new_space("work")
    laptop.client.move_project("billing", "work")
    save(laptop, "Use zq001qz")
    assert laptop.client.share_space("work", "desk")["in_sync"]
    meet_without(house, hub, laptop, desk)
    desk.go()
    until(house, lambda: sessions(nas) == ["laptop"])
    hub.come()
    house.settle()
    assert [each for each in house.machines if each.traces()] == [laptop, desk]
    assert listed(laptop)["desk"] is False  # No pairing carries `work` for it.

    laptop.client.unshare_space("work", "desk")
    save(laptop, "Then zq002qz")
    hub.go()
    desk.come()
    house.settle()
    assert (desk.traces(), summary(laptop, "work")["cut_off"]) == ({"zq001qz"}, ["desk"])


def test_teammates_never_meet_and_a_machine_that_never_linked_opens_no_port(house, tmp_path):
    laptop, hub, desk = house.chain("laptop", "hub", "desk")
    mate, tower, _ = house.chain("mate", "tower", "theirs")
    hub.client.new_space("team", like="shared")
    house.link(hub, mate, "team")
    mate.client.share_space("team", "tower")
    by_folder = house.new("by_folder")
    house.settle()
    for each in (desk, by_folder, desk, by_folder):
        each.client.sync_repositories(folder=tmp_path / "folder", init=True)
    house.settle()
    assert "by_folder" in summary(laptop, "shared")["machines"]
    assert (peers(by_folder), link_of(by_folder).presence.listener) == ([], None)

    hub.go()
    laptop.client.remember("Use zq001qz", project="billing")
    laptop.client.move_project("billing", "team")
    house.settle()
    assert (peers(laptop), peers(tower)) == (["desk", "hub"], ["mate", "theirs"])
    assert [each for each in house.machines if each.traces()] == [laptop, desk]


def test_a_listing_without_a_true_signature_introduces_nobody(house):
    laptop, hub, _ = house.chain("laptop", "hub", "desk")
    stranger, _ = house.chain("stranger", "other")
    own, its = link_of(laptop).presence.identity, link_of(stranger).presence.identity
    fields = introductions.sign(its, its.fingerprint, 1)._replace(signer=own.fingerprint).field
    for change in link_of(stranger).registry.rosters[SHARED].changes:
        fields |= change.set
    shared = link_of(hub).registry.rosters[SHARED]
    with hub.engine.store.write() as transaction:
        transaction.add(roster.changes_for(shared, fields, "hub"))
    house.settle()
    assert "stranger" in [each["name"] for each in laptop.client.machines()]
    assert peers(laptop) == ["desk", "hub"]


@pytest.mark.parametrize("verb", ["unlink", "revoke"])
def test_one_that_is_out_is_never_met_again_however_late_the_news(house, verb):
    laptop, hub, out = house.chain("laptop", "hub", "out")
    meet_without(house, hub, laptop, out)
    for each in (laptop, out):
        each.go()
    hub.come()
    assert getattr(hub.client, verb)("out")["not_heard"] == ["laptop"]
    save(hub, "Since then, zq001qz")
    hub.go()

    # Neither has heard, so they meet, and the one that is out brings a machine of its own.
    laptop.come()
    out.come()
    house.link(out, extra := house.new("extra"))
    house.settle()
    meet_without(house, out, laptop, extra)
    out.come()
    hub.come()
    house.settle()
    assert peers(laptop) == ["hub"]

    hub.go()
    laptop.go()
    save(laptop, "And zq002qz")
    laptop.come()
    house.settle()
    assert (peers(laptop), laptop.traces()) == (["hub"], {"zq001qz", "zq002qz"})
    assert out.traces() == extra.traces() == set()
    assert summary(laptop, "shared")["machines"] == ["hub"]


@pytest.mark.parametrize("verb", ["unlink", "revoke"])
def test_those_that_have_met_stay_linked_when_the_old_laptop_is_retired(house, verb):
    desk, old, new = house.chain("desk", "old", "new")
    meet_without(house, old, new, desk)
    done = getattr(new.client, verb)("old")
    assert (done["kept"], done["parted"]) == (["desk"], [])
    if verb == "unlink":
        assert done["reachable_through"] == ["desk"]
        desk.client.unlink("old")
    house.settle()
    for each in (desk, new):
        each.go()
    save(desk, "Use zq001qz")
    for each in (old, desk, new):
        each.come()
    until(house, new.traces)
    house.settle()
    assert (listed(new), listed(desk), old.traces()) == ({"desk": True}, {"new": True}, set())
    desk.go()
    assert listed(new) == {"desk": False}


def test_what_a_stolen_machine_brought_goes_with_it(house):
    _, desk, _, extra = house.chain("nas", "desk", "stolen", "extra")
    done = desk.client.revoke("stolen")
    assert "no longer linked with this machine: extra." in "".join(aftermath(done))
    assert (done["heard"], done["not_heard"]) == (["nas"], ["extra"])
    save(desk, "Use zq001qz")
    house.settle()
    assert (peers(desk), extra.traces()) == (["nas"], set())


@pytest.mark.parametrize("lost", ["nothing", "the store", "the note beside the key"])
def test_a_machine_that_was_unlinked_here_stays_refused_after_a_pairing_with_its_peer(house, lost):
    """0.2 kept no such note."""
    desk, old, new = house.chain("desk", "old", "new")
    old.go()
    new.client.unlink("old")
    if lost == "the store":
        new = house.with_an_empty_store(new)
    elif lost != "nothing":
        link_of(new).presence.book.unlinked.clear()
    house.link(desk, new)
    old.come()
    house.settle()
    assert peers(new) == ["desk"]


def test_ending_its_last_link_takes_a_machine_out_until_it_pairs_again(house):
    nas, hub, leaver, laptop = (house.new(name) for name in ("nas", "hub", "leaver", "laptop"))
    for each in (nas, leaver, laptop):
        house.link(hub, each)
    hub.client.new_space("work", like="shared")
    hub.client.move_project("billing", "work")
    house.settle()
    assert sorted(leaver.client.unlink("hub")["parted"]) == ["laptop", "nas"]
    house.settle()
    assert (peers(leaver), link_of(leaver).presence.listener) == ([], None)
    assert peers(laptop) == ["hub", "nas"]

    save(hub, "Use zq001qz")
    save(hub, "The blog uses zq002qz", "blog")
    hub.client.unlink("leaver")
    assert house.link(hub, leaver)["spaces"] == ["shared"]
    house.settle()
    hub.go()
    house.settle()
    assert (peers(leaver), leaver.traces()) == (["hub", "laptop", "nas"], {"zq002qz"})
    laptop.client.share_space("work", "leaver")
    house.settle()
    assert leaver.traces() == {"zq001qz", "zq002qz"}


def test_once_the_retries_are_used_up_nothing_is_sent_or_dialed(house, received, monkeypatch):
    desk, old, new, nas = house.chain("desk", "old", "new", "nas")
    nas.go()
    meet_without(house, old, new, desk)
    let_pass(house, 20)
    received.clear()
    monkeypatch.setattr(dialer, "dial", dial := mock.Mock(wraps=dialer.dial))
    let_pass(house, 15)
    assert (received, dial.call_count) == ([], 0)
    save(new, "A write is an event")
    until(house, lambda: received and dial.call_count)


@pytest.mark.needs("descriptors")
def test_ten_machines_make_one_copy_each(house, received):
    hub, *others = map(house.new, ["hub", *(f"m{number}" for number in range(9))])
    for each in others:
        house.link(hub, each)
        each.go()
    for each in others:
        each.come()

    def copies_of(text, machines):
        def is_a_tree():
            is_whole = all(len(link_of(m).out_of_reach()) == 10 - len(machines) for m in machines)
            return is_whole and sum(len(sessions(m)) for m in machines) == 2 * len(machines) - 2

        until(house, lambda: all(len(peers(each)) == 9 for each in machines) and is_a_tree())
        save(others[0], text)
        let_pass(house, 4)
        assert all(text in each.traces() for each in machines)
        sent = (each for each in received if isinstance(each, frames.Push | frames.Batch))
        return sum(text.encode() in line for each in sent for line in each.lines)

    assert copies_of("zq001qz", house.machines) == 9
    hub.go()
    assert copies_of("zq002qz", others) == 8


def test_a_space_that_is_shared_again_with_the_middle_machine_reaches_the_far_one(house):
    laptop, desk, server = house.chain("laptop", "desk", "server")
    laptop.client.new_space("work", like="shared")
    laptop.client.move_project("billing", "work")
    house.settle()
    laptop.client.unshare_space("work", "desk")
    house.settle()
    laptop.client.share_space("work", "desk")
    save(laptop, "Use cents")
    until(house, lambda: held(server) == held(desk) == held(laptop))


@pytest.mark.parametrize("verb", ["unlink", "revoke"])
def test_retiring_a_machine_names_the_teammate_that_only_it_was_linked_with(house, verb):
    old, desk = house.chain("old", "desk")
    old.client.new_space("team", like="shared")
    house.link(old, house.new("mate"), "team")
    house.settle()
    old.go()
    done = getattr(desk.client, verb)("old")
    assert (done["parted"], "mate" in done["not_heard"]) == (["mate"], verb == "revoke")
