"""Reading where the work stands from a conversation's turns, with no model."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ygg.domain import notices
from ygg.domain.failures import errors_in
from ygg.domain.handover import Work
from ygg.domain.tool_calls import ToolUse
from ygg.importers.record import as_object, as_time
from ygg.importers.transcripts.turns import Step, Turn, cleaned, masked

# "Go on" and "thanks" say nothing about the task. In bytes, so that dense scripts count for more.
_SHORTEST_PROMPT_BYTES = 16
_OUTPUT_CHARACTERS = 20_000
_LIST_TOOLS = ("todowrite", "write_todos", "update_plan")
_CLOSED = ("completed", "cancelled", "deleted")


class Reading(NamedTuple):
    work: Work
    last_turn_at: float


def read(turns: Iterable[Turn], directory: str, tops: list[str]) -> Reading:
    """Relative paths start at `directory`. The work's files are relative to one of `tops`."""
    prompts: list[str] = []
    answer, last_time, steps = Turn("Assistant", ""), None, _Steps()
    for turn in turns:
        last_time = turn.time or last_time
        for step in turn.steps:
            steps.take(step, turn.text)
        if turn.speaker == "Assistant" and turn.text.strip():
            answer = turn
        elif turn.speaker == "User" and (typed := notices.typed(turn.text)):
            prompts.append(typed)
            answer = answer._replace(text="")
    task, latest = _first_and_last([cleaned(Turn("User", prompt)) for prompt in prompts])
    paths = dict.fromkeys(os.path.normpath(os.path.join(directory, p)) for p in steps.edited[::-1])
    relative = {path: _within(path, tops) for path in paths}
    outside = [path for path in paths if not relative[path]]
    work = Work(
        task=task,
        latest=latest,
        answer=cleaned(answer),
        todos=[masked(todo) for todo in steps.todos.values() if todo],
        files=list(dict.fromkeys(filter(None, relative.values()))),
        more_files=len(outside),
        failed_command=masked(steps.failed.command) if steps.failed else "",
        error=steps.error(),
        passed_later=steps.passed_later,
    )
    return Reading(work, as_time(last_time) or 0.0)


class _Steps:
    def __init__(self) -> None:
        self.edited: list[str] = []
        self.todos: dict[str, str] = {}
        """By number. One that is done is empty."""
        self.failed: ToolUse | None = None
        self.passed_later = False
        self._output = ""

    def take(self, step: Step, output: str) -> None:
        use = ToolUse(step.tool, step.arguments)
        if not step.has_failed:
            self.edited += use.edited()
        if use.command and not use.only_looks():
            self._take_command(use, output[-_OUTPUT_CHARACTERS:], has_failed=step.has_failed)
        else:
            self._take_todos(use)

    def error(self) -> str:
        return "".join(errors_in(masked(self._output), has_failed=True)[:1])

    def _take_command(self, use: ToolUse, output: str, *, has_failed: bool) -> None:
        if has_failed or (use.hides_failure() and errors_in(output, has_failed=False)):
            self.failed, self._output, self.passed_later = use, output, False
        elif self.failed and use.gist() == self.failed.gist():
            self.passed_later = True

    def _take_todos(self, use: ToolUse) -> None:
        given = as_object(use.arguments)
        if use.tool in _LIST_TOOLS:
            self.todos = {
                str(number): ""
                if is_closed
                else item.text("content", "description") or item.text("step")
                for number, item in enumerate([*given.objects("todos"), *given.objects("plan")], 1)
                for is_closed in [item.get("status") in _CLOSED]
            }
        elif use.tool == "taskcreate":  # Claude Code numbers these from 1.
            self.todos[str(len(self.todos) + 1)] = given.text("subject")
        elif use.tool == "taskupdate" and (number := given.text("taskId")) in self.todos:
            is_closed = given.get("status") in _CLOSED
            self.todos[number] = "" if is_closed else given.text("subject") or self.todos[number]


def _first_and_last(prompts: list[str]) -> tuple[str, str]:
    telling = [prompt for prompt in prompts if len(prompt.encode()) >= _SHORTEST_PROMPT_BYTES]
    first, *rest = telling or [prompt for prompt in prompts if prompt][:1] or [""]
    return first, "".join(prompt for prompt in rest[-1:] if prompt != first)


def _within(path: str, tops: list[str]) -> str:
    for top in filter(None, tops):
        if Path(path).is_relative_to(top):
            return Path(path).relative_to(top).as_posix()
    return ""
