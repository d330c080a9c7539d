"""What every transport must do, run against each of them with real stores and real git."""

import random
from contextlib import ExitStack

import pytest

from tests.support.repositories import bare, carry, notes, served, use_passphrase
from tests.sync.link.protocol.test_session import Pair
from ygg_sync import change
from ygg_sync.replica import take_in

TRANSPORTS = ["link", "repository", "encrypted repository", "remote", "bundle", "encrypted bundle"]


@pytest.fixture
def transport(tmp_path, monkeypatch):
    """Makes a function that leaves two stores with their union."""
    use_passphrase(monkeypatch)

    def make(kind):
        if kind == "link":
            return lambda one, other: Pair(one, other).settle()
        place = tmp_path / kind.replace("bundle", "memory.bundle")
        if "bundle" not in kind:
            bare(place)
        if kind == "remote":
            place = stack.enter_context(served(place))

        def meet(one, other):
            for store in (one, other, one):
                carry(store, place, encrypt="encrypted" in kind)

        return meet

    with ExitStack() as stack:
        yield make


@pytest.fixture(params=TRANSPORTS)
def meet(request, transport):
    return transport(request.param)


@pytest.fixture
def stores(new_local):
    return new_local("a"), new_local("b"), new_local("c")


def test_every_kind_of_change_travels_and_no_edit_is_lost(meet, stores):
    a, b, _ = stores
    kiln, glaze, clay = a.save("kiln"), a.save("glaze"), a.save("clay")
    meet(a, b)
    a.edit(id=kiln, content="kiln, from a")
    b.edit(id=kiln, content="kiln, from b", pinned=True)
    b.relate(from_id=glaze, rel_type="solves", to_id=kiln)
    a.edit(id=clay, content="clay, edited after the delete")
    b.delete(id=clay)
    meet(b, a)
    assert a.root() == b.root()
    for store in (a, b):
        shown = store.show(id=kiln)
        assert (shown["conflict"], shown["pinned"]) == (True, True)
        assert len(store.history(id=kiln)) == 3
        assert [edge["other_id"] for edge in store.relations(id=glaze)["outgoing"]] == [kiln]
        assert not any(b"clay" in line for line in store.shared_lines())


def test_a_delete_reaches_a_third_machine_and_nothing_revives_it(meet, stores):
    a, b, c = stores
    key = a.save("kiln")
    meet(a, c)
    a.delete(id=key)
    again = a.save("kiln")
    meet(a, b)
    meet(c, b)
    assert [[each["id"] for each in store.list()] for store in stores] == [[again]] * 3


def test_bytes_travel_unchanged_and_local_memories_stay(meet, stores):
    a, b, _ = stores
    newer = b'{"key":"zzz_%032x", "stamp":1,"node":"n","set":{},"mood":["\xe2\x80\xa8"]}' % 1
    large = change.write(f"ygg_{2:032x}", 1, "n", {"content": "é\r\n\x00" * 50_000}).line
    take_in(a.replica, [newer, large, *notes(40, start=3)], None, "test")
    a.set_project(project="diary", local=True)
    a.save("only here", project="diary")
    meet(a, b)
    assert b.shared_lines() == a.shared_lines()
    assert {newer, large} <= set(b.shared_lines())
    assert "only here" not in b.texts()


@pytest.mark.parametrize("seed", range(2))
def test_any_order_of_visits_mixed_with_the_link_converges(transport, stores, tmp_path, seed):
    chance, link = random.Random(seed), transport("link")
    places = [bare(tmp_path / "one.git"), bare(tmp_path / "two.git"), tmp_path / "three.bundle"]
    texts, deleted = {}, set()
    for step in range(60):
        store = chance.choice(stores)
        keys = sorted((each["id"] for each in store.list(limit=0)), key=list(texts).index)
        action = chance.choice(["save", "edit", "pin", "relate", "delete", "link", *["git"] * 4])
        if action == "git":
            carry(store, chance.choice(places))
        elif action == "link":
            link(*chance.sample(stores, 2))
        elif action == "save" or len(keys) < 2:
            texts[store.save(f"text {step}")] = {f"text {step}"}
        elif action == "edit":
            store.edit(id=(key := chance.choice(keys)), content=f"text {step}")
            texts[key].add(f"text {step}")
        elif action == "pin":
            store.edit(id=chance.choice(keys), pinned=chance.random() < 0.5)
        elif action == "relate":
            store.relate(from_id=keys[0], rel_type="solves", to_id=keys[-1])
        else:
            deleted.add(store.delete(id=chance.choice(keys))["id"])
    for store in (*stores, *stores[:2]):
        carry(store, places[0])
    for place in places[1:]:
        assert carry(stores[0], place)["received"] == 0
    assert len({store.root() for store in stores}) == 1
    assert deleted
    kept = {
        each["id"]: {entry["set"].get("content") for entry in stores[2].history(id=each["id"])}
        for each in stores[2].list(limit=0)
    }
    assert {key: seen - {None} for key, seen in kept.items()} == {
        key: seen for key, seen in texts.items() if key not in deleted
    }
