"""A first `ygg link` that would delete many memories asks, on a terminal."""

import pytest

from tests.git_sync.test_first_meeting import answers, tombstones  # noqa: F401
from tests.support.links import started
from tests.support.spaces import lines_of, move, sync
from ygg.daemon.link_routes import losses_in
from ygg_sync import change
from ygg_sync.link.errors import LinkRefusal
from ygg_sync.link.joining.joiner import Terms

SURVEY = Terms(surveys=True)


def notes(count, start=0):
    """Their keys differ from the first digits on, as those of unrelated memories do."""
    return [
        change.write(f"ygg_{number:04x}{'0' * 28}", 1, "n", {"content": f"note {number}"}).line
        for number in range(start, start + count)
    ]


async def test_a_survey_finds_both_sides_losses_and_changes_nothing(new_local):
    async with started(new_local, "here", "there") as (here, there):
        both = [*notes(300, 1000), *tombstones(notes(20, 500))]
        here.local.take([*both, *notes(6), *tombstones(notes(5, 100)), *notes(3, 300)])
        there.local.take([*both, *tombstones(notes(7)), *notes(5, 100), *notes(3, 200)])
        before = lines_of(here.local), lines_of(there.local)
        code = await there.code()
        meeting = await here.link.joiner.meet(code, SURVEY)
        assert [(loss.is_here, loss.text) for loss in losses_in(meeting.findings)] == [
            *((True, f"note {number}") for number in range(6)),
            *((False, f"note {number}") for number in range(100, 105)),
        ]
        with pytest.raises(LinkRefusal, match="used"):
            await here.redeem(code)
        assert await there.peer_names() == []
        await here.link.joiner.decline(meeting)
        assert (lines_of(here.local), lines_of(there.local)) == before
        assert "did not link" in there.link.reception.ending.text
        assert await here.peer_names() == await there.peer_names() == []


async def test_a_memory_that_only_moved_is_no_loss(new_local):
    async with started(new_local, "here", "there") as (here, there):
        here.local.save("Cents, never floats", project="billing")
        sync(here.local, there.local, "shared")
        there.local.new_space(name="work")
        move(there.local, "billing", "work")
        for spaces, lost in ((["shared"], 1), (["shared", "work"], 0)):
            meeting = await here.link.joiner.meet(await there.code(*spaces), SURVEY)
            assert len(losses_in(meeting.findings)) == lost
            await here.link.joiner.decline(meeting)


def test_no_leaves_them_unlinked_and_yes_deletes(ygg, machine, new_machine, monkeypatch, answers):  # noqa: F811
    other = new_machine("desktop")
    monkeypatch.setenv("YGG_HOME", str(machine.home))
    for number in range(11):
        other.save(f"note {number}", project="work")
    kept = machine.save("kept")
    machine.link(other)
    # Only the other side unlinks, so this one would dial as soon as it is let in again.
    other.client.unlink("laptop")
    machine.client.reset(project="work")
    texts = machine.texts(), other.texts()
    answers.extend(["y", "n"])
    said = ygg("link", other.client.invite()["code"], code=2).err
    assert "would delete 11 memories" in said
    assert said.index("erased there") < said.index("[work] note 10")
    assert machine.client.peers() == other.client.sync_peers() == []
    assert (machine.texts(), other.texts()) == texts

    answers.extend(["y", "y"])
    assert "linked with desktop" in ygg("link", other.client.invite()["code"]).out
    assert [each["id"] for each in other.client.list()] == [kept]
