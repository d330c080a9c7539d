"""What `ygg.Client` returns."""

from ygg.domain.shapes import HistoryEntry, Hit, Peer, Record, Relations, Saved, Shown

__all__ = ["HistoryEntry", "Hit", "Peer", "Record", "Relations", "Saved", "Shown"]
