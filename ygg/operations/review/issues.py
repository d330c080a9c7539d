"""An issue: some memories that need a person's decision."""

from dataclasses import dataclass, field

from ygg.domain.memory import Memory
from ygg.domain.shapes import Evidence

# Each kind with what resolves it, the most urgent first.
ACTIONS = {
    "conflict": "resolve",
    "approval": "restore",
    "edited_after_merge": "restore",
    "outside_space": "move",
    "kept_here": "archive",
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
# These are about where memories are, and not about what they say.
OF_PLACE = ("outside_space", "kept_here")
# A name in a memory's metadata.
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
