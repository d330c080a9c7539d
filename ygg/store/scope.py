"""The door: what one call may see, and where the text that it writes goes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ygg.domain.memory import Memory
from ygg.domain.space_rules import Reach
from ygg.store.placing.projects import Projects
from ygg.store.reads.memories import Filter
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

    def of_project(self, name: str, seen_from: str | None = None, **conditions: Any) -> Filter:
        """Without those that a space which does not claim it holds under its name."""
        reach = self.projects.reach(seen_from or name)
        return self.all(**{"projects": self.projects.family(name), "reach": reach, **conditions})

    def seen_from(self, project: str | None, **conditions: Any) -> Filter:
        """Its space and `global`, without the other private projects."""
        hidden, reach = self.projects.hidden_from(project), self.projects.reach(project)
        return self.all(**{"except_projects": hidden, "reach": reach, **conditions})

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
