"""How each host's rows become turns. OpenCode, which has a database, is in a module of its own."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from ygg.domain import notices
from ygg.domain.tool_calls import states_failure
from ygg.importers import jsonstream
from ygg.importers.record import Row, as_object, unpacked
from ygg.importers.report import Report
from ygg.importers.transcripts.turns import (
    Step,
    Turn,
    call,
    call_and_result,
    in_folder,
    is_failure,
    is_own,
    text_in,
)

_SPEAKERS = {"user": "User", "assistant": "Assistant"}
_CLAUDE_NOT_SAID = ("isCompactSummary", "isMeta", "isApiErrorMessage")
_CODEX_PLAN = "update_plan"
_CODEX_SPEAKERS = {
    "UserMessage": "User",
    "AgentMessage": "Assistant",
    # Older versions have these events in place of items.
    "user_message": "User",
    "agent_message": "Assistant",
}
_GEMINI_SPEAKERS = {"user": "User", "gemini": "Assistant"}
_GEMINI_FINISHED = ("success", "error", "cancelled")
_COPILOT_SPEAKERS = {"user.message": "User", "assistant.message": "Assistant"}
_QWEN_SAID = ("", "real_user", "assistant_output")


def claude(rows: Iterable[Row]) -> Iterator[Turn]:
    """Rows of many types, of which `user` and `assistant` are the conversation."""
    own_calls: set[str] = set()
    under_way: dict[str, Step] = {}
    for row in rows:
        if row.get("type") not in ("user", "assistant") or any(map(row.get, _CLAUDE_NOT_SAID)):
            continue
        speaker, time = row["type"].capitalize(), row.get("timestamp")
        folder = row.text("cwd")
        content = row.object("message").get("content")
        for part in content if isinstance(content, list) else [content]:
            block = Row(part) if isinstance(part, dict) else Row(type="text", text=part)
            kind = block.get("type")
            if kind == "text":
                yield Turn(speaker, text_in(block), time, folder=folder)
            elif kind == "tool_use":
                tool = block.text("name")
                if is_own(tool, block.get("input")):
                    own_calls.add(block.text("id"))
                else:
                    under_way[block.text("id")] = Step(tool, block.get("input"))
                yield call(tool, block.get("input"), time)._replace(folder=folder)
            elif kind == "tool_result" and block.text("tool_use_id") not in own_calls:
                step = under_way.pop(block.text("tool_use_id"), None)
                yield _claude_result(block, step, time)._replace(folder=folder)


def _claude_result(block: Row, step: Step | None, time: object) -> Turn:
    text = text_in(block.get("content"))
    if step and block.get("is_error"):
        step = step._replace(has_failed=True) if text.startswith("Exit code ") else None
    return Turn("Result", text, time, (step,) if step else ())


def codex(rows: Iterable[Row]) -> Iterator[Turn]:
    """The events of a rollout. Its `response_item` rows repeat them among injected text.

    A plan is attached to the next turn, since a turn of its own would shift saved positions.
    """
    plans: list[Step] = []
    for turn in _codex_events(rows, plans):
        yield turn._replace(steps=(*plans, *turn.steps))
        plans.clear()


def _codex_events(rows: Iterable[Row], plans: list[Step]) -> Iterator[Turn]:
    last_said, folder = ("", ""), ""
    for row in rows:
        if row.get("type") == "turn_context":
            folder = row.object("payload").text("cwd")
        if row.get("type") == "response_item" and row.object("payload").get("name") == _CODEX_PLAN:
            plans.append(Step(_CODEX_PLAN, as_object(row.object("payload").get("arguments"))))
        if row.get("type") != "event_msg":
            continue
        event, time = row.object("payload"), row.get("timestamp")
        item = event.object("item") if event.get("type") == "item_completed" else event
        kind = item.text("type")
        if speaker := _CODEX_SPEAKERS.get(kind):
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


def gemini(rows: Iterable[Row], same_rows: Iterable[Row]) -> Iterator[Turn]:
    """A log in which a message's row is written again each time it changes.

    Ignores `$patch` rows: they trim the model's context, and would drop real prompts.
    """
    undone = _gemini_rewound(same_rows)
    seen: set[int] = set()
    for message in _gemini_messages(rows):
        name = message.text("id")
        for mark, found in _gemini_parts(message):
            if hash((name, mark)) not in seen:
                seen.add(hash((name, mark)))
                # An undone turn stays as an empty one, so that later positions do not move.
                yield from (turn._replace(text="") if name in undone else turn for turn in found)


def _gemini_messages(rows: Iterable[Row]) -> Iterator[Row]:
    for row in rows:
        snapshot = row.object("$set").get("messages")
        yield from map(as_object, snapshot) if isinstance(snapshot, list) else [row]


def _gemini_rewound(rows: Iterable[Row]) -> set[str]:
    order: dict[str, None] = {}
    undone: set[str] = set()
    for row in _gemini_messages(rows):
        if "id" in row:
            order.setdefault(row.text("id"))
        while "$rewindTo" in row and row.text("$rewindTo") in order:
            undone.add(order.popitem()[0])
    return undone


def _gemini_parts(message: Row) -> Iterator[tuple[str, Iterable[Turn]]]:
    speaker, time = _GEMINI_SPEAKERS.get(message.text("type")), message.get("timestamp")
    if speaker and (text := text_in(message.get("content"))):
        yield text, [Turn(speaker, text, time)]
    for used in message.objects("toolCalls"):
        if used.get("status") in _GEMINI_FINISHED:
            result = used.get("result")
            responses = (
                as_object(part).object("functionResponse").object("response")
                for part in (result if isinstance(result, list) else [result])
            )
            output = "\n".join(each.text("output", "error") for each in responses)
            pair = call_and_result(
                used.text("name"),
                used.get("args"),
                output,
                time,
                has_run=used.get("status") == "success",
                has_failed=states_failure(output),
            )
            yield used.text("id"), pair


def copilot(rows: Iterable[Row]) -> Iterator[Turn]:
    """A log of events, in which a tool's start and its end are separate rows."""
    under_way: dict[str, Row] = {}
    folder = ""
    for row in rows:
        kind, event, time = row.text("type"), row.object("data"), row.get("timestamp")
        if kind in ("session.resume", "session.context_changed"):
            folder = event.text("cwd") or event.object("context").text("cwd")
        elif kind in _COPILOT_SPEAKERS and event.text("content"):
            yield Turn(_COPILOT_SPEAKERS[kind], event.text("content"), time, folder=folder)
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


def qwen(rows: Iterable[Row]) -> Iterator[Turn]:
    """Rows like Claude Code's, whose messages have Gemini's parts."""
    under_way: dict[str, Row] = {}
    for row in rows:
        parts, time = row.object("message").objects("parts"), row.get("timestamp")
        speaker = _SPEAKERS.get(row.text("type"))
        if speaker and row.text("provenance") in _QWEN_SAID and (text := text_in(parts)):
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


def pi(rows: Iterable[Row]) -> Iterator[Turn]:
    """Rows of which `message` ones are the conversation. All its branches are read, in order."""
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


def cline_directory(path: Path) -> str:
    beside = path.with_name(path.name.replace(".messages.", "."))
    return next((row.text("cwd") for row, _ in jsonstream.rows(beside, Report())), "")


def cline(messages: Iterable[Row]) -> Iterator[Turn]:
    """One JSON object with a session's messages. A file beside it names the directory."""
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
                yield from _cline_results(called, unpacked(part.get("content")), time)


def _cline_results(called: Row, content: object, time: object) -> Iterator[Turn]:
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
