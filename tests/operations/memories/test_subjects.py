"""Only the newest memory of a subject is current."""

import pytest

from tests.support.households import held, save
from ygg import Refusal


def everywhere(client):
    """The texts that each way of reading gives."""
    told = client.brief("billing")["entries"] + client.relevant("glazetool", "billing")
    told += client.recall("glazetool", current_project="billing") + client.bootstrap("billing")
    return {each["content"] for each in told + client.list(project="billing")}


def test_machines_that_were_apart_agree_and_nothing_is_lost(house):
    laptop, hub, desk = house.chain("laptop", "hub", "desk")
    desk.go()
    old = save(desk, "Glazetool comes by pip", type="decision", subject="Package  Manager")
    new = save(laptop, "For glazetool, conda", type="lesson", subject="package manager")
    other = save(laptop, "Kilns by apt", "studio", subject="package manager")
    house.settle()
    desk.come()
    house.settle()
    for machine in (laptop, hub, desk):
        assert everywhere(machine.client) == {new["content"]}
        assert machine.client.get(old["id"])["outdated_by"] == new["id"]
        assert machine.client.review()["issues"] == []
    assert (len(desk.client.list(archived=True)), len(held(desk))) == (3, 2)
    assert desk.client.get(other["id"])["outdated_by"] is None
    hub.client.delete(new["id"])
    house.settle()
    assert everywhere(desk.client) == {old["content"]}


def test_a_save_and_an_edit_say_what_the_subject_hides(local):
    first = local.save("Install with pip", subject="installer")
    second = local.remember(content="Conda it is", project="shop", subject="Installer")
    assert second["replaces"] == [first]
    assert local.edit(id=first, subject="")["subject"] is None
    assert len(local.texts()) == 2
    assert second["id"] in local.edit(id=first, subject="installer")["note"]
    local.save("The web app has its own", subject="installer", package="web")
    assert local.texts() == ["Conda it is", "The web app has its own"]
    with pytest.raises(Refusal, match="subject is longer"):
        local.save("Anything", subject="x" * 5000)


def test_a_teammates_namesake_hides_nothing_and_their_rule_names_them(house):
    laptop, desk = house.chain("laptop", "desk")
    laptop.client.new_space("team")
    laptop.client.share_space("team", "desk")
    house.link(laptop, mate := house.new("mate"), "team")
    save(laptop, "Mine stays", "blog", subject="quotes")
    save(mate, "Theirs is newer", "blog", subject="quotes")
    mate.client.move_project("blog", "team")
    save(laptop, "I like short names", type="convention")
    laptop.client.move_project("billing", "team")
    house.settle()
    save(mate, "I prefer single quotes", type="convention")
    house.settle()
    for machine in (laptop, desk):
        assert ("Mine stays", "shared") in held(machine)
        lines = machine.client.brief("billing")["text"].splitlines()
        assert [each.partition("] ")[2] for each in lines if "by teammate" in each] == [
            "I prefer single quotes"
        ]
    beside = laptop.client.injection("do I prefer single quotes?", "billing")["text"]
    assert "by teammate mate" in beside
    assert [each["teammate"] for each in mate.client.list(project="billing")] == [None, "laptop"]
