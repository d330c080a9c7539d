"""Memories as a block in a file such as AGENTS.md."""
