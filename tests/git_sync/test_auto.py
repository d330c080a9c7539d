"""Syncing by itself: the schedule alone, and a real daemon with real git over a real sshd."""

from tests.support.agents import context_of, run_hook
from tests.support.machine import eventually
from tests.support.repositories import bare, carry, git, ssh_host
from ygg.daemon.auto_sync import GAP_S, Place, Schedule

QUICK = "from ygg.daemon import auto_sync; auto_sync.SETTLE_S = auto_sync.GAP_S = 0.05"
IDLE = Place("host", is_remote=True, is_away=False, in_sync=True, has_failed=False)
BEHIND = IDLE._replace(in_sync=False)


def attempt(schedule, place, root, now):
    due, wait_s = schedule.begin([place], root, now)
    schedule.end(due, now)
    return bool(due), wait_s


def test_only_an_event_makes_a_sync_due_and_one_that_comes_too_soon_is_put_off():
    schedule = Schedule()
    schedule.on_use(starts_conversation=False)
    assert attempt(schedule, IDLE, "a", 0) == (False, None)
    assert attempt(schedule, BEHIND, "b", 1) == (True, None)
    schedule.on_use(starts_conversation=True)
    assert attempt(schedule, IDLE, "b", 2) == (False, GAP_S - 1)
    assert attempt(schedule, IDLE, "b", 1 + GAP_S) == (True, None)
    assert attempt(schedule, IDLE, "b", 9999) == (False, None)


def test_a_fetch_does_not_hold_back_a_save_and_many_saves_keep_the_gap():
    schedule = Schedule()
    schedule.on_use(starts_conversation=True)
    assert attempt(schedule, IDLE, "", 0) == (True, None)
    sent_at = [now for now in range(1, 60) if attempt(schedule, BEHIND, str(now), now)[0]]
    assert sent_at == [1, 10, 20, 30, 40, 50]


def test_news_at_a_place_makes_only_that_one_due_and_a_folder_keeps_no_long_gap():
    schedule, folder = Schedule(), IDLE._replace(address="folder", is_remote=False)
    for now in (0, 1):
        schedule.on_news_at("folder")
        assert schedule.begin([IDLE, folder], "a", now) == (["folder"], None)
        schedule.end(["folder"], now)
    assert schedule.begin([IDLE, folder], "a", 99) == ([], None)


def test_a_failure_is_tried_again_only_after_an_event_and_ever_less_often():
    schedule, failing, now, waits = Schedule(), BEHIND._replace(has_failed=True), 0, []
    assert attempt(schedule, BEHIND, "a", now) == (True, None)
    for _ in range(7):
        assert attempt(schedule, failing, "a", now) == (False, None)
        schedule.on_use(starts_conversation=False)
        waits.append(attempt(schedule, failing, "a", now)[1])
        now += waits[-1]
        assert attempt(schedule, failing, "a", now) == (True, None)
    assert waits == [10, 20, 40, 80, 160, 300, 300]


def test_over_ssh_it_sends_fetches_and_shows_failures(new_machine, local, tmp_path, monkeypatch):
    def start_conversation(name):
        payload = {"session_id": name, "cwd": str(tmp_path)}
        assert run_hook(laptop.env, "session-start", payload=payload).stderr in ("", b"")

    stick = bare(tmp_path / "m.git")
    with ssh_host(tmp_path / "sshd", monkeypatch) as sshd:
        laptop = new_machine("auto", prelude=QUICK)
        laptop.client.sync_repositories(repo=sshd.url(stick), auto=True)
        laptop.save("kiln")
        eventually(lambda: laptop.client.repositories()[0]["in_sync"])
        assert "kiln" in git(stick, "grep", "kiln", "ygg")

        local.save("glaze")
        carry(local, stick)
        start_conversation("one")
        eventually(lambda: laptop.texts() == ["glaze", "kiln"])

        stick.rename(tmp_path / "moved")
        laptop.save("clay")
        eventually(lambda: laptop.client.repositories()[0]["error"])
        assert "(automatic): 1 change unsent; the last sync failed" in laptop.run("status").out

        sshd.frozen, before = True, sshd.opened
        start_conversation("two")
        eventually(lambda: sshd.opened > before)
        start_conversation("three")
        laptop.stop()
        eventually(lambda: sshd.closed == sshd.opened)


def test_the_first_brief_after_a_pause_waits_for_the_fetch(
    new_machine, local, tmp_path, monkeypatch
):
    stick = bare(tmp_path / "m.git")
    with ssh_host(tmp_path / "sshd", monkeypatch) as sshd:
        unhurried = "from ygg.daemon import auto_sync; auto_sync.SETTLE_S = 600"
        laptop = new_machine("auto", prelude=unhurried)
        laptop.client.sync_repositories(repo=sshd.url(stick), auto=True)
        local.save("Fire slowly", project="global", type="convention")
        carry(local, stick)
        payload = {"session_id": "morning", "cwd": str(tmp_path)}
        assert "Fire slowly" in context_of(run_hook(laptop.env, "session-start", payload=payload))
        laptop.stop()


def test_a_stick_is_waited_for_quietly_and_caught_at_the_next_event(new_machine, local, tmp_path):
    laptop = new_machine("auto", prelude=QUICK)
    (mount := tmp_path / "stick").mkdir()
    place = {"bundle": mount / "m.bundle"}
    laptop.client.sync_repositories(**place, auto=True)
    mount.rename(pocket := tmp_path / "pocket")
    mount.mkdir()
    laptop.save("kiln")
    local.save("glaze")
    carry(local, pocket / "m.bundle")
    assert "(automatic): away; 1 change unsent" in laptop.run("status").out
    mount.rmdir()
    pocket.rename(mount)
    laptop.client.recall("anything")
    eventually(lambda: laptop.client.repositories()[0]["in_sync"])
    assert laptop.texts() == ["glaze", "kiln"]
    assert "WARNING" not in laptop.log()
    assert laptop.client.sync_repositories(**place, auto=False)["auto"] is False
    assert not laptop.client.home.auto_sync_flag.exists()
