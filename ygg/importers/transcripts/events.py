"""What every host's reader gives, and the rows of JSON that it starts from."""

import io
from collections.abc import Callable, Iterator
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec

from ygg.domain.chat import FAILED, PASSED, UNKNOWN, Outcome
from ygg.errors import explain
from ygg.importers import jsonstream
from ygg.importers.record import Row, as_text
from ygg.importers.report import Report

# Bounds the memory used, and leaves room for a row with a few images.
_MAX_ROW_BYTES = 16 * 1024 * 1024
# With the usual 8 KiB, finding the lines takes three times as long.
_BUFFER_BYTES = 256 * 1024
_ANY_OBJECT = msgspec.json.Decoder(dict[str, Any])
T = TypeVar("T")
# The host of a file of prose.
PLAIN = "text"


class Is(Enum):
    PROMPT = auto()
    ANSWER = auto()
    CALL = auto()
    RESULT = auto()
    """Of the call with the same `id`. One that was refused, or that broke, has none."""
    MARK = auto()
    """Gives the name `id` to the conversation as it stands."""
    BACK = auto()
    """Returns to the mark `id`, and so takes back what came after it."""
    FOLDER = auto()
    TITLE = auto()
    BRANCH = auto()
    COMMIT = auto()


class Event(msgspec.Struct, gc=False):
    kind: Is
    text: str = ""
    """Of a call, the tool's name. Of a result, the output."""
    time: object = None
    """As the host wrote it."""
    id: str = ""
    arguments: object = None
    outcome: Outcome = UNKNOWN
    by_subagent: bool = False


class Transcript(NamedTuple):
    host: str
    file: str
    session: str
    directory: str
    stamp: tuple[int, int]
    """Its size and the millisecond of its last change."""
    events: Callable[[Report], Iterator[Event]]
    parent: str = ""
    """If it is a subagent's, the session that started it."""
    subagents: tuple["Transcript", ...] = ()

    @property
    def key(self) -> str:
        """Unique within its host. Several of Claude Code's files can name the same session."""
        is_shared = self.host == "claude" and not self.parent
        return f"{self.session}/{Path(self.file).name}" if is_shared else self.session

    @property
    def version(self) -> tuple[int, int]:
        """The stamp of the whole conversation, with its subagents."""
        sizes, times = zip(self.stamp, *(each.stamp for each in self.subagents), strict=True)
        return sum(sizes), max(times)


class Branches:
    """Finds what was taken back in a host whose rows each name the row before them.

    Only a prompt can start a branch: the results of parallel calls also share a parent.
    """

    def __init__(self) -> None:
        self.prompt_of: dict[str | None, str] = {}
        """For each row, the prompt that it comes under."""
        self._current = ""

    def follow(self, row: str, parent: str | None) -> None:
        self.prompt_of[row] = self.prompt_of.get(parent, self._current)

    def start(self, row: str, parent: str | None) -> Iterator[Event]:
        """A parent of None is the conversation's start. One that is unknown takes nothing back."""
        yield Event(Is.MARK, id=self._current)
        yield Event(Is.BACK, id="" if parent is None else self.prompt_of.get(parent, self._current))
        self.prompt_of[row] = self._current = row


def outcome_of(exit_code: object) -> Outcome:
    return UNKNOWN if exit_code is None else PASSED if as_text(exit_code) == "0" else FAILED


def text_in(content: object) -> str:
    """From a string, or from parts of which some have `text`. Thoughts and images are skipped."""
    if not isinstance(content, list | dict):
        return as_text(content)
    parts = content if isinstance(content, list) else [content]
    texts = (
        part.get("text") if isinstance(part, dict) else part
        for part in parts
        if not (isinstance(part, dict) and part.get("thought"))
    )
    return "\n".join(as_text(text) for text in texts if isinstance(text, str))


def messages(path: Path, report: Report, others: Row | None = None) -> Iterator[Row]:
    """The rows of a file that may also be one object, with them in its `messages`."""
    return (row for row, _ in jsonstream.rows(path, report, ["messages"], others=others))


def rows(path: Path, report: Report) -> Iterator[Row]:
    return map(Row, decoded(path, report, _ANY_OBJECT))


def decoded(path: Path, report: Report, decoder: msgspec.json.Decoder[T]) -> Iterator[T]:
    """Each row of JSON Lines. What msgspec refuses goes to the slower reader that forgives more."""

    def converted(row: Row, line: int) -> Iterator[T]:
        try:
            yield decoder.decode(as_text(row))
        except (msgspec.DecodeError, RecursionError):
            report.skip(path, "it has a form that this version of ygg does not know", line=line)

    number = 0
    try:
        with jsonstream.open_plain(path, _BUFFER_BYTES) as file:
            while line := file.readline(_MAX_ROW_BYTES):
                number += 1
                try:
                    yield decoder.decode(line)
                    continue
                except (ValueError, RecursionError):
                    if number == 1:  # It may be in another encoding or layout.
                        break
                if len(line) == _MAX_ROW_BYTES and not line.endswith(b"\n"):
                    report.skip(path, "it is longer than 16 MiB", line=number)
                    while line and not line.endswith(b"\n"):
                        line = file.readline(_MAX_ROW_BYTES)
                    continue
                alone = Report()
                for row, _ in jsonstream.RowReader(io.BufferedReader(io.BytesIO(line)), "", alone):
                    yield from converted(row, number)
                if alone.skipped:
                    report.skip(path, alone.first_reason(), line=number)
            else:
                return
        for row, place in jsonstream.rows(path, report):
            yield from converted(row, place["line"])
    except jsonstream.DAMAGE as error:
        report.skip(path, why_unreadable(path, error))


def why_unreadable(path: Path, error: Exception) -> str:
    cause = explain(error) if isinstance(error, OSError) else "its compression is damaged"
    return f"it cannot be read: {cause.removeprefix(f'{path}: ')}"
