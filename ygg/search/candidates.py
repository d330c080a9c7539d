"""Narrowing a store of any size to the few memories that are worth scoring, in bounded time.

The rarest terms name the candidates, until a budget of index entries is spent. More common terms
are then looked up only among those. FTS5's own ranking would score every memory with any term.
"""

import heapq
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from ygg.domain.memory import Memory
from ygg.search.query import Query, Term
from ygg.store.projections import search_index, vocabulary
from ygg.store.projections.memories import Filter, last_row, passing_rows
from ygg.store.projections.search_index import any_of
from ygg.store.sqlite.sql import Db

# Budgets count the index entries that are read, at about 0.2 microseconds each.
_BUDGET_PER_TERM = 300
_LEAST_BUDGET, _MOST_BUDGET = 1000, 20_000
# In a large store even a rare word is held by thousands, so the budget grows by this share of it.
_BUDGET_PER_MEMORY = 0.01
# Skipping through a list of this length takes several milliseconds.
_LONG_LIST = 150_000
# Marks are index terms that describe a memory. These factors estimate their effect on its score.
_MARK_FACTORS = {search_index.PINNED: 1.05, search_index.SHORT: 1.15, search_index.LONG: 0.6}
_ALIKE = 0.8
_PHRASE_FACTOR = 1.5
# The share of a query that two neighbours must add, to be worth a look-up of their own.
_TELLING_PAIR = 0.3
_LONGEST_PHRASE, _PHRASE_ENTRIES = 12, 100_000

Entry = tuple[Memory, str]


class _Clause(NamedTuple):
    expression: str
    weight: float
    memories: int


def gather(db: Db, query: Query, where: Filter, wanted: int) -> list[Entry]:
    """The most promising memories that pass the filter."""
    groups, excluded = search_index.marks_of(where)
    counts = vocabulary.counts(db, {*sum(groups, excluded), *_MARK_FACTORS})
    sizes = [sum(counts.get(mark, 0) for mark in group) for group in groups]
    if not (query.terms and all(sizes)):
        return []
    required = [
        (f" AND {any_of(group)}", size)
        for group, size in zip(groups, sizes, strict=True)
        if size < query.store_size
    ]
    refused = "".join(f' NOT "{mark}"' for mark in excluded if mark in counts)
    marks = {mark: counts[mark] for mark in _MARK_FACTORS if mark in counts}
    # Try first without the filter marks that most memories have: they are slow and exclude little.
    narrowing = [clause for clause, size in required if size < _LONG_LIST]
    found = _Walk(db, query, "".join(narrowing) + refused, marks, wanted).best(where)
    if len(found) < wanted and len(narrowing) < len(required):
        everything = "".join(clause for clause, _ in required) + refused
        found = _Walk(db, query, everything, marks, wanted).best(where)
    if len(found) < wanted and where.is_beyond_search_index:
        found += _among_passing(db, query, where, wanted, {memory.row for memory, _ in found})
    return found


def _among_passing(db: Db, query: Query, where: Filter, wanted: int, had: set[int]) -> list[Entry]:
    """For a filter that the index cannot apply, the entries that a budget allows may all fail."""
    passing, scores = set(passing_rows(db, where)) - had, Counter[int]()
    clauses = heapq.nlargest(_LONGEST_PHRASE, _clauses(query), key=lambda clause: clause.weight)
    asked = [clause.expression for clause in clauses] if passing else []
    holders = search_index.rows_of_each(db, asked, first_row=min(passing, default=0))
    for clause, rows in zip(clauses, holders, strict=False):
        scores.update(dict.fromkeys(passing.intersection(rows), round(1000 * clause.weight)))
    return search_index.entries(db, [row for row, _ in scores.most_common(wanted)], where)


def _clauses(query: Query) -> Iterator[_Clause]:
    for term in query.terms:
        if term.memories:
            yield _Clause(f'"{term.text}"', term.weight, term.memories)
        if term.variants:
            expression = any_of(term.variants) + (f' NOT "{term.text}"' if term.memories else "")
            yield _Clause(f"({expression})", max(term.variants.values()), term.variant_memories)


@dataclass
class _Walk:
    db: Db
    query: Query
    narrowing: str
    marks: dict[str, int]
    wanted: int

    def best(self, where: Filter) -> list[Entry]:
        scores = self._scores()
        # Ties go to the newest.
        ranked = sorted(sorted(scores, reverse=True), key=scores.__getitem__, reverse=True)
        found: list[Entry] = []
        start, step = 0, self.wanted
        while len(found) < self.wanted and start < len(ranked):
            found += search_index.entries(self.db, ranked[start : start + step], where)
            start, step = start + step, 2 * step
        return found

    def _rows(self, expression: str, limit: int, first_row: int = 0) -> list[int]:
        return search_index.rows(self.db, expression + self.narrowing, limit, first_row)

    def _scores(self) -> dict[int, float]:
        clauses = sorted(_clauses(self.query), key=lambda clause: -clause.weight)
        budget = _BUDGET_PER_TERM * len(clauses) + int(_BUDGET_PER_MEMORY * self.query.store_size)
        left = max(min(max(budget, _LEAST_BUDGET), _MOST_BUDGET), 4 * self.wanted)
        scores: dict[int, float] = {}
        leading: list[str] = []
        common: list[_Clause] = []
        first_row, is_cut = 0, False
        # Those that fit the budget together are sure to be read whole, so one statement does it.
        sure = bisect_right(list(accumulate(clause.memories for clause in clauses)), left)
        first = [clause.expression + self.narrowing for clause in clauses[:sure]]
        read = search_index.rows_of_each(self.db, first)
        for at, clause in enumerate(clauses):
            if clause.memories > left and len(scores) >= self.wanted:
                common.append(clause)
                continue
            limit = max(left, self.wanted)
            if at < sure:
                rows = read[at]
            elif clause.memories <= limit:
                [rows] = search_index.rows_of_each(self.db, [clause.expression + self.narrowing])
            else:
                rows = self._rows(clause.expression, limit)
            if len(rows) == limit < clause.memories:
                # Only the newest were read, so the other terms need not be read further back.
                first_row, is_cut = (0 if scores else rows[-1]), True
            left -= len(rows)
            leading.append(clause.expression)
            again = {row: scores[row] + clause.weight for row in scores.keys() & rows}
            scores |= dict.fromkeys(rows, clause.weight)
            scores |= again
        if len(scores) > self.wanted:
            self._refine(scores, f"({' OR '.join(leading)})", common, first_row)
            if is_cut or self._is_crowded(scores):
                self._add_full_matches(scores, is_cut or bool(common))
            if len(self.query.ordered) > 2:  # Else the pair is the whole phrase.
                self._add_telling_pairs(scores)
        return scores

    def _add_telling_pairs(self, scores: dict[int, float]) -> None:
        """Of thousands that hold `order`, those that hold `order by`."""
        query = self.query
        for pair, worth in query.pairs:
            if worth >= _TELLING_PAIR * query.weight:
                terms = [term for term in query.terms if f" {term.text} " in pair]
                for row in self._with_phrase(pair.strip(), terms):
                    scores[row] = scores.get(row, query.weight) + worth

    def _with_phrase(self, phrase: str, terms: list[Term]) -> list[int]:
        """Positions are slow to compare, so only so many of the newest memories are tried."""
        entries = len(terms) * min(term.memories for term in terms)
        reach = self.query.store_size * _PHRASE_ENTRIES // entries
        return self._rows(f'"{phrase}"', self.wanted, last_row(self.db) - reach)

    def _refine(
        self, scores: dict[int, float], leading: str, common: list[_Clause], first_row: int
    ) -> None:
        """Add what the common terms and the marks say about the candidates."""
        spent, least, telling = 0, _least_weight(self.query), []
        for clause in common:
            spent += min(clause.memories, 200 * len(scores))
            if spent > 3 * _LONG_LIST or clause.weight < least:
                break
            telling.append(clause)
        marks = [
            _Clause(f'"{mark}"', _MARK_FACTORS[mark], memories)
            for mark, memories in self.marks.items()
            if memories < min(_LONG_LIST, self.query.store_size)
        ]
        # Intersect in SQLite only if the term is common: a short list is cheaper to read whole.
        among = f" AND {leading}{self.narrowing}"
        asked = [
            clause.expression + (among if clause.memories > 3 * len(scores) else "")
            for clause in telling + marks
        ]
        holders = iter(search_index.rows_of_each(self.db, asked, first_row=first_row))
        for clause in telling:
            for row in scores.keys() & next(holders):
                scores[row] += clause.weight
        for mark in marks:
            for row in scores.keys() & next(holders):
                scores[row] *= mark.weight

    def _is_crowded(self, scores: dict[int, float]) -> bool:
        """Whether the best candidates are too many, and too alike, to be scored one by one."""
        best = heapq.nlargest(self.wanted, scores.values())
        return best[-1] > _ALIKE * best[0]

    def _add_full_matches(self, scores: dict[int, float], is_partial: bool) -> None:
        """Memories that hold every term, and better still as a phrase, however common each is."""
        query = self.query
        terms = [term for term in query.terms if term.memories and not term.is_aside]
        if not 1 < len(terms) <= _LONGEST_PHRASE:
            return
        whole = sum(term.weight for term in query.terms)
        rows = self._rows(" AND ".join(f'"{term.text}"' for term in terms), self.wanted)
        for row in rows if is_partial else ():
            scores[row] = max(scores.get(row, 0.0), whole)
        if len(rows) == self.wanted:
            for row in self._with_phrase(" ".join(query.ordered), terms):
                scores[row] = _PHRASE_FACTOR * max(scores.get(row, 0.0), whole)


def _least_weight(query: Query) -> float:
    """A term worth less than this cannot change which memories are scored."""
    return 0.02 * sum(term.weight for term in query.terms)
