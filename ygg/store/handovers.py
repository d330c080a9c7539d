"""The `handovers` table: which keys are hand-overs. What they say is read from their changes."""

from collections.abc import Collection, Iterator

from sqlalchemy import delete, select

from ygg.domain.handover import Handover, handover_of
from ygg.domain.memory import project_key
from ygg.store import changes
from ygg.store.clauses import each, inserter
from ygg.store.sql import Db, Prepared, listed
from ygg.store.tables import handovers
from ygg_sync.change import is_local
from ygg_sync.merge import Folded

_PUT = inserter(handovers, replace=True)
_DROP = Prepared(delete(handovers).where(handovers.c.key.in_(each())))
_ALL = Prepared(select(handovers).order_by(handovers.c.at.desc(), handovers.c.key))


def put(db: Db, key: str, folded: Folded | None) -> None:
    """A hand-over that cannot be read gets a row too, so that it expires."""
    if not folded or (is_local(key) and "conversation" not in folded.fields):
        _DROP.run(db, listed([key]))
        return
    project, at = folded.fields.get("project", ""), folded.fields.get("at")
    is_time = isinstance(at, int | float) and 0 <= at <= folded.last_stamp / 1000
    _PUT.run(db, key, project, at if is_time else folded.last_stamp / 1000)


def keys(db: Db) -> set[str]:
    return {key for key, _, _ in _ALL.rows(db)}


def older_than(db: Db, oldest: float) -> list[str]:
    return [key for key, _, at in _ALL.rows(db) if at < oldest]


def newest_first(db: Db, projects: Collection[str] | None = None) -> Iterator[tuple[str, Handover]]:
    """Each with its key. `projects` holds project keys."""
    for key, project, _ in _ALL.rows(db):
        is_wanted = projects is None or project_key(project) in projects
        if is_wanted and (handover := handover_of(changes.of_key(db, key))):
            yield key, handover
