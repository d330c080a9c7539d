"""What is known about projects: replicated flags and merges, and this machine's `local` flags."""

from sqlalchemy import select

from ygg.domain.memory import project_key
from ygg.store import state
from ygg.store.sql import Db, Prepared
from ygg.store.tables import projects

LOCAL_TOPIC = "local_project"
_ALL = Prepared(select(projects.c.name, projects.c.private, projects.c.merged_into))


class Projects:
    """A project goes by its own name and by every name that was merged into it."""

    def __init__(self, db: Db) -> None:
        rows = _ALL.rows(db)
        self._local = state.all_of(db, LOCAL_TOPIC)
        self._names: dict[str, str] = {project_key(name): name for name, _, _ in rows} | self._local
        self._private = {project_key(name) for name, private, _ in rows if private}
        self._merged = {project_key(name): target for name, _, target in rows if target}

    def resolve(self, name: str) -> str:
        seen: list[str] = []
        while (key := project_key(name)) in self._merged:
            if key in seen:  # Two machines merged opposite ways while apart.
                return self._names[min(seen[seen.index(key) :])]
            seen.append(key)
            name = self._merged[key]
        return name

    def same(self, one: str, other: str) -> bool:
        return project_key(self.resolve(one)) == project_key(self.resolve(other))

    def family(self, name: str) -> list[str]:
        """The keys of every name that the project goes by."""
        own = project_key(self.resolve(name))
        return sorted({own, *(key for key in self._merged if self.same(key, own))})

    def is_private(self, name: str) -> bool:
        return not self._private.isdisjoint(self.family(name))

    def is_local(self, name: str) -> bool:
        return not self._local.keys().isdisjoint(self.family(name))

    def hidden_from(self, current: str | None) -> list[str]:
        """The private projects other than the current one."""
        private = {key for name in self._private for key in self.family(name)}
        return sorted(private - set(self.family(current) if current else ()))

    def flagged(self) -> list[str]:
        return [self._names[key] for key in sorted(self._private | self._local.keys())]
