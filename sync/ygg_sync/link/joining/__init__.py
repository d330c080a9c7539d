"""How two machines meet for the first time."""
