"""Repairing a damaged store: first from its own file, then from everything that has a copy.

The files of memories and of chats get the same steps. A chat's last copy is its transcript.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from itertools import islice
from pathlib import Path

from ygg.domain.chat import stem_of
from ygg.domain.shapes import LostChange, Repaired
from ygg.errors import Refusal, YggError, explain
from ygg.git_sync import reading
from ygg.git_sync.records import Records
from ygg.operations.chats import recording
from ygg.operations.engine import Engine
from ygg.operations.maintenance import backups
from ygg.operations.table import Operations
from ygg.search.analysis import analyse
from ygg.store.chats import index as chat_index
from ygg.store.chats import placing, sources
from ygg.store.context import Context
from ygg.store.log import changes
from ygg.store.projections import memories
from ygg.store.projections.memories import Filter
from ygg.store.recovery import check, damage, rebuild, salvage
from ygg.store.sqlite import state
from ygg.store.sqlite.database import Damaged
from ygg.store.sqlite.sql import Db
from ygg.store.store import Store, chats_path_of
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
        removed += salvage.remove_set_aside(context.store.chats_path)
        for store in filter(None, (context.store, context.store.chats())):
            with store.write() as transaction:
                damage.forget(transaction.db, damage.lost(transaction.db))
                state.clear(transaction.db, salvage.TOPIC)
                if store.holds_chats:
                    placing.look_again(transaction.db)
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
        chats_path = chats_path_of(self._home.database)
        self._mend(self._home.database, holds_chats=False)
        found_before = len(self._found)
        if has_chats := chats_path.exists() or bool(damaged_files(chats_path)):
            self._mend(chats_path, holds_chats=True)
            self._found[found_before:] = [f"chats: {each}" for each in self._found[found_before:]]
        # Not `in_process`, whose upkeep may wait for the lock that this repair holds.
        with closing(Engine(self._home, self._client.settings)) as engine:
            stores = [engine.store]
            try:
                if has_chats:
                    stores.append(engine.store.chats_to_write())
                    engine.store.forget_again(stores[1])
                for store in stores:
                    self._take_from_files(store)
                self._take_from_peers(stores)
                if has_chats:
                    is_hit = bool(self._found[found_before:])
                    self._take_from_transcripts(engine.as_owner(), stores[1], is_hit=is_hit)
            finally:
                result = self._finish(stores)
        return result

    def _mend(self, path: Path, *, holds_chats: bool) -> None:
        if not self._mend_in_place(path, holds_chats=holds_chats):
            self._client.stop_daemon()
            self._replace_file(path, holds_chats=holds_chats)

    def _mend_in_place(self, path: Path, *, holds_chats: bool) -> bool:
        """False if the file itself is damaged."""
        try:
            with closing(Store(path, analyse, holds_chats=holds_chats)) as store:
                store.check_file()
                with store.read() as db:
                    if pages := check.damaged_pages(db):
                        self._found += [" ".join(each.split()) for each in pages]
                        return False
                    self._found += (false_rows := check.false_rows(db))
                rebuild.rebuild(store, seems_sound=not false_rows)
        except Damaged:
            self._found.append("a part of the file cannot be read")
            return False
        self._home.wake_daemon()
        return True

    def _replace_file(self, path: Path, *, holds_chats: bool) -> None:
        try:
            salvaged = salvage.replace_file(path, analyse, holds_chats=holds_chats)
        except OSError as error:
            raise YggError(f"the store could not be repaired: {explain(error)}") from None
        self._rescues += salvaged.rescues
        if salvaged.lost_state and holds_chats:
            self._warnings.append(
                "this machine's records of its chats were hit, so it keeps its own chats to "
                "itself. To send them again, run `ygg chats on --sync SPACE`"
            )
        elif salvaged.lost_state:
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
        size = placing.CHATS_PER_WRITE if store.holds_chats else salvage.BATCH_CHANGES
        while True:
            try:
                batch = list(islice(filter(store.takes, offered), size))
            except (OSError, YggError) as error:
                self._warnings.append(explain(error))
                return
            if not batch:
                return
            with store.write() as transaction:
                if added := len(transaction.add(batch)):
                    self._recovered[source] = self._recovered.get(source, 0) + added

    def _take_from_peers(self, stores: list[Store]) -> None:
        lost = set(_lost(stores))
        is_whole = not (lost or _may_lack_more(stores))
        if is_whole or self._client.engine_url or not self._home.has_peer_list():
            return
        try:
            for peer in self._client.post("/sync/reconcile"):
                if not peer["in_sync"]:
                    self._warnings.append(f"{peer['name']} may have more: {peer['error']}")
        except YggError as error:
            self._warnings.append(f"the linked machines could not be asked: {error}")
        if healed := lost.difference(_lost(stores)):
            self._recovered["linked machines"] = len(healed)

    def _take_from_transcripts(self, context: Context, store: Store, *, is_hit: bool) -> None:
        """A chat whose transcript is read whole lacks nothing, whichever changes it lost."""
        if not (is_hit or _lost([store])):
            return
        with store.write() as transaction:
            sources.reread(transaction.db)
            variables = state.get(transaction.db, recording.TOPIC, recording.VARIABLES) or {}
            before = changes.position(transaction.db)
        if context.settings["chats"] == "on":
            with ExitStack() as restoring:  # The hosts keep their files where `chats on` saw them.
                for name in variables.keys() - os.environ.keys():
                    os.environ[name] = variables[name]
                    restoring.callback(os.environ.pop, name)
                try:
                    recording.read_chats(context)
                except YggError as error:
                    self._warnings.append(f"the transcripts could not all be read: {error}")
        with store.write() as transaction:
            db = transaction.db
            lost = damage.lost(db)
            own = sources.own(db, (stem_of(each.key) for each in lost if each.key))
            read = {stem for stem, (_, source) in own.items() if any(source.version)}
            damage.forget(db, [each for each in lost if stem_of(each.key) in read])
            placing.look_again(db)
            if written := changes.position(db) - before:
                self._recovered["transcripts"] = written

    def _finish(self, stores: list[Store]) -> Repaired:
        """Save what a memory last showed, where nothing has brought its changes back."""
        with stores[0].write() as transaction:
            db = transaction.db
            lacking = {each.key for each in damage.lost(db)}
            if _has_unnamed_loss(db):
                keys = {each.key for each in self._rescues}
                lacking |= keys - memories.get_many(db, keys).keys()
            transaction.add(each for each in self._rescues if each.key in lacking)
        lost = sorted(_lost(stores), key=lambda each: (each.key, each.id))
        keys = {each.key for each in lost}
        with stores[0].read() as db, stores[-1].read() as chats:
            shown = {*memories.get_many(db, keys), *(r.key for r in chat_index.by_key(chats, keys))}
            return {
                "found": self._found,
                "memories": memories.count(db, Filter(archived=None)),
                "chats": chat_index.count(chats),
                "recovered": self._recovered,
                "lost": [
                    LostChange(change=each.id.hex(), key=each.key, is_shown=each.key in shown)
                    for each in lost
                ],
                "unnamed_loss": _may_lack_more(stores),
                "warnings": self._warnings,
                "damaged_files": [
                    str(path) for each in stores for path in damaged_files(each.path)
                ],
            }


def _lost(stores: list[Store]) -> list[damage.Lost]:
    found = []
    for store in stores:
        with store.read() as db:
            found += damage.lost(db)
    return found


def _may_lack_more(stores: list[Store]) -> bool:
    for store in stores:
        with store.read() as db:
            if _has_unnamed_loss(db):
                return True
    return False


def _has_unnamed_loss(db: Db) -> bool:
    return bool(state.get(db, salvage.TOPIC, salvage.UNNAMED_LOSS))
