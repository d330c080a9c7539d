"""The store's vectors in memory, a byte a dimension, and how near each is to a query."""

import threading
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ygg.domain.memory import Memory
from ygg.models import vectors
from ygg.models.vectors import Floats
from ygg.store.projections import search_index
from ygg.store.projections import vectors as stored
from ygg.store.projections.memories import Filter
from ygg.store.sqlite.sql import Db

# Widened to floats, this many vectors still fit the processor's cache.
_BLOCK_ROWS = 256
# Filter this many times the wanted number of nearest vectors. If too few pass, filter all rows.
_LOOKS = (1, 30)
_BLANDNESS_SHARE = 0.25
# The mean vector is computed only from this many vectors up, and from a sample of at most so many.
_CENTRE_FROM, _CENTRE_SAMPLE = 100, 2048


class _Block(NamedTuple):
    positions: NDArray[np.int64]
    rows: NDArray[np.int64]
    steps: NDArray[np.int8]
    scales: Floats


def _joined(*blocks: _Block) -> _Block:
    return _Block(*[np.concatenate(parts) for parts in zip(*blocks, strict=True)])


class Matrix:
    """May hold stale vectors: it only proposes candidates, which are then read from the store."""

    def __init__(self) -> None:
        self._blocks: list[_Block] = []
        self._position = 0
        self.centre: Floats | None = None
        self._lock = threading.Lock()

    def refresh(self, db: Db) -> None:
        with self._lock:
            blocks = list(self._blocks)
            for batch in stored.after(db, self._position):
                positions, rows, packed = zip(*batch, strict=True)
                new = _Block(np.array(positions), np.array(rows), *vectors.steps_and_scales(packed))
                if blocks and len(blocks[-1].rows) < 8 * _BLOCK_ROWS:
                    new = _joined(blocks.pop(), new)
                blocks.append(new)
                self._blocks, self._position = list(blocks), positions[-1]
                if len(blocks) == 1:
                    self._find_centre()

    def _find_centre(self) -> None:
        self.centre = None
        if self._blocks and len((first := self._blocks[0]).rows) >= _CENTRE_FROM:
            sample = slice(_CENTRE_SAMPLE)
            self.centre = (first.steps[sample] * first.scales[sample, None]).mean(axis=0)

    def prune(self, db: Db) -> None:
        """Forget the vectors that the store no longer has."""
        with self._lock:
            held, blocks = np.array(stored.positions(db), np.int64), []
            newest = held.max(initial=0)
            for block in self._blocks:
                kept = np.isin(block.positions, held)
                blocks.append(block if kept.all() else _Block(*(part[kept] for part in block)))  # type: ignore[arg-type]
            # This snapshot may be older than the last refresh; the next one reads the rest again.
            self._blocks, self._position = blocks, min(self._position, int(newest))
            self._find_centre()

    def cosines(self, query: Floats) -> tuple[NDArray[np.int64], Floats]:
        rows, found = [np.empty(0, np.int64)], [np.empty(0, np.float32)]
        for block in self._blocks:
            rows.append(block.rows)
            for start in range(0, len(block.rows), _BLOCK_ROWS):
                part = slice(start, start + _BLOCK_ROWS)
                found.append(block.steps[part].astype(np.float32) @ query * block.scales[part])
        return np.concatenate(rows), np.concatenate(found)


class Meaning:
    """A query's vector, and how near the memories are to it."""

    def __init__(
        self, vector: Floats, floor: float, matrix: Matrix, space: stored.VectorSet
    ) -> None:
        self._space = space
        self._vector = vector
        self._floor = floor
        self._matrix = matrix

    def fits(self, db: Db) -> bool:
        """The model may have been changed since the query was embedded."""
        return stored.space(db) == self._space

    def closeness(self, cosine: float) -> float:
        """On one scale for all models: 0 for unrelated texts, 1 for the same."""
        return (cosine - self._floor) / (1 - self._floor)

    def cosines(self, db: Db, rows: Iterable[int]) -> dict[int, tuple[float, float]]:
        """For each row, its cosine, and a penalty for resembling the average memory."""
        held = stored.of_rows(db, rows)
        if not held:
            return {}
        found = vectors.unpack(list(held.values()))
        blandness = np.zeros(len(found))
        if (centre := self._matrix.centre) is not None:
            blandness = _BLANDNESS_SHARE * ((found - centre) @ centre) / (1 - self._floor)
        pairs = zip((found @ self._vector).tolist(), blandness.tolist(), strict=True)
        return dict(zip(held, pairs, strict=True))

    def nearest(self, db: Db, where: Filter, wanted: int) -> list[tuple[Memory, str]]:
        self._matrix.refresh(db)
        rows, cosines = self._matrix.cosines(self._vector)
        for look in _LOOKS:
            found = search_index.entries(db, _best(rows, cosines, look * wanted), where)
            if 2 * len(found) >= wanted or look * wanted >= len(rows):
                return found[:wanted]
        passing = np.isin(rows, stored.rows_passing(db, where))
        return search_index.entries(db, _best(rows[passing], cosines[passing], wanted), where)


def _best(rows: NDArray[np.int64], cosines: Floats, count: int) -> list[int]:
    top = np.argpartition(-cosines, count)[:count] if count < len(rows) else np.arange(len(rows))
    return list(dict.fromkeys(rows[top[np.argsort(-cosines[top])]].tolist()))
