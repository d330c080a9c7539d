"""Hand-overs in the store: where they go, how often they are written, and how they end."""

import io
import time

import pytest

from tests.support.spaces import ACME, clone, lines_of, move, standing_in, sync
from tests.support.stores import exchange, files_holding
from ygg.errors import Refusal
from ygg.operations.maintenance import backup_format
from ygg.system.places import projects

TASK = "Migrate the zeppelin invoices"
DAY = 86400


def hand_over(local, project="billing", session="s-1", run=None, work=(), **more):
    given = {"current_project": project, "host": "claude", "session": session, **more}
    given["work"] = {"task": TASK, **dict(work)}
    return run("save_handover", **given) if run else local.save_handover(**given)


def spaces_of(local, **filters):
    return [each["space"] for each in local.handovers(**filters)]


def holds_nothing(local):
    local.engine.upkeep()
    local.engine.close()
    return files_holding(local.home.path, "zeppelin") == []


def test_it_syncs_and_is_no_memory(local, new_local):
    desktop = new_local("desktop")
    token = "ghp_" + "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8cF0iL3oR5"
    assert hand_over(local, work={"answer": f"Use {token}"})["id"].startswith("hnd_")
    exchange(local, desktop)
    desktop.reindex()
    (found,) = desktop.handovers(project="Billing")
    assert (found["task"], found["machine"], found["answer"]) == (TASK, "laptop", "Use [REDACTED]")
    assert desktop.handovers(project="blog") == []
    assert desktop.engine.run("handovers", {}, namespace="other") == []
    assert (desktop.texts(), desktop.search(query="zeppelin")) == ([], [])
    assert backup_format.export(local.store, out := io.BytesIO()) == (0, 0, "")
    assert b"zeppelin" not in out.getvalue()


def test_a_long_conversation_keeps_a_small_history_and_its_last_word(local):
    start = time.time()
    for turn in range(100):
        local.set_clock(start + 5 * turn)
        saved = hand_over(local, work={"answer": f"turn {turn}"})
    assert saved["retry_in_s"] > 0
    assert not hand_over(local, work={"answer": "the end"}, is_last=True)["retry_in_s"]
    hand_over(local, work={"answer": "the end"}, is_last=True)
    assert [each["answer"] for each in local.handovers()] == ["the end"]
    lines = lines_of(local)
    assert len(lines) <= 10
    assert sum(b"zeppelin" in line for line in lines) == 1


def test_it_expires_on_every_machine_with_no_bytes_left(local, new_local):
    desktop, now = new_local("desktop"), time.time()
    hand_over(local)
    local.set_project(project="diary", local=True)
    hand_over(local, "diary", "s-2")
    exchange(local, desktop)
    local.set_clock(now + 12 * DAY)
    local.engine.upkeep()
    assert sorted(spaces_of(local)) == ["local", "shared"]
    assert spaces_of(desktop) == ["shared"]

    local.set_clock(now + 14 * DAY)
    assert spaces_of(local) == []
    local.engine.upkeep()
    exchange(local, desktop)
    hand_over(local, work={"task": "Resumed after a holiday"})
    assert [each["task"] for each in local.handovers()] == ["Resumed after a holiday"]
    assert holds_nothing(local)
    assert holds_nothing(desktop)


def test_it_leaves_shared_with_its_project_and_goes_with_a_leave(local, new_local):
    member, outsider = new_local("member"), new_local("outsider")
    work = local.new_space(name="work")["id"]
    hand_over(local)
    sync(local, outsider, "shared")
    move(local, "billing", "work")
    assert spaces_of(local) == ["local"]
    hand_over(local, session="s-2", work={"answer": "Done"})
    sync(local, member, "shared", work)
    sync(local, outsider, "shared")
    assert [(each["task"], each["answer"]) for each in member.handovers()] == [(TASK, "Done")]
    assert holds_nothing(outsider)

    member.erase_space(space="work", force=True)
    assert spaces_of(member) == []
    hand_over(member, work={"task": "More work for them"})
    assert spaces_of(member) == ["local"]
    assert holds_nothing(member)


def test_a_rule_places_it_and_one_that_spans_spaces_stays_here(local, tmp_path):
    local.new_space(name="work", remotes=[ACME])
    billing = clone(tmp_path / "billing", "git@github.com:acme/billing.git")
    hand_over(local, run=standing_in(local, billing), also_in=[projects.locate(tmp_path)])
    assert spaces_of(local, project="billing") == ["work"]
    hand_over(local, "blog", "s-2", also_in=[projects.locate(billing)])
    assert spaces_of(local, project="blog") == ["local"]
    move(local, "blog", "shared")
    assert not any(b"zeppelin" in line for line in lines_of(local, "shared"))


@pytest.mark.parametrize("scope", [{"project": "billing"}, {"all": True}])
def test_a_reset_takes_it_and_an_idle_conversation_does_not_bring_it_back(local, scope):
    last_turn_at = time.time() - 60
    hand_over(local, last_turn_at=last_turn_at)
    for narrower in ({"project": "blog"}, {**scope, "type": "fix"}, {**scope, "only": []}):
        assert "handovers" not in local.reset(**narrower)
    assert local.reset(**scope)["handovers"] == 1
    assert hand_over(local, last_turn_at=last_turn_at, is_last=True)["id"] is None
    assert holds_nothing(local)


def test_one_that_cannot_be_read_is_not_shown_and_expires(local):
    fields = {"conversation": "c", "project": "billing", "task": ["zeppelin"], "at": 1e300}
    local.take([local.context.change("hnd_" + "0" * 32, fields).line])
    assert local.handovers() == []
    local.set_clock(time.time() + 15 * DAY)
    assert holds_nothing(local)


def test_ygg_bootstrap_has_it_but_not_for_an_agent_in_another_space(local):
    def bootstrap(standing, **given):
        return local.read_tool(tool="ygg_bootstrap", given=given, project=standing)

    local.new_space(name="work")
    local.save("Invoices are in cents", project="billing")
    move(local, "billing", "work")
    hand_over(local)
    assert f"Task: {TASK}" in bootstrap("billing").partition("<recalled-memory>")[2]
    assert TASK not in bootstrap("blog", project="billing")
    hand_over(local, "diary", "s-2")
    assert TASK in bootstrap("blog", project="diary")
    local.set_project(project="diary", private=True)
    with pytest.raises(Refusal, match="private"):
        bootstrap("blog", project="diary")
    assert TASK not in bootstrap("billing", project="diary")
