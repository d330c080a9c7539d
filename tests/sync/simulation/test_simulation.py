import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.sync.simulation.world import simulate
from ygg.store.recovery import damage
from ygg_sync import change, merge
from ygg_sync.link.protocol import frames
from ygg_sync.link.protocol.session import Session


@pytest.mark.parametrize("first", range(0, 300, 100))
def test_every_schedule_converges(first):
    assert len({simulate(seed) for seed in range(first, first + 100)}) == 100


@pytest.mark.parametrize("seed", range(2))
def test_real_stores_converge_through_flipped_bits(new_local, seed):
    simulate(seed, new_local)


def test_a_store_that_never_mends_its_digest_is_caught(monkeypatch, new_local):
    monkeypatch.setattr(damage, "_recount", lambda *_: None)
    with pytest.raises(AssertionError, match=r"a root is wrong|does not know it is in sync"):
        [simulate(seed, new_local) for seed in range(5)]


def test_a_seed_replays_exactly_in_another_process():
    script = "from tests.sync.simulation.world import simulate; print(*map(simulate, range(5)))"
    replayed = subprocess.check_output(
        [sys.executable, "-c", script],
        cwd=Path(__file__).parents[3],
        env=os.environ | {"PYTHONHASHSEED": "7"},
        text=True,
    )
    assert replayed.split() == [simulate(seed) for seed in range(5)]


def a_tombstone_refuses_nothing(monkeypatch):
    real = merge.union
    monkeypatch.setattr(
        merge,
        "union",
        lambda held, new: real(
            [each for each in held if not each.deleted], [each for each in new if each not in held]
        ),
    )


def the_stamp_is_the_clock(monkeypatch):
    monkeypatch.setattr(change, "next_stamp", lambda now_ms, known: now_ms)


def a_fruitless_round_is_forgotten(monkeypatch):
    monkeypatch.setattr(Session, "stuck", False)


def the_follower_never_says_what_it_lacks(monkeypatch):
    real = Session._batch
    monkeypatch.setattr(Session, "_batch", lambda *given: frames.Batch(real(*given).lines))


@pytest.mark.parametrize(
    ("plant", "symptom"),
    [
        (a_tombstone_refuses_nothing, "a delete came back"),
        (the_stamp_is_the_clock, "an edit lost"),
        (a_fruitless_round_is_forgotten, "never fall silent"),
        (the_follower_never_says_what_it_lacks, "replicas differ|does not know it is in sync"),
    ],
)
def test_a_planted_bug_is_caught(monkeypatch, plant, symptom):
    plant(monkeypatch)
    with pytest.raises(AssertionError, match=symptom):
        list(map(simulate, range(100)))
