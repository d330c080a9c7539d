"""What tells one repository from another of the same name: its remotes and its root commits.

A project's record holds them as fields, `remote:host/owner/name` and `root:COMMIT`.
"""

from collections.abc import Iterable, Mapping
from pathlib import PurePath
from typing import NamedTuple

from ygg.domain.limits import MAX_NAME_CHARACTERS
from ygg.system.places.projects import BY_CHECKOUT, BY_ORIGIN, Place
from ygg.system.places.remotes import plain_remote

REMOTE, ROOT = "remote:", "root:"


class Traces(NamedTuple):
    remotes: frozenset[str] = frozenset()
    roots: frozenset[str] = frozenset()

    @classmethod
    def of_fields(cls, fields: Iterable[str]) -> "Traces":
        names = list(fields)
        remotes, roots = (
            frozenset(name.removeprefix(kind) for name in names if name.startswith(kind))
            for kind in (REMOTE, ROOT)
        )
        return cls(remotes, roots)

    def differ_from(self, place: Place) -> bool:
        """Whether the place is surely another repository. In doubt, one name is one project."""
        if place.root_commit in self.roots or not self.remotes.isdisjoint(place.remotes):
            return False
        if place.root_commit and self.roots:
            # With no remote on either side, it may be one folder whose history was begun anew.
            return bool(place.origin or self.remotes)
        # The host is left out, since it may be an alias from the user's ssh configuration.
        known = {owner_and_name(remote) for remote in self.remotes}
        return bool(place.origin and known) and owner_and_name(place.origin) not in known

    def share_owner_or_name(self, origin: str) -> bool:
        owner, name = owner_and_name(origin)
        return any(
            pair[0] == owner or pair[1] == name for pair in map(owner_and_name, self.remotes)
        )


def is_named_by_git(place: Place) -> bool:
    """A name that a person gave, by a marker or the environment, is taken as it is."""
    return place.named_by in (BY_ORIGIN, BY_CHECKOUT)


def fields_of(place: Place) -> list[str]:
    found = ((REMOTE, place.origin), (ROOT, place.root_commit))
    return [kind + value for kind, value in found if 0 < len(value) <= MAX_NAME_CHARACTERS]


def as_lines(fields: Mapping[str, object]) -> str:
    """Those of a record's fields that are traces, as the store keeps them."""
    names = (name for name, is_set in fields.items() if is_set is True and "\n" not in name)
    return "\n".join(sorted(name for name in names if name.startswith((REMOTE, ROOT))))


def owner_and_name(remote: str) -> tuple[str, str]:
    *above, name = plain_remote(remote).split("/")
    return above[-1] if above else "", name


def longer_names(place: Place) -> list[str]:
    """For a repository whose own name is taken, the shortest first."""
    owner = owner_and_name(place.origin)[0] or PurePath(place.top).parent.name
    last = place.origin or f"{place.project}-{place.root_commit[:8]}"
    return [f"{owner}/{place.project}", last] if owner else [last]
