"""Adding and dropping changes within one write, with every projection kept in step."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from ygg.store import changes, departures, digests, long_histories, projection, spaces
from ygg.store.search_index import Analyse
from ygg.store.sql import Db
from ygg_sync import merge
from ygg_sync.change import Change, tombstone
from ygg_sync.spaces import LOCAL, SHARED, space_of


class Transaction:
    def __init__(self, db: Db, analyse: Analyse) -> None:
        self.db = db
        self.added: list[Change] = []
        self.has_dropped = False
        self._analyse = analyse

    def add(self, incoming: Iterable[Change]) -> list[Change]:
        """Take the union with `incoming` and update every projection. Returns what was new."""
        added, erased = self._unite(incoming)
        departures.note_erased(self.db, erased)
        touched = added
        while touched and (carried := departures.catch_up(self.db, {new.key for new in touched})):
            touched, _ = self._unite(carried)
        return added

    def delete(self, keys: Collection[str]) -> None:
        """Erase these on every machine, also where another machine has moved them meanwhile."""
        self._unite(map(tombstone, keys))
        departures.note_deleted(self.db, keys)
        self._unite(departures.catch_up(self.db, keys))

    def move(self, histories: Iterable[Change], old_keys: Iterable[str]) -> None:
        """Put rewritten histories in the place of the keys that they came from."""
        self._unite([*histories, *map(tombstone, old_keys)])

    def drop(self, keys: Collection[str]) -> None:
        """Erase these here only: no tombstone is written."""
        held = changes.of_keys(self.db, keys)
        changes.remove(self.db, keys)
        long_histories.forget(self.db, keys)
        digests.update(self.db, [], [change for each in held.values() for change in each])
        projection.update(self.db, {key: [] for key in keys}, self._analyse, known=keys)
        self.has_dropped = True

    def _unite(self, incoming: Iterable[Change]) -> tuple[list[Change], dict[str, list[Change]]]:
        """The changes that were new, and the history of each key that a tombstone erased."""
        by_key: dict[str, list[Change]] = defaultdict(list)
        for change in incoming:
            by_key[change.key].append(change)
        if named := set(map(space_of, by_key)) - {SHARED, LOCAL}:
            left = spaces.left(self.db)
            by_key = {key: each for key, each in by_key.items() if space_of(key) not in left}
            spaces.note(self.db, named - left)
        slots = {key: changes.slot_of(key) for key in by_key}
        brief = self._in_brief(by_key)
        held = brief or changes.in_slots(self.db, slots)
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
            digests.update(self.db, added, [change for gone in erased.values() for change in gone])
            projection.update(self.db, touched, self._analyse, known=held.keys() & touched.keys())
        self.added += added
        return added, erased

    def _in_brief(self, incoming: dict[str, list[Change]]) -> dict[str, list[Change]]:
        """For a single change that follows a long history, what stands in for that history."""
        match list(incoming.values()):
            case [[only]] if held := long_histories.before(self.db, only):
                return {only.key: held}
        return {}
