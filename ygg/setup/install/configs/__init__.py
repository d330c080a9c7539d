"""Changing another program's configuration, and nothing else in its file."""
