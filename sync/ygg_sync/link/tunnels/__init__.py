"""Reaching a peer through ssh or another command."""
