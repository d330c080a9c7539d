"""Reading what agent hosts record.

`files` finds transcripts. A host's reader (`claude`, `codex`, `opencode`, `hosts`) turns its rows
into `events`, which mean the same for every host. `turns` makes a chat of those, `places` finds
where it worked, and `chunks` cuts it up for a model.
"""
