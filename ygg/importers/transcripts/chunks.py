"""Cutting a conversation into the chunks that fit a model's context."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ygg.importers.record import as_time
from ygg.importers.transcripts.turns import Turn, cleaned

# Pieces have a fixed size, so that a saved position holds for a model with any context size.
_PIECE = re.compile(r"(?s).{1,500}\Z|.{250,499}\n|.{250,499}\s|.{1,500}")
_PIECES_PER_TURN = 1_000_000


class Chunk(NamedTuple):
    text: str
    start: int
    end: int
    """The position after its last piece."""
    time: float | None


def chunks(
    turns: Iterable[Turn], limit_bytes: int, next_wanted: Callable[[int], int]
) -> Iterator[Chunk]:
    """`next_wanted` gives the first position at or after one that is still to be read."""
    held: list[str] = []
    size = start = end = 0
    time: object = None
    for number, turn in enumerate(turns):
        first = number * _PIECES_PER_TURN
        if not turn.text or next_wanted(first) >= first + _PIECES_PER_TURN:
            continue
        for position, piece in enumerate(_PIECE.findall(cleaned(turn)), first):
            if next_wanted(position) != position:
                continue
            length = len(piece.encode()) + len(turn.speaker) + 3
            if held and size + length > limit_bytes:
                yield Chunk("".join(held).strip(), start, end, as_time(time))
                held, size = [], 0
            if not held:
                start = position
            continues = held and position == end
            held.append(piece if continues else f"\n{turn.speaker}: {piece}")
            size, end, time = size + length, position + 1, turn.time
    if held:
        yield Chunk("".join(held).strip(), start, end, as_time(time))
