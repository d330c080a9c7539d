"""Setting ygg up on a machine, checking it, and taking it off again."""
