"""Three real daemons: a laptop, a work server, and a desktop that must learn nothing of work."""

import pytest

from tests.support.machine import eventually
from tests.support.spaces import ACME, clone
from tests.support.stores import files_holding
from ygg.store.replica import StoreHoldings

WORK_WORDS = ("floats", "billing", "acme", "skunkworks")


def link(joiner, inviter, *spaces):
    peer = joiner.client.link(inviter.client.invite(spaces=spaces)["code"])
    assert peer["in_sync"], peer
    return peer


def assert_holds_none(machine, words):
    def is_clean():
        return not any(files_holding(machine.home, word) for word in words)

    eventually(is_clean)


@pytest.fixture
def three(new_machine):
    laptop, desktop, server = (new_machine(name) for name in ("laptop", "desktop", "server"))
    laptop.run("space", "new", "skunkworks", "--remote", ACME)
    link(desktop, laptop)
    assert link(server, laptop, "skunkworks")["spaces"] == ["skunkworks"]
    return laptop, desktop, server


def test_work_reaches_the_server_and_nothing_of_it_the_desktop(three, tmp_path):
    laptop, desktop, server = three
    laptop.save("The blog uses bun", project="blog")
    billing = clone(tmp_path / "billing", "git@github.com:acme/billing.git")
    laptop.run("remember", "Cents, never floats", cwd=billing)
    eventually(lambda: server.texts() == ["Cents, never floats"])
    server.run(
        "remember",
        "Tax is rounded once",
        cwd=clone(tmp_path / "tax", "https://github.com/acme/tax"),
    )
    eventually(lambda: "Tax is rounded once" in laptop.texts())
    assert [(each["space"], each["author"]) for each in laptop.client.list(project="tax")] == [
        ("skunkworks", "server")
    ]
    assert not files_holding(server.home, "bun")

    link(desktop, server)
    for machine in three:
        assert [peer["in_sync"] for peer in machine.client.sync_peers()] == [True, True]
    work = laptop.client.spaces()[1]
    assert (work["machines"], work["projects"]) == (["server"], ["billing", "tax"])
    assert desktop.texts() == ["The blog uses bun"]
    assert_holds_none(desktop, (*WORK_WORDS, "rounded", work["id"]))


def test_a_move_waits_for_whoever_is_away_and_outsiders_erase_it(three):
    laptop, desktop, server = three
    id = desktop.save("Cents, never floats", project="billing")
    eventually(laptop.texts)
    refused = laptop.run("space", "move", "billing", "skunkworks", code=2)
    assert "Will get it: server.\nWill erase it: desktop." in refused.err
    desktop.stop()
    refused = laptop.run("space", "move", "billing", "skunkworks", "--yes", code=2)
    assert "desktop could not be reached" in refused.err
    moved = laptop.client.move_project("billing", "skunkworks", force=True)
    assert (moved["memories"], moved["away"]) == (1, ["desktop"])
    assert server.client.show(id)["content"] == "Cents, never floats"
    desktop.start()
    assert_holds_none(desktop, WORK_WORDS)


def test_a_grant_can_change_and_a_space_that_was_left_stays_away(three):
    laptop, desktop, server = three
    laptop.client.move_project("billing", "skunkworks")
    laptop.save("Cents, never floats", project="billing")
    assert laptop.run("space", "share", "skunkworks", "--with", "desktop").out.endswith("in sync\n")
    assert desktop.texts() == ["Cents, never floats"]

    assert laptop.client.unshare_space("skunkworks", "desktop")["spaces"] == ["shared"]
    laptop.save("Not for the desktop", project="billing")
    assert desktop.client.sync_peers()[0]["in_sync"]
    assert desktop.texts() == ["Cents, never floats"]

    eventually(lambda: len(server.texts()) == 2)
    assert "kept by server" in laptop.run("space", "leave", "skunkworks", "--yes").err
    assert not any(files_holding(laptop.home, word) for word in WORK_WORDS)
    server.save("After the laptop left", project="billing")
    [peer] = server.client.sync_peers()
    assert "does not sync with it" in peer["warnings"][0]
    refused = server.run("space", "share", "skunkworks", "--with", "laptop", code=1)
    assert "did not take it" in refused.err
    assert (laptop.texts(), len(server.texts())) == ([], 3)

    link(laptop, server, "skunkworks")
    assert laptop.texts() == server.texts()


def test_an_offer_of_a_space_that_is_held_already_opens_nothing(linked):
    laptop, desktop = linked
    work = laptop.client.new_space("skunkworks")["id"]
    laptop.client.move_project("billing", "skunkworks")
    laptop.save("Cents, never floats", project="billing")
    with desktop.client.in_process() as context:  # It has somehow learnt the id.
        StoreHoldings(context.store).join([work])
    assert desktop.client.share_space(work, "laptop")["spaces"] == ["shared"]
    assert laptop.client.sync_peers()[0]["spaces"] == ["shared"]
    assert desktop.texts() == []
