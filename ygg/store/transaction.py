"""Adding and dropping changes within one write, with every projection kept in step."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TypeVar

from ygg.domain.history import TRAIL_NODE
from ygg.domain.memory import MEMORY_PREFIXES
from ygg.store.chats import keys as chat_keys
from ygg.store.log import changes, digests, lineage, long_histories, projection
from ygg.store.placing import directory, spaces
from ygg.store.projections import handovers
from ygg.store.projections.search_index import Analyse
from ygg.store.sqlite.database import StoreError
from ygg.store.sqlite.sql import Db
from ygg_sync import merge
from ygg_sync.change import Change, tombstone
from ygg_sync.space_keys import LOCAL, SHARED, is_chat, space_of

MEMORIES_PER_WRITE = 500
"""Long work is cut into transactions of this many, so that no other writer waits long."""
_Item = TypeVar("_Item")


def batches(items: Sequence[_Item], size: int = MEMORIES_PER_WRITE) -> Iterator[Sequence[_Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))


class Transaction:
    def __init__(self, db: Db, analyse: Analyse, origin: object, *, holds_chats: bool) -> None:
        self.db = db
        self._holds_chats = holds_chats
        self.origin = origin
        self.added: list[Change] = []
        self.has_dropped = False
        self._analyse = analyse

    def add(self, incoming: Iterable[Change]) -> list[Change]:
        """Take the union with `incoming` and update every projection. Returns what was new."""
        added, following = self._unite(incoming)
        while following.changes or following.dropped:
            if following.dropped:
                self.drop(following.dropped)
            _, following = self._unite(following.changes)
        return added

    def only_adds(self) -> bool:
        """Whether it adds to memories, and changes nothing of who may get them."""
        is_plain = (
            each.key.startswith(MEMORY_PREFIXES) and not each.deleted for each in self.added
        )
        return bool(self.added) and not self.has_dropped and all(is_plain)

    def add_new(self, first: Change) -> None:
        """Under a key that was just made at random, and so has no history to look up."""
        self._unite([first], is_new=True)

    def delete(self, keys: Collection[str]) -> None:
        """Erase these on every machine, also where another machine has moved them meanwhile."""
        self.add(map(tombstone, keys))

    def drop(self, keys: Collection[str]) -> None:
        """Erase these here only: no tombstone is written."""
        held = changes.of_keys(self.db, keys)
        changes.remove(self.db, keys)
        long_histories.forget(self.db, keys)
        slots = {key: changes.slot_of(key) for key in held}
        digests.update(self.db, [], [change for each in held.values() for change in each], slots)
        projection.update(self.db, {key: [] for key in keys}, self._analyse, known=keys)
        self.has_dropped = True

    def _unite(
        self, incoming: Iterable[Change], *, is_new: bool = False
    ) -> tuple[list[Change], lineage.Consequences]:
        """The changes that were new, and what has to follow them."""
        by_key: dict[str, list[Change]] = defaultdict(list)
        for change in incoming:
            by_key[change.key].append(change)
        if strays := [key for key in by_key if is_chat(key) != self._holds_chats]:
            raise StoreError(f"nothing was saved: {strays[0]} belongs in the other database file")
        if named := set(map(space_of, by_key)) - {SHARED, LOCAL}:
            known = directory.of(self.db)
            left = known.left
            by_key = {key: each for key, each in by_key.items() if space_of(key) not in left}
            spaces.note(self.db, named - left - known.recorded.keys())
        slots = {key: changes.slot_of(key) for key in by_key}
        brief = {} if is_new else self._in_brief(by_key)
        held = brief if brief or is_new else changes.in_slots(self.db, slots)
        added: list[Change] = []
        erased: dict[str, list[Change]] = {}
        touched: dict[str, list[Change]] = {}
        for key, arriving in by_key.items():
            before = held.get(key, [])
            new, gone = merge.union(before, arriving)
            if new:
                added += new
                touched[key] = new if gone else before + new
            if gone:
                erased[key] = gone
        if added:
            changes.remove(self.db, erased)
            changes.insert(self.db, added, slots)
            long_histories.forget(self.db, erased)
            for key, history in touched.items():
                if brief or len(history) >= long_histories.LONG_CHANGES:
                    long_histories.note(self.db, key, history)
            digests.update(
                self.db, added, [each for gone in erased.values() for each in gone], slots
            )
            projection.update(self.db, touched, self._analyse, known=held.keys() & touched.keys())
        self.added += added
        if self._holds_chats:
            return added, chat_keys.consequences(self.db, held, touched)
        in_lines = {
            key: arriving
            for key, arriving in by_key.items()
            if key.startswith(MEMORY_PREFIXES)
            and _bears_on_line(held.get(key, []), arriving, is_new=key in touched)
        }
        deleted = [gone for key, gone in erased.items() if not touched[key][0].moved]
        following = lineage.consequences(self.db, held, in_lines)
        following.changes.extend(handovers.withdrawals(self.db, deleted))
        return added, following

    def _in_brief(self, incoming: dict[str, list[Change]]) -> dict[str, list[Change]]:
        """For a single change that follows a long history, what stands in for that history."""
        match list(incoming.values()):
            case [[only]] if held := long_histories.before(self.db, only):
                return {only.key: held}
        return {}


def _bears_on_line(held: list[Change], arriving: list[Change], *, is_new: bool) -> bool:
    """Most writes are to a memory that has never moved, and cost no look at other keys."""
    if not is_new:
        return bool(held and held[0].moved)
    if not held and len(arriving) == 1:
        return arriving[0].deleted or arriving[0].node == TRAIL_NODE
    was_shown = any(merge.TEXT_FIELD in each.set for each in held)
    news = arriving if was_shown else [*held, *arriving]
    return any(each.deleted or each.node == TRAIL_NODE for each in news)
