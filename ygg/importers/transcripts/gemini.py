"""Gemini CLI: a log in which a message's row is written again each time it changes."""

from collections.abc import Iterable, Iterator

from ygg.domain.tool_calls import states_failure
from ygg.importers.record import Row, as_object
from ygg.importers.transcripts.turns import Turn, call_and_result, text_in

_SPEAKERS = {"user": "User", "gemini": "Assistant"}
_FINISHED = ("success", "error", "cancelled")


def turns(rows: Iterable[Row], same_rows: Iterable[Row]) -> Iterator[Turn]:
    """Ignores `$patch` rows: they trim the model's context, and would drop real prompts."""
    undone = _rewound(same_rows)
    seen: set[int] = set()
    for message in _messages(rows):
        name = message.text("id")
        for mark, found in _parts(message):
            if hash((name, mark)) not in seen:
                seen.add(hash((name, mark)))
                # An undone turn stays as an empty one, so that later positions do not move.
                yield from (turn._replace(text="") if name in undone else turn for turn in found)


def _messages(rows: Iterable[Row]) -> Iterator[Row]:
    for row in rows:
        snapshot = row.object("$set").get("messages")
        yield from map(as_object, snapshot) if isinstance(snapshot, list) else [row]


def _rewound(rows: Iterable[Row]) -> set[str]:
    order: dict[str, None] = {}
    undone: set[str] = set()
    for row in _messages(rows):
        if "id" in row:
            order.setdefault(row.text("id"))
        while "$rewindTo" in row and row.text("$rewindTo") in order:
            undone.add(order.popitem()[0])
    return undone


def _parts(message: Row) -> Iterator[tuple[str, Iterable[Turn]]]:
    speaker, time = _SPEAKERS.get(message.text("type")), message.get("timestamp")
    if speaker and (text := text_in(message.get("content"))):
        yield text, [Turn(speaker, text, time)]
    for used in message.objects("toolCalls"):
        if used.get("status") in _FINISHED:
            yield used.text("id"), _call_and_result(used, time)


def _call_and_result(used: Row, time: object) -> Iterator[Turn]:
    output = _output(used.get("result"))
    return call_and_result(
        used.text("name"),
        used.get("args"),
        output,
        time,
        has_run=used.get("status") == "success",
        has_failed=states_failure(output),
    )


def _output(result: object) -> str:
    responses = (
        as_object(part).object("functionResponse").object("response")
        for part in (result if isinstance(result, list) else [result])
    )
    return "\n".join(each.text("output", "error") for each in responses)
