"""Erasing a memory's earlier texts, such as one that held a password.

Only a delete takes text off every machine. So the memory is deleted, and what it says now is saved
in the same transaction under the key that a restore would give it. A restore therefore sees that it
is alive, and does not offer the old history again.
"""

from ygg.domain import keys, origin
from ygg.domain.history import TRAIL_NODE
from ygg.domain.memory import INVERSE_RELATION, META, RELATION, STATED_AT, TAG, fold
from ygg.domain.shapes import HistoryErased
from ygg.errors import Refusal
from ygg.operations.memories import delete
from ygg.operations.review.issues import MERGED_AT
from ygg.store.context import Context
from ygg.store.log import changes, lineage
from ygg.store.projections import queries, usage
from ygg.store.projections.handovers import quoting
from ygg.store.writes.relating import missing_edges
from ygg_sync import change as change_format
from ygg_sync import merge
from ygg_sync.change import Change
from ygg_sync.merge import TEXT_FIELD

_OF_THE_TEXT = (origin.FIELD, STATED_AT)


def erase_history(
    context: Context, id: str, base: str | None = None, dry_run: bool = False
) -> HistoryErased:
    """The memory gets a new id. With `base`, its text must still be that change's."""
    with context.store.write() as transaction:
        db = transaction.db
        memory = context.find(db, id)
        if memory.conflict:
            raise Refusal("nothing was erased: it has a conflict. Keep one of its texts first")
        if base not in (None, memory.text_change.hex()):
            raise Refusal("nothing was erased: it was edited meanwhile. Look at it again")
        held = changes.of_key(db, memory.key)
        earlier = {str(each.set[TEXT_FIELD]) for each in held if TEXT_FIELD in each.set}
        earlier.discard(memory.content)
        copies, handovers = delete.copies_of(db, earlier, {memory.key}), sorted(quoting(db, [held]))
        key = memory.key
        if not dry_run and len(held) > 1:
            key = keys.successor(key)
            while lineage.ended_among(db, [key]):
                key = keys.successor(key)
            edges, _ = queries.edges_touching(db, [memory.key])
            usage.carry_over(db, {memory.key: key})
            transaction.delete([memory.key])
            transaction.add(_present_state(held, key))
            missing, _ = missing_edges(db, edges, lambda end: key if end == memory.key else end)
            for owner, field in missing:
                context.set_fields(transaction, owner, {field: True})
    return {
        "id": key,
        "texts": len(earlier),
        "copies": copies,
        "handovers": handovers if len(held) > 1 else [],
        "chats": delete.quoting_chats(context, earlier),
    }


def _present_state(held: list[Change], key: str) -> list[Change]:
    """It keeps the times and the writers of the first save and of the present text."""
    now = fold(held)
    assert now
    assert now.text
    first = next(each for each in merge.in_order(held) if each.node != TRAIL_NODE)
    named = {name for each in held if each.node != TRAIL_NODE for name in each.set}
    fields = {
        name: value
        for name, value in now.fields.items()
        if (name in named or name.startswith(META)) and name not in _OF_THE_TEXT
        if not name.startswith((RELATION, INVERSE_RELATION, META + MERGED_AT))
        # The name of a tag or a file that was taken away may be the secret.
        if value is not None and (value or not name.startswith(TAG))
    }

    def signed(change: Change) -> dict[str, object]:
        return {name: change.set[name] for name in _OF_THE_TEXT if name in change.set}

    # An import would take an edited text for its own, and put the source's old one beside it.
    saver = now.text if first.node == origin.IMPORT_NODE else first
    saved = change_format.write(key, first.stamp, saver.node, fields | signed(saver))
    if not now.text.replaces:
        return [saved]
    text = {TEXT_FIELD: fields[TEXT_FIELD]} | signed(now.text)
    return [saved, change_format.write(key, now.text.stamp, now.text.node, text, [saved.id])]
