"""One pass over the vault: remove deleted memories' notes, read edits, then write what is due."""

from collections.abc import Collection

from ygg.mirrors.vault import creating, holding, matching, removal
from ygg.mirrors.vault.visit import Visit
from ygg.store import lineage, memories, spaces
from ygg.store.memories import Filter
from ygg.store.queries import linking_to
from ygg_sync.spaces import space_of


def run(visit: Visit, changed: set[str], erased: Collection[str]) -> None:
    """`changed` have had a change since the last pass. `erased` are being wiped just now."""
    for file in list(visit.index.files.values()):
        if file.is_touched:
            with visit.attempt(file):
                matching.identify(visit, file)
    with visit.context.store.read() as db:
        existing = set(memories.keys(db, Filter(archived=None)))
        held, left = holding.held(db), spaces.left(db)
        wanted = memories.keys(db, visit.context.scope(db).all(archived=None, spaces=held))
        named = {file.entry.key for file in visit.index.files.values()} - {""}
        deleted = lineage.ended_among(db, (named | changed) - existing)
        ours = _keys_kept(visit, erased)
        gone = {key for key in (named & ours) - existing - deleted if space_of(key) in left}
        departed = gone | lineage.moved_among(db, deleted & named)
        new_keys = lineage.moved_to(db, (deleted & named) | gone)
    if departed := departed - new_keys.keys():
        removal.keep_edits(visit, departed)
        with visit.context.store.read() as db:
            new_keys |= lineage.moved_to(db, departed)
            existing.update(new_keys.values())
    matching.follow_moves(visit, new_keys)
    ours = _keys_kept(visit, erased)
    deleted = (deleted | gone) - new_keys.keys()
    removal.remove_deleted(visit, deleted, named - existing - deleted - new_keys.keys(), departed)
    outside = {k for k in existing & {*named, *new_keys.values()} if space_of(k) not in held}
    adopted = matching.adopt_new(visit)
    others, moved = matching.choose_notes(visit, (existing | adopted) - outside)
    moved |= creating.create(visit, [key for key in wanted if key not in visit.notes.main])
    for file, is_redundant in others:
        with visit.attempt(file):
            changed |= matching.follow_other(visit, file, is_redundant=is_redundant)
    with visit.context.store.read() as db:
        due = changed | linking_to(db, changed | moved | outside)
    for key, file in visit.notes.main.items():
        if (file.is_touched or key in due) and file.name not in visit.problems:
            with visit.attempt(file):
                visit.notes.follow(file)
    removal.release(visit, outside, ours)


def _keys_kept(visit: Visit, erased: Collection[str]) -> set[str]:
    """Only their notes may go: a member that shares the folder would put others back."""
    marked = (file.entry.key for file in visit.index.files.values() if file.entry.texts)
    return {*erased, *visit.index.vanished, *marked}
