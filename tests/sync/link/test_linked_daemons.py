"""Real daemons on loopback."""

import time

import pytest

from tests.support.machine import eventually
from tests.support.stores import files_holding

DAY_S = 86400


def test_the_main_job(new_machine):
    laptop, desktop = new_machine("laptop"), new_machine("desktop")
    laptop.run("remember", "Refresh the token before opening the socket", "--type", "lesson")
    desktop.save("Tea is at four")
    desktop.save("The kiln needs a day to cool")
    code = laptop.run("link").out.strip()
    assert desktop.run("link", code).out == "linked with laptop: received 1, sent 2\n"
    assert "Refresh the token" in desktop.run("recall", "socket token").out
    assert laptop.digest() == desktop.digest()
    assert "in sync" in laptop.run("link", "--list").out
    assert laptop.run("link", "--sync").out == "in sync with desktop: received 0, sent 0\n"


def test_writes_edits_and_deletes_arrive_by_push_both_ways(linked):
    for writer, reader in (linked, linked[::-1]):
        key = writer.save("first")
        eventually(lambda reader=reader: reader.texts() == ["first"])
        writer.client.edit(key, "second")
        eventually(lambda reader=reader: reader.texts() == ["second"])
        writer.client.delete(key)
        eventually(lambda reader=reader: reader.texts() == [])


def test_a_write_by_another_process_is_pushed(linked):
    laptop, desktop = linked
    laptop.client.call_here("remember", {"content": "from a sandbox"})
    eventually(lambda: desktop.texts() == ["from a sandbox"])


def test_changes_made_apart_meet_after_a_restart(linked):
    laptop, desktop = linked
    key = laptop.save("original")
    eventually(desktop.texts)
    desktop.stop()
    laptop.client.edit(key, "edited")
    (peer,) = laptop.client.peers()
    assert (peer["in_sync"], peer["pending"] > 0, bool(peer["error"])) == (False, True, True)
    assert "not in sync" in laptop.run("link", "--sync", code=1).err
    desktop.client.pin(key)
    desktop.start()
    for each in linked:
        eventually(
            lambda each=each: (
                [(m["content"], m["pinned"]) for m in each.client.list()] == [("edited", True)]
            )
        )


@pytest.mark.parametrize("days", [400, -400])
def test_a_wrong_clock_breaks_neither_pairing_nor_editing(new_machine, days):
    skewed = f"import time; real = time.time; time.time = lambda: real() + {days * DAY_S}"
    right, wrong = new_machine("right"), new_machine("wrong", prelude=skewed)
    ahead, behind = (wrong, right) if days > 0 else (right, wrong)
    key = ahead.save("seen")
    peer = right.link(wrong)
    assert "400 days" in peer["warnings"][0]
    assert abs(behind.client.show(key)["created_at"] - time.time() - max(days, 0) * DAY_S) < DAY_S
    behind.client.edit(key, "edited")
    eventually(lambda: ahead.texts() == ["edited"])
    assert not ahead.client.show(key)["conflict"]


def test_a_delete_leaves_no_bytes_in_either_home(linked):
    laptop, desktop = linked
    laptop.fill(300)
    key = laptop.save("the code word is zqxjkvcanary, they said", tags=["wvtagcanary"])
    laptop.client.edit(key, "the code word is still zqxjkvcanary")
    laptop.client.sync_peers()
    for each in linked:
        assert [hit["id"] for hit in each.client.recall("zqxjkvcanary")] == [key]
        assert files_holding(each.home, "zqxjkvcanary")
    desktop.client.delete(key)
    for each in linked:
        # The index stores a word without the start that it shares with the word before.
        eventually(lambda each=each: not files_holding(each.home, "canar"))
        assert len(each.texts()) == 300


def test_local_memories_stay(linked):
    laptop, desktop = linked
    laptop.client.set_project("diary", local=True)
    secret = laptop.save("only here", project="diary")
    shared = laptop.save("everywhere")
    laptop.client.relate(shared, "contradicts", secret)
    laptop.client.supersede(shared, by=secret)
    laptop.client.edit(secret, project="shop")
    assert laptop.client.sync_peers()[0]["in_sync"]
    assert desktop.client.show(shared)["archived"]
    for trace in ("only here", secret, "diary"):
        assert not files_holding(desktop.home, trace)
    assert len(laptop.client.relations(shared)["outgoing"]) == 1


def test_a_first_sync_that_is_killed_resumes(new_machine):
    laptop, desktop = new_machine("laptop", start=False), new_machine("desktop")
    laptop.fill(12_000)
    laptop.start()
    # The desktop dies in the middle of its third batch.
    desktop.kill()
    desktop.prelude = (
        "import os, ygg.store.log.projection as p; real = p.update; calls = []\n"
        "def dying(*a, **k):\n"
        "    real(*a, **k); calls.extend([1] * ('kiln' in repr((a, k))))\n"
        "    if len(calls) == 3: os.kill(os.getpid(), 9)\n"
        "p.update = dying"
    )
    desktop.start().run("link", laptop.client.invite()["code"], code=1)
    desktop.process.wait()
    assert 0 < len(desktop.texts()) < 12_000
    desktop.prelude = ""
    desktop.start()
    eventually(lambda: desktop.digest() == laptop.digest())
    assert len(desktop.texts()) == 12_000


def test_reads_and_writes_do_not_wait_for_a_frozen_peer(linked):
    laptop, desktop = linked
    desktop.freeze()
    laptop.save("while it sleeps")
    assert laptop.client.recall("sleeps")
    assert not laptop.client.peers()[0]["in_sync"]
    desktop.thaw()
    eventually(lambda: desktop.texts() == ["while it sleeps"])
