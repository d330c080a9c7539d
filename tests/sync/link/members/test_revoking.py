"""The list of machines, and cutting a lost one off. Real links and TLS, in this process."""

import asyncio
import shutil
from itertools import pairwise

import pytest

from tests.support.links import soon, started
from tests.support.repositories import bare, carry
from tests.support.spaces import lines_of
from ygg.store.log.replica import StoreHoldings
from ygg_sync import change, roster
from ygg_sync.link.errors import LinkError, LinkRefusal
from ygg_sync.link.joining.joiner import Terms
from ygg_sync.link.members.peers import Revocations
from ygg_sync.link.tunnels.stdio import Knock


def known(machine):
    return {each.name: each for each in machine.link.registry.known()}


def fingerprint(machine):
    return machine.link.registry.known()[0].fingerprint


async def chain(*machines):
    for inviter, joiner in pairwise(machines):
        await joiner.join(inviter)
    names = {each.name for each in machines}
    await soon(lambda: all(known(each).keys() == names for each in machines))


async def assert_refused(machine, lost):
    """Whoever invites, by the long code, by the words, and by a command."""
    words = await machine.link.reception.invite()
    with pytest.raises(LinkRefusal, match="revoked"):
        await lost.link.joiner.meet(str(words.words), Terms(), f"127.0.0.1:{words.code.port}")
    assert "a revoked machine" in machine.link.reception.ending.text
    for joiner, inviter in ((lost, machine), (machine, lost)):
        with pytest.raises(LinkRefusal, match="revoked"):
            await joiner.join(inviter)
    for pairs in (True, False):
        with pytest.raises(LinkRefusal, match="revoked"):
            await machine.link.reception.answer(Knock(fingerprint(lost), pairs))
    assert lost.name not in await machine.peer_names()


async def test_it_reaches_a_machine_two_links_away_and_closes_the_session(new_local):
    async with started(new_local, "a", "b", "c", "lost") as (a, b, c, lost):
        await chain(a, b, c, lost)
        await soon(lambda: known(a)["c"].through == ["b", "lost"])
        listed = {each.name: each for each in await a.link.machines()}
        assert [(m.is_this, m.direct, m.through) for m in listed.values()] == [
            (True, False, ["b"]),
            (False, True, ["c"]),
            (False, False, ["b", "lost"]),
            (False, False, ["c"]),
        ]
        assert listed["c"].last_contact
        assert listed["lost"].spaces == ["shared"]

        await a.link.revoke("LOST")
        await soon(lambda: not a.link.registry.unaware())
        assert "lost" not in await c.peer_names()
        lost.local.save("from the thief")
        a.local.save("after the theft")
        await soon(lambda: c.local.texts())
        assert not (await lost.link.sync())[0].in_sync
        assert (c.local.texts(), lost.local.texts()) == (["after the theft"], ["from the thief"])
        await assert_refused(c, lost)

        await lost.link.renew_identity()
        await lost.join(c)
        with pytest.raises(LinkRefusal, match="several machines"):
            await c.link.revoke("lost")


async def test_a_machine_that_is_away_is_named_and_obeys_what_git_brings(new_local, tmp_path):
    async with started(new_local, "a", "away", "lost") as (a, away, lost):
        await chain(a, away, lost)
        await away.stop()
        await a.link.revoke("lost")
        assert a.link.registry.unaware() == {"lost": ["away"]}
        await a.stop()
        stick = bare(tmp_path / "stick.git")
        for each in (a, away):
            result = await asyncio.to_thread(carry, each.local, stick)
            assert (result["received"], result["sent"]) == (0, 0)
        lost.local.save("from the thief")
        await away.start()
        assert await away.peer_names() == ["a"]
        assert not (await lost.link.sync())[0].in_sync
        assert away.local.texts() == []


async def test_no_tombstone_or_lost_file_lifts_it(new_local):
    async with started(new_local, "a", "b", "lost") as (a, b, lost):
        await chain(b, a, lost)
        await a.link.revoke("lost")
        a.local.take([change.tombstone(roster.read(a.local.replica).key).line])
        for each in (a, b):
            await soon(lambda each=each: lines_of(each.local) == lines_of(a.local))
            await soon(lambda each=each: roster.read(each.local.replica).revoked)
        await b.stop()
        shutil.rmtree(b.local.home.link)
        await b.start()
        await assert_refused(b, lost)


async def test_one_who_is_revoked_while_deciding_is_refused(new_local):
    async with started(new_local, "a", "b", "lost") as (a, b, lost):
        await chain(a, b, lost)
        meeting = await lost.link.joiner.meet(await a.code(), Terms(surveys=True))
        await a.link.revoke("lost")
        with pytest.raises(LinkRefusal, match="revoked"):
            await lost.link.accept(meeting)
        assert await a.peer_names() == ["b"]


async def test_an_outsider_learns_no_machine_of_a_space_but_obeys_a_revocation(new_local):
    async with started(new_local, "a", "home", "server") as (a, home, server):
        work = a.local.new_space(name="skunkworks")["id"]
        await home.join(a)
        await server.join(a, "skunkworks")
        await soon(lambda: "server" in known(a))
        assert known(a)["server"].spaces == ["skunkworks"]
        assert [each.name for each in await home.link.machines()] == ["home", "a"]
        assert [each.name for each in await server.link.machines()] == ["server", "a"]
        await a.link.revoke("server")
        await soon(lambda: not a.link.registry.unaware())
        held = b"".join(lines_of(home.local))
        assert not any(word.encode() in held for word in ("server", "skunkworks", work))
        assert roster.read(StoreHoldings(a.local.store).of(work)).revoked == {fingerprint(server)}
        with pytest.raises(LinkRefusal, match="revoked"):
            await server.join(home)


async def test_a_new_name_reaches_everyone_and_bad_ones_are_refused(new_local):
    async with started(new_local, "a", "b", "c") as (a, b, c):
        await chain(a, b, c)
        registry = a.link.registry
        await registry.rename(await registry.find("c"), "attic")
        await soon(lambda: all("attic" in known(each) for each in (a, b, c)))
        assert await b.peer_names() == ["a", "attic"]
        for name in ("", " ", "two\nlines", "x" * 65, "B"):
            with pytest.raises(LinkRefusal, match=r"name is one line|another machine"):
                await registry.rename(await registry.find("attic"), name)
        for name, reason in (("a", "this machine"), ("nobody", "There are: a, attic, b")):
            with pytest.raises(LinkRefusal, match=reason):
                await a.link.revoke(name)

        await asyncio.gather(*(each.link.sync() for each in (a, b, c)))
        before = lines_of(b.local)
        await b.stop()
        await (await b.start()).link.registry.refresh()
        assert lines_of(b.local) == before


def test_nonsense_in_a_roster_is_passed_over(local):
    key, id = roster.read(local.replica).key, "a" * 64
    fields = {f"machine:{id}": {"name": 7}, f"name:{id}": [], "revoked:short": True, "new": 1}
    local.take([change.write(key, 1, "n", fields | {f"revoked:{id}": False}).line])
    found = roster.read(local.replica)
    assert (found.listings, found.renamings, found.revoked) == ({}, {}, {id})


def test_a_damaged_list_is_never_taken_for_an_empty_one(tmp_path):
    (path := tmp_path / "revoked.json").write_text('{"abc": "la')
    with pytest.raises(LinkError, match="cannot be read"):
        Revocations(path)
