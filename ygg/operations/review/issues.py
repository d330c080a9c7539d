"""An issue: some memories that need a person's decision."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from hashlib import sha256

from ygg.domain.jsontype import Json
from ygg.domain.memory import META, Memory
from ygg.domain.shapes import Evidence
from ygg_sync.change import is_local

# Each kind with what resolves it, the most urgent first.
ACTIONS = {
    "conflict": "resolve",
    "edited_after_merge": "restore",
    "outside_space": "move",
    "exact_duplicate": "merge",
    "proposed_merge": "accept",
    "near_duplicate": "merge",
    "contradiction": "archive",
    "replaced": "archive",
    "stale_files": "archive",
    "stale_follow_up": "archive",
    "stale_status": "archive",
    "stale_or_conflict_marker": "archive",
}
# Names in a memory's metadata.
DISMISSED = "dismissed:"
MERGED_AT = "merged_at_change"


@dataclass
class ReviewIssue:
    kind: str
    reason: str
    memories: list[Memory]
    keep: str | None = None
    safe: bool = False
    """Resolving it needs no judgement."""
    details: Evidence = field(default_factory=Evidence)


def issue_id(memories: Iterable[Memory]) -> str:
    """The same on every machine, and another once one of the texts is edited."""
    versions = sorted(memory.key.encode() + memory.text_change for memory in memories)
    return sha256(b"".join(versions)).hexdigest()[:16]


def is_dismissed(memories: list[Memory]) -> bool:
    name = DISMISSED + issue_id(memories)
    return any(name in memory.extra for memory in memories)


def dismissal(memories: list[Memory]) -> dict[str, Json]:
    """The memory that records it, and the field. What concerns a local memory stays local."""
    return {max(memories, key=seniority).key: {META + DISMISSED + issue_id(memories): True}}


def seniority(memory: Memory) -> tuple[bool, float, str]:
    """The lowest survives a merge. Every machine finds the same order."""
    return is_local(memory.key), memory.created_at, memory.key
