"""The `handovers` table: which keys are hand-overs. What they say is read from their changes."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from sqlalchemy import delete, select

from ygg.domain.handover import Handover, handover_of, quotes
from ygg.domain.keys import successor
from ygg.domain.memory import project_key
from ygg.store.log import changes
from ygg.store.sqlite.sql import Db, Prepared, each, inserter, listed
from ygg.store.sqlite.tables import handovers
from ygg_sync.change import Change, is_local, tombstone, write
from ygg_sync.merge import TEXT_FIELD, Folded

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
        handover = handover_of(changes.of_key(db, key)) if is_wanted else None
        if handover and not handover.is_withdrawn:
            yield key, handover


def quoting(db: Db, histories: Iterable[list[Change]]) -> dict[str, Handover]:
    """Those that quote a text of one of these memories, now or in an earlier turn."""
    said = (change.set.get(TEXT_FIELD) for history in histories for change in history)
    if not (texts := {text for text in said if isinstance(text, str)}):
        return {}
    found = {}
    for key, held in changes.of_keys(db, keys(db)).items():
        if (handover := handover_of(held)) and quotes(held, texts):
            found[key] = handover
    return found


def withdrawals(db: Db, deleted: Iterable[list[Change]]) -> list[Change]:
    """Erases those that quote these memories."""
    return withdrawn(quoting(db, deleted))


def withdrawn(doomed: Mapping[str, Handover]) -> list[Change]:
    """Their conversations get no others. Every machine writes the same changes for that."""
    written = []
    for key, old in doomed.items():
        fields = {"conversation": old.conversation, "at": old.at, "is_withdrawn": True}
        written += [tombstone(key), write(successor(key), int(old.at * 1000), "", fields)]
    return written
