"""Which spaces each peer is granted. Each side keeps its own list, and only that widens it."""

from collections.abc import Collection, Iterable, Sequence
from typing import Protocol

from ygg_sync.digest import Fingerprint
from ygg_sync.link.errors import LinkRefusal
from ygg_sync.link.lanes import Replicas
from ygg_sync.link.peers import Peer
from ygg_sync.spaces import LOCAL, MAX_SPACES, SHARED


class Holdings(Replicas, Protocol):
    """The store, as the link sees it."""

    def names(self) -> dict[str, str]:
        """Of the spaces that this machine holds, by id."""

    def left(self) -> set[str]: ...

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
        asked = name.strip().casefold()
        same = [asked] if asked in names else [i for i in names if names[i].casefold() == asked]
        if asked == LOCAL:
            raise LinkRefusal("local memories never leave this machine")
        if len(same) > 1:
            raise LinkRefusal(f"several spaces are called {name!r}. Give its id: {', '.join(same)}")
        if not same:
            known = ", ".join(each for each in names.values() if each != LOCAL)
            raise LinkRefusal(f"there is no space {name[:64]!r}. There are: {known}")
        found += same
    return list(dict.fromkeys(found))


def in_common(peer: Peer) -> list[str]:
    """As of the last contact."""
    offered = [SHARED] if peer.offered is None else peer.offered
    return sorted(set(peer.spaces).intersection(offered))


def worth_taking(peer: Peer, offered: Iterable[str], known: set[str]) -> list[str]:
    """The offered spaces that are new to this machine.

    Listing one of those gives nothing away. For one that is `known`, held or left, an offer could
    be a guess at its id, so only the person can list it.
    """
    new = sorted(set(offered) - known - {SHARED, *peer.spaces, *peer.withheld})
    return new[: max(0, MAX_SPACES - len(known))]


def change(peer: Peer, space: str, *, is_granted: bool) -> None:
    if peer.offered is None and (space == SHARED) != is_granted:
        raise LinkRefusal(
            f"{peer.name} ran a ygg that knows only the shared space when it was last reached. "
            "Update it and run `ygg link --sync`, or cut it off with `ygg unlink`"
        )
    peer.spaces, peer.withheld = (
        [each for each in listed if each != space] for listed in (peer.spaces, peer.withheld)
    )
    (peer.spaces if is_granted else peer.withheld).append(space)
