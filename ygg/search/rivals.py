"""Finding the newer memory that may have overturned an older one.

The brief, the hooks, searches, saves and `review` all judge through `Pool`. It is worked out on
reading, and writes nothing.
"""

import math
import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, product
from typing import NamedTuple

from ygg.domain.applicability import RULE_TYPES
from ygg.domain.dismissals import is_dismissed
from ygg.domain.memory import DEFAULTS, Memory
from ygg.search.statements import OPENING_WORDS, Verdict, compare, is_choice, worths_of
from ygg.store.projections import memories, queries, search_index, vocabulary
from ygg.store.projections.memories import Filter
from ygg.store.sqlite.sql import Db
from ygg.system.places.anchors import is_glob

BINDING = (*RULE_TYPES, "decision")
# A change of mind is often saved under another type than the first.
_OTHERS = ("lesson", DEFAULTS["type"])
TYPES = (*BINDING, *_OTHERS)
# So many of a text's rarest words are looked up, each in so many of the newest memories.
_TERMS, _ROWS_PER_TERM = 8, 40
_NEIGHBOURS = 6
# Of each type, only so many of a project's newest memories are looked at.
_MOST_OF_A_TYPE = 5000
# The index has more entries for a word than this only if many projects use it.
_SHORT_LIST = 1500
# Some of the nearest turn out to be archived, or not the caller's. Then so many more are tried.
_SPARE_NEIGHBOURS = 60
_ITEM, _MOST_OF_A_LIST = re.compile(r"^(?:[-*+]|\d+\.) ", re.M), 0.7


class Rival(NamedTuple):
    newer: Memory
    reason: str
    """Why it likely replaces the older one. Empty if they only share a subject."""


def judge(old: Memory, new: Memory, *, only_likely: bool = False) -> Verdict | None:
    """For two memories of one project."""
    if old.content == new.content:
        return None
    if old.subject_key and old.subject_key == new.subject_key:
        return Verdict("has the same subject", 1.0) if _reach(old) == _reach(new) else None
    is_rule = old.type in BINDING or new.type in BINDING or old.pinned or old.scope == "global"
    found = compare(earlier := _body(old), _body(new), is_rule=is_rule, only_likely=only_likely)
    if not found or _reach(old) != _reach(new) or is_dismissed([old, new]):
        return None
    if old.author != new.author and all(each.content.startswith("I ") for each in (old, new)):
        return None  # Each speaks of their own taste.
    # A list of several rules is not outdated as a whole when one of them is.
    is_one_of_many = found.overlap < _MOST_OF_A_LIST and len(_ITEM.findall(earlier)) > 1
    return found._replace(reason="") if is_one_of_many else found


def _body(memory: Memory) -> str:
    """An imported section starts with its heading."""
    return memory.content.removeprefix(str(memory.extra.get("title", ""))).strip()


def _reach(memory: Memory) -> tuple[str, str, list[str]]:
    """Rules for different spaces, packages or kinds of file stand side by side."""
    globs = sorted(filter(is_glob, memory.files)) if memory.extra else []
    return memory.author and memory.space, memory.package, globs


class Pool:
    """Memories of one project, among which the newer rivals are sought."""

    def __init__(self, db: Db, held: Iterable[Memory]) -> None:
        kept = {each.key: each for each in held if each.type in TYPES}
        self.memories = sorted(kept.values(), key=lambda each: each.recency, reverse=True)
        self._recencies = [each.recency for each in reversed(self.memories)]
        self._holders: dict[str, list[int]] = defaultdict(list)
        for at, memory in enumerate(self.memories):
            for word in _words(memory):
                self._holders[word].append(at)
        self._declared: dict[str, Memory] = {}
        for edge in queries.edges_naming(db, kept) if len(kept) > 1 else ():
            if edge.type == "CONTRADICTS" and edge.from_key in kept and edge.to_key in kept:
                old, new = sorted((kept[edge.from_key], kept[edge.to_key]), key=lambda m: m.recency)
                if not is_dismissed([old, new]):
                    self._declared[old.key] = new
        self._found: dict[tuple[str, bool], Rival | None] = {}

    def rival_of(self, old: Memory, *, only_likely: bool = False) -> Rival | None:
        """After several changes of mind, the latest. Finding only a likely one takes less time."""
        found = self._next(old, only_likely)
        while found and (later := self._next(found.newer, True)):
            found = Rival(later.newer, found.reason)
        return found

    def _next(self, old: Memory, only_likely: bool) -> Rival | None:
        if (asked := (old.key, only_likely)) not in self._found:
            self._found[asked] = self._best(old, only_likely) if old.type in TYPES else None
        return self._found[asked]

    def _best(self, old: Memory, only_likely: bool) -> Rival | None:
        if old.key in self._declared:
            return Rival(self._declared[old.key], "was marked as contradicting it")
        lists = sorted(filter(None, map(self._holders.get, _words(old))), key=len)
        newer = len(self.memories) - bisect_right(self._recencies, old.recency)
        votes = Counter(
            chain.from_iterable(
                holders[: min(bisect_left(holders, newer), 4 * _ROWS_PER_TERM)]
                for holders in lists[: 2 * _TERMS]
            )
        )
        nearest = sorted(sorted(votes), key=votes.__getitem__, reverse=True)[: 2 * _NEIGHBOURS]
        candidates = map(self.memories.__getitem__, nearest)
        judged = [
            (found, new)
            for new in candidates
            if (found := judge(old, new, only_likely=only_likely))
            and (found.reason or not only_likely)
        ]
        if not judged:
            return None
        verdict, best = max(judged, key=lambda one: (bool(one[0].reason), one[0].overlap))
        return Rival(best, verdict.reason)


def _words(memory: Memory) -> list[str]:
    verbs = ["use", "prefer"] if is_choice(memory.content) else []
    return [*worths_of(memory.content), *verbs, *filter(None, [memory.subject_key])]


def among(db: Db, shown: Sequence[Memory], where: Filter) -> dict[str, Rival]:
    """By key, for a few memories of the project that `where` selects."""
    shown = [each for each in shown if each.type in TYPES]
    near = neighbours(db, shown, where) if shown else []
    if not (near := [new for new in near if any(new.recency > old.recency for old in shown)]):
        return {}
    pool = Pool(db, [*shown, *near])
    return {each.key: found for each in shown if (found := pool.rival_of(each))}


def neighbours(db: Db, given: Sequence[Memory], where: Filter) -> list[Memory]:
    """For each in turn, those of the project that share its rarest words, the nearest first.

    Their own kind comes first. Each is sought apart, or many lessons would crowd out a few rules.
    """
    kinds: list[Sequence[str] | None] = [None]
    if given[0].type in TYPES:
        kinds = [BINDING, _OTHERS] if given[0].type in BINDING else [_OTHERS, BINDING]
    projects = where.projects or ()
    allowed = [set(queries.newest_rows(db, projects, kind, _MOST_OF_A_TYPE)) for kind in kinds]
    if not (allowed := list(filter(None, allowed))):
        return []
    weights = _rarest_words(db, given)
    # A common word is looked up within the project, which costs more but gives far fewer rows.
    within = search_index.any_of(search_index.mark_of("project", name) for name in projects)
    asked = {
        word: f'"{word}"' if holders <= _SHORT_LIST else f'"{word}" AND {within}'
        for own in weights
        for word, (holders, _) in own.items()
    }
    lists = search_index.rows_of_each(db, [*asked.values()], first_row=min(map(min, allowed)))
    rows_with, rankings = dict(zip(asked, lists, strict=True)), []
    for rows, (memory, own) in product(allowed, zip(given, weights, strict=True)):
        votes: dict[int, float] = defaultdict(float)
        for word, (_, weight) in own.items():
            for row in sorted(rows.intersection(rows_with[word]))[-_ROWS_PER_TERM:]:
                votes[row] += weight
        votes.pop(memory.row, None)
        rankings.append(sorted(sorted(votes, reverse=True), key=votes.__getitem__, reverse=True))
    for most in (_NEIGHBOURS, _SPARE_NEIGHBOURS):
        wanted = {row for ranking in rankings for row in ranking[:most]}
        if len(found := memories.at_rows(db, wanted, where)) == len(wanted):
            break
    nearest = ([row for row in ranking if row in found][:_NEIGHBOURS] for ranking in rankings)
    return [found[row] for row in dict.fromkeys(chain.from_iterable(nearest))]


def _rarest_words(db: Db, given: Sequence[Memory]) -> list[dict[str, tuple[int, float]]]:
    """For each memory: by word, how many memories have it, and what sharing it is worth."""
    words = [_words(each)[: 8 * _TERMS] for each in given]
    counts, size = vocabulary.counts(db, set(chain.from_iterable(words))), memories.last_row(db)
    found = []
    for memory, own in zip(given, words, strict=True):
        worths = worths_of(memory.content)
        opening = [*worths][:OPENING_WORDS]
        # A word that only the memory itself holds finds nothing.
        rarest = sorted((w for w in own if counts.get(w, 0) > 1), key=counts.__getitem__)[:_TERMS]
        found.append(
            {
                word: (
                    counts[word],
                    worths.get(word, 0.1)
                    * (2 if word in opening else 1)
                    * math.log(1 + (size + 100) / counts[word]),
                )
                for word in rarest
            }
        )
    return found
