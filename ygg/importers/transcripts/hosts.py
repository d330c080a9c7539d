"""The transcripts of Gemini CLI, Copilot CLI, Qwen Code, pi and Cline."""

from collections.abc import Iterator
from pathlib import Path

from ygg.domain.chat import FAILED, PASSED, Outcome
from ygg.domain.tool_calls import states_failure
from ygg.importers.record import Row, as_object, unpacked
from ygg.importers.report import Report
from ygg.importers.transcripts.events import (
    Branches,
    Event,
    Is,
    messages,
    outcome_of,
    rows,
    text_in,
)

_SAID = {
    **dict.fromkeys(("user", "user.message"), Is.PROMPT),
    **dict.fromkeys(("assistant", "assistant.message", "gemini"), Is.ANSWER),
}
_QWEN_SAID = ("", "real_user", "assistant_output")


def _result(id: str, output: str, time: object, *, has_failed: bool) -> Event:
    outcome: Outcome = FAILED if has_failed else PASSED
    return Event(Is.RESULT, output, time, id, None, outcome)


def gemini(path: Path, report: Report) -> Iterator[Event]:
    """A log in which a message's row is written again each time it changes.

    Ignores `$patch` rows: they trim the model's context, and would drop real prompts.
    """
    seen: set[int] = set()

    def is_new(*parts: str) -> bool:
        before = len(seen)
        seen.add(hash(parts))
        return len(seen) > before

    for row in messages(path, report, about := Row()):
        about.update(summary=row.object("$set").get("summary") or about.get("summary"))
        if "$rewindTo" in row:
            yield Event(Is.BACK, id=row.text("$rewindTo"))
        for message in row.object("$set").objects("messages") or [row]:
            id, time = message.text("id"), message.get("timestamp")
            if id and is_new(id):
                yield Event(Is.MARK, id=id)
            text = text_in(message.get("displayContent") or message.get("content"))
            if (speaker := _SAID.get(message.text("type"))) and text and is_new(id, text):
                yield Event(speaker, text, time)
            for used in message.objects("toolCalls"):
                if is_new(id, call := used.text("id"), used.text("status")):
                    yield Event(Is.CALL, used.text("name"), time, call, used.get("args"))
                    if used.get("status") == "success":
                        output = _gemini_output(used.get("result"))
                        yield _result(call, output, time, has_failed=states_failure(output))
    yield Event(Is.TITLE, about.text("summary"))


def _gemini_output(result: object) -> str:
    parts = map(as_object, result if isinstance(result, list) else [result])
    responses = (part.object("functionResponse").object("response") for part in parts)
    return "\n".join(each.text("output", "error") for each in responses)


def copilot(path: Path, report: Report) -> Iterator[Event]:
    """A log of events, among which are those of its subagents."""
    for row in rows(path, report):
        kind, data, time = row.text("type"), row.object("data"), row.get("timestamp")
        call = data.text("toolCallId")
        by_subagent = bool(row.get("agentId") or data.get("parentToolCallId"))
        if kind in ("session.start", "session.resume", "session.context_changed"):
            context = data.object("context") or data
            yield Event(Is.FOLDER, context.text("cwd"))
            yield Event(Is.BRANCH, context.text("branch"))
            yield Event(Is.COMMIT, context.text("headCommit"))
        elif kind == "session.title_changed":
            yield Event(Is.TITLE, data.text("title"))
        elif kind == "session.snapshot_rewind":
            yield Event(Is.BACK, id=data.text("upToEventId"))
        elif kind in _SAID:
            yield Event(Is.MARK, id=row.text("id"))
            yield Event(_SAID[kind], data.text("content"), time, by_subagent=by_subagent)
        elif kind == "tool.execution_start":
            tool, arguments = data.text("toolName"), data.get("arguments")
            yield Event(Is.CALL, tool, time, call, arguments, by_subagent=by_subagent)
        elif kind == "tool.execution_complete" and data.get("success") is True:
            output = data.object("result").text("content")
            code = data.object("shellExecution").get("exitCode")
            yield _result(call, output, time, has_failed=bool(code) or states_failure(output))


def qwen(path: Path, report: Report) -> Iterator[Event]:
    """Rows like Claude Code's, whose messages have Gemini's parts."""
    branches = Branches()
    for row in rows(path, report):
        parts, time = row.object("message").objects("parts"), row.get("timestamp")
        speaker = _SAID.get(row.text("type")) if row.text("provenance") in _QWEN_SAID else None
        starts = speaker is Is.PROMPT or row.get("subtype") == "rewind"
        yield from _branching(branches, row, "uuid", "parentUuid", starts=starts)
        yield Event(Is.FOLDER, row.text("cwd"))
        yield Event(Is.BRANCH, row.text("gitBranch"))
        yield Event(Is.TITLE, row.object("systemPayload").text("customTitle"))
        if speaker:
            yield Event(speaker, text_in(parts), time)
        for part in parts:
            if call := part.object("functionCall"):
                yield Event(Is.CALL, call.text("name"), time, call.text("id"), call.get("args"))
            elif ended := part.object("functionResponse"):
                response, shown = ended.object("response"), row.object("toolCallResult")
                has_failed = outcome_of(shown.object("resultDisplay").get("exitCode")) == FAILED
                if has_failed or "error" not in response:
                    output = response.text("output", "error")
                    yield _result(ended.text("id"), output, time, has_failed=has_failed)


def pi(path: Path, report: Report) -> Iterator[Event]:
    """A tree of rows, of which the `message` ones are the conversation."""
    branches = Branches()
    for row in rows(path, report):
        message, time = row.object("message"), row.get("timestamp")
        role, text = message.text("role"), text_in(message.get("content"))
        starts = role == "user" or row.get("type") == "branch_summary"
        yield from _branching(branches, row, "id", "parentId", starts=starts)
        if row.get("type") == "session_info":
            yield Event(Is.TITLE, row.text("name"))
        elif role in _SAID:
            yield Event(_SAID[role], text, time)
        elif role == "toolResult":
            is_error = message.get("isError") is True
            if not is_error or "Command exited with code" in text:
                yield _result(message.text("toolCallId"), text, time, has_failed=is_error)
        for part in message.objects("content"):
            if part.get("type") == "toolCall":
                yield Event(
                    Is.CALL, part.text("name"), time, part.text("id"), part.get("arguments")
                )


def _branching(
    branches: Branches, row: Row, own: str, parent: str, *, starts: bool
) -> Iterator[Event]:
    before = None if row.get(parent, "") is None else row.text(parent)
    if starts and row.text(own):
        yield from branches.start(row.text(own), before)
    else:
        branches.follow(row.text(own), before)


def cline(path: Path, report: Report) -> Iterator[Event]:
    """One JSON object, which Cline writes anew when a turn is taken back."""
    tools: dict[str, str] = {}
    for message in messages(path, report):
        speaker, time = _SAID.get(message.text("role")), message.get("ts")
        if not speaker or message.object("metadata").get("displayRole") == "system":
            continue
        yield Event(speaker, text_in(message.get("content")), time)
        for part in message.objects("content"):
            if part.get("type") == "tool_use":
                tools[part.text("id")] = part.text("name")
                yield Event(Is.CALL, part.text("name"), time, part.text("id"), part.get("input"))
            elif tool := tools.pop(call := part.text("tool_use_id"), ""):
                content = unpacked(part.get("content"))
                for result in map(as_object, content if isinstance(content, list) else [content]):
                    if tool == "run_commands":  # Each of its commands has a result of its own.
                        yield Event(Is.CALL, "shell", time, call, result.text("query"))
                    has_failed = result.text("error").startswith("Command exited")
                    if has_failed or result.get("success") is True:
                        output = result.text("result", "error")
                        yield _result(call, output, time, has_failed=has_failed)
