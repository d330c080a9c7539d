"""Qwen Code: rows like Claude Code's, whose messages have Gemini's parts."""

from collections.abc import Iterable, Iterator

from ygg.importers.record import Row
from ygg.importers.transcripts.turns import Turn, call_and_result, in_folder, is_failure, text_in

_SPEAKERS = {"user": "User", "assistant": "Assistant"}
_SAID = ("", "real_user", "assistant_output")


def turns(rows: Iterable[Row]) -> Iterator[Turn]:
    under_way: dict[str, Row] = {}
    for row in rows:
        parts, time = row.object("message").objects("parts"), row.get("timestamp")
        speaker = _SPEAKERS.get(row.text("type"))
        if speaker and row.text("provenance") in _SAID and (text := text_in(parts)):
            yield Turn(speaker, text, time, folder=row.text("cwd"))
        for part in parts:
            if called := part.object("functionCall"):
                under_way[called.text("id")] = called
            elif (ended := part.object("functionResponse")) and ended.text("id") in under_way:
                called, response = under_way.pop(ended.text("id")), ended.object("response")
                output = response.text("output", "error")
                has_failed = is_failure(
                    row.object("toolCallResult").object("resultDisplay").get("exitCode")
                )
                pair = call_and_result(
                    called.text("name"),
                    called.get("args"),
                    output,
                    time,
                    has_run=has_failed or "error" not in response,
                    has_failed=has_failed,
                )
                yield from in_folder(pair, row.text("cwd"))
