"""Looking at memories without a query, and counting what there is to filter by."""

from dataclasses import replace
from typing import Literal, cast

from ygg.domain.dismissals import is_dismissed
from ygg.domain.handover import conversation_of
from ygg.domain.jsontype import Json
from ygg.domain.memory import WAITS, fold, meant_by
from ygg.domain.origin import By
from ygg.domain.shapes import Record, Shown
from ygg.errors import Refusal
from ygg.operations.memories import successors
from ygg.operations.memories.edit import history_entry
from ygg.operations.memories.records import record, records
from ygg.operations.memories.relate import relations_of
from ygg.store.context import Context
from ygg.store.log import changes
from ygg.store.placing import spaces
from ygg.store.placing.projects import Projects
from ygg.store.projections import memories, queries
from ygg.store.projections.memories import Filter
from ygg.store.sqlite.sql import Db

_MAX_COUNT = 2**31

Only = Literal["archived", "pinned"]


def check_count(name: str, value: int, lowest: int) -> None:
    if not lowest <= value < _MAX_COUNT:
        raise Refusal(f"{name} must be a whole number from {lowest} up")


def in_state(archived: bool, only: Only | None) -> Json:
    """The conditions of a filter. `archived` includes those, and `only` leaves out all others."""
    return {"archived": None if archived else False} | ({only: True} if only else {})


def written(
    context: Context, since: float | None, until: float | None, by: By | None, chat: str | None
) -> Json:
    """The conditions on the present text: when, by whom and in which chat it was written."""
    conditions: Json = {"since": since, "until": until, "by": by}
    if chat is not None:
        from ygg.operations.chats import finding

        with finding.view(context) as seen:
            session = finding.one_opened(seen, chat)[1].heading.session
        conditions["conversation"] = conversation_of(session)
    return {name: value for name, value in conditions.items() if value is not None}


def selected(
    context: Context,
    db: Db,
    project: str | None = None,
    type: str | None = None,
    tag: str | None = None,
    archived: bool = False,
    space: str | None = None,
    only: Only | None = None,
    since: float | None = None,
    until: float | None = None,
    by: By | None = None,
    chat: str | None = None,
    subject: str | None = None,
) -> Filter:
    """What the filters of `list` mean, for all that take them."""
    return context.scope(db).current(
        projects=None if project is None else Projects(db).family(project),
        spaces=None if space is None else [spaces.find(db, space)],
        type=type,
        tag=tag,
        subjects=() if subject is None else meant_by(subject),
        **in_state(archived, only),
        **written(context, since, until, by, chat),
    )


def list_memories(
    context: Context,
    project: str | None = None,
    type: str | None = None,
    tag: str | None = None,
    archived: bool = False,
    limit: int = 20,
    offset: int = 0,
    oldest_first: bool = False,
    every_namespace: bool = False,
    space: str | None = None,
    only: Only | None = None,
    since: float | None = None,
    until: float | None = None,
    by: By | None = None,
    chat: str | None = None,
    subject: str | None = None,
) -> list[Record]:
    """Newest first. A limit of 0 means all; `archived` includes those that are not current.

    `subject` may also be a framework's key or path, or a folder of them.
    """
    check_count("limit", limit, 0)
    check_count("offset", offset, 0)
    with context.store.read() as db:
        narrower = (project, type, tag, archived, space, only, since, until, by, chat, subject)
        where = selected(context, db, *narrower)
        where = replace(where, namespaces=None) if every_namespace else where
        found = memories.by_age(db, where, limit or None, offset=offset, oldest_first=oldest_first)
        return records(context, db, found)


def get(context: Context, id: str) -> Record:
    with context.store.read() as db:
        return record(context, db, id)


def show(context: Context, id: str) -> Shown:
    """The record, its relations and, in a conflict, each of the texts as `versions`."""
    with context.store.read() as db:
        memory = context.find(db, id)
        shown = cast(Shown, records(context, db, [memory])[0])
        shown["relations"] = relations_of(db, memory.key)
        successors.note_on(context, db, [shown], successors.rivals_of(context, db, [memory]))
        if memory.conflict and (folded := fold(changes.of_key(db, memory.key))):
            shown["versions"] = [history_entry(head) for head in folded.heads]
            for version in shown["versions"]:
                version["set"] = context.scope(db).shown(db, version["set"])
        return shown


def find_hash(
    context: Context, hash: str, project: str | None = None, type: str | None = None
) -> Record | None:
    """The user's live memory whose text has this SHA-256."""
    try:
        short = int.from_bytes(bytes.fromhex(hash)[:8], signed=True)
    except ValueError:
        return None
    with context.store.read() as db:
        projects = Projects(db)
        for found in records(context, db, memories.with_text_hash(db, short)):
            if (
                found["metadata"]["content_hash"] == hash.lower()
                and found["user_id"] == context.user_id
                and not found["archived"]
                and type in (None, found["type"])
                and (project is None or projects.same(project, found["project"]))
            ):
                return found
    return None


def facets(
    context: Context,
    archived: bool = False,
    project: str | None = None,
    type: str | None = None,
    tag: str | None = None,
    space: str | None = None,
    only: Only | None = None,
) -> Json:
    """Names with their counts, largest first. Each kind is counted under the other filters."""
    with context.store.read() as db:
        where, own = (
            selected(context, db, project, type, tag, archived, space, only),
            context.scope(db),
        )
        by_space = memories.count_by_space(db, replace(where, spaces=None))
        waiting = queries.noting(db, own.all(archived=True), WAITS)
        return {
            "project": [*memories.count_by(db, replace(where, projects=None), "project").items()],
            "type": [*memories.count_by(db, replace(where, type=None), "type").items()],
            "tag": [*queries.count_by_tag(db, replace(where, tag=None)).items()],
            "space": [(id, sum(by_space.get(id, {}).values())) for id in spaces.names(db)],
            "conflicts": memories.count(db, own.all(conflict=True)),
            "waiting": sum(not is_dismissed([each]) for each in waiting),
        }


def count_memories(
    context: Context,
    project: str | None = None,
    type: str | None = None,
    tag: str | None = None,
    archived: bool = False,
    space: str | None = None,
    only: Only | None = None,
) -> int:
    """How many `list_memories` gives with no limit."""
    with context.store.read() as db:
        return memories.count(db, selected(context, db, project, type, tag, archived, space, only))


def list_ids(
    context: Context,
    project: str | None = None,
    type: str | None = None,
    tag: str | None = None,
    archived: bool = False,
    space: str | None = None,
    only: Only | None = None,
) -> list[str]:
    """Their ids, in the same order."""
    with context.store.read() as db:
        where = selected(context, db, project, type, tag, archived, space, only)
        return memories.newest_keys(db, where)
