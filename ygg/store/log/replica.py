"""The store as the transports see it."""

import sqlite3
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress

from ygg.store.chats import forgetting
from ygg.store.log import changes, digests, rejects
from ygg.store.placing import directory, rosters, spaces
from ygg.store.placing.projects import Projects
from ygg.store.projections import memories
from ygg.store.sqlite import state
from ygg.store.sqlite.database import Damaged, StoreError
from ygg.store.store import Store
from ygg_sync import digest
from ygg_sync.change import Change, Rejected
from ygg_sync.digest import Fingerprint
from ygg_sync.replica import Held
from ygg_sync.roster import Roster
from ygg_sync.space_keys import SHARED, chats_of, holds_chats, space_of, space_with


class StoreReplica:
    """One set of changes: a space, or its chats."""

    def __init__(self, store: Store, space: str = SHARED) -> None:
        self._memories = store
        self.space = space
        self._id = space_with(space)

    @property
    def _store(self) -> Store:
        return self._memories.chats_to_write() if holds_chats(self.space) else self._memories

    @property
    def _has_no_file(self) -> bool:
        """Looking at the chats must not make their file."""
        return holds_chats(self.space) and not self._memories.chats()

    def fingerprints(self, nodes: Sequence[int]) -> list[Fingerprint]:
        if self._has_no_file:
            return [digest.EMPTY] * len(nodes)
        with self._store.read() as db:
            return digests.read(db, nodes, self._id)

    def ids(self, buckets: Sequence[range]) -> list[bytes]:
        if self._has_no_file:
            return []
        with self._store.read() as db:
            return [change_id for change_id, _ in changes.ids_in(db, buckets, self._id)]

    def read(
        self, buckets: Sequence[range], ids: Collection[bytes], limit_bytes: int
    ) -> tuple[list[Held], list[bytes]]:
        def read() -> tuple[list[Held], list[bytes]]:
            with self._store.read() as db:
                return changes.read_some(db, buckets, ids, limit_bytes, self._id)

        found = read()
        if not self._store.suspects:
            return found
        self._store.mend()
        return read()

    def add(self, changes: Sequence[Change], origin: object) -> list[Change]:
        with self._store.write(origin) as transaction:
            return transaction.add(changes)

    def set_aside(self, rejected: Sequence[Rejected], source: str) -> None:
        with self._store.write() as transaction:
            rejects.record(transaction.db, rejected, source)

    def root(self) -> Fingerprint:
        return self.fingerprints([digest.ROOT])[0]


class StoreHoldings:
    """Every space of the store, as the link sees them."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def of(self, space: str) -> StoreReplica:
        return StoreReplica(self._store, space)

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """That of the chats begins first, so the rosters are as new as any chat that is read."""
        with ExitStack() as reading:
            with suppress(StoreError, sqlite3.Error):  # Memories go on without them.
                if chats := reading.enter_context(self._store.read_chats()):
                    changes.position(chats)
            reading.enter_context(self._store.read())
            yield

    def one_commit(self) -> AbstractContextManager[object]:
        return self._store.one_commit()

    def roots(self, wanted: Sequence[str]) -> dict[str, Fingerprint]:
        """With what is being committed, since the link is already sending that."""
        with self._store.read() as db:
            roots = digests.roots(db, [each for each in wanted if not holds_chats(each)])
            coming = self._store.committing
            if coming and not changes.with_ids(db, coming[0].key, [coming[0].id]):
                for change in coming:
                    if (space := space_of(change.key)) in roots:
                        roots[space] = roots[space].plus(1, int.from_bytes(change.id))
        return roots | self._chat_roots([space_with(each) for each in wanted if holds_chats(each)])

    def _chat_roots(self, spaces: Sequence[str]) -> dict[str, Fingerprint]:
        """None if their file cannot be read, which `known_damage` then says."""
        roots: dict[str, Fingerprint] = {}
        if spaces:
            with suppress(StoreError), self._store.read_chats() as db:
                roots = digests.roots(db, spaces) if db else {}
        return {chats_of(id): root for id, root in roots.items() if root.size}

    def names(self) -> dict[str, str]:
        with self._store.read() as db:
            return directory.of(db).space_names

    def rosters(self) -> dict[str, Roster]:
        with self._store.read() as db:
            return rosters.held(db)

    def left(self) -> dict[str, int]:
        with self._store.read() as db:
            return spaces.turns_of_leaving(db)

    def join(self, wanted: Sequence[str]) -> None:
        if named := [space for space in wanted if space != SHARED]:
            with self._store.write() as transaction:
                for space in named:
                    spaces.join(transaction.db, space)

    def holds_more_than(self, space: str) -> bool:
        """Whether this home has any other space's memories, or has used that one as a member."""
        with self._store.read() as db:
            known = directory.of(db)
            is_in_use = any(space in each for each in known.placements.values())
            return known.runner_space != space and (is_in_use or not known.holds_only(space))

    def is_runner(self, space: str, *, becomes_one: bool = False) -> bool:
        if becomes_one and not self.is_runner(space):
            with self._store.write() as transaction:
                state.put(transaction.db, *directory.RUNNER, space)
                state.renew_version(transaction.db)
        with self._store.read() as db:
            return directory.of(db).runner_space == space

    def withdraw_handovers(self, ended_chats: Collection[str]) -> None:
        forgetting.withdraw_handovers(self._store, ended_chats)

    def waiting(self, space: str) -> list[str]:
        with self._store.read() as db:
            return list(Projects(db).waiting_in(space).values())

    def position(self, wanted: Sequence[str]) -> tuple[int, Fingerprint]:
        with self._store.read() as db:
            roots = digests.roots(db, wanted) | self._chat_roots(wanted)
            return changes.position(db), digest.total(roots.values())

    def known_damage(self) -> str:
        try:
            for store in filter(None, (self._store, self._store.chats())):
                store.check_known_damage()
        except StoreError as error:
            return str(error)
        return ""

    def in_conflict(self, keys: Collection[str]) -> list[str]:
        with self._store.read() as db:
            return sorted(key for key, each in memories.get_many(db, keys).items() if each.conflict)

    def count_after(self, position: int, wanted: Sequence[str]) -> int:
        with self._store.read() as db:
            return sum(changes.count_after(db, position, space) for space in wanted)


class LinkHoldings(StoreHoldings):
    """For the link, where a failure would end the sync of memories too.

    So a damaged file of chats counts as one that holds nothing and takes nothing. The roots then
    differ, and `known_damage` says why.
    """

    def of(self, space: str) -> StoreReplica:
        return _Chats(self._store, space) if holds_chats(space) else super().of(space)


class _Chats(StoreReplica):
    def fingerprints(self, nodes: Sequence[int]) -> list[Fingerprint]:
        with suppress(Damaged):
            return super().fingerprints(nodes)
        return [digest.EMPTY] * len(nodes)

    def ids(self, buckets: Sequence[range]) -> list[bytes]:
        with suppress(Damaged):
            return super().ids(buckets)
        return []

    def read(
        self, buckets: Sequence[range], ids: Collection[bytes], limit_bytes: int
    ) -> tuple[list[Held], list[bytes]]:
        with suppress(Damaged):
            return super().read(buckets, ids, limit_bytes)
        return [], []

    def add(self, changes: Sequence[Change], origin: object) -> list[Change]:
        with suppress(Damaged):
            return super().add(changes, origin)
        return []

    def set_aside(self, rejected: Sequence[Rejected], source: str) -> None:
        with suppress(Damaged):
            super().set_aside(rejected, source)
