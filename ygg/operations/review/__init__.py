"""Keeping the memory tidy: duplicates, conflicts and what has gone stale."""
