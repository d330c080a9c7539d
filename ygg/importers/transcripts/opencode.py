"""OpenCode: every session of its database, or the JSON that `opencode export` prints."""

import itertools
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from ygg.importers.record import Row, as_object, as_text
from ygg.importers.report import Report
from ygg.importers.transcripts.turns import Transcript, Turn, call_and_result, in_folder, is_failure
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
            HOST, str(path), id, as_text(directory), (count, time), partial(_stored, path, id)
        )
        for id, directory, count, time in found
    ]


def exported_turns(messages: Iterable[Row]) -> Iterator[Turn]:
    for message in messages:
        info = message.object("info")
        for part in message.objects("parts"):
            yield from _turns(info, part, info.object("time").get("created"))


def _stored(path: Path, session: str, report: Report) -> Iterator[Turn]:
    for offset in itertools.count(0, _PAGE_PARTS):
        try:
            with foreign.opened(path, beside_owner=True) as database:
                page = database.opencode_parts(session, offset, _PAGE_PARTS)
        except foreign.Unreadable as error:
            report.skip(path, str(error), id=session)
            return
        for message, part, time in page:
            if not (parsed := as_object(part)):
                report.skip(path, "one of its parts is not valid JSON", id=session)
            yield from _turns(as_object(message), parsed, time)
        if len(page) < _PAGE_PARTS:
            return


def _turns(message: Row, part: Row, time: object) -> Iterator[Turn]:
    return in_folder(_of_part(message, part, time), message.object("path").text("cwd"))


def _of_part(message: Row, part: Row, time: object) -> Iterator[Turn]:
    is_said = not (part.get("synthetic") or part.get("ignored") or message.get("summary") is True)
    if part.get("type") == "text" and is_said:
        speaker = "User" if message.get("role") == "user" else "Assistant"
        yield Turn(speaker, part.text("text"), time)
    elif part.get("type") == "tool":
        state = part.object("state")
        result = state.text("output", "error")
        yield from call_and_result(
            part.text("tool"),
            state.get("input"),
            result,
            time,
            has_run=state.get("status") == "completed",
            has_failed=is_failure(state.object("metadata").get("exit")),
        )
