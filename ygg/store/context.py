"""What an operation works with: its `Context`, and the `Scope` of what it may see and write."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ygg.domain import origin
from ygg.domain.chat import Heading
from ygg.domain.handover import Handover, conversation_of
from ygg.domain.memory import DEFAULTS, MEMORY_PREFIXES, Memory
from ygg.domain.space_rules import Reach
from ygg.errors import Refusal
from ygg.store.chats.index import Row as ChatRow
from ygg.store.log import long_histories
from ygg.store.placing import rosters
from ygg.store.placing.projects import Projects
from ygg.store.projections.finding import find_memory
from ygg.store.projections.memories import Filter
from ygg.store.sqlite import state
from ygg.store.sqlite.sql import Db
from ygg.store.store import Store
from ygg.store.transaction import Transaction
from ygg.system import conversation
from ygg.system.caller import Agent
from ygg.system.conversation import Known
from ygg.system.home import Home
from ygg.system.places.projects import Place
from ygg.system.settings import Settings
from ygg_sync import change as change_format
from ygg_sync.change import Change
from ygg_sync.space_keys import LOCAL, SHARED


@dataclass(frozen=True)
class Scope:
    """It holds for the snapshot or transaction that it was made in."""

    user_id: str
    namespace: str
    projects: Projects
    agent_in: str | None = None
    """For an agent, its project. A person may look into every space."""

    @cached_property
    def reach(self) -> Reach | None:
        """The limit of all that the caller does. None for no limit."""
        return None if self.agent_in is None else self.projects.reach(self.agent_in)

    def all(self, **conditions: Any) -> Filter:
        """The caller's memories, private ones too."""
        own = {"user_id": self.user_id, "namespaces": [self.namespace]}
        return Filter(**{**own, **conditions, **({"reach": self.reach} if self.reach else {})})

    def current(self, **conditions: Any) -> Filter:
        """One whose subject has a newer memory is listed only where archived ones are."""
        return self.all(is_current=conditions.get("archived", False) is False, **conditions)

    def of_project(self, name: str, seen_from: str | None = None, **conditions: Any) -> Filter:
        """Without those that a space which does not claim it holds under its name."""
        reach = self.projects.reach(seen_from or name)
        return self.current(
            **{"projects": self.projects.family(name), "reach": reach, **conditions}
        )

    def seen_from(self, project: str | None, **conditions: Any) -> Filter:
        """Its space and `global`, without the other private projects."""
        hidden, reach = self.projects.hidden_from(project), self.projects.reach(project)
        return self.current(**{"except_projects": hidden, "reach": reach, **conditions})

    def space_for(self, project: str) -> str:
        """Where a new text goes."""
        return self.projects.space_of(project)

    def space_for_edit(self, memory: Memory) -> str:
        """Where its next text goes. A shared memory may be from before its project's rule."""
        if memory.space == SHARED and self.projects.has_left_shared(memory.project):
            return self.space_for(memory.project)
        return memory.space

    def holds_back(self, project: str) -> bool:
        """Whether its texts stay here only because ygg cannot tell that they may leave."""
        return not self.projects.is_local(project) and self.space_for(project) == LOCAL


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
    agent: Agent | None = None
    """Set if an agent is calling, by a tool or by a command in its shell."""

    @cached_property
    def conversation(self) -> Known:
        """What the hooks have noted of that agent's conversation."""
        project = self.place.project if self.place else ""
        return conversation.known(self.home, self.agent, project) if self.agent else Known()

    def signed(self, fields: Mapping[str, Any]) -> Mapping[str, Any]:
        """The fields of a change to a memory, with its origin."""
        if not self.agent:
            return fields
        host, session, _ = self.conversation
        by = origin.Origin("agent", host, session and conversation_of(session))
        return {**fields, origin.FIELD: str(by)}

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

    def owns(self, saved: Memory | Handover | ChatRow | Heading) -> bool:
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
        fields = self.signed(fields) if key.startswith(MEMORY_PREFIXES) else fields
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
