import random
import time

import numpy as np
import pytest

from tests.support.stores import exchange
from ygg.domain.memory import text_hash
from ygg.errors import Refusal
from ygg.models.vectors import pack
from ygg.operations.review import duplicates
from ygg.store.projections import vectors

DAY = 86400


def kinds(local, **arguments):
    return [(issue["kind"], issue["safe"]) for issue in local.review(**arguments)["issues"]]


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("Use port 80", "Use port 80", [("exact_duplicate", True)]),
        ("Use port 80.", "use  port 80\n", [("near_duplicate", True)]),
        ("Use port 80", "do not use port 80", [("contradiction", False)]),
        ("Use port 80", "Don’t use port 80", [("contradiction", False)]),
        ("每周五自动备份数据库", "每周五不要自动备份数据库", [("contradiction", False)]),
        (
            "Use port 80",
            "Use port 8080",
            [("contradiction", False)],
        ),
        (
            "Enable the cache",
            "Disable the cache",
            [("contradiction", False)],
        ),
        ("Copy with cp -R", "Copy with cp -r", [("near_duplicate", False)]),
        ("Run docker build .", "Run docker build", [("near_duplicate", False)]),
        ("if a:\n  b\nc", "if a:\n  b\n  c", [("near_duplicate", False)]),
        ("Migrate, then deploy", "Deploy, then migrate", [("near_duplicate", False)]),
        (
            "Refresh the token before opening the socket",
            "Always refresh tokens before you open a socket",
            [("near_duplicate", False)],
        ),
        ("Refresh the token before opening the socket", "The kiln needs a day to cool", []),
        ("!!!", "???", []),
    ],
)
def test_two_texts(local, put, one, other, expected):
    put(local, one), put(local, other)
    assert kinds(local) == expected
    assert local.review_apply()["merged"] == sum(safe for _, safe in expected)


def test_copies_are_safe_only_within_a_project_type_and_owner(local, put):
    for fields in ({}, {"project": "mill"}, {"namespace": "work"}, {"archived": True}):
        put(local, "Glaze twice", **fields)
    assert kinds(local) == []
    put(local, "Glaze twice", type="lesson")
    assert kinds(local) == [("exact_duplicate", False)]
    assert kinds(local, project="mill") == []


def test_stored_vectors_find_rewordings_and_make_nothing_safe(local, put):
    texts = ["Let pots dry slowly", "Give ware a week to lose water", "Never rush greenware"]
    keys = [put(local, text, at=at) for at, text in enumerate(texts)]
    assert kinds(local) == []
    local.context.settings.set("embed_model", "tiny")  # Review reads vectors, and asks no model.
    (same,) = pack(np.array([[0.6, 0.8]], np.float32))
    with local.store.write() as transaction:
        vectors.start_space(transaction.db, vectors.VectorSet("tiny", same))
        vectors.put(transaction.db, {text_hash(text): same for text in texts})
    assert kinds(local) == [("near_duplicate", False), ("contradiction", False)]
    report = local.near_duplicates()
    assert (report["dense"], [group["ids"] for group in report["groups"]]) == (True, [keys[:2]])
    assert local.quality()["embedded"] == 3


def test_a_series_is_no_contradiction(local, put):
    for number in range(12):
        put(local, f"Release {number} of the glaze calculator went out on time")
    assert kinds(local) == []


def test_marked_contradictions_are_raised_and_never_merged(local, put):
    one, other = put(local, "Glaze twice"), put(local, "Glaze twice")
    local.relate(from_id=one, to_id=other, rel_type="contradicts")
    assert kinds(local) == [("contradiction", False)]
    assert local.review_apply()["merged"] == 0


def test_a_conflict_shows_both_texts(local, new_local):
    desktop, key = new_local("desktop"), local.save("Fire at dawn")
    exchange(local, desktop)
    local.edit(id=key, content="Fire at noon"), desktop.edit(id=key, content="Fire at dusk")
    exchange(local, desktop)
    (issue,) = local.review()["issues"]
    assert {(each["node"], each["set"]["content"]) for each in issue["versions"]} == {
        ("laptop", "Fire at noon"),
        ("desktop", "Fire at dusk"),
    }
    with pytest.raises(Refusal, match="cannot be dismissed"):
        local.review_dismiss(ids=issue["ids"])
    local.revert(id=key, change=issue["versions"][0]["change"])
    assert kinds(local) == []


def test_stale_memories(local, put):
    long_ago = time.time() - 45 * DAY
    older = put(local, "Half the shelves are built", type="project_status", at=time.time() - DAY)
    newer = put(local, "Opening next week", type="project_status")
    lone = put(local, "Grinding has begun", type="project_status", project="mill", at=long_ago)
    forgotten = put(local, "Order clay", type="follow_up", at=long_ago)
    solved = put(local, "Mend the door", type="follow_up")
    fix = local.save("New hinges", solves=solved)
    marked = put(local, "OUTDATED: the wheel runs on batteries")
    put(local, "The first API is deprecated")
    put(local, "Call the landlord", type="follow_up")
    put(local, "Renew the lease", type="follow_up", at=long_ago, pinned=True)
    local.edit(id=put(local, "Sweep", type="follow_up", at=long_ago), content="Sweep and mop")
    assert sorted((issue["kind"], issue["ids"]) for issue in local.review()["issues"]) == sorted(
        [
            ("stale_status", [older, newer]),
            ("stale_status", [lone]),
            ("stale_follow_up", [forgotten]),
            ("stale_follow_up", [solved, fix]),
            ("stale_or_conflict_marker", [marked]),
        ]
    )
    assert local.review_apply()["merged"] == 0
    cut = local.review(kind="stale_status", limit=1)
    assert (cut["total"], len(cut["issues"])) == (2, 1)


@pytest.mark.parametrize("bad", [{"threshold": 0}, {"threshold": 2}, {"kind": "x"}, {"limit": -1}])
def test_bad_arguments(local, bad):
    with pytest.raises(Refusal, match=next(iter(bad))):
        local.review(**bad)


def test_the_index_finds_what_all_pairs_would_with_few_comparisons(monkeypatch):
    rng = random.Random(7)
    words = [f"w{number}" for number in range(400)]
    texts = [frozenset(rng.sample(words, rng.randint(5, 25))) for _ in range(500)]
    texts += [frozenset([*sorted(text)[1:], rng.choice(words)]) for text in texts[:100]]
    expected = {
        (index, earlier)
        for index, text in enumerate(texts)
        for earlier in range(index)
        if duplicates.similarity(text, texts[earlier]) >= 0.95
    }
    compare, calls = duplicates.similarity, []
    monkeypatch.setattr(duplicates, "similarity", lambda *pair: calls.append(1) or compare(*pair))
    assert {found[:2] for found in duplicates.followers(texts, 0.95)} == expected
    assert len(expected) == 100
    assert len(calls) <= 12 * len(texts)


def test_quality_reports_what_review_does(local, put):
    first, second = put(local, "Glaze twice", at=1), put(local, "Glaze twice", at=2)
    put(local, "Glaze twice", project="mill")
    (
        put(local, "Dry the pots slowly under plastic"),
        put(local, "Dry pots slowly, under thin plastic"),
    )
    cut = put(local, "The kiln failed because")
    report = local.quality()
    assert (
        report["issues"] == local.review()["counts"] == {"exact_duplicate": 1, "near_duplicate": 1}
    )
    assert report["exact_duplicates"] == [{"a": first, "b": second, "similarity": 1.0}]
    assert (report["near_duplicate_pairs"], report["cross_project_leakage_pairs"]) == (1, 1)
    assert (report["total"], report["truncated_ids"]) == (6, [cut])
    assert local.quality(threshold=1)["near_duplicate_pairs"] == 0


def test_conflict_markers_in_a_code_fence_are_an_example(local):
    conflict = "<<<<<<< HEAD\nport = 80\n=======\nport = 81\n>>>>>>> main"
    local.save(f"A conflict looks like this:\n```\n{conflict}\n```", project="docs")
    broken = local.save(conflict)
    assert [issue["ids"] for issue in local.review()["issues"]] == [[broken]]
