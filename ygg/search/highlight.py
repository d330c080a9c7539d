"""Which parts of a text a search matched, for showing them."""

import re
from collections.abc import Collection

from ygg.search.analysis import STOP_WORDS, fold, terms, unspaced_runs

_WORD = re.compile(r"[^\s!-\"$-*,-/:-@\[-`{-~]+")


def spans(text: str, matched: Collection[str]) -> list[tuple[int, int]]:
    """Sorted ranges that do not overlap. `matched` holds the terms that `explain` gives."""
    wanted = {term for phrase in matched for term in phrase.split()}
    wanted = wanted - STOP_WORDS or wanted
    marked: list[tuple[int, int]] = []
    for word in _WORD.finditer(text):
        at = word.start()
        pieces = [word[0]] if word[0].isascii() else unspaced_runs().split(word[0])
        for number, piece in enumerate(pieces):
            if number % 2:
                marked += [(at + start, at + end) for start, end in _inside(piece, wanted)]
            elif not wanted.isdisjoint(terms(piece)):
                marked.append((at, at + len(piece)))
            at += len(piece)
    merged: list[tuple[int, int]] = []
    for start, end in sorted(marked):
        if merged and start <= merged[-1][1]:
            start, end = merged[-1][0], max(end, merged.pop()[1])
        merged.append((start, end))
    return merged


def _inside(run: str, wanted: set[str]) -> list[tuple[int, int]]:
    """Pairs of characters; single ones only if no pair matched."""
    for size in (2, 1):
        starts = [at for at in range(len(run) - size + 1) if fold(run[at : at + size]) in wanted]
        if starts:
            return [(at, at + size) for at in starts]
    return []
