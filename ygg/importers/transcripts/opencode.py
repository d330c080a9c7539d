"""OpenCode and Kilo: every session of a database, or the JSON that `opencode export` prints."""

import itertools
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from ygg.importers.record import Row, as_object, as_text
from ygg.importers.report import Report
from ygg.importers.transcripts.events import Event, Is, Transcript, messages, outcome_of
from ygg.store.sqlite import foreign

HOST = "opencode"
TABLES = {"session", "message", "part"}
# The database is closed between pages: an open reader would stop OpenCode's checkpoints.
_PAGE_PARTS = 500


def sessions(path: Path) -> list[Transcript]:
    with foreign.opened(path, beside_owner=True) as database:
        found = database.opencode_sessions() if database.tables >= TABLES else []
    return [
        Transcript(
            "kilo" if path.name.startswith("kilo") else HOST,
            str(path),
            id,
            as_text(directory),
            (count + len(as_text(revert)), time),  # Taking a turn back changes no part.
            partial(_stored, path, Row(id=id, title=title, revert=revert)),
            as_text(parent),
        )
        for id, directory, parent, title, revert, count, time in found
    ]


def exported(path: Path, report: Report) -> Iterator[Event]:
    others = Row()
    parts = (
        (info.text("id"), info, part, info.object("time").get("created"))
        for message in messages(path, report, others)
        for info in [message.object("info")]
        for part in message.objects("parts")
    )
    yield from _events(parts)
    yield from _ending(others.object("info"))


def _stored(path: Path, session: Row, report: Report) -> Iterator[Event]:
    yield from _events(_parts(path, session.text("id"), report))
    yield from _ending(session)


def _ending(session: Row) -> Iterator[Event]:
    """What was taken back stays in the session until its next prompt."""
    yield Event(Is.BACK, id=session.object("revert").text("messageID"))
    if not session.text("title").startswith(("New session - ", "Child session - ")):
        yield Event(Is.TITLE, session.text("title"))


def _parts(path: Path, session: str, report: Report) -> Iterator[tuple[str, Row, Row, object]]:
    for offset in itertools.count(0, _PAGE_PARTS):
        try:
            with foreign.opened(path, beside_owner=True) as database:
                page = database.opencode_parts(session, offset, _PAGE_PARTS)
        except foreign.Unreadable as error:
            report.skip(path, str(error), id=session)
            return
        for id, message, part, time in page:
            if not (parsed := as_object(part)):
                report.skip(path, "one of its parts is not valid JSON", id=session)
            yield id, as_object(message), parsed, time
        if len(page) < _PAGE_PARTS:
            return


def _events(parts: Iterable[tuple[str, Row, Row, object]]) -> Iterator[Event]:
    last = ""
    for id, message, part, time in parts:
        if id != last:
            yield Event(Is.MARK, id=(last := id))
        yield Event(Is.FOLDER, message.object("path").text("cwd"))
        is_hosts = part.get("synthetic") or part.get("ignored") or message.get("summary") is True
        if part.get("type") == "text" and not is_hosts:
            speaker = Is.PROMPT if message.get("role") == "user" else Is.ANSWER
            yield Event(speaker, part.text("text"), time)
        elif part.get("type") == "tool":
            state = part.object("state")
            yield Event(Is.CALL, part.text("tool"), time, id, state.get("input"))
            if state.get("status") == "completed":
                outcome = outcome_of(state.object("metadata").get("exit", 0))
                yield Event(Is.RESULT, state.text("output"), time, id, None, outcome)
