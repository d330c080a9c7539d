"""Copilot CLI: a log of events, in which a tool's start and its end are separate rows."""

from collections.abc import Iterable, Iterator

from ygg.domain.tool_calls import states_failure
from ygg.importers.record import Row
from ygg.importers.transcripts.turns import Turn, call_and_result, in_folder

_SPEAKERS = {"user.message": "User", "assistant.message": "Assistant"}


def turns(rows: Iterable[Row]) -> Iterator[Turn]:
    under_way: dict[str, Row] = {}
    folder = ""
    for row in rows:
        kind, event, time = row.text("type"), row.object("data"), row.get("timestamp")
        if kind in ("session.resume", "session.context_changed"):
            folder = event.text("cwd") or event.object("context").text("cwd")
        elif kind in _SPEAKERS and event.text("content"):
            yield Turn(_SPEAKERS[kind], event.text("content"), time, folder=folder)
        elif kind == "tool.execution_start":
            under_way[event.text("toolCallId")] = event
        elif kind == "tool.execution_complete" and event.text("toolCallId") in under_way:
            start = under_way.pop(event.text("toolCallId"))
            output = event.object("result").text("content") or event.object("error").text("message")
            pair = call_and_result(
                start.text("toolName"),
                start.get("arguments"),
                output,
                time,
                has_run=event.get("success") is True,
                has_failed=bool(event.object("shellExecution").get("exitCode"))
                or states_failure(output),
            )
            yield from in_folder(pair, folder)
