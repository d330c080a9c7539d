"""pi: rows of which `message` ones are the conversation. All its branches are read, in order."""

from collections.abc import Iterable, Iterator

from ygg.importers.record import Row
from ygg.importers.transcripts.turns import Turn, call_and_result, text_in

_SPEAKERS = {"user": "User", "assistant": "Assistant"}


def turns(rows: Iterable[Row]) -> Iterator[Turn]:
    under_way: dict[str, Row] = {}
    for row in rows:
        message, time = row.object("message"), row.get("timestamp")
        role, text = message.text("role"), text_in(message.get("content"))
        if role in _SPEAKERS and text:
            yield Turn(_SPEAKERS[role], text, time)
        for part in message.objects("content"):
            if part.get("type") == "toolCall":
                under_way[part.text("id")] = part
        if role == "toolResult" and (called := under_way.pop(message.text("toolCallId"), None)):
            is_error = message.get("isError") is True
            has_failed = is_error and "Command exited with code" in text
            yield from call_and_result(
                called.text("name"),
                called.get("arguments"),
                text,
                time,
                has_run=has_failed or not is_error,
                has_failed=has_failed,
            )
