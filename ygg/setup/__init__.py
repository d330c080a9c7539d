"""Putting ygg on a machine and checking it."""
