"""Comparing a project's memories with each other, for copies and for changes of mind.

It takes most of a review's time, so the results are kept in a file, each with a hash of all that
it came from. A later review compares only the projects that have changed. The file has no text,
names or ids, and may be removed at any time.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import msgspec

from ygg import __version__
from ygg.domain.memory import Edge, Memory
from ygg.domain.shapes import Evidence
from ygg.operations.review import duplicates, stale
from ygg.operations.review.issues import ReviewIssue
from ygg.search import rivals
from ygg.store.sqlite.sql import Db
from ygg_sync import atomic

_MOST_COMPARED = 500


class _Finding(msgspec.Struct, array_like=True):
    """An issue whose memories are given by their places in the group."""

    kind: str
    reason: str
    places: list[int]
    keep: int | None
    safe: bool
    similarity: float | None


_Results = dict[int, tuple[bytes, list[_Finding]]]
"""By the row of a group's first memory."""


class Comparisons:
    def __init__(self, file: Path, db: Db, threshold: float | None, edges: Iterable[Edge]) -> None:
        self._file, self._db, self._threshold = file, db, threshold
        self._opposed: dict[str, list[str]] = {}
        for edge in (each for each in edges if each.type == "CONTRADICTS"):
            self._opposed.setdefault(edge.from_key, []).append(edge.to_key)
        self._earlier: _Results = {}
        self._now: _Results = {}
        with suppress(OSError, msgspec.DecodeError):
            self._earlier = msgspec.json.decode(file.read_bytes(), type=_Results)

    def issues(
        self, group: list[Memory], by_meaning: Sequence[duplicates.Pair]
    ) -> list[ReviewIssue]:
        """Without a threshold, only copies of one text are found, which is quick."""
        if self._threshold is None:
            return _judged(duplicates.find(group, None, ()), [])
        opposed = [self._opposed.get(memory.key) for memory in group]
        alike = [(one.key, other.key, float(score)) for one, other, score in by_meaning]
        inputs = __version__, self._threshold, group, opposed, alike
        hashed, row = sha256(msgspec.json.encode(inputs)).digest(), group[0].row
        was, findings = self._earlier.get(row, (b"", []))
        if was != hashed:
            found = duplicates.find(group, self._threshold, by_meaning)
            findings = _as_findings(_judged(found, list(_replaced(self._db, group))), group)
        self._now[row] = hashed, findings
        return [_as_issue(finding, group) for finding in findings]

    def save(self, *, is_whole_store: bool) -> None:
        results = self._now if is_whole_store else self._earlier | self._now
        if self._now and results != self._earlier:
            with suppress(OSError):  # A home that cannot be written is reviewed all the same.
                atomic.replace(self._file, msgspec.json.encode(results))


def _as_findings(issues: list[ReviewIssue], group: list[Memory]) -> list[_Finding]:
    place = {memory.key: at for at, memory in enumerate(group)}
    return [
        _Finding(
            issue.kind,
            issue.reason,
            [place[memory.key] for memory in issue.memories],
            place.get(issue.keep or ""),
            issue.safe,
            issue.details.get("similarity"),
        )
        for issue in issues
    ]


def _as_issue(found: _Finding, group: list[Memory]) -> ReviewIssue:
    keep = None if found.keep is None else group[found.keep].key
    details = Evidence() if found.similarity is None else Evidence(similarity=found.similarity)
    memories = [group[place] for place in found.places]
    return ReviewIssue(found.kind, found.reason, memories, keep, found.safe, details)


def _replaced(db: Db, beside: list[Memory]) -> Iterator[ReviewIssue]:
    """The pairs that agents see marked, among the newest memories."""
    settled = sorted((each for each in beside if not each.conflict), key=lambda each: each.recency)
    binding = [each for each in settled if each.pinned or each.type in rivals.BINDING]
    newest = binding[-_MOST_COMPARED:] + settled[-_MOST_COMPARED // 10 :]
    pool = rivals.Pool(db, newest)
    for old in pool.memories:
        if rival := pool.rival_of(old, only_likely=True):
            reason = f"The later one {rival.reason}."
            yield ReviewIssue("replaced", reason, [old, rival.newer], rival.newer.key)


def _judged(alike: list[ReviewIssue], successions: list[ReviewIssue]) -> list[ReviewIssue]:
    """A merge keeps the oldest text, which is wrong where a later one brings it up to date."""
    pairs = [{memory.key for memory in issue.memories} for issue in successions]
    standing = [
        stale.keeping_current(issue)
        for issue in alike
        if issue.kind != "near_duplicate"
        or not any(pair <= {memory.key for memory in issue.memories} for pair in pairs)
    ]
    return standing + successions
