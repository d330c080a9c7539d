"""What `ygg.Client` returns."""

from ygg.domain.shapes import (
    HistoryEntry,
    Hit,
    Leaving,
    Move,
    Peer,
    Record,
    Relations,
    Saved,
    Shown,
    SpaceSummary,
)

__all__ = [
    "HistoryEntry",
    "Hit",
    "Leaving",
    "Move",
    "Peer",
    "Record",
    "Relations",
    "Saved",
    "Shown",
    "SpaceSummary",
]
