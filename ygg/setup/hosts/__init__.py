"""Putting ygg's server and hooks into the agents' own files, and taking them out again."""
