"""The starts of the marks that operations leave with a conversation. A mark holds no text."""

NUDGED, CORRECTED, FIX_SHOWN = "nudged-", "corrected-", "fix-"
