"""What an operation works with."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ygg.domain.memory import DEFAULTS
from ygg.domain.spaces import Reach
from ygg.errors import Refusal
from ygg.store import state
from ygg.store.memories import Filter
from ygg.store.projects import Projects
from ygg.store.sql import Db
from ygg.store.store import Store
from ygg.system.home import Home
from ygg.system.projects import Place
from ygg.system.settings import Settings
from ygg_sync import change as change_format
from ygg_sync.change import Change

if TYPE_CHECKING:
    from ygg.store.transaction import Transaction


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
    reach: Reach | None = None
    """Set for an agent: all that it may see."""

    def owned(self, **conditions: Any) -> Filter:
        """A filter within this user's namespace, and within reach."""
        own = {"user_id": self.user_id, "namespaces": [self.namespace]}
        return Filter(**{**own, **conditions, **({"reach": self.reach} if self.reach else {})})

    def projects(self, db: Db) -> Projects:
        return Projects(db, self.place)

    def of_project(self, db: Db, name: str) -> Filter:
        """Its memories, without those that a space which does not claim it holds under its name."""
        projects = self.projects(db)
        return self.owned(projects=projects.family(name), reach=projects.reach(name))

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
            new = change_format.write(key, stamp, self.settings.machine_name(), fields, replaces)
            return change_format.winning_ties(new, held)
        except change_format.InvalidChange as error:
            raise Refusal(f"the change cannot be saved: {error}") from None

    def set_fields(
        self,
        transaction: "Transaction",
        key: str,
        fields: Mapping[str, Any],
        replaces: Sequence[bytes] = (),
    ) -> None:
        from ygg.store import long_histories  # It loads SQLAlchemy, which a hook does without.

        if fields:
            held = long_histories.in_brief(transaction.db, key)
            transaction.add([self.change(key, fields, held, replaces)])
