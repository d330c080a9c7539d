"""Three real daemons: a laptop, a work server, and a desktop that must learn nothing of work."""

import pytest

from tests.support.machine import eventually
from tests.support.spaces import ACME, clone
from tests.support.stores import files_holding
from ygg.store.log.replica import StoreHoldings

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


def test_a_move_names_whoever_is_away_and_outsiders_erase_it(three):
    laptop, desktop, server = three
    id = desktop.save("Cents, never floats", project="billing")
    eventually(laptop.texts)
    refused = laptop.run("space", "move", "billing", "skunkworks", code=2)
    assert "Will get it: server.\nWill erase it: desktop." in refused.err
    desktop.stop()
    moved = laptop.run("space", "move", "billing", "skunkworks", "--yes")
    assert "moved 1 memory" in moved.out
    assert "desktop will hear of this at the next sync" in moved.err
    assert server.client.show(id)["content"] == "Cents, never floats"
    desktop.start()
    assert_holds_none(desktop, WORK_WORDS)


def test_members_change_and_a_space_that_was_left_stays_away_until_it_is_shared(three):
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
    assert (peer["spaces"], server.client.spaces()[1]["machines"]) == ([], [])
    assert (laptop.texts(), len(server.texts())) == ([], 3)

    assert server.run("space", "share", "skunkworks", "--with", "laptop").out.endswith("in sync\n")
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


def test_the_example_of_the_readme_keeps_its_word(new_machine, tmp_path):
    laptop, desktop, server = (new_machine(name) for name in ("laptop", "desktop", "server"))
    desktop.run("link", laptop.run("link").out.strip())
    laptop.run("space", "new", "work", "--remote", "github.com/acme/*")
    server.run("link", laptop.run("link", "--space", "work").out.strip())
    desktop.run("link", "--sync")

    billing = clone(tmp_path / "billing", "git@github.com:acme/billing.git")
    assert "stays on this machine" in desktop.run("remember", "Zeppelins fly", cwd=billing).err
    laptop.run("remember", "Cents, never floats", cwd=billing)
    desktop.run("remember", "The blog uses bun", "--project", "blog")
    laptop.run("link", "--sync")
    desktop.run("sync", "--bundle", stick := tmp_path / "stick.bundle")
    assert laptop.texts() == ["Cents, never floats", "The blog uses bun"]
    assert server.texts() == ["Cents, never floats"]
    assert desktop.texts() == ["The blog uses bun", "Zeppelins fly"]
    assert_holds_none(desktop, ["floats"])
    for each in (laptop, server):
        assert not files_holding(each.home, "Zeppelins")
    reader = new_machine("reader", start=False)
    reader.run("sync", "--bundle", stick)
    assert reader.texts() == ["The blog uses bun"]
