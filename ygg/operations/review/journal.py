"""Writing the changes of a review, or of `change_many`, so that they can be undone.

The journal holds only keys and change ids. What a change did is read from the memory's history.
The name of a batch from `change_many` starts with its action.
"""

import os
from collections.abc import Container, Mapping
from itertools import chain, islice
from typing import NamedTuple

from ygg.domain import origin
from ygg.domain.jsontype import Json
from ygg.domain.memory import DEFAULTS, META, RELATION, Memory, fold
from ygg.domain.shapes import ReviewStep, Skipped, Undone
from ygg.errors import NotFound
from ygg.operations.memories.listing import check_count
from ygg.store.context import Context
from ygg.store.log import changes
from ygg.store.projections import memories
from ygg.store.sqlite import state
from ygg.store.sqlite.sql import Db
from ygg.store.transaction import Transaction
from ygg.store.writes import approval
from ygg.store.writes.editing import fits
from ygg_sync import change as change_format
from ygg_sync.change import Change
from ygg_sync.merge import TEXT_FIELD

_TOPIC = "review"
_STEPS = "review_steps:"
# Of each of the two kinds.
_KEPT_BATCHES = 200
# Enough for the largest batch and its undoing, twice over.
_KEPT_CANCELLED = 40_000
# One of a large batch stands for it, and the first few may be gone.
_DESCRIBED = 100
_CHANGED = "it was changed since"

Step = tuple[str, str, list[str]]
"""A memory, the change written to it, and the changes that it had then."""


class Decision(NamedTuple):
    rivals: list[str]
    """The survivor and then the memories that it replaces. Empty if nothing was chosen."""
    fields: Mapping[str, Json]
    """What to set, by key."""


def latest(db: Db) -> str | None:
    """Of a review."""
    return next((each for each in reversed(_batches(db)) if not _action_of(each)), None)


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
    transaction.add(written)
    batch = batch or os.urandom(4).hex()
    _record(transaction.db, batch, [(new, held.get(new.key, [])) for new in written])
    return batch


def write_each(
    context: Context, transaction: Transaction, action: str, fields: Mapping[str, Json]
) -> str:
    """For changes that do not depend on each other. Returns the new batch."""
    batch = f"{action}-{os.urandom(4).hex()}"
    _record(transaction.db, batch, context.set_each(transaction, fields))
    return batch


def review_undo(context: Context, batch: str | None = None) -> Undone:
    """As `undo`, but by default the latest step of a review."""
    with context.store.read() as db:
        batch = batch or latest(db) or ""
    return undo(context, batch)


def undo(context: Context, batch: str | None = None) -> Undone:
    """Undo a batch, by default this machine's latest. What was changed since stays changed."""
    with context.store.write() as transaction:
        db = transaction.db
        known = _batches(db)
        batch = known[-1] if batch is None and known else batch
        if batch is None or batch not in known:
            raise NotFound(
                "there is no such step to undo on this machine, or it was undone already"
            )
        steps = _steps(db, batch)
        keys = {key for key, _, _ in steps}
        held, live = changes.of_keys(db, keys), memories.get_many(db, keys)
        # A step and its undoing together changed nothing, so an earlier step can be undone too.
        cancelled = dict.fromkeys(state.get(db, _TOPIC, "cancelled") or ())
        restored, reasons = [], dict.fromkeys(keys - live.keys(), "it was deleted or moved since")
        for key, change_id, seen in (each for each in reversed(steps) if each[0] in live):
            fields, is_whole = _inverse(held[key], change_id, seen, cancelled)
            if reason := _obstacle(context, db, live[key], fields):
                reasons[key] = reason
                continue
            reasons |= {} if is_whole else {key: _CHANGED}
            if fields:
                restored.append(context.change(key, fields, held[key]))
                held[key].append(restored[-1])
                cancelled |= dict.fromkeys([change_id, restored[-1].id.hex()])
        transaction.add(restored)
        state.put(db, _TOPIC, "cancelled", list(cancelled)[-_KEPT_CANCELLED:])
        _forget(db, batch)
    return {
        "batch": batch,
        "restored": sorted({change.key for change in restored}),
        "skipped": [Skipped(id=key, reason=reasons[key]) for key in sorted(reasons)],
    }


def _obstacle(context: Context, db: Db, memory: Memory, fields: Json) -> str:
    if "project" in fields and not fits(memory, context.projects(db), fields["project"]):
        return "its earlier project has moved to another space since"
    return approval.obstacle(context, memory, fields)


def review_steps(context: Context, limit: int = 10) -> list[ReviewStep]:
    """The batches that can be undone, newest first. One whose memories are gone is left out."""
    check_count("limit", limit, 1)
    with context.store.read() as db:
        described = (_describe(context, db, batch) for batch in reversed(_batches(db)))
        return list(islice(filter(None, described), limit))


def _describe(context: Context, db: Db, batch: str) -> ReviewStep | None:
    steps, action = _steps(db, batch), _action_of(batch)
    some = steps[:_DESCRIBED] if action else steps
    held = changes.of_keys(db, {key for key, _, _ in some})
    done = [each for key, id, _ in some for each in held.get(key, ()) if each.id.hex() == id]
    archived = [] if action else [each for each in done if each.set.get("archived") is True]
    if made := [each for each in done if TEXT_FIELD in each.set]:
        action, done = "accepted", made
    elif not action and any("archived" in each.set for each in done):
        action, done = "archived", archived
    first = memories.get(db, done[0].key) if done else None
    if not first or not context.owns(first):
        return None
    return {
        "batch": batch,
        "at": done[0].stamp / 1000,
        "action": action or "dismissed",
        "memories": len(archived or steps),
        "id": first.key,
        "content": first.content,
    }


def _action_of(batch: str) -> str:
    """Empty for a review's."""
    return batch.rpartition("-")[0]


def _steps(db: Db, batch: str | None) -> list[Step]:
    parts = state.all_of(db, f"{_STEPS}{batch}")
    return [step for name in sorted(parts, key=int) for step in parts[name]]


def _inverse(
    held: list[Change], change_id: str, seen: list[str], cancelled: Container[str]
) -> tuple[Json, bool]:
    """The fields that take a change back, and whether they take back all of it."""
    now = fold(held)
    done = next((change for change in held if change.id.hex() == change_id), None)
    if now is None or done is None:
        return {}, False
    if TEXT_FIELD in done.set:  # The review made this memory.
        if now.text != done:
            return {}, False
        edges = {name: False for name in done.set if name.startswith(RELATION)}
        return edges | {"archived": True}, True
    then = fold([change for change in held if change.id.hex() in seen])
    before = DEFAULTS | (then.fields if then else {})
    did = {name: value for name, value in done.set.items() if name != origin.FIELD}
    # Another machine that took the same step has not changed anything since.
    later = [each for each in held if each.stamp > done.stamp and each.id.hex() not in cancelled]
    touched = {name for each in later if each.set != done.set for name in each.set}
    earlier = {name: before.get(name, None if name.startswith(META) else False) for name in did}
    differing = [name for name in did if did[name] != earlier[name]]
    fields = {
        name: earlier[name]
        for name in differing
        if now.fields.get(name) == did[name] and name not in touched
    }
    return fields, len(fields) == len(differing)


def _batches(db: Db) -> list[str]:
    return list(state.get(db, _TOPIC, "batches") or ())


def _record(db: Db, batch: str, written: list[tuple[Change, list[Change]]]) -> None:
    steps = [(new.key, new.id.hex(), [old.id.hex() for old in held]) for new, held in written]
    state.put(db, _STEPS + batch, str(changes.position(db)), steps)
    batches = [*(other for other in _batches(db) if other != batch), batch]
    state.put(db, _TOPIC, "batches", batches)
    alike = [each for each in batches if bool(_action_of(each)) == bool(_action_of(batch))]
    for old in alike[:-_KEPT_BATCHES]:
        _forget(db, old)


def _forget(db: Db, batch: str) -> None:
    state.clear(db, _STEPS + batch)
    state.put(db, _TOPIC, "batches", [other for other in _batches(db) if other != batch])
