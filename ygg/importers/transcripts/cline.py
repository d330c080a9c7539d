"""Cline: one JSON object with a session's messages. A file beside it names the directory."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from ygg.domain import notices
from ygg.importers import jsonstream
from ygg.importers.record import Row, as_object, unpacked
from ygg.importers.report import Report
from ygg.importers.transcripts.turns import Turn, call_and_result, text_in

HOST = "cline"
_SPEAKERS = {"user": "User", "assistant": "Assistant"}


def directory_of(path: Path) -> str:
    beside = path.with_name(path.name.replace(".messages.", "."))
    return next((row.text("cwd") for row, _ in jsonstream.rows(beside, Report())), "")


def turns(messages: Iterable[Row]) -> Iterator[Turn]:
    under_way: dict[str, Row] = {}
    for message in messages:
        speaker, time = _SPEAKERS.get(message.text("role")), message.get("ts")
        if not speaker or message.object("metadata").get("displayRole") == "system":
            continue
        text = text_in(message.get("content"))
        if text := notices.typed(text) if speaker == "User" else text:
            yield Turn(speaker, text, time)
        for part in message.objects("content"):
            if part.get("type") == "tool_use":
                under_way[part.text("id")] = part
            elif called := under_way.pop(part.text("tool_use_id"), None):
                yield from _results(called, unpacked(part.get("content")), time)


def _results(called: Row, content: object, time: object) -> Iterator[Turn]:
    """One call may run several commands, each with a result of its own."""
    tool, arguments = called.text("name"), called.get("input")
    for each in content if isinstance(content, list) else [content]:
        result = as_object(each)
        has_failed = result.text("error").startswith("Command exited")
        if called.text("name") == "run_commands":
            tool, arguments = "bash", {"command": result.text("query")}
        yield from call_and_result(
            tool,
            arguments,
            result.text("result", "error") or text_in(result.get("content", each)),
            time,
            has_run=has_failed or result.get("success") is True,
            has_failed=has_failed,
        )
