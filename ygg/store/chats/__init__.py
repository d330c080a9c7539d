"""Chats, which have a database file of their own, so that they slow nothing about memories.

That file is run by the same `Store`. `index` is what is folded from the changes, `keys` follows a
chat through moves and deletes, and `sources` is what this machine knows of its own transcripts.
"""
