"""Which of a project's memories matter first, for the brief and for instruction files."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

from ygg.domain.applicability import RULE_TYPES, current_statuses, holds_at, is_rule
from ygg.domain.memory import DEFAULTS, FOLLOW_UP, STATUS, Memory
from ygg.store.projections import queries
from ygg.store.projections.memories import Filter
from ygg.store.sqlite.sql import Db
from ygg.system.places.projects import GLOBAL, Place

PIN, RULE, WHERE_WORK_STANDS, ABOUT_THE_USER, OPEN_FOLLOW_UP, _LEVELS = range(6)
# Counting stops here, so that a huge project costs no more than a large one.
COUNT_LIMIT = 1000
# These types stay true for long, so each is fetched separately: newer memories would displace them.
# A lesson or a fix is found by the trouble that it names, but a decision binds tasks that share no
# word with it. So no lesson outranks a decision just by being newer.
_WEIGHT_OF_TYPE = {"decision": 0.65, "reference": 0.45, "lesson": 0.2, "fix": 0.1}
_WEIGHT_OF_PACKAGE_RULE = 0.7
# In a monorepo each package has one.
_MOST_STATUSES = 3
_WEIGHT_OF_NEWEST = 0.4
_HALF_LIFE_S = 30 * 86400


class Essentials(NamedTuple):
    first: list[Memory]
    """Standing rules, the latest status and open follow-ups."""
    rest: list[Memory]
    """Best first."""
    total: int
    """Up to COUNT_LIMIT."""
    repeats: int
    """How many of them only repeat the text of another."""


def find(
    db: Db,
    where: Filter,
    window: int,
    *,
    local: bool = True,
    place: Place | None = None,
    others: int | None = None,
) -> Essentials:
    """Reads at most `window` memories of each kind, or `others` of each ordinary kind."""
    package = place.package if place else ""

    def newest(limit: int, type: str | None = None, pinned: bool | None = None) -> list[Memory]:
        if type and where.type not in (None, type):
            return []
        narrowed = replace(where, type=type or where.type, pinned=pinned)
        return queries.newest(db, narrowed, limit, local=local, package=package)

    total = queries.count_up_to(db, where, COUNT_LIMIT, local=local, package=package)
    if not total:
        return Essentials([], [], 0, 0)
    if total <= window:
        found = newest(window)
    else:
        found = newest(window, pinned=True)
        for type in (*RULE_TYPES, STATUS, FOLLOW_UP):
            found += newest(window, type)
        if GLOBAL in (where.projects or ()):
            found += newest(window, DEFAULTS["type"])
        for kind in (None, *_WEIGHT_OF_TYPE):
            found += newest(window if others is None else others, kind)
        found = list({memory.key: memory for memory in found}.values())
        found.sort(key=lambda memory: (memory.created_at, memory.row), reverse=True)
    # A pin does not carry a status to another branch.
    rules = [each for each in found if is_rule(each, package) and holds_at(each, place)]
    statuses = current_statuses([each for each in found if each.type == STATUS], place)
    follow_ups = [each for each in found if each.type == FOLLOW_UP]
    first = sorted([*rules, *statuses[:_MOST_STATUSES], *follow_ups], key=urgency)
    rest = _best_first([memory for memory in found if memory.type not in (STATUS, FOLLOW_UP)])
    seen: set[str] = set()
    first_once, rest_once = _distinct(first, seen), _distinct(rest, seen)
    repeats = len({memory.key for memory in first + rest}) - len(seen)
    return Essentials(first_once, rest_once, total, repeats)


def urgency(memory: Memory) -> int:
    """The order within `first`. Notes on the user may be many, so they come after the status."""
    if memory.pinned:
        return PIN
    if memory.type in RULE_TYPES:
        return RULE
    return {STATUS: WHERE_WORK_STANDS, FOLLOW_UP: OPEN_FOLLOW_UP}.get(memory.type, ABOUT_THE_USER)


def combined(found: list[Essentials]) -> tuple[list[Memory], list[Memory]]:
    """The first and the rest of several projects. They take turns, so none crowds out another."""
    first = [
        memory
        for level in range(_LEVELS)
        for memory in _in_turns(
            [each for each in group.first if urgency(each) == level] for group in found
        )
    ]
    return first, _in_turns(group.rest for group in found)


def _in_turns(groups: Iterable[list[Memory]]) -> list[Memory]:
    return [memory for turn in zip_longest(*groups) for memory in turn if memory]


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
        is_binding = memory.pinned or memory.type in RULE_TYPES
        weight = _WEIGHT_OF_PACKAGE_RULE if is_binding else _WEIGHT_OF_TYPE.get(memory.type, 0.0)
        score = memory.importance + weight + fresh - doubt
        return score, memory.created_at, memory.row

    return sorted(memories, key=worth, reverse=True)


def _distinct(memories: list[Memory], seen: set[str]) -> list[Memory]:
    kept = []
    for memory in memories:
        if memory.content not in seen:
            seen.add(memory.content)
            kept.append(memory)
    return kept
