"""The record that memories were looked at together, and may stay as they are."""

from collections import defaultdict
from collections.abc import Iterable
from hashlib import sha256
from itertools import combinations

from ygg.domain.jsontype import Json
from ygg.domain.memory import META, Memory
from ygg_sync.change import is_local

DISMISSED = "dismissed:"
# What a person can still read side by side.
LARGEST_GROUP = 8


def issue_id(memories: Iterable[Memory]) -> str:
    """The same on every machine, and another once one of the texts is edited."""
    versions = sorted(memory.key.encode() + memory.text_change for memory in memories)
    return sha256(b"".join(versions)).hexdigest()[:16]


def is_dismissed(memories: list[Memory]) -> bool:
    pairs = _pairs(memories)
    return _has_dismissal(memories) or (bool(pairs) and all(map(_has_dismissal, pairs)))


def dismissal(memories: list[Memory], *, with_pairs: bool) -> dict[str, Json]:
    """The memories that record it, and the fields. What concerns a local memory stays local.

    `with_pairs` also covers each two of them, so that they stay decided when the group changes.
    """
    fields: dict[str, Json] = defaultdict(dict)
    for group in [memories, *(_pairs(memories) if with_pairs else ())]:
        fields[max(group, key=seniority).key][META + DISMISSED + issue_id(group)] = True
    return fields


def _has_dismissal(memories: list[Memory]) -> bool:
    name = DISMISSED + issue_id(memories)
    return any(name in memory.extra for memory in memories)


def _pairs(memories: list[Memory]) -> list[list[Memory]]:
    return list(map(list, combinations(memories, 2))) if 2 < len(memories) <= LARGEST_GROUP else []


def seniority(memory: Memory) -> tuple[bool, float, str]:
    """The lowest survives a merge. Every machine finds the same order."""
    return is_local(memory.key), memory.created_at, memory.key
