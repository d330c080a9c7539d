"""Memories as Markdown notes, which a person may edit."""
