"""A transcript's turns as text, cut to fit a model, with positions that a later run can resume."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ygg.domain.chat import ANSWER, COMMAND, EDIT, PROMPT, TODOS, Turn
from ygg.importers.report import Report
from ygg.importers.transcripts import turns
from ygg.importers.transcripts.events import Transcript
from ygg.system.text import one_line

_LABELS = {PROMPT: "User", ANSWER: "Assistant", COMMAND: "Ran", EDIT: "Edited", TODOS: "To do"}
# Pieces have a fixed size, so that a saved position holds for a model with any context size.
_PIECE = re.compile(r"(?s).{1,500}\Z|.{250,499}\n|.{250,499}\s|.{1,500}")
_PIECES_PER_TURN = 1_000_000


class Chunk(NamedTuple):
    text: str
    start: int
    end: int
    """The position after its last piece."""
    time: float | None
    """That of its latest turn."""


class Outline:
    """A first pass over one file, which holds no text. Only it can tell what was taken back."""

    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        first = turns.Drafter(transcript, ())
        self._times = [draft.at for draft in first.drafts(Report())]
        self._standing = set(first.standing())

    def first_after(self, time: float) -> int:
        """The position of the first turn that is later than this, or else the end."""
        later = (number for number, at in enumerate(self._times) if at > time)
        return next(later, len(self._times)) * _PIECES_PER_TURN

    def drafts(self, report: Report) -> Iterator[tuple[int, Turn]]:
        every = turns.Drafter(self._transcript, turns.tops_of(self._transcript)).drafts(report)
        return (each for each in enumerate(every) if each[0] in self._standing)


def chunks(
    drafts: Iterable[tuple[int, Turn]], limit_bytes: int, next_wanted: Callable[[int], int]
) -> Iterator[Chunk]:
    """`next_wanted` gives the first position at or after one that is still to be read."""
    held: list[str] = []
    size = start = end = time = 0
    for number, draft in drafts:
        first, label = number * _PIECES_PER_TURN, _LABELS[draft.kind]
        if next_wanted(first) >= first + _PIECES_PER_TURN:
            continue
        for position, piece in enumerate(_PIECE.findall(_text(turns.finished(draft))), first):
            if next_wanted(position) != position:
                continue
            length = len(piece.encode()) + len(label) + 3
            if held and size + length > limit_bytes:
                yield Chunk("".join(held).strip(), start, end, time or None)
                held, size = [], 0
            if not held:
                start = position
            held.append(piece if held and position == end else f"\n{label}: {piece}")
            size, end, time = size + length, position + 1, max(time, draft.at)
    if held:
        yield Chunk("".join(held).strip(), start, end, time or None)


def _text(turn: Turn) -> str:
    if turn.kind in (PROMPT, ANSWER):
        return turn.text
    text = one_line(turn.text.replace("\n", "; "), turns.MOST_CHARACTERS[turn.kind])
    return " ".join(filter(None, [text, turn.outcome and f"({turn.outcome})", turn.error]))
