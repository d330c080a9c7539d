"""Looking at memories without a query, and counting what there is to filter by."""

from typing import Literal, cast

from ygg.domain.handover import conversation_of
from ygg.domain.jsontype import Json
from ygg.domain.memory import fold, meant_by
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
        where = context.scope(db).current(
            namespaces=None if every_namespace else [context.namespace],
            projects=None if project is None else Projects(db).family(project),
            spaces=None if space is None else [spaces.find(db, space)],
            type=type,
            tag=tag,
            subjects=() if subject is None else meant_by(subject),
            **in_state(archived, only),
            **written(context, since, until, by, chat),
        )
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


# More than anyone reads through in a menu.
_MOST_TAGS = 500


def facets(context: Context, archived: bool = False) -> Json:
    """Names with their counts, largest first. `archived` includes the archived memories."""
    with context.store.read() as db:
        where = context.scope(db).current(archived=None if archived else False)
        return {
            "project": list(memories.count_by(db, where, "project").items()),
            "type": list(memories.count_by(db, where, "type").items()),
            "tag": list(queries.most_used_tags(db, where, _MOST_TAGS).items()),
            "conflicts": memories.count(db, context.scope(db).all(conflict=True)),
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
        where = context.scope(db).current(
            projects=None if project is None else Projects(db).family(project),
            type=type,
            tag=tag,
            spaces=None if space is None else [spaces.find(db, space)],
            **in_state(archived, only),
        )
        return memories.count(db, where)
