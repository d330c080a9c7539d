"""How many chats a space or a project has, for lists and previews. Every owner's count."""

from collections import Counter, defaultdict
from collections.abc import Collection
from typing import NamedTuple

from ygg.store.chats import index, placing
from ygg.store.context import Context
from ygg_sync.space_keys import LOCAL, space_of


class Census(NamedTuple):
    held: Counter[str]
    """By the space that they are in."""
    kept_local: Counter[str]
    """The local ones, by the space of their project."""
    consents: set[str]
    projects: defaultdict[str, set[str]]
    """By space, the keys of the projects of those that are in it."""


def none() -> Census:
    return Census(Counter(), Counter(), set(), defaultdict(set))


def take(context: Context, projects: Collection[str] | None = None) -> Census:
    census = none()
    if store := context.store.chats():
        with store.read() as db:
            census.consents.update(placing.consents(db))
            rows = index.newest_first(db) if projects is None else index.of_projects(db, projects)
            for row in rows:
                census.held[space := space_of(row.key)] += 1
                census.kept_local[row.home] += space == LOCAL
                census.projects[space].add(row.project_key)
    return census
