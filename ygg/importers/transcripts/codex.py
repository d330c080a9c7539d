"""Codex: the events of a rollout. Its `response_item` rows repeat them among injected text."""

from collections.abc import Iterable, Iterator

from ygg.importers.record import Row, as_object
from ygg.importers.transcripts.turns import Turn, call, call_and_result, text_in

_SPEAKERS = {
    "UserMessage": "User",
    "AgentMessage": "Assistant",
    # Older versions have these events in place of items.
    "user_message": "User",
    "agent_message": "Assistant",
}


def turns(rows: Iterable[Row]) -> Iterator[Turn]:
    last_said = ("", "")
    for row in rows:
        if row.get("type") != "event_msg":
            continue
        event, time = row.object("payload"), row.get("timestamp")
        item = event.object("item") if event.get("type") == "item_completed" else event
        kind = item.text("type")
        if speaker := _SPEAKERS.get(kind):
            said = (speaker, text_in(item.get("content") or item.get("message")))
            if said != last_said:  # Some versions write both.
                yield Turn(*said, time)
            last_said = said
        elif kind == "CommandExecution":
            command = {"command": "".join(item.texts("command")[-1:])}
            output = item.text("aggregated_output")
            yield from call_and_result("shell", command, output, time)
        elif kind == "McpToolCall":
            tool = f"{item.text('server')}.{item.text('tool')}"
            result = text_in(item.object("result").get("content"))
            yield from call_and_result(tool, item.get("arguments"), result, time)
        elif kind == "FileChange":
            for file, change in item.object("changes").items():
                diff = as_object(change).get("unified_diff")
                yield call("edit", {"file": file, "diff": diff}, time)
