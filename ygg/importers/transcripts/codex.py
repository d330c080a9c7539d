"""Codex's rollouts.

Newer ones record each finished item. Older ones have events for what was said, and commands only
as the model's calls. Some have both, so whichever comes first counts.
"""

import glob
import re
from collections.abc import Iterator
from pathlib import Path

from ygg.domain.chat import PASSED
from ygg.importers.record import Row, as_object, unpacked
from ygg.importers.report import Report
from ygg.importers.transcripts.events import Event, Is, outcome_of, rows, text_in

FOLDERS = ("sessions", "archived_sessions")
_SAID = {
    **dict.fromkeys(("UserMessage", "user_message"), Is.PROMPT),
    **dict.fromkeys(("AgentMessage", "agent_message"), Is.ANSWER),
}
_PLAN = "update_plan"
_ENDING = re.compile(
    r"^(?:(?:Exit code:|Process exited with code) (-?\d+)|Process running with session ID (\d+))",
    re.M,
)
# Far more forks of forks than anyone makes, and within Python's limit on recursion.
_MOST_ANCESTORS = 200


def parent_of(about: Row) -> str:
    """The thread that started it, if it is a subagent's. A reviewer's may name none."""
    source = about.object("source")
    spawn = source.object("subagent").object("thread_spawn")
    parent = about.text("parent_thread_id") or spawn.text("parent_thread_id")
    return parent or (about.text("id") if "subagent" in source else "")


def neighbours(path: Path, pattern: str) -> list[Path]:
    """The rollouts of the same installation whose names fit."""
    home = next((folder.parent for folder in path.parents if folder.name in FOLDERS), None)
    if home is None:
        return sorted(path.parent.glob(pattern))
    return sorted(each for name in FOLDERS for each in (home / name).rglob(pattern))


def events(path: Path, report: Report) -> Iterator[Event]:
    prompts: list[str] = []
    last_said, has_items, calls = None, False, _Calls()
    for number, row in enumerate(_history(path, report, [path])):
        kind, time, payload = row.get("type"), row.get("timestamp"), row.object("payload")
        if kind in ("session_meta", "turn_context"):
            yield Event(Is.FOLDER, payload.text("cwd"))
            yield Event(Is.BRANCH, payload.object("git").text("branch"))
            yield Event(Is.COMMIT, payload.object("git").text("commit_hash"))
            if kind == "session_meta":
                has_items = payload.get("history_mode") == "paginated"
        elif kind == "response_item" and (not has_items or payload.get("name") == _PLAN):
            yield from calls.of_model(payload, time)
        elif kind == "event_msg":
            item = payload.object("item") if payload.get("type") == "item_completed" else payload
            if speaker := _SAID.get(item.text("type")):
                text = text_in(item.get("content") or item.get("message"))
                if (speaker, text) != last_said:
                    if speaker is Is.PROMPT:
                        prompts.append(str(number))
                        yield Event(Is.MARK, id=prompts[-1])
                    yield Event(speaker, text, time)
                last_said = speaker, text
            elif item.get("type") == "thread_rolled_back" and item.text("num_turns").isdecimal():
                kept = max(0, len(prompts) - int(item["num_turns"]))
                yield from (Event(Is.BACK, id=mark) for mark in prompts[kept:][:1])
                prompts, last_said = prompts[:kept], None
            elif item.get("type") == "thread_name_updated":
                yield Event(Is.TITLE, item.text("thread_name"))
            else:
                yield from calls.of_item(item, time)


def _history(path: Path, report: Report, chain: list[Path], end: object = None) -> Iterator[Row]:
    """A fork starts with its parent's rows. A subagent's copy of them is left out."""
    start: object = None
    for number, row in enumerate(rows(path, report)):
        ordinal = row["ordinal"] if isinstance(row.get("ordinal"), int) else number
        if number == 0:
            about = row.object("payload")
            start, base = about.get("subagent_history_start_ordinal"), about.object("history_base")
            if base and not parent_of(about):
                name = glob.escape(Path(base.text("thread_id")).name)
                found = [each for each in neighbours(path, f"*{name}.jsonl*") if each not in chain]
                if name and found and len(chain) < _MOST_ANCESTORS:
                    cut = base.get("end_ordinal_exclusive")
                    yield from _history(found[0], report, [*chain, found[0]], cut)
                else:
                    report.skip(path, "the rollout that it was forked from is missing", line=1)
        if isinstance(end, int) and ordinal >= end:
            return
        if number == 0 or not (isinstance(start, int) and ordinal < start):
            yield row


class _Calls:
    def __init__(self) -> None:
        self._ended: set[str] = set()
        self._running: dict[str, str] = {}
        """The call that started each process that outlasted it."""
        self._waiting_for: dict[str, str] = {}
        """For a call that polls such a process, the call that started it."""

    def of_item(self, item: Row, time: object) -> Iterator[Event]:
        kind, id = item.get("type"), item.text("call_id", "id")
        if id and id in self._ended:
            return
        if kind in ("CommandExecution", "exec_command_end"):
            arguments = {"command": item.get("command"), "cwd": item.text("cwd")}
            yield Event(Is.CALL, "shell", time, id, arguments)
            if outcome := outcome_of(item.get("exit_code")):
                yield Event(Is.RESULT, item.text("aggregated_output"), time, id, None, outcome)
                self._ended.add(id)
        elif kind in ("FileChange", "patch_apply_end"):
            for file in item.object("changes"):
                yield Event(Is.CALL, "edit", time, id, {"file": file})
                if item.get("status") not in ("failed", "declined") and item.get("success", True):
                    yield Event(Is.RESULT, "", time, id, None, PASSED)
            self._ended.add(id)
        elif kind == "McpToolCall":
            tool = f"{item.text('server')}.{item.text('tool')}"
            yield Event(Is.CALL, tool, time, id, item.get("arguments"))

    def of_model(self, item: Row, time: object) -> Iterator[Event]:
        kind, id = item.text("type"), item.text("call_id")
        if kind.endswith("_call_output") and id not in self._ended:
            yield from self._result(self._waiting_for.pop(id, id), item.get("output"), time)
        elif kind.endswith("_call") or item.get("name") == _PLAN:
            tool = item.text("name") or kind.removesuffix("_call").removeprefix("local_")
            arguments = unpacked(item.get("arguments") or item.get("input") or item.get("action"))
            if started := self._running.get(as_object(arguments).text("session_id")):
                self._waiting_for[id] = started
            yield Event(Is.CALL, tool, time, id, arguments)
            if tool == _PLAN:
                yield Event(Is.RESULT, "", time, id, None, PASSED)

    def _result(self, id: str, given: object, time: object) -> Iterator[Event]:
        """The exit code is in JSON around the output, or in a few lines above it."""
        text, wrapped = text_in(given), as_object(given)
        heading, _, output = text.partition("Output:\n")
        code = wrapped.object("metadata").get("exit_code")
        if code is not None:
            output = wrapped.text("output")
        elif ending := _ENDING.search(heading):
            if ending[2]:
                self._running[ending[2]] = id
            code = ending[1]
        elif text.startswith("Success."):
            code = 0
        if (outcome := outcome_of(code)) and id not in self._ended:
            self._ended.add(id)
            yield Event(Is.RESULT, output, time, id, None, outcome)
