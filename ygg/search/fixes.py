"""The memories that quote an error."""

from collections.abc import Iterator, Sequence
from functools import partial

from ygg.domain.failures import SHORTEST_QUOTE, Phrase, Quoting, numbers_in, phrases_of
from ygg.domain.memory import Memory
from ygg.search.analysis import split
from ygg.store.projections import search_index
from ygg.store.projections.memories import Filter
from ygg.store.sqlite.sql import Db

_CANDIDATES = 100
_MOST_PHRASES = 24


def quoting(db: Db, errors: Sequence[str], where: Filter) -> Iterator[list[Memory]]:
    """For each error in turn, the memories that quote it: with its numbers too, then newest."""
    read: dict[int, Quoting] = {}
    budget = _MOST_PHRASES
    for error in errors:
        found: dict[int, Memory] = {}
        for phrase in list(phrases_of(error))[:budget]:
            budget -= 1
            for memory in _candidates(db, phrase, where):
                if memory.row not in read:
                    read[memory.row] = Quoting(f"{memory.content}\n{memory.when}")
                if read[memory.row].quotes(phrase):
                    found[memory.row] = memory
        yield sorted(found.values(), key=partial(_order, numbers_in(error)))


def _order(numbers: set[str], memory: Memory) -> tuple[int, float]:
    return -len(numbers & numbers_in(memory.content)), -memory.created_at


def _candidates(db: Db, phrase: Phrase, where: Filter) -> list[Memory]:
    """Every quote has the phrase's last words. An exception's class may go by another name."""
    last = [word.written for word in phrase.words[-SHORTEST_QUOTE:]]
    wanted = split(" ".join(word for word in last if not word.endswith(("Error", "Exception"))))[0]
    if not wanted:
        return []
    groups = [*([term] for term in wanted), *filter(None, search_index.marks_of(where)[0])]
    rows = search_index.rows(db, " AND ".join(map(search_index.any_of, groups)), _CANDIDATES)
    return [memory for memory, _ in search_index.entries(db, rows, where)]
