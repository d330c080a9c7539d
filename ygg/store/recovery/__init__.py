"""Finding damage in the store and undoing it.

`check` finds it. `damage` handles single changes, `rebuild` the tables that are derived from them,
and `salvage` a file that SQLite cannot read, whose rows `pages` gets out.
"""
