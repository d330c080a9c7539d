"""What `ygg.Client` returns."""

from ygg.domain.shapes import (
    HistoryEntry,
    Hit,
    Leaving,
    Machine,
    Move,
    Peer,
    Record,
    Relations,
    Revoked,
    Saved,
    Shown,
    SpaceSummary,
)

__all__ = [
    "HistoryEntry",
    "Hit",
    "Leaving",
    "Machine",
    "Move",
    "Peer",
    "Record",
    "Relations",
    "Revoked",
    "Saved",
    "Shown",
    "SpaceSummary",
]
