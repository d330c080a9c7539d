"""Chat and embedding backends."""
