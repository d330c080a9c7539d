"""A move's new key and the end of its old one may arrive in different batches."""

import pytest

from tests.recovery.test_restore import places
from tests.support.spaces import move, sync
from ygg.store.log import changes


@pytest.mark.parametrize("is_born_there", [False, True])
def test_a_memory_that_left_a_space_and_came_back_stays_in_it(local, new_local, is_born_there):
    desk, texts = new_local("desk"), [f"note {number}" for number in range(16)]
    work = local.new_space(name="work")["id"]
    if is_born_there:
        move(local, "billing", "work")
    for text in texts:
        local.save(text, project="billing")
    move(local, "billing", "work")
    sync(local, desk, "shared", work)
    move(local, "billing", "shared")
    move(local, "billing", "work")

    with local.store.read() as db:
        all_held = changes.of_keys(db, {each.key for each in changes.stream(db, work)})
    with desk.store.write() as transaction:
        transaction.add(each for held in all_held.values() for each in held if not each.deleted)
    assert len(desk.list(limit=0)) == len(texts)
    sync(local, desk, "shared", work)
    assert places(desk) == places(local) == dict.fromkeys(texts, "work")
