"""What travels over one connection."""
