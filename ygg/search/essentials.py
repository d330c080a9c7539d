"""Which of a project's memories matter first, for the brief and for instruction files."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

from ygg.domain.memory import Memory
from ygg.store import briefing
from ygg.store.memories import Filter
from ygg.store.sql import Db

STATUS = "project_status"
FOLLOW_UP = "follow_up"
ORDINARY = 3
# Counting stops here, so that a huge project costs no more than a large one.
COUNT_LIMIT = 1000
# These types stay true for long, so each is fetched separately: newer memories would displace them.
_WEIGHT_OF_TYPE = {"convention": 0.3, "decision": 0.25, "lesson": 0.2, "fix": 0.1}
_WEIGHT_OF_NEWEST = 0.4
_HALF_LIFE_S = 30 * 86400


class Essentials(NamedTuple):
    first: list[Memory]
    """Pins, the latest status and open follow-ups, in that order."""
    rest: list[Memory]
    """Best first."""
    total: int
    """Up to COUNT_LIMIT."""
    repeats: int
    """How many of them only repeat the text of another."""


def find(db: Db, where: Filter, window: int, *, local: bool = True) -> Essentials:
    """Reads at most `window` memories of each kind."""

    def newest(limit: int, type: str | None = None, pinned: bool | None = None) -> list[Memory]:
        if type and where.type not in (None, type):
            return []
        narrowed = replace(where, type=type or where.type, pinned=pinned)
        return briefing.newest(db, narrowed, limit, local=local)

    total = briefing.count_up_to(db, where, COUNT_LIMIT, local=local)
    if not total:
        return Essentials([], [], 0, 0)
    first = [*newest(window, pinned=True), *newest(1, STATUS), *newest(window, FOLLOW_UP)]
    recent = newest(window)
    if total > window:
        recent += [memory for type in _WEIGHT_OF_TYPE for memory in newest(window, type)]
    rest = _best_first([memory for memory in recent if memory.type not in (STATUS, FOLLOW_UP)])
    seen: set[str] = set()
    first_once, rest_once = _distinct(first, seen), _distinct(rest, seen)
    repeats = len({memory.key for memory in first + rest}) - len(seen)
    return Essentials(first_once, rest_once, total, repeats)


def urgency(memory: Memory) -> int:
    return 0 if memory.pinned else {STATUS: 1, FOLLOW_UP: 2}.get(memory.type, ORDINARY)


def combined(found: list[Essentials]) -> tuple[list[Memory], list[Memory]]:
    """The first and the rest of several projects. They take turns, so none crowds out another."""
    first = sorted((memory for group in found for memory in group.first), key=urgency)
    turns = zip_longest(*(group.rest for group in found))
    return first, [memory for turn in turns for memory in turn if memory]


def left_out(found: Iterable[Essentials], shown: int) -> str:
    """How many more there are, in words. Empty for none."""
    groups = list(found)
    count = sum(group.total - group.repeats for group in groups) - shown
    is_capped = any(group.total >= COUNT_LIMIT for group in groups)
    return f"{max(count, 0)}+" if is_capped else str(count) if count > 0 else ""


def _best_first(memories: list[Memory]) -> list[Memory]:
    """Age counts from the newest, not from now: the same store always gives the same order."""
    latest = max((memory.created_at for memory in memories), default=0.0)

    def worth(memory: Memory) -> tuple[float, float, int]:
        fresh = _WEIGHT_OF_NEWEST * 0.5 ** ((latest - memory.created_at) / _HALF_LIFE_S)
        doubt = 0.0 if memory.confidence is None else (1 - memory.confidence) / 2
        score = memory.importance + _WEIGHT_OF_TYPE.get(memory.type, 0.0) + fresh - doubt
        return score, memory.created_at, memory.row

    return sorted(memories, key=worth, reverse=True)


def _distinct(memories: list[Memory], seen: set[str]) -> list[Memory]:
    kept = []
    for memory in memories:
        if memory.content not in seen:
            seen.add(memory.content)
            kept.append(memory)
    return kept
