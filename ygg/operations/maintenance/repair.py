"""Repairing a damaged store: first from its own file, then from everything that has a copy."""

from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice

from ygg.domain.shapes import LostChange, Repaired
from ygg.errors import Refusal, YggError, explain
from ygg.git_sync import reading
from ygg.git_sync.records import Records
from ygg.operations.engine import Engine
from ygg.operations.maintenance import backups
from ygg.operations.table import Operations
from ygg.search.analysis import analyse
from ygg.store.reads import memories
from ygg.store.reads.memories import Filter
from ygg.store.recovery import check, damage, rebuild, salvage
from ygg.store.sqlite import state
from ygg.store.sqlite.database import Damaged
from ygg.store.sqlite.sql import Db
from ygg.store.store import Store
from ygg.system.home import damaged_files
from ygg_sync.change import Change, tombstone


def repair(client: Operations) -> Repaired:
    """Salvage the store, and fetch what it lost. Check `lost` and `unnamed_loss`."""
    home = client.home
    if not home.is_writable():
        raise Refusal(f"{home.path} cannot be written, so nothing can be repaired")
    with home.lock("repair", "repairing the store"):
        had_daemon = home.has_daemon()
        try:
            return _Repair(client).run()
        finally:
            home.wake_daemon()
            with suppress(YggError):
                if had_daemon:
                    client.start_daemon()
                elif not client.may_start_daemon():
                    client.stop_daemon()


def remove_damaged(client: Operations) -> list[str]:
    """Remove the files that `repair` keeps aside, and stop looking for what is lost."""
    with client.home.lock("repair", "repairing the store"), client.in_process() as context:
        removed = salvage.remove_set_aside(context.store.path)
        with context.store.write() as transaction:
            damage.forget(transaction.db, damage.lost(transaction.db))
            state.clear(transaction.db, salvage.TOPIC)
    client.home.wake_daemon()
    return list(map(str, removed))


class _Repair:
    def __init__(self, client: Operations) -> None:
        self._client, self._home = client, client.home
        self._found: list[str] = []
        self._rescues: list[Change] = []
        self._recovered: dict[str, int] = {}
        self._warnings: list[str] = []

    def run(self) -> Repaired:
        if not self._mend_in_place():
            self._client.stop_daemon()
            self._replace_file()
        # Not `in_process`, whose upkeep may wait for the lock that this repair holds.
        with closing(Engine(self._home, self._client.settings)) as engine:
            try:
                self._take_from_files(engine.store)
                self._take_from_peers(engine.store)
            finally:
                result = self._finish(engine.store)
        return result

    def _mend_in_place(self) -> bool:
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

    def _replace_file(self) -> None:
        try:
            salvaged = salvage.replace_file(self._home.database, analyse)
        except OSError as error:
            raise YggError(f"the store could not be repaired: {explain(error)}") from None
        self._rescues = salvaged.rescues
        if salvaged.lost_state:
            self._warnings.append(
                "some of this machine's own records were lost, such as which files ygg keeps "
                "current. Run `ygg doctor`, and `ygg export-native` again if you use it"
            )

    def _take_from_files(self, store: Store) -> None:
        """What was set aside may hold the last saves. The other sources give only what is lost."""
        home, settings = self._home, self._client.settings
        for path, offered in salvage.changes_set_aside(store.path).items():
            self._take(store, path, offered)
        warn = self._warnings.append
        for number, backup in enumerate(backups.kept_backups(home, settings)):
            # An altered line would be a new change, and an older backup lacks later deletes.
            is_trusted = number == 0 and backups.is_intact(home, backup.path)
            offered = backups.changes_in(home, backup.path, warn)
            self._take_lost(store, str(backup.path), offered, is_trusted=is_trusted)
        for record in Records(home, settings).listed():
            offered = reading.changes_in(home, settings, record.address, on_damage=warn)
            self._take_lost(store, str(record.location), offered, is_trusted=True)

    def _take_lost(
        self, store: Store, source: str, offered: Iterator[Change], *, is_trusted: bool
    ) -> None:
        """Only what is lost: anything else may have been deleted since, by a lost tombstone."""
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
                batch = list(islice(offered, salvage.BATCH_CHANGES))
            except (OSError, YggError) as error:
                self._warnings.append(explain(error))
                return
            if not batch:
                return
            with store.write() as transaction:
                if added := len(transaction.add(batch)):
                    self._recovered[source] = self._recovered.get(source, 0) + added

    def _take_from_peers(self, store: Store) -> None:
        with store.read() as db:
            lost = set(damage.lost(db))
            is_whole = not (lost or _has_unnamed_loss(db))
        if is_whole or self._client.engine_url or not (self._home.link / "peers.json").exists():
            return
        try:
            for peer in self._client.post("/sync/reconcile"):
                if not peer["in_sync"]:
                    self._warnings.append(f"{peer['name']} may have more: {peer['error']}")
        except YggError as error:
            self._warnings.append(f"the linked machines could not be asked: {error}")
        with store.read() as db:
            if healed := lost.difference(damage.lost(db)):
                self._recovered["linked machines"] = len(healed)

    def _finish(self, store: Store) -> Repaired:
        """Save what a memory last showed, where nothing has brought its changes back."""
        with store.write() as transaction:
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
                "recovered": self._recovered,
                "lost": [
                    LostChange(change=each.id.hex(), key=each.key, is_shown=each.key in shown)
                    for each in lost
                ],
                "unnamed_loss": _has_unnamed_loss(db),
                "warnings": self._warnings,
                "damaged_files": list(map(str, damaged_files(store.path))),
            }


def _has_unnamed_loss(db: Db) -> bool:
    return bool(state.get(db, salvage.TOPIC, salvage.UNNAMED_LOSS))
