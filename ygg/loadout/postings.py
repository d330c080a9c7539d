"""Which entries of a layer hold which terms, and how prominently.

One sorted array of numbers, each a term's hash, an entry's place and a weight. It is small in the
daemon, quick to load in a hook's own process, and holds no text.
"""

import functools
import hashlib
import os
import threading
import zlib
from array import array
from bisect import bisect_left
from contextlib import suppress
from pathlib import Path

from ygg import __version__
from ygg.loadout import layers, model, prominence, vocabulary
from ygg.loadout.layers import Layer
from ygg.loadout.model import DOMAIN
from ygg.system.home import Home
from ygg_sync import atomic

# Checking every file of a large layer for edits is too slow, so each prompt checks this many.
_CHECKS_PER_PROMPT = 128
# A smaller layer is analysed about as quickly as a saved table is checked.
_SAVED_FROM_ENTRIES = 32
_SAVED_TABLES = 32
_PROMINENT_HOLDERS = 12
_PLACES = 0xFFFFFF
_NOT_ANALYSED = -1  # No hash has this value.


class Table:
    def __init__(self, layer: Layer) -> None:
        self.entries = [entry for entry in layer.entries.values() if entry.priority == DOMAIN]
        self._files = [entry.file for entry in self.entries]
        self._saved = _saved_path(layer) if len(self.entries) >= _SAVED_FROM_ENTRIES else None
        state = (__version__, vocabulary.SIGNATURE, layer.stamp, len(self.entries))
        self._signature = hashlib.sha256(repr(state).encode()).digest()
        self._next_check = 0
        self._turn = threading.Lock()
        # One for each entry: the state of its file when it was analysed.
        self._stamps = array("q", [_NOT_ANALYSED]) * len(self.entries)
        self._postings = array("Q")
        if self._saved:
            self._restore(self._saved)
        self._catch_up()

    def follow_edits(self) -> None:
        with self._turn:
            start = self._next_check
            end = min(start + _CHECKS_PER_PROMPT, len(self._files))
            self._next_check = end if end < len(self._files) else 0
            if _stamps_of(self._files[start:end]) != self._stamps[start:end]:
                self._catch_up()

    def _catch_up(self) -> None:
        """Analyses only the files that changed."""
        stamps = _stamps_of(self._files)
        changed = {place for place, stamp in enumerate(stamps) if stamp != self._stamps[place]}
        if not changed:
            return
        # Sorted in 256 parts: a list of all the numbers would be five times the array's size.
        parts = [array("Q") for _ in range(256)]
        for place in changed:
            for term, weight in prominence.weights_of(self.entries[place]).items():
                hashed, level = _hash(term), min(255, round(weight * 100))
                parts[hashed >> 24].append(hashed << 32 | place << 8 | level)
        old, postings = self._postings, array("Q")
        for first, part in enumerate(parts):
            before = old[bisect_left(old, first << 56) : bisect_left(old, (first + 1) << 56)]
            kept = [each for each in before if (each >> 8) & _PLACES not in changed]
            postings.extend(sorted([*kept, *part]))
        self._stamps, self._postings = stamps, postings
        if self._saved:
            _save(self._saved, [self._signature, stamps.tobytes(), postings.tobytes()])

    def _restore(self, path: Path) -> None:
        stamps, postings = array("q"), array("Q")
        with suppress(OSError, ValueError, EOFError), path.open("rb") as file:
            if file.read(len(self._signature)) == self._signature:
                stamps.fromfile(file, len(self.entries))
                postings.frombytes(file.read())
                self._stamps, self._postings = stamps, postings

    def holders(self, term: str) -> "array[int]":
        """Each is read with `place_of` and `weight_of`. They are in the order of places."""
        first, postings = _hash(term) << 32, self._postings
        return postings[bisect_left(postings, first) : bisect_left(postings, first + (1 << 32))]


def place_of(posting: int) -> int:
    return (posting >> 8) & _PLACES


def weight_of(posting: int) -> float:
    return (posting & 0xFF) / 100


def most_prominent(holders: "array[int]") -> list[int]:
    """The few entries that are about a word which many mention."""
    least = round(prominence.KEYWORD * 100)
    prominent = [posting for posting in holders if posting & 0xFF >= least]
    prominent.sort(key=weight_of, reverse=True)
    return prominent[:_PROMINENT_HOLDERS]


def weight_at(holders: "array[int]", place: int) -> float:
    if not holders:
        return 0
    wanted = (holders[0] >> 32 << 24) | place
    at = bisect_left(holders, wanted << 8)
    return weight_of(holders[at]) if at < len(holders) and holders[at] >> 8 == wanted else 0


_table = functools.lru_cache(layers.CACHED_LAYERS)(Table)


def table_of(layer: Layer) -> Table:
    table = _table(layer)
    table.follow_edits()
    return table


def _hash(term: str) -> int:
    return zlib.crc32(term.encode(errors="replace"))


def _stamps_of(files: list[str]) -> "array[int]":
    # The hash of a tuple of numbers is the same in every process.
    return array("q", [hash(model.stamp_of(file)) for file in files])


def _saved_path(layer: Layer) -> Path:
    name = hashlib.sha256(os.fsencode(layer.path)).hexdigest()[:32]
    return Home().path / "cache" / "loadout" / name


def _save(path: Path, pieces: list[bytes]) -> None:
    with suppress(OSError):  # Only a cache.
        for folder in (path.parents[2], path.parents[1], path.parent):
            folder.mkdir(atomic.PRIVATE_FOLDER, exist_ok=True)
        with atomic.replacing(path) as file:
            file.writelines(pieces)
        for old in sorted(path.parent.iterdir(), key=os.path.getmtime)[:-_SAVED_TABLES]:
            atomic.remove(old)
