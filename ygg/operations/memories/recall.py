"""Searching, in one project or in all."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

from ygg.domain.applicability import current_statuses, holds_at
from ygg.domain.jsontype import Json
from ygg.domain.memory import FOLLOW_UP, STATUS, Memory
from ygg.domain.origin import By
from ygg.domain.shapes import Hit, Record
from ygg.errors import Refusal
from ygg.operations.hooks.applicability import may_come
from ygg.operations.memories import successors
from ygg.operations.memories.listing import Only, check_count, in_state, written
from ygg.operations.memories.records import records
from ygg.search import gate, ranking, semantic, upkeep
from ygg.search.query import Query, parse
from ygg.search.ranking import Ranked
from ygg.search.rivals import BINDING, Rival
from ygg.store.context import Context
from ygg.store.placing import spaces
from ygg.store.projections import queries
from ygg.store.projections.memories import Filter
from ygg.store.sqlite.sql import Db
from ygg.system.places import off_list
from ygg.system.places.projects import GLOBAL, Place

MAX_QUERY_BYTES = 8 * 1024
# Room for duplicates, which are shown once, and for near-ties to change places.
_SPARE_MATCHES = 10
# How long a model may take before keywords answer alone. A hook holds up the agent.
_SEARCH_WAIT_S, _PROMPT_WAIT_S = 2.0, 0.5
# Anything shorter is more likely the start of a word.
_SHORTEST_LIKELY_ID = 4


def search(
    context: Context,
    query: str,
    project: str | None = None,
    current_project: str | None = None,
    scope: str | None = None,
    type: str | None = None,
    tag: str | None = None,
    namespaces: Sequence[str] | None = None,
    limit: int = 5,
    as_you_type: bool = False,
    archived: bool = False,
    include_private: bool = False,
    count_use: bool = True,
    explain: bool = False,
    space: str | None = None,
    only: Only | None = None,
    since: float | None = None,
    until: float | None = None,
    by: By | None = None,
    chat: str | None = None,
    with_newer: bool = True,
    with_copies: bool = False,
) -> list[Hit]:
    """With no `project`: everywhere but in private projects other than the current one.

    It sees the space of `project`, or else of the current one, and `global`. A person looks
    elsewhere with `space`, and everywhere with `include_private`.
    With no query, any filter but the project lists the newest. See `written` for the last four.
    `as_you_type` takes the last word as unfinished; `archived` includes the archived memories.
    `with_newer` marks the hits that a newer memory may have overturned.
    Of memories with one text, only the first is given, unless it is `with_copies`.
    """
    check_count("limit", limit, 1)
    query = _cut(query)
    _renew_index(context)
    writing = written(context, since, until, by, chat)
    meaning = semantic.meaning_of(
        context, query, _SEARCH_WAIT_S, project, current_project, space=space
    )
    with context.store.read() as db:
        door = context.scope(db)
        projects = door.projects
        narrower = {
            "namespaces": namespaces or [context.namespace],
            "projects": None if project is None else projects.in_and_around(project),
            "spaces": None if space is None else [spaces.find(db, space)],
            "scope": scope,
            "type": type,
            "tag": tag,
            **in_state(archived, only),
            **writing,
        }
        if include_private:
            where = door.current(**narrower)
        else:
            anywhere = {} if space is None else {"reach": None}
            where = door.seen_from(project or current_project, **narrower, **anywhere)
        parsed = parse(db, query, as_you_type=as_you_type)
        here = projects.family(current_project) if current_project and project is None else []
        if not query.strip() and (type or tag or writing):
            shown = _listed(db, where, here, limit)
        else:
            found = ranking.find(db, parsed, where, limit, meaning)
            found = found if with_copies else _distinct(found)
            shown = _settled(context, db, found[: limit + _SPARE_MATCHES], here)[:limit]
        newer = _rivals(context, db, shown) if with_newer else {}
        shown = _newest_first(shown, newer)
        hits = _hits(context, db, shown, newer, count_use)
        return _explained(hits, shown, parsed) if explain else hits


def browse(
    context: Context,
    query: str,
    project: str | None = None,
    type: str | None = None,
    tag: str | None = None,
    archived: bool = False,
    space: str | None = None,
    only: Only | None = None,
    limit: int = 50,
) -> list[Record]:
    """A search for a person who is typing: nothing is hidden, no use counts, and an id is found."""
    filters: Json = {"type": type, "tag": tag, "archived": archived, "space": space, "only": only}
    filters |= {"as_you_type": True, "include_private": True, "with_copies": True}
    filters |= {"count_use": False, "with_newer": False, "explain": True}
    hits = search(context, query, project, limit=limit, **filters)
    with context.store.read() as db, suppress(Refusal):
        if not hits or len(query.strip()) >= _SHORTEST_LIKELY_ID:
            named = records(context, db, [context.find(db, _cut(query))])
            return [*named, *(hit for hit in hits if hit["id"] != named[0]["id"])][:limit]
    return [*hits]


def relevant(
    context: Context,
    prompt: str,
    current_project: str | None = None,
    exclude: Sequence[str] = (),
    limit: int = 3,
    count_use: bool = True,
) -> list[Hit]:
    """What is worth showing beside a prompt unasked, leaving out the ids in `exclude`."""
    check_count("limit", limit, 1)
    parts = [_cut(part) for part in gate.parts_of(prompt)]
    if not parts:
        return []
    # One vector is all that there is time for: of what was typed, if that can be told.
    gist = "\n".join(parts[:-1]) or parts[0]
    meaning = semantic.meaning_of(context, gist, _PROMPT_WAIT_S, current_project)
    with context.store.read() as db:
        scope = context.scope(db)
        projects, where = scope.projects, scope.seen_from(current_project)
        here = projects.family(current_project) if current_project else []
        worthy: list[Ranked] = []
        for number, part in enumerate(parts):
            parsed = parse(db, part, loose=False)
            found = ranking.find(db, parsed, where, limit, None if number else meaning)
            if current_project:
                found = [each for each in found if may_come(each.memory, projects, current_project)]
            best = _settled(context, db, _distinct(found, exclude)[: limit + _SPARE_MATCHES], here)
            worthy += gate.worth_showing(parsed, best, limit)
        # Those already shown keep their places, or a repeated prompt would dig up ever worse ones.
        shown = _distinct(worthy, exclude)[:limit]
        newer, by_key = _rivals(context, db, shown), {each.memory.key: each for each in shown}
        fresh = successors.together([each.memory for each in shown], newer, exclude, limit)
        return _hits(context, db, [by_key.get(m.key, Ranked(m)) for m in fresh], newer, count_use)


def bootstrap(
    context: Context, project: str = GLOBAL, query: str = "", limit: int = 5
) -> list[Hit]:
    """What to know first: matches for the query, pins, the status, follow-ups, rules, news."""
    check_count("limit", limit, 1)
    most, query = limit + _SPARE_MATCHES, _cut(query)
    meaning = semantic.meaning_of(context, query, _SEARCH_WAIT_S, project)
    with context.store.read() as db:
        where = context.scope(db).of_project(project)
        found = ranking.find(db, parse(db, query), where, limit, meaning) if query else []
        place = context.projects(db).place_in(project)
        rest = map(Ranked, _standing_news(db, where, most, place))
        shown = _distinct([*_settled(context, db, found[:most], []), *rest])[:limit]
        newer = _rivals(context, db, shown)
        return _hits(context, db, _newest_first(shown, newer), newer, count_use=True)


def _standing_news(db: Db, where: Filter, most: int, place: Place | None) -> list[Memory]:
    def newest(limit: int, **narrower: Any) -> list[Memory]:
        package = place.package if place else ""
        return queries.newest(db, replace(where, **narrower), limit, package=package)

    return [
        *(memory for memory in newest(most, pinned=True) if holds_at(memory, place)),
        *current_statuses(newest(4 * most, type=STATUS), place)[:1],
        *newest(most, type=FOLLOW_UP),
        *newest(most, type="convention"),
        *(memory for memory in newest(4 * most) if memory.type not in (STATUS, FOLLOW_UP)),
    ]


def _listed(db: Db, where: Filter, here: list[str], limit: int) -> list[Ranked]:
    """The current project's and the global ones first. Solved follow-ups are left out."""
    own = queries.newest(db, replace(where, projects=[*here, GLOBAL]), limit) if here else []
    every = queries.newest(db, where, limit)
    return _distinct(map(Ranked, own + every))[:limit]


def ranked(context: Context, query: str, where: Filter, limit: int, project: str) -> list[Ranked]:
    """By the query alone, so that asking again gives the same order."""
    query = _cut(query)
    _renew_index(context)
    meaning = semantic.meaning_of(context, query, _SEARCH_WAIT_S, project)
    with context.store.read() as db:
        return ranking.find(db, parse(db, query), where, limit, meaning)


def _cut(text: str) -> str:
    return text.encode(errors="ignore")[:MAX_QUERY_BYTES].decode(errors="ignore")


def _renew_index(context: Context) -> None:
    """The daemon does this when it starts; elsewhere, upkeep would come after the answer."""
    if not context.in_daemon:
        upkeep.renew_index(context.store)


def _distinct(matches: Iterable[Ranked], preferred: Sequence[str] = ()) -> list[Ranked]:
    """Of copies, the first stays, unless a later one is preferred."""
    distinct: dict[tuple[str, ...], Ranked] = {}
    for match in matches:
        memory = match.memory
        identity = (memory.project_key, memory.type, memory.content, memory.exact_subject)
        if identity not in distinct or memory.key in preferred:
            distinct[identity] = match
    return list(distinct.values())


def _settled(context: Context, db: Db, matches: list[Ranked], here: list[str]) -> list[Ranked]:
    uses = context.store.uses.of(db, [match.memory.key for match in matches])
    return ranking.break_ties(matches, uses, context.clock(), here)


def _rivals(context: Context, db: Db, shown: list[Ranked]) -> dict[str, Rival]:
    return successors.rivals_of(context, db, [match.memory for match in shown])


def _newest_first(shown: list[Ranked], newer: dict[str, Rival]) -> list[Ranked]:
    """Rival rules stand together, where the best of them did. Lessons keep their ranks."""
    groups: dict[str, list[Ranked]] = {}
    for match in shown:
        rival = newer.get(match.memory.key) if match.memory.type in BINDING else None
        groups.setdefault((rival.newer if rival and rival.reason else match.memory).key, []).append(
            match
        )
    return [
        m for each in groups.values() for m in sorted(each, key=lambda m: m.memory.recency)[::-1]
    ]


def _hits(
    context: Context, db: Db, shown: list[Ranked], newer: dict[str, Rival], count_use: bool
) -> list[Hit]:
    hits = cast(list[Hit], records(context, db, [match.memory for match in shown]))
    successors.note_on(context, db, hits, newer)
    if count_use and not off_list.covering(context.home, context.place):
        context.store.uses.count((match.memory.key for match in shown), context.clock())
    for hit, match in zip(hits, shown, strict=True):
        # A word's weight comes from the whole store, and would tell a token what else is there.
        score, lexical = (0.0, 0.0) if context.grant else (match.score, match.lexical)
        hit.update({"score": score, "lexical_score": lexical})
        if match.cosine is not None:
            hit.update({"vector_score": match.cosine, "nearest": not match.lexical})
    return hits


def _explained(hits: list[Hit], shown: list[Ranked], query: Query) -> list[Hit]:
    for hit, match in zip(hits, shown, strict=True):
        hit["explain"] = {"parts": match.parts, "terms": ranking.matched_terms(query, match)}
    return hits
