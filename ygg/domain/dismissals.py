"""The record that memories were looked at together, and may stay as they are.

A decision about texts is named after what a move keeps, so it holds in any space. One about where
memories are is named after their keys, and so ends with a move.
"""

from collections import defaultdict
from collections.abc import Iterable
from hashlib import sha256
from itertools import combinations

from ygg.domain.jsontype import Json
from ygg.domain.keys import stem_of
from ygg.domain.memory import META, Memory
from ygg_sync.change import is_local

DISMISSED = "dismissed:"
# What a person can still read side by side.
LARGEST_GROUP = 8


def issue_id(memories: Iterable[Memory]) -> str:
    """The same on every machine, and another once one of the texts is edited."""
    versions = sorted(memory.key.encode() + memory.text_change for memory in memories)
    return sha256(b"".join(versions)).hexdigest()[:16]


def _texts_id(memories: Iterable[Memory]) -> str:
    texts = sorted(f"{stem_of(each.key)} {each.stated_at} {each.text_hash}" for each in memories)
    return sha256("\n".join(texts).encode()).hexdigest()[:16]


def has_any(memory: Memory) -> bool:
    """Whether it records some decision."""
    return any(name.startswith(DISMISSED) for name in memory.extra)


def is_dismissed(memories: list[Memory], *, of_place: bool = False) -> bool:
    if not any(map(has_any, memories)):
        return False
    if of_place:
        return _has(memories, issue_id(memories))
    pairs = _pairs(memories)
    return _is_decided(memories) or (bool(pairs) and all(map(_is_decided, pairs)))


def dismissal(memories: list[Memory], *, of_place: bool) -> dict[str, Json]:
    """The memories that record it, and the fields. What concerns a local memory stays local.

    One about texts also covers each two of them, so that they stay decided when the group changes.
    """
    fields: dict[str, Json] = defaultdict(dict)
    for group in [memories] if of_place else [memories, *_pairs(memories)]:
        name = META + DISMISSED + (issue_id if of_place else _texts_id)(group)
        for memory in [each for each in group if is_local(each.key)] or group:
            fields[memory.key][name] = True
    return fields


def apart_from_decided(memories: list[Memory]) -> list[Memory]:
    """Without each that a person chose to keep beside an earlier one of the list."""
    open_ones: list[Memory] = []
    deciding: list[Memory] = []
    for memory in memories:
        others = open_ones if has_any(memory) else deciding
        if not any(is_dismissed([other, memory]) for other in others):
            open_ones.append(memory)
            deciding += [memory] if has_any(memory) else []
    return open_ones


def _is_decided(memories: list[Memory]) -> bool:
    """Release 0.2 named every decision after the keys."""
    return _has(memories, _texts_id(memories)) or _has(memories, issue_id(memories))


def _has(memories: list[Memory], id: str) -> bool:
    return any(DISMISSED + id in memory.extra for memory in memories)


def _pairs(memories: list[Memory]) -> list[list[Memory]]:
    return list(map(list, combinations(memories, 2))) if 2 < len(memories) <= LARGEST_GROUP else []


def seniority(memory: Memory) -> tuple[bool, float, str]:
    """The lowest survives a merge. Every machine finds the same order."""
    return is_local(memory.key), memory.created_at, memory.key
