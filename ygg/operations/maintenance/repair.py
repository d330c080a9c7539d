"""Repairing a damaged store: first from its own file, then from everything that has a copy."""

from collections.abc import Iterator
from contextlib import closing
from itertools import islice

from ygg.domain.shapes import LostChange, Repaired
from ygg.errors import YggError, explain
from ygg.git_sync import reading
from ygg.git_sync.records import Records
from ygg.operations.maintenance import kept_backups
from ygg.search.analysis import analyse
from ygg.store.context import Context
from ygg.store.reads import memories
from ygg.store.reads.memories import Filter
from ygg.store.recovery import check, damage, rebuild, repair
from ygg.store.sqlite import state
from ygg.store.sqlite.database import Damaged
from ygg.store.sqlite.sql import Db
from ygg.store.store import Store
from ygg.system.home import Home, damaged_files
from ygg_sync.change import Change, tombstone


class Repair:
    """Its steps are called in order. The caller does what needs the daemon in between."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._found: list[str] = []
        self._rescues: list[Change] = []
        self.recovered: dict[str, int] = {}
        self.warnings: list[str] = []

    def mend_in_place(self) -> bool:
        """False if the file itself is damaged."""
        try:
            with closing(Store(self._home.database, analyse)) as store:
                store.check_file()
                with store.read() as db:
                    if pages := check.damaged_pages(db):
                        self._found = [" ".join(each.split()) for each in pages]
                        return False
                    self._found = check.false_rows(db)
                rebuild.rebuild(store)
        except Damaged:
            self._found.append("a part of the file cannot be read")
            return False
        self._home.wake_daemon()
        return True

    def replace_file(self) -> None:
        try:
            salvaged = repair.replace_file(self._home.database, analyse)
        except OSError as error:
            raise YggError(f"the store could not be repaired: {explain(error)}") from None
        self._rescues = salvaged.rescues
        if salvaged.lost_state:
            self.warnings.append(
                "some of this machine's own records were lost, such as which files ygg keeps "
                "current. Run `ygg doctor`, and `ygg export-native` again if you use it"
            )

    def take_from_files(self, context: Context) -> None:
        """What was set aside may hold the last saves. The other sources give only what is lost."""
        store, home, settings = context.store, self._home, context.settings
        for path, offered in repair.changes_set_aside(store.path).items():
            self._take(store, path, offered)
        warn = self.warnings.append
        for number, backup in enumerate(kept_backups.kept(home, settings)):
            # An altered line would be a new change, and an older backup lacks later deletes.
            is_trusted = number == 0 and kept_backups.is_intact(home, backup.path)
            offered = kept_backups.changes_in(home, [backup.path], warn)
            self._take_lost(store, str(backup.path), offered, is_trusted=is_trusted)
        for record in Records(home, settings).listed():
            offered = reading.changes_in(home, settings, record.address, on_damage=warn)
            self._take_lost(store, str(record.location), offered, is_trusted=True)

    def _take_lost(
        self, store: Store, source: str, offered: Iterator[Change], *, is_trusted: bool
    ) -> None:
        """Anything else may have been deleted since, by a tombstone that is among the lost."""
        with store.read() as db:
            wanted = {each.id for each in damage.lost(db)}
            takes_all = is_trusted and _has_unnamed_loss(db)

        def chosen() -> Iterator[Change]:
            for change in offered:
                if (deleting := tombstone(change.key)).id in wanted:
                    yield deleting
                elif takes_all or change.id in wanted:
                    yield change

        if wanted or takes_all:
            self._take(store, source, chosen())

    def _take(self, store: Store, source: str, offered: Iterator[Change]) -> None:
        while True:
            try:
                batch = list(islice(offered, repair.BATCH_CHANGES))
            except (OSError, YggError) as error:
                self.warnings.append(explain(error))
                return
            if not batch:
                return
            with store.write() as transaction:
                if added := len(transaction.add(batch)):
                    self.recovered[source] = self.recovered.get(source, 0) + added

    def lacking(self, context: Context) -> set[bytes]:
        """The ids of the lost changes. An empty one stands for those that cannot be named."""
        with context.store.read() as db:
            return {each.id for each in damage.lost(db)} | (
                {b""} if _has_unnamed_loss(db) else set()
            )

    def finish(self, context: Context) -> Repaired:
        """Save what a memory last showed, where nothing has brought its changes back."""
        with context.store.write() as transaction:
            db = transaction.db
            lacking = {each.key for each in damage.lost(db)}
            if _has_unnamed_loss(db):
                keys = {each.key for each in self._rescues}
                lacking |= keys - memories.get_many(db, keys).keys()
            transaction.add(each for each in self._rescues if each.key in lacking)
            lost = sorted(damage.lost(db), key=lambda each: (each.key, each.id))
            shown = memories.get_many(db, {each.key for each in lost})
            return {
                "found": self._found,
                "memories": memories.count(db, Filter(archived=None)),
                "recovered": self.recovered,
                "lost": [
                    LostChange(change=each.id.hex(), key=each.key, is_shown=each.key in shown)
                    for each in lost
                ],
                "unnamed_loss": _has_unnamed_loss(db),
                "warnings": self.warnings,
                "damaged_files": list(map(str, damaged_files(context.store.path))),
            }


def _has_unnamed_loss(db: Db) -> bool:
    return bool(state.get(db, repair.TOPIC, repair.UNNAMED_LOSS))


def remove_damaged(context: Context) -> list[str]:
    """Remove what was set aside, and stop looking for what is lost."""
    removed = repair.remove_set_aside(context.store.path)
    with context.store.write() as transaction:
        damage.forget(transaction.db, damage.lost(transaction.db))
        state.clear(transaction.db, repair.TOPIC)
    return list(map(str, removed))
