"""What arrives after the brief comes with the next prompt."""

import pytest

from tests.agents.hooks.test_origins import blog, call, laptop  # noqa: F401
from tests.agents.hooks.test_respond import hook
from tests.support.households import save
from ygg.operations.hooks import news

pytestmark = pytest.mark.usefixtures("blog")


@pytest.fixture
def desk(house, laptop):  # noqa: F811
    house.link(laptop, machine := house.new("desk"))
    return machine


def go_on():
    return hook("prompt", prompt="ok, go on")


@pytest.mark.parametrize("most_read", [200, 1])
def test_it_comes_once_whatever_the_prompt_says(house, desk, monkeypatch, most_read):
    monkeypatch.setattr(news, "_MOST_READ", most_read)
    save(desk, "Lines may be up to 80 characters", "blog", type="convention")
    edited = save(desk, "Deploy by hand", "blog", type="convention")["id"]
    ended = save(desk, "Never use floats", "blog", type="convention")["id"]
    tagged = save(desk, "Be brief", "global", type="convention")["id"]
    save(desk, "Refunds are next", "blog", type="project_status")
    house.settle()
    assert "Refunds are next" in hook("session-start")
    assert go_on() == ""
    save(desk, "Refunds are done", "blog", type="project_status")
    save(desk, "Lines may be up to 120 characters", "blog", type="convention")
    save(desk, "A lesson of no standing", "blog", type="lesson")
    save(desk, "A rule of another project", "kiln", type="convention")
    desk.client.edit(edited, "A tag deploys")
    desk.client.edit(tagged, tag=["style"])
    desk.client.archive(ended)
    desk.client.save_handover("blog", "codex", "night", {"task": "Round the totals"})
    house.settle()
    told = go_on()
    entries = [line.partition("] ")[2] for line in told.splitlines() if line.startswith("- [")]
    assert entries == [
        "A tag deploys",
        "Lines may be up to 120 characters",
        "Lines may be up to 80 characters",
        "Refunds are done",
    ]
    assert (told.count("· earlier ·"), "Round the totals" in told) == (1, True)
    assert f"No longer current: {ended[:12]}." in told
    desk.client.save_handover("blog", "codex", "night", {"task": "Round the totals", "answer": "A"})
    house.settle()
    assert go_on() == ""


def test_a_conversation_is_not_told_what_it_did_itself(laptop):  # noqa: F811
    hook("session-start")
    call("ygg_remember", content="Be brief", type="convention")
    laptop.client.save_handover("blog", "claude", "one", {"task": "Be quick"})
    assert go_on() == ""


def test_a_change_of_mind_is_nudged_although_its_words_are_saved(laptop):  # noqa: F811
    save(laptop, "Use tabs for indentation in the templates", "blog", type="convention")
    prompt = "I changed my mind: use spaces for indentation in the templates."
    assert "changed their mind" in hook("prompt", prompt=prompt)


def test_a_rule_that_a_subject_hides_is_named_and_one_that_returns_is_sent(laptop):  # noqa: F811
    old = save(laptop, "Timeout is 45 seconds", "blog", type="convention", subject="timeout")["id"]
    other = save(laptop, "Never use floats", "blog", type="convention")["id"]
    hook("session-start")
    save(laptop, "Give up after a minute", "blog", type="convention", subject="timeout")
    laptop.client.archive(other)
    assert f"No longer current: {other[:12]}, {old[:12]}." in go_on()
    laptop.client.unarchive(other)
    assert "Never use floats" in go_on()
