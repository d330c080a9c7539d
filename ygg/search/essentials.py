"""Which of a project's memories matter first, for the brief and for instruction files."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

from ygg.domain.applicability import RULE_TYPES, current_statuses, holds_at, is_rule
from ygg.domain.memory import DEFAULTS, FOLLOW_UP, STATUS, Memory
from ygg.search.rivals import TYPES, Pool, Rival
from ygg.store.projections import queries
from ygg.store.projections.memories import Filter
from ygg.store.sqlite.sql import Db
from ygg.system.places.projects import GLOBAL, Place

PIN, RULE, WHERE_WORK_STANDS, ABOUT_THE_USER, OPEN_FOLLOW_UP, _LEVELS = range(6)
SHORTEST_ENTRY_TOKENS = 10
# Counting stops here, so that a huge project costs no more than a large one.
COUNT_LIMIT = 1000
# These types stay true for long, so each is fetched separately: newer memories would displace them.
# A lesson or a fix is found by the trouble that it names, but a decision binds tasks that share no
# word with it. So no lesson outranks a decision just by being newer.
_WEIGHT_OF_TYPE = {"decision": 0.65, "reference": 0.45, "lesson": 0.2, "fix": 0.1}
_WEIGHT_OF_PACKAGE_RULE = 0.7
# In a monorepo each package has one.
_MOST_STATUSES = 3
_MOST_KEYS = 3
# Earlier forms of some rules must not keep the present form of others from being read.
_FORMS_PER_RULE = 4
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
    pool: Pool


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
        return Essentials([], [], 0, 0, Pool(db, []))
    decisions: list[Memory] = []
    if total <= window:
        found = newest(window)
    else:
        found = newest(window, pinned=True)
        for type in (*RULE_TYPES, STATUS, FOLLOW_UP):
            found += newest(_FORMS_PER_RULE * window if type in RULE_TYPES else window, type)
        decisions = newest(window, "decision")  # One that is not shown may still overturn a rule.
        if GLOBAL in (where.projects or ()):
            found += newest(window, DEFAULTS["type"])
        for kind in (None, *_WEIGHT_OF_TYPE):
            found += newest(window if others is None else others, kind)
        found = list({memory.key: memory for memory in found}.values())
    found.sort(key=lambda memory: (memory.stated_at, memory.row), reverse=True)
    # A pin does not carry a status to another branch.
    rules = [each for each in found if is_rule(each, package) and holds_at(each, place)]
    statuses = current_statuses([each for each in found if each.type == STATUS], place)
    follow_ups = [each for each in found if each.type == FOLLOW_UP]
    first = sorted([*rules, *statuses[:_MOST_STATUSES], *follow_ups], key=urgency)
    # A framework may keep a key for each of its users, which would fill every brief.
    surplus = {each.key for each in [m for m in found if m.exact_subject][_MOST_KEYS:]}
    rest = _best_first(
        [m for m in found if m.type not in (STATUS, FOLLOW_UP) and m.key not in surplus]
    )
    seen: set[str] = set()
    first_once, rest_once = _distinct(first, seen), _distinct(rest, seen)
    repeats = len({memory.key for memory in first + rest}) - len(seen)
    return Essentials(first_once, rest_once, total, repeats, Pool(db, found + decisions))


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


class Selection:
    """Fills a budget in such a way that no memory stands without its likely successor."""

    def __init__(self, found: list[Essentials], cost_of: Callable[[Memory, int], int]) -> None:
        """`cost_of` takes the room that is left, and may say anything beyond that if it is over."""
        self._pools = {m.key: each.pool for each in found for m in each.pool.memories}
        self._cost_of = cost_of
        self.taken: dict[str, Memory] = {}
        """A successor comes before what it replaces, so any number can be dropped from the end."""

    def rival_of(self, memory: Memory, *, only_likely: bool = False) -> Rival | None:
        pool = self._pools.get(memory.key)
        return pool.rival_of(memory, only_likely=only_likely) if pool else None

    def successor_of(self, memory: Memory) -> Memory | None:
        return found.newer if (found := self.rival_of(memory, only_likely=True)) else None

    def apart(
        self, memories: list[Memory], budget: int
    ) -> tuple[list[Memory], list[Memory], list[Memory]]:
        """The current ones, the last earlier form of each, and the forms before those.

        Judging takes time. Once the current ones would fill the budget twice over, the rules that
        follow are put last without it.
        """
        parts: tuple[list[Memory], list[Memory], list[Memory]] = [], [], []
        seen, room = set(), 2 * budget
        for memory in memories:
            if room < 0 and memory.type in TYPES:
                parts[2].append(memory)
            elif newer := self.successor_of(memory):
                parts[2 if newer.key in seen else 1].append(memory)
                seen.add(newer.key)
            else:
                parts[0].append(memory)
                cost = self._cost_of(memory, budget)
                room -= cost if cost <= budget else 0
        return parts

    def related(self) -> list[Memory]:
        """Newer ones on the subjects of those that are taken."""
        return [found.newer for found in map(self.rival_of, self.taken.values()) if found]

    def take(self, memories: Iterable[Memory], room: int, most: int, *, with_related: bool) -> int:
        """Returns the room that is left."""
        most += len(self.taken)
        for memory in memories:
            if len(self.taken) >= most or room < SHORTEST_ENTRY_TOKENS:
                break
            if memory.key in self.taken or self._cost_of(memory, room) > room:
                continue
            found, both = self.rival_of(memory, only_likely=not with_related), [memory]
            if found and found.newer.key not in self.taken:
                both.insert(0, found.newer)
            cost = sum(self._cost_of(each, room) for each in both)
            if cost <= room and len(self.taken) + len(both) <= most:
                self.taken |= {each.key: each for each in both}
                room -= cost
        return room

    def groups(self) -> list[list[Memory]]:
        """Each current one that is taken, followed by its earlier forms, newest first."""
        groups: dict[str, list[Memory]] = {}
        for memory in self.taken.values():
            groups.setdefault((self.successor_of(memory) or memory).key, []).append(memory)
        return [sorted(each, key=lambda m: m.recency, reverse=True) for each in groups.values()]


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
    latest = max((memory.stated_at for memory in memories), default=0.0)

    def worth(memory: Memory) -> tuple[float, float, int]:
        fresh = _WEIGHT_OF_NEWEST * 0.5 ** ((latest - memory.stated_at) / _HALF_LIFE_S)
        doubt = 0.0 if memory.confidence is None else (1 - memory.confidence) / 2
        is_binding = memory.pinned or memory.type in RULE_TYPES
        weight = _WEIGHT_OF_PACKAGE_RULE if is_binding else _WEIGHT_OF_TYPE.get(memory.type, 0.0)
        score = memory.importance + weight + fresh - doubt
        return score, memory.stated_at, memory.row

    return sorted(memories, key=worth, reverse=True)


def _distinct(memories: list[Memory], seen: set[str]) -> list[Memory]:
    kept = []
    for memory in memories:
        if memory.content not in seen:
            seen.add(memory.content)
            kept.append(memory)
    return kept
