"""What there is to filter by, and how many memories a filter leaves."""

from ygg.domain.jsontype import Json
from ygg.operations.narrowing import Only, in_state
from ygg.store import memories, queries, spaces
from ygg.store.context import Context
from ygg.store.projects import Projects

# More than anyone reads through in a menu.
_MOST_TAGS = 500


def facets(context: Context, archived: bool = False) -> Json:
    """Names with their counts, largest first. `archived` includes the archived memories."""
    with context.store.read() as db:
        where = context.scope(db).all(archived=None if archived else False)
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
        where = context.scope(db).all(
            projects=None if project is None else Projects(db).family(project),
            type=type,
            tag=tag,
            spaces=None if space is None else [spaces.find(db, space)],
            **in_state(archived, only),
        )
        return memories.count(db, where)
