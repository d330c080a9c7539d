"""Bringing deleted and lost memories back: read a `source`, make a `plan`, and `restore`."""
