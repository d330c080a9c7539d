"""The set of changes, and what is worked out from it key by key."""
