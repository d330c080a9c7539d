"""Keeping the store whole, backed up and synced."""
