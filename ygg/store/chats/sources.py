"""What this machine knows of each of its own transcripts. It never travels."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec
from sqlalchemy import select

from ygg.store.sqlite.sql import Db, Prepared, each, inserter, listed
from ygg.store.sqlite.tables import chat_sources as table


class Source(msgspec.Struct, frozen=True, omit_defaults=True):
    stem: str
    """That of its chat."""
    version: tuple[int, int] = (0, 0)
    """The transcript's size and time when it was last read."""
    bookmark: Any = None
    """The reader's own note of how far it got."""
    turns: int = 0
    """How many the chat had then. With any other number, the bookmark does not fit it."""
    places: list[Any] = []
    """Where it began, then where else it worked. Empty unless the chat is this machine's own."""
    is_placed: bool = False
    """Those places are known, and are all."""
    is_mixed: bool = False
    """It also worked in another space or a private project. Leaving that space changes nothing."""
    is_held_back: bool = False
    """Its project has changed spaces since, and nobody has asked for it to go along."""
    is_closed: bool = False
    """It is never read again."""


_ALL = Prepared(select(table.c.name, table.c.record))
_NAMED = Prepared(select(table.c.name, table.c.record).where(table.c.name.in_(each())))
_WITH_STEMS = Prepared(select(table.c.name, table.c.record).where(table.c.stem.in_(each())))
_PUT = inserter(table, replace=True)
_decode = msgspec.json.Decoder(Source).decode


def every(db: Db) -> Iterator[tuple[str, Source]]:
    return ((name, _decode(record)) for name, record in _ALL.run(db))


def versions(db: Db, names: Iterable[str]) -> dict[str, tuple[int, int] | None]:
    """As each was last read. None for one that is closed."""
    found = ((name, _decode(record)) for name, record in _NAMED.run(db, listed(names)))
    return {name: None if each.is_closed else each.version for name, each in found}


def named(db: Db, names: Iterable[str]) -> dict[str, Source]:
    return {name: _decode(record) for name, record in _NAMED.rows(db, listed(names))}


def own(db: Db, stems: Iterable[str]) -> dict[str, tuple[str, Source]]:
    """By stem, the name and record of those of these chats that this machine made."""
    found = ((name, _decode(record)) for name, record in _WITH_STEMS.rows(db, listed(stems)))
    return {source.stem: (name, source) for name, source in found if source.places}


def put(db: Db, by_name: Mapping[str, Source]) -> None:
    encode = msgspec.json.encode
    _PUT.run_each(db, [(name, each.stem, encode(each).decode()) for name, each in by_name.items()])


def reread(db: Db) -> None:
    """Have every transcript read whole the next time."""
    anew = {
        n: msgspec.structs.replace(each, version=(0, 0), bookmark=None) for n, each in every(db)
    }
    put(db, anew)


def close(db: Db, stems: Iterable[str]) -> None:
    """Their chats are gone for good. The places go too, since they name projects."""
    put(db, {name: Source(stem, is_closed=True) for stem, (name, _) in own(db, stems).items()})
