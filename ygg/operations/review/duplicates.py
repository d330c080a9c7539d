"""Duplicates and contradictions among one project's memories."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ygg.domain.guard import MAX_TAGS
from ygg.domain.memory import Memory
from ygg.domain.shapes import Evidence
from ygg.operations.review import near
from ygg.operations.review.issues import LARGEST_GROUP, ReviewIssue, is_dismissed, seniority
from ygg.operations.review.wording import (
    Wording,
    differ_in_number,
    opposition,
    plain_form,
    wording_of,
)
from ygg_sync.change import is_local

# More texts than this that differ only in a number are a series, such as release notes.
_SERIES_FROM = 4

Pair = tuple[Memory, Memory, float]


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
    issues = [_same_text(group) for group in copies.values() if len(group) > 1]
    if threshold is None:
        return issues
    distinct = [group[0] for group in copies.values()]
    wordings = [wording_of(memory.content) for memory in distinct]
    for leader, others in _groups(distinct, wordings, threshold, by_meaning).items():
        likes = [_Like(distinct[index], wordings[index], score) for index, score in others]
        issues += _judge(distinct[leader], wordings[leader], likes)
    return issues


def _same_text(group: list[Memory]) -> ReviewIssue:
    safe = len({tag for memory in group for tag in memory.tags}) <= MAX_TAGS
    if len({memory.content for memory in group}) == 1:
        kind, reason = "exact_duplicate", "The same text was saved more than once."
    else:
        kind, reason = "near_duplicate", "They differ only in spacing, a capital or a full stop."
    return ReviewIssue(kind, reason, group, group[0].key, safe, {"similarity": 1.0})


def _groups(
    distinct: list[Memory], wordings: list[Wording], threshold: float, by_meaning: Sequence[Pair]
) -> dict[int, list[tuple[int, float]]]:
    groups: dict[int, list[tuple[int, float]]] = defaultdict(list)
    following = set()
    for index, leader, score in near.followers([each.subject for each in wordings], threshold):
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
        elif not is_dismissed([leader, like.memory]):
            alike.append(like)
    for like, reason in opposed + (numbered if len(numbered) + 1 < _SERIES_FROM else []):
        details = Evidence(similarity=round(like.similarity, 3))
        yield ReviewIssue("contradiction", reason, [leader, like.memory], details=details)
    for start in range(0, len(alike), LARGEST_GROUP - 1):
        yield _alike(leader, alike[start : start + LARGEST_GROUP - 1])


def _alike(leader: Memory, likes: list[_Like]) -> ReviewIssue:
    group = [leader, *(like.memory for like in likes)]
    if len({memory.content for memory in group}) > 1:
        kind, reason = "near_duplicate", "They say much the same."
    elif len({is_local(memory.key) for memory in group}) > 1:
        kind, reason = "exact_duplicate", "The same text is both local and shared."
    else:
        kind, reason = "exact_duplicate", "The same text was saved under several types or scopes."
    details = Evidence(similarity=round(min(like.similarity for like in likes), 3))
    return ReviewIssue(kind, reason, group, leader.key, details=details)
