"""Changes that wait to be pushed to one peer."""

from collections import deque
from collections.abc import Sequence

from ygg_sync.change import Change

# Beyond this the queue is dropped: the roots then differ, and a round carries the changes.
MAX_QUEUE_BYTES = 2 * 1024 * 1024


class SendQueue:
    def __init__(self) -> None:
        self._changes: deque[Change] = deque()
        self._bytes = 0

    def __len__(self) -> int:
        return len(self._changes)

    def extend(self, changes: Sequence[Change]) -> None:
        if deleted := {change.key for change in changes if change.deleted}:
            # Text that was deleted while it waited must not travel.
            waiting = [*self.take(), *changes]
            changes = [change for change in waiting if change.deleted]
            changes += [
                change for change in waiting if not change.deleted and change.key not in deleted
            ]
        self._changes.extend(changes)
        self._bytes += sum(len(change.line) for change in changes)
        if self._bytes > MAX_QUEUE_BYTES:
            self.take()

    def take(self, limit_bytes: float = float("inf")) -> list[Change]:
        """The oldest changes, until the limit is passed."""
        taken, size = [], 0
        while self._changes and size < limit_bytes:
            taken.append(self._changes.popleft())
            size += len(taken[-1].line)
        self._bytes -= size
        return taken
