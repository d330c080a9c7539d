"""What an operation works with: its `Context`, and the `Scope` of what it may see and write."""

import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ygg.domain import origin
from ygg.domain.chat import Heading
from ygg.domain.grant import Grant
from ygg.domain.handover import Handover, conversation_of
from ygg.domain.memory import DEFAULTS, MEMORY_KIND, MEMORY_PREFIXES, Memory, project_key
from ygg.domain.space_rules import Reach
from ygg.errors import Refusal
from ygg.store.chats.index import Row as ChatRow
from ygg.store.log import changes, long_histories
from ygg.store.placing import rosters
from ygg.store.placing.model_rules import ModelRules
from ygg.store.placing.projects import Projects
from ygg.store.projections import memories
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
from ygg.system.marks import READ_WEB
from ygg.system.places.projects import GLOBAL, Place
from ygg.system.settings import Settings
from ygg.system.text import one_line
from ygg_sync import change as change_format
from ygg_sync.change import Change
from ygg_sync.space_keys import LOCAL, SHARED, is_named, space_of

_MEMORY_KEY = re.compile(MEMORY_KIND + "[0-9a-f]{32}")


def why_lapsed(grant: Grant, projects: Projects) -> str:
    """A token does not follow what it was made for, since that could give it more."""
    if any(is_named(space) and space not in projects.spaces for space in grant.spaces):
        return "its space is no longer on this machine"
    if grant.is_remote and not set(grant.spaces).isdisjoint(ModelRules(projects).strict):
        return "its space allows only models on this machine"
    if grant.project and not set(projects.family(grant.project)) <= set(grant.project_keys):
        return "its project was merged with another"
    if grant.project and _only_space_of(projects, grant.project) != grant.spaces[0]:
        return "its project has moved to another space"
    return ""


def _only_space_of(projects: Projects, project: str) -> str | None:
    """None if several claim it."""
    try:
        return projects.space_of(project)
    except Refusal:
        return None


@dataclass(frozen=True)
class Scope:
    """It holds for the snapshot or transaction that it was made in."""

    user_id: str
    namespace: str
    projects: Projects
    agent_in: str | None = None
    """For an agent, its project. A person may look into every space."""
    grant: Grant | None = None
    """For an agent that came with a named token, what that opens."""

    def __post_init__(self) -> None:
        if self.grant and why_lapsed(self.grant, self.projects):
            raise Refusal("this token opens nothing now. `ygg token list` tells its owner why")

    @cached_property
    def reach(self) -> Reach | None:
        """The limit of all that the caller does. None for no limit."""
        if not (grant := self.grant):
            return None if self.agent_in is None else self.projects.reach(self.agent_in)
        if grant.project:
            return Reach((), (), grant.project_keys, grant.spaces)
        usual = self.projects.reach(None if grant.spaces else self.agent_in)
        spaces, elsewhere, own, also_in = usual or Reach((SHARED,), (), (), ())
        if grant.spaces:
            spaces, own, also_in = grant.spaces, (), ()
            elsewhere = elsewhere if SHARED in spaces else ()
        closed = self.projects.kept_apart()
        return Reach(
            tuple(space for space in spaces if space not in self._closed_spaces),
            tuple(sorted(closed.union(elsewhere))),
            tuple(key for key in own if key not in closed),
            tuple(space for space in also_in if space not in self._closed_spaces),
        )

    @property
    def _closed_spaces(self) -> list[str]:
        """To a token that is not for one project. A remote client is a model on another machine."""
        is_remote = self.grant and self.grant.is_remote
        return [LOCAL, *(ModelRules(self.projects).strict if is_remote else ())]

    def sees(self, memory: Memory) -> bool:
        if self.grant and (memory.user_id, memory.namespace) != (self.user_id, self.namespace):
            return False
        return self.reach is None or self.reach.holds(memory.space, memory.project_key)

    def opens(self, project: str) -> bool:
        """Whether the caller's token lets it name the project, and save there.

        One for a space starts no project, or it could tell a closed name from a free one.
        """
        if not (grant := self.grant):
            return True
        if grant.project:
            return project_key(project) in grant.project_keys
        space = _only_space_of(self.projects, project)
        if (
            space in (None, *self._closed_spaces)
            or project_key(project) in self.projects.kept_apart()
        ):
            return False
        is_known = self.projects.exists(project) or self.projects.same(project, GLOBAL)
        return not grant.spaces or (space in grant.spaces and is_known)

    def opens_chat(self, space: str, project: str) -> bool:
        """Whether the caller's token lets it read a chat or hand-over of that space and project."""
        if not (self.grant and self.reach):
            return True
        return self.grant.chats and self.reach.holds(space, project_key(project))

    def check_write(self, space: str, project: str) -> None:
        if not (self.grant and self.reach):
            return
        if self.grant.read_only:
            raise Refusal("nothing was changed: this token only reads")
        if not (self.opens(project) and self.reach.holds(space, project_key(project))):
            raise Refusal(f"nothing was changed: this token cannot write in {one_line(project)!r}")

    def shown(self, db: Db, fields: Mapping[str, Any]) -> dict[str, Any]:
        """Without those that name a memory or a project which the caller's token does not open."""

        def is_open(name: str, value: Any) -> bool:
            if name == "project":
                return self.opens(str(value))
            named = set(_MEMORY_KEY.findall(f"{name} {value}" if name != "content" else ""))
            found = memories.get_many(db, named).values() if named else ()
            return sum(map(self.sees, found)) == len(named)

        return {n: value for n, value in fields.items() if not self.grant or is_open(n, value)}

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
        if self.grant:
            self.check_write(_only_space_of(self.projects, project) or LOCAL, project)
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
    grant: Grant | None = None
    """Set if it came with a named token. It then has no `place`, and so no folder."""

    @cached_property
    def conversation(self) -> Known:
        """What the hooks have noted of that agent's conversation."""
        if self.grant and self.grant.is_remote:
            return Known(origin.REMOTE_HOST, marks=[READ_WEB])
        if self.grant:  # It may be any that is open here, and must not pass for one of them.
            return Known(marks=conversation.known(self.home, Agent(), self.agent_in or "").marks)
        project = self.place.project if self.place else ""
        return conversation.known(self.home, self.agent, project) if self.agent else Known()

    def signed(self, key: str, fields: Mapping[str, Any]) -> Mapping[str, Any]:
        """The fields of a change to a memory, with its origin. Refuses what a token may not do."""
        if self.grant:
            with self.store.read() as db:
                before = self.find(db, key).project if memories.get(db, key) else None
                for project in {before, fields.get("project", before or GLOBAL)}:
                    if project is not None:
                        self.scope(db).check_write(space_of(key), project)
        if not self.agent:
            return fields
        host, session, _ = self.conversation
        by = origin.Origin("agent", host, session and conversation_of(session))
        return {**fields, origin.FIELD: str(by)}

    def scope(self, db: Db) -> Scope:
        return Scope(self.user_id, self.namespace, self.projects(db), self.agent_in, self.grant)

    def projects(self, db: Db) -> Projects:
        here: dict[object, Projects] = db.kept
        if self.place not in here:
            here[self.place] = Projects(db, self.place, rosters.closed_to(db, self.home.link))
        return here[self.place]

    def find(self, db: Db, reference: str) -> Memory:
        """The memory that the caller means by an id."""
        scope = self.scope(db) if self.grant or self.agent_in is not None else None
        return find_memory(db, reference, scope.sees if scope and scope.reach else None)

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
        fields = self.signed(key, fields) if key.startswith(MEMORY_PREFIXES) else fields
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

    def set_each(
        self, transaction: Transaction, fields: Mapping[str, Mapping[str, Any]]
    ) -> list[tuple[Change, list[Change]]]:
        """`fields` is by key. Returns each new change, with those that its key had before."""
        held = changes.of_keys(transaction.db, [key for key, own in fields.items() if own])
        written = [(self.change(key, fields[key], own), own) for key, own in held.items()]
        transaction.add(new for new, _ in written)
        return written
