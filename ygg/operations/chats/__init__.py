"""Past conversations: `recording` them, and `finding` them again."""
