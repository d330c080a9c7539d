"""A chat: one conversation as a list of short, masked turns, whichever host recorded it."""

from collections.abc import Sequence
from pathlib import PureWindowsPath
from typing import Final, Literal

import msgspec

from ygg.domain.handover import Work
from ygg.domain.tool_calls import ToolUse

Kind = Literal["prompt", "answer", "command", "edit", "todos"]
PROMPT: Final = "prompt"
ANSWER: Final = "answer"
COMMAND: Final = "command"
EDIT: Final = "edit"
TODOS: Final = "todos"

Outcome = Literal["", "passed", "failed"]
UNKNOWN: Final = ""
PASSED: Final = "passed"
FAILED: Final = "failed"

# "Go on" and "thanks" say nothing about the task. In bytes, so that dense scripts count for more.
_SHORTEST_PROMPT_BYTES = 16


class Turn(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """It is stored as an array, so a new field goes last and has a default."""

    kind: Kind
    text: str
    """Of an edit, the file's path: relative if it is in the project. Of to-dos, the open items,
    one on each line."""
    at: int = 0
    """In Unix seconds, or 0 if the host does not say."""
    outcome: Outcome = UNKNOWN
    """How a command ended."""
    error: str = ""
    """The line of a failed command's output that says why."""
    by_subagent: bool = False


def work_of(turns: Sequence[Turn]) -> Work:
    """Where the work stands after these turns."""
    prompts: list[str] = []
    answer = todos = ""
    for turn in (each for each in turns if not each.by_subagent):
        if turn.kind == PROMPT:
            prompts.append(turn.text)
            answer = ""
        elif turn.kind == ANSWER:
            answer = turn.text
        elif turn.kind == TODOS:
            todos = turn.text
    task, latest = _first_and_last(prompts)
    paths = dict.fromkeys(turn.text for turn in reversed(turns) if turn.kind == EDIT)
    # Windows' rules know an absolute path of either system, and the chat may come from either.
    inside = [path for path in paths if not PureWindowsPath(path).anchor]
    failed, passed_later = _last_failure(turns)
    return Work(
        task=task,
        latest=latest,
        answer=answer,
        todos=todos.splitlines(),
        files=inside,
        more_files=len(paths) - len(inside),
        failed_command=failed.text if failed else "",
        error=failed.error if failed else "",
        passed_later=passed_later,
    )


def _first_and_last(prompts: list[str]) -> tuple[str, str]:
    telling = [
        prompt
        for prompt in prompts
        if len(prompt.encode()) >= _SHORTEST_PROMPT_BYTES or prompt.startswith("/")
    ]
    first, *rest = telling or prompts[:1] or [""]
    return first, "".join(prompt for prompt in rest[-1:] if prompt != first)


def _last_failure(turns: Sequence[Turn]) -> tuple[Turn | None, bool]:
    """With whether the same command passed later. A search that found nothing is no failure."""
    passed = set()
    for turn in reversed(turns):
        if turn.kind == COMMAND and not (use := ToolUse("shell", turn.text)).only_looks():
            if turn.outcome == FAILED:
                return turn, use.gist() in passed
            if turn.outcome == PASSED:
                passed.add(use.gist())
    return None, False
