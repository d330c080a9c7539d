"""Bringing deleted and lost memories back: read a source, trace, plan, and write."""
