"""What an import did."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ygg.importers.reading import Reading

Progress = Callable[[int], None]
"""Gets the number of records read so far."""

DELETED_SINCE = "deleted since; --revive brings it back"
OFF = "ygg is off in its project, on this machine"
LEFT = "it belongs to a space that this machine has left"
LEFT_SINCE = "it went with a space that was left; --revive brings it back"
KEPT_SINCE = "it left the file, but its memory stays, because you edited or pinned it"
REMOVED_ELSEWHERE = "it was removed from another copy of the file; `ygg unarchive` brings it back"


@dataclass
class Report:
    added: int = 0
    updated: int = 0
    duplicates: int = 0
    deleted: int = 0
    archived: int = 0
    """Memories whose record left its file."""
    restored: int = 0
    skipped: list[dict[str, Any]] = field(default_factory=list)
    unreadable: int = 0
    """How many of the skipped ones make the import incomplete."""
    kept_local: list[dict[str, Any]] = field(default_factory=list)
    """The added ones that stay on this machine because of a doubt, each with its `reason`."""

    def __post_init__(self) -> None:
        # By `file`, the notes that were opened. It is no field, since fields are printed.
        self.readings: dict[str, Reading] = {}
        self.added_in = Counter[str]()
        """By the id of the space."""

    def skip(self, file: object, reason: str, *, unreadable: bool = True, **where: Any) -> None:
        self.skipped.append(
            {"file": str(file), **where, "reason": reason, "unreadable": unreadable}
        )
        self.unreadable += unreadable

    def first_reason(self) -> str:
        return str(self.skipped[0]["reason"]) if self.skipped else ""
