"""Memories as a block in a file such as AGENTS.md."""

# Where the store's `state` table records each block.
TOPIC = "instruction_block"
