"""What differs between two texts, word by word where that is affordable."""

import re
from difflib import SequenceMatcher

Piece = tuple[str, str]
"""SAME, REMOVED or ADDED, and the text."""

SAME, REMOVED, ADDED = "=", "-", "+"
# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_WORDS = re.compile(r"[\u2e80-\u9fff]|[^\W\u2e80-\u9fff]+|\s+|.", re.DOTALL)
_LINES = re.compile(r"[^\n]*\n|[^\n]+")
# The matcher's time grows at least with the product of the two lengths.
_MAX_PAIRS = 500_000
# A shared space or comma between two changes only makes them harder to read.
_MAX_GAP_CHARS = 3


def diff(old: str, new: str) -> list[Piece]:
    """The pieces that are not ADDED spell `old`, and those that are not REMOVED spell `new`."""
    for unit in (_WORDS, _LINES):
        before, after = unit.findall(old), unit.findall(new)
        head = _shared_start(before, after)
        tail = _shared_start(before[head:][::-1], after[head:][::-1])
        removed, added = before[head : len(before) - tail], after[head : len(after) - tail]
        if len(removed) * len(added) <= _MAX_PAIRS:
            middle = _match(removed, added)
            break
    else:
        middle = [(REMOVED, "".join(removed)), (ADDED, "".join(added))]
    pieces = [(SAME, "".join(before[:head])), *middle, (SAME, "".join(after[len(after) - tail :]))]
    return [piece for piece in pieces if piece[1]]


def _shared_start(one: list[str], other: list[str]) -> int:
    differences = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def _match(old: list[str], new: list[str]) -> list[Piece]:
    pieces: list[Piece] = []
    old_at = new_at = 0
    for old_start, new_start, size in SequenceMatcher(None, old, new).get_matching_blocks():
        same = "".join(old[old_start : old_start + size])
        if size and len(same) <= _MAX_GAP_CHARS and not any(map(str.isalnum, same)):
            continue
        pieces += [
            (REMOVED, "".join(old[old_at:old_start])),
            (ADDED, "".join(new[new_at:new_start])),
            (SAME, same),
        ]
        old_at, new_at = old_start + size, new_start + size
    return pieces
