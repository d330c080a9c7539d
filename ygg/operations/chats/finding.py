"""Listing, searching and opening chats."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import NamedTuple

import msgspec

from ygg.domain import chat as chats
from ygg.domain.chat import Chat
from ygg.domain.handover import has_quote
from ygg.domain.shapes import ListedChat, ShownChat
from ygg.errors import NotFound, Refusal
from ygg.operations.memories.listing import check_count
from ygg.search import chats as ranking
from ygg.search.analysis import STOP_WORDS, split
from ygg.store.chats import index, keys
from ygg.store.chats.index import Row
from ygg.store.context import Context
from ygg.store.placing.projects import Projects
from ygg.store.projections.finding import id_start
from ygg.store.sqlite.sql import Db
from ygg.system.places import anchors
from ygg.system.text import one_line
from ygg_sync.space_keys import space_of

_SNIPPET_LINES, _LINE_CHARACTERS = 2, 200
# A quote has a memory's rarest words, so few index entries need be read.
_QUOTE_ENTRIES, _QUOTE_CANDIDATES = 3000, 10
# Its six words give at least so many terms.
_QUOTE_TERMS = 4


class Selection(NamedTuple):
    """None means any. Times are in Unix seconds, and a chat counts if it was open between them."""

    project: str | None = None
    since: float | None = None
    until: float | None = None
    host: str | None = None
    machine: str | None = None
    file: str | None = None


class View(NamedTuple):
    """One snapshot of the chats, as one caller may see them."""

    db: Db
    projects: Projects
    passes: Callable[[Row], bool]


@contextmanager
def view(
    context: Context, wanted: Selection | None = None, seen_from: str | None = None
) -> Iterator[View | None]:
    """None if there are no chats. An agent sees from its project; a person sees all of theirs."""
    if (context.grant and not context.grant.chats) or not (store := context.store.chats()):
        yield None
        return
    with context.store.read() as memories, store.read() as db:
        projects, agent_in = context.projects(memories), seen_from or context.agent_in
        tests = [context.owns, *_narrowing(context, db, projects, wanted or Selection())]
        if context.grant:
            scope = context.scope(memories)
            tests.append(
                lambda row: not row.is_apart and scope.opens_chat(row.home, row.project_key)
            )
        elif agent_in is not None:
            tests.append(_open_to(projects, agent_in))
        yield View(db, projects, lambda row: all(test(row) for test in tests))


def _open_to(projects: Projects, project: str) -> Callable[[Row], bool]:
    """One that worked in two spaces is for the person alone: no agent may read both."""
    reach, hidden = projects.reach(project), set(projects.hidden_from(project))
    return lambda row: (
        not (row.is_apart or row.project_key in hidden)
        and (reach is None or reach.holds(row.home, row.project_key))
        and row.home not in projects.directory.left
    )


def _narrowing(
    context: Context, db: Db, projects: Projects, wanted: Selection
) -> Iterator[Callable[[Row], bool]]:
    project, since, until, host, machine, file = wanted
    if project is not None:
        family = projects.family(project)
        yield lambda row: row.project_key in family
    if since is not None:
        yield lambda row: row.ended_at >= since
    if until is not None:
        yield lambda row: row.started_at < until
    if host is not None:
        yield lambda row: row.host == host.casefold()
    if machine is not None:
        yield lambda row: row.machine.casefold() == machine.casefold()
    if file is not None:
        paths = {os.path.normpath(file).replace("\\", "/")}
        if context.place and (from_top := anchors.relative(file, context.place)):
            paths.add(from_top)
        rows = index.editing(db, paths)
        yield lambda row: row.row in rows


def list_chats(
    context: Context,
    project: str | None = None,
    since: float | None = None,
    until: float | None = None,
    host: str | None = None,
    machine: str | None = None,
    file: str | None = None,
    limit: int = 20,
) -> list[ListedChat]:
    """Newest first. A limit of 0 means all."""
    check_count("limit", limit, 0)
    with view(context, Selection(project, since, until, host, machine, file)) as seen:
        if not seen:
            return []
        with closing(index.newest_first(seen.db)) as rows:
            chosen = list(islice(once_each(filter(seen.passes, rows)), limit or None))
        return [
            listed(seen, row, chat, [(0, chats.work_of(chat.turns).answer)])
            for row, chat in opened(seen, chosen)
        ]


def search_chats(
    context: Context,
    query: str,
    project: str | None = None,
    since: float | None = None,
    until: float | None = None,
    host: str | None = None,
    machine: str | None = None,
    file: str | None = None,
    limit: int = 5,
) -> list[ListedChat]:
    """The best first. Any text is a query, such as a whole bug report."""
    check_count("limit", limit, 1)
    with view(context, Selection(project, since, until, host, machine, file)) as seen:
        if not seen:
            return []
        parsed = ranking.parse(seen.db, query)
        found = ranking.find(seen.db, parsed, seen.passes, limit)
        return [
            listed(seen, row, chat, ranking.best_lines(parsed, chat, _SNIPPET_LINES))
            for row, chat in opened(seen, once_each(match.row for match in found))
        ]


def show_chat(context: Context, id: str) -> ShownChat:
    """By its id, or any unique start of it."""
    with view(context) as seen:
        row, chat = one_opened(seen, id)
        assert seen
        turns = [msgspec.structs.asdict(turn) for turn in chat.turns]
        return {**listed(seen, row, chat, []), "commit": chat.heading.commit, "turns": turns}


def one_opened(seen: View | None, id: str) -> tuple[Row, Chat]:
    row = one(seen, id)
    if seen and (chat := index.chat(seen.db, row.key)):
        return row, chat
    raise NotFound(f"the chat {chats.id_of(row.key)} is damaged. Run `ygg repair`")


def one(seen: View | None, id: str) -> Row:
    start = id_start(id).removeprefix(chats.ID_PREFIX)
    if not (seen and set(start) <= set("0123456789abcdef")):
        raise NotFound("no chat has the id given. `ygg chats list` shows ids")
    live = (key for line in keys.lines(seen.db, [start]).values() for key in line.live)
    found = list(once_each(filter(seen.passes, index.by_key(seen.db, live))))
    if found[1:]:
        some = ", ".join(chats.id_of(row.key) for row in found[:4])
        raise Refusal(f"the id {chats.ID_PREFIX}{start} is ambiguous: {some}. Give more of it")
    if not found:
        raise NotFound(
            f"no chat has the id {chats.ID_PREFIX}{start[:32]}. `ygg chats list` shows ids"
        )
    return found[0]


def quoting(context: Context, texts: Iterable[str]) -> list[str]:
    """The ids of the chats that hold one of these texts, or a run of its words."""
    found: set[str] = set()
    with view(context) as seen:
        for text in texts if seen else ():
            assert seen
            parsed = ranking.parse(seen.db, " ".join(text.split()))
            ordered, most = split(text)[0], _QUOTE_CANDIDATES
            quotes: dict[str, bool] = {}
            while True:
                best = ranking.find(seen.db, parsed, seen.passes, most, _QUOTE_ENTRIES, most)
                new = (m.row for m in best if m.row.key not in quotes and _has_run(m, ordered))
                quotes |= {row.key: has_quote(chat.text, [text]) for row, chat in opened(seen, new)}
                if 2 * sum(quotes.values()) < most:  # Otherwise there may be more, further down.
                    break
                most *= 4
            found.update(chats.id_of(key) for key, does in quotes.items() if does)
    return sorted(found)


def _has_run(match: ranking.Match, ordered: list[str]) -> bool:
    """Whether it has some of these terms in a row, wherever. That is quicker than opening it."""
    held = bytes(term in match.counts or term in STOP_WORDS for term in ordered)
    return b"\1" * min(len(ordered), _QUOTE_TERMS) in held


def opened(seen: View, rows: Iterable[Row]) -> Iterator[tuple[Row, Chat]]:
    return ((row, chat) for row in rows if (chat := index.chat(seen.db, row.key)))


def listed(seen: View, row: Row, chat: Chat, lines: list[tuple[int, str]]) -> ListedChat:
    about, names = chat.heading, seen.projects.directory.space_names
    return {
        "id": chats.id_of(row.key),
        "host": about.host,
        "session_id": about.session,
        "machine": about.machine,
        "project": seen.projects.resolve(about.project),
        "space": names.get(space_of(row.key), space_of(row.key)),
        "branch": about.branch or None,
        "title": about.title,
        "started_at": about.started_at,
        "ended_at": about.ended_at,
        "snippet": "\n".join(one_line(line, _LINE_CHARACTERS) for _, line in lines),
        "turn": lines[0][0] + 1 if lines else 1,
    }


def once_each(rows: Iterable[Row]) -> Iterator[Row]:
    """While a move is on its way here, a chat can be in two spaces."""
    seen = set()
    for row in rows:
        if (stem := chats.stem_of(row.key)) not in seen:
            seen.add(stem)
            yield row
