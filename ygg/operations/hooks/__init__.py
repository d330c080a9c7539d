"""What agents are told unasked, and what they leave for the next one."""
