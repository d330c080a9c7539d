"""Keeping the table of which spaces have memories of each project."""

from collections.abc import Collection

from sqlalchemy import bindparam, delete, insert

from ygg.store.projections import memories
from ygg.store.projections.memories import Filter
from ygg.store.sqlite import state
from ygg.store.sqlite.sql import Db, Prepared
from ygg.store.sqlite.tables import placements

Placement = tuple[str, str]
"""A project's key, and a space."""

_PUT = Prepared(insert(placements).prefix_with("OR IGNORE"))
_DROP = Prepared(delete(placements).where(*(one == bindparam(one.name) for one in placements.c)))
_DROP_ALL = Prepared(delete(placements))


def update(db: Db, present: Collection[Placement], earlier: Collection[Placement]) -> None:
    """After the memories are written. `earlier` is where those that changed were before."""
    before = db.total_changes
    _PUT.run_each(db, [each for each in present if each not in earlier])
    for project, space in set(earlier).difference(present):
        if not memories.exist(db, Filter(projects=[project], spaces=[space], archived=None)):
            _DROP.run(db, project, space)
    if db.total_changes != before:
        state.renew_version(db)


def rebuild(db: Db) -> None:
    _DROP_ALL.run(db)
    _PUT.run_each(db, memories.placements(db))
    state.renew_version(db)
