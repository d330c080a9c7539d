"""What happened: the chats and the saved memories, in one list by time."""

from typing import Literal

from ygg.domain import chat as chats
from ygg.domain import origin
from ygg.domain.history import TRAIL_NODE
from ygg.domain.origin import Origin
from ygg.domain.shapes import Activity, Event, ListedChat, Record
from ygg.errors import Refusal, YggError
from ygg.operations.chats import finding
from ygg.operations.memories import listing, recall
from ygg.store.context import Context
from ygg.store.log import changes
from ygg_sync import merge


def activity(
    context: Context,
    query: str = "",
    project: str | None = None,
    only: Literal["chats", "memories"] | None = None,
    limit: int = 50,
) -> Activity:
    """The newest or, with a query, the best matches of each kind. Newest first in both cases."""
    listing.check_count("limit", limit, 1)
    saved: list[Record]
    if only == "chats":
        saved = []
    elif query.strip():
        saved = [*recall.browse(context, query, project, archived=True, limit=limit)]
    else:
        saved = listing.list_memories(context, project, archived=True, limit=limit + 1)
    try:
        held, problem = [] if only == "memories" else _chats(context, query, project, limit), None
    except YggError as error:  # The memories can be listed whatever is wrong with the chats' file.
        held, problem = [], str(error)
    events = _saves(context, saved) + [
        Event(
            at=chat["ended_at"], by="agent", host=chat["host"], machine=chat["machine"], chat=chat
        )
        for chat in held
    ]
    events.sort(key=lambda event: event["at"], reverse=True)
    if query.strip():
        return {"events": events, "has_more": limit in (len(saved), len(held)), "problem": problem}
    return {"events": events[:limit], "has_more": len(events) > limit, "problem": problem}


def _chats(context: Context, query: str, project: str | None, limit: int) -> list[ListedChat]:
    if not query.strip():
        return finding.list_chats(context, project, limit=limit + 1)
    if query.strip().lower().startswith(chats.ID_PREFIX):
        with finding.view(context) as seen:
            try:
                row, chat = finding.one_opened(seen, query)
            except Refusal:
                return []
            return [finding.listed(seen, row, chat, [])] if seen else []
    return finding.search_chats(context, query, project, limit=limit)


def _saves(context: Context, saved: list[Record]) -> list[Event]:
    """A record names the writer of its present text, who need not be the one that saved it."""
    with context.store.read() as db:
        held = changes.of_keys(db, [record["id"] for record in saved])
    events = []
    for record in saved:
        written = (each for each in held.get(record["id"], ()) if each.node != TRAIL_NODE)
        for first in merge.in_order(written)[:1]:
            by, host, _ = Origin.parse(origin.written_in(first))
            machine = "" if first.node == origin.IMPORT_NODE else first.node
            events.append(
                Event(at=record["created_at"], by=by, host=host, machine=machine, memory=record)
            )
    return events
