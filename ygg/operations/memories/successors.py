"""Showing memories together with the newer ones that may have overturned them."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from ygg.domain.memory import Memory
from ygg.domain.shapes import Hit, Shown
from ygg.operations.memories.records import records
from ygg.search import rivals
from ygg.search.rivals import Rival
from ygg.store.context import Context
from ygg.store.sqlite.sql import Db


def rivals_of(context: Context, db: Db, shown: Sequence[Memory]) -> dict[str, Rival]:
    scope, by_project = context.scope(db), defaultdict(list)
    for memory in shown:
        if memory.type in rivals.TYPES and not memory.archived:
            by_project[memory.project_key].append(memory)
    return {
        key: rival
        for project, own in by_project.items()
        for key, rival in rivals.among(db, own, scope.of_project(project)).items()
    }


def note_on(
    context: Context, db: Db, shown: Sequence[Hit | Shown], found: dict[str, Rival]
) -> None:
    ids = {each["id"] for each in shown}
    for each in shown:
        if rival := found.get(each["id"]):
            if rival.reason:
                each["earlier_than"] = rival.newer.key
            if rival.newer.key not in ids:
                [each["newer"]] = records(context, db, [rival.newer])


def together(
    wanted: Sequence[Memory], found: dict[str, Rival], known: Collection[str], limit: int
) -> list[Memory]:
    """For what comes unasked: at most `limit`, each after its rival, and none that is `known`.

    One that only shares a subject displaces nothing, unless it is about the best match.
    """
    taken: dict[str, Memory] = {}
    room = limit - sum(each.key not in known for each in wanted)
    for place, memory in enumerate(wanted):
        both = [memory]
        if (rival := found.get(memory.key)) and rival.newer.key not in (*known, *taken):
            is_spare = room > 0 or rival.newer in wanted or (not place and limit > 1)
            both = [rival.newer, memory] if rival.reason or is_spare else both
            room -= len(both) > 1 and rival.newer not in wanted
        taken |= {each.key: each for each in both if each.key not in known}
    return list(taken.values())[:limit]
