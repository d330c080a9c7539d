import pytest

from tests.sync.simulation.space_world import simulate
from tests.sync.simulation.theft_world import TheftWorld
from ygg_sync import roster
from ygg_sync.link.revocations import Revocations


def test_no_schedule_lets_a_revoked_machine_back_in(new_local):
    assert sum(simulate(seed, new_local, TheftWorld) for seed in range(3)) > 3


@pytest.mark.parametrize(
    ("owner", "name", "bug", "symptom"),
    [
        (Revocations, "save", lambda _: None, "let in|never heard"),
        (roster, "revoked_in", lambda _: set(), "never heard"),
    ],
)
def test_a_planted_bug_is_caught(monkeypatch, new_local, owner, name, bug, symptom):
    monkeypatch.setattr(owner, name, bug)
    with pytest.raises(AssertionError, match=symptom):
        [simulate(seed, new_local, TheftWorld) for seed in range(30)]
