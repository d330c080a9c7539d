"""Duplicates and contradictions among one project's memories.

Not all pairs are compared. Two sets of words that overlap enough must share one of their rarest,
so only those are indexed (prefix filtering), and each text meets a bounded number of earlier ones.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from ygg.domain.dismissals import LARGEST_GROUP, apart_from_decided, has_any, seniority
from ygg.domain.memory import Memory
from ygg.domain.shapes import Evidence
from ygg.errors import Refusal
from ygg.operations.review import inheritance
from ygg.operations.review.issues import ReviewIssue
from ygg.search.wording import (
    Wording,
    differ_in_number,
    opposition,
    plain_form,
    subject_of,
    wording_of,
)
from ygg.store.transaction import batches
from ygg_sync.change import is_local

# More texts than this that differ only in a number are a series, such as release notes.
_SERIES_FROM = 4

Pair = tuple[Memory, Memory, float]
# A word in more texts than this says little, and only the latest of them stay candidates.
_TEXTS_PER_WORD = 64
_INDEXED_WORDS = 24
_COMPARISONS = 12
# Rewordings share about 80% of their words where an embedding model gives them 0.95.
_SCALE = 4
_LOWEST_OVERLAP = 0.5
_ROUNDING = 1e-9


class _Like(NamedTuple):
    memory: Memory
    wording: Wording
    similarity: float


def find(
    memories: Iterable[Memory], threshold: float | None, by_meaning: Sequence[Pair]
) -> list[ReviewIssue]:
    """`by_meaning` holds the pairs that an embedding model found, the closest first."""
    copies: dict[tuple[str, str, str, bool], list[Memory]] = defaultdict(list)
    for memory in sorted(memories, key=seniority):
        if not memory.conflict:  # Its text is not settled.
            form = plain_form(memory.content)
            copies[form, memory.type, memory.scope, is_local(memory.key)].append(memory)
    repeated = [group for group in copies.values() if len(group) > 1]
    for group in repeated:  # A decision or a subject would end with the copy that is archived.
        group.sort(key=lambda memory: (not has_any(memory), not memory.subject))
    issues = [_same_text(group) for group in map(apart_from_decided, repeated) if len(group) > 1]
    if threshold is None:
        return issues
    distinct = [group[0] for group in copies.values()]
    for leader, others in _groups(distinct, threshold, by_meaning).items():
        likes = [_Like(distinct[at], wording_of(distinct[at].content), n) for at, n in others]
        issues += _judge(distinct[leader], wording_of(distinct[leader].content), likes)
    return issues


def _same_text(group: list[Memory]) -> ReviewIssue:
    try:
        inheritance.labels(group[0], group[1:])
        safe = {memory.subject_key for memory in group} <= {group[0].subject_key, ""}
    except Refusal:
        safe = False
    if len({memory.content for memory in group}) == 1:
        kind, reason = "exact_duplicate", "The same text was saved more than once."
    else:
        kind, reason = "near_duplicate", "They differ only in spacing, a capital or a full stop."
    return ReviewIssue(kind, reason, group, group[0].key, safe, {"similarity": 1.0})


def _groups(
    distinct: list[Memory], threshold: float, by_meaning: Sequence[Pair]
) -> dict[int, list[tuple[int, float]]]:
    groups: dict[int, list[tuple[int, float]]] = defaultdict(list)
    following = set()
    for index, leader, score in followers(
        [subject_of(each.content) for each in distinct], threshold
    ):
        groups[leader].append((index, score))
        following.add(index)
    place = {memory.key: index for index, memory in enumerate(distinct)}
    for one, other, score in by_meaning:
        if one.key in place and other.key in place:
            leader, index = sorted((place[one.key], place[other.key]))
            if index not in groups and following.isdisjoint((leader, index)):
                groups[leader].append((index, score))
                following.add(index)
    return groups


def _judge(leader: Memory, wording: Wording, likes: list[_Like]) -> Iterator[ReviewIssue]:
    alike, opposed, numbered = [], [], []
    for like in likes:
        if reason := opposition(wording, like.wording):
            opposed.append((like, reason))
        elif differ_in_number(wording, like.wording):
            numbered.append((like, "They give different numbers."))
        else:
            alike.append(like)
    undecided = {each.key for each in apart_from_decided([leader, *(e.memory for e in alike)])}
    alike = [like for like in alike if like.memory.key in undecided]
    for like, reason in opposed + (numbered if len(numbered) + 1 < _SERIES_FROM else []):
        details = Evidence(similarity=round(like.similarity, 3))
        yield ReviewIssue("contradiction", reason, [leader, like.memory], details=details)
    for some in batches(alike, LARGEST_GROUP - 1):
        yield _alike(leader, some)


def _alike(leader: Memory, likes: Sequence[_Like]) -> ReviewIssue:
    group = [leader, *(like.memory for like in likes)]
    if len({memory.content for memory in group}) > 1:
        kind, reason = "near_duplicate", "They say much the same."
    elif len({is_local(memory.key) for memory in group}) > 1:
        kind, reason = "exact_duplicate", "The same text is both local and shared."
    else:
        kind, reason = "exact_duplicate", "The same text was saved under several types or scopes."
    details = Evidence(similarity=round(min(like.similarity for like in likes), 3))
    return ReviewIssue(kind, reason, group, leader.key, details=details)


def similarity(one: set[str], other: Collection[str]) -> float:
    """Dice's coefficient, on the scale of embedding models so that one threshold serves both."""
    overlap = 2 * len(one.intersection(other)) / (len(one) + len(other))
    return 1 - (1 - overlap) / _SCALE


def followers(
    texts: Sequence[Collection[str]], threshold: float
) -> Iterator[tuple[int, int, float]]:
    """Each text that is like an earlier one: its index, that leader's, and their similarity.

    A follower leads nobody, so groups do not chain from one subject to another.
    """
    overlap = max(_LOWEST_OVERLAP, 1 - (1 - threshold) * _SCALE)
    lowest = 1 - (1 - overlap) / _SCALE - _ROUNDING
    shared_part = overlap / (2 - overlap) - _ROUNDING
    frequency = Counter(chain.from_iterable(texts))
    rarity = {
        word: rank for rank, word in enumerate(sorted(sorted(frequency), key=frequency.__getitem__))
    }
    # A word that only one text has leads to no other.
    leaders: dict[int, list[int]] = {
        rarity[w]: [] for w, holders in frequency.items() if holders > 1
    }
    for index, words in enumerate(texts):
        spare = len(words) - math.ceil(shared_part * len(words))
        # With one more of the rarest indexed than is needed, two alike texts share two of them.
        least = 2 if spare + 1 < min(len(words), _INDEXED_WORDS) else 1
        rarest = sorted(map(rarity.__getitem__, words))[: spare + 2]
        lists = [leaders[rank] for rank in rarest if rank in leaders][:_INDEXED_WORDS]
        met = list(chain.from_iterable([each[-_TEXTS_PER_WORD:] for each in lists]))
        if len(met) >= least and (least == 1 or len(set(met)) < len(met)):
            own, likeliest = set(words), Counter(met).most_common(_COMPARISONS)
            best, leader = max(
                (similarity(own, texts[other]), -other) for other, n in likeliest if n >= least
            )
            if best >= lowest:
                yield index, -leader, best
                continue
        for each in lists:
            each.append(index)
