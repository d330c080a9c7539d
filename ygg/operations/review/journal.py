"""Writing a review's changes so that they can be undone.

The journal holds only keys and change ids. What a change did is read from the memory's history.
"""

import os
from collections.abc import Mapping
from itertools import chain, islice
from typing import NamedTuple

from ygg.domain import origin
from ygg.domain.jsontype import Json
from ygg.domain.memory import META, RELATION, fold
from ygg.domain.shapes import ReviewStep
from ygg.errors import NotFound
from ygg.operations.memories.listing import check_count
from ygg.store.context import Context
from ygg.store.log import changes
from ygg.store.projections import memories
from ygg.store.sqlite import state
from ygg.store.sqlite.sql import Db
from ygg.store.transaction import Transaction
from ygg_sync import change as change_format
from ygg_sync.change import Change
from ygg_sync.merge import TEXT_FIELD

_TOPIC = "review"
_STEPS = "review_steps:"
_KEPT_BATCHES = 200

Step = tuple[str, str, list[str]]
"""A memory, the change written to it, and the changes that it had then."""


class Decision(NamedTuple):
    rivals: list[str]
    """The survivor and then the memories that it replaces. Empty if nothing was chosen."""
    fields: Mapping[str, Json]
    """What to set, by key."""


def latest(db: Db) -> str | None:
    return next(reversed(_batches(db)), None)


def write(
    context: Context, transaction: Transaction, decision: Decision, batch: str | None = None
) -> str:
    """One decision's changes share a stamp, and choosing another survivor gives another stamp.

    So of two machines that chose differently, the later wins on every memory, and its survivor is
    live. Returns the batch, which is new unless one is given.
    """
    rivals, fields = decision
    held = changes.of_keys(transaction.db, set(fields))
    stamp = change_format.next_stamp(int(context.clock() * 1000), chain(*held.values()))
    if rivals:
        stamp += (sorted(rivals).index(rivals[0]) - stamp) % len(rivals)
    node = context.settings.machine_name()
    written = [
        change_format.write(key, stamp, node, context.signed(key, each))
        for key, each in fields.items()
    ]
    steps = [
        (new.key, new.id.hex(), [old.id.hex() for old in held.get(new.key, ())]) for new in written
    ]
    transaction.add(written)
    batch = batch or os.urandom(4).hex()
    _record(transaction.db, batch, steps)
    return batch


def review_undo(context: Context, batch: str | None = None) -> Json:
    """Undo a batch, by default this machine's latest. What was changed since stays changed."""
    with context.store.write() as transaction:
        db = transaction.db
        batch = batch or latest(db)
        if batch not in _batches(db):
            raise NotFound("there is no such step of a review to undo on this machine")
        steps = _steps(db, batch)
        held = changes.of_keys(db, {key for key, _, _ in steps})
        restored = []
        for key, change_id, seen in reversed(steps):
            if fields := _inverse(held.get(key, []), change_id, seen):
                restored.append(context.change(key, fields, held[key]))
                held[key].append(restored[-1])
        transaction.add(restored)
        _forget(db, batch)
    return {"batch": batch, "restored": sorted({change.key for change in restored})}


def review_steps(context: Context, limit: int = 10) -> list[ReviewStep]:
    """The batches that can be undone, newest first. One whose memories are gone is left out."""
    check_count("limit", limit, 1)
    with context.store.read() as db:
        described = (_describe(context, db, batch) for batch in reversed(_batches(db)))
        return list(islice(filter(None, described), limit))


def _describe(context: Context, db: Db, batch: str) -> ReviewStep | None:
    steps = _steps(db, batch)
    held = changes.of_keys(db, {key for key, _, _ in steps})
    done = [each for key, id, _ in steps for each in held.get(key, ()) if each.id.hex() == id]
    first = memories.get(db, done[0].key) if done else None
    if not first or not context.owns(first):
        return None
    archived = sum(change.set.get("archived") is True for change in done)
    is_accepted = TEXT_FIELD in done[0].set
    is_archived = "archived" in done[0].set
    return {
        "batch": batch,
        "at": done[0].stamp / 1000,
        "action": "accepted" if is_accepted else "archived" if is_archived else "dismissed",
        "archived": archived,
        "id": first.key,
        "content": first.content,
    }


def _steps(db: Db, batch: str | None) -> list[Step]:
    parts = state.all_of(db, f"{_STEPS}{batch}")
    return [step for name in sorted(parts, key=int) for step in parts[name]]


def _inverse(held: list[Change], change_id: str, seen: list[str]) -> Json:
    now = fold(held)
    done = next((change for change in held if change.id.hex() == change_id), None)
    if now is None or done is None:  # Deleted since.
        return {}
    if TEXT_FIELD in done.set:  # The review made this memory.
        return {name: False for name in done.set if name.startswith(RELATION)} | {"archived": True}
    then = fold([change for change in held if change.id.hex() in seen])
    before = then.fields if then else {}
    fields = {}
    for name, value in done.set.items():
        earlier = before.get(name, None if name.startswith(META) else False)
        if now.fields.get(name) == value and value != earlier and name != origin.FIELD:
            fields[name] = earlier
    return fields


def _batches(db: Db) -> list[str]:
    return list(state.get(db, _TOPIC, "batches") or ())


def _record(db: Db, batch: str, steps: list[Step]) -> None:
    state.put(db, _STEPS + batch, str(changes.position(db)), steps)
    batches = [*(other for other in _batches(db) if other != batch), batch]
    state.put(db, _TOPIC, "batches", batches)
    for old in batches[:-_KEPT_BATCHES]:
        _forget(db, old)


def _forget(db: Db, batch: str) -> None:
    state.clear(db, _STEPS + batch)
    state.put(db, _TOPIC, "batches", [other for other in _batches(db) if other != batch])
