import asyncio
import random
from datetime import date

import pytest

from ygg import Refusal, YggError

TOKEN = "ghp_" + "Zq8kT3vLx9Wm2Rb7Yc4Nd6Hf1Jg5Ps0AeUoI"
LABELS = ["a", "A", "a b", "a  b", "a/b", "a%2Fb", "b", "é", "e\u0301"]
KEYS = [*LABELS, "", " ", "ａ", "a\0b", "a\n", "k" * 300 + "1", "k" * 300 + "2", "\U0010ffff"]
VALUES = [
    {},
    {"content": ""},
    {"content": " \r\n"},
    {"content": "plain words \r\n"},
    {"content": '{"n": 1}'},
    {"content": '(blank) ""'},
    {"content": "prose", "more": None},
    {"content": 7},
    {"text": 'tab\t, line\n, \\n, "quoted", \0, \u2028, 灌溉 🌱 '},
    {"numbers": [0, -0.0, 1.0, 1e-300, 0.1, 2**80, True, None], "z": {"b": [{}], "a": []}},
]


def shown(result):
    if isinstance(result, list):
        return list(map(shown, result))
    is_item = hasattr(result, "value")
    return (result.namespace, result.key, repr(result.value)) if is_item else result


def keys_of(items):
    return [item.key for item in items]


def random_op(chance):
    from langgraph.store.base import GetOp, ListNamespacesOp, MatchCondition, PutOp, SearchOp

    def labels(least, most, among=LABELS[:6]):
        return tuple(chance.choices(among, k=chance.randint(least, most)))

    namespace, key, number = labels(1, 2), chance.choice(["a", "A", "b"]), chance.randint(0, 3)
    value = {"n": number, "in": {"list": [number % 2, "x"]}, "odd": bool(number % 2)}
    ordering = chance.choice(["$eq", "$ne", "$gt", "$gte", "$lt", "$lte"])
    filters = [None, {"n": number}, {"n": {ordering: number}}, {"in": {"list": [1, "x"]}}]
    filters += [{"n": {"$gt": 0, "$lt": "3"}, "odd": True}, {"absent": None}, {"in": {"list": [1]}}]
    conditions = tuple(
        MatchCondition(end, labels(1, 2, [*LABELS[:5], "*", "*"]))
        for end in ("prefix", "suffix")
        if chance.random() < 0.5
    )
    depth = chance.choice([None, 1, 2])
    return chance.choice(
        [
            *[PutOp(namespace, key, value)] * 3,
            PutOp(namespace, key, None),
            GetOp(namespace, key),
            *[SearchOp(labels(0, 2), chance.choice(filters), limit=1000)] * 2,
            ListNamespacesOp(conditions, depth, chance.randint(0, 20), chance.randint(0, 2)),
        ]
    )


@pytest.mark.parametrize("seed", range(2))
def test_random_batches_give_what_langgraphs_own_store_gives(store, seed):
    from langgraph.store.base import ListNamespacesOp, SearchOp
    from langgraph.store.memory import InMemoryStore

    chance, theirs = random.Random(seed), InMemoryStore()
    for step in range(150):
        ops = [random_op(chance) for _ in range(chance.randint(1, 4))]
        results = asyncio.run(store.abatch(ops)) if step % 10 == 0 else store.batch(ops)
        for op, result in zip(ops, results, strict=True):
            # It goes on listing a namespace that was emptied, or only looked into.
            held = {item.namespace for item in theirs.search((), limit=1000)}
            [expected] = theirs.batch([op]) if not hasattr(op, "value") else [None]
            if isinstance(op, ListNamespacesOp):
                pruned = InMemoryStore()
                for namespace in held:
                    pruned.put(namespace, "key", {})
                [expected] = pruned.batch([op])
            order = sorted if isinstance(op, SearchOp) else lambda each: each
            assert order(shown(result)) == order(shown(expected)), op
        theirs.batch(ops)
    assert len(store.search((), limit=1000)) > 40


def test_different_keys_stay_apart_although_their_values_are_the_same(store, client):
    places = [(("a",), key) for key in KEYS] + [((label, "b"), "c") for label in LABELS]
    places += [(("a",), "b/c"), (("a/b",), "c")]
    for namespace, key in places:
        store.put(namespace, key, {"content": "the same words"})
    assert [(item.namespace, item.key) for item in store.search((), limit=99)] == places
    assert len(store.search((), query="words", limit=99)) == len(places)
    assert len(client.list(limit=0)) == len(client.recall("words", limit=99)) == len(places)
    assert client.review()["issues"] == []
    for namespace, key in places:
        assert store.get(namespace, key).key == key
        store.delete(namespace, key)
        assert store.get(namespace, key) is None


def test_values_come_back_exactly(store):
    for number, value in enumerate(VALUES):
        for key in ("overwritten", str(number)):
            store.put(("a",), key, value)
            assert repr(store.get(("a",), key).value) == repr(value)


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("k", {"a": (1, 2)}, "tuples"),
        ("k", {1: "a"}, "strings as keys"),
        ("k", {"a": float("nan")}, "not JSON"),
        ("k", {"a": date(2026, 1, 1)}, "not JSON"),
        ("k", ["a"], "must be a dict"),
        ("k", {"a": "\ud800"}, "Unicode"),
        ("\ud800", {}, "Unicode"),
        ("k", {"a": "word " * 60_000}, "256 KiB"),
        ("k" * 4096, {}, "4096 characters"),
        ("k", {"a": f"first line\n{TOKEN}"}, "secret"),
        ("k", {"a": [f"first line\r{TOKEN}"]}, "secret"),
        ("k", {"a": 'db_password = "Xk29fjq8Lm3z"'}, "secret"),
        ("k", {"password": "Xk29fjq8Lm3z"}, "secret"),
        (TOKEN, {}, "key or path seems to hold a secret"),
    ],
    ids=lambda each: ascii(each)[:12],
)
def test_a_refusal_names_its_cause_and_undoes_the_batch(store, client, key, value, cause):
    from langgraph.store.base import PutOp

    with pytest.raises(ValueError, match=cause) as refusal:
        store.batch([PutOp(("a",), "fine", {}), PutOp(("a",), key, value)])
    assert isinstance(refusal.value, Refusal)
    assert TOKEN not in str(refusal.value)
    assert client.list(archived=True) == []


def test_a_batch_in_steps_says_how_far_it_got(store, monkeypatch):
    from langgraph.store.base import PutOp

    monkeypatch.setattr("ygg.adapters.keys._WRITES_PER_CALL", 2)
    with pytest.raises(YggError, match="first 2 of 3 keys were written") as failure:
        store.batch([PutOp(("a",), key, {}) for key in ("one", "two", TOKEN)])
    assert not isinstance(failure.value, Refusal)
    assert keys_of(store.search(())) == ["one", "two"]


def test_what_the_store_cannot_do_is_refused(store):
    from langgraph.store.base import PutOp

    with pytest.raises(NotImplementedError, match="TTL"):
        store.put(("a",), "k", {}, ttl=5)
    with pytest.raises(NotImplementedError, match="TTL"):
        store.batch([PutOp(("a",), "k", {}, ttl=5)])
    store.put(("a",), "k", {})
    with pytest.raises(ValueError, match=r"no operator '\$near'"):
        store.search((), filter={"n": {"$near": 1}})
    with pytest.raises(ValueError, match="negative"):
        store.search((), limit=-1)


def test_a_query_ranks_within_the_namespace_and_the_filter(store, client):
    client.remember("Pizza with olives is no item")
    store.put(("ada",), "drink", {"text": "Green tea", "on": "2026-03-01"})
    store.put(("ada",), "near", {"text": "Once had\npizza at a station", "on": "2026-01-01"})
    store.put(("ada",), "best", {"text": "Pizza with olives", "on": "2026-02-01"})
    store.put(("ada",), "undated", {"text": "Soup"})
    store.put(("adam",), "other", {"text": "Pizza with olives"})
    best, near = store.search(("ada",), query="olive pizza")
    assert (best.key, near.key, best.score > near.score > 0) == ("best", "near", True)
    assert keys_of(store.search(("ada",), query="olive pizza", limit=1, offset=1)) == ["near"]
    early = {"on": {"$lt": "2026-01-15"}}
    assert keys_of(store.search(("ada",), query="pizza", filter=early, limit=1)) == ["near"]
    assert keys_of(store.search(("ada",), filter=early)) == ["near"]
    assert keys_of(store.search(("ada",), limit=2, offset=1)) == ["near", "best"]
    assert store.search(("ada",), limit=0) == store.search(("ada",), query="walrus") == []


def test_a_crowd_hides_no_item_and_slows_no_single_key(store, local):
    """More items than a search reads of one word, and than a filter is first tried on."""
    from langgraph.store.base import PutOp

    def steps(new):
        counted = []
        with local.store.one_commit(), local.store.write() as transaction:
            transaction.db.set_progress_handler(lambda: counted.append(1), 10)
            for key in ("0", new):
                write_and_read(f"langgraph/crowd/{key}")
            transaction.db.set_progress_handler(None, 0)
        return len(counted)

    def write_and_read(key):
        for write in ({"key": key, "text": "pizza"}, {"key": key}):
            local.write_keys(writes=[write], project="shop")
            local.read_keys(key=key, project="shop")

    store.put(("ada",), "first", {"content": "pizza"})
    among_few = steps("new")
    store.batch([PutOp(("crowd",), str(n), {"content": "pizza"}) for n in range(1, 1100)])
    store.put(("crowd",), "last", {"content": "pizza", "is_last": True})
    assert steps("newer") < 2 * among_few
    assert keys_of(store.search(("ada",), query="pizza")) == ["first"]
    assert keys_of(store.search((), filter={"is_last": True})) == ["last"]
    assert keys_of(store.search((), query="pizza", filter={"is_last": True})) == ["last"]
