"""A chat: one conversation as a list of short, masked turns, whichever host recorded it.

It is stored as changes of one key. Each says from which turn on its own turns stand, so a growing
conversation adds parts, and one that was rewound replaces its end.

A key is a stem, two digits that count the chat's moves, and the space. The stem stays the same in
every space. Its first half names the transcript, and its second the conversation's hand-over.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import PureWindowsPath
from typing import Annotated, Any, Final, Literal

import msgspec

from ygg.domain.handover import Work, conversation_of
from ygg.domain.memory import DEFAULTS, LATEST_TIME
from ygg.domain.tool_calls import ToolUse
from ygg.system.text import digest_of
from ygg_sync import merge
from ygg_sync.change import Change
from ygg_sync.space_keys import CHAT_PREFIXES, ID_DIGITS, LOCAL, SHARED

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
ID_PREFIX, _NAMED_PREFIX, _LOCAL_PREFIX = CHAT_PREFIXES
_HALF_DIGITS = 10
# Each turn is at most a few thousand characters, so a part stays far below the longest line.
_TURNS_PER_PART = 64
Time = Annotated[int, msgspec.Meta(ge=0, le=LATEST_TIME)]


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


class Heading(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    """All of a chat but its turns."""

    project: str = ""
    home: str = LOCAL
    """The space whose agents may see it. The chat itself may still be only on this machine."""
    is_apart: bool = False
    """It also worked in another space or a private project, so only its own project sees it."""
    user_id: str = DEFAULTS["user_id"]
    namespace: str = DEFAULTS["namespace"]
    host: str = ""
    session: str = ""
    machine: str = ""
    branch: str = ""
    commit: str = ""
    title: str = ""
    started_at: Time = 0
    ended_at: Time = 0


class Chat(msgspec.Struct, frozen=True, gc=False):
    heading: Heading
    turns: list[Turn]

    @property
    def text(self) -> str:
        said = (each for turn in self.turns for each in (turn.text, turn.error) if each)
        return "\n".join([self.heading.title, *said])


class _Part(msgspec.Struct, gc=False):
    start: Annotated[int, msgspec.Meta(ge=0)]
    turns: list[Turn]


def chat_of(changes: Collection[Change]) -> Chat | None:
    """None if the key has ended. What cannot be read is left out: any member may have sent it."""
    if not (folded := merge.fold(changes, lambda name, _: name != "turns")):
        return None
    turns: list[Turn] = []
    for change in merge.in_order(changes):
        with suppress(msgspec.ValidationError):
            part = msgspec.convert(change.set, _Part)
            turns[part.start :] = part.turns
    try:
        return Chat(msgspec.convert(folded.fields, Heading), turns)
    except msgspec.ValidationError:
        return None


def parts_to_write(new: Chat, old: Chat | None) -> Iterator[dict[str, Any]]:
    """The fields of each change that it takes to get from `old` to `new`."""
    before, had = (old.heading, old.turns) if old else (Heading(), [])
    differs = (
        at for at, pair in enumerate(zip(had, new.turns, strict=False)) if pair[0] != pair[1]
    )
    kept = next(differs, min(len(had), len(new.turns)))
    fields = msgspec.structs.asdict(new.heading)
    fields = {name: value for name, value in fields.items() if value != getattr(before, name)}
    if had == new.turns:
        yield from [fields] if fields else []
        return
    for start in range(kept, max(len(new.turns), kept + 1), _TURNS_PER_PART):
        yield fields | {"start": start, "turns": new.turns[start : start + _TURNS_PER_PART]}
        fields = {}


def first_stem(host: str, transcript: str, session: str) -> str:
    return digest_of(f"chat {host} {transcript}")[:_HALF_DIGITS] + handover_mark(session)


def next_stem(stem: str) -> str:
    """For a transcript whose stem is taken: by another machine's chat, or by an erased one."""
    return digest_of(stem)[:_HALF_DIGITS] + stem[_HALF_DIGITS:]


def handover_mark(session: str) -> str:
    return conversation_of(session)[:_HALF_DIGITS]


def handover_mark_in(key: str) -> str:
    return stem_of(key)[_HALF_DIGITS:]


def stem_of(key: str) -> str:
    return key[len(ID_PREFIX) :][: 2 * _HALF_DIGITS]


def id_of(key: str) -> str:
    """What people and agents call the chat, wherever it is."""
    return ID_PREFIX + stem_of(key)


def key_for(stem: str, space: str, moves: int = 0) -> str:
    prefix = {SHARED: ID_PREFIX, LOCAL: _LOCAL_PREFIX}.get(space, _NAMED_PREFIX)
    ending = space if prefix == _NAMED_PREFIX else "0" * ID_DIGITS
    return f"{prefix}{stem}{moves:02x}{ending}"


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
