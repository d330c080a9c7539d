"""What is known about projects: their flags, their merges, and the spaces that claim them.

Each space may hold a record of a project. One that is `claimed` puts new memories in that space.
"""

from collections import defaultdict
from collections.abc import Iterable

from sqlalchemy import select

from ygg.domain.memory import project_key
from ygg.domain.spaces import Reach
from ygg.errors import Refusal
from ygg.store import spaces
from ygg.store.sql import Db, Prepared
from ygg.store.tables import projects
from ygg.system.projects import GLOBAL, Place
from ygg_sync.spaces import LOCAL, SHARED, is_named, space_of

_ALL = Prepared(select(projects).order_by(projects.c.key))


class Projects:
    """A project goes by its own name and by every name that was merged into it.

    `place` is where the caller stands, which the spaces' rules are held against.
    """

    def __init__(self, db: Db, place: Place | None = None) -> None:
        self.spaces = spaces.held(db)
        self._place = place
        self._names: dict[str, str] = {}
        self._private: set[str] = set()
        self._merged: dict[str, str] = {}
        self._claims: dict[str, set[str]] = defaultdict(set)
        self._records: dict[str, list[str]] = defaultdict(list)
        for record, name, private, target, claimed in _ALL.rows(db):
            key = project_key(name)
            self._names[key] = name
            self._records[key].append(record)
            if private:
                self._private.add(key)
            if target:
                self._merged.setdefault(key, target)
            if claimed:
                self._claims[key].add(space_of(record))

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

    def place_in(self, name: str) -> Place | None:
        """Where the caller stands, if that is in this project. `global` has no folder."""
        is_here = self._place and self.same(self._place.project or GLOBAL, name)
        return self._place if is_here and not self.same(name, GLOBAL) else None

    def family(self, name: str) -> list[str]:
        """The keys of every name that the project goes by."""
        return sorted(self._with_merged([name]))

    def is_private(self, name: str) -> bool:
        return not self._private.isdisjoint(self.family(name))

    def is_local(self, name: str) -> bool:
        return LOCAL in self.claims(name)

    def records(self, name: str) -> list[str]:
        """The keys of this one name's records, in whichever spaces have one."""
        return self._records.get(project_key(name), [])

    def claims(self, name: str) -> set[str]:
        return {space for key in self.family(name) for space in self._claims.get(key, ())}

    def named_spaces(self, name: str) -> list[str]:
        """Those that claim the project or, if none does, those whose rules match it."""
        claims = self.claims(name) - {LOCAL}
        if claims or not (place := self.place_in(name)):
            return sorted(filter(is_named, claims))
        return [id for id, space in self.spaces.items() if space.takes(place)]

    def space_of(self, name: str) -> str:
        """Where the project's next memory goes. Refuses rather than choose between two spaces."""
        if self.is_local(name):
            return LOCAL
        found = self.named_spaces(name)
        if len(found) > 1:
            both = " and ".join(self.spaces[id].name for id in found)
            raise Refusal(
                f"nothing was saved: the spaces {both} both claim the project {name!r}. "
                "Choose one with `ygg space move PROJECT SPACE`"
            )
        return found[0] if found else SHARED

    def label(self, name: str) -> str:
        """The name of its space, local or not, or of each if several claim it."""
        return ", ".join(self.spaces[id].name for id in self.named_spaces(name)) or SHARED

    def in_space(self, space: str) -> list[str]:
        """The projects that it claims."""
        claimed = (key for key, claims in self._claims.items() if space in claims)
        return sorted({self.resolve(self._names[key]) for key in claimed})

    def reach(self, current: str | None) -> Reach | None:
        """What is seen from a project: its own space, and `global`. None is everything."""
        if not self.spaces:
            return None
        own = self.named_spaces(current) if current else []
        elsewhere = [key for key, claims in self._claims.items() if any(map(is_named, claims))]
        return Reach(
            spaces=tuple(own or (SHARED, LOCAL)),
            except_projects=() if own else tuple(sorted(self._with_merged(elsewhere))),
            projects=tuple(sorted(self._with_merged([GLOBAL, current or GLOBAL]))),
            also_in=(SHARED, LOCAL, *self.named_spaces(GLOBAL)),
        )

    def _with_merged(self, names: Iterable[str]) -> set[str]:
        own = {project_key(self.resolve(name)) for name in names}
        return own | {key for key in self._merged if project_key(self.resolve(key)) in own}

    def hidden_from(self, current: str | None) -> list[str]:
        """The private projects other than the current one."""
        own = self.family(current) if current else ()
        return sorted(self._with_merged(self._private).difference(own))

    def flagged(self) -> list[str]:
        return [self._names[key] for key in sorted(self._private | self._claims.keys())]
