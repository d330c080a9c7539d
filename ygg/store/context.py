"""What an operation works with."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ygg.domain.memory import DEFAULTS, MEMORY_PREFIXES, Memory
from ygg.errors import NotFound, Refusal
from ygg.store import changes, memories, state
from ygg.store.memories import Filter
from ygg.store.sql import Db
from ygg.store.store import Store, Transaction
from ygg.system.home import Home
from ygg.system.settings import Settings
from ygg_sync import change as change_format
from ygg_sync.change import Change

_SHOWN_CANDIDATES = 4


@dataclass(frozen=True)
class Context:
    store: Store
    home: Home
    settings: Settings
    user_id: str = DEFAULTS["user_id"]
    namespace: str = DEFAULTS["namespace"]
    clock: Callable[[], float] = time.time
    in_daemon: bool = False
    resident: dict[str, Any] = field(default_factory=dict)
    """Caches and models that live as long as the process, by their owner's name."""

    def owned(self, **conditions: Any) -> Filter:
        """A filter within this user's namespace."""
        return Filter(**{"user_id": self.user_id, "namespaces": [self.namespace], **conditions})

    def facts(self, topic: str) -> dict[str, Any]:
        """A topic of the `state` table, read outside any transaction."""
        with self.store.read() as db:
            return state.all_of(db, topic)

    def save_facts(self, topic: str, values: Mapping[str, object]) -> None:
        with self.store.write() as transaction:
            state.put_all(transaction.db, topic, values)

    def change(
        self,
        key: str,
        fields: Mapping[str, Any],
        held: Sequence[Change] = (),
        replaces: Sequence[bytes] = (),
    ) -> Change:
        """A new change whose stamp is later than all of `held`."""
        stamp = change_format.next_stamp(int(self.clock() * 1000), held)
        try:
            return change_format.write(key, stamp, self.settings.machine_name(), fields, replaces)
        except change_format.InvalidChange as error:
            raise Refusal(f"the change cannot be saved: {error}") from None

    def set_fields(
        self,
        transaction: Transaction,
        key: str,
        fields: Mapping[str, Any],
        replaces: Sequence[bytes] = (),
    ) -> None:
        if fields:
            held = changes.of_key(transaction.db, key)
            transaction.add([self.change(key, fields, held, replaces)])


def find_memory(db: Db, reference: str) -> Memory:
    """By its id or any unique start of it, with or without `ygg_`, in any namespace."""
    start = reference.strip().lower().rstrip("….")
    if memory := memories.get(db, start):
        return memory
    if not start:
        raise Refusal("the id is empty. `ygg list` shows ids")
    prefixes = [start] if "_" in start else [prefix + start for prefix in MEMORY_PREFIXES]
    keys = [
        key for prefix in prefixes for key in memories.keys_starting(db, prefix, _SHOWN_CANDIDATES)
    ]
    if len(keys) > 1:
        raise Refusal(f"the id {start} is ambiguous: {', '.join(keys)}. Give more of it")
    if keys and (memory := memories.get(db, keys[0])):
        return memory
    if change_format.is_key(start) and changes.deleted_among(db, [start]):
        raise NotFound(f"the memory {start} was deleted")
    # Something else may be a memory's text, passed in the wrong place, and is not repeated.
    looks_like_id = len(start) <= 40 and set(start) <= set("0123456789abcdef_ygloc")
    raise NotFound(
        f"no memory has the id {start if looks_like_id else 'given'}. `ygg list` shows ids"
    )
