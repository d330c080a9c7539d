"""Every term of the index, and how many memories hold it. FTS5 could tell only by counting.

A single write adds its counts to a small table, which is folded into the large one now and then.
In the large one each term would be another page to flush, and half of the commit's time.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import chain
from typing import Any

import msgspec
from sqlalchemy import Select, TableClause, bindparam, delete, func, select, true, union_all
from sqlalchemy.dialects.sqlite import insert

from ygg.store.sqlite.sql import LIMIT, Db, Prepared, each, elements, listed
from ygg.store.sqlite.tables import search_recent_terms, search_terms

# Two pseudo-terms, whose counts are the number of memories and their total length.
TOTAL, TOTAL_LENGTH = "_total", "_length"
_LAST_CHARACTER = "\U0010ffff"
# Of the terms with one start, only this many are compared.
_SCANNED_TERMS = 2000
# The table of recent terms is merged into the main one at this size, about four pages.
_MOST_RECENT_TERMS = 1000

_TABLES = _MAIN, _RECENT = search_terms, search_recent_terms
_given = elements("given")


def _adding(table: TableClause, counted: Select[Any, Any]) -> Prepared:
    statement = insert(table).from_select(["term", "memories"], counted)
    summed = {"memories": table.c.memories + statement.excluded.memories}
    return Prepared(statement.on_conflict_do_update(index_elements=["term"], set_=summed))


def _counts_in(table: TableClause) -> Select[Any, Any]:
    return select(table).where(table.c.term.in_(each("terms")))


def _commonest_longer(table: TableClause) -> Any:
    """For each given start, as a list in JSON."""
    term, start = table.c.term, _given.c.value
    longer = select(table).where(term > start, term < start.concat(_LAST_CHARACTER))
    scanned = longer.limit(_SCANNED_TERMS).correlate(_given).subquery()
    best = select(scanned.c.term).order_by(scanned.c.memories.desc(), scanned.c.term).limit(LIMIT)
    return select(func.json_group_array(best.subquery().c.term)).scalar_subquery()


def _around(table: TableClause) -> Select[Any]:
    is_inside = func.instr(table.c.term, bindparam("fragment")) > 1
    found = select(table.c.term).where(is_inside, ~table.c.term.bool_op("GLOB")("_*"))
    return select(found.limit(LIMIT).subquery())


_ADD = {table: _adding(table, select(_given).where(_given.c.value != 0)) for table in _TABLES}
# Without a WHERE, SQLite would read the ON of ON CONFLICT as that of a join.
_FOLD = _adding(_MAIN, select(_RECENT).where(true()))
_CLEAR = {table: Prepared(delete(table)) for table in _TABLES}
_RECENT_SIZE = Prepared(select(func.count()).select_from(_RECENT))
_DROP_UNUSED = Prepared(delete(_MAIN).where(_MAIN.c.term.in_(each()), _MAIN.c.memories <= 0))
_COUNTS = Prepared(union_all(*map(_counts_in, _TABLES)))
_STARTING = Prepared(select(_given.c.value, *map(_commonest_longer, _TABLES)))
_CONTAINING = Prepared(union_all(*map(_around, _TABLES)))
_sorted_json = msgspec.json.Encoder(order="sorted").encode


def length_of(entry: str) -> int:
    """The number of terms in an index entry, which stand before its `|`."""
    return entry.count(" ", 1, entry.find("|"))


def _counted(entries: Sequence[str]) -> Counter[str]:
    counts = Counter(chain.from_iterable(map(set, map(str.split, entries))))
    counts.pop("|", None)
    counts[TOTAL], counts[TOTAL_LENGTH] = len(entries), sum(map(length_of, entries))
    return counts


def update(db: Db, added: Sequence[str], removed: Sequence[str]) -> None:
    """A term that no memory holds any longer is deleted."""
    if not (added or removed):
        return
    change, lost = _counted(added), _counted(removed)
    change.subtract(lost)
    is_small = not removed and len(change) < _MOST_RECENT_TERMS
    _ADD[_RECENT if is_small else _MAIN].run(db, _sorted_json(dict(change)).decode())
    if not is_small or _RECENT_SIZE.value(db) > _MOST_RECENT_TERMS:
        _FOLD.run(db)
        _CLEAR[_RECENT].run(db)
    if removed:
        _DROP_UNUSED.run(db, listed(lost))


def clear(db: Db) -> None:
    for table in _TABLES:
        _CLEAR[table].run(db)


def counts(db: Db, wanted: Collection[str]) -> dict[str, int]:
    """Terms that no memory holds are left out."""
    found: dict[str, int] = {}
    for term, memories in _COUNTS.rows(db, terms=listed(wanted)) if wanted else ():
        found[term] = found.get(term, 0) + memories
    return found


def starting_with(db: Db, start: str, limit: int) -> dict[str, int]:
    """Longer terms, the most common first."""
    return starting_with_each(db, [start], limit)[start]


def starting_with_each(db: Db, starts: Collection[str], limit: int) -> dict[str, dict[str, int]]:
    rows = _STARTING.rows(db, given=listed(starts), limit=limit) if starts else ()
    longer = {start: set(chain(*map(msgspec.json.decode, lists))) for start, *lists in rows}
    counted = counts(db, set(chain(*longer.values())))
    return {
        start: _best({term: counted[term] for term in terms}, limit)
        for start, terms in longer.items()
    }


def containing(db: Db, fragment: str, limit: int) -> dict[str, int]:
    """Reads every term."""
    return commonest(db, _CONTAINING.column(db, fragment=fragment, limit=limit), limit)


def commonest(db: Db, found: Collection[str], limit: int) -> dict[str, int]:
    return _best(counts(db, found), limit)


def _best(counted: dict[str, int], limit: int) -> dict[str, int]:
    return dict(sorted(counted.items(), key=lambda item: (-item[1], item[0]))[:limit])
