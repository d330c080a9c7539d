"""Every term of the index, and how many memories hold it. FTS5 could tell only by counting.

A single write adds its counts to a small table, which is folded into the large one now and then.
In the large one each term would be another page to flush, and half of the commit's time.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import chain

import msgspec

from ygg.store.sql import EACH, Db, Prepared, driver, listed

# Two pseudo-terms, whose counts are the number of memories and their total length.
TOTAL, TOTAL_LENGTH = "_total", "_length"
_LAST_CHARACTER = "\U0010ffff"
# Of the terms with one start, only this many are compared.
_SCANNED_TERMS = 2000
# The table of recent terms is merged into the main one at this size, about four pages.
_MOST_RECENT_TERMS = 1000

_TABLES = _MAIN, _RECENT = "search_terms", "search_recent_terms"
_SUMMING = "ON CONFLICT (term) DO UPDATE SET memories = memories + excluded.memories"
_ADD = f"INSERT INTO {{}} SELECT key, value FROM json_each(?) WHERE value {_SUMMING}"
_FOLD = Prepared(f"INSERT INTO {_MAIN} SELECT * FROM {_RECENT} WHERE true {_SUMMING}")
_RECENT_SIZE = Prepared(f"SELECT count(*) FROM {_RECENT}")
_DROP_UNUSED = Prepared(f"DELETE FROM {_MAIN} WHERE term IN {EACH} AND memories <= 0")
_COUNTS = [Prepared(f"SELECT * FROM {table} WHERE term IN {EACH}") for table in _TABLES]
_CONTAINING = "SELECT term FROM {} WHERE instr(term, ?) > 1 AND term NOT GLOB '_*' LIMIT ?"
_STARTING = f"""
    SELECT term FROM (SELECT * FROM {{}} WHERE term > ? AND term < ? LIMIT {_SCANNED_TERMS})
    ORDER BY memories DESC, term LIMIT ?
"""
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
    table = _RECENT if is_small else _MAIN
    driver(db).execute(_ADD.format(table), (_sorted_json(dict(change)).decode(),))
    if not is_small or _RECENT_SIZE.rows(db)[0][0] > _MOST_RECENT_TERMS:
        _FOLD.run(db)
        driver(db).execute(f"DELETE FROM {_RECENT}")
    if removed:
        _DROP_UNUSED.run(db, listed(lost))


def clear(db: Db) -> None:
    for table in _TABLES:
        driver(db).execute(f"DELETE FROM {table}")


def counts(db: Db, wanted: Iterable[str]) -> dict[str, int]:
    """Terms that no memory holds are left out."""
    asked = listed(wanted)
    found: dict[str, int] = dict(_COUNTS[0].rows(db, asked))
    for term, memories in _COUNTS[1].rows(db, asked):
        found[term] = found.get(term, 0) + memories
    return found


def starting_with(db: Db, start: str, limit: int) -> dict[str, int]:
    """Longer terms, the most common first."""
    bounds = (start, start + _LAST_CHARACTER, limit)
    found = [
        term for table in _TABLES for (term,) in driver(db).execute(_STARTING.format(table), bounds)
    ]
    return commonest(db, found, limit)


def containing(db: Db, fragment: str, limit: int) -> dict[str, int]:
    """Reads every term."""
    found = [
        term
        for table in _TABLES
        for (term,) in driver(db).execute(_CONTAINING.format(table), (fragment, limit))
    ]
    return commonest(db, found, limit)


def commonest(db: Db, found: Collection[str], limit: int) -> dict[str, int]:
    counted = counts(db, found) if found else {}
    return dict(sorted(counted.items(), key=lambda each: (-each[1], each[0]))[:limit])
