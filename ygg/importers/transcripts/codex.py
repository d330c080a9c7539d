"""Codex: the events of a rollout. Its `response_item` rows repeat them among injected text."""

from collections.abc import Iterable, Iterator

from ygg.importers.record import Row, as_object
from ygg.importers.transcripts.turns import (
    Step,
    Turn,
    call,
    call_and_result,
    in_folder,
    is_failure,
    text_in,
)

_PLAN = "update_plan"
_SPEAKERS = {
    "UserMessage": "User",
    "AgentMessage": "Assistant",
    # Older versions have these events in place of items.
    "user_message": "User",
    "agent_message": "Assistant",
}


def turns(rows: Iterable[Row]) -> Iterator[Turn]:
    """A plan rides on the next turn: one of its own would move the positions that were saved."""
    plans: list[Step] = []
    for turn in _turns(rows, plans):
        yield turn._replace(steps=(*plans, *turn.steps))
        plans.clear()


def _turns(rows: Iterable[Row], plans: list[Step]) -> Iterator[Turn]:
    last_said, folder = ("", ""), ""
    for row in rows:
        if row.get("type") == "turn_context":
            folder = row.object("payload").text("cwd")
        if row.get("type") == "response_item" and row.object("payload").get("name") == _PLAN:
            plans.append(Step(_PLAN, as_object(row.object("payload").get("arguments"))))
        if row.get("type") != "event_msg":
            continue
        event, time = row.object("payload"), row.get("timestamp")
        item = event.object("item") if event.get("type") == "item_completed" else event
        kind = item.text("type")
        if speaker := _SPEAKERS.get(kind):
            said = (speaker, text_in(item.get("content") or item.get("message")))
            if said != last_said:  # Some versions write both.
                yield Turn(*said, time, folder=folder)
            last_said = said
        elif kind == "CommandExecution":
            command = {"command": "".join(item.texts("command")[-1:])}
            output = item.text("aggregated_output")
            code = item.get("exit_code")
            pair = call_and_result(
                "shell",
                command,
                output,
                time,
                has_run=code is not None,
                has_failed=is_failure(code),
            )
            yield from in_folder(pair, item.text("cwd") or folder)
        elif kind == "McpToolCall":
            tool = f"{item.text('server')}.{item.text('tool')}"
            result = text_in(item.object("result").get("content"))
            yield from call_and_result(tool, item.get("arguments"), result, time)
        elif kind == "FileChange":
            for file, change in item.object("changes").items():
                diff = as_object(change).get("unified_diff")
                is_done = item.get("status") not in ("failed", "declined")
                steps = (Step("edit", {"file": file}),) if is_done else ()
                yield call("edit", {"file": file, "diff": diff}, time)._replace(steps=steps)
