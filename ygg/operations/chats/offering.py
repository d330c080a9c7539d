"""What an agent gets of chats: matches after its memories, one by its id, a pointer, a cure.

All of it is in ygg's frames, so that it never becomes part of another chat. What an agent did not
name is an extra: trouble in the chats' file must not cost it the memories beside it.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from typing import NamedTuple

from ygg.domain import chat as chats
from ygg.domain import chat_text, cures, framing
from ygg.domain.chat import Chat
from ygg.domain.handover import ends_of
from ygg.operations.chats import finding
from ygg.operations.chats.finding import Selection, View
from ygg.search import chat_gate, gate
from ygg.search import chats as ranking
from ygg.store.chats import index
from ygg.store.chats.index import Row
from ygg.store.context import Context
from ygg.system.marks import CHAT_SHOWN, checksum
from ygg.system.places.projects import GLOBAL

_LISTED = "Earlier conversations that match; ygg_get opens one:"
_POINTED = "An earlier conversation may bear on this; ygg_get opens it:"
_UNREADABLE = "Earlier conversations could not be searched. `ygg doctor` says why."
_TITLE_CHARACTERS, _LINE_CHARACTERS, _LINES = 160, 200, 2
# A longer prompt is a pasted log, with the question at one of its ends.
_PROMPT_CHARACTERS = 4000
# The latest cures vote, among so many that others' private ones seldom crowd them out.
_CURES_READ, _VOTES = 100, 9


class Offer(NamedTuple):
    lines: Sequence[str] = ()
    marks: Sequence[str] = ()
    """For the conversation's record, so that it comes once."""


def matches(
    context: Context, query: str, wanted: Selection, limit: int, room: int, session: str
) -> str:
    """Whole entries within `room` characters."""
    try:
        with _others(context, wanted, context.agent_in, session) as seen:
            entries = list(_entries(seen, query, limit)) if seen else []
    except Exception:
        return framing.wrapped([_UNREADABLE])
    while entries and len(text := framing.wrapped([_LISTED, *framing.notes(entries)])) > room:
        entries.pop()
    return text if entries else ""


def _entries(seen: View, query: str, limit: int) -> Iterator[str]:
    parsed = ranking.parse(seen.db, query)
    found = chat_gate.worth_listing(parsed, ranking.find(seen.db, parsed, seen.passes, limit))
    for row, chat in finding.opened(seen, finding.once_each(match.row for match in found)):
        lines = (
            f"  turn {number + 1}: {framing.inert(line, _LINE_CHARACTERS)}"
            for number, line in ranking.best_lines(parsed, chat, _LINES)
            if line.strip() != chat.heading.title
        )
        yield "\n".join([_entry(row, chat), *lines])


def page(context: Context, id: str, offset: int, room: int) -> str:
    """The digest or, from an `offset` of 1 on, about `room` characters of turns."""
    with finding.view(context) as seen:
        _, chat = finding.one_opened(seen, id)
    count = len(chat.turns)
    lines = [] if offset else chat_text.digest(chat)
    for number in range(offset, count + 1) if offset else ():
        line = chat_text.turn_line(number, chat.turns[number - 1])[:room]
        if lines and len(line) > room - sum(map(len, lines)):
            break
        lines.append(line)
    next_turn = offset + len(lines) if offset else 1
    more = f" With offset {next_turn}, ygg_get reads on." if next_turn <= count else ""
    return framing.wrapped([*framing.notes(lines), f"Turns in all: {count}.{more}"])


def pointer(
    context: Context, prompt: str, project: str, session: str, marks: Sequence[str]
) -> Offer:
    """Once the best match has been shown, the next best does not take its place."""
    with suppress(Exception), _others(context, None, project, session) as seen:
        if seen and not gate.is_small_talk(text := ends_of(prompt, _PROMPT_CHARACTERS)):
            row = chat_gate.clear_match(seen.db, ranking.parse(seen.db, text), seen.passes)
            if row and (mark := _mark(chats.stem_of(row.key))) not in marks:
                for _, chat in finding.opened(seen, [row]):
                    return Offer([_POINTED, *framing.notes([_entry(row, chat)])], [mark])
    return Offer()


def cure(
    context: Context, command: str, output: str, project: str, session: str, marks: Sequence[str]
) -> Offer:
    """For a command that has just failed."""
    with suppress(Exception), _others(context, None, project, session) as seen:
        if seen:
            from ygg.importers.transcripts import turns  # Heavy, and needed only with chats.

            failure = turns.finished(chats.Turn(chats.COMMAND, command, 0, chats.FAILED, output))
            command = ends_of(failure.text, turns.MOST_CHARACTERS[chats.COMMAND])
            signature = cures.signature_of_error(command, failure.error)
            if signature and (mark := _mark(signature)) not in marks:
                known = index.cures_for(seen.db, signature, _CURES_READ)
                votes = islice((each for row, each in known if seen.passes(row)), _VOTES)
                if chosen := cures.choose(command, votes):
                    return Offer(framing.notes(cures.lines_for(chosen)), [mark])
    return Offer()


@contextmanager
def _others(
    context: Context, wanted: Selection | None, project: str | None, session: str
) -> Iterator[View | None]:
    """Without the conversation's own chat. A subagent's session is its parent's, and more."""
    with finding.view(context, wanted, project or GLOBAL) as seen:
        own = chats.handover_mark(session.partition("/")[0]) if seen and session else None
        yield seen and seen._replace(
            passes=lambda row: chats.handover_mark_in(row.key) != own and seen.passes(row)
        )


def _entry(row: Row, chat: Chat) -> str:
    title = framing.inert(chat.heading.title, _TITLE_CHARACTERS)
    return framing.entry(chat_text.origin(chat.heading), chats.id_of(row.key), title)


def _mark(text: str) -> str:
    return CHAT_SHOWN + checksum(text)
