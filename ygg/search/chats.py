"""Ranking whole chats by BM25, in a time that does not grow with the query's commonest words.

The rarest terms name the candidates, until a budget of index entries is spent. The best of those
that the caller may see are then scored with all the query's terms.
"""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Mapping
from typing import NamedTuple

from ygg.domain.chat import Chat
from ygg.search.analysis import STOP_WORDS, terms
from ygg.store.chats import index
from ygg.store.chats.index import Row
from ygg.store.projections import search_index, vocabulary
from ygg.store.sqlite.sql import Db

# A conversation repeats its subject many times, so counts level off later than in short notes.
_SATURATION, _LENGTH_SHARE = 2.0, 0.75
# A query's first line says what it is about.
_FIRST_LINE_WEIGHT = 3
_QUERY_SATURATION = 4.0
_QUERY_CHARACTERS = 32 * 1024
MOST_ENTRIES = 80_000
_SCORED = 100
# A long chat has many terms by chance, so this many are looked at for each that is scored.
_CANDIDATES_PER_SCORED = 15

Weights = dict[str, float]


class Match(NamedTuple):
    row: Row
    score: float
    counts: Mapping[str, int]
    """How often it has each of the query's terms."""


class Query(NamedTuple):
    weights: Weights
    """Of the terms that some chat has."""
    holders: dict[str, int]
    """How many chats have each."""
    stresses: Weights
    """Of all its terms: 1 for one that it has once, and more as it repeats it."""
    chats: int
    usual_length: float


def parse(db: Db, text: str) -> Query:
    first, _, rest = text[:_QUERY_CHARACTERS].strip().partition("\n")
    asked = Counter(terms(first) * (_FIRST_LINE_WEIGHT if rest else 1) + terms(rest))
    telling = asked.keys() - STOP_WORDS or asked.keys()
    holders = vocabulary.counts(db, [*telling, vocabulary.TOTAL, vocabulary.TOTAL_LENGTH])
    chats, length = holders.pop(vocabulary.TOTAL, 0), holders.pop(vocabulary.TOTAL_LENGTH, 0)
    once = _levelled(1, _QUERY_SATURATION)
    stresses = {term: _levelled(asked[term], _QUERY_SATURATION) / once for term in telling}
    weights = {
        term: math.log(1 + (chats - held + 0.5) / (held + 0.5)) * stresses[term]
        for term, held in holders.items()
    }
    return Query(weights, holders, stresses, chats, max(length, 1) / max(chats, 1))


def find(
    db: Db,
    query: Query,
    passes: Callable[[Row], bool],
    limit: int,
    budget: int = MOST_ENTRIES,
    scored: int = _SCORED,
) -> list[Match]:
    """The best first."""
    rough, wanted = _rough_scores(db, query, budget), max(scored, 2 * limit)
    ranked, seen = sorted(rough, key=rough.__getitem__, reverse=True), list[Row]()
    for start in range(0, len(ranked), step := _CANDIDATES_PER_SCORED * scored):
        seen += filter(passes, index.by_row(db, ranked[start : start + step]))
        if len(seen) >= wanted:
            break
    best = heapq.nlargest(wanted, seen, key=lambda row: rough[row.row] / (1 + _damping(query, row)))
    counts = index.term_counts(db, (row.row for row in best), query.stresses.keys())
    matches = [Match(row, score(query, row, counts[row.row]), counts[row.row]) for row in best]
    return sorted(matches, key=lambda match: (-match.score, -match.row.ended_at))[:limit]


def best_lines(query: Query, chat: Chat, limit: int) -> list[tuple[int, str]]:
    """The lines that match best, each with the number of its turn, in the chat's order."""
    scored = {
        line: (sum(map(query.weights.__getitem__, query.weights.keys() & terms(line))), -number)
        for number, turn in reversed(list(enumerate(chat.turns)))
        for line in (*turn.text.splitlines(), turn.error)
    }
    best = heapq.nlargest(limit, scored, key=scored.__getitem__)
    return sorted((-scored[line][1], line) for line in best if scored[line][0])


def _rough_scores(db: Db, query: Query, budget: int) -> dict[int, float]:
    """By row. Each term counts once, and the first is read however common it is."""
    chosen: list[str] = []
    for term in sorted(query.weights, key=query.weights.__getitem__, reverse=True):
        if query.holders[term] <= budget or not chosen:
            budget -= query.holders[term]
            chosen.append(term)
    scores: dict[int, float] = {}
    for term, rows in zip(
        chosen, search_index.rows_of_each(db, [f'"{t}"' for t in chosen]), strict=True
    ):
        weight, so_far = query.weights[term], scores.get
        for row in rows:
            scores[row] = so_far(row, 0.0) + weight
    return scores


def score(query: Query, row: Row, counts: Mapping[str, int]) -> float:
    damping = _damping(query, row)
    shared = query.weights.keys() & counts.keys()
    return sum(query.weights[term] * _levelled(counts[term], damping) for term in shared)


def _damping(query: Query, row: Row) -> float:
    """A long chat has more words by chance."""
    return _SATURATION * (1 - _LENGTH_SHARE + _LENGTH_SHARE * row.length / query.usual_length)


def _levelled(count: int, damping: float) -> float:
    return count / (count + damping)
