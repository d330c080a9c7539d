import pytest

from tests.sync.simulation.space_world import simulate
from ygg.store import departures
from ygg_sync.link.lanes import Lanes


def test_no_schedule_leaks_a_space_or_loses_a_members_text(new_local):
    assert sum(simulate(seed, new_local) for seed in range(8)) > 20


def nothing_is_carried_over(monkeypatch):
    monkeypatch.setattr(departures, "note_erased", lambda *_: None)


def a_lane_takes_every_change(monkeypatch):
    monkeypatch.setattr(Lanes, "is_news", lambda *_: True)
    monkeypatch.setattr(Lanes, "offer", lambda lanes, changes: lanes.first.offer(changes))
    monkeypatch.setattr("ygg_sync.change.space_of", lambda _: "shared")


@pytest.mark.parametrize(
    ("plant", "symptom"),
    [(nothing_is_carried_over, "a move lost"), (a_lane_takes_every_change, "without its space")],
)
def test_a_planted_bug_is_caught(monkeypatch, new_local, plant, symptom):
    plant(monkeypatch)
    with pytest.raises(AssertionError, match=symptom):
        [simulate(seed, new_local) for seed in range(30)]
