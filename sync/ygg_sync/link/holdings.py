"""What the link needs of the store."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Protocol

from ygg_sync.digest import Fingerprint
from ygg_sync.link.errors import LinkRefusal
from ygg_sync.link.protocol.multiplexer import Replicas
from ygg_sync.roster import Roster
from ygg_sync.space_keys import LOCAL, called


class Holdings(Replicas, Protocol):
    """The store, as the link sees it."""

    def names(self) -> dict[str, str]:
        """Of the spaces that this machine holds, by id."""

    def rosters(self) -> Mapping[str, Roster]:
        """Of each space that it holds, but `local`. Cheap, unless one of them has changed."""

    def left(self) -> dict[str, int]:
        """Each space that it has left, with the turn of that entry."""

    def join(self, spaces: Sequence[str], /) -> None:
        """Hold these from now on, even if they were left."""

    def position(self, spaces: Sequence[str], /) -> tuple[int, Fingerprint]:
        """A number that grows with each change stored, and these spaces' summed root then."""

    def known_damage(self) -> str:
        """Why the roots may cover changes that cannot be read. Empty if nothing is known."""

    def in_conflict(self, keys: Collection[str], /) -> list[str]: ...

    def count_after(self, position: int, spaces: Sequence[str], /) -> int:
        """Lets the status say how many changes wait for a peer. Syncing never relies on it."""


def ids_of(wanted: Iterable[str], names: dict[str, str]) -> list[str]:
    """Of the spaces that a person named."""
    found = []
    for name in wanted:
        if (same := called(names, name)) == [LOCAL]:
            raise LinkRefusal("local memories never leave this machine")
        if len(same) > 1:
            raise LinkRefusal(f"several spaces are called {name!r}. Give its id: {', '.join(same)}")
        if not same:
            known = ", ".join(each for each in names.values() if each != LOCAL)
            raise LinkRefusal(f"there is no space {name[:64]!r}. There are: {known}")
        found += same
    return list(dict.fromkeys(found))
