"""What an operation works with."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ygg.domain.handover import Handover
from ygg.domain.memory import DEFAULTS, Memory
from ygg.errors import Refusal
from ygg.store.log import long_histories
from ygg.store.placing import rosters
from ygg.store.placing.projects import Projects
from ygg.store.reads.finding import find_memory
from ygg.store.scope import Scope
from ygg.store.sqlite import state
from ygg.store.sqlite.sql import Db
from ygg.store.store import Store
from ygg.store.transaction import Transaction
from ygg.system.home import Home
from ygg.system.places.projects import Place
from ygg.system.settings import Settings
from ygg_sync import change as change_format
from ygg_sync.change import Change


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
    place: Place | None = None
    """Where the caller stands."""
    agent_in: str | None = None
    """Set for an agent: its project, which limits all that it may see."""

    def scope(self, db: Db) -> Scope:
        return Scope(self.user_id, self.namespace, self.projects(db), self.agent_in)

    def projects(self, db: Db) -> Projects:
        here: dict[object, Projects] = db.kept
        if self.place not in here:
            here[self.place] = Projects(db, self.place, rosters.closed_to(db, self.home.link))
        return here[self.place]

    def find(self, db: Db, reference: str) -> Memory:
        """The memory that the caller means by an id."""
        return find_memory(db, reference, None if self.agent_in is None else self.scope(db).reach)

    def owns(self, saved: Memory | Handover) -> bool:
        return (saved.user_id, saved.namespace) == (self.user_id, self.namespace)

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
            held = long_histories.in_brief(transaction.db, key)
            transaction.add([self.change(key, fields, held, replaces)])
