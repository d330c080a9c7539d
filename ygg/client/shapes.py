"""What `ygg.Client` returns."""

from ygg.domain.shapes import (
    ChatsRead,
    ChatsStatus,
    HistoryEntry,
    Hit,
    Leaving,
    ListedChat,
    Machine,
    Move,
    Peer,
    Record,
    Relations,
    Revoked,
    Saved,
    Shown,
    ShownChat,
    SpaceSummary,
)

__all__ = [
    "ChatsRead",
    "ChatsStatus",
    "HistoryEntry",
    "Hit",
    "Leaving",
    "ListedChat",
    "Machine",
    "Move",
    "Peer",
    "Record",
    "Relations",
    "Revoked",
    "Saved",
    "Shown",
    "ShownChat",
    "SpaceSummary",
]
