"""Finding the newer memory that may have overturned an older one.

The brief, the hooks, searches, saves and `review` all judge through `Pool`. It is worked out on
reading, and writes nothing.
"""

import math
import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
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
_SHORT_LIST = 1500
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

    def __init__(self, db: Db, held: Iterable[Memory], *, only_likely: bool = False) -> None:
        self._judge = partial(judge, only_likely=only_likely)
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
        self._found: dict[str, Rival | None] = {}

    def rival_of(self, old: Memory) -> Rival | None:
        """After several changes of mind, the latest."""
        found = self._next(old)
        while found and (later := self._next(found.newer)) and later.reason:
            found = Rival(later.newer, found.reason)
        return found

    def _next(self, old: Memory) -> Rival | None:
        if old.key not in self._found:
            self._found[old.key] = self._best(old) if old.type in TYPES else None
        return self._found[old.key]

    def _best(self, old: Memory) -> Rival | None:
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
        judged = [(found, each) for each in candidates if (found := self._judge(old, each))]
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
    near = of_each_kind(db, shown, where) if shown else []
    if not (near := [new for new in near if any(new.recency > old.recency for old in shown)]):
        return {}
    pool = Pool(db, [*shown, *near])
    return {each.key: found for each in shown if (found := pool.rival_of(each))}


def of_each_kind(db: Db, given: Sequence[Memory], where: Filter) -> list[Memory]:
    """Their own kind first. Each is sought apart, or many lessons would crowd out a few rules."""
    kinds = (BINDING, _OTHERS) if given[0].type in BINDING else (_OTHERS, BINDING)
    return [each for kind in kinds for each in neighbours(db, given, replace(where, types=kind))]


def neighbours(db: Db, given: Sequence[Memory], where: Filter) -> list[Memory]:
    """For each in turn, those that share its rarest words, the nearest first.

    It reads a fixed number of index entries, whatever the store's size.
    """
    words = [_words(each)[: 8 * _TERMS] for each in given]
    groups, excluded = search_index.marks_of(where)
    counts = vocabulary.counts(db, {*sum(words + groups, excluded)}) if given else {}
    # A word that only the memory itself holds finds nothing.
    words = [
        sorted((w for w in each if counts.get(w, 0) > 1), key=counts.__getitem__) for each in words
    ]
    asked = list({word for each in words for word in each[:_TERMS]})
    held = [[mark for mark in group if mark in counts] for group in groups]
    if not (asked and all(held)):
        return []
    rows_with = _newest_holders(db, asked, held, [e for e in excluded if e in counts], counts)
    size, rows = memories.last_row(db), []
    for memory, own in zip(given, words, strict=True):
        votes: dict[int, float] = defaultdict(float)
        worths = worths_of(memory.content)
        opening = [*worths][:OPENING_WORDS]
        for word in own[:_TERMS]:
            worth = worths.get(word, 0.1) * (2 if word in opening else 1)
            for row in rows_with[word]:
                votes[row] += worth * math.log(1 + (size + 100) / counts[word])
        votes.pop(memory.row, None)
        rows += sorted(votes, key=lambda row: (-votes[row], -row))[:_NEIGHBOURS]
    return [memory for memory, _ in search_index.entries(db, list(dict.fromkeys(rows)), where)]


def _newest_holders(
    db: Db, words: list[str], groups: list[list[str]], excluded: list[str], counts: dict[str, int]
) -> dict[str, list[int]]:
    """For each word, the last rows that have it, a mark of each group, and no excluded mark."""
    narrowing = " AND ".join(map(search_index.any_of, groups))
    refused = "".join(f' NOT "{mark}"' for mark in excluded)
    # The index would read the marks' long lists again for each word. A short list is read once.
    is_short = groups and min(sum(counts[mark] for mark in each) for each in groups) <= _SHORT_LIST
    rare = [word for word in words if is_short and counts[word] <= _SHORT_LIST]
    found: dict[str, list[int]] = {}
    if rare:
        passing, *lists = search_index.rows_of_each(
            db, [narrowing + refused, *(f'"{w}"' for w in rare)]
        )
        allowed = set(passing)
        found = {
            w: sorted(allowed.intersection(rows))[-_ROWS_PER_TERM:]
            for w, rows in zip(rare, lists, strict=True)
        }
    common = [word for word in words if word not in found]
    asked = [" AND ".join(filter(None, [f'"{word}"', narrowing])) + refused for word in common]
    return found | dict(
        zip(common, search_index.rows_of_each(db, asked, _ROWS_PER_TERM), strict=True)
    )
