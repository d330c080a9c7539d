"""Files that ygg keeps in step with the store."""
