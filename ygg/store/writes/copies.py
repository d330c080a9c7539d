"""Settles the conflicts that come only from importing an older copy of a file.

Two machines that import one text while apart write it twice. When one of them imports an edit, that
replaces only its own. The other text is no rival edit: the file has been through it.
"""

from itertools import groupby
from pathlib import Path

from ygg.domain.memory import fold, text_hash
from ygg.domain.origin import IMPORT_NODE
from ygg.store.context import Context
from ygg.store.log import changes
from ygg.store.projections import imported, memories
from ygg.store.projections.memories import Filter
from ygg.store.sqlite.sql import Db
from ygg_sync import change as change_format
from ygg_sync.change import Change
from ygg_sync.merge import TEXT_FIELD, in_order


def follow(context: Context, _deleted: list[str]) -> None:
    with context.store.read() as db:
        keys = _in_conflict(db)
        held = changes.of_keys(db, keys) if keys else {}
        settling = list(filter(None, map(_settling, held.values())))
    if settling:
        with context.store.write() as transaction:
            transaction.add(settling)


def files_in_conflict(db: Db) -> set[Path]:
    """This machine's files behind the imported memories that are in conflict."""
    sightings = imported.sightings(db, _in_conflict(db))
    return {Path(each.file) for seen in sightings.values() for each in seen}


def namesakes(held: list[Change], text_hashes: set[int]) -> list[Change]:
    """The changes that came from another file of the same name, if it had one of these texts.

    Two machines may each have imported their own while apart. The key belongs to the first, and to
    every file that has had one of its texts.
    """
    texts = [each for each in in_order(held) if TEXT_FIELD in each.set]
    lines = {each.id: _texts_up_to(each, held) for each in texts if each.node == IMPORT_NODE}
    firsts = {texts[0].set[TEXT_FIELD]} if texts else set()
    for _ in lines:
        firsts.update(text for line in lines.values() if firsts & set(line) for text in line)
    others = {
        text for line in lines.values() if text_hash(line[-1]) in text_hashes for text in line
    }
    if others & firsts:
        return []
    return [each for each in texts if each.id in lines and others & set(lines[each.id])]


def _in_conflict(db: Db) -> list[str]:
    torn = memories.by_age(db, Filter(archived=None, conflict=True), None)
    return [each.key for each in torn if "path" in each.extra]


def _settling(held: list[Change]) -> Change | None:
    """Every machine works out the same change."""
    heads = folded.heads if (folded := fold(held)) else []
    if any(each.node != IMPORT_NODE for each in heads):
        return None
    lines = [_texts_up_to(each, held) for each in heads]
    longest = max(lines, key=len, default=[])
    if not (lines and all(_is_within(each, longest) for each in lines)):
        return None
    stamp = change_format.next_stamp(0, heads)
    fields, replaced = {TEXT_FIELD: longest[-1]}, [each.id for each in heads]
    return change_format.write(heads[0].key, stamp, IMPORT_NODE, fields, replaced)


def _texts_up_to(head: Change, held: list[Change]) -> list[str]:
    """The texts that led to this one, oldest first."""
    wanted, texts = {head.id}, []
    for each in reversed(in_order(held)):
        if each.id in wanted:
            wanted.update(each.replaces)
            texts.append(each.set.get(TEXT_FIELD))
    return [str(text) for text, _ in groupby(reversed(texts))]


def _is_within(texts: list[str], longer: list[str]) -> bool:
    rest = iter(longer)
    return all(text in rest for text in texts)
