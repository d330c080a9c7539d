"""A chat's keys. It has a new one after each move, and all of them share its stem.

After every write, `consequences` keeps these true:
    - A plain tombstone on any key of a stem ends all the others: the chat is forgotten.
    - A machine whose own chat is taken out of a space keeps it, as a local one.
    - A local copy of another machine's chat goes when that machine sends the chat again.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from itertools import count

import msgspec
from sqlalchemy import select

from ygg.domain.chat import Chat, chat_of, key_for, parts_to_write, stem_of
from ygg.store.chats import sources
from ygg.store.log import changes
from ygg.store.log.lineage import Consequences
from ygg.store.sqlite.sql import Db, Prepared, elements, listed
from ygg.store.sqlite.tables import chats, ended_keys
from ygg_sync.change import Change, is_local, marked_tombstones, next_stamp, tombstone, write
from ygg_sync.space_keys import CHAT_PREFIXES, LOCAL, space_of

_start = elements().c.value
_LIVE, _ENDED = (
    Prepared(select(key).where(key.between(_start, _start.concat("~"))))
    for key in (chats.c.key, ended_keys.c.key)
)


class Line(msgspec.Struct):
    """The keys of one stem that this machine knows."""

    live: list[str] = []
    ended: list[str] = []
    is_forgotten: bool = False


def lines(db: Db, starts: Iterable[str]) -> dict[str, Line]:
    """By stem, for stems or starts of stems. One that is unknown has an empty line."""
    wanted = listed(prefix + start for start in set(starts) for prefix in CHAT_PREFIXES)
    found: dict[str, Line] = defaultdict(Line)
    for key in _LIVE.column(db, wanted):
        found[stem_of(key)].live.append(key)
    ended = _ENDED.column(db, wanted)
    deleted = changes.deleted_among(db, ended) if ended else ()
    for key in ended:
        found[stem_of(key)].ended.append(key)
        found[stem_of(key)].is_forgotten |= key in deleted
    return found


def changes_for(
    chat: Chat,
    stem: str,
    space: str,
    line: Line,
    held: Mapping[str, list[Change]],
    author: tuple[str, int],
) -> list[Change]:
    """What makes this the chat of that stem, in that space alone.

    `held` has the changes of the live keys, and `author` is this machine's name and its clock.
    """
    unused = (key for moves in count() if (key := key_for(stem, space, moves)) not in line.ended)
    key = next((each for each in line.live if space_of(each) == space), None) or next(unused)
    before = held.get(key, []) if key in line.live else []
    stamps = count(next_stamp(author[1], before))
    parts = parts_to_write(chat, chat_of(before))
    written = [write(key, next(stamps), author[0], fields) for fields in parts]
    return written + [each for old in line.live if old != key for each in moved(old, held[old])]


def moved(key: str, held: Iterable[Change]) -> list[Change]:
    """Ends a key without forgetting its chat."""
    return marked_tombstones(key, (each.id for each in held))


def consequences(
    db: Db, before: Mapping[str, list[Change]], touched: Collection[str]
) -> Consequences:
    """What follows from a write to these keys, which is stored already."""
    found, by_stem = Consequences([], []), lines(db, map(stem_of, touched))
    by_stem = {stem: line for stem, line in by_stem.items() if line.ended or line.live[1:]}
    if not by_stem:
        return found
    sources.close(db, (stem for stem, line in by_stem.items() if line.is_forgotten))
    own, old = (
        sources.own(db, by_stem),
        {stem_of(k): h for k, h in before.items() if not h[0].deleted},
    )
    for stem, line in by_stem.items():
        if line.is_forgotten:
            found.changes.extend(map(tombstone, line.live + line.ended))
        elif stem not in own:
            found.dropped.extend(filter(is_local, line.live) if line.live[1:] else ())
        elif not line.live and (chat := chat_of(old.get(stem, ()))):
            name, source = own[stem]
            sources.put(db, {name: msgspec.structs.replace(source, is_held_back=True)})
            author = chat.heading.machine, old[stem][-1].stamp
            found.changes.extend(changes_for(chat, stem, LOCAL, line, {}, author))
    return found
